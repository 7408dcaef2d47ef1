//! Calls: what is meant, and whether it is traced in place or as a function of its own.

mod call;
pub mod closures;
mod derivatives;
mod halves;
pub mod library;
mod overrides;
mod recursion;
pub mod specialise;
mod spread;
mod support;
