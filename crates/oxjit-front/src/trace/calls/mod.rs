//! Calls: what is meant, and whether it is traced in place or as a function of its own.

mod call;
pub mod closures;
pub mod library;
mod overrides;
pub mod specialise;
mod support;
