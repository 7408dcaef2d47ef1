//! Lists. One is a runtime object whose items are runs of words. Its item type comes from what is put in it, which
//! may be seen only after the list has been used, so learning one restarts the trace.

use super::{Stop, Traced, Tracer};
use crate::value::{Inner, List, Val};
use crate::{Group, Target, Type};
use oxjit_ir::{Cast, Compare, Diagnostic, Effect, Lane, Site, Ty, Value, Values};
use std::hash::BuildHasher;
use std::rc::Rc;

/// Where the runtime keeps a list's fields, from the start of its object.
const LENGTH: i64 = 64;
const CAPACITY: i64 = 72;
const ITEMS: i64 = 80;
/// The runtime has one bit for each word of an item, to tell which are references.
const MOST_WORDS: usize = 64;

fn undecided(item: &Type) -> Option<u64> {
    match item {
        Type::Group(Group::Inner(Inner::Undecided(origin)), _) => Some(*origin),
        _ => None,
    }
}

impl Tracer<'_> {
    /// The value as a variable keeps it. The library leaves its callers' list displays as they are, so that
    /// `np.array([x, y])` makes no list.
    pub(super) fn settled(&mut self, val: Val) -> Traced {
        let depth = self.frames.len();
        let is_own = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::ListLiteral(made)), _) if *made >= depth);
        if self.in_library() && !val.contains(&is_own) { Ok(val) } else { self.materialise(val) }
    }

    /// Makes real lists of the list displays in a value.
    pub(super) fn materialise(&mut self, val: Val) -> Traced {
        let frame = self.frames.last().map(|frame| (frame.fingerprint, frame.instr));
        self.materialise_from(val, rustc_hash::FxBuildHasher.hash_one(frame))
    }

    fn materialise_from(&mut self, val: Val, origin: u64) -> Traced {
        let is_display = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::ListLiteral(_)), _));
        let (Val::Group(group, members), true) = (&val, val.contains(&is_display)) else { return Ok(val) };
        let mut member = |(at, member): (usize, &Val)| {
            let place = if is_display(&val) { 0 } else { at + 1 };
            self.materialise_from(member.clone(), rustc_hash::FxBuildHasher.hash_one((origin, place)))
        };
        let members: Vec<_> = members.iter().enumerate().map(&mut member).collect::<Traced<_>>()?;
        if !is_display(&val) {
            return Ok(Val::Group(group.clone(), members.into()));
        }
        let learnt = self.memory.list_items.get(&origin).cloned();
        let item = learnt.into_iter().chain(members.iter().map(Val::ty)).reduce(|a, b| a.join(&b));
        let list =
            self.new_list(item.unwrap_or(Type::Group(Group::Inner(Inner::Undecided(origin)), Vec::new())), origin)?;
        members.iter().try_for_each(|member| self.append(&list, member))?;
        Ok(Val::List(list))
    }

    fn new_list(&mut self, item: Type, origin: u64) -> Traced<List> {
        let words = item.words();
        if words.len() > MOST_WORDS || Val::placeholder(&item, &mut self.b).has_cells() {
            return Err(Diagnostic::new("list-item", format!("a list cannot hold {item}"))
                .help("use a tuple or an array")
                .into());
        }
        let references =
            words.iter().enumerate().filter(|word| *word.1 == Ty::OBJECT).fold(0, |mask, word| mask | 1 << word.0);
        let args = [self.b.int(words.len() as i64), self.b.int(references)];
        let object = self.b.external("oxjit_list_new", Effect::Reads, &args, &[Ty::OBJECT])[0];
        let exists = self.b.compare_int(Compare::Ne, object, 0);
        self.b.check(exists, Site::plain("MemoryError", "out of memory for a list"), &[]);
        Ok(List { object, item: Rc::new(item), origin: Some(origin) })
    }

    /// Records that a list must hold items of a wider type.
    pub(super) fn widen_items(&mut self, list: &List, item: &Type) -> Stop {
        let inner = match (&*list.item, item) {
            (Type::List(old), Type::List(new)) => undecided(old).map(|origin| (origin, &**new)),
            _ => None,
        };
        let change = inner.or(undecided(&list.item).or(list.origin).map(|origin| (origin, item)));
        if let Some((origin, item)) = change.filter(|change| undecided(change.1).is_none()) {
            let wider = self.memory.list_items.get(&origin).map_or(item.clone(), |old| old.join(item));
            if self.memory.list_items.insert(origin, wider.clone()) != Some(wider) {
                return Stop::Restart;
            }
        }
        let name = self.name_of(&Val::List(list.clone())).map_or("this list".to_owned(), |name| format!("`{name}`"));
        Diagnostic::new("list-item", format!("each item of {name} is {}, so it cannot also hold {item}", list.item))
            .help("start the list with an item of the wider type, such as `0.0` instead of `0`")
            .into()
    }

    /// Adds an item or several to a list display that is being built.
    pub(super) fn grow_display(&mut self, list: Val, val: Val, extends: bool) -> Traced {
        if let Val::Group(group, items) = &list {
            let is_counted = extends && !matches!(val, Val::Group(Group::Inner(Inner::Generator(_)), _));
            let added = if is_counted { self.constant_items(&val)? } else { (!extends).then(|| vec![val.clone()]) };
            if let Some(added) = added {
                return Ok(Val::Group(group.clone(), [items, &added[..]].concat().into()));
            }
        }
        match self.materialise(list)? {
            Val::List(list) if !extends => self.append(&list, &val).map(|()| Val::List(list)),
            list => self.call_target(&Target::Method("extend".into()), &[list.clone(), val], &[]).map(|_| list),
        }
    }

    fn field(&mut self, list: &List, offset: i64, ty: Ty) -> Value {
        let (base, offset) = (self.b.cast(Cast::Bits, list.object, Lane::Ptr), self.b.int(offset));
        self.b.read(base, offset, ty)
    }

    pub(super) fn list_length(&mut self, list: &List) -> Value {
        let length = self.field(list, LENGTH, Ty::I64);
        self.b.assume_extent(length);
        length
    }

    /// The base and the byte offset of each word of an item.
    fn item_words(&mut self, list: &List, at: Value) -> (Value, Vec<(Value, Ty)>) {
        let words = list.item.words();
        let first = self.b.binary_int(oxjit_ir::Binary::Mul, at, 8 * words.len() as i64);
        let mut place =
            |(word, ty): (usize, Ty)| (self.b.binary_int(oxjit_ir::Binary::Add, first, 8 * word as i64), ty);
        let places = words.into_iter().enumerate().map(&mut place).collect();
        (self.field(list, ITEMS, Ty::PTR), places)
    }

    pub(super) fn list_item(&mut self, list: &List, at: Value) -> Traced {
        if undecided(&list.item).is_some() {
            // Nothing is ever put in it, so no position is in range.
            self.b.seal();
            return Err(Stop::Diverges);
        }
        let (base, places) = self.item_words(list, at);
        let words: Values = places.into_iter().map(|(offset, ty)| self.b.read(base, offset, ty)).collect();
        Ok(Val::from_leaves(&list.item, &mut self.b.unflatten(&words, &list.item.leaves()).into_iter()))
    }

    fn as_item(&mut self, list: &List, val: &Val) -> Traced {
        let val = self.materialise(val.clone())?;
        let wider = list.item.join(&val.ty());
        match (&*list.item, &wider) {
            _ if wider == *list.item => self.widen(&val, &wider),
            (Type::Scalar { dtype: old, .. }, Type::Scalar { dtype: new, .. })
                if old == new
                    || (list.origin.is_none()
                        && old.is_integral() == new.is_integral()
                        && old.element().parts == new.element().parts) =>
            {
                self.widen(&val, &list.item)
            }
            _ => Err(self.widen_items(list, &wider)),
        }
    }

    pub(super) fn set_list_item(&mut self, list: &List, at: Value, val: &Val) -> Traced<()> {
        let leaves = self.as_item(list, val)?.leaves();
        let (words, (base, places)) = (self.b.flatten(&leaves), self.item_words(list, at));
        for (word, (offset, ty)) in words.into_iter().zip(places) {
            if ty == Ty::OBJECT {
                let slot = self.b.offset(base, offset);
                self.b.external("oxjit_replace", Effect::Writes, &[slot, word], &[]);
            } else {
                self.b.write(base, offset, word);
            }
        }
        Ok(())
    }

    pub(super) fn append(&mut self, list: &List, val: &Val) -> Traced<()> {
        let val = self.as_item(list, val)?;
        let (length, capacity) = (self.list_length(list), self.field(list, CAPACITY, Ty::I64));
        let (is_full, longer) =
            (self.b.compare(Compare::Eq, length, capacity), self.b.binary_int(oxjit_ir::Binary::Add, length, 1));
        self.b.only_if(is_full, &[], |b| resize(b, list, longer));
        let (base, offset) = (self.b.cast(Cast::Bits, list.object, Lane::Ptr), self.b.int(LENGTH));
        self.b.write(base, offset, longer);
        self.note_resize(&Val::List(list.clone()));
        self.set_list_item(list, length, &val)
    }

    /// New items are zero until they are set.
    pub(super) fn resize_list(&mut self, list: &List, length: Value) {
        resize(&mut self.b, list, length);
        self.note_resize(&Val::List(list.clone()));
    }

    /// Threads cannot share a list whose length changes, so a `prange` loop around this runs in order.
    pub(super) fn note_resize(&mut self, val: &Val) {
        let is_fresh = |list: &List| {
            let is_new =
                self.b.func.def_op(list.object).is_some_and(|op| matches!(op.kind, oxjit_ir::OpKind::Extern(..)));
            is_new && self.unit.threaded_since.last().is_none_or(|&first| list.object >= first)
        };
        self.unit.resizes_shared_list |= val.contains(&|val| matches!(val, Val::List(list) if !is_fresh(list)));
    }
}

fn resize(b: &mut oxjit_ir::Builder, list: &List, length: Value) -> Values {
    let status = b.external("oxjit_list_resize", Effect::Writes, &[list.object, length], &[Ty::I64])[0];
    let resized = b.compare_int(Compare::Ne, status, 0);
    b.check(resized, Site::plain("MemoryError", "out of memory for a list"), &[]);
    Values::new()
}
