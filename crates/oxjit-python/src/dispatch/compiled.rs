//! One compiled version of a function, a kernel or an offloaded function, and how the host runs one.

use crate::errors::{self, Place, places};
use crate::hooks::Hook;
use crate::host::callback::Callback;
use crate::marshal::globals::Globals;
use crate::marshal::layout::{find_owners, width};
use crate::marshal::numbers::scalar;
use crate::marshal::objects::Objects;
use crate::marshal::words::Words;
use crate::marshal::{boxing, failure};
use crate::signals;
use oxjit_compile::{Destination, Failure, Program};
use oxjit_front::{Group, Type};
use oxjit_ir::{Location, Remark};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

/// What the front end found, apart from the IR.
pub struct Traced {
    pub objects: Objects,
    pub globals: Globals,
    /// The types of the arguments that it was compiled for.
    pub given: Vec<Type>,
    pub params: Vec<Type>,
    pub result: Type,
    pub is_generator: bool,
    pub lowering: Duration,
}

/// Code for one set of argument types and one destination, with the Python objects that it refers to.
#[pyclass(frozen, weakref, module = "oxjit._native")]
pub struct Compiled {
    pub program: Program,
    pub objects: Objects,
    pub globals: Globals,
    given: Vec<Type>,
    pub params: Vec<Type>,
    pub result: Type,
    pub result_words: usize,
    pub result_has_containers: bool,
    pub is_generator: bool,
    /// Whether it can reach a container or an instance that Python or another call can.
    pub shares_containers: bool,
    /// Places, among the arguments' words, of arrays' owners: all of a kernel's, and those of the arrays that an
    /// offloaded function may store to.
    pub owners: Vec<usize>,
    /// How many calls are running, if the code calls back into Python.
    calls: AtomicUsize,
    lowering: Duration,
    /// Whether a loop of its may turn out to race, and whether one has been warned of.
    may_race: bool,
    has_warned: AtomicBool,
}

/// Whether such code may put an array in a list that outlasts the call.
pub fn may_keep(objects: &Objects, params: &[Type], result: &Type) -> bool {
    let can_hold = |ty: &Type| matches!(ty, Type::List(item) if item.reference_mask() != Some(0));
    let can_keep = |ty: &Type| matches!(ty, Type::Group(Group::Struct(..), _)) && ty.contains(&can_hold);
    objects.calls_python()
        || objects.has_shared_list
        || params.iter().any(|ty| ty.contains(&can_hold))
        || result.contains(&can_keep)
}

/// Its kind, its text, and its place with the calls that led there.
pub type Remarks = Vec<(&'static str, String, Vec<Place>)>;

pub fn remarks(mut located: Vec<(&Remark, Vec<Location>)>, only_warnings: bool) -> Remarks {
    located.retain(|(remark, _)| !only_warnings || remark.kind.is_warning());
    located.iter().map(|(remark, trace)| (remark.kind.name(), remark.text.to_string(), places(trace))).collect()
}

impl Compiled {
    pub fn new(
        program: Program,
        Traced { objects, globals, given, params, result, is_generator, lowering }: Traced,
    ) -> Compiled {
        let mut owners = Vec::new();
        match program.destination() {
            Destination::Host => {}
            Destination::Kernel { .. } => find_owners(&params, 0, &mut std::iter::repeat(true), &mut owners),
            Destination::Offload(_) => find_owners(&params, 0, &mut program.written().iter().copied(), &mut owners),
        }
        Compiled {
            shares_containers: params.iter().any(Type::has_list) || !globals.is_empty() || objects.has_shared_list,
            result_words: width(&result),
            result_has_containers: objects.has_containers(&result),
            may_race: program.may_race(),
            has_warned: AtomicBool::new(false),
            calls: AtomicUsize::new(0),
            program,
            objects,
            globals,
            given,
            params,
            result,
            is_generator,
            owners,
            lowering,
        }
    }

    /// Each destination has its own way to be called, so whatever is to call code checks it first.
    #[cold]
    pub fn miscalled(&self) -> PyErr {
        PyTypeError::new_err(format!("code for {:?} cannot be called in this way", self.program.destination()))
    }

    pub fn ensure_is_for_host(&self) -> PyResult<()> {
        if self.program.destination() == Destination::Host { Ok(()) } else { Err(self.miscalled()) }
    }

    /// For code that is called by its address, where nothing could copy a store back to Python.
    pub fn ensure_is_self_contained(&self, py: Python<'_>) -> PyResult<()> {
        self.ensure_is_for_host()?;
        if self.objects.changes_globals {
            Err(errors::compile_error(py, &super::compile::changes_global()))
        } else {
            Ok(())
        }
    }

    pub fn exception(&self, py: Python<'_>, failure: &Failure) -> PyErr {
        failure::exception(py, &self.objects, failure)
    }

    /// Whether its threaded loops may need the GIL without asking for it.
    pub fn unlocks_loops(&self) -> bool {
        self.objects.calls_c && self.program.plan().parallel_loops > 0
    }

    /// Whether a call may move or free a part of a container that it shares.
    pub fn may_disturb_containers(&self) -> bool {
        let moves_references = self.objects.changed_items.iter().any(|item| item.reference_mask() != Some(0));
        self.shares_containers && (moves_references || !self.globals.is_empty() || self.program.may_free_or_resize())
    }

    /// The words of the result, whose references the caller must release.
    ///
    /// # Safety
    /// As for [`Compiled::call`].
    pub unsafe fn run(&self, py: Python<'_>, args: &[u64], nogil: bool) -> PyResult<Words> {
        let mut results = Words::default();
        results.extend((0..self.result_words).map(|_| 0));
        let program = &self.program;
        let words = &mut results[..];
        // SAFETY: the caller vouches for the arguments, and the results have room.
        let run = move || unsafe { program.run(args, words) };
        let shares_containers = self.shares_containers;
        let run = move || signals::borrowing(shares_containers, run);
        let calls_python = self.objects.calls_python();
        if calls_python {
            self.calls.fetch_add(1, Ordering::Relaxed);
        }
        // What outlasts a call is changed only with the GIL.
        let outlasts = self.is_generator || !self.globals.is_empty();
        let outcome = if nogil && !self.objects.changes_globals && !(outlasts && self.objects.has_cycles) {
            self.detached(py, run)
        } else if self.unlocks_loops() {
            self.tracking(|| oxjit_runtime::with_jobs_unlocked(run))
        } else {
            self.tracking(run)
        };
        let outcome = outcome.map_err(|failure| self.exception(py, &failure));
        let ended = if calls_python { self.end_call(py) } else { Ok(()) };
        if let Err(error) = ended.and_then(|()| if self.may_race { self.warn_of_race(py) } else { Ok(()) }) {
            // SAFETY: the program has just returned these words. Boxing them releases their references.
            drop(outcome.and_then(|()| unsafe { boxing::value(py, &self.objects, &self.result, &results) }));
            return Err(error);
        }
        outcome.map(|()| results)
    }

    fn end_call(&self, py: Python<'_>) -> PyResult<()> {
        self.calls.fetch_sub(1, Ordering::Relaxed);
        for &handle in &self.objects.callbacks {
            let was_last = self.calls.load(Ordering::Relaxed) == 0;
            self.objects.get(py, handle).cast::<Callback>()?.get().end_call(py, was_last)?;
        }
        Ok(())
    }

    /// For a call that shares no list or set with Python, and does not call back.
    ///
    /// # Safety
    /// `args` must be the words of values of the types `params`, which stay alive until this returns.
    #[inline(always)]
    pub unsafe fn call<'py>(&self, py: Python<'py>, args: &[u64], nogil: bool) -> PyResult<Bound<'py, PyAny>> {
        let mut results = Words::default();
        results.extend((0..self.result_words).map(|_| 0));
        let program = &self.program;
        let words = &mut results[..];
        // SAFETY: the caller vouches for the arguments, and the results have room.
        let run = move || unsafe { program.run(args, words) };
        let outcome = match if nogil { self.detached(py, run) } else { self.tracking(run) } {
            Ok(()) if let (Type::Scalar { dtype, .. }, false) = (&self.result, self.may_race) => {
                return Ok(scalar(py, *dtype, &results));
            }
            // SAFETY: the program has just returned these words.
            Ok(()) => unsafe { boxing::value(py, &self.objects, &self.result, &results) },
            Err(failure) => Err(self.exception(py, &failure)),
        };
        if self.may_race {
            return self.warn_of_race(py).and(outcome);
        }
        outcome
    }

    /// If a test before a loop has just failed.
    #[inline(never)]
    fn warn_of_race(&self, py: Python<'_>) -> PyResult<()> {
        let Some((remark, trace)) = self.program.take_race() else { return Ok(()) };
        if self.has_warned.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let arguments = ("race-tested", &*remark.text, places(&trace));
        Hook::WarnOfSlip.call(py, arguments).map(drop)
    }
}

#[pymethods]
impl Compiled {
    /// The codes of the parameters and of the result.
    fn signature<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyAny>)> {
        let params =
            self.given.iter().zip(&self.params).map(|(given, own)| if given.has_instance() { given } else { own });
        Ok((self.objects.encode_all(py, &params.cloned().collect::<Vec<_>>())?, self.objects.encode(py, &self.result)?))
    }

    /// Whether it reads a container or an instance that is a global.
    #[getter]
    fn holds_globals(&self) -> bool {
        !self.globals.is_empty()
    }

    fn ir(&self) -> String {
        self.program.ir()
    }

    fn llvm(&self) -> &str {
        self.program.llvm()
    }

    fn assembly(&self, py: Python<'_>) -> PyResult<String> {
        errors::without_panic(|| self.program.assembly()).map_err(|diagnostic| errors::compile_error(py, &diagnostic))
    }

    fn code_ranges(&self, py: Python<'_>) -> PyResult<Vec<(usize, usize)>> {
        let ranges = py.detach(|| self.program.code_ranges()).map_err(|error| errors::compile_error(py, &error))?;
        Ok(ranges.into_iter().map(|range| (range.start, range.end)).collect())
    }

    /// The start and the end of each run of instructions, and its place with the calls that led there.
    fn source_lines(&self, py: Python<'_>) -> PyResult<Vec<(usize, usize, Vec<Place>)>> {
        super::compile::apply_cache_settings(py)?;
        let lines = errors::without_panic(|| py.detach(|| self.program.source_lines()));
        let lines = lines.map_err(|error| errors::compile_error(py, &error))?;
        Ok(lines.iter().map(|(range, trace)| (range.start, range.end, places(trace))).collect())
    }

    /// The seconds that each stage of compilation took.
    fn timings(&self) -> Vec<(&'static str, f64)> {
        let stages = [("front end", self.lowering)].into_iter().chain(self.program.timings().iter().copied());
        stages.map(|(stage, time)| (stage, time.as_secs_f64())).collect()
    }

    fn remarks(&self, only_warnings: bool) -> Remarks {
        remarks(self.program.remarks(), only_warnings)
    }

    fn plan<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let plan = self.program.plan();
        let counts = PyDict::new(py);
        counts.set_item("loops", plan.loops)?;
        counts.set_item("vector_loops", plan.vector_loops)?;
        counts.set_item("parallel_loops", plan.parallel_loops)?;
        counts.set_item("kernels", plan.kernels)?;
        counts.set_item("allocations", plan.allocations)?;
        counts.set_item("checks", plan.checks)?;
        py.import("types")?.call_method("SimpleNamespace", (), Some(&counts))
    }

    fn constant_arrays<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        self.objects.constant_arrays(py)
    }

    /// The first word of the fault records that it leaves on a GPU.
    fn fault_number(&self) -> Option<u64> {
        self.program.fault_number()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.globals.traverse(&visit)?;
        self.objects.traverse(&visit)
    }
}
