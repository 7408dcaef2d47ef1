//! The launch path: from `kernel[grid, block](*args)` to the version compiled for the arguments and the device.

use super::OrRaise;
use super::array::DeviceArray;
use super::device::{CudaDevice, CudaStream};
use crate::binding::{Arguments, Flattened};
use crate::conversion::Conversion;
use crate::dispatcher::Dispatcher;
use crate::kept::intern;
use crate::kernel::CompiledKernel;
use crate::objects::Objects;
use crate::value::{Array, plain_number};
use crate::{boxing, errors};
use oxjit::RunError;
use oxjit_cuda::{Device, Stream};
use oxjit_ir::DType;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What to do with arguments of some types on some device.
struct Entry {
    compiled: Py<CompiledKernel>,
    conversion: Option<Conversion>,
    /// The places of the arrays' owners among the words. A device has no use for them.
    owners: Vec<usize>,
    /// The objects whose addresses are in the key, so that no other can take their place.
    objects: Objects,
}

type Entries = FxHashMap<Box<[u64]>, Arc<Entry>>;

/// A kernel's launches so far, by the types of their arguments and their device.
#[pyclass(frozen, module = "oxjit._native")]
pub struct LaunchTable {
    /// Never locked while Python code can run.
    entries: Mutex<Entries>,
    /// Whether a launch waits for its kernel, so that a failed check is raised at the call.
    waits: bool,
}

impl LaunchTable {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl LaunchTable {
    #[new]
    fn new(waits: bool) -> LaunchTable {
        LaunchTable { entries: Mutex::default(), waits }
    }

    fn clear(&self) {
        let forgotten = std::mem::take(&mut *self.entries());
        drop(forgotten);
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Ok(entries) = self.entries.try_lock() else { return Ok(()) };
        entries.values().try_for_each(|entry| visit.call(&entry.compiled).and_then(|()| entry.objects.traverse(&visit)))
    }

    fn __clear__(&self) {
        self.clear();
    }
}

/// A kernel with its grid and block, whose `_stage`, `_code_for` and `_truncated` it calls.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Launch {
    #[pyo3(get)]
    dispatcher: Py<Dispatcher>,
    table: Py<LaunchTable>,
    #[pyo3(get)]
    griddim: (i64, i64, i64),
    #[pyo3(get)]
    blockdim: (i64, i64, i64),
    /// None is the default stream of the device that is current at the call.
    #[pyo3(get)]
    stream: Option<Py<CudaStream>>,
    #[pyo3(get)]
    sharedmem: usize,
}

/// How many streams' callbacks have yet to finish. While any has, a launch goes through Python, which waits for it.
static UNFINISHED_CALLBACKS: AtomicIsize = AtomicIsize::new(0);

/// An integer, or up to three in a tuple or a list.
fn extents(what: &str, given: &Bound<'_, PyAny>) -> PyResult<(i64, i64, i64)> {
    if let Some((DType::Int64, extent)) = plain_number(given) {
        return Ok((extent as i64, 1, 1));
    }
    let is_sequence = given.is_instance_of::<PyTuple>() || given.is_instance_of::<PyList>();
    let listed = if is_sequence { given.extract::<Vec<i64>>() } else { given.extract::<i64>().map(|x| vec![x]) };
    let rule = || format!("the {what} is an integer, or a tuple of one to three integers, not {given:?}");
    match listed.map_err(|_| PyTypeError::new_err(rule()))?[..] {
        [x] => Ok((x, 1, 1)),
        [x, y] => Ok((x, y, 1)),
        [x, y, z] => Ok((x, y, z)),
        _ => Err(PyValueError::new_err(rule())),
    }
}

/// Whether a value goes to a device as it is. Saying no is safe, and only slower.
fn is_plain(value: &Bound<'_, PyAny>) -> bool {
    let is_number = |value: &Bound<'_, PyAny>| plain_number(value).is_some() || crate::value::is_numpy_number(value);
    is_number(value)
        || value.is_none()
        || value.is_exact_instance_of::<PyBool>()
        || value.cast::<PyTuple>().is_ok_and(|members| members.iter().all(|member| is_number(&member)))
}

impl Launch {
    fn target(&self) -> PyResult<Stream> {
        match &self.stream {
            Some(stream) => Ok(stream.get().0.clone()),
            None => Device::current().map(Device::default_stream).or_raise(),
        }
    }

    #[cold]
    fn missed(&self, py: Python<'_>, values: &[Bound<'_, PyAny>], key: &[u64], device: Device) -> PyResult<Arc<Entry>> {
        let mut objects = Objects::default();
        let actual = values.iter().map(|value| objects.type_of(value)).collect::<PyResult<Vec<_>>>()?;
        let codes = actual.iter().map(|ty| objects.encode(py, ty)).collect::<PyResult<Vec<_>>>()?;
        let request = (PyTuple::new(py, codes)?, CudaDevice(device));
        let compiled: Py<CompiledKernel> = self.dispatcher.call_method1(py, "_code_for", request)?.extract(py)?;
        let (conversion, mut owners) = (Conversion::between(&actual, &compiled.get().params), Vec::new());
        boxing::find_owners(&compiled.get().params, 0, &mut std::iter::repeat(true), &mut owners);
        let entry = Arc::new(Entry { compiled, conversion, owners, objects });
        let replaced = self.table.get().entries().insert(key.into(), entry.clone());
        drop(replaced);
        Ok(entry)
    }

    /// `values` has one for each parameter, with a phantom in the place of each of the `arrays`.
    fn launch(&self, py: Python<'_>, values: &[Bound<'_, PyAny>], arrays: &[&DeviceArray]) -> PyResult<()> {
        let (stream, mut flattened) = (self.target()?, Flattened::default());
        let device = stream.device();
        let (grid, block) = device.limits().check_shape(self.griddim.into(), self.blockdim.into()).or_raise()?;
        for (index, value) in values.iter().enumerate() {
            match Array::of(value).and_then(|array| Some((array.ty()?, array))) {
                Some((ty, array)) => flattened.push_array(ty, &array),
                None => flattened.push(value, 0).map_err(|e| Dispatcher::blame(self.dispatcher.bind(py), index, e))?,
            }
        }
        flattened.key.push(if device.is_gpu() { 1 + device.ordinal() as u64 } else { 0 });
        let known = self.table.get().entries().get(&*flattened.key).cloned();
        let entry = known.map_or_else(|| self.missed(py, values, &flattened.key, device), Ok)?;
        if let Some(conversion) = &entry.conversion {
            flattened.words = conversion.apply(&flattened.words, self.dispatcher.bind(py))?;
        }
        entry.owners.iter().for_each(|&place| flattened.words[place] = 0);
        for array in arrays {
            array.ensure_aligned(py)?;
            array.acquire(&stream).or_raise()?;
        }

        let (compiled, words) = (entry.compiled.get(), &*flattened.words);
        let launch = oxjit::Launch { grid, block, shared: self.sharedmem, stream: &stream };
        // SAFETY: the entry is the one for these types and this device, and each array's memory now outlasts the work.
        let run = || unsafe { compiled.kernel.launch(launch, words) };
        match if device.is_gpu() { run() } else { py.detach(run) } {
            Ok(()) => arrays.iter().try_for_each(|array| array.release(&stream)).or_raise()?,
            Err(RunError::Raised(failure)) => return Err(errors::failure(py, &compiled.objects, &failure)),
            Err(RunError::Device(error)) => return Err(error).or_raise(),
        }
        if self.table.get().waits { py.detach(|| stream.synchronize()).or_raise() } else { Ok(()) }
    }
}

#[pymethods]
impl Launch {
    #[new]
    #[pyo3(signature = (dispatcher, table, grid, block, stream=None, sharedmem=0))]
    fn new(
        dispatcher: Py<Dispatcher>,
        table: Py<LaunchTable>,
        grid: &Bound<'_, PyAny>,
        block: &Bound<'_, PyAny>,
        stream: Option<Py<CudaStream>>,
        sharedmem: usize,
    ) -> PyResult<Launch> {
        let (griddim, blockdim) = (extents("grid", grid)?, extents("block", block)?);
        Ok(Launch { dispatcher, table, griddim, blockdim, stream, sharedmem })
    }

    #[staticmethod]
    fn _count_callbacks(change: isize) {
        UNFINISHED_CALLBACKS.fetch_add(change, Ordering::AcqRel);
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        let (py, this) = (slf.py(), slf.get());
        let dispatcher = this.dispatcher.bind(py);
        Dispatcher::_check_watches(dispatcher)?;
        if dispatcher.getattr(intern!(py, "_copied_arrays"))?.is_truthy()? {
            dispatcher.call_method0(intern!(py, "_check_copied_arrays"))?;
        }
        let (parameters, mut bound) = (dispatcher.get().parameters()?, args.iter().collect::<Arguments>());
        if keywords.is_some() || !parameters.are_exactly(bound.len()) {
            bound = parameters.bind(py, &bound, &mut keywords.into_iter().flatten())?;
        }
        let stage = || dispatcher.call_method1(intern!(py, "_stage"), (slf, PyTuple::new(py, &bound)?)).map(drop);
        if UNFINISHED_CALLBACKS.load(Ordering::Acquire) != 0 {
            return stage();
        }
        let (mut values, mut arrays) = (Arguments::new(), SmallVec::<[_; 12]>::new());
        for argument in &bound {
            if let Some(array) = argument.cast::<DeviceArray>().ok().map(Bound::get).filter(|a| a.has_plain_dtype(py)) {
                values.push(array.phantom.bind(py).clone().into_any());
                arrays.push(array);
            } else if is_plain(argument) {
                values.push(argument.clone());
            } else {
                return stage();
            }
        }
        this.launch(py, &values, &arrays)
    }

    /// Launches with arguments that `_stage` has brought to the device.
    fn _run(&self, py: Python<'_>, values: Vec<Bound<'_, PyAny>>, arrays: Vec<Py<DeviceArray>>) -> PyResult<()> {
        self.launch(py, &values, &arrays.iter().map(Py::get).collect::<Vec<_>>())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.dispatcher)?;
        visit.call(&self.table)?;
        visit.call(&self.stream)
    }
}
