//! Real NumPy ufuncs whose inner loops run compiled kernels.

mod copies;
mod elementwise;
mod flags;
mod generalised;
mod typing;

pub use typing::type_kernel;

use crate::compiled::Compiled;
use crate::errors;
use crate::gil::with_gil;
use crate::objects::dtype_named;
use crate::value::type_number;
use numpy::npyffi::{NPY_ITER_READWRITE, NPY_ITER_UPDATEIFCOPY, PY_UFUNC_API, PyUFuncGenericFunction, PyUFuncObject};
use oxjit::Failure;
use oxjit_ir::{DType, Diagnostic};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

/// NumPy's limit, and the width of the masks that have a bit for each operand.
const MAX_OPERANDS: usize = 64;

/// The kernel for one set of dtypes.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Loop {
    kernel: Py<Compiled>,
    /// Of the inputs, then the outputs.
    dtypes: Vec<DType>,
    /// For each operand, the place of each core dimension among the layout's distinct ones. None if elementwise.
    core_axes: Option<Vec<Vec<usize>>>,
    parallel: bool,
    /// Compiles the kernel for a rarer case, named by a number, when that first arises.
    compile_variant: Py<PyAny>,
    variants: Variants,
}

/// A list that only grows, and so can be read without the GIL or a lock.
#[derive(Default)]
struct Variants(OnceLock<Box<(u64, Py<Compiled>, Variants)>>);

#[pymethods]
impl Loop {
    #[new]
    fn new(
        kernel: Py<Compiled>,
        dtypes: Vec<String>,
        core_axes: Option<Vec<Vec<usize>>>,
        parallel: bool,
        compile_variant: Py<PyAny>,
    ) -> PyResult<Self> {
        let dtypes = dtypes.iter().map(|name| dtype_named(name)).collect::<PyResult<_>>()?;
        Ok(Loop { kernel, dtypes, core_axes, parallel, compile_variant, variants: Variants::default() })
    }

    /// Whether the kernel can hand an operand to Python, or put it in a container that outlasts the call.
    #[getter]
    fn may_keep_operands(&self) -> bool {
        let objects = &self.kernel.get().objects;
        objects.calls_python() || objects.has_shared_list
    }
}

impl Loop {
    fn variant(&self, case: u64) -> Result<&Compiled, Stop<'_>> {
        let mut list = &self.variants;
        loop {
            if list.0.get().is_none() {
                with_gil(|py| {
                    let compiled = self.compile_variant.bind(py).call1((case,))?.cast_into::<Compiled>()?.unbind();
                    // If another thread has filled this place meanwhile, the search goes on from there.
                    drop(list.0.set(Box::new((case, compiled, Variants::default()))));
                    Ok(())
                })
                .map_err(Stop::Raised)?;
            }
            match list.0.get().map(|link| &**link) {
                Some((known, compiled, _)) if *known == case => return Ok(compiled.get()),
                Some((_, _, rest)) => list = rest,
                None => {}
            }
        }
    }
}

/// Why a loop ended early.
enum Stop<'a> {
    Failed(&'a Compiled, Box<Failure>),
    Raised(PyErr),
    Panicked(Box<Diagnostic>),
}

/// One operand of an inner loop.
#[derive(Clone, Copy)]
struct Operand {
    data: usize,
    step: isize,
    dtype: DType,
}

impl Operand {
    fn at(self, index: usize) -> usize {
        self.data.wrapping_add_signed(self.step.wrapping_mul(index as isize))
    }

    fn size(self) -> usize {
        self.dtype.itemsize() as usize
    }
}

type Operands = smallvec::SmallVec<[Operand; 8]>;

/// Runs `work` on the pool for each range of `grain` indices below `count`. It returns the floating-point flags that
/// its range has earned. The failure is the lowest range's, whatever the number of threads.
fn in_parallel<'a>(
    count: usize,
    grain: usize,
    work: &(dyn Fn(std::ops::Range<usize>) -> Result<c_int, Stop<'a>> + Sync),
) -> Result<c_int, Stop<'a>> {
    let (lowest_failed, earned, stops) = (AtomicUsize::new(usize::MAX), AtomicUsize::new(0), Mutex::new(Vec::new()));
    oxjit_runtime::parallel(count.div_ceil(grain), &|chunk| {
        if chunk < lowest_failed.load(Ordering::Relaxed) {
            match work(chunk * grain..count.min((chunk + 1) * grain)) {
                Ok(0) => {}
                Ok(flags) => _ = earned.fetch_or(flags as usize, Ordering::Relaxed),
                Err(stop) => {
                    lowest_failed.fetch_min(chunk, Ordering::Relaxed);
                    stops.lock().unwrap_or_else(PoisonError::into_inner).push((chunk, stop));
                }
            }
        }
    });
    let first = stops.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().min_by_key(|stop| stop.0);
    first.map_or(Ok(earned.into_inner() as c_int), |(_, stop)| Err(stop))
}

/// What NumPy passes to the inner loop as its data.
struct Binding {
    kernel: Py<Loop>,
    /// The outputs, and the inputs that are declared writable.
    written: u64,
    /// The other inputs that the kernel may store to.
    changed: u64,
    /// The outputs that NumPy allocated, which start from zero.
    zeroed: u64,
}

/// Everything that a ufunc points to.
#[pyclass(frozen, module = "oxjit._native")]
struct Tables {
    name: CString,
    signature: Option<CString>,
    functions: Vec<PyUFuncGenericFunction>,
    types: Vec<c_char>,
    /// The address of each binding.
    data: Vec<usize>,
    _bindings: Vec<Binding>,
}

thread_local! {
    /// An inner loop on this thread has set an exception. NumPy may call it again before it looks.
    static FAILED: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" fn inner_loop(args: *mut *mut c_char, dimensions: *mut isize, steps: *mut isize, data: *mut c_void) {
    if FAILED.get() && with_gil(PyErr::occurred) {
        return;
    }
    FAILED.set(false);
    // SAFETY: the data is one of the bindings that the ufunc keeps alive. NumPy gives the number of elements first
    // among the dimensions, and a pointer and a step for each operand.
    let (binding, count, operands) = unsafe {
        let binding = &*data.cast::<Binding>();
        let operand = |(index, &dtype): (usize, &DType)| Operand {
            data: (*args.add(index)).expose_provenance(),
            step: *steps.add(index),
            dtype,
        };
        (
            binding,
            *dimensions as usize,
            binding.kernel.get().dtypes.iter().enumerate().map(operand).collect::<Operands>(),
        )
    };
    let earlier = flags::take();
    let run = || {
        // SAFETY: NumPy vouches for the operands, and has cast them to the loop's dtypes.
        errors::without_panic(|| unsafe {
            Ok(match &binding.kernel.get().core_axes {
                None => elementwise::run(binding.kernel.get(), &operands, count),
                Some(axes) => generalised::run(binding, &operands, axes, dimensions, steps),
            })
        })
    };
    let calls_c = binding.kernel.get().kernel.get().objects.calls_c;
    let outcome = if calls_c { oxjit_runtime::with_jobs_unlocked(run) } else { run() };
    flags::take();
    match outcome.unwrap_or_else(|panic| Err(Stop::Panicked(panic))) {
        Ok(earned) => flags::raise(earlier | earned),
        Err(stop) => {
            with_gil(|py| match stop {
                Stop::Failed(kernel, failure) => errors::failure(py, &kernel.objects, &failure).restore(py),
                Stop::Raised(error) => error.restore(py),
                Stop::Panicked(diagnostic) => errors::compile_error(py, &diagnostic).restore(py),
            });
            FAILED.set(true);
        }
    }
}

/// The masks have a bit for each operand: inputs that are declared `writable`, others that may be `changed` all the
/// same, and outputs to be `zeroed` first.
#[pyfunction]
#[pyo3(signature = (name, loops, inputs, identity = -1, signature = None, writable = 0, changed = 0, zeroed = 0))]
#[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
pub fn make_ufunc<'py>(
    name: &Bound<'py, pyo3::types::PyString>,
    loops: Vec<Py<Loop>>,
    inputs: usize,
    identity: c_int,
    signature: Option<String>,
    writable: u64,
    changed: u64,
    zeroed: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let py = name.py();
    let operands = loops.first().map_or(0, |first| first.get().dtypes.len());
    if !(inputs.max(1)..=MAX_OPERANDS).contains(&operands)
        || loops.iter().any(|each| each.get().dtypes.len() != operands)
    {
        return Err(PyValueError::new_err(format!("a ufunc has from 1 to {MAX_OPERANDS} inputs and outputs")));
    }
    let types = loops.iter().flat_map(|each| &each.get().dtypes).map(|&dtype| type_number(dtype) as c_char).collect();
    let written = (inputs..operands).fold(writable, |mask, output| mask | 1 << output);
    let bindings: Vec<_> = loops.into_iter().map(|kernel| Binding { kernel, written, changed, zeroed }).collect();
    let tables = Tables {
        name: CString::new(name.to_str()?)?,
        signature: signature.map(CString::new).transpose()?,
        functions: vec![Some(inner_loop as _); bindings.len()],
        types,
        data: bindings.iter().map(|binding| std::ptr::from_ref(binding).expose_provenance()).collect(),
        _bindings: bindings,
    };
    let owner = Bound::new(py, tables)?;
    let tables = owner.get();
    // SAFETY: NumPy only reads the tables, and holds their owner in `obj` until the ufunc is freed. It allocates a
    // flag for each operand.
    unsafe {
        let ufunc = PY_UFUNC_API.PyUFunc_FromFuncAndDataAndSignature(
            py,
            tables.functions.as_ptr().cast_mut(),
            tables.data.as_ptr().cast_mut().cast(),
            tables.types.as_ptr().cast_mut(),
            tables.functions.len() as c_int,
            inputs as c_int,
            (operands - inputs) as c_int,
            identity,
            tables.name.as_ptr(),
            null(),
            0,
            tables.signature.as_ref().map_or(null(), |signature| signature.as_ptr()),
        );
        let ufunc = Bound::from_owned_ptr_or_err(py, ufunc)?;
        let fields = &mut (*ufunc.as_ptr().cast::<PyUFuncObject>()).fields;
        fields.obj = owner.into_ptr();
        for input in (0..inputs).filter(|input| writable >> input & 1 == 1) {
            *fields.op_flags.add(input) = NPY_ITER_READWRITE | NPY_ITER_UPDATEIFCOPY;
        }
        Ok(ufunc)
    }
}
