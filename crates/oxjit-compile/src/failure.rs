//! What compiled code raised.

use oxjit_ir::{Argument, Exception, Location, Piece, Site};

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub exception: Exception,
    /// The arguments of the exception's constructor.
    pub arguments: Vec<Detail>,
    /// Where it was raised, then the calls that led there.
    pub trace: Vec<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Text(String),
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(f64),
    /// The parts of a text, each with its Python format specification.
    Formatted(Vec<[Detail; 2]>),
}

impl Failure {
    /// One with no arguments and no place.
    pub(crate) fn bare(exception: Exception) -> Box<Failure> {
        Box::new(Failure { exception, arguments: Vec::new(), trace: Vec::new() })
    }

    pub(crate) fn new(site: &Site, trace: Vec<Location>, mut values: impl Iterator<Item = u64>) -> Failure {
        let detail = |argument| Detail::new(argument, &mut values);
        Failure { exception: site.exception.clone(), arguments: site.arguments.iter().map(detail).collect(), trace }
    }
}

impl Detail {
    fn new(argument: &Argument, values: &mut impl Iterator<Item = u64>) -> Detail {
        match argument {
            Argument::Message(pieces) => Detail::Text(Piece::format(pieces, values)),
            Argument::Value(piece) => match (piece, values.next().unwrap_or(0)) {
                (Piece::Bool, bits) => Detail::Bool(bits != 0),
                (Piece::UInt, bits) => Detail::UInt(bits),
                (Piece::Float, bits) => Detail::Float(f64::from_bits(bits)),
                (_, bits) => Detail::Int(bits as i64),
            },
            Argument::Formatted(parts) => Detail::Formatted(
                parts.iter().map(|part| part.each_ref().map(|half| Detail::new(half, values))).collect(),
            ),
        }
    }
}
