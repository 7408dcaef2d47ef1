//! A Python container or instance, and the native copy that stands for it. Together they act as one object: when control passes
//! from one side to the other, that side's changes are copied across.

use super::instances::{Instance, PlainClass};
use super::layout::object_at;
use oxjit_front::Type;
use oxjit_runtime::{List, Object, oxjit_release, oxjit_retain};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyList, PySet, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::ptr::with_exposed_provenance;
use std::rc::Rc;

/// The items of a native list at one moment. It keeps what they refer to alive, so equal words mean equal items.
pub struct Contents {
    pub length: usize,
    pub words: Vec<u64>,
    held: Vec<*mut Object>,
}

impl Contents {
    pub fn of(list: &mut List) -> Contents {
        let words = list.all_words().to_vec();
        // SAFETY: the list keeps what its items refer to alive.
        unsafe { Contents::new(list, words) }
    }

    /// # Safety
    /// The words must be those of as many live items as the list has.
    pub unsafe fn new(list: &List, words: Vec<u64>) -> Contents {
        let mut held = Vec::new();
        if list.has_references() {
            held.extend(
                words.chunks(list.words).flat_map(|item| list.references_in(item)).filter(|object| !object.is_null()),
            );
        }
        // SAFETY: the caller vouches for each.
        held.iter().for_each(|&object| unsafe { oxjit_retain(object) });
        Contents { length: list.length, words, held }
    }

    pub fn are_in(&self, list: &mut List) -> bool {
        list.length == self.length && list.all_words() == self.words
    }

    pub fn item(&self, at: usize) -> &[u64] {
        let width = self.words.len() / self.length;
        &self.words[at * width..][..width]
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        // SAFETY: these are the references that `of` added.
        self.held.iter().for_each(|&object| unsafe { oxjit_release(object) });
    }
}

/// What both sides held when they last agreed.
pub struct Agreed {
    /// What [`frozen`] gave.
    pub python: Py<PyAny>,
    pub native: SmallVec<[Contents; 1]>,
}

/// Used only with the GIL held. The first native list's `host` is its address.
pub struct Mirror {
    pub object: Py<PyAny>,
    /// The words of the native value. Each is a list, of which this owns a reference.
    pub words: SmallVec<[u64; 3]>,
    agreed: RefCell<Rc<Agreed>>,
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.native(0).host = 0;
        // SAFETY: we own these references.
        self.words.iter().for_each(|&word| unsafe { oxjit_release(object_at(word)) });
    }
}

/// What an object holds now: a frozenset for a set, and otherwise a tuple. A dict's keys and values take turns in it.
#[pyfunction]
pub fn frozen<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    if let Ok(list) = object.cast::<PyList>() {
        Ok(list.to_tuple().into_any())
    } else if let Ok(dict) = object.cast::<PyDict>() {
        Ok(PyTuple::new(py, dict.iter().flat_map(<[_; 2]>::from).collect::<Vec<_>>())?.into_any())
    } else if object.is_instance_of::<PySet>() || object.is_instance_of::<PyFrozenSet>() {
        py.get_type::<PyFrozenSet>().call1((object,))
    } else if PlainClass::known(object).is_some() {
        Ok(Instance::of(object).snapshot()?.into_any())
    } else {
        py.get_type::<PyTuple>().call1((object,))
    }
}

/// Whether an object holds other things than [`frozen`] found in it.
pub fn has_changed(object: &Bound<'_, PyAny>, items: &Bound<'_, PyAny>) -> PyResult<bool> {
    fn differ<'py>(now: impl Iterator<Item = Bound<'py, PyAny>>, count: usize, before: &Bound<'py, PyTuple>) -> bool {
        count != before.len() || now.zip(before.iter_borrowed()).any(|(a, b)| !a.is(&*b))
    }
    let Ok(items) = items.cast::<PyTuple>() else { return object.ne(items) };
    Ok(if let Ok(list) = object.cast::<PyList>() {
        differ(list.iter(), list.len(), items)
    } else if let Ok(dict) = object.cast::<PyDict>() {
        differ(dict.iter().flat_map(<[_; 2]>::from), 2 * dict.len(), items)
    } else {
        let now = frozen(object)?.cast_into::<PyTuple>()?;
        differ(now.iter(), now.len(), items)
    })
}

pub fn changed_on_both_sides() -> PyErr {
    PyRuntimeError::new_err(
        "Python changed a container or an instance while compiled code was changing its copy, so one change would be lost; \
         to share a list, use `typed.List`",
    )
}

impl Mirror {
    /// `items` is what [`frozen`] gave for the object.
    ///
    /// # Safety
    /// Each word must be a live list that no mirror has.
    pub unsafe fn new(object: &Bound<'_, PyAny>, items: Bound<'_, PyAny>, words: &[u64]) -> Rc<Mirror> {
        // SAFETY: the caller vouches for the lists.
        let native = words.iter().map(|&word| unsafe {
            oxjit_retain(object_at(word));
            Contents::of(List::of(object_at(word)))
        });
        let agreed = RefCell::new(Rc::new(Agreed { python: items.unbind(), native: native.collect() }));
        let mirror = Rc::new(Mirror { object: object.clone().unbind(), words: words.into(), agreed });
        mirror.native(0).host = Rc::as_ptr(&mirror).expose_provenance();
        mirror
    }

    /// # Safety
    /// The word must be a live list.
    pub unsafe fn of(word: u64) -> Option<Rc<Mirror>> {
        // SAFETY: the caller vouches for the list, and a mirror clears `host` when it is dropped.
        unsafe {
            let mirror = with_exposed_provenance::<Mirror>(List::of(object_at(word)).host);
            if mirror.is_null() {
                return None;
            }
            Rc::increment_strong_count(mirror);
            Some(Rc::from_raw(mirror))
        }
    }

    /// No Python code may run while the result is in use.
    pub fn native<'a>(&self, column: usize) -> &'a mut List {
        // SAFETY: we own a reference.
        unsafe { List::of(object_at(self.words[column])) }
    }

    pub fn agreed(&self) -> Rc<Agreed> {
        self.agreed.borrow().clone()
    }

    /// Records that the native side now holds these items of Python's.
    pub fn agree(&self, items: Bound<'_, PyAny>) {
        let native = (0..self.words.len()).map(|column| Contents::of(self.native(column))).collect();
        drop(self.agreed.replace(Rc::new(Agreed { python: items.unbind(), native })));
    }

    pub fn native_has_changed(&self) -> bool {
        self.agreed().native.iter().enumerate().any(|(column, contents)| !contents.are_in(self.native(column)))
    }

    pub fn python_has_changed(&self, py: Python<'_>) -> PyResult<bool> {
        has_changed(self.object.bind(py), self.agreed().python.bind(py))
    }

    pub fn python_was_resized(&self, py: Python<'_>) -> PyResult<bool> {
        let object = self.object.bind(py);
        if PlainClass::known(object).is_some() {
            return self.python_has_changed(py);
        }
        let per_item = if object.is_instance_of::<PyDict>() { 2 } else { 1 };
        Ok(per_item * object.len()? != self.agreed().python.bind(py).len()?)
    }
}

/// Makes the changes from `earlier` to `items` in a list that Python has changed too, as another thread may.
pub fn merge(list: &Bound<'_, PyList>, earlier: &Bound<'_, PyTuple>, items: &Bound<'_, PyList>) -> PyResult<()> {
    if list.len() != earlier.len() || items.len() != earlier.len() {
        return Err(changed_on_both_sides());
    }
    for (at, (old, new)) in earlier.iter().zip(items).enumerate().filter(|(_, (old, new))| !old.is(new)) {
        if !list.get_item(at)?.is(&old) {
            return Err(changed_on_both_sides());
        }
        list.set_item(at, new)?;
    }
    Ok(())
}

/// Some mirrors, each with the type of its native value.
#[derive(Default)]
pub struct Mirrors {
    pub all: Vec<(Rc<Mirror>, Type)>,
    /// By the address of the Python object, the places in `all`.
    places: FxHashMap<usize, usize>,
    /// The instances that were copied as values, whose addresses are their identities.
    pub values: Vec<Py<PyAny>>,
}

// SAFETY: mirrors are used and dropped only with the GIL held.
unsafe impl Send for Mirrors {}

impl Drop for Mirrors {
    fn drop(&mut self) {
        if !self.all.is_empty() {
            crate::gil::drop_exclusively(std::mem::take(&mut self.all));
        }
    }
}

impl Mirrors {
    pub fn find(&self, object: &Bound<'_, PyAny>) -> Option<&(Rc<Mirror>, Type)> {
        self.places.get(&object.as_ptr().addr()).map(|&at| &self.all[at])
    }

    pub fn add(&mut self, mirror: Rc<Mirror>, ty: Type) {
        let at = *self.places.entry(mirror.object.as_ptr().addr()).or_insert(self.all.len());
        if self.all.get(at).is_none_or(|known| !Rc::ptr_eq(&known.0, &mirror)) {
            self.all.push((mirror, ty));
        }
    }

    /// How many items they hold.
    pub fn size(&self) -> usize {
        self.all.iter().map(|(mirror, _)| 1 + mirror.native(0).length).sum()
    }

    /// Forgets those that only one side can still reach, and those that others keep. Both sides must agree.
    pub fn prune(&mut self) {
        let is_needed = |mirror: &Rc<Mirror>| {
            // SAFETY: the mirror keeps both alive.
            let counts = unsafe {
                (pyo3::ffi::Py_REFCNT(mirror.object.as_ptr()), (*object_at(mirror.words[0])).reference_count())
            };
            Rc::strong_count(mirror) == 1 && counts.0 > 1 && counts.1 > 1
        };
        // A list comes after those inside it, which it keeps alive.
        self.places.clear();
        let needed: Vec<_> =
            std::mem::take(&mut self.all).into_iter().rev().filter(|(mirror, _)| is_needed(mirror)).collect();
        needed.into_iter().rev().for_each(|(mirror, ty)| self.add(mirror, ty));
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.values.iter().try_for_each(|value| visit.call(value))?;
        let mut own = self.all.iter().filter(|(mirror, _)| Rc::strong_count(mirror) == 1);
        own.try_for_each(|(mirror, _)| visit.call(&mirror.object))
    }
}
