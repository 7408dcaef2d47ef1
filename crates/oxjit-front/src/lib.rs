//! From CPython bytecode to typed IR.
//!
//! `bytecode` decodes a code object to one neutral instruction set and finds its loops and joins. `trace` then runs
//! those instructions on types instead of values, emitting IR as it goes. What is known at compile time is computed
//! there and then, so a branch on `x is None` or `a.ndim` is typed on the side taken only.

mod bytecode;
mod host;
pub mod instance;
mod trace;
mod types;
mod value;

pub use host::{
    CallTarget, Callback, CodeObject, Constant, Dialect, Function, Handle, Host, Known, Options, Position, Resolution,
    Result, Signature,
};
pub use trace::{Entry, Held, Lowered, lower, result_type, variable_types};
pub use types::{ArrayType, Group, Static, StructClass, Type};
pub use value::Inner;
