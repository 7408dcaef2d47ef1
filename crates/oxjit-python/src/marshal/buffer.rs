//! NumPy arrays over the memory that compiled code returns.

use super::classes::ndarray_class;
use super::ndarray::{Array, numpy_dtype};
use super::owners::python_owner;
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use oxjit_front::ArrayType;
use oxjit_runtime::{Object, oxjit_release};
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::c_int;
use std::ptr::{null_mut, with_exposed_provenance_mut};

/// One reference to memory that compiled code allocated. It is the base of the arrays that view that memory.
#[pyclass(frozen, module = "oxjit._native")]
struct Buffer(usize);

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
    let (shape, strides) = words[2..2 + 2 * ndim].split_at(ndim);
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
        let same = |ours: &[u64], theirs: &[isize]| ours.iter().map(|&word| word as isize).eq(theirs.iter().copied());
        let unchanged = given.data() == data && same(shape, given.shape()) && same(strides, given.strides());
        if unchanged && given.ty().is_some_and(|given| given.dtype == ty.dtype && given.writable <= ty.writable) {
            return Ok(given.object().clone());
        }
    }
    let descr = numpy_dtype(py, ty.dtype)?.into_ptr().cast();
    let flags = if ty.writable { NPY_ARRAY_WRITEABLE } else { 0 };
    let (shape, strides) = (shape.as_ptr().cast_mut().cast(), strides.as_ptr().cast_mut().cast());
    // SAFETY: the words describe memory that the base keeps alive. NumPy copies the shape and strides, and takes over
    // the references to the dtype and the base.
    unsafe {
        let (class, data) = (ndarray_class(), with_exposed_provenance_mut(data));
        let made =
            PY_ARRAY_API.PyArray_NewFromDescr(py, class, descr, ndim as _, shape, strides, data, flags, null_mut());
        let made = Bound::from_owned_ptr_or_err(py, made)?;
        let Some(base) = base else { return Ok(made) };
        match PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_ptr().cast(), base.into_ptr()) {
            0 => Ok(made),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
