//! Lists. One is a runtime object whose items are runs of words. Its item type comes from what is put in it, which
//! may be seen only after the list has been used, so learning one restarts the trace.

use super::coerce::{first_misfit, loses_fraction};
use crate::trace::{Stop, Traced, Tracer};
use crate::value::{Inner, List, Val};
use crate::{Group, Type};
use oxjit_ir::{Cast, Compare, DType, Diagnostic, Lane, Mismatch, Site, Ty, Value, Values, abi, routines};
use std::hash::BuildHasher;
use std::rc::Rc;

impl Tracer<'_> {
    /// The value as a variable keeps it. The library leaves its callers' list displays as they are, so that
    /// `np.array([x, y])` makes no list.
    pub fn settled(&mut self, val: Val) -> Traced {
        let val = if self.unit.open_loops > 0 && !self.in_library() { self.with_strings(&val)? } else { val };
        let depth = self.frames.len();
        let is_own = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::ListLiteral(made)), _) if *made >= depth);
        if self.in_library() && !val.contains(&is_own) { Ok(val) } else { self.materialise(val) }
    }

    /// Makes real lists of the list displays in a value.
    pub fn materialise(&mut self, val: Val) -> Traced {
        self.materialise_from(val, self.origin_here())
    }

    fn origin_here(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(self.frames.last().map(|frame| (frame.fingerprint, frame.instr)))
    }

    fn materialise_from(&mut self, val: Val, origin: u64) -> Traced {
        let is_display = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::ListLiteral(_)), _));
        if matches!(val, Val::Union(..)) && val.has_display() {
            return self.split(&[val], &mut |tracer, vals| tracer.materialise_from(vals[0].clone(), origin));
        }
        let (Val::Group(group, members), true) = (&val, val.contains(&is_display)) else { return Ok(val) };
        let mut member = |(at, member): (usize, &Val)| {
            let place = if is_display(&val) { 0 } else { at + 1 };
            self.materialise_from(member.clone(), rustc_hash::FxBuildHasher.hash_one((origin, place)))
        };
        let members: Vec<_> = members.iter().enumerate().map(&mut member).collect::<Traced<_>>()?;
        if !is_display(&val) {
            return Ok(Val::Group(group.clone(), members.into()));
        }
        let members = members.iter().map(|member| self.storable(member)).collect::<Traced<Vec<_>>>()?;
        let item = members.iter().fold(Type::undecided(origin), |item, member| item.join(&member.ty().stored()));
        let list = self.learning_list(item, origin)?;
        members.iter().try_for_each(|member| self.append(&list, member))?;
        Ok(Val::List(list))
    }

    /// An empty list for the same items, which learns wider ones apart from the other.
    pub fn list_like(&mut self, other: &List) -> Traced<List> {
        self.learning_list((*other.item).clone(), self.origin_here()).map(|list| match other.item.as_undecided() {
            // Its own origin, so that what is put in it says nothing about the other.
            Some(_) if list.item.as_undecided().is_some() => {
                List { item: Rc::new(Type::undecided(self.origin_here())), ..list }
            }
            _ => list,
        })
    }

    fn learning_list(&mut self, item: Type, origin: u64) -> Traced<List> {
        let learnt = self.memory.list_items.contains_key(&origin).then(|| self.learnt(&Type::undecided(origin)));
        let item = match learnt {
            Some(learnt) if item.as_undecided().is_some() => learnt,
            Some(learnt) => learnt.join(&item),
            None => item,
        };
        self.new_list(item, Some(origin))
    }

    /// The type with what has been learnt in place of its undecided items.
    pub fn learnt(&self, ty: &Type) -> Type {
        ty.replaced(&mut |ty| self.memory.list_items.get(&ty.as_undecided()?).map(|item| self.learnt(item)))
    }

    pub fn new_list(&mut self, item: Type, origin: Option<u64>) -> Traced<List> {
        self.fit_in_list(&item)?;
        let Some(references) = item.reference_mask() else {
            return Err(Diagnostic::new("list-item", format!("a list cannot hold {item}"))
                .mismatch(Mismatch::Explained)
                .help("use a tuple or an array")
                .into());
        };
        let args = [self.b.int(item.words().len() as i64), self.b.int(references as i64)];
        let object = self.b.call(&routines::LIST_NEW, &args)[0];
        let exists = self.b.compare_int(Compare::Ne, object, 0);
        self.b.check(exists, Site::plain("MemoryError", "out of memory for a list"), &[]);
        self.expect_empty(object);
        Ok(List { object, item: Rc::new(item), origin })
    }

    /// Records that the lists from an origin hold such items too; true if that is news.
    fn learn(&mut self, origin: u64, item: &Type) -> bool {
        let old = self.learnt(&Type::undecided(origin));
        let item = self.learnt(item);
        let wider = old.join(&item);
        // No type can hold itself.
        let is_news = wider != old && !wider.contains(&|part| part.as_undecided() == Some(origin));
        if is_news {
            self.memory.list_items.insert(origin, wider);
        }
        is_news
    }

    /// Decides each undecided part of `old` as the same part of `new`; true if any was news.
    fn decide(&mut self, old: &Type, new: &Type) -> bool {
        if let Some(origin) = old.as_undecided() {
            return self.learn(origin, new);
        }
        let pairs: Vec<_> = match (old, new) {
            (_, Type::Union(variants)) => {
                let pair = |old| variants.iter().find(|new| new.merge(old).is_some()).map(|new| (old, new));
                old.variants().iter().filter_map(pair).collect()
            }
            _ => old.parts().iter().zip(new.parts()).collect(),
        };
        pairs.into_iter().fold(false, |any, (old, new)| self.decide(old, new) | any)
    }

    /// Records that a list must hold items of a wider type.
    pub fn widen_items(&mut self, list: &List, item: &Type) -> Stop {
        // An instance in a list of its own field's type needs a name for its type, which sharing gives it.
        let holds_list = |ty: &Type, _: &_| {
            ty.contains(&|part| part.as_undecided().is_some_and(|_| list.item.contains(&|own| own == part)))
        };
        if let Err(restart) = self.share_any(&self.learnt(item), &holds_list) {
            return restart;
        }
        if self.decide(&list.item, item) || list.origin.is_some_and(|origin| self.learn(origin, item)) {
            return Stop::Restart;
        }
        let name = self.name_of(&Val::List(list.clone())).map_or("this list".to_owned(), |name| format!("`{name}`"));
        Diagnostic::new("list-item", format!("each item of {name} is {}, so it cannot also hold {item}", list.item))
            .mismatch(Mismatch::Explained)
            .help("start the list with an item of the wider type, such as `0.0` instead of `0`")
            .into()
    }

    /// Adds an item or several to a list display that is being built.
    pub fn grow_display(&mut self, list: Val, val: Val, extends: bool) -> Traced {
        if let Val::Group(group, items) = &list {
            let added = if extends { self.constant_items(&val)? } else { Some(vec![val.clone()]) };
            if let Some(added) = added {
                return Ok(Val::Group(group.clone(), [items, &added[..]].concat().into()));
            }
        }
        match self.materialise(list)? {
            Val::List(list) if !extends => self.append(&list, &val).map(|()| Val::List(list)),
            list => self.method("extend", &[list.clone(), val]).map(|_| list),
        }
    }

    pub(super) fn field(&mut self, list: &List, offset: i64, ty: Ty) -> Value {
        let base = self.b.cast(Cast::Bits, list.object, Lane::Ptr);
        let offset = self.b.int(offset);
        self.b.read(base, offset, ty)
    }

    pub fn list_length(&mut self, list: &List) -> Value {
        let length = self.field(list, abi::LIST_LENGTH, Ty::I64);
        self.b.assume_extent(length);
        self.note_length_read(list, length);
        length
    }

    /// The base and the byte offset of each word of an item.
    pub fn item_words(&mut self, list: &List, at: Value) -> (Value, Vec<(Value, Ty)>) {
        let words = list.item.words();
        let first = self.b.binary_int(oxjit_ir::Binary::Mul, at, 8 * words.len() as i64);
        let mut place =
            |(word, ty): (usize, Ty)| (self.b.binary_int(oxjit_ir::Binary::Add, first, 8 * word as i64), ty);
        let places = words.into_iter().enumerate().map(&mut place).collect();
        (self.field(list, abi::LIST_ITEMS, Ty::PTR), places)
    }

    pub fn list_item(&mut self, list: &List, at: Value) -> Traced {
        if list.item.as_undecided().is_some() || *list.item == Type::Unbound {
            // Nothing is ever put in it, so no position is in range.
            self.b.seal();
            return Err(Stop::Diverges);
        }
        let (base, places) = self.item_words(list, at);
        let words = places.into_iter().map(|(offset, ty)| self.b.read(base, offset, ty)).collect();
        let words = self.through_owners(words);
        Ok(Val::from_leaves(&list.item, &mut self.b.unflatten(&words, &list.item.leaves()).into_iter()))
    }

    /// A list may let go of an array that is still in use, so its data is reached through its owner, which the frame
    /// then holds.
    pub fn through_owners(&mut self, mut words: Values) -> Values {
        for at in 1..words.len() {
            if self.b.ty(words[at]) == Ty::PTR {
                let [owner, data] = [words[at - 1], words[at]].map(|word| self.b.cast(Cast::Bits, word, Lane::I64));
                let base = self.b.cast(Cast::Bits, words[at - 1], Lane::Ptr);
                let distance = self.b.sub(data, owner);
                words[at] = self.b.offset(base, distance);
            }
        }
        words
    }

    fn as_item(&mut self, list: &List, val: &Val) -> Traced {
        let val = match (self.storable(val).and_then(|val| self.materialise(val))?, &*list.item) {
            // The library's functions are given a typed list's items in its place.
            (items @ Val::List(_), Type::Group(group @ Group::Struct(_, class), fields))
                if class.unwraps && self.in_library() && fields[..] == [items.ty()] =>
            {
                Val::Group(group.clone(), [items].into())
            }
            (val, _) => val,
        };
        let given = val.ty().stored();
        let wider = if list.item.as_undecided().is_some() { given } else { list.item.join(&given) };
        if wider.strong() == list.item.strong() || (list.origin.is_none() && is_alike(&list.item, &wider)) {
            return self.widen(&val, &list.item);
        }
        Err(self.widen_items(list, &wider))
    }

    /// The value cast to the list's item type, unless that type can still be learnt from it.
    pub fn fitted(&mut self, list: &List, val: &Val) -> Traced {
        let val = self.materialise(val.clone())?;
        if list.origin.is_some() || list.item.contains(&|part| part.as_undecided().is_some()) {
            return Ok(val);
        }
        if let Some((given, wanted)) = first_misfit(&val.ty(), &list.item, &loses_fraction) {
            let message = format!("{wanted} is needed in this container, but this is {given}");
            let help = "convert it with `int(...)`, or make a container of floats";
            return Err(Diagnostic::new("list-item", message).mismatch(Mismatch::Explained).help(help).into());
        }
        if let (Val::Scalar(x), Type::Scalar { dtype: DType::Int64, .. }) = (&val, &*list.item)
            && x.is_weak_uint64()
        {
            self.require_signed(x.re);
        }
        self.coerce_uncopied(&val, &list.item)
    }

    pub fn set_list_item(&mut self, list: &List, at: Value, val: &Val) -> Traced<()> {
        let leaves = self.as_item(list, val)?.leaves();
        self.note_change(list);
        let words = self.b.flatten(&leaves);
        let (base, places) = self.item_words(list, at);
        for (word, (offset, ty)) in words.into_iter().zip(places) {
            if ty == Ty::OBJECT {
                let slot = self.b.offset(base, offset);
                self.b.call(&routines::REPLACE, &[slot, word]);
            } else {
                self.b.write(base, offset, word);
            }
        }
        Ok(())
    }

    pub fn append(&mut self, list: &List, val: &Val) -> Traced<()> {
        let val = self.as_item(list, val)?;
        let length = self.list_length(list);
        let capacity = self.field(list, abi::LIST_CAPACITY, Ty::I64);
        let is_full = self.b.compare(Compare::Eq, length, capacity);
        let longer = self.b.binary_int(oxjit_ir::Binary::Add, length, 1);
        self.b.only_if(is_full, &[], |b| change(b, &routines::LIST_GROW, &[list.object, longer]));
        self.set_length(list, longer);
        self.set_list_item(list, length, &val)
    }

    fn set_length(&mut self, list: &List, length: Value) {
        let base = self.b.cast(Cast::Bits, list.object, Lane::Ptr);
        let offset = self.b.int(abi::LIST_LENGTH);
        self.b.write(base, offset, length);
        self.note_change(list);
        self.note_length(list, length, false);
    }

    /// New items must be set before they are read.
    pub fn resize_list(&mut self, list: &List, length: Value) {
        if list.item.reference_mask() == Some(0) {
            let capacity = self.field(list, abi::LIST_CAPACITY, Ty::I64);
            let is_too_small = self.b.compare(Compare::ULt, capacity, length);
            self.b.only_if(is_too_small, &[], |b| change(b, &routines::LIST_GROW, &[list.object, length]));
        } else {
            change(&mut self.b, &routines::LIST_RESIZE, &[list.object, length]);
        }
        self.set_length(list, length);
    }

    /// Opens a gap at a position, or for a negative distance removes that many items from there on.
    pub fn shift_list(&mut self, list: &List, at: Value, distance: Value) {
        change(&mut self.b, &routines::LIST_SHIFT, &[list.object, at, distance]);
        self.note_change(list);
        self.note_length(list, distance, true);
    }

    pub fn note_change(&mut self, list: &List) {
        if !self.b.func.def_op(list.object).is_some_and(|op| matches!(op.kind, oxjit_ir::OpKind::Extern(..))) {
            self.host.note_change(&list.item);
        }
    }
}

/// Whether storing a value as this item type changes at most the sizes of its numbers.
fn is_alike(item: &Type, given: &Type) -> bool {
    match (item, given) {
        (Type::Scalar { dtype: old, .. }, Type::Scalar { dtype: new, .. }) => {
            old.is_integral() == new.is_integral() && old.element().parts == new.element().parts
        }
        (Type::Group(group, old), Type::Group(other, new)) if group == other && old.len() == new.len() => {
            old.iter().zip(new).all(|(old, new)| is_alike(old, new))
        }
        _ => item.strong() == given.strong(),
    }
}

fn change(b: &mut oxjit_ir::Builder, routine: &'static abi::Routine, args: &[Value]) -> Values {
    let status = b.call(routine, args)[0];
    let resized = b.compare_int(Compare::Ne, status, 0);
    b.check(resized, Site::plain("MemoryError", "out of memory for a list"), &[]);
    Values::new()
}
