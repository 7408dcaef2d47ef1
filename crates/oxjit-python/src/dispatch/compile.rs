//! From a Python function and argument types to compiled code, for any destination.

use super::addresses::enter_compiled;
use super::compiled::{Compiled, Traced, may_keep};
use crate::errors;
use crate::hooks::Hook;
use crate::host::code_objects;
use crate::host::front_end::PythonHost;
use crate::marshal::globals::Globals;
use crate::marshal::layout::unboxable;
use crate::marshal::objects::Objects;
use oxjit_compile::{CacheSettings, ConstantData, Program, StartUp};
use oxjit_front::{Entry, Function, Group, Host, Lowered, Signature, Type};
use oxjit_ir::{Diagnostic, Location, Module};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use std::time::Instant;

const NOT_ABOUT_TYPES: [&str; 7] = [
    "argument-count",
    "internal",
    "no-attribute",
    "unknown-name",
    "unsupported-function",
    "unsupported-global",
    "unsupported-syntax",
];

/// A note that starts so is the help for an error about dimensions, as it knows why an argument has too few.
const ADVICE: &str = "help: ";

fn is_about_dimensions(error: &Diagnostic) -> bool {
    let blames_argument = error.blamed_arguments.as_ref().is_some_and(|blamed| !blamed.is_empty());
    let codes = ["index-out-of-range", "too-many-indices", "unpack-count", "not-iterable", "axis-out-of-range"];
    blames_argument && (codes.contains(&error.code) || error.message.ends_with("cannot be indexed"))
}

/// What Python asks to have compiled. `notes` say where the types came from, and are added to an error about types.
pub struct Request<'a, 'py> {
    pub callee: &'a Bound<'py, PyAny>,
    pub params: &'a Bound<'py, PyAny>,
    pub result: Option<&'a Bound<'py, PyAny>>,
    pub notes: Vec<String>,
    pub bindings_to_come: Bound<'py, PyDict>,
    /// Whether the code is for another process.
    pub is_exported: bool,
}

pub struct Translated<'py, T> {
    /// Of the back end.
    pub output: T,
    pub traced: Traced,
    /// The users' variables that went into the code.
    pub reads: Bound<'py, PyList>,
}

pub fn host_for<'py>(callee: &Bound<'py, PyAny>, bindings_to_come: Bound<'py, PyDict>) -> PyResult<PythonHost<'py>> {
    PythonHost::new(callee.get_item(1)?, bindings_to_come, enter_compiled)
}

/// Runs the front end, and then `back_end` without the GIL on the IR and the type of its result.
pub fn translate<'py, T: Send>(
    request: Request<'_, 'py>,
    entry: Entry,
    back_end: impl FnOnce(Module, &Type, ConstantData) -> Result<T, Box<Diagnostic>> + Send,
) -> PyResult<Translated<'py, T>> {
    let py = request.callee.py();
    let start = Instant::now();
    let start_up = (oxjit_runtime::thread_count() > 1).then(StartUp::begin).flatten();
    if start_up.is_some() {
        // Almost every function needs the front end's Python half, whose import takes as long as the other thread does.
        Hook::Simplify.get(py)?;
    }
    apply_cache_settings(py)?;
    let mut host = host_for(request.callee, request.bindings_to_come)?;
    host.measures_coverage &= !request.is_exported;
    let function = host.function(request.callee)?;
    let signature = host.signature(request.params, request.result)?;
    let is_generator = code_objects::is_generator(&request.callee.get_item(1)?)?;
    let outcome = errors::without_panic(|| {
        check_params(&signature)?;
        let Lowered { mut module, params, result, layouts, held, mut symbols, constants } =
            oxjit_front::lower(&mut host, function.clone(), &signature, entry)?;
        host.objects.set_layouts(layouts);
        let exposed = params.iter().chain(held.iter().map(|held| &held.ty));
        exposed.chain([&result]).try_for_each(|ty| check_result(&host.objects, ty))?;
        let globals = crate::gil::exclusively(py, || Globals::new(py, &mut host.objects, held, &mut symbols))
            .map_err(|error| errors::diagnostic(py, error))?;
        if host.objects.changes_globals && (entry != Entry::Call || is_generator) {
            return Err(changes_global());
        }
        let gives_references = result.reference_mask() != Some(0);
        if entry.is_on_host() && (gives_references || is_generator || may_keep(&host.objects, &params, &result)) {
            host.objects.count_owners(py, &mut symbols).map_err(|error| errors::diagnostic(py, error))?;
        }
        oxjit_compile::differentiate(&mut module)?;
        if host.is_debugging() && entry.is_on_host() {
            oxjit_compile::check_unwritten(&mut module);
        }
        let constants = ConstantData { symbols: &symbols, arrays: &constants };
        let lowering = start.elapsed();
        Ok((py.detach(|| back_end(module, &result, constants))?, params, result, globals, lowering))
    });
    if let Some(interruption) = host.interruption {
        return Err(interruption);
    }
    let (output, params, result, globals, lowering) = outcome.map_err(|mut diagnostic| {
        if diagnostic.trace.is_empty() {
            diagnostic.trace.push(definition(&function));
        }
        if !NOT_ABOUT_TYPES.contains(&diagnostic.code) {
            let (advice, notes): (Vec<_>, _) = request.notes.into_iter().partition(|note| note.starts_with(ADVICE));
            diagnostic.notes.extend::<Vec<_>>(notes);
            if let Some(advice) = advice.first().filter(|_| is_about_dimensions(&diagnostic)) {
                diagnostic.help = Some(advice[ADVICE.len()..].to_owned());
            }
        }
        errors::compile_error(py, &diagnostic)
    })?;
    let traced =
        Traced { objects: host.objects, given: signature.params, globals, params, result, is_generator, lowering };
    Ok(Translated { output, traced, reads: host.reads })
}

/// What a function is compiled to be.
#[pyclass(frozen, module = "oxjit._native")]
pub struct Destination {
    entry: Entry,
    program: oxjit_compile::Destination,
    /// A kernel may not.
    may_return: bool,
}

#[pymethods]
impl Destination {
    /// A function on the host or, if `elementwise`, a ufunc's inner loop.
    #[staticmethod]
    fn host(elementwise: bool) -> Destination {
        let entry = if elementwise { Entry::Elementwise } else { Entry::Call };
        Destination { entry, program: oxjit_compile::Destination::Host, may_return: true }
    }

    /// A CUDA kernel. Without a `capability` its code is for the CPU.
    #[staticmethod]
    fn kernel(
        capability: Option<(u32, u32)>,
        checks_indices: bool,
        finds_races: bool,
        approximates: bool,
        bounds: [Option<u32>; 3],
        is_device_function: bool,
    ) -> Destination {
        let options = oxjit_compile::GpuOptions { skips_index_checks: !checks_indices, contracts: true, approximates };
        let [max_threads, min_blocks, max_registers] = bounds;
        let bounds = oxjit_compile::LaunchBounds { max_threads, min_blocks, max_registers };
        let program = oxjit_compile::Destination::Kernel { capability, options, bounds, finds_races };
        Destination { entry: Entry::Kernel, program, may_return: is_device_function }
    }
}

impl Destination {
    pub fn offload(device: oxjit_cuda::Device) -> Destination {
        let entry = Entry::Offload { gpu: device.is_gpu() };
        Destination { entry, program: oxjit_compile::Destination::Offload(device), may_return: true }
    }

    fn check_result(&self, result: &Type) -> Result<(), Box<Diagnostic>> {
        if *result != Type::NONE && !self.may_return {
            let message = format!("a kernel cannot return a value, but this one returns {result}");
            let help = if result.contains(&|ty| matches!(ty, Type::Array(_))) {
                "a function of whole arrays runs on the GPU as it is under `@njit(target=\"cuda\")`; call it without `[...]`"
            } else {
                "store the result in an array that is passed in; for a helper, use `@cuda.jit(device=True)`, and for \
                 a function of whole arrays, `@njit(target=\"cuda\")`"
            };
            return Err(Diagnostic::new("kernel-result", message).help(help));
        }
        let needs_host_memory = |ty: &Type| {
            matches!(ty, Type::Group(Group::Text | Group::Struct(..), _))
                && !matches!(ty.as_instance(), Some((_, oxjit_front::instance::Form::Value)))
        };
        if matches!(self.entry, Entry::Offload { .. }) && result.contains(&needs_host_memory) {
            let message = format!("a function with `target=\"cuda\"` cannot return {result}");
            let help = "return numbers, arrays, or a tuple or a list of them";
            return Err(Diagnostic::new("unsupported-result", message).help(help));
        }
        Ok(())
    }
}

/// Returns the code, and the users' variables that went into it.
#[pyfunction]
pub fn compile<'py>(
    callee: &Bound<'py, PyAny>,
    params: &Bound<'py, PyAny>,
    result: Option<&Bound<'py, PyAny>>,
    notes: Vec<String>,
    bindings_to_come: Bound<'py, PyDict>,
    destination: &Destination,
) -> PyResult<(Compiled, Bound<'py, PyList>)> {
    let request = Request { callee, params, result, notes, bindings_to_come, is_exported: false };
    let Translated { output, traced, reads } = translate(request, destination.entry, |module, result, constants| {
        destination.check_result(result)?;
        // SAFETY: the traced objects keep the constant arrays alive, and stay with the program.
        unsafe { Program::compile(module, constants, destination.program) }
    })?;
    Ok((Compiled::new(output, traced), reads))
}

fn definition(function: &Function) -> Location {
    let code = &function.code;
    Location { file: code.file.clone(), function: code.name.clone(), line: code.first_line, columns: None }
}

fn check_params(signature: &Signature) -> Result<(), Box<Diagnostic>> {
    let Some(ty) = signature.params.iter().find_map(unboxable) else { return Ok(()) };
    let message = format!("passing {ty} from Python to compiled code is not supported");
    Err(Diagnostic::new("unsupported-argument", message).help("pass an array or a tuple"))
}

pub fn changes_global() -> Box<Diagnostic> {
    let message =
        "this code may change a global container or instance, which only a plain function called from Python can";
    Diagnostic::new("unsupported-global", message)
        .help("use a global array or a typed container, or pass it as an argument")
}

fn check_result(objects: &Objects, result: &Type) -> Result<(), Box<Diagnostic>> {
    let reached =
        objects.layouts.iter().filter(|layout| objects.reaches(result, |ty| *ty == layout.class.shared_type()));
    let fields = reached.flat_map(|layout| &layout.fields).map(|field| &field.1);
    let Some(ty) = [result].into_iter().chain(fields).find_map(unboxable) else { return Ok(()) };
    let message = format!("returning {ty} from compiled code to Python is not supported");
    Err(Diagnostic::new("unsupported-result", message).help("return numbers, arrays, or a tuple of them"))
}

/// Has this thread compile with the settings that `oxjit.config` has now.
pub fn apply_cache_settings(py: Python<'_>) -> PyResult<()> {
    let (folder, megabytes) = Hook::CacheSettings.call(py, ())?.extract()?;
    CacheSettings { folder, megabytes }.apply();
    Ok(())
}
