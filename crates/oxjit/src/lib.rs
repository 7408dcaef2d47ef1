//! The Rust face of oxjit: compiles a module of IR to native code, and runs it.

mod failure;
mod program;

pub use failure::{Detail, Failure};
pub use oxjit_opt::Plan;
pub use program::Program;
