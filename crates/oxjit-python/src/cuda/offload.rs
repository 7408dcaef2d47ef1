//! Compiles and runs one version of a function that has `target="cuda"`. Python moves its arrays.

use crate::binding::{Arguments, Flattened};
use crate::boxing::{self, Boxer, Holder};
use crate::compiled::{Request, counts, translate};
use crate::conversion::Conversion;
use crate::cuda::{CudaDevice, CudaStream, DeviceArray, DeviceMemory, OrRaise};
use crate::dispatcher::Dispatcher;
use crate::errors;
use crate::inspect;
use crate::objects::Objects;
use crate::owners::python_owner;
use oxjit::{ConstantData, Offloaded, RunError, Storage};
use oxjit_cuda::Device;
use oxjit_front::{ArrayType, Entry, Group, Type};
use oxjit_ir::Diagnostic;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

/// An offloaded function's code for one set of argument types and one device.
#[pyclass(frozen, weakref, module = "oxjit._native")]
pub struct CompiledOffload {
    code: Offloaded,
    device: Device,
    pub objects: Objects,
    params: Vec<Type>,
    result: Type,
    /// The places, among the arguments' words, of the owners of the arrays that it may store to.
    written: Vec<usize>,
}

/// As `compile`.
#[pyfunction]
pub fn compile_offloaded<'py>(
    callee: &Bound<'py, PyAny>,
    params: &Bound<'py, PyAny>,
    result: Option<&Bound<'py, PyAny>>,
    notes: Vec<String>,
    bindings_to_come: Bound<'py, PyDict>,
    device: &CudaDevice,
) -> PyResult<(CompiledOffload, Bound<'py, PyList>)> {
    let (request, device) = (Request { callee, params, result, notes, bindings_to_come }, device.0);
    let done =
        translate(request, Entry::Offload { gpu: device.is_gpu() }, |module, result, constants: ConstantData| {
            if result.contains(&|ty| matches!(ty, Type::Group(Group::Text | Group::Struct(..), _))) {
                let message = format!("a function with `target=\"cuda\"` cannot return {result}");
                let help = "return numbers, arrays, or a tuple or a list of them";
                return Err(Diagnostic::new("unsupported-result", message).help(help));
            }
            // SAFETY: the host keeps its constant arrays alive.
            unsafe { Offloaded::compile(module, constants, device) }
        })?;
    let mut written = Vec::new();
    boxing::find_owners(&done.params, 0, &mut done.code.written().iter().copied(), &mut written);
    let (code, objects) = (done.code, done.objects);
    Ok((CompiledOffload { code, device, objects, params: done.params, result: done.result, written }, done.reads))
}

/// One argument for each of a dispatcher's parameters.
#[pyfunction]
pub fn bind_arguments<'py>(
    dispatcher: &Bound<'py, Dispatcher>,
    args: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyTuple>> {
    let (py, parameters) = (args.py(), dispatcher.get().parameters()?);
    PyTuple::new(py, parameters.bind(py, &args.iter().collect::<Arguments>(), &mut keywords.iter())?)
}

impl CompiledOffload {
    fn flatten<'py>(&self, dispatcher: &Bound<'py, PyAny>, values: &[Bound<'py, PyAny>]) -> PyResult<Flattened<'py>> {
        let (mut flattened, mut objects) = (Flattened::default(), Objects::default());
        values.iter().try_for_each(|value| flattened.push(value, 0))?;
        let actual = values.iter().map(|value| objects.type_of(value)).collect::<PyResult<Vec<_>>>()?;
        if let Some(conversion) = Conversion::between(&actual, &self.params) {
            flattened.words = conversion.apply(&flattened.words, dispatcher)?;
        }
        Ok(flattened)
    }

    /// Has `call._result` make an array that is on a GPU.
    ///
    /// # Safety
    /// The words must begin with an array that this code has returned. This takes over its reference.
    unsafe fn array<'py>(&self, call: &Bound<'py, PyAny>, ty: ArrayType, words: &[u64]) -> PyResult<Bound<'py, PyAny>> {
        let (py, owner, address, ndim) = (call.py(), words[0], words[1], usize::from(ty.ndim));
        // SAFETY: the caller vouches for the owner.
        let (given, made) = unsafe { (python_owner(py, owner as usize), Storage::adopt(self.device, owner)) };
        let memory = match made {
            Some(Storage::Gpu(memory)) => Some(memory),
            _ => self.code.constant_at(address).cloned(),
        };
        let [shape, strides] =
            [2, 2 + ndim].map(|first| PyTuple::new(py, words[first..first + ndim].iter().map(|&word| word as i64)));
        let geometry = (shape?, strides?, boxing::numpy_dtype(py, ty.dtype)?, false, ty.writable);
        call.call_method1("_result", (given, memory.map(DeviceMemory), address, geometry))
    }
}

#[pymethods]
impl CompiledOffload {
    /// Runs it with values of the types that it was chosen for, in which phantoms stand for `call.arrays`.
    /// Beforehand, `call.written` is given each phantom that may be stored to.
    fn run<'py>(
        &self,
        dispatcher: &Bound<'py, PyAny>,
        values: Vec<Bound<'py, PyAny>>,
        call: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, flattened) = (call.py(), self.flatten(dispatcher, &values)?);
        let stream = call.getattr("stream")?.cast::<CudaStream>()?.get().0.clone();
        let arrays: Vec<Py<DeviceArray>> = call.getattr("arrays")?.extract()?;
        for array in &arrays {
            array.get().ensure_aligned(py)?;
            array.get().acquire(&stream).or_raise()?;
        }
        let (words, written) = (&*flattened.words, call.getattr("written")?.cast_into::<PyList>()?);
        // SAFETY: an argument's owner is borrowed from `values`, or is 0 in a variant that is not held.
        let mut stored = self.written.iter().filter_map(|&place| unsafe { python_owner(py, words[place] as usize) });
        stored.try_for_each(|phantom| written.append(phantom))?;

        let mut results = vec![0; boxing::width(&self.result)];
        // SAFETY: the words are of the parameters' types, and each array's memory now outlasts the work.
        let result = match py.detach(|| unsafe { self.code.run(&stream, words, &mut results) }) {
            Ok(()) if self.device.is_gpu() => {
                // SAFETY: the boxer passes on each array of the result once.
                let array = |ty, words: &[u64]| unsafe { self.array(call, ty, words) };
                // SAFETY: the program has just returned these words.
                unsafe { Boxer::with_arrays(py, &self.objects, &array).value(&self.result, &results, Holder::Caller) }
            }
            // SAFETY: as above.
            Ok(()) => unsafe { boxing::value(py, &self.objects, &self.result, &results) },
            Err(RunError::Raised(failure)) => Err(errors::failure(py, &self.objects, &failure)),
            Err(RunError::Device(error)) => Err(error).or_raise(),
        };
        let released = arrays.iter().try_for_each(|array| array.get().release(&stream)).or_raise();
        result.and_then(|result| released.map(|()| result))
    }

    fn constant_arrays<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        self.objects.constant_arrays(py)
    }

    /// The codes of the parameters and of the result.
    fn signature<'py>(&self, py: Python<'py>) -> PyResult<(Vec<Bound<'py, PyAny>>, Bound<'py, PyAny>)> {
        let params = self.params.iter().map(|ty| self.objects.encode(py, ty)).collect::<PyResult<_>>()?;
        Ok((params, self.objects.encode(py, &self.result)?))
    }

    fn ir(&self) -> String {
        self.code.program().ir()
    }

    fn llvm(&self) -> &str {
        self.code.program().llvm()
    }

    /// The kernels' PTX, or the host's code if there are none.
    fn assembly(&self, py: Python<'_>) -> PyResult<String> {
        let host = || errors::without_panic(|| self.code.program().assembly());
        self.code.ptx().map_or_else(host, |ptx| Ok(ptx.into())).map_err(|error| errors::compile_error(py, &error))
    }

    fn remarks(&self, only_warnings: bool) -> inspect::Remarks {
        inspect::remarks(self.code.program().remarks(), only_warnings)
    }

    fn plan<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        counts(py, self.code.program().plan())
    }

    /// The first word of the fault records that it leaves on a GPU.
    fn fault_number(&self) -> Option<u64> {
        self.code.fault_number()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.objects.traverse(&visit)
    }
}
