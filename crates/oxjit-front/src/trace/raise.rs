//! `raise`, and the f-strings that give it run-time values.

use super::{Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::{Argument, DType, Diagnostic, Exception, Kind, Piece, Site, Values};
use std::sync::Arc;

impl Tracer<'_> {
    /// The parts of an f-string, joined. The result is a plain string if they are all constants.
    pub(super) fn text(&mut self, parts: &[Val]) -> Traced {
        let text = Val::inner(Inner::Text, parts.to_vec());
        if text.contains(&|val| matches!(val, Val::Union(..))) {
            return Ok(text);
        }
        let (mut pieces, mut values) = (Vec::new(), Values::new());
        self.pieces(&text, &mut pieces, &mut values)?;
        let known: Option<Vec<u64>> = values.iter().map(|&value| self.b.func.bits(value)).collect();
        Ok(known.map_or(text, |known| Val::Static(Static::Str(Piece::format(&pieces, &mut known.into_iter()).into()))))
    }

    fn pieces(&mut self, val: &Val, pieces: &mut Vec<Piece>, values: &mut Values) -> Traced<()> {
        let piece = match val {
            Val::Static(Static::Str(text)) => Piece::text(&**text),
            Val::Static(Static::DType(dtype)) => Piece::text(dtype.name()),
            Val::Static(Static::None) => Piece::text("None"),
            Val::Scalar(x) if x.kind() != Kind::Complex => {
                let (piece, dtype) = match x.kind() {
                    Kind::Bool => (Piece::Bool, DType::UInt64),
                    Kind::Unsigned => (Piece::UInt, DType::UInt64),
                    Kind::Signed => (Piece::Int, DType::Int64),
                    _ => (Piece::Float, DType::Float64),
                };
                values.push(self.b.convert(*x, dtype).re);
                piece
            }
            Val::Group(Group::Inner(Inner::Text), parts) => {
                return parts.iter().try_for_each(|part| self.pieces(part, pieces, values));
            }
            Val::Group(Group::Tuple, items) => {
                pieces.push(Piece::text("("));
                for (at, item) in items.iter().enumerate() {
                    pieces.extend((at > 0).then(|| Piece::text(", ")));
                    self.pieces(item, pieces, values)?;
                }
                Piece::text(if items.len() == 1 { ",)" } else { ")" })
            }
            _ => {
                let message = format!("{}, which compiled code cannot write as text", self.subject(val));
                return Err(Diagnostic::new("not-printable", message)
                    .help("use real numbers, strings and tuples of them")
                    .into());
            }
        };
        pieces.push(piece);
        Ok(())
    }

    pub(super) fn raise(&mut self, val: &Val) -> Traced<()> {
        let (class, args) = match val {
            Val::Group(Group::Inner(Inner::Exception(class)), args) => (*class, args),
            Val::Static(Static::Object(_))
                if let Ok(made @ Val::Group(..)) = self.attempt(|tracer| tracer.call(val, &[], &[])) =>
            {
                return self.raise(&made);
            }
            _ => {
                let message = format!("{}, which is not an exception", self.subject(val));
                return Err(Diagnostic::new("not-an-exception", message)
                    .help("write `raise ValueError(\"...\")`")
                    .into());
            }
        };
        self.split(args, &mut |tracer, args| {
            let (mut arguments, mut values) = (Vec::new(), Values::new());
            for arg in args {
                let mut pieces = Vec::new();
                tracer.pieces(arg, &mut pieces, &mut values)?;
                arguments.push(if let Val::Scalar(_) = arg {
                    Argument::Value(pieces.remove(0))
                } else {
                    Argument::Message(pieces)
                });
            }
            let exception = class.map_or(Exception::Builtin("AssertionError"), |class| Exception::Host(class.0));
            tracer.b.raise(Arc::new(Site { exception, arguments }), &values);
            Err(Stop::Diverges)
        })?;
        Ok(())
    }
}
