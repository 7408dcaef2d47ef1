//! Arrays on a device.
//!
//! The geometry of one is a *phantom*: a NumPy array whose data pointer is the device address, and whose elements
//! nothing reads. So views follow NumPy's own rules, and a launch flattens it like any other array.

use super::device::CudaStream;
use super::errors::OrRaise;
use super::memory::DeviceMemory;
use crate::dispatch::compiled::Compiled;
use crate::marshal::classes::ndarray_class;
use crate::marshal::ndarray::{Array, View};
use numpy::npyffi::{NPY_ARRAY_F_CONTIGUOUS, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescr, PyUntypedArray, PyUntypedArrayMethods};
use oxjit_compile::RunError;
use oxjit_cuda::{Error, Stream, Strided};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;
use pyo3::{PyTraverseError, PyVisit, ffi};

/// An instance of `class` that views the memory at an address, which `owner` keeps alive.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "these are the fields of an array")]
pub fn array_at<'py>(
    class: &Bound<'py, PyType>,
    address: usize,
    shape: Vec<isize>,
    strides: Option<Vec<isize>>,
    dtype: Bound<'py, PyArrayDescr>,
    fortran: bool,
    writable: bool,
    owner: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: both are classes.
    if unsafe { ffi::PyType_IsSubtype(class.as_type_ptr(), ndarray_class()) } == 0 {
        return Err(PyTypeError::new_err("the class must be an ndarray"));
    }
    if let Some(strides) = strides.as_ref().filter(|strides| strides.len() != shape.len()) {
        return Err(PyValueError::new_err(format!("the shape {shape:?} does not match the strides {strides:?}")));
    }
    let flags = if writable { NPY_ARRAY_WRITEABLE } else { 0 } | if fortran { NPY_ARRAY_F_CONTIGUOUS } else { 0 };
    // Given no address, NumPy would allocate. Only an empty array has none.
    let data = if address == 0 { 256 } else { address };
    let view =
        View { dtype: dtype.into_any(), data, shape: &shape, strides: strides.as_deref(), flags, base: Some(owner) };
    // SAFETY: the class and the strides have been checked.
    unsafe { view.into_array(class.as_type_ptr()) }
}

/// The base of `DeviceNDArray`.
#[pyclass(frozen, subclass, weakref, module = "oxjit._native")]
pub struct DeviceArray {
    #[pyo3(get, name = "_phantom")]
    pub phantom: Py<PyUntypedArray>,
    /// None for memory that is not from the pool.
    #[pyo3(get, name = "_memory")]
    memory: Option<Py<DeviceMemory>>,
    /// The default for its transfers.
    #[pyo3(get, name = "_stream")]
    stream: Py<CudaStream>,
    /// The stream in which another library works on the array, or a function that asks the library for it.
    #[pyo3(get, name = "_lender")]
    lender: Option<Py<PyAny>>,
}

impl DeviceArray {
    fn lenders_stream(&self) -> PyResult<Option<Stream>> {
        let stream_of = |lender: &Py<PyAny>| {
            Python::attach(|py| {
                let lender = lender.bind(py);
                let stream = if lender.is_instance_of::<CudaStream>() { lender.clone() } else { lender.call0()? };
                Ok(stream.cast::<CudaStream>()?.get().0.clone())
            })
        };
        self.lender.as_ref().map(stream_of).transpose()
    }

    /// Comes before any work on the array is queued.
    #[inline]
    pub fn acquire(&self, stream: &Stream) -> PyResult<()> {
        let own = &self.stream.get().0;
        own.device().ensure_is(stream.device(), "the array").or_raise()?;
        match &self.memory {
            Some(memory) => memory.get().0.use_on(stream),
            None => self.lenders_stream()?.iter().try_for_each(|lender| stream.follow(lender).and(stream.follow(own))),
        }
        .or_raise()
    }

    /// Comes after the work is queued, so that the library that lent the array waits for it.
    #[inline]
    pub fn release(&self, stream: &Stream) -> PyResult<()> {
        self.lenders_stream()?.iter().try_for_each(|lender| lender.follow(stream)).or_raise()
    }

    /// Whether its elements are numbers that compiled code has.
    #[inline]
    pub fn has_plain_dtype(&self, py: Python<'_>) -> bool {
        Array::of(self.phantom.bind(py)).is_some_and(|phantom| phantom.ty().is_some())
    }

    /// A GPU would fault on a misaligned element, and lose its context.
    #[inline]
    fn ensure_aligned(&self, py: Python<'_>) -> PyResult<()> {
        let phantom = self.phantom.bind(py);
        if phantom.is_aligned() {
            return Ok(());
        }
        let message = format!("a kernel cannot take a misaligned array of {}; pass its `.copy()`", phantom.dtype());
        Err(PyValueError::new_err(message))
    }

    /// Runs a copy between this and a host array, which must be contiguous and of one size.
    fn transfer(
        &self,
        host: &Bound<'_, PyUntypedArray>,
        stream: &Stream,
        copy: impl FnOnce(u64, usize, usize) -> Result<(), Error> + Send,
    ) -> PyResult<()> {
        let phantom = self.phantom.bind(host.py());
        if !(phantom.is_contiguous() && host.is_contiguous() && bytes(phantom) == bytes(host)) {
            return Err(PyValueError::new_err("a transfer needs two contiguous arrays of one size"));
        }
        let address = data(phantom) as u64;
        let pointer = data(host);
        let size = bytes(host);
        self.acquire(stream)?;
        host.py().detach(|| copy(address, pointer, size)).or_raise()?;
        self.release(stream)
    }
}

/// Has `run` queue compiled code that uses these arrays, in order with all other work on them.
#[inline]
pub fn run_with_arrays<T>(
    py: Python<'_>,
    compiled: &Compiled,
    arrays: &[&DeviceArray],
    stream: &Stream,
    run: impl FnOnce() -> PyResult<Result<T, RunError>>,
) -> PyResult<T> {
    for array in arrays {
        array.ensure_aligned(py)?;
        array.acquire(stream)?;
    }
    let outcome = run()?.or_else(|error| match error {
        RunError::Raised(failure) => Err(compiled.exception(py, &failure)),
        RunError::Device(error) => Err(error).or_raise(),
    });
    let released = arrays.iter().try_for_each(|array| array.release(stream));
    outcome.and_then(|value| released.map(|()| value))
}

fn data(array: &Bound<'_, PyUntypedArray>) -> usize {
    Array::of(array).map_or(0, |array| array.data())
}

fn itemsize(array: &Bound<'_, PyUntypedArray>) -> usize {
    numpy::PyArrayDescrMethods::itemsize(&array.dtype())
}

fn bytes(array: &Bound<'_, PyUntypedArray>) -> usize {
    array.len() * itemsize(array)
}

#[pymethods]
impl DeviceArray {
    #[new]
    fn new(
        phantom: Py<PyUntypedArray>,
        memory: Option<Py<DeviceMemory>>,
        stream: Py<CudaStream>,
        lender: Option<Py<PyAny>>,
    ) -> Self {
        DeviceArray { phantom, memory, stream, lender }
    }

    #[getter]
    fn _address(&self, py: Python<'_>) -> usize {
        let phantom = self.phantom.bind(py);
        if phantom.is_empty() { 0 } else { data(phantom) }
    }

    fn _upload(&self, host: &Bound<'_, PyUntypedArray>, stream: &CudaStream) -> PyResult<()> {
        // SAFETY: the sizes agree. Pageable memory is read at once, and pinned memory waits for the device when freed.
        self.transfer(host, &stream.0, |to, from, size| unsafe { stream.0.upload(to, from as *const u8, size) })
    }

    /// The caller synchronises the stream before it lets go of a host array that is not pinned.
    fn _download(&self, host: &Bound<'_, PyUntypedArray>, stream: &CudaStream) -> PyResult<()> {
        // SAFETY: the sizes agree, and the caller keeps the host array.
        self.transfer(host, &stream.0, |from, to, size| unsafe { stream.0.download(to as *mut u8, from, size) })
    }

    /// Copies from an array of the same shape and item size, which does not overlap this one.
    fn _assign(&self, py: Python<'_>, source: &DeviceArray, stream: &CudaStream) -> PyResult<()> {
        let to = self.phantom.bind(py);
        let from = source.phantom.bind(py);
        let stream = &stream.0;
        let shape = to.shape();
        let size = itemsize(to);
        if (shape, size) != (from.shape(), itemsize(from)) {
            return Err(PyValueError::new_err("a copy needs two arrays of one shape and item size"));
        }
        let [to, from] = [to, from].map(|array| Strided { address: data(array) as u64, strides: array.strides() });
        self.acquire(stream).and_then(|()| source.acquire(stream))?;
        // SAFETY: each phantom describes memory that its array keeps until the stream's work is done.
        py.detach(|| unsafe { stream.copy_strided(to, from, shape, size) }).or_raise()?;
        self.release(stream).and_then(|()| source.release(stream))
    }

    /// Sets every byte of a contiguous array to zero.
    fn _zero(&self, py: Python<'_>, stream: &CudaStream) -> PyResult<()> {
        let phantom = self.phantom.bind(py);
        let stream = &stream.0;
        if !phantom.is_contiguous() {
            return Err(PyValueError::new_err("only a contiguous array can be zeroed"));
        }
        self.acquire(stream)?;
        // SAFETY: these are the array's own bytes.
        unsafe { stream.memset(data(phantom) as u64, 0, bytes(phantom)) }.or_raise()?;
        self.release(stream)
    }

    /// Makes another library's stream wait for the work on this array.
    fn _export(&self, stream: &CudaStream) -> PyResult<()> {
        let joined = self.memory.as_ref().map_or(Ok(()), |memory| memory.get().0.export_to(&stream.0));
        let latest = self.lenders_stream()?.into_iter().chain([self.stream.get().0.clone()]);
        latest.fold(joined, |joined, other| joined.and_then(|()| stream.0.follow(&other))).or_raise()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.phantom)?;
        visit.call(&self.lender)?;
        visit.call(&self.stream)
    }
}
