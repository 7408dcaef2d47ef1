//! The functions that the tracer implements itself. The library has the rest.

mod device;
mod primitives;
mod python;
mod ranges;
