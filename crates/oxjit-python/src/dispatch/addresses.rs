//! The addresses through which C, and other compiled code, call a compiled function. C may keep an address, so the
//! function then lasts as long as the process.

use super::compiled::Compiled;
use crate::errors;
use crate::gil::with_gil;
use crate::host::callback::Callback;
use oxjit_compile::CEntry;
use oxjit_front::{Group, Type};
use oxjit_ir::{DType, Kind};
use oxjit_runtime::{Context, List, Object, oxjit_release};
use pyo3::exceptions::{PyMemoryError, PyRecursionError, PyTypeError};
use pyo3::prelude::*;
use std::ptr::with_exposed_provenance;

struct Exported {
    compiled: Py<Compiled>,
    param_words: usize,
    /// What an exception is reported as coming from.
    owner: Py<PyAny>,
    /// The bits of the result when there is an exception.
    on_error: u64,
}

fn c_scalar(ty: &Type) -> PyResult<Option<DType>> {
    match ty {
        Type::Scalar { dtype, .. } if dtype.kind() != Kind::Complex && !dtype.is_half() => Ok(Some(*dtype)),
        // A pointer is an address and a type.
        Type::Group(_, fields) if let [address, Type::Static(_)] = &fields[..] => c_scalar(address),
        _ if *ty == Type::NONE => Ok(None),
        _ => Err(PyTypeError::new_err(format!("C cannot pass {ty}"))),
    }
}

/// The address of a C function that runs this code.
#[pyfunction]
#[pyo3(signature = (compiled, owner, on_error=0))]
pub fn c_address(py: Python<'_>, compiled: Py<Compiled>, owner: Py<PyAny>, on_error: u64) -> PyResult<usize> {
    compiled.get().ensure_is_self_contained(py)?;
    // A tuple is the function's `*args`.
    let params = compiled.get().params.iter().flat_map(|ty| match ty {
        Type::Group(Group::Tuple, members) => &members[..],
        other => std::slice::from_ref(other),
    });
    let params = params.filter_map(|ty| c_scalar(ty).transpose()).collect::<PyResult<Vec<_>>>()?;
    let result = c_scalar(&compiled.get().result)?;
    let exported: &Exported = Box::leak(Box::new(Exported { compiled, param_words: params.len(), owner, on_error }));
    let entry = errors::without_panic(|| CEntry::new(&params, result, run, exported));
    Ok(Box::leak(Box::new(entry.map_err(|error| errors::compile_error(py, &error))?)).address())
}

/// # Safety
/// `words` must be those of the arguments, and `result` one word.
unsafe extern "C" fn run(exported: &Exported, words: *const u64, result: *mut u64) {
    let compiled = exported.compiled.get();
    if let Err(error) = check_stack() {
        return with_gil(|py| error.write_unraisable(py, Some(exported.owner.bind(py))));
    }
    // SAFETY: the caller vouches for both, and the result is at most one scalar.
    let run = || unsafe {
        compiled.program.run(std::slice::from_raw_parts(words, exported.param_words), &mut *result.cast::<[u64; 1]>())
    };
    let outcome = crate::signals::borrowing(compiled.shares_containers, || compiled.tracking(run));
    if let Err(failure) = outcome {
        // SAFETY: as above.
        unsafe { result.write(exported.on_error) };
        with_gil(|py| {
            compiled.exception(py, &failure).write_unraisable(py, Some(exported.owner.bind(py)));
        });
    }
}

/// What `call_python(call_compiled, ...)` takes to run this code, for as long as that is kept alive.
#[pyfunction]
pub fn compiled_address(compiled: &Bound<'_, Compiled>) -> PyResult<usize> {
    compiled.get().ensure_is_self_contained(compiled.py())?;
    Ok(std::ptr::from_ref(compiled.get()).expose_provenance())
}

/// Code checks its stack only where it is seen to recurse, which a call through an address hides.
fn check_stack() -> PyResult<()> {
    let context = Context::new();
    if (&raw const context).addr() > context.stack_limit {
        return Ok(());
    }
    Err(PyRecursionError::new_err("maximum recursion depth exceeded"))
}

/// Runs compiled code without the interpreter, and answers as a callback does.
///
/// # Safety
/// The words must start with a vector whose first element is the address of code. That must take the other words, and
/// return the callback's result type.
pub unsafe extern "C" fn enter_compiled(callback: &Callback, words: *const u64) -> *mut Object {
    const VECTOR_WORDS: usize = 4;
    if let Err(error) = check_stack() {
        return with_gil(|py| callback.fail(py, error));
    }
    // SAFETY: the caller vouches for the code and its arguments. The list is new, and takes over the result's
    // references.
    unsafe {
        let (vector, args) = std::slice::from_raw_parts(words, callback.arg_words).split_at(VECTOR_WORDS);
        let compiled = &*with_exposed_provenance::<Compiled>(*with_exposed_provenance(vector[1] as usize));
        let list = List::create(compiled.result_words, callback.result_references);
        let outcome = (!list.is_null() && List::of(list).resize(1))
            .then(|| compiled.tracking(|| compiled.program.run(args, List::of(list).item(0))));
        let failure = match outcome {
            Some(Ok(())) => return list,
            other => other.and_then(Result::err),
        };
        oxjit_release(list);
        with_gil(|py| {
            let error = match failure {
                Some(failure) => compiled.exception(py, &failure),
                None => PyMemoryError::new_err("out of memory for a function's result"),
            };
            callback.fail(py, error)
        })
    }
}
