//! The Python objects that this module uses. The package hands over a table of where they are, so it alone knows its
//! layout.

use crate::kept::Kept;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

macro_rules! hooks {
    ($($hook:ident = $key:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Hook {
            $($hook,)*
        }

        const KEYS: &[&str] = &[$($key,)*];
    };
}

hooks! {
    Config = "config",
    CacheSettings = "cache_settings",
    Attribute = "attribute",
    DeclaredType = "declared_type",
    Evaluate = "evaluate",
    HasMethod = "has_method",
    Resolve = "resolve",
    VetVariable = "vet_variable",
    Language = "language",
    CallCompiled = "call_compiled",
    Simplify = "simplify",
    Unreadable = "unreadable",
    DescribeClass = "describe_class",
    Converted = "converted",
    VetSubclass = "vet_subclass",
    ReadOnlyView = "read_only_view",
    CopyArray = "copy_array",
    WriteBackArrays = "write_back_arrays",
    ListView = "list_view",
    CallWithConstants = "call_with_constants",
    TypingError = "typing_error",
    BadArgument = "bad_argument",
    Closest = "closest",
    CompileError = "compile_error",
    Describe = "describe",
    Diagnostic = "diagnostic",
    SourceLine = "source_line",
    Traceback = "traceback",
    DropOwnFrames = "drop_own_frames",
    UnknownName = "unknown_name",
    WarnOfSlip = "warn_of_slip",
    InterpreterFault = "interpreter_fault",
    NotInterpretable = "not_interpretable",
    IsCovering = "is_covering",
    CoverageMark = "coverage_mark",
    ReplayLines = "replay_lines",
    CudaErrors = "cuda_errors",
    KernelsByNumber = "kernels_by_number",
}

/// For each hook, `module` or `module:attribute`.
static PATHS: Kept<Vec<String>> = Kept::new();
static OBJECTS: [Kept<Py<PyAny>>; KEYS.len()] = [const { Kept::new() }; KEYS.len()];

/// Fails unless the package's table has every hook. It imports none of their modules.
pub fn paths(py: Python<'_>) -> PyResult<&'static Vec<String>> {
    PATHS.get_or_try_make(py, || {
        let table = py.import("oxjit")?.getattr("_HOOKS")?;
        KEYS.iter().map(|key| table.get_item(key)?.extract()).collect()
    })
}

impl Hook {
    pub fn get(self, py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
        let find = || {
            let path = &paths(py)?[self as usize];
            let object = match path.split_once(':') {
                Some((module, attribute)) => py.import(module)?.getattr(attribute)?,
                None => py.import(path)?.into_any(),
            };
            PyResult::Ok(object.unbind())
        };
        Ok(OBJECTS[self as usize].get_or_try_make(py, find)?.bind(py))
    }

    pub fn call<'py>(self, py: Python<'py>, args: impl PyCallArgs<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.get(py)?.call1(args)
    }
}
