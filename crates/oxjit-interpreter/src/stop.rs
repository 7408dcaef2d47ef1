//! The ways in which a run ends without results.

use oxjit_ir::{Location, Site, Span};
use std::fmt;
use std::sync::Arc;

#[derive(Debug)]
pub enum Stop {
    /// The program raised, as its machine code would.
    Raised {
        site: Arc<Site>,
        span: Span,
        values: Vec<u64>,
    },
    /// The host asked it to stop.
    Interrupted,
    Fault(Fault),
    /// The interpreter cannot tell what the program does, for this reason.
    Unsupported(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    OutOfRange,
    UseAfterFree,
    DoubleRelease,
    Leak,
    Unwritten,
    /// Between two iterations that were said to be independent.
    Conflict,
    /// Anything else that has no meaning, such as a division by zero.
    Undefined,
}

/// A breach of the IR's contract.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// The operation and its function. There is none for what is found once the run has ended.
    pub operation: Option<String>,
    /// Where the operation came from, then the calls that led there.
    pub trace: Vec<Location>,
}

pub(crate) type Outcome<T = ()> = Result<T, Box<Stop>>;

pub(crate) fn is_fault<T>(outcome: &Outcome<T>) -> bool {
    outcome.as_ref().is_err_and(|stop| matches!(**stop, Stop::Fault(_)))
}

#[cold]
pub(crate) fn fault<T>(kind: FaultKind, message: impl Into<String>) -> Outcome<T> {
    Err(Box::new(Stop::Fault(Fault { kind, message: message.into(), operation: None, trace: Vec::new() })))
}

#[cold]
pub(crate) fn unsupported<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Box::new(Stop::Unsupported(reason.into())))
}

#[cold]
pub(crate) fn raise<T>(site: &Arc<Site>, span: Span, values: Vec<u64>) -> Outcome<T> {
    Err(Box::new(Stop::Raised { site: site.clone(), span, values }))
}

impl FaultKind {
    pub fn name(self) -> &'static str {
        match self {
            FaultKind::OutOfRange => "out of range",
            FaultKind::UseAfterFree => "use after free",
            FaultKind::DoubleRelease => "double release",
            FaultKind::Leak => "leak",
            FaultKind::Unwritten => "unwritten",
            FaultKind::Conflict => "conflict",
            FaultKind::Undefined => "undefined",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.message)?;
        if let Some(operation) = &self.operation {
            write!(f, "\n  at {operation}")?;
        }
        self.trace.iter().try_for_each(|place| write!(f, "\n  from {}:{}", place.file, place.line))
    }
}
