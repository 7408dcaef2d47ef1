//! Our IR to machine code, and machine code into the process. This is the only crate that sees LLVM.

mod emit;
mod error;
mod fork;
mod link;
mod machine;
mod target;

pub use emit::{ENTRY, Emitted, emit};
pub use error::Error;
pub use link::{Linked, link};
pub use machine::{PASSES, assembly, compile_object};
pub use target::HostTarget;
