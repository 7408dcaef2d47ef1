//! Our IR to machine code, and machine code into the process. This is the only crate that sees LLVM.

mod backend;
mod debug_object;
mod emit;
mod error;
mod fork;
mod gdb;
mod link;
mod machine;
mod parallel;
mod start_up;
mod symbols;
mod target;

pub use debug_object::DebugObject;
pub use emit::{
    C_HANDLER, DeviceConstant, ENTRY, Emitted, KernelForm, LaunchBounds, emit, emit_c_entry, emit_for_gpu,
    emit_with_lines,
};
pub use error::Error;
pub use fork::set_fork_handlers;
pub use gdb::Registered;
pub use link::{Linked, link, undefined_symbols};
pub use machine::{assembly, compile_object, ptx, verify};
pub use parallel::compile_objects;
pub use start_up::StartUp;
pub use symbols::loaded_functions;
pub use target::HostTarget;
