//! Puts errors in the user's own names.

use super::Tracer;
use crate::value::Val;
use crate::{Static, Type};
use oxjit_ir::Diagnostic;
use std::sync::Arc;

const MOST_NOTES: usize = 6;

impl Tracer<'_> {
    /// The variable that the user's code has just read this value from.
    pub(super) fn name_of(&self, val: &Val) -> Option<Arc<str>> {
        let frame = self.frames.iter().rfind(|frame| !frame.closure.library)?;
        frame.recent.iter().rfind(|recent| recent.1 == *val).map(|recent| recent.0.clone())
    }

    /// What a value is, to follow "is".
    pub(super) fn describe(&mut self, val: &Val) -> String {
        match val {
            Val::Static(Static::Object(object)) => self.host.describe(*object),
            _ => val.ty().to_string(),
        }
    }

    /// "`x` is a float", or "this is a float".
    pub(super) fn subject(&mut self, val: &Val) -> String {
        let name = self.name_of(val).map_or("this".to_owned(), |name| format!("`{name}`"));
        format!("{name} is {}", self.describe(val))
    }

    pub(super) fn describe_all(&mut self, vals: &[Val]) -> String {
        let mut described: Vec<_> = vals.iter().map(|val| self.describe(val)).collect();
        match described.pop() {
            None => "no arguments".to_owned(),
            Some(last) if described.is_empty() => last,
            Some(last) => format!("{} and {last}", described.join(", ")),
        }
    }

    /// Adds the types of the named operands of the instruction that failed.
    pub(super) fn note_operands(&mut self, error: &mut Diagnostic) {
        for operand in std::mem::take(&mut self.frame_mut().operands).iter().rev() {
            if self.name_of(operand).is_some() && !matches!(operand, Val::Static(Static::Object(_))) {
                let note = self.subject(operand);
                if error.notes.len() < MOST_NOTES && !error.message.contains(&note) && !error.notes.contains(&note) {
                    error.notes.push(note);
                }
            }
        }
    }
}

pub(super) fn mismatch(val: &Val, wanted: &Type) -> Box<Diagnostic> {
    Diagnostic::new("type-mismatch", format!("{wanted} is needed here, but this is {}", val.ty()))
        .help("change the declared type, or leave out the signature and let the types be inferred")
}
