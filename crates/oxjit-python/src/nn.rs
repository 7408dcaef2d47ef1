//! The native half of `oxjit.nn`.

use crate::cuda::array::DeviceArray;
use crate::cuda::device::CudaDevice;
use crate::cuda::errors::OrRaise;
use crate::cuda::memory::DeviceMemory;
use crate::dispatch::compile::apply_cache_settings;
use crate::errors::{compile_error, without_panic};
use crate::marshal::ndarray::Array;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use oxjit::nn::batch_norm::{self, Statistics};
use oxjit::{ArrayView, Device, Error, Float, HostBuffer, Storage};
use oxjit_ir::{DType, Diagnostic};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

/// Owns a result on the CPU.
#[pyclass(frozen, module = "oxjit._native")]
struct HostResult {
    _buffer: HostBuffer,
}

/// An argument's dtype, shape and address.
struct Given(DType, Vec<usize>, u64);

/// Runs a step of batch normalisation on its batches, then its arrays for the features. They are device arrays if there
/// is a device, else NumPy arrays. Gives the address and the owner of each result.
#[pyfunction]
pub fn batch_norm_step(
    py: Python<'_>,
    step: &str,
    arrays: Vec<Bound<'_, PyAny>>,
    device: Option<&CudaDevice>,
    epsilon: f64,
    momentum: f64,
) -> PyResult<Vec<(u64, Py<PyAny>)>> {
    apply_cache_settings(py)?;
    let stream = device.map_or_else(Device::cpu, |device| device.0).default_stream();
    let mut given = Vec::new();
    let mut acquired = Vec::new();
    for array in &arrays {
        given.push(if device.is_some() {
            let array = array.cast::<DeviceArray>()?.get();
            array.acquire(&stream)?;
            acquired.push(array);
            describe(array.phantom.bind(py))?
        } else {
            describe(array.cast()?)?
        });
    }
    let all_are = |dtype| given.iter().all(|array| array.0 == dtype);
    let run = match (all_are(DType::Float32), all_are(DType::Float64)) {
        (true, _) => run::<f32>,
        (_, true) => run::<f64>,
        _ => return Err(PyValueError::new_err("the arrays must all be float32, or all float64")),
    };
    // SAFETY: `arrays` keeps them alive, and a device frees one only after the work on the stream that acquired it.
    let outcome = py.detach(|| without_panic(|| Ok(unsafe { run(step, stream.device(), &given, epsilon, momentum) })));
    acquired.iter().try_for_each(|array| array.release(&stream))?;
    let results = outcome.map_err(|fault| compile_error(py, &fault))?.or_else(|error| match error {
        Error::Device(error) => Err(error).or_raise(),
        Error::Compile(message) => Err(compile_error(py, &Diagnostic::internal(message))),
        Error::Run(message) => Err(PyMemoryError::new_err(message)),
        other => Err(PyValueError::new_err(other.to_string())),
    })?;
    results.into_iter().map(|(address, storage)| Ok((address, owner(py, storage)?))).collect()
}

fn describe(array: &Bound<'_, PyUntypedArray>) -> PyResult<Given> {
    let plain = Array::of(array).filter(|_| array.is_c_contiguous() && array.is_aligned());
    plain
        .and_then(|plain| Some(Given(plain.ty()?.dtype, array.shape().to_vec(), plain.data() as u64)))
        .ok_or_else(|| PyValueError::new_err("the arrays must be aligned, and in C order"))
}

/// # Safety
/// Each address must be that of an array of `U` that the device can read until its default stream has done this work.
unsafe fn run<U: Float>(
    step: &str,
    device: Device,
    given: &[Given],
    epsilon: f64,
    momentum: f64,
) -> oxjit::Result<Vec<(u64, Storage)>> {
    // SAFETY: the caller vouches for the arrays.
    let view = |Given(_, shape, address): &Given| unsafe { ArrayView::<U>::from_address(device, shape, *address) };
    let views: Result<[_; 5], _> = given.iter().map(view).collect::<oxjit::Result<Vec<_>>>()?.try_into();
    let results: Vec<_> = match (step, views) {
        ("infer", Ok([x, vectors @ ..])) => batch_norm::infer(x, vectors, epsilon)?.into(),
        ("train", Ok([x, vectors @ ..])) => batch_norm::train(x, vectors, epsilon, momentum)?.into(),
        ("infer back", Ok([dy, x, vectors @ ..])) => batch_norm::backward(dy, x, vectors, Statistics::Given)?.into(),
        ("train back", Ok([dy, x, vectors @ ..])) => batch_norm::backward(dy, x, vectors, Statistics::OfBatch)?.into(),
        _ => return Err(Error::Argument(format!("there is no step {step:?} on {} arrays", given.len()))),
    };
    Ok(results.into_iter().filter_map(oxjit::Array::into_storage).collect())
}

fn owner(py: Python<'_>, storage: Storage) -> PyResult<Py<PyAny>> {
    match storage {
        Storage::Cpu(buffer) => HostResult { _buffer: buffer }.into_py_any(py),
        Storage::Gpu(memory) => DeviceMemory(memory).into_py_any(py),
    }
}
