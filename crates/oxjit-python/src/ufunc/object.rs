//! Makes the ufunc object, and serves its inner loop.

use super::kernel::{Binding, Loop, Stop};
use super::operand::{Operand, Operands};
use super::{elementwise, flags, generalised};
use crate::errors;
use crate::gil::with_gil;
use crate::marshal::ndarray::type_number;
use numpy::npyffi::{NPY_ITER_READWRITE, NPY_ITER_UPDATEIFCOPY, PY_UFUNC_API, PyUFuncGenericFunction, PyUFuncObject};
use oxjit_ir::DType;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null;

/// NumPy's limit, and the width of the masks that have a bit for each operand.
const MAX_OPERANDS: usize = 64;

/// Everything that a ufunc points to.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Tables {
    name: CString,
    signature: Option<CString>,
    functions: Vec<PyUFuncGenericFunction>,
    types: Vec<c_char>,
    /// The address of each binding.
    data: Vec<usize>,
    _bindings: Vec<Binding>,
}

thread_local! {
    /// An inner loop on this thread has set an exception. NumPy may call it again before it looks.
    static FAILED: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" fn inner_loop(args: *mut *mut c_char, dimensions: *mut isize, steps: *mut isize, data: *mut c_void) {
    if FAILED.get() && with_gil(PyErr::occurred) {
        return;
    }
    FAILED.set(false);
    // SAFETY: the data is one of the bindings that the ufunc keeps alive. NumPy gives the number of elements first
    // among the dimensions, and a pointer and a step for each operand.
    let (binding, count, operands) = unsafe {
        let binding = &*data.cast::<Binding>();
        let operand = |(index, &dtype): (usize, &DType)| Operand {
            data: (*args.add(index)).expose_provenance(),
            step: *steps.add(index),
            dtype,
        };
        (
            binding,
            *dimensions as usize,
            binding.kernel.get().dtypes.iter().enumerate().map(operand).collect::<Operands>(),
        )
    };
    let earlier = flags::take();
    let run = || {
        // SAFETY: NumPy vouches for the operands, and has cast them to the loop's dtypes.
        errors::without_panic(|| unsafe {
            Ok(match &binding.kernel.get().core_axes {
                None => elementwise::run(binding.kernel.get(), &operands, count),
                Some(axes) => generalised::run(binding, &operands, axes, dimensions, steps),
            })
        })
    };
    let compiled = binding.kernel.get().kernel.get();
    let run = || crate::signals::borrowing(compiled.shares_containers, || compiled.tracking(run));
    let outcome = if compiled.objects.calls_c { oxjit_runtime::with_jobs_unlocked(run) } else { run() };
    flags::take();
    match outcome.unwrap_or_else(|panic| Err(Stop::Panicked(panic))) {
        Ok(earned) => flags::raise(earlier | earned),
        Err(stop) => {
            with_gil(|py| match stop {
                Stop::Failed(kernel, failure) => kernel.exception(py, &failure).restore(py),
                Stop::Raised(error) => error.restore(py),
                Stop::Panicked(diagnostic) => errors::compile_error(py, &diagnostic).restore(py),
            });
            FAILED.set(true);
        }
    }
}

/// The masks have a bit for each operand: inputs that are declared `writable`, others that may be `changed` all the
/// same, and outputs to be `zeroed` first.
#[pyfunction]
#[pyo3(signature = (name, loops, inputs, identity = -1, signature = None, writable = 0, changed = 0, zeroed = 0))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
pub fn make_ufunc<'py>(
    name: &Bound<'py, pyo3::types::PyString>,
    loops: Vec<Py<Loop>>,
    inputs: usize,
    identity: c_int,
    signature: Option<String>,
    writable: u64,
    changed: u64,
    zeroed: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let py = name.py();
    let operands = loops.first().map_or(0, |first| first.get().dtypes.len());
    if !(inputs.max(1)..=MAX_OPERANDS).contains(&operands)
        || loops.iter().any(|each| each.get().dtypes.len() != operands)
    {
        return Err(PyValueError::new_err(format!("a ufunc has from 1 to {MAX_OPERANDS} inputs and outputs")));
    }
    let number = |&dtype| {
        let message = format!("NumPy's ufuncs cannot have a loop for {dtype}; call this from a function under `njit`");
        c_char::try_from(type_number(py, dtype)?).map_err(|_| pyo3::exceptions::PyTypeError::new_err(message))
    };
    let types = loops.iter().flat_map(|each| &each.get().dtypes).map(number).collect::<PyResult<_>>()?;
    let written = (inputs..operands).fold(writable, |mask, output| mask | 1 << output);
    let bindings: Vec<_> = loops.into_iter().map(|kernel| Binding { kernel, written, changed, zeroed }).collect();
    let tables = Tables {
        name: CString::new(name.to_str()?)?,
        signature: signature.map(CString::new).transpose()?,
        functions: vec![Some(inner_loop as _); bindings.len()],
        types,
        data: bindings.iter().map(|binding| std::ptr::from_ref(binding).expose_provenance()).collect(),
        _bindings: bindings,
    };
    let owner = Bound::new(py, tables)?;
    let tables = owner.get();
    // SAFETY: NumPy only reads the tables, and holds their owner in `obj` until the ufunc is freed. It allocates a
    // flag for each operand.
    unsafe {
        let ufunc = PY_UFUNC_API.PyUFunc_FromFuncAndDataAndSignature(
            py,
            tables.functions.as_ptr().cast_mut(),
            tables.data.as_ptr().cast_mut().cast(),
            tables.types.as_ptr().cast_mut(),
            tables.functions.len() as c_int,
            inputs as c_int,
            (operands - inputs) as c_int,
            identity,
            tables.name.as_ptr(),
            null(),
            0,
            tables.signature.as_ref().map_or(null(), |signature| signature.as_ptr()),
        );
        let ufunc = Bound::from_owned_ptr_or_err(py, ufunc)?;
        let fields = &mut (*ufunc.as_ptr().cast::<PyUFuncObject>()).fields;
        fields.obj = owner.into_ptr();
        for input in (0..inputs).filter(|input| writable >> input & 1 == 1) {
            *fields.op_flags.add(input) = NPY_ITER_READWRITE | NPY_ITER_UPDATEIFCOPY;
        }
        Ok(ufunc)
    }
}
