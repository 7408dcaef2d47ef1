//! NumPy's arrays and dtypes, read straight from their C structs.

use super::classes::{classes, is_instance, ndarray_class};
use crate::kept::Kept;
use numpy::npyffi::{
    NPY_ARRAY_C_CONTIGUOUS, NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE, PY_ARRAY_API, PyArray_Descr, PyArrayObject,
    PyArrayObject_fields,
};
use oxjit_front::ArrayType;
use oxjit_ir::{DType, Layout};
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::c_int;
use std::ptr::{null_mut, with_exposed_provenance_mut};

/// An instance of `np.ndarray`.
#[derive(Clone)]
#[repr(transparent)]
pub struct Array<'py>(Bound<'py, PyAny>);

/// Indexed by NumPy's type number, on a 64-bit Unix.
const DTYPES: [Option<DType>; 16] = {
    use DType::*;
    [
        Some(Bool),
        Some(Int8),
        Some(UInt8),
        Some(Int16),
        Some(UInt16),
        Some(Int32),
        Some(UInt32),
        Some(Int64),
        Some(UInt64),
        Some(Int64),
        Some(UInt64),
        Some(Float32),
        Some(Float64),
        None,
        Some(Complex64),
        Some(Complex128),
    ]
};

const FLOAT16: c_int = 23;

/// NumPy has no bfloat16 of its own, so this is the number of whichever has been registered under that name.
#[cold]
fn bfloat16_number(py: Python<'_>) -> PyResult<c_int> {
    static NUMBER: Kept<c_int> = Kept::new();
    NUMBER
        .get_or_try_make(py, || py.import("numpy")?.call_method1("dtype", ("bfloat16",))?.getattr("num")?.extract())
        .copied()
}

pub fn type_number(py: Python<'_>, dtype: DType) -> PyResult<c_int> {
    match DTYPES.iter().position(|&entry| entry == Some(dtype)) {
        Some(number) => Ok(number as c_int),
        None if dtype == DType::Float16 => Ok(FLOAT16),
        None => bfloat16_number(py),
    }
}

pub fn numpy_dtype(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: this returns a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_DescrFromType(py, type_number(py, dtype)?).cast()) }
}

#[cold]
fn half_numbered(number: c_int) -> Option<DType> {
    const FIRST_REGISTERED: c_int = 256;
    match number {
        FLOAT16 => Some(DType::Float16),
        FIRST_REGISTERED.. => Python::attach(|py| (bfloat16_number(py).ok()? == number).then_some(DType::BFloat16)),
        _ => None,
    }
}

/// # Safety
/// `descr` must be a live NumPy dtype.
#[inline]
pub unsafe fn dtype_of(descr: *const PyArray_Descr) -> Option<DType> {
    const SWAPPED: u8 = if cfg!(target_endian = "little") { b'>' } else { b'<' };
    // SAFETY: the caller vouches for the pointer.
    let fields = unsafe { &(*descr).fields };
    if fields.byteorder as u8 == SWAPPED {
        None
    } else {
        DTYPES.get(fields.type_num as usize).copied().unwrap_or_else(|| half_numbered(fields.type_num))
    }
}

impl<'py> Array<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Array<'py>> {
        is_instance(object, classes().ndarray).then(|| Array(object.clone()))
    }

    /// Only for the class itself, as a subclass may hold more than its elements.
    #[inline]
    pub fn exactly<'a>(object: &'a Bound<'py, PyAny>) -> Option<&'a Array<'py>> {
        // SAFETY: an `Array` is laid out as the reference that it wraps.
        (object.get_type_ptr() == ndarray_class()).then(|| unsafe { &*std::ptr::from_ref(object).cast::<Array>() })
    }

    pub fn object(&self) -> &Bound<'py, PyAny> {
        &self.0
    }

    fn fields(&self) -> &PyArrayObject_fields {
        // SAFETY: the object is an ndarray, and we hold a reference to it.
        unsafe { &(*self.0.as_ptr().cast::<PyArrayObject>()).fields }
    }

    /// The owner word of an array that compiled code only borrows.
    pub fn owner(&self) -> usize {
        self.0.as_ptr().expose_provenance() | 1
    }

    pub fn data(&self) -> usize {
        self.fields().data.expose_provenance()
    }

    pub fn shape(&self) -> &[isize] {
        self.per_axis(self.fields().dimensions)
    }

    pub fn strides(&self) -> &[isize] {
        self.per_axis(self.fields().strides)
    }

    fn per_axis(&self, values: *const isize) -> &[isize] {
        match self.fields().nd {
            0 => &[],
            // SAFETY: an array with dimensions has this many extents and strides.
            ndim => unsafe { std::slice::from_raw_parts(values, ndim as usize) },
        }
    }

    /// None if compiled code does not support the dtype.
    #[inline]
    pub fn ty(&self) -> Option<ArrayType> {
        let fields = self.fields();
        // SAFETY: the array keeps its dtype alive.
        let dtype = unsafe { dtype_of(fields.descr) }?;
        let has = |flag: c_int| fields.flags & flag != 0;
        let layout = match (has(NPY_ARRAY_C_CONTIGUOUS), has(NPY_ARRAY_F_CONTIGUOUS)) {
            (true, _) => Layout::C,
            (false, true) => Layout::F,
            (false, false) => Layout::Any,
        };
        Some(ArrayType { dtype, ndim: fields.nd as u8, layout, writable: has(NPY_ARRAY_WRITEABLE) })
    }
}

/// Memory that something else owns, described as NumPy takes it.
pub struct View<'a, 'py> {
    pub dtype: Bound<'py, PyAny>,
    pub data: usize,
    pub shape: &'a [isize],
    /// None for contiguous memory, in the order that the flags give.
    pub strides: Option<&'a [isize]>,
    pub flags: c_int,
    /// What keeps the memory alive, if anything does.
    pub base: Option<Bound<'py, PyAny>>,
}

impl<'py> View<'_, 'py> {
    /// # Safety
    /// `class` must be `np.ndarray` or a subclass, the dtype a NumPy dtype, and any strides as many as the extents.
    #[inline]
    pub unsafe fn into_array(self, class: *mut ffi::PyTypeObject) -> PyResult<Bound<'py, PyAny>> {
        let py = self.dtype.py();
        let descr = self.dtype.into_ptr().cast();
        let ndim = self.shape.len() as c_int;
        let shape = self.shape.as_ptr().cast_mut();
        let strides = self.strides.map_or(null_mut(), |strides| strides.as_ptr().cast_mut());
        let data = with_exposed_provenance_mut(self.data);
        // SAFETY: NumPy copies the shape and strides, reads no element, and takes over the dtype and the base.
        unsafe {
            let made =
                PY_ARRAY_API.PyArray_NewFromDescr(py, class, descr, ndim, shape, strides, data, self.flags, null_mut());
            let made = Bound::from_owned_ptr_or_err(py, made)?;
            let Some(base) = self.base else { return Ok(made) };
            match PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_ptr().cast(), base.into_ptr()) {
                0 => Ok(made),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }
}
