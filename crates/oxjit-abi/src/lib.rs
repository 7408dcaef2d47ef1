//! What the compiler and the runtime agree on: the layout of objects, and the routines that compiled code calls.
//!
//! Each routine is declared once, in [`routines`], with its types and effects. The optimiser believes nothing else
//! about it, and the runtime does not build unless its definition has the declared types.

mod accumulated;
mod layout;
mod routine;
pub mod routines;
pub mod stamp;
pub mod word;

pub use accumulated::{Accumulated, Combiner};
pub use layout::*;
pub use routine::{Param, Returns, Routine, State};
