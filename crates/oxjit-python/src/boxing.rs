//! Makes Python objects from the words that compiled code returns.

use crate::conversion::Number;
use crate::objects::Objects;
use crate::value::{Array, ndarray_class, type_number};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use oxjit_front::{ArrayType, Group, Handle, Type};
use oxjit_ir::DType;
use oxjit_runtime::Object;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyRange, PySlice, PyTuple};
use pyo3::{ffi, intern};
use smallvec::SmallVec;
use std::ffi::c_int;
use std::ptr::{null_mut, with_exposed_provenance_mut};

/// One reference to memory that compiled code allocated. It is the base of the arrays that view that memory.
#[pyclass(frozen, module = "oxjit._native")]
struct Buffer(usize);

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: a buffer owns one reference.
        unsafe { oxjit_runtime::oxjit_release(with_exposed_provenance_mut(self.0)) }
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

pub fn numpy_dtype(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: this returns a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_DescrFromType(py, type_number(dtype)).cast()) }
}

#[inline]
pub fn scalar<'py>(py: Python<'py>, dtype: DType, words: &[u64]) -> Bound<'py, PyAny> {
    match Number::read(dtype, words) {
        Number::Bool(value) => PyBool::new(py, value).to_owned().into_any(),
        Number::Signed(value) => PyInt::new(py, value).into_any(),
        Number::Unsigned(value) => PyInt::new(py, value).into_any(),
        Number::Float(value) => PyFloat::new(py, value).into_any(),
        Number::Complex(real, imaginary) => PyComplex::from_doubles(py, real, imaginary).into_any(),
    }
}

/// How many words a value of this type takes.
pub fn width(ty: &Type) -> usize {
    match ty {
        Type::Unbound | Type::Static(_) => 0,
        Type::Scalar { dtype, .. } => dtype.element().parts.into(),
        Type::Array(array) => 2 + 2 * usize::from(array.ndim),
        Type::Group(_, members) => members.iter().map(width).sum(),
        Type::List(_) => 1,
        Type::Union(variants) => 1 + variants.iter().map(width).sum::<usize>(),
    }
}

/// The part of this type, if any, that has no Python form.
pub fn unboxable(ty: &Type) -> Option<&Type> {
    match ty {
        Type::List(_) | Type::Group(Group::Inner(_), _) => Some(ty),
        Type::Group(_, members) | Type::Union(members) => members.iter().find_map(unboxable),
        _ => None,
    }
}

/// # Safety
/// `words` must begin with a value of type `ty` that compiled code returned. This takes over its references.
pub unsafe fn value<'py>(py: Python<'py>, objects: &Objects, ty: &Type, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    match ty {
        Type::Scalar { dtype, .. } => Ok(scalar(py, *dtype, words)),
        Type::Static(known) => objects.static_value(py, known),
        // SAFETY: the caller vouches for the words.
        Type::Array(ty) => unsafe { array(py, *ty, words) },
        Type::Union(variants) => {
            let held = words[0] as usize;
            let start = 1 + variants[..held].iter().map(width).sum::<usize>();
            // SAFETY: these are the words of the variant that is held.
            unsafe { value(py, objects, &variants[held], &words[start..]) }
        }
        Type::Group(group, types) => {
            // Every member is boxed even after one fails, so that each reference is released.
            let (mut start, mut members) = (0, SmallVec::<[_; 8]>::new());
            for member in types {
                // SAFETY: these are the member's words.
                members.push(unsafe { value(py, objects, member, &words[start..]) });
                start += width(member);
            }
            let members = PyTuple::new(py, members.into_iter().collect::<PyResult<SmallVec<[_; 8]>>>()?)?;
            match group {
                Group::Named(class, _) => named_tuple(objects, *class, members),
                Group::Slice => py.get_type::<PySlice>().call1(members),
                Group::Range { .. } => py.get_type::<PyRange>().call1(members),
                Group::Tuple | Group::Inner(_) => Ok(members.into_any()),
            }
        }
        Type::Unbound | Type::List(_) => Err(PyTypeError::new_err(format!("the result is {ty}"))),
    }
}

fn named_tuple<'py>(objects: &Objects, class: Handle, members: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let py = members.py();
    py.get_type::<PyTuple>().call_method1(intern!(py, "__new__"), (objects.get(py, class), members))
}

/// # Safety
/// As for [`value`].
unsafe fn array<'py>(py: Python<'py>, ty: ArrayType, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
    let (owner, data, ndim) = (words[0] as usize, words[1] as usize, usize::from(ty.ndim));
    let (shape, strides) = words[2..2 + 2 * ndim].split_at(ndim);
    let base = match owner {
        0 => None,
        // SAFETY: a borrowed owner is an argument or a snapshot, and both outlive the call.
        _ if owner & 1 == 1 => Some(unsafe { Bound::from_borrowed_ptr(py, with_exposed_provenance_mut(owner - 1)) }),
        _ => Some(Bound::new(py, Buffer(owner))?.into_any()),
    };
    if let Some(given) = base.as_ref().filter(|_| owner & 1 == 1).and_then(Array::of) {
        let same = |ours: &[u64], theirs: &[isize]| ours.iter().map(|&word| word as isize).eq(theirs.iter().copied());
        let unchanged = given.data() == data && same(shape, given.shape()) && same(strides, given.strides());
        if unchanged && given.ty().is_some_and(|given| given.dtype == ty.dtype) {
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
        let Some(base) = base else { return made.call_method1(intern!(py, "copy"), ("K",)) };
        match PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_ptr().cast(), base.into_ptr()) {
            0 => Ok(made),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
