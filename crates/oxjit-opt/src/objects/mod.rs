//! Passes that keep the members of objects out of memory.

pub mod invariant_members;
pub mod scalar_replacement;
