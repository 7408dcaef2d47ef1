//! Exceptions for diagnostics and panics, and diagnostics for exceptions.

use crate::hooks::Hook;
use oxjit_ir::{Diagnostic, Fault, Location, Mismatch};
use pyo3::prelude::*;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

thread_local! {
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// This module has its own copy of Rust's standard library, so the hook hears of no other's panics.
pub fn silence_panics() {
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" ({}:{})", place.file(), place.line()));
        LAST_PANIC.set(Some(format!("{}{}", panic.payload_as_str().unwrap_or("a panic"), place.unwrap_or_default())));
    }));
}

#[inline(always)]
pub fn without_panic<T>(work: impl FnOnce() -> Result<T, Box<Diagnostic>>) -> Result<T, Box<Diagnostic>> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(last_panic()))
}

#[cold]
fn last_panic() -> Box<Diagnostic> {
    Diagnostic::internal(LAST_PANIC.take().unwrap_or_else(|| "a panic".into()))
}

pub fn is_typing_error(py: Python<'_>, error: &PyErr) -> bool {
    Hook::TypingError.get(py).is_ok_and(|class| error.is_instance(py, class))
}

/// A diagnostic's code is static. There are only as many as the library and its extensions spell out.
pub fn static_code(code: String) -> &'static str {
    static CODES: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());
    let mut codes = CODES.lock().unwrap_or_else(PoisonError::into_inner);
    codes.iter().copied().find(|known| *known == code).unwrap_or_else(|| {
        let code = &*code.leak();
        codes.push(code);
        code
    })
}

/// The values of an exception's `_fault`.
static FAULTS: [(&str, Fault); 9] = [
    ("mismatch", Fault::TypeMismatch(Mismatch::Explained)),
    ("operand", Fault::TypeMismatch(Mismatch::Operand)),
    ("integer", Fault::TypeMismatch(Mismatch::Integer)),
    ("operator", Fault::TypeMismatch(Mismatch::Operator)),
    ("fatal", Fault::Fatal),
    ("unsupported", Fault::Unsupported),
    ("unavailable", Fault::Unavailable),
    ("needs_constant", Fault::NeedsConstant),
    ("needs_literal", Fault::NeedsLiteral),
];

fn fault_of(error: &Bound<'_, PyAny>) -> Option<Fault> {
    let name: String = error.getattr("_fault").ok()?.extract().ok()?;
    FAULTS.iter().find(|row| row.0 == name).map(|row| row.1.clone())
}

pub fn has_fault(py: Python<'_>, error: &PyErr, fault: Fault) -> bool {
    fault_of(error.value(py)) == Some(fault)
}

pub fn diagnostic(py: Python<'_>, error: PyErr) -> Box<Diagnostic> {
    let error = error.into_value(py);
    let parts = Hook::Diagnostic.call(py, (&error,)).and_then(|parts| parts.extract());
    match parts {
        Ok::<(String, String, Option<String>), _>((code, message, help)) => {
            // Any other exception is from an overload that was not written for these types.
            let fault = fault_of(error.bind(py)).unwrap_or(Fault::TypeMismatch(Mismatch::Explained));
            let mut diagnostic = Diagnostic::new(static_code(code), message).fault(fault);
            diagnostic.help = help;
            diagnostic
        }
        Err(_) => Diagnostic::internal(error),
    }
}

/// The exception that `make` returns, or the one that stopped it.
pub fn raised<'py>(make: impl FnOnce() -> PyResult<Bound<'py, PyAny>>) -> PyErr {
    make().map_or_else(|error| error, PyErr::from_value)
}

/// A file, a function, a line and perhaps columns.
pub type Place = (String, String, u32, Option<(u32, u32)>);

pub fn places(trace: &[Location]) -> Vec<Place> {
    trace.iter().map(|at| (at.file.to_string(), at.function.to_string(), at.line, at.columns)).collect()
}

pub fn rendered(py: Python<'_>, diagnostic: &Diagnostic, is_warning: bool) -> String {
    let source_line = |file: &str, line| Hook::SourceLine.call(py, (file, line)).ok()?.extract().ok();
    let render = if is_warning { Diagnostic::render_as_warning } else { Diagnostic::render };
    without_panic(|| Ok(render(diagnostic, &source_line))).unwrap_or_else(|_| diagnostic.message.clone())
}

pub fn compile_error(py: Python<'_>, diagnostic: &Diagnostic) -> PyErr {
    let fault = FAULTS.iter().find(|row| row.1 == diagnostic.fault).unwrap_or(&FAULTS[0]).0;
    let parts = (diagnostic.code, rendered(py, diagnostic, false), &diagnostic.message, &diagnostic.help, fault);
    raised(|| Hook::CompileError.call(py, parts))
}

/// The frames between the user's call and the compiler say nothing of a mistake in the program.
pub fn without_frames(py: Python<'_>, error: PyErr) -> PyErr {
    if !is_typing_error(py, &error) {
        return error;
    }
    raised(|| error.into_value(py).into_bound(py).call_method1("with_traceback", (py.None(),)))
}

/// Says which argument a `TypingError` is about.
pub fn bad_argument(function: &Bound<'_, PyAny>, name: &Bound<'_, PyAny>, error: PyErr) -> PyErr {
    let py = function.py();
    if !is_typing_error(py, &error) {
        return error;
    }
    raised(|| Hook::BadArgument.call(py, (function, name, error.into_value(py))))
}
