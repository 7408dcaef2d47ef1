//! The addresses through which C, and other compiled code, call a compiled function. C may keep an address, so the
//! function then lasts as long as the process.

use crate::compiled::Compiled;
use crate::errors;
use oxjit::CEntry;
use oxjit_front::{Group, Type};
use oxjit_ir::{DType, Kind};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

struct Exported {
    compiled: Py<Compiled>,
    param_words: usize,
    /// What an exception is reported as coming from.
    owner: Py<PyAny>,
}

fn c_scalar(ty: &Type) -> PyResult<Option<DType>> {
    match ty {
        Type::Scalar { dtype, .. } if dtype.kind() != Kind::Complex => Ok(Some(*dtype)),
        // A pointer is an address and a type.
        Type::Group(_, fields) if let [address, Type::Static(_)] = &fields[..] => c_scalar(address),
        _ if *ty == Type::NONE => Ok(None),
        _ => Err(PyTypeError::new_err(format!("C cannot pass {ty}"))),
    }
}

/// The address of a C function that runs this code.
#[pyfunction]
pub fn c_address(py: Python<'_>, compiled: Py<Compiled>, owner: Py<PyAny>) -> PyResult<usize> {
    // A tuple is the function's `*args`.
    let params = compiled.get().params.iter().flat_map(|ty| match ty {
        Type::Group(Group::Tuple, members) => &members[..],
        other => std::slice::from_ref(other),
    });
    let params = params.filter_map(|ty| c_scalar(ty).transpose()).collect::<PyResult<Vec<_>>>()?;
    let result = c_scalar(&compiled.get().result)?;
    let exported: &Exported = Box::leak(Box::new(Exported { compiled, param_words: params.len(), owner }));
    let entry = errors::without_panic(|| CEntry::new(&params, result, run, exported));
    Ok(Box::leak(Box::new(entry.map_err(|error| errors::compile_error(py, &error))?)).address())
}

/// # Safety
/// `words` must be those of the arguments, and `result` one word.
unsafe extern "C" fn run(exported: &Exported, words: *const u64, result: *mut u64) {
    let compiled = exported.compiled.get();
    if let Err(error) = crate::callback::check_stack() {
        return crate::gil::with_gil(|py| error.write_unraisable(py, Some(exported.owner.bind(py))));
    }
    // SAFETY: the caller vouches for both, and the result is at most one scalar.
    let outcome = unsafe {
        compiled.program.run(std::slice::from_raw_parts(words, exported.param_words), &mut *result.cast::<[u64; 1]>())
    };
    if let Err(failure) = outcome {
        crate::gil::with_gil(|py| {
            errors::failure(py, &compiled.objects, &failure).write_unraisable(py, Some(exported.owner.bind(py)));
        });
    }
}

/// What `call_python(call_compiled, ...)` takes to run this code, for as long as that is kept alive.
#[pyfunction]
pub fn compiled_address(compiled: &Bound<'_, Compiled>) -> usize {
    std::ptr::from_ref(compiled.get()).expose_provenance()
}
