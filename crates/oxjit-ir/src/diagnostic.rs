//! Source positions, and the one type that every compile error has.

use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A [`Location`] in a [`SourceMap`]. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span(u32);

impl Span {
    /// Tells it from the other spans of its map.
    pub fn number(self) -> u32 {
        self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: Arc<str>,
    pub function: Arc<str>,
    pub line: u32,
    /// UTF-8 byte columns on that line. The end is `u32::MAX` where the expression goes on to the next.
    pub columns: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// Each location with the call that led to it.
    entries: Vec<(Location, Span)>,
    known: FxHashMap<(Location, Span), Span>,
}

impl SourceMap {
    pub fn span(&mut self, location: Location, caller: Span) -> Span {
        *self.known.entry((location, caller)).or_insert_with_key(|entry| {
            self.entries.push(entry.clone());
            Span(self.entries.len() as u32)
        })
    }

    /// The same span, as reached through a further call.
    pub fn called_from(&mut self, span: Span, caller: Span) -> Span {
        if caller == Span::default() {
            return span;
        }
        self.trace(span).into_iter().rev().fold(caller, |caller, location| self.span(location, caller))
    }

    /// A span's location, and the call that led to it.
    pub fn get(&self, span: Span) -> Option<&(Location, Span)> {
        span.0.checked_sub(1).map(|index| &self.entries[index as usize])
    }

    /// A span's location and then its callers', innermost first.
    pub fn trace(&self, mut span: Span) -> Vec<Location> {
        let mut locations = Vec::new();
        while let Some((location, caller)) = self.get(span) {
            locations.push(location.clone());
            span = *caller;
        }
        locations
    }
}

/// What an error means to the compiler, which decides by this alone whether to try another way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Compilation ends at once: a limit was passed, Ctrl-C was pressed, or the compiler is at fault.
    Fatal,
    /// The code cannot be compiled, though Python may run it. That matters only if it is reached.
    Unsupported,
    /// The same for a part of Numba that oxjit lacks, which must not stop a library from loading.
    Unavailable,
    /// A value is not known at compile time. It may be once the function is traced with its caller's constants.
    NeedsConstant,
    /// The same where `literally` asks for a version of the function for each value that Python passes.
    NeedsLiteral,
    /// The result cannot leave the function's own code, so its caller must trace it in place.
    NeedsInlining,
    /// An operation does not take these types. Where a value has one of several types, this is a `TypeError` at
    /// run time for those that do not fit.
    TypeMismatch(Mismatch),
}

/// How types did not fit, which decides how an error inside the library is reworded for its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// The message says what is wrong with the user's own values.
    Explained,
    /// A basic operation, such as a loop or an index, cannot take its operand.
    Operand,
    /// The same where an integer is needed.
    Integer,
    /// The same for an operator.
    Operator,
    /// A value cannot be converted to a declared type.
    Conversion,
    /// The arguments do not bind to the parameters. The text follows the callee's name.
    Binding(String),
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub fault: Fault,
    /// A stable name for this kind of mistake, such as `unknown-name`. It is for people to look up.
    pub code: &'static str,
    pub message: String,
    /// Where it happened, then the calls that led there.
    pub trace: Vec<Location>,
    /// Where the types at fault came from, each perhaps with a line to quote.
    pub origins: Vec<(String, Option<Location>)>,
    /// While the error passes to a caller: the types of the parameters among those origins.
    pub blamed_arguments: Option<Vec<String>>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(code: &'static str, message: impl Into<String>) -> Box<Diagnostic> {
        let (trace, origins, blamed_arguments, notes, help) = Default::default();
        let fault = Fault::Unsupported;
        Box::new(Diagnostic { fault, code, message: message.into(), trace, origins, blamed_arguments, notes, help })
    }

    /// A fault in the compiler rather than in the program.
    pub fn internal(message: impl std::fmt::Display) -> Box<Diagnostic> {
        Diagnostic::new("internal", format!("oxjit failed on this function: {message}"))
            .fault(Fault::Fatal)
            .help("this is a bug in oxjit, not in your code; please report it with the function")
    }

    pub fn fault(mut self: Box<Self>, fault: Fault) -> Box<Self> {
        self.fault = fault;
        self
    }

    pub fn mismatch(self: Box<Self>, mismatch: Mismatch) -> Box<Self> {
        self.fault(Fault::TypeMismatch(mismatch))
    }

    pub fn note(mut self: Box<Self>, note: impl Into<String>) -> Box<Self> {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }
}

impl std::error::Error for Diagnostic {}
