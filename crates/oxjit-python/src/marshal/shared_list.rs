//! A native list as Python holds it: what the typed containers, and any struct with a list field, are made of.

use super::type_codes::Described;
use super::words::Words;
use oxjit_front::Type;
use oxjit_runtime::{List, Object, oxjit_release, oxjit_retain};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

/// One reference to a native list. Compiled code is given the list itself, so nothing is copied.
#[pyclass(frozen, sequence, module = "oxjit._native")]
pub struct SharedList {
    address: usize,
    pub item: &'static Described,
}

/// The item type that a list has once it is shared. It is then too late to decide one.
pub fn shared_item(item: &Type) -> Type {
    item.strong().replaced(&mut |part| part.as_undecided().map(|_| Type::Unbound))
}

impl Drop for SharedList {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { oxjit_release(self.object()) }
    }
}

impl SharedList {
    /// # Safety
    /// `address` must be a list of such items. This takes over a reference to it.
    pub unsafe fn adopt(address: usize, item: &'static Described) -> SharedList {
        SharedList { address, item }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub(super) fn object(&self) -> *mut Object {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// No Python code may run while the result is in use.
    pub(super) fn native<'a>(&self) -> &'a mut List {
        // SAFETY: we own a reference. The GIL keeps other threads away, but for `nogil` code, whose races are its own.
        unsafe { List::of(self.object()) }
    }

    /// Changes the list, and lets go of these items only afterwards: freeing one may run Python code.
    pub(super) fn dropping<T>(&self, items: std::ops::Range<usize>, change: impl FnOnce(&mut List) -> T) -> T {
        let list = self.native();
        let mut held = Vec::new();
        for at in items.start..items.end.min(list.length) {
            let item = list.item(at).to_vec();
            held.extend(list.references_in(&item));
        }
        // SAFETY: the list owns a reference to each, and we add one.
        held.iter().for_each(|&object| unsafe { oxjit_retain(object) });
        let outcome = change(list);
        // SAFETY: these are the references that we added.
        held.into_iter().for_each(|object| unsafe { oxjit_release(object) });
        outcome
    }

    /// The words of an item, with a reference to each object among them for the boxer to take over.
    pub(super) fn retained(&self, at: usize) -> Words {
        let list = self.native();
        let mut words = Words::default();
        words.extend(list.item(at).iter().copied());
        // SAFETY: the list keeps each alive.
        list.references_in(&words).for_each(|object| unsafe { oxjit_retain(object) });
        words
    }

    pub(super) fn position(&self, index: isize) -> PyResult<usize> {
        let length = self.native().length;
        let at = if index < 0 { length.checked_add_signed(index) } else { Some(index as usize) };
        at.filter(|&at| at < length).ok_or_else(|| PyIndexError::new_err("list index out of range"))
    }
}
