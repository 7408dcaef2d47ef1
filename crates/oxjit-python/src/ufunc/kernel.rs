//! A ufunc's compiled kernel for one set of dtypes, and how it runs on threads.

use crate::dispatch::compiled::Compiled;
use crate::gil::with_gil;
use crate::marshal::type_codes::dtype_named;
use oxjit_compile::Failure;
use oxjit_ir::{DType, Diagnostic};
use pyo3::prelude::*;
use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

/// The kernel for one set of dtypes.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Loop {
    pub kernel: Py<Compiled>,
    /// Of the inputs, then the outputs.
    pub dtypes: Vec<DType>,
    /// For each operand, the place of each core dimension among the layout's distinct ones. None if elementwise.
    pub core_axes: Option<Vec<Vec<usize>>>,
    pub parallel: bool,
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
        kernel.get().ensure_is_for_host()?;
        let dtypes = dtypes.iter().map(|name| dtype_named(name)).collect::<PyResult<_>>()?;
        Ok(Loop { kernel, dtypes, core_axes, parallel, compile_variant, variants: Variants::default() })
    }

    /// Whether the kernel can hand an operand to Python, or put it in a container that outlasts the call.
    #[getter]
    pub fn may_keep_operands(&self) -> bool {
        let objects = &self.kernel.get().objects;
        objects.calls_python() || objects.has_shared_list
    }

    /// Whether the kernel changes nothing but its operands.
    #[getter]
    fn is_repeatable(&self) -> bool {
        let kernel = self.kernel.get();
        !kernel.shares_containers && !kernel.program.has_outside_effects()
    }
}

impl Loop {
    pub fn variant(&self, case: u64) -> Result<&Compiled, Stop<'_>> {
        let mut list = &self.variants;
        loop {
            if list.0.get().is_none() {
                with_gil(|py| {
                    let compiled = self.compile_variant.bind(py).call1((case,))?.cast_into::<Compiled>()?.unbind();
                    compiled.get().ensure_is_for_host()?;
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
pub enum Stop<'a> {
    Failed(&'a Compiled, Box<Failure>),
    Raised(PyErr),
    Panicked(Box<Diagnostic>),
}

/// Runs `work` on the pool for each range of `grain` indices below `count`. It returns the floating-point flags that
/// its range has earned. The failure is the lowest range's, whatever the number of threads.
pub fn in_parallel<'a>(
    count: usize,
    grain: usize,
    work: &(dyn Fn(std::ops::Range<usize>) -> Result<c_int, Stop<'a>> + Sync),
) -> Result<c_int, Stop<'a>> {
    let lowest_failed = AtomicUsize::new(usize::MAX);
    let earned = AtomicUsize::new(0);
    let stops = Mutex::new(Vec::new());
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
pub struct Binding {
    pub kernel: Py<Loop>,
    /// The outputs, and the inputs that are declared writable.
    pub written: u64,
    /// The other inputs that the kernel may store to.
    pub changed: u64,
    /// The outputs that NumPy allocated, which start from zero.
    pub zeroed: u64,
}
