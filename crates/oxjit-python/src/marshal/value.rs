//! Sorts Python objects into the kinds of value that compiled code has.

use super::classes::{classes, is_instance};
use super::ndarray::{Array, dtype_of, numpy_dtype};
use super::numbers::plain_number;
use super::shared_list::SharedList;
use crate::hooks::Hook;
use crate::kept::{Kept, intern};
use numpy::npyffi::PY_ARRAY_API;
use oxjit_front::ArrayType;
use oxjit_ir::DType;
use pyo3::exceptions::PyRecursionError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCFunction, PyComplex, PyInt, PyList, PyRange, PySlice, PyString, PyTuple};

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
    from_buffer.bind(py).call1((bytes, numpy_dtype(py, DType::UInt32)?))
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
