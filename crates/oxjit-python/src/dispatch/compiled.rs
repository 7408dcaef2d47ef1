//! Compiles one version of a function, and runs it.

use crate::callback::Callback;
use crate::hooks::Hook;
use crate::host::PythonHost;
use crate::inspect;
use crate::objects::Objects;
use crate::words::Words;
use crate::{boxing, code, errors};
use oxjit::{CacheSettings, ConstantData, Plan, Program};
use oxjit_front::{Entry, Function, Group, Host, Lowered, Signature, Type};
use oxjit_ir::{Diagnostic, Location, Module};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// Native code for one set of argument types, with the Python objects that it refers to.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Compiled {
    pub program: Program,
    pub objects: Objects,
    pub params: Vec<Type>,
    pub result: Type,
    pub result_words: usize,
    pub result_has_containers: bool,
    pub is_generator: bool,
    /// How many calls are running, if the code calls back into Python.
    calls: AtomicUsize,
    lowering: Duration,
    /// Whether a loop of its may turn out to race, and whether one has been warned of.
    may_race: bool,
    has_warned: AtomicBool,
}

const NOT_ABOUT_TYPES: [&str; 7] = [
    "argument-count",
    "internal",
    "no-attribute",
    "unknown-name",
    "unsupported-function",
    "unsupported-global",
    "unsupported-syntax",
];

/// What Python asks to have compiled. `notes` say where the types came from, and are added to an error about types.
pub struct Request<'a, 'py> {
    pub callee: &'a Bound<'py, PyAny>,
    pub params: &'a Bound<'py, PyAny>,
    pub result: Option<&'a Bound<'py, PyAny>>,
    pub notes: Vec<String>,
    pub bindings_to_come: Bound<'py, PyDict>,
}

pub struct Translated<'py, T> {
    pub code: T,
    pub objects: Objects,
    pub params: Vec<Type>,
    pub result: Type,
    /// The users' variables that went into the code.
    pub reads: Bound<'py, PyList>,
    lowering: Duration,
}

/// Runs the front end, and then `back_end` without the GIL on the IR and the type of its result.
pub fn translate<'py, T: Send>(
    request: Request<'_, 'py>,
    entry: Entry,
    back_end: impl FnOnce(Module, &Type, ConstantData) -> Result<T, Box<Diagnostic>> + Send,
) -> PyResult<Translated<'py, T>> {
    let (py, start) = (request.callee.py(), Instant::now());
    apply_cache_settings(py)?;
    let mut host = PythonHost::new(request.callee.get_item(1)?, request.bindings_to_come)?;
    let (function, signature) = (host.function(request.callee)?, host.signature(request.params, request.result)?);
    let is_generator = code::is_generator(&request.callee.get_item(1)?)?;
    let outcome = errors::without_panic(|| {
        check_params(&signature)?;
        let Lowered { mut module, params, result, mut symbols, constants } =
            oxjit_front::lower(&mut host, function.clone(), &signature, entry)?;
        check_result(&result)?;
        let gives_references = result.reference_mask() != Some(0);
        let runs_on_host = matches!(entry, Entry::Call | Entry::Elementwise);
        if runs_on_host && (gives_references || is_generator || may_keep(&host.objects, &params, &result)) {
            host.objects.count_owners(py, &mut symbols).map_err(|error| errors::diagnostic(py, error))?;
        }
        if host.is_debugging() && entry.takes_debug_checks() {
            oxjit::check_unwritten(&mut module);
        }
        let (constants, lowering) = (ConstantData { symbols: &symbols, arrays: &constants }, start.elapsed());
        Ok((py.detach(|| back_end(module, &result, constants))?, params, result, lowering))
    });
    if let Some(interruption) = host.interruption {
        return Err(interruption);
    }
    let (code, params, result, lowering) = outcome.map_err(|mut diagnostic| {
        if diagnostic.trace.is_empty() {
            diagnostic.trace.push(definition(&function));
        }
        if !NOT_ABOUT_TYPES.contains(&diagnostic.code) {
            diagnostic.notes.extend(request.notes);
        }
        errors::compile_error(py, &diagnostic)
    })?;
    Ok(Translated { code, objects: host.objects, params, result, reads: host.reads, lowering })
}

/// Returns the code, and the users' variables that went into it.
#[pyfunction]
pub fn compile<'py>(
    callee: &Bound<'py, PyAny>,
    params: &Bound<'py, PyAny>,
    result: Option<&Bound<'py, PyAny>>,
    elementwise: bool,
    notes: Vec<String>,
    bindings_to_come: Bound<'py, PyDict>,
) -> PyResult<(Compiled, Bound<'py, PyList>)> {
    let entry = if elementwise { Entry::Elementwise } else { Entry::Call };
    let request = Request { callee, params, result, notes, bindings_to_come };
    let Translated { code: program, objects, params, result, reads, lowering } =
        translate(request, entry, |module, _, constants| Program::compile(module, constants.symbols))?;
    let result_words = boxing::width(&result);
    let is_generator = code::is_generator(&callee.get_item(1)?)?;
    let result_has_containers = objects.has_containers(&result);
    let calls = AtomicUsize::new(0);
    Ok((
        Compiled {
            may_race: program.may_race(),
            has_warned: AtomicBool::new(false),
            program,
            objects,
            params,
            result,
            result_words,
            result_has_containers,
            is_generator,
            calls,
            lowering,
        },
        reads,
    ))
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

pub fn counts<'py>(py: Python<'py>, plan: &Plan) -> PyResult<Bound<'py, PyAny>> {
    let counts = PyDict::new(py);
    counts.set_item("loops", plan.loops)?;
    counts.set_item("vector_loops", plan.vector_loops)?;
    counts.set_item("parallel_loops", plan.parallel_loops)?;
    counts.set_item("kernels", plan.kernels)?;
    counts.set_item("allocations", plan.allocations)?;
    counts.set_item("checks", plan.checks)?;
    py.import("types")?.call_method("SimpleNamespace", (), Some(&counts))
}

fn definition(function: &Function) -> Location {
    let code = &function.code;
    Location { file: code.file.clone(), function: code.name.clone(), line: code.first_line, columns: None }
}

fn check_params(signature: &Signature) -> Result<(), Box<Diagnostic>> {
    let Some(ty) = signature.params.iter().find_map(boxing::unboxable) else { return Ok(()) };
    let message = format!("passing {ty} from Python to compiled code is not supported");
    Err(Diagnostic::new("unsupported-argument", message).help("pass an array or a tuple"))
}

fn check_result(result: &Type) -> Result<(), Box<Diagnostic>> {
    let Some(ty) = boxing::unboxable(result) else { return Ok(()) };
    let message = format!("returning {ty} from compiled code to Python is not supported");
    Err(Diagnostic::new("unsupported-result", message).help("return numbers, arrays, or a tuple of them"))
}

impl Compiled {
    /// Whether its threaded loops may need the GIL without asking for it.
    pub fn unlocks_loops(&self) -> bool {
        self.objects.calls_c && self.program.plan().parallel_loops > 0
    }

    /// The words of the result, whose references the caller must release.
    ///
    /// # Safety
    /// As for [`Compiled::call`].
    pub unsafe fn run(&self, py: Python<'_>, args: &[u64], nogil: bool) -> PyResult<Words> {
        let mut results = Words::default();
        results.extend((0..self.result_words).map(|_| 0));
        let (program, words) = (&self.program, &mut results[..]);
        // SAFETY: the caller vouches for the arguments, and the results have room.
        let mut run = move || unsafe { program.run(args, words) };
        let calls_python = self.objects.calls_python();
        if calls_python {
            self.calls.fetch_add(1, Ordering::Relaxed);
        }
        let outcome = if nogil {
            py.detach(run)
        } else if self.unlocks_loops() {
            oxjit_runtime::with_jobs_unlocked(run)
        } else {
            run()
        };
        let outcome = outcome.map_err(|failure| errors::failure(py, &self.objects, &failure));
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
        let (program, words) = (&self.program, &mut results[..]);
        // SAFETY: the caller vouches for the arguments, and the results have room.
        let mut run = move || unsafe { program.run(args, words) };
        let outcome = match if nogil { py.detach(run) } else { run() } {
            Ok(()) if let Type::Scalar { dtype, .. } = self.result => Ok(boxing::scalar(py, dtype, &results)),
            // SAFETY: the program has just returned these words.
            Ok(()) => unsafe { boxing::value(py, &self.objects, &self.result, &results) },
            Err(failure) => Err(errors::failure(py, &self.objects, &failure)),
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
        let arguments = ("race-tested", &*remark.text, inspect::places(&trace));
        Hook::WarnOfSlip.call(py, arguments).map(drop)
    }
}

#[pymethods]
impl Compiled {
    /// The codes of the parameters and of the result.
    fn signature<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyAny>)> {
        let params = self.params.iter().map(|ty| self.objects.encode(py, ty)).collect::<PyResult<Vec<_>>>()?;
        Ok((PyTuple::new(py, params)?, self.objects.encode(py, &self.result)?))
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

    /// The seconds that each stage of compilation took.
    fn timings(&self) -> Vec<(&'static str, f64)> {
        let stages = [("front end", self.lowering)].into_iter().chain(self.program.timings().iter().copied());
        stages.map(|(stage, time)| (stage, time.as_secs_f64())).collect()
    }

    fn remarks(&self, only_warnings: bool) -> inspect::Remarks {
        inspect::remarks(self.program.remarks(), only_warnings)
    }

    fn plan<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        counts(py, self.program.plan())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.objects.traverse(&visit)
    }
}

/// Has this thread compile with the settings that `oxjit.config` has now.
pub fn apply_cache_settings(py: Python<'_>) -> PyResult<()> {
    let (folder, megabytes) = Hook::CacheSettings.call(py, ())?.extract()?;
    CacheSettings { folder, megabytes }.apply();
    Ok(())
}
