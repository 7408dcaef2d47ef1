//! The launch path: from `kernel[grid, block](*args)` to the version compiled for the arguments and the device.

use super::array::{DeviceArray, run_with_arrays};
use super::device::{CudaDevice, CudaStream};
use super::errors::OrRaise;
use crate::dispatch::dispatcher::Dispatcher;
use crate::dispatch::entry::Entry;
use crate::dispatch::parameters::Arguments;
use crate::gil::exclusively;
use crate::hooks::Hook;
use crate::kept::intern;
use crate::marshal::flatten::Flattened;
use crate::marshal::ndarray::Array;
use crate::marshal::numbers::plain_number;
use crate::marshal::value::is_numpy_number;
use oxjit_compile::Destination;
use oxjit_cuda::{Device, Stream};
use oxjit_ir::DType;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;
use std::rc::Rc;
use std::sync::atomic::{AtomicIsize, Ordering};

/// A kernel with its grid and block, whose `_stage`, `_code_for` and `_truncated` it calls.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Launch {
    #[pyo3(get)]
    dispatcher: Py<Dispatcher>,
    /// Whether it waits for the kernel, so that a failed check is raised at the call.
    waits: bool,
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
    let is_number = |value: &Bound<'_, PyAny>| plain_number(value).is_some() || is_numpy_number(value);
    is_number(value)
        || value.is_none()
        || value.is_exact_instance_of::<PyBool>()
        || value.cast::<PyTuple>().is_ok_and(|members| members.iter().all(|member| is_number(&member)))
}

#[cold]
fn without_own_frames(py: Python<'_>, error: PyErr) -> PyErr {
    let exception = error.into_value(py);
    let _ = Hook::DropOwnFrames.call(py, (&exception,));
    PyErr::from_value(exception.into_bound(py).into_any())
}

impl Launch {
    fn chosen_stream(&self) -> PyResult<Stream> {
        match &self.stream {
            Some(stream) => Ok(stream.get().0.clone()),
            None => Device::current().map(Stream::implied).or_raise(),
        }
    }

    fn call<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        let py = slf.py();
        let this = slf.get();
        let dispatcher = this.dispatcher.bind(py);
        Dispatcher::check_watches(dispatcher)?;
        if dispatcher.getattr(intern!(py, "_copied_arrays"))?.is_truthy()? {
            dispatcher.call_method0(intern!(py, "_check_copied_arrays"))?;
        }
        let parameters = dispatcher.get().parameters()?;
        let mut bound = args.iter().collect::<Arguments>();
        if keywords.is_some() || !parameters.are_exactly(bound.len()) {
            bound = parameters.bind(py, &bound, &mut keywords.into_iter().flatten())?;
        }
        let stage = || dispatcher.call_method1(intern!(py, "_stage"), (slf, PyTuple::new(py, &bound)?)).map(drop);
        if UNFINISHED_CALLBACKS.load(Ordering::Acquire) != 0 {
            return stage();
        }
        let mut values = Arguments::new();
        let mut arrays = SmallVec::<[_; 12]>::new();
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

    #[cold]
    fn missed<'py>(
        &self,
        py: Python<'py>,
        values: &[Bound<'py, PyAny>],
        key: &[u64],
        device: Device,
    ) -> PyResult<Rc<Entry>> {
        let entry = Entry::new(py, values, key, |codes| {
            let compiled = self.dispatcher.call_method1(py, "_code_for", (codes, CudaDevice(device)))?;
            Ok((compiled.extract(py)?, false))
        })?;
        let compiled = entry.compiled.get();
        if !matches!(compiled.program.destination(), Destination::Kernel { .. }) {
            return Err(compiled.miscalled());
        }
        Ok(self.dispatcher.get().remember(entry))
    }

    /// `values` has one for each parameter, with a phantom in the place of each of the `arrays`.
    fn launch<'py>(&self, py: Python<'py>, values: &[Bound<'py, PyAny>], arrays: &[&DeviceArray]) -> PyResult<()> {
        let stream = self.chosen_stream()?;
        let mut flattened = Flattened::default();
        let device = stream.device();
        let (grid, block) = device.limits().check_shape(self.griddim.into(), self.blockdim.into()).or_raise()?;
        for (index, value) in values.iter().enumerate() {
            match Array::of(value).and_then(|array| Some((array.ty()?, array))) {
                Some((ty, array)) => flattened.push_array(ty, &array),
                None => flattened.push(value, 0).map_err(|e| Dispatcher::blame(self.dispatcher.bind(py), index, e))?,
            }
        }
        flattened.push_device(device);
        let known = self.dispatcher.get().known(&flattened.key);
        let entry = known.map_or_else(|| self.missed(py, values, &flattened.key, device), Ok)?;
        entry.convert(&mut flattened, self.dispatcher.bind(py))?;
        let compiled = entry.compiled.get();
        // A device has no use for the arrays' owners.
        compiled.owners.iter().for_each(|&place| flattened.words[place] = 0);

        let words = &*flattened.words;
        let launch = oxjit_compile::Launch { grid, block, shared: self.sharedmem, stream: &stream };
        // SAFETY: the entry is the one for these types and this device, and each array's memory outlasts the work.
        let run = || unsafe { compiled.program.launch(launch, words) };
        // A GPU's queue may be full, and then a launch waits too.
        run_with_arrays(py, compiled, arrays, &stream, || Ok(py.detach(run)))?;
        if self.waits { py.detach(|| stream.synchronize()).or_raise() } else { Ok(()) }
    }
}

#[pymethods]
impl Launch {
    #[new]
    #[pyo3(signature = (dispatcher, waits, grid, block, stream=None, sharedmem=0))]
    fn new(
        dispatcher: Py<Dispatcher>,
        waits: bool,
        grid: &Bound<'_, PyAny>,
        block: &Bound<'_, PyAny>,
        stream: Option<Py<CudaStream>>,
        sharedmem: usize,
    ) -> PyResult<Launch> {
        let griddim = extents("grid", grid)?;
        let blockdim = extents("block", block)?;
        Ok(Launch { dispatcher, waits, griddim, blockdim, stream, sharedmem })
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
        exclusively(slf.py(), || Launch::call(slf, args, keywords)).map_err(|error| without_own_frames(slf.py(), error))
    }

    /// Launches with arguments that `_stage` has brought to the device.
    fn _run<'py>(&self, py: Python<'py>, values: Vec<Bound<'py, PyAny>>, arrays: Vec<Py<DeviceArray>>) -> PyResult<()> {
        exclusively(py, || self.launch(py, &values, &arrays.iter().map(Py::get).collect::<Vec<_>>()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        if self.stream.is_some() {
            return Err(PyTypeError::new_err(
                "a launch on a stream cannot be pickled, since a stream is of one process",
            ));
        }
        let arguments = (&self.dispatcher, self.waits, self.griddim, self.blockdim, py.None(), self.sharedmem);
        (py.get_type::<Launch>(), arguments).into_pyobject(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.dispatcher)?;
        visit.call(&self.stream)
    }
}
