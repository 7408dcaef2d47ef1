//! What operators, indexing and attributes do to each kind of value.

mod attribute;
mod coerce;
pub mod display;
mod elementwise;
mod index;
pub mod lengths;
mod list;
pub mod members;
mod objects;
pub mod operators;
pub mod strings;
mod text;
mod unsigned;
