//! NumPy arrays over the memory that compiled code returns.

use super::classes::ndarray_class;
use super::ndarray::{Array, View, numpy_dtype};
use super::owners::python_owner;
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use oxjit_front::ArrayType;
use oxjit_runtime::{Object, oxjit_release};
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::c_int;
use std::ptr::with_exposed_provenance_mut;

/// One reference to memory that compiled code allocated. It is the base of the arrays that view that memory.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Buffer(usize);

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: a buffer owns one reference.
        unsafe { oxjit_release(with_exposed_provenance_mut(self.0)) }
    }
}

#[pymethods]
impl Buffer {
    /// NumPy lets an array be made writable again only if its base exports writable memory.
    unsafe fn __getbuffer__(slf: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let object = with_exposed_provenance_mut::<Object>(slf.get().0);
        // SAFETY: the buffer keeps the object alive, and the view keeps the buffer.
        let status = unsafe {
            let length = (*object).capacity() as isize;
            ffi::PyBuffer_FillInfo(view, slf.as_ptr(), Object::data(object).cast(), length, 0, flags)
        };
        if status == 0 { Ok(()) } else { Err(PyErr::fetch(slf.py())) }
    }
}

/// An array that has no owner becomes a view that keeps nothing alive.
///
/// # Safety
/// `words` must begin with such an array, which compiled code returned. This takes over its reference.
pub unsafe fn array<'py>(py: Python<'py>, ty: ArrayType, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    let owner = words[0] as usize;
    let data = words[1] as usize;
    let ndim = usize::from(ty.ndim);
    let per_axis = &words[2..2 + 2 * ndim];
    // SAFETY: a word is laid out as an `isize`.
    let per_axis = unsafe { std::slice::from_raw_parts(per_axis.as_ptr().cast::<isize>(), per_axis.len()) };
    let (shape, strides) = per_axis.split_at(ndim);
    // SAFETY: the caller vouches for the owner.
    let given = unsafe { python_owner(py, owner) };
    let base = match &given {
        Some(given) => {
            // SAFETY: we own this reference, unless it is not counted.
            unsafe { oxjit_release(with_exposed_provenance_mut(owner)) };
            Some(given.clone())
        }
        None if owner == 0 => None,
        None => Some(Bound::new(py, Buffer(owner))?.into_any()),
    };
    if let Some(given) = given.as_ref().and_then(Array::of) {
        let unchanged = given.data() == data && shape == given.shape() && strides == given.strides();
        if unchanged && given.ty().is_some_and(|given| given.dtype == ty.dtype && given.writable <= ty.writable) {
            return Ok(given.object().clone());
        }
    }
    let flags = if ty.writable { NPY_ARRAY_WRITEABLE } else { 0 };
    let view = View { dtype: numpy_dtype(py, ty.dtype)?, data, shape, strides: Some(strides), flags, base };
    // SAFETY: there is a stride for each extent.
    unsafe { view.into_array(ndarray_class()) }
}
