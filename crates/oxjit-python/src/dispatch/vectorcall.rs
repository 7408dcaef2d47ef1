//! Lets CPython call a dispatcher without first packing the arguments in a tuple and a dict.
//!
//! The protocol joined the limited API in CPython 3.12, unchanged from 3.9, so PyO3 does not offer it to a module
//! built for 3.11.

use super::dispatcher::Dispatcher;
use crate::errors;
use crate::kept::intern;
use crate::tools::profilers;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyTuple, PyType};
use std::ffi::CString;
use std::ptr::{null, null_mut};

const HAVE_VECTORCALL: u32 = 1 << 11;
const ARGUMENTS_OFFSET: usize = 1 << (usize::BITS - 1);

type Object = *mut ffi::PyObject;

/// The field of a dispatcher from which CPython reads the function to call.
#[repr(transparent)]
pub struct Slot(unsafe extern "C" fn(Object, *const Object, usize, Object) -> Object);

impl Default for Slot {
    fn default() -> Slot {
        Slot(call)
    }
}

unsafe extern "C" fn call(callable: Object, args: *const Object, count: usize, names: Object) -> Object {
    // SAFETY: CPython holds the GIL, and lends us a dispatcher, this many positional arguments, and then a value for
    // each keyword's name. A `Bound` is laid out as a pointer.
    let (dispatcher, names, values, count) = unsafe {
        let py = Python::assume_attached();
        let count = count & !ARGUMENTS_OFFSET;
        let names = Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
        let values: &[Bound<PyAny>] = match count + names.map_or(0, |names| names.len()) {
            0 => &[],
            total => std::slice::from_raw_parts(args.cast(), total),
        };
        (Borrowed::from_ptr(py, callable).cast_unchecked::<Dispatcher>(), names, values, count)
    };
    let outcome = errors::without_panic(|| {
        let (positional, named) = values.split_at(count);
        let result = match names {
            _ if profilers::is_listening(dispatcher.py()) => in_own_frame(&dispatcher, positional, names, named),
            None => Dispatcher::call(&dispatcher, positional),
            Some(names) => {
                Dispatcher::bind_and_call(&dispatcher, positional, &mut names.iter().zip(named.iter().cloned()))
            }
        };
        Ok(result.map_or_else(|error| raise(|_| error), Bound::into_ptr))
    });
    outcome.unwrap_or_else(|panic| raise(|py| errors::compile_error(py, &panic)))
}

#[cold]
fn in_own_frame<'py>(
    dispatcher: &Bound<'py, Dispatcher>,
    positional: &[Bound<'py, PyAny>],
    names: Option<Borrowed<'_, 'py, PyTuple>>,
    named: &[Bound<'py, PyAny>],
) -> PyResult<Bound<'py, PyAny>> {
    let py = dispatcher.py();
    let keywords = names.iter().flat_map(|names| names.iter()).zip(named).into_py_dict(py)?;
    let args: Vec<_> = std::iter::once(dispatcher.as_any()).chain(positional).collect();
    dispatcher.getattr(intern!(py, "_in_own_frame"))?.call(PyTuple::new(py, args)?, Some(&keywords))
}

#[cold]
fn raise(error: impl FnOnce(Python<'_>) -> PyErr) -> Object {
    // Attaching releases the references that PyO3 has put aside, not knowing that this thread held the GIL.
    Python::attach(|py| error(py).restore(py));
    null_mut()
}

/// A class decorator: a subclass of a dispatcher class, whose instances CPython calls through their [`Slot`].
#[pyfunction]
pub fn with_vectorcall<'py>(base: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    let py = base.py();
    if !base.is_subclass_of::<Dispatcher>()? {
        return Err(PyTypeError::new_err("the class must be a dispatcher"));
    }
    let sample = Bound::new(py, Dispatcher::default())?;
    let offset = std::ptr::from_ref(&sample.get().vectorcall).addr() - sample.as_ptr().addr();
    let name = c"__vectorcalloffset__".as_ptr();
    let type_code = ffi::Py_T_PYSSIZET;
    let flags = ffi::Py_READONLY;
    let member = ffi::PyMemberDef { name, type_code, offset: offset as isize, flags, doc: null() };
    let mut members = [member, ffi::PyMemberDef::default()];
    let members = ffi::PyType_Slot { slot: ffi::Py_tp_members, pfunc: members.as_mut_ptr().cast() };
    let mut slots = [members, ffi::PyType_Slot::default()];
    let class_name = CString::new(format!("{}.{}", base.module()?, base.name()?))?;
    let mut spec = ffi::PyType_Spec {
        name: class_name.as_ptr(),
        basicsize: 0,
        itemsize: 0,
        flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_BASETYPE) as u32 | HAVE_VECTORCALL,
        slots: slots.as_mut_ptr(),
    };
    // SAFETY: both lists end in an empty entry, and CPython copies them and the name. Every dispatcher has its slot
    // at this offset.
    unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyType_FromSpecWithBases(&mut spec, base.as_ptr())) }
}
