//! Facts that passes ask for. A pass decides what pays; what is legal is decided here.

pub mod accesses;
mod accumulation;
mod constraints;
mod division;
mod evolution;
mod linear;
mod ranges;
mod reduction;
mod selection;
mod structure;

pub use accesses::*;
pub use accumulation::{Accumulation, accumulation};
pub use constraints::System;
pub use division::{Division, Divisor, as_division};
pub use evolution::{Evolution, ScalarEvolution, element_step, follows_only, indices_in, is_addressing, locality_gain};
pub use linear::{Linear, constant_difference};
pub use ranges::{Given, MODEST, Point, Ranges, Unknown};
pub use reduction::{Reduction, reduction, reductions};
pub use selection::{Selection, selections};
pub use structure::*;
