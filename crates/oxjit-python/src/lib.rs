//! `oxjit._native`: dispatch, the passing of values, ufunc loops, and the front end's view of Python.
//!
//! Only what must be fast or needs the C API is here. Choices and wording are in `python/oxjit`.

mod addresses;
mod binding;
mod boxing;
mod callback;
mod census;
mod code;
mod compiled;
mod conversion;
mod cuda;
mod dispatcher;
mod errors;
mod generator;
mod gil;
mod hooks;
mod host;
mod inspect;
mod kept;
mod kernel;
mod lending;
mod lists;
mod mirror;
mod nn;
mod objects;
mod offload;
mod owners;
mod raising;
mod signals;
mod stages;
mod ufunc;
mod value;
mod vectorcall;
mod words;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The code of a value's type, as `oxjit.types` describes.
#[pyfunction]
fn type_code<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let mut objects = objects::Objects::default();
    let ty = objects.type_of(value)?;
    objects.encode(value.py(), &ty)
}

#[pyfunction]
fn max_threads() -> usize {
    oxjit_runtime::max_threads()
}

#[pyfunction]
fn set_max_threads(count: usize) -> PyResult<()> {
    oxjit_runtime::set_max_threads(count).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
fn thread_count() -> usize {
    oxjit_runtime::thread_count()
}

#[pyfunction]
fn set_thread_count(count: usize) -> PyResult<()> {
    oxjit_runtime::set_thread_count(count).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// How many buffers compiled code has allocated so far, and how many of them are not yet freed.
#[pyfunction]
fn statistics() -> (u64, u64) {
    let statistics = oxjit_runtime::statistics();
    let (made, live) = owners::constant_owners();
    (statistics.allocations.saturating_sub(made), statistics.live.saturating_sub(live))
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        addresses::{c_address, compiled_address},
        compiled::{Compiled, compile},
        dispatcher::Dispatcher,
        inspect::{cache_folder, host_target, render, variable_types},
        kernel::{CompiledKernel, ThreadRegister, compile_kernel},
        lists::SharedList,
        max_threads,
        nn::batch_norm_step,
        offload::{CompiledOffload, bind_arguments, compile_offloaded},
        raising::{itself, join, throw},
        set_max_threads, set_thread_count,
        stages::{at_stage, keeping_stages, stage_ir, stage_names},
        statistics, thread_count, type_code,
        ufunc::{Loop, make_ufunc, type_kernel},
        value::Fields,
        vectorcall::with_vectorcall,
    };
    use pyo3::prelude::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::errors::silence_panics();
        crate::hooks::paths(module.py())?;
        crate::signals::listen();
        crate::gil::share_with_workers();
        crate::cuda::register(module)?;
        crate::value::load_classes(module.py())
    }
}
