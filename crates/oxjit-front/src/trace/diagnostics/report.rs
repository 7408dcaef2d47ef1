//! Puts errors in the user's own names.

use crate::trace::Tracer;
use crate::value::{Inner, Val};
use crate::{Group, Static, Type};
use oxjit_ir::{Diagnostic, Mismatch};
use std::sync::Arc;

impl Tracer<'_> {
    /// The variable that the user's code has just read this value from.
    pub fn name_of(&self, val: &Val) -> Option<Arc<str>> {
        let frame = self.frames.iter().rfind(|frame| !frame.closure.library)?;
        frame.recent.iter().rfind(|recent| recent.1 == *val).map(|recent| recent.0.clone())
    }

    /// What a value is, to follow "is".
    pub fn describe(&mut self, val: &Val) -> String {
        match val {
            Val::Static(Static::Object(object)) => self.host.describe(*object),
            Val::Group(Group::Named(class, _), _) => format!("a tuple of {}", self.host.describe(*class)),
            _ => val.ty().to_string(),
        }
    }

    /// "`x` is a float", or "this is a float".
    pub fn subject(&mut self, val: &Val) -> String {
        let name = self.name_of(val).map_or("this".to_owned(), |name| format!("`{name}`"));
        format!("{name} is {}", self.describe(val))
    }

    pub fn describe_all(&mut self, vals: &[Val]) -> String {
        let mut described: Vec<_> = vals.iter().map(|val| self.describe(val)).collect();
        match described.pop() {
            None => "no arguments".to_owned(),
            Some(last) if described.is_empty() => last,
            Some(last) => format!("{} and {last}", described.join(", ")),
        }
    }

    pub fn not_callable(&mut self, callee: &Val, args: &[Val]) -> Box<Diagnostic> {
        let is_attribute = self.name_of(callee).is_some_and(|name| name.contains('.'));
        let help = match callee {
            _ if args.is_empty() => "it is a value, not a function, so remove the `()`",
            Val::Scalar(_) if is_attribute => "it is a value, not a function; to multiply, write `*`",
            Val::Scalar(_) => {
                "to multiply, write `*`; to call it, pass a function, with no signature that declares it as a number"
            }
            _ => "to take an item, use square brackets",
        };
        Diagnostic::new("not-callable", format!("{}, so it cannot be called", self.subject(callee)))
            .mismatch(Mismatch::Operand)
            .help(help)
    }

    pub fn wrong_result(&mut self, val: &Val, declared: &Type) -> Box<Diagnostic> {
        let name = self.program().code.name.clone();
        let (promise, help) = match declared {
            &Type::NONE => {
                ("nothing".to_owned(), "store the result in an array that is passed in, as in `out[0] = ...`")
            }
            _ => (declared.to_string(), "change the type before the signature's brackets, or leave out the signature"),
        };
        let message = format!("`{name}` is declared to return {promise}, but {}", self.subject(val));
        Diagnostic::new("type-mismatch", message).mismatch(Mismatch::Explained).help(help)
    }
}

/// What to do about an operator that cannot take these operands.
pub fn operator_help(name: &str, operands: &[Val]) -> &'static str {
    let has = |test: fn(&Val) -> bool| operands.iter().any(test);
    match name {
        _ if operands.contains(&Val::NONE) => "test it with `is None` first, or give it a value",
        _ if has(|val| {
            matches!(val, Val::Group(Group::Inner(Inner::Method(_)), _) | Val::Static(Static::Object(_)))
        }) =>
        {
            "to use the result of a function or method, call it with `()`"
        }
        _ if has(|val| matches!(val, Val::Static(Static::Str(_)) | Val::Group(Group::Text, _))) => {
            "to put a number in a string, use `str(x)` or an f-string"
        }
        _ if has(|val| matches!(val, Val::List(_)) || val.items().is_some()) => {
            "for arithmetic on each item, make an array with `np.array(...)`"
        }
        "xor" => "for a power, write `**`; `^` takes integers or bools",
        "and_" | "or_" => "use integers or bools, and put comparisons in brackets: `(a > 0) & (b > 0)`",
        "sub" | "neg" => "for bools, use `^` or `~`; otherwise convert the operands to numbers",
        _ => "convert the operands to numbers or arrays that this operator takes",
    }
}

pub fn mismatch(val: &Val, wanted: &Type) -> Box<Diagnostic> {
    Diagnostic::new("type-mismatch", format!("{wanted} is needed here, but this is {}", val.ty()))
        .mismatch(Mismatch::Conversion)
        .help("change the declared type, or leave out the signature and let the types be inferred")
}
