//! Instances of plain classes, and dicts that compiled code takes as such: how their fields are read and assigned.

use crate::hooks::Hook;
use crate::kept::intern;
use oxjit_front::instance::{Layout, word_in_row};
use oxjit_ir::Ty;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// A dict with more keys is a table.
const MAX_SETTINGS: usize = 64;

/// What `oxjit._frontend.instances` has found of a class. It lasts as long as the process.
#[pyclass(frozen, module = "oxjit._native")]
pub struct PlainClass {
    class: Py<PyType>,
    slots: Vec<Py<PyString>>,
    has_dict: bool,
    era: usize,
}

static ERA: AtomicUsize = AtomicUsize::new(0);

/// For when something else may now stand for a class that was plain.
#[pyfunction]
pub fn forget_plain_classes() {
    ERA.fetch_add(1, Ordering::Relaxed);
}

static KNOWN: Mutex<Option<FxHashMap<usize, &'static PlainClass>>> = Mutex::new(None);

#[pymethods]
impl PlainClass {
    #[new]
    fn new(of: Py<PyType>, slots: Vec<Py<PyString>>, has_dict: bool) -> PlainClass {
        PlainClass { class: of, slots, has_dict, era: ERA.load(Ordering::Relaxed) }
    }
}

impl PlainClass {
    pub fn known(object: &Bound<'_, PyAny>) -> Option<&'static PlainClass> {
        let known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.as_ref()?.get(&object.get_type_ptr().addr()).copied()
    }

    /// As `known`, unless the class has to be asked about again.
    pub fn settled(object: &Bound<'_, PyAny>) -> Option<&'static PlainClass> {
        PlainClass::known(object).filter(|class| class.era == ERA.load(Ordering::Relaxed))
    }

    pub fn remember(class: &Bound<'_, PlainClass>) -> &'static PlainClass {
        let class = Box::leak(Box::new(class.clone().unbind())).get();
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.get_or_insert_default().insert(class.class.as_ptr().addr(), class);
        class
    }
}

pub type Field<'py> = (Bound<'py, PyString>, Bound<'py, PyAny>);

pub struct Instance<'py> {
    pub object: Bound<'py, PyAny>,
    /// None for a dict.
    pub class: Option<&'static PlainClass>,
}

impl<'py> Instance<'py> {
    /// For an object that is known to be one.
    pub fn of(object: &Bound<'py, PyAny>) -> Instance<'py> {
        Instance { object: object.clone(), class: PlainClass::known(object) }
    }

    /// A dict, if it is a set of named values rather than a table. Inside another value that is so only if its values
    /// differ in kind, or there would be a type for each dict in a list.
    pub fn of_settings(dict: &Bound<'py, PyDict>, is_outermost: bool) -> Option<Instance<'py>> {
        let is_name = |key: &Bound<PyAny>| key.cast_exact::<PyString>().is_ok_and(|key| key.to_str().is_ok());
        let mut kinds = SmallVec::<[_; 16]>::new();
        for (key, value) in (dict.len() <= MAX_SETTINGS).then(|| dict.iter())? {
            is_name(&key).then_some(())?;
            kinds.push((!value.is_callable() && !value.is_instance_of::<PyDict>()).then(|| value.get_type_ptr()));
        }
        let differ = kinds.iter().any(|kind| kind.is_none() || *kind != kinds[0]);
        (is_outermost || differ).then(|| Instance { object: dict.clone().into_any(), class: None })
    }

    pub fn identity(&self) -> u64 {
        self.object.as_ptr().expose_provenance() as u64 | 1
    }

    /// Those that have been assigned.
    pub fn fields(&self) -> PyResult<SmallVec<[Field<'py>; 12]>> {
        let py = self.object.py();
        let mut fields = SmallVec::new();
        for name in self.class.iter().flat_map(|class| &class.slots) {
            // SAFETY: both are live objects. This gives a new reference, or null with an exception set.
            let value = unsafe {
                Bound::from_owned_ptr_or_err(py, ffi::PyObject_GenericGetAttr(self.object.as_ptr(), name.as_ptr()))
            };
            fields.extend(value.ok().map(|value| (name.bind(py).clone(), value)));
        }
        let dict = match self.class {
            None => self.object.clone(),
            Some(class) if class.has_dict => self.object.getattr(intern!(py, "__dict__"))?,
            Some(_) => return Ok(fields),
        };
        for (name, value) in dict.cast::<PyDict>()? {
            fields.push((name.cast_into()?, value));
        }
        Ok(fields)
    }

    /// Each name and value in turn, to tell later whether any has been replaced.
    pub fn snapshot(&self) -> PyResult<Bound<'py, PyTuple>> {
        let flat: Vec<_> = self.fields()?.into_iter().flat_map(|(name, value)| [name.into_any(), value]).collect();
        PyTuple::new(self.object.py(), flat)
    }

    /// Stores a field without running any of the class's code.
    pub fn set_field(&self, name: &str, value: &Bound<'py, PyAny>) -> PyResult<()> {
        let py = value.py();
        let name = PyString::intern(py, name);
        match self.class {
            None => self.object.set_item(name, value),
            Some(class) if class.has_dict && class.slots.iter().all(|slot| !slot.is(&name)) => {
                self.object.getattr(intern!(py, "__dict__"))?.set_item(name, value)
            }
            Some(_) => {
                // SAFETY: all three are live objects.
                match unsafe { ffi::PyObject_GenericSetAttr(self.object.as_ptr(), name.as_ptr(), value.as_ptr()) } {
                    0 => Ok(()),
                    _ => Err(PyErr::fetch(py)),
                }
            }
        }
    }

    /// An instance with no fields.
    pub fn blank(class: &Bound<'py, PyAny>) -> PyResult<Instance<'py>> {
        let py = class.py();
        let object = class.call_method1(intern!(py, "__new__"), (class,))?;
        if PlainClass::known(&object).is_none() && !object.is_instance_of::<PyDict>() {
            PlainClass::remember(Hook::Simplify.call(py, (&object,))?.cast()?);
        }
        Ok(Instance::of(&object))
    }
}

/// What stands for a field's value that compiled code cannot take. It is an error only if the code uses it.
pub fn unreadable<'py>(value: &Bound<'py, PyAny>, error: PyErr) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    if crate::errors::is_typing_error(py, &error) { Hook::Unreadable.call(py, (value,)) } else { Err(error) }
}

pub fn is_unreadable(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(value.get_type().is(Hook::Unreadable.get(value.py())?))
}

/// Where each word of each field lies among those of an instance's storage.
pub fn places(layout: &Layout) -> Vec<Vec<usize>> {
    let mut rows = layout.rows_before(0);
    let mut place = |ty: Ty| word_in_row(rows.take(ty), ty);
    layout.fields.iter().map(|field| field.1.words().into_iter().map(&mut place).collect()).collect()
}
