//! Places where compiled code can raise. The code holds only a site's number, so messages cost it nothing.

use std::fmt::Write;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exception {
    /// One of Python's built-in classes, by name.
    Builtin(&'static str),
    /// A class that the front end's host knows by this number.
    Host(u32),
    /// The host stopped the code, and knows why.
    Interrupt,
}

/// Part of a message. All but `Text` take the failure's next 64-bit values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    Bool,
    Int,
    UInt,
    Float,
    /// This many integers, written as a tuple.
    Shape(usize),
}

/// An argument of the exception's constructor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Message(Vec<Piece>),
    /// A number that stays a number.
    Value(Piece),
    /// An f-string's parts, each with its format specification, for the host to write.
    Formatted(Vec<[Argument; 2]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub exception: Exception,
    pub arguments: Vec<Argument>,
}

impl Site {
    /// The most values that a failure can carry.
    pub const MAX_VALUES: usize = 32;

    /// A built-in exception with a message.
    pub fn new(exception: &'static str, message: impl Into<Vec<Piece>>) -> Arc<Site> {
        Arc::new(Site { exception: Exception::Builtin(exception), arguments: vec![Argument::Message(message.into())] })
    }

    pub fn plain(exception: &'static str, message: impl Into<String>) -> Arc<Site> {
        Site::new(exception, [Piece::text(message)])
    }
}

impl Piece {
    pub fn text(text: impl Into<String>) -> Piece {
        Piece::Text(text.into())
    }

    /// Writes a message as Python would, taking the values that it needs.
    pub fn format(pieces: &[Piece], values: &mut impl Iterator<Item = u64>) -> String {
        let mut out = String::new();
        let mut next = || values.next().unwrap_or(0);
        for piece in pieces {
            // Writing to a `String` cannot fail.
            let _ = match piece {
                Piece::Text(text) => out.write_str(text),
                Piece::Bool => out.write_str(if next() != 0 { "True" } else { "False" }),
                Piece::Int => write!(out, "{}", next() as i64),
                Piece::UInt => write!(out, "{}", next()),
                Piece::Float => out.write_str(&float_repr(f64::from_bits(next()))),
                Piece::Shape(1) => write!(out, "({},)", next() as i64),
                Piece::Shape(ndim) => {
                    let extents: Vec<_> = (0..*ndim).map(|_| (next() as i64).to_string()).collect();
                    write!(out, "({})", extents.join(", "))
                }
            };
        }
        out
    }
}

/// Rust and Python pick the same digits and switch to an exponent at the same sizes, but spell it differently.
fn float_repr(value: f64) -> String {
    let text = format!("{value:?}").to_lowercase();
    match text.split_once('e') {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_python_writes_them() {
        let cases = [(0.5, "0.5"), (3.0, "3.0"), (1e16, "1e+16"), (1.5e-7, "1.5e-07"), (f64::NAN, "nan")];
        for (value, text) in cases {
            assert_eq!(float_repr(value), text);
        }
    }
}
