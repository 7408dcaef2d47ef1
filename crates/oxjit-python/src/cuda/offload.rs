//! Runs a function that has `target="cuda"`. Python moves its arrays.

use super::array::{DeviceArray, run_with_arrays};
use super::device::CudaStream;
use super::memory::DeviceMemory;
use crate::dispatch::compiled::Compiled;
use crate::dispatch::dispatcher::Dispatcher;
use crate::dispatch::entry::Entry;
use crate::marshal::boxing::{self, Boxer, Holder};
use crate::marshal::flatten::Flattened;
use crate::marshal::ndarray::numpy_dtype;
use crate::marshal::owners::python_owner;
use oxjit_compile::{Destination, Program, Storage};
use oxjit_front::ArrayType;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

/// Runs it with values of the types that it was chosen for, in which phantoms stand for `staging.arrays`.
/// Beforehand, `staging.written` is given each phantom that may be stored to.
#[pyfunction]
pub fn run_offloaded<'py>(
    compiled: Py<Compiled>,
    dispatcher: &Bound<'py, Dispatcher>,
    values: Vec<Bound<'py, PyAny>>,
    staging: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    crate::gil::exclusively(staging.py(), || run(compiled, dispatcher, values, staging))
}

fn run<'py>(
    compiled: Py<Compiled>,
    dispatcher: &Bound<'py, Dispatcher>,
    values: Vec<Bound<'py, PyAny>>,
    staging: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = staging.py();
    let mut flattened = Flattened::default();
    values.iter().try_for_each(|value| flattened.push(value, 0))?;
    let Destination::Offload(device) = compiled.get().program.destination() else {
        return Err(compiled.get().miscalled());
    };
    flattened.push_device(device);
    let entry = match dispatcher.get().known(&flattened.key) {
        Some(entry) if entry.compiled.is(&compiled) => entry,
        _ => dispatcher.get().remember(Entry::new(py, &values, &flattened.key, |_| Ok((compiled, true)))?),
    };
    entry.convert(&mut flattened, dispatcher)?;
    let compiled = entry.compiled.get();
    let words = &*flattened.words;

    let stream = staging.getattr("stream")?.cast::<CudaStream>()?.get().0.clone();
    let arrays: Vec<Py<DeviceArray>> = staging.getattr("arrays")?.extract()?;
    let arrays: Vec<_> = arrays.iter().map(Py::get).collect();
    let written = staging.getattr("written")?.cast_into::<PyList>()?;
    run_with_arrays(py, compiled, &arrays, &stream, || {
        // SAFETY: an argument's owner is borrowed from `values`, or is 0 in a variant that is not held.
        let mut stored = compiled.owners.iter().filter_map(|&place| unsafe { python_owner(py, words[place] as usize) });
        stored.try_for_each(|phantom| written.append(phantom))?;
        let mut results = vec![0; compiled.result_words];
        // SAFETY: the words are of the parameters' types, and each array's memory now outlasts the work.
        let outcome = py.detach(|| unsafe { compiled.program.run_on(&stream, words, &mut results) });
        // SAFETY: the program has just returned these words.
        Ok(outcome.map(|()| unsafe { result(compiled, staging, device.is_gpu(), &results) }))
    })?
}

/// # Safety
/// The code must have just returned these words. This takes over their references.
unsafe fn result<'py>(
    compiled: &Compiled,
    staging: &Bound<'py, PyAny>,
    is_on_gpu: bool,
    words: &[u64],
) -> PyResult<Bound<'py, PyAny>> {
    let py = staging.py();
    // SAFETY: the caller vouches for the words, and the boxer passes on each array among them once.
    unsafe {
        if !is_on_gpu {
            return boxing::value(py, &compiled.objects, &compiled.result, words);
        }
        let array = |ty, words: &[u64]| gpu_array(&compiled.program, staging, ty, words);
        Boxer::with_arrays(py, &compiled.objects, &array).value(&compiled.result, words, Holder::Caller)
    }
}

/// Has `staging._result` make an array that is on a GPU.
///
/// # Safety
/// The words must begin with an array that the program has returned. This takes over its reference.
unsafe fn gpu_array<'py>(
    program: &Program,
    staging: &Bound<'py, PyAny>,
    ty: ArrayType,
    words: &[u64],
) -> PyResult<Bound<'py, PyAny>> {
    let py = staging.py();
    let owner = words[0];
    let address = words[1];
    // SAFETY: the caller vouches for the owner.
    let given = unsafe { python_owner(py, owner as usize) };
    // SAFETY: as above.
    let memory = match unsafe { program.adopt(owner) } {
        Some(Storage::Gpu(memory)) => Some(memory),
        _ => program.constant_at(address).cloned(),
    };
    let ndim = usize::from(ty.ndim);
    let per_axis = |first: usize| PyTuple::new(py, words[first..first + ndim].iter().map(|&word| word as i64));
    let geometry = (per_axis(2)?, per_axis(2 + ndim)?, numpy_dtype(py, ty.dtype)?, false, ty.writable);
    staging.call_method1("_result", (given, memory.map(DeviceMemory), address, geometry))
}
