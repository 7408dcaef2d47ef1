//! Source positions, and the one type that every compile error has.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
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
    pub notes: Vec<String>,
    pub help: Option<String>,
}

const CALLERS_SHOWN: usize = 4;

impl Diagnostic {
    pub fn new(code: &'static str, message: impl Into<String>) -> Box<Diagnostic> {
        Box::new(Diagnostic { code, message: message.into(), trace: Vec::new(), notes: Vec::new(), help: None })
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

    /// Plain text, with the source line and a caret where `source_line` can supply the line.
    pub fn render(&self, source_line: &dyn Fn(&str, u32) -> Option<String>) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message).id(self.code));
        let source = self.trace.first().and_then(|at| source_line(&at.file, at.line));
        let source = source.as_deref().map(str::trim_end).filter(|line| !line.is_empty());
        match (self.trace.first(), source) {
            (Some(at), Some(line)) => {
                let caret =
                    AnnotationKind::Primary.span(caret(line, at.columns)).label(format!("in `{}`", at.function));
                let snippet = Snippet::source(line).path(&*at.file).line_start(at.line as usize);
                group = group.element(snippet.annotation(caret));
            }
            (Some(at), None) => {
                group = group.element(Origin::path(&*at.file).line(at.line as usize));
                group = group.element(Level::NOTE.message(format!("in `{}`", at.function)));
            }
            (None, _) => {}
        }
        let callers = self.trace.iter().skip(1).take(CALLERS_SHOWN).map(|at| {
            let call = source_line(&at.file, at.line).map(|line| format!(": {}", line.trim())).unwrap_or_default();
            format!("called from `{}` at {}:{}{call}", at.function, at.file, at.line)
        });
        group = group.elements(self.notes.iter().cloned().chain(callers).map(|note| Level::NOTE.message(note)));
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[group])
    }
}

/// The columns if they fit the line, which may have been edited since it was compiled; else the whole statement.
fn caret(line: &str, columns: Option<(u32, u32)>) -> std::ops::Range<usize> {
    columns
        .map(|(start, end)| start as usize..line.len().min(end as usize))
        .filter(|range| line.get(range.clone()).is_some_and(|text| !text.is_empty()))
        .unwrap_or(line.len() - line.trim_start().len()..line.len())
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.render(&|_, _| None))
    }
}

impl std::error::Error for Diagnostic {}
