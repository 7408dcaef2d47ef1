//! Compiles a module of IR to a [`Program`] for a [`Destination`], keeps its code in the disk cache, and runs it.
//!
//! Every destination takes the same steps: optimise, emit, look in the cache, compile, load. They differ in which
//! passes run, and in whether the result is machine code, PTX or both.

mod abi;
mod bundle;
mod c_entry;
mod cache;
mod device_calls;
mod export;
mod failure;
mod foreign;
mod gpu;
mod kernel;
mod machine;
mod offload;
mod perf_map;
mod program;
mod replay;
mod stages;

pub use c_entry::CEntry;
pub use cache::CacheSettings;
pub use export::{Exported, export};
pub use failure::{Detail, Failure};
pub use foreign::{link_foreign, verify_foreign};
pub use gpu::{ConstantData, RunError, explain_fault};
pub use kernel::Launch;
pub use offload::{HostBuffer, Storage};
pub use oxjit_llvm::{HostTarget, LaunchBounds, StartUp, set_fork_handlers};
pub use oxjit_opt::{GpuOptions, Plan};
pub use program::{Destination, Program, check_unwritten, differentiate};
pub use stages::Stages;
