//! A diagnostic as text.

use crate::{Diagnostic, Location};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// With the line that Python adds to a warning, this fits a terminal of 25.
const MAX_LINES: usize = 24;
/// The place, the source line, the caret and two rules.
const SNIPPET_LINES: usize = 5;
const MAX_NOTES: usize = 4;
const MAX_CALLERS: usize = 4;
const MAX_QUOTED_CHARS: usize = 100;

type SourceLine<'a> = &'a dyn Fn(&str, u32) -> Option<String>;

impl Diagnostic {
    /// Plain text, with the source line and a caret where `source_line` can supply the line.
    pub fn render(&self, source_line: SourceLine) -> String {
        self.render_at(Level::ERROR, source_line)
    }

    pub fn render_as_warning(&self, source_line: SourceLine) -> String {
        self.render_at(Level::WARNING, source_line)
    }

    fn render_at(&self, level: Level<'static>, source_line: SourceLine) -> String {
        let notes = self.all_notes(source_line);
        let title = shortened(&self.message, MAX_LINES - SNIPPET_LINES - notes.len() - 1);
        let mut group = Group::with_title(level.primary_title(title).id(self.code));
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
        group = group.elements(notes.iter().map(|note| Level::NOTE.message(one_line(note))));
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(one_line(help))));
        Renderer::plain().render(&[group])
    }

    fn all_notes(&self, source_line: SourceLine) -> Vec<String> {
        let quoted = |at: &Location| {
            let line = source_line(&at.file, at.line).unwrap_or_default();
            let mut shown: String = line.trim().chars().take(MAX_QUOTED_CHARS).collect();
            shown += if shown.len() < line.trim().len() { "..." } else { "" };
            if shown.is_empty() { shown } else { format!(": {shown}") }
        };
        let origins = self.origins.iter().take(MAX_NOTES);
        let mut notes: Vec<_> =
            origins.map(|(text, at)| format!("{text}{}", at.as_ref().map(quoted).unwrap_or_default())).collect();
        let callers = self.trace.get(1..).unwrap_or_default();
        let call = |at: &Location| format!("called from `{}` at {}:{}{}", at.function, at.file, at.line, quoted(at));
        match callers {
            [.., outermost] if callers.len() > MAX_CALLERS + 1 => {
                notes.extend(callers[..MAX_CALLERS - 1].iter().map(call));
                notes.extend([format!("through {} more calls", callers.len() - MAX_CALLERS), call(outermost)]);
            }
            _ => notes.extend(callers.iter().map(call)),
        }
        notes.extend(self.notes.iter().take(MAX_NOTES).cloned());
        notes
    }
}

fn one_line(text: &str) -> String {
    text.lines().collect::<Vec<_>>().join(" ")
}

fn shortened(text: &str, most: usize) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    if lines.len() > most {
        lines.splice(most - 1.., ["..."]);
    }
    lines.join("\n")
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
