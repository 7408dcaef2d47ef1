//! The Rust face of oxjit: compiles a module of IR to native code, and runs it.

mod cache;
mod failure;
mod gpu;
mod kernel;
mod offload;
mod program;

pub use cache::CacheSettings;
pub use failure::{Detail, Failure};
pub use gpu::{ConstantData, explain_fault};
pub use kernel::{Kernel, KernelOptions, Launch, RunError};
pub use offload::{HostBuffer, Offloaded, Storage};
pub use oxjit_opt::Plan;
pub use program::Program;
