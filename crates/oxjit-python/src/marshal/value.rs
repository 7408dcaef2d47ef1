//! Sorts Python objects into the kinds of value that compiled code has.

use crate::dispatcher::Dispatcher;
use crate::hooks::Hook;
use crate::kept::{Kept, intern};
use crate::lists::SharedList;
use numpy::npyffi::{
    NPY_ARRAY_C_CONTIGUOUS, NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, PyArray_Descr,
    PyArrayObject, PyArrayObject_fields, get_type_object,
};
use oxjit_front::ArrayType;
use oxjit_ir::{DType, Layout};
use pyo3::exceptions::PyRecursionError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCFunction, PyComplex, PyFloat, PyInt, PyList, PyRange, PySlice, PyString, PyTuple};
use std::ffi::c_int;
use std::sync::OnceLock;

/// Deeper than any real tuple, and shallow enough for every recursion over its type.
const DEEPEST: u32 = 64;

pub enum Value<'py> {
    Scalar {
        dtype: DType,
        weak: bool,
        bits: [u64; 2],
    },
    Array(ArrayType, Array<'py>),
    None,
    Ellipsis,
    Str(Bound<'py, PyString>),
    DType(DType),
    Object(Bound<'py, PyAny>),
    /// A tuple, or an instance of a subclass such as a namedtuple.
    Tuple(Bound<'py, PyTuple>),
    /// Start, stop and step.
    Slice(Bound<'py, PyTuple>),
    Range(Bound<'py, PyTuple>),
    Struct(Bound<'py, Fields>),
    List(Bound<'py, PyList>),
    Shared(Bound<'py, SharedList>),
}

/// An instance of a `Struct` class or a run-time string, taken apart for compiled code.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Fields {
    /// None for a string.
    pub class: Option<Py<PyAny>>,
    pub values: Py<PyTuple>,
    /// The Python object of which these are a copy, if changes to either must reach the other, in a tuple with the
    /// items that it had then.
    pub mirrored: Option<Py<PyAny>>,
}

#[pymethods]
impl Fields {
    #[new]
    #[pyo3(signature = (class, values, mirrored=None))]
    fn new(class: Py<PyAny>, values: Py<PyTuple>, mirrored: Option<Py<PyAny>>) -> Fields {
        Fields { class: Some(class), values, mirrored }
    }
}

impl Fields {
    pub fn of_text<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Fields>> {
        let py = text.py();
        let points = code_points(text)?;
        Bound::new(py, Fields { class: None, values: PyTuple::new(py, [points])?.unbind(), mirrored: None })
    }
}

/// A string as compiled code holds it. This runs no bytecode, which could let another thread change a list being lent.
pub fn code_points<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static FROM_BUFFER: Kept<Py<PyAny>> = Kept::new();
    let py = text.py();
    let from_buffer =
        FROM_BUFFER.get_or_try_make(py, || py.import("numpy")?.getattr("frombuffer").map(Bound::unbind))?;
    let encoding = if cfg!(target_endian = "little") { "utf-32-le" } else { "utf-32-be" };
    let bytes = text.call_method1(intern!(py, "encode"), (encoding, intern!(py, "surrogatepass")))?;
    from_buffer.bind(py).call1((bytes, crate::boxing::numpy_dtype(py, DType::UInt32)?))
}

/// An instance of `np.ndarray`.
#[repr(transparent)]
pub struct Array<'py>(Bound<'py, PyAny>);

/// The addresses of classes that last as long as the process.
struct Classes {
    ndarray: usize,
    generic: usize,
    dtype: usize,
    ufunc: usize,
    function: usize,
}

static CLASSES: OnceLock<Classes> = OnceLock::new();

pub fn load_classes(py: Python<'_>) -> PyResult<()> {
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
    };
    CLASSES.get_or_init(|| classes);
    Ok(())
}

fn classes() -> &'static Classes {
    CLASSES.get().expect("the module's initialiser loads the classes")
}

pub fn ndarray_class() -> *mut ffi::PyTypeObject {
    std::ptr::with_exposed_provenance_mut(classes().ndarray)
}

fn is_instance(object: &Bound<'_, PyAny>, class: usize) -> bool {
    // SAFETY: both are live objects, and the second is a class.
    unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), std::ptr::with_exposed_provenance_mut(class)) != 0 }
}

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

pub fn type_number(dtype: DType) -> c_int {
    DTYPES.iter().position(|&entry| entry == Some(dtype)).expect("every dtype has a type number") as c_int
}

/// # Safety
/// `descr` must be a live NumPy dtype.
#[inline]
unsafe fn dtype_of(descr: *const PyArray_Descr) -> Option<DType> {
    const SWAPPED: u8 = if cfg!(target_endian = "little") { b'>' } else { b'<' };
    // SAFETY: the caller vouches for the pointer.
    let fields = unsafe { &(*descr).fields };
    if fields.byteorder as u8 == SWAPPED { None } else { *DTYPES.get(fields.type_num as usize)? }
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

fn weak<'py>(dtype: DType, low: u64, high: u64) -> Value<'py> {
    Value::Scalar { dtype, weak: true, bits: [low, high] }
}

/// The dtype and bits of a Python float, or of an int that fits an int64.
#[inline(always)]
pub fn plain_number(object: &Bound<'_, PyAny>) -> Option<(DType, u64)> {
    if object.is_exact_instance_of::<PyFloat>() {
        // SAFETY: the object is a float, so this raises nothing.
        return Some((DType::Float64, unsafe { ffi::PyFloat_AsDouble(object.as_ptr()) }.to_bits()));
    }
    if !object.is_exact_instance_of::<PyInt>() {
        return None;
    }
    let mut overflow = 0;
    // SAFETY: the object is an int, so this raises nothing.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
    (overflow == 0).then_some((DType::Int64, value as u64))
}

/// Raises a `TypingError` for a value that compiled code cannot take. `depth` counts the tuples around it.
pub fn classify<'py>(object: &Bound<'py, PyAny>, depth: u32) -> PyResult<Value<'py>> {
    let py = object.py();
    let (class, classes) = (object.get_type_ptr().addr(), classes());
    if depth > DEEPEST {
        return Err(PyRecursionError::new_err(format!("tuples and lists may be nested at most {DEEPEST} deep")));
    } else if let Some(ty) = Array::exactly(object).and_then(Array::ty) {
        return Ok(Value::Array(ty, Array(object.clone())));
    } else if let Some((dtype, bits)) = plain_number(object) {
        return Ok(weak(dtype, bits, 0));
    } else if object.is_none() {
        return Ok(Value::None);
    } else if let Ok(flag) = object.cast_exact::<PyBool>() {
        return Ok(weak(DType::Bool, flag.is_true().into(), 0));
    } else if let Ok(tuple) = object.cast::<PyTuple>() {
        if !object.is_exact_instance_of::<PyTuple>() && !object.get_type().hasattr(intern!(py, "_fields"))? {
            vet_subclass(object)?;
        }
        return Ok(Value::Tuple(tuple.clone()));
    } else if let Ok(text) = object.cast::<PyString>() {
        if !object.is_exact_instance_of::<PyString>() {
            vet_subclass(object)?;
        }
        // A lone surrogate has no UTF-8 form, so such a string is never a constant.
        return Ok(if text.to_str().is_ok() {
            Value::Str(text.clone())
        } else {
            Value::Struct(Fields::of_text(object)?)
        });
    } else if let Ok(complex) = object.cast_exact::<PyComplex>() {
        return Ok(weak(DType::Complex128, complex.real().to_bits(), complex.imag().to_bits()));
    } else if class == classes.function || class == classes.ufunc {
        return Ok(Value::Object(object.clone()));
    } else if let Ok(list) = object.cast::<PyList>() {
        if !object.is_exact_instance_of::<PyList>() {
            vet_subclass(object)?;
        }
        return Ok(Value::List(list.clone()));
    } else if let Ok(fields) = object.cast_exact::<Fields>() {
        return Ok(Value::Struct(fields.clone()));
    } else if let Ok(list) = object.cast_exact::<SharedList>() {
        return Ok(Value::Shared(list.clone()));
    } else if is_instance(object, classes.generic) {
        if let Some(scalar) = numpy_scalar(object)? {
            return Ok(scalar);
        }
    } else if object.is_instance_of::<Dispatcher>() || object.is_instance_of::<PyCFunction>() {
        return Ok(Value::Object(object.clone()));
    } else if is_instance(object, classes.dtype) {
        // SAFETY: the object is a dtype.
        if let Some(dtype) = unsafe { dtype_of(object.as_ptr().cast()) } {
            return Ok(Value::DType(dtype));
        }
    } else if object.is_exact_instance_of::<PyInt>() {
        if let Ok(value) = object.extract::<u64>() {
            return Ok(weak(DType::UInt64, value, 0));
        }
    } else if object.is_instance_of::<PySlice>() {
        return Ok(Value::Slice(bounds(object)?));
    } else if object.is_instance_of::<PyRange>() {
        return Ok(Value::Range(bounds(object)?));
    } else if object.is(py.Ellipsis()) {
        return Ok(Value::Ellipsis);
    }
    let simpler = Hook::Simplify.call(py, (object,))?;
    if !simpler.is(object) {
        return classify(&simpler, depth + 1);
    }
    let array = Array::of(object).and_then(|array| Some(Value::Array(array.ty()?, array)));
    Ok(array.unwrap_or(Value::Object(simpler)))
}

/// Raises if an object's class has operators of its own, which its built-in base would lose.
#[cold]
fn vet_subclass(object: &Bound<'_, PyAny>) -> PyResult<()> {
    let py = object.py();
    Hook::VetSubclass.call(py, (object.get_type(),)).map(drop)
}

/// Whether an object is a NumPy scalar of a dtype that compiled code has.
pub fn is_numpy_number(object: &Bound<'_, PyAny>) -> bool {
    is_instance(object, classes().generic) && matches!(numpy_scalar(object), Ok(Some(_)))
}

fn bounds<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    let py = object.py();
    let [start, stop, step] = [intern!(py, "start"), intern!(py, "stop"), intern!(py, "step")];
    PyTuple::new(py, [object.getattr(start)?, object.getattr(stop)?, object.getattr(step)?])
}

fn numpy_scalar<'py>(scalar: &Bound<'py, PyAny>) -> PyResult<Option<Value<'py>>> {
    let py = scalar.py();
    let mut bits = [0u64; 2];
    // SAFETY: the object is a NumPy scalar, and no supported dtype is larger than `bits`.
    unsafe {
        let descr = Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_DescrFromScalar(py, scalar.as_ptr()).cast())?;
        let Some(dtype) = dtype_of(descr.as_ptr().cast()) else { return Ok(None) };
        PY_ARRAY_API.PyArray_ScalarAsCtype(py, scalar.as_ptr(), bits.as_mut_ptr().cast());
        if dtype == DType::Complex64 {
            bits = [bits[0] & 0xffff_ffff, bits[0] >> 32];
        }
        Ok(Some(Value::Scalar { dtype, weak: false, bits }))
    }
}
