//! Passes that make explicit what the back end needs spelt out.

pub mod buffers;
pub mod elementary;
pub mod flatten;
pub mod interrupt;
pub mod split_functions;
