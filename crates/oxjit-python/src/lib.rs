//! `oxjit._native`: dispatch, the passing of values, ufunc loops, and the front end's view of Python.
//!
//! Only what must be fast or needs the C API is here. Choices and wording are in `python/oxjit`.
//!
//! Each layer uses only those before it:
//!
//! 1. `kept`, `hooks`, `errors`, `gil`, `signals` and `tools`: what every part needs of the interpreter.
//! 2. `marshal`: Python values to words and types, and back.
//! 3. `host`: answers the front end's questions, and compiled code's calls into Python.
//! 4. `dispatch`: compiles a function for any destination, and finds the code for a call.
//! 5. `ufunc` and `cuda`: the other ways to call that code.

mod cuda;
mod dispatch;
mod errors;
mod gil;
mod hooks;
mod host;
mod kept;
mod lazy_cells;
mod marshal;
mod signals;
mod tools;
mod ufunc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The code of a value's type, as `oxjit.types` describes.
#[pyfunction]
fn type_code<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let mut objects = marshal::objects::Objects::default();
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
    let (made, live) = marshal::owners::constant_owners();
    (statistics.allocations.saturating_sub(made), statistics.live.saturating_sub(live))
}

/// Takes the addresses of NumPy's samplers, and of the function by which a PCG64 is known.
#[pyfunction]
fn prepare_generators(normal: usize, exponential: usize, pcg64: usize) {
    // SAFETY: the library, its only caller, finds and checks the addresses.
    unsafe { oxjit_random::prepare_generators(normal, exponential, pcg64) }
}

#[pymodule(gil_used = false)]
mod _native {
    #[pymodule_export]
    use super::{
        cuda::array::{DeviceArray, array_at},
        cuda::device::{CudaDevice, CudaEvent, CudaStream},
        cuda::dlpack::{DLPackTensor, describe_dlpack},
        cuda::launch::Launch,
        cuda::memory::{DeviceMemory, HostMemory},
        cuda::offload::run_offloaded,
        dispatch::addresses::{c_address, compiled_address},
        dispatch::compile::{Destination, compile},
        dispatch::compiled::Compiled,
        dispatch::cycles::collect_cycles,
        dispatch::dispatcher::{Dispatcher, bind_arguments},
        dispatch::export::export,
        dispatch::foreign::{link_llvm, verify_llvm},
        dispatch::inspect::{cache_folder, host_target, render, result_type, variable_types},
        dispatch::stages::{at_stage, keeping_stages, stage_ir, stage_names},
        dispatch::vectorcall::with_vectorcall,
        host::declarations::library_declarations,
        host::raising::{itself, join, throw},
        marshal::instances::{PlainClass, forget_plain_classes},
        marshal::mirror::frozen,
        marshal::register::ThreadRegister,
        marshal::shared_list::SharedList,
        marshal::value::Fields,
        marshal::value::convert_sequences,
        max_threads, prepare_generators, set_max_threads, set_thread_count, statistics, thread_count,
        tools::sampler::{start_sampling, stop_sampling},
        type_code,
        ufunc::kernel::Loop,
        ufunc::object::make_ufunc,
        ufunc::typing::type_kernel,
    };
    use pyo3::prelude::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::errors::silence_panics();
        crate::hooks::paths(module.py())?;
        // Python forks with the GIL, which this thread has now and a compiling one does not.
        oxjit_compile::set_fork_handlers();
        crate::signals::listen();
        crate::tools::coverage::listen();
        crate::gil::release_in_device_waits();
        crate::gil::share_with_workers();
        crate::marshal::classes::load(&module.py().get_type::<Dispatcher>())?;
        crate::lazy_cells::fill(module)
    }
}
