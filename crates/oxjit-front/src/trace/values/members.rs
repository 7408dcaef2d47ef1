//! Mutable objects. One is a list whose rows each have room for a reference and for any other word, so its type says
//! nothing of its members, and a member may be of the object's own type.

use crate::Type;
use crate::instance::{Rows, storage_item, word_in_row};
use crate::trace::{Traced, Tracer};
use crate::value::{List, Val};
use oxjit_ir::{Compare, Site, Ty, Value, abi, routines};

impl Tracer<'_> {
    pub fn member_primitive(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        let ("new_object" | "member" | "set_member", [Val::Static(declared), args @ ..]) = (name, args) else {
            return Ok(None);
        };
        let layout = self.host.declared_type(declared)?;
        let [Val::List(storage), position, stored @ ..] = args else {
            let storage = self.new_storage(Rows::after(layout.parts()).count());
            if self.host.note_new_object(declared)? {
                self.track(&storage);
            }
            return Ok(Some(Val::List(storage)));
        };
        let split = self.known_int(position).and_then(|at| layout.parts().split_at_checked(at as usize));
        let Some((before, [ty, ..])) = split else { return Ok(None) };
        let [val] = stored else { return Ok(Some(self.read_member(storage, Rows::after(before), ty))) };
        let val = self.materialise(val.clone())?;
        let val = self.coerce_uncopied(&val, ty)?;
        self.write_member(storage, Rows::after(before), &val);
        Ok(Some(Val::NONE))
    }

    pub fn new_storage(&mut self, rows: usize) -> List {
        let rows = self.b.int(rows as i64);
        let object = self.b.call(&routines::OBJECT_NEW, &[rows])[0];
        let exists = self.b.compare_int(Compare::Ne, object, 0);
        self.b.check(exists, Site::plain("MemoryError", "out of memory for an object"), &[]);
        List { object, item: storage_item().strong().into(), origin: None }
    }

    /// Tells the collector of cycles about a new object.
    pub fn track(&mut self, storage: &List) {
        if self.memory.entry.is_on_host() {
            self.b.call(&routines::TRACK, &[storage.object]);
        }
    }

    /// `rows` are those that the members before it take.
    pub fn read_member(&mut self, storage: &List, mut rows: Rows, ty: &Type) -> Val {
        let words =
            ty.words().into_iter().map(|ty| self.read_word(storage, abi::OBJECT_MEMBERS, rows.take(ty), ty)).collect();
        let words = self.through_owners(words);
        Val::from_leaves(ty, &mut self.b.unflatten(&words, &ty.leaves()).into_iter())
    }

    pub fn write_member(&mut self, storage: &List, mut rows: Rows, val: &Val) {
        for word in self.b.flatten(&val.leaves()) {
            self.write_word(storage, abi::OBJECT_MEMBERS, rows.take(self.b.ty(word)), word);
        }
    }

    /// `field` is the one that leads to the rows: an object's members, or the items of a list whose length is set later.
    fn word_place(&mut self, storage: &List, field: i64, row: usize, ty: Ty) -> (Value, Value) {
        (self.field(storage, field, Ty::PTR), self.b.int(8 * word_in_row(row, ty) as i64))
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
