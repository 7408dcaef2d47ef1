//! What profilers, debuggers and coverage tools need.

pub mod coverage;
mod debugger;
pub mod profilers;
pub mod sampler;
