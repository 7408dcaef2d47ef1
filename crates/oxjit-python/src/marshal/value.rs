//! Sorts Python objects into the kinds of value that compiled code has.

use super::classes::{classes, is_instance};
use super::instances::{Instance, PlainClass};
use super::ndarray::{Array, dtype_of, numpy_dtype};
use super::numbers::plain_number;
use super::shared_list::SharedList;
use crate::hooks::Hook;
use crate::kept::intern;
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, PY_ARRAY_API, PyArrayObject};
use oxjit_front::ArrayType;
use oxjit_ir::DType;
use pyo3::exceptions::PyRecursionError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCFunction, PyComplex, PyDict, PyInt, PyList, PyRange, PySlice, PyString, PyTuple};
use std::sync::atomic::{AtomicBool, Ordering};

/// Deeper than any real tuple, and shallow enough for every recursion over its type.
const MAX_DEPTH: u32 = 64;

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
    Instance(Instance<'py>),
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
    let py = text.py();
    // SAFETY: each call is checked, and the new array has room for the string's characters.
    unsafe {
        let mut length = ffi::PyUnicode_GetLength(text.as_ptr());
        if length < 0 {
            return Err(PyErr::fetch(py));
        }
        let dtype = numpy_dtype(py, DType::UInt32)?.into_ptr().cast();
        let points = Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Empty(py, 1, &mut length, dtype, 0))?;
        let fields = &mut (*points.as_ptr().cast::<PyArrayObject>()).fields;
        fields.flags &= !NPY_ARRAY_WRITEABLE;
        if ffi::PyUnicode_AsUCS4(text.as_ptr(), fields.data.cast(), length, 0).is_null() {
            return Err(PyErr::fetch(py));
        }
        Ok(points)
    }
}

/// The value of an instance's field. Its strings are data, or each instance would have a type of its own.
pub fn classify_field<'py>(value: &Bound<'py, PyAny>, depth: u32) -> PyResult<Value<'py>> {
    match classify(value, depth) {
        Ok(Value::Str(_)) => Fields::of_text(value).map(Value::Struct),
        Err(error) => super::instances::unreadable(value, error).map(Value::Object),
        classified => classified,
    }
}

fn weak<'py>(dtype: DType, low: u64, high: u64) -> Value<'py> {
    Value::Scalar { dtype, weak: true, bits: [low, high] }
}

/// Raises a `TypingError` for a value that compiled code cannot take. `depth` counts the tuples around it.
pub fn classify<'py>(object: &Bound<'py, PyAny>, depth: u32) -> PyResult<Value<'py>> {
    let py = object.py();
    let class = object.get_type_ptr().addr();
    let classes = classes();
    if depth > MAX_DEPTH {
        return Err(PyRecursionError::new_err(format!("tuples and lists may be nested at most {MAX_DEPTH} deep")));
    } else if let Some(array) = Array::exactly(object)
        && let Some(ty) = array.ty()
    {
        return Ok(Value::Array(ty, array.clone()));
    } else if let Some((dtype, bits)) = plain_number(object) {
        return Ok(weak(dtype, bits, 0));
    } else if object.is_none() {
        return Ok(Value::None);
    } else if let Ok(flag) = object.cast_exact::<PyBool>() {
        return Ok(weak(DType::Bool, flag.is_true().into(), 0));
    } else if let Some(converted) = converted_sequence(object)? {
        return classify(&converted, depth + 1);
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
    } else if let Some(class) = PlainClass::settled(object) {
        return Ok(Value::Instance(Instance { object: object.clone(), class: Some(class) }));
    } else if let Some(settings) = object.cast_exact::<PyDict>().ok().and_then(|d| Instance::of_settings(d, depth == 0))
    {
        return Ok(Value::Instance(settings));
    } else if let Ok(fields) = object.cast_exact::<Fields>() {
        return Ok(Value::Struct(fields.clone()));
    } else if let Ok(list) = object.cast_exact::<SharedList>() {
        return Ok(Value::Shared(list.clone()));
    } else if is_instance(object, classes.generic) {
        if let Some(scalar) = numpy_scalar(object)? {
            return Ok(scalar);
        }
    } else if is_instance(object, classes.dispatcher) || object.is_instance_of::<PyCFunction>() {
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
    if let Ok(class) = simpler.cast_exact::<PlainClass>() {
        return Ok(Value::Instance(Instance { object: object.clone(), class: Some(PlainClass::remember(class)) }));
    } else if !simpler.is(object) {
        return classify(&simpler, depth + 1);
    }
    let array = Array::of(object).and_then(|array| Some(Value::Array(array.ty()?, array)));
    Ok(array.unwrap_or(Value::Object(simpler)))
}

static SEQUENCES_HAVE_CONVERTERS: AtomicBool = AtomicBool::new(false);

/// For when a library has given a type of its own to a subclass of `tuple`, `list` or `str`.
#[pyfunction]
pub fn convert_sequences() {
    SEQUENCES_HAVE_CONVERTERS.store(true, Ordering::Relaxed);
}

#[inline]
fn converted_sequence<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    fn derives<T: pyo3::PyTypeInfo>(object: &Bound<'_, PyAny>) -> bool {
        object.is_instance_of::<T>() && !object.is_exact_instance_of::<T>()
    }
    let may_have_one = SEQUENCES_HAVE_CONVERTERS.load(Ordering::Relaxed)
        && (derives::<PyTuple>(object) || derives::<PyList>(object) || derives::<PyString>(object));
    if !may_have_one {
        return Ok(None);
    }
    Ok(Some(Hook::Converted.call(object.py(), (object,))?).filter(|converted| !converted.is_none()))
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
        } else if dtype == DType::BFloat16 {
            // For a dtype that is not its own, NumPy gives the element's address.
            bits[0] = std::ptr::with_exposed_provenance::<u16>(bits[0] as usize).read().into();
        }
        Ok(Some(Value::Scalar { dtype, weak: false, bits: [super::numbers::loaded(dtype, bits[0]), bits[1]] }))
    }
}
