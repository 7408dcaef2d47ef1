//! How a pass makes its new function.

pub mod copy;
pub mod prune;
