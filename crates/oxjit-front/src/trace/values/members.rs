//! Mutable objects. One is a list whose rows each have room for a reference and for any other word, so its type says
//! nothing of its members, and a member may be of the object's own type.

use crate::trace::{Traced, Tracer};
use crate::value::{List, Val};
use crate::{Group, Type};
use oxjit_ir::{Compare, DType, Site, Ty, Value, abi, routines};

pub fn storage_item() -> Type {
    let word = Type::Scalar { dtype: DType::Int64, weak: true };
    Type::Group(Group::Tuple, vec![Type::List(Box::new(word.clone())), word])
}

/// References and other words fill their halves of the rows apart, so that a small object's lie in one cache line.
#[derive(Default)]
struct Rows {
    references: usize,
    others: usize,
}

impl Rows {
    fn after(members: &[Type]) -> Rows {
        let mut rows = Rows::default();
        members.iter().flat_map(Type::words).for_each(|ty| _ = rows.take(ty));
        rows
    }

    fn take(&mut self, ty: Ty) -> usize {
        let taken = if ty == Ty::OBJECT { &mut self.references } else { &mut self.others };
        *taken += 1;
        *taken - 1
    }

    fn count(&self) -> usize {
        self.references.max(self.others)
    }
}

impl Tracer<'_> {
    pub fn member_primitive(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        let ("new_object" | "member" | "set_member", [Val::Static(layout), args @ ..]) = (name, args) else {
            return Ok(None);
        };
        let layout = self.host.declared_type(layout)?;
        let [Val::List(storage), position, stored @ ..] = args else {
            let rows = self.b.int(Rows::after(layout.parts()).count() as i64);
            let object = self.b.call(&routines::OBJECT_NEW, &[rows])[0];
            let exists = self.b.compare_int(Compare::Ne, object, 0);
            self.b.check(exists, Site::plain("MemoryError", "out of memory for an object"), &[]);
            let storage = List { object, item: storage_item().strong().into(), origin: None };
            return Ok(Some(Val::List(storage)));
        };
        let split = self.known_int(position).and_then(|at| layout.parts().split_at_checked(at as usize));
        let Some((before, [ty, ..])) = split else { return Ok(None) };
        let mut rows = Rows::after(before);
        if let [val] = stored {
            let val = self.materialise(val.clone())?;
            let leaves = self.coerce_uncopied(&val, ty)?.leaves();
            for word in self.b.flatten(&leaves) {
                self.write_word(storage, abi::OBJECT_MEMBERS, rows.take(self.b.ty(word)), word);
            }
            return Ok(Some(Val::NONE));
        }
        let words =
            ty.words().into_iter().map(|ty| self.read_word(storage, abi::OBJECT_MEMBERS, rows.take(ty), ty)).collect();
        let words = self.through_owners(words);
        Ok(Some(Val::from_leaves(ty, &mut self.b.unflatten(&words, &ty.leaves()).into_iter())))
    }

    /// `field` is the one that leads to the rows: an object's members, or the items of a list whose length is set later.
    fn word_place(&mut self, storage: &List, field: i64, row: usize, ty: Ty) -> (Value, Value) {
        let word = 2 * row + usize::from(ty != Ty::OBJECT);
        (self.field(storage, field, Ty::PTR), self.b.int(8 * word as i64))
    }

    pub fn read_word(&mut self, storage: &List, field: i64, row: usize, ty: Ty) -> Value {
        let (base, offset) = self.word_place(storage, field, row, ty);
        self.b.read(base, offset, ty)
    }

    pub fn write_word(&mut self, storage: &List, field: i64, row: usize, word: Value) {
        let (base, offset) = self.word_place(storage, field, row, self.b.ty(word));
        if self.b.ty(word) == Ty::OBJECT {
            let slot = self.b.offset(base, offset);
            self.b.call(&routines::REPLACE, &[slot, word]);
        } else {
            self.b.write(base, offset, word);
        }
    }
}
