//! Source positions, and the one type that every compile error has.

use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A [`Location`] in a [`SourceMap`]. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span(u32);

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

    /// A span's location and then its callers', innermost first.
    pub fn trace(&self, mut span: Span) -> Vec<Location> {
        let mut locations = Vec::new();
        while let Some((location, caller)) = span.0.checked_sub(1).map(|index| &self.entries[index as usize]) {
            locations.push(location.clone());
            span = *caller;
        }
        locations
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// A stable name for this kind of mistake, such as `unknown-name`.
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
        Box::new(Diagnostic { code, message: message.into(), trace, origins, blamed_arguments, notes, help })
    }

    /// A fault in the compiler rather than in the program.
    pub fn internal(message: impl std::fmt::Display) -> Box<Diagnostic> {
        Diagnostic::new("internal", format!("oxjit failed on this function: {message}"))
            .help("this is a bug in oxjit, not in your code; please report it with the function")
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
