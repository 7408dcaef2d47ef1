//! Control flow: branches, loops, exceptions and generators.

pub mod catch;
mod control;
pub mod generator;
mod iterate;
pub mod iterators;
pub mod join;
pub mod loops;
mod raise;
mod with;
