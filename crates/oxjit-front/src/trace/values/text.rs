//! f-strings. One with run-time parts is kept as those parts, so that a `raise` builds no string.

use crate::bytecode::Conversion;
use crate::trace::{Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::{Argument, DType, Diagnostic, Kind, Piece, Site, Values};

impl Tracer<'_> {
    /// `{val!conversion:spec}`
    pub fn format_part(&mut self, val: Val, conversion: Option<Conversion>, spec: Option<Val>) -> Traced {
        let val = match conversion {
            Some(conversion) if val.as_str().is_some() => self.evaluate_support(conversion.builtin(), &[val])?,
            Some(Conversion::Str) => self.text(&[val])?,
            Some(_) if matches!(val, Val::Scalar(_) | Val::Group(Group::Tuple, _) | Val::Static(Static::None)) => {
                self.text(&[val])?
            }
            Some(_) => Val::inner(Inner::Formatted(conversion), [val, Val::Static(Static::Str("".into()))]),
            None => val,
        };
        let Some(spec) = spec else { return self.text(&[val]) };
        let is_known = matches!(val.known(&self.b), crate::Known::Scalar { .. }) || val.as_str().is_some();
        if is_known && spec.as_str().is_some() {
            return self.evaluate_support("format", &[val, spec]);
        }
        Ok(Val::inner(Inner::Formatted(None), [val, spec]))
    }

    /// The parts of an f-string, joined. The result is a plain string if they are all constants.
    pub fn text(&mut self, parts: &[Val]) -> Traced {
        let text = Val::inner(Inner::Text, parts.to_vec());
        if super::strings::cannot_wait(&text) {
            return self.with_strings(&text);
        }
        if text.contains(&|val| matches!(val, Val::Union(..) | Val::Group(Group::Inner(Inner::Formatted(_)), _))) {
            return Ok(text);
        }
        let mut pieces = Vec::new();
        let mut values = Values::new();
        if self.pieces(&text, &mut pieces, &mut values).is_err() {
            return Ok(text);
        }
        let known: Option<Vec<u64>> = values.iter().map(|&value| self.b.func.bits(value)).collect();
        Ok(known.map_or(text, |known| Val::Static(Static::Str(Piece::format(&pieces, &mut known.into_iter()).into()))))
    }

    pub fn pieces(&mut self, val: &Val, pieces: &mut Vec<Piece>, values: &mut Values) -> Traced<()> {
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
            Val::Group(Group::Inner(Inner::Raised(site)), _) if let Some(message) = message_of(site) => {
                self.require_own_arguments(site)?;
                pieces.extend_from_slice(message);
                values.extend_from_slice(&val.leaves()[1..]);
                return Ok(());
            }
            Val::Group(Group::Tuple, items) => {
                pieces.push(Piece::text("("));
                for (at, item) in items.iter().enumerate() {
                    if at > 0 {
                        pieces.push(Piece::text(", "));
                    }
                    let item = if item.as_str().is_some() {
                        &self.evaluate_support("repr", std::slice::from_ref(item))?
                    } else {
                        item
                    };
                    self.pieces(item, pieces, values)?;
                }
                Piece::text(if items.len() == 1 { ",)" } else { ")" })
            }
            // Callers then have the text written another way.
            _ => return Err(Diagnostic::internal(format!("a site cannot carry {}", val.ty())).into()),
        };
        pieces.push(piece);
        Ok(())
    }
}

/// What `str` gives for an exception raised at a site.
fn message_of(site: &Site) -> Option<&[Piece]> {
    match &site.arguments[..] {
        [] => Some(&[]),
        [Argument::Message(pieces)] => Some(pieces),
        [Argument::Value(piece)] => Some(std::slice::from_ref(piece)),
        _ => None,
    }
}
