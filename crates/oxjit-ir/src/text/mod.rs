//! The text form, for people and for tests. It holds all that a [`Module`](crate::Module) does, and
//! `docs/internals/ir.md` describes it.

mod names;
mod parse;
mod print;
mod tokens;

pub use parse::{ParseError, reparse};
pub use print::line_of;
