//! The classes by which values are told apart.

use numpy::npyffi::{NpyTypes, get_type_object};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::sync::OnceLock;

/// The addresses of classes that last as long as the process.
pub struct Classes {
    pub ndarray: usize,
    pub generic: usize,
    pub dtype: usize,
    pub ufunc: usize,
    pub function: usize,
    pub dispatcher: usize,
}

static CLASSES: OnceLock<Classes> = OnceLock::new();

pub fn load(dispatcher: &Bound<'_, PyType>) -> PyResult<()> {
    let py = dispatcher.py();
    // The `numpy` crate would panic if this import failed.
    py.import("numpy")?;
    let function = py.import("types")?.getattr("FunctionType")?.as_ptr().addr();
    // SAFETY: each of these is an entry of NumPy's API table.
    let class = |which| unsafe { get_type_object(py, which) }.expose_provenance();
    let classes = Classes {
        ndarray: class(NpyTypes::PyArray_Type),
        generic: class(NpyTypes::PyGenericArrType_Type),
        dtype: class(NpyTypes::PyArrayDescr_Type),
        ufunc: class(NpyTypes::PyUFunc_Type),
        function,
        dispatcher: dispatcher.as_ptr().expose_provenance(),
    };
    CLASSES.get_or_init(|| classes);
    Ok(())
}

pub fn classes() -> &'static Classes {
    CLASSES.get().expect("the module's initialiser loads the classes")
}

pub fn ndarray_class() -> *mut ffi::PyTypeObject {
    std::ptr::with_exposed_provenance_mut(classes().ndarray)
}

pub fn is_instance(object: &Bound<'_, PyAny>, class: usize) -> bool {
    // SAFETY: both are live objects, and the second is a class.
    unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), std::ptr::with_exposed_provenance_mut(class)) != 0 }
}
