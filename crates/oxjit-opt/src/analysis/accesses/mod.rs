//! The one analysis of memory accesses. No pass decides for itself whether two of them can meet.
//!
//! | Question | Asked of |
//! |---|---|
//! | Can two references be to the same memory? | [`may_alias`], from their definitions; [`Provenance`], through joins and containers |
//! | Does an allocation escape? | [`Provenance::outlives`] |
//! | What does an operation or a call touch? | [`Summaries::touches`] |
//! | Which array or list, and which part of it, does an access in a loop touch? | [`accesses_in`] |
//! | Can two iterations touch one element, and how far apart are they? | [`dependence`] |
//! | Does a loop nest fall into slices that may run in any order? | [`Nest`] |
//! | Which positions can an access reach? | [`bounds`] |
//! | Under what test at run time do two accesses keep apart, in bytes? | [`overlap`] |
//!
//! An answer is "no", "yes", or "no if this test holds". Whatever is not understood is "yes". The type of an element
//! never counts as evidence, since a view can have another dtype.

mod alias;
mod bounds;
mod dependence;
mod effects;
mod iteration;
mod nest;
pub mod overlap;
mod places;
mod provenance;

pub use alias::{Source, may_alias, root, source};
pub use bounds::{bounds, exact_bounds};
pub use dependence::{Assumption, Dependence, dependence};
pub use effects::{Summaries, Touch};
pub use iteration::{Iteration, Variation};
pub use nest::Nest;
pub use places::{Access, Leaf, Part, Place, Referent, Step, Subscript, accesses_in};
pub use provenance::{Origin, Provenance};
