//! The native half of `oxjit.cuda`.

pub mod array;
pub mod device;
pub mod dlpack;
pub mod errors;
pub mod launch;
pub mod memory;
pub mod offload;
