//! Passes for kernels, and for functions whose arrays are on a GPU.

pub mod device;
pub mod offload;
