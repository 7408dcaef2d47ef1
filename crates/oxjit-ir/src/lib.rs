//! The one intermediate representation that every target shares.
//!
//! It is SSA with structured control flow: a [`Region`] is a list of operations that ends in a jump, and an
//! operation owns at most one region. [`Builder`] makes it, with constant folding, value numbering and
//! loop-invariant code motion (LICM) as it goes, so copying a function through a builder also simplifies it.
//! [`numeric`] adds NumPy's types and rules. A [`Module`] prints as text, and parses from it.

mod builder;
mod callee;
mod derivative;
mod device;
mod diagnostic;
mod dtype;
mod func;
mod library;
pub mod numeric;
mod op;
mod operands;
mod remark;
mod render;
pub mod scalar;
mod site;
mod stage;
mod text;
mod ty;
mod verify;

pub use builder::{AxisMap, Builder, Catcher, Mark};
pub use callee::Callee;
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
pub use derivative::{Derivative, Mode, Rule};
pub use device::{Atomic, Collective, Device, FenceScope, Register};
pub use diagnostic::{Diagnostic, Fault, Location, Mismatch, SourceMap, Span};
pub use dtype::{DType, Kind};
pub use func::{Def, End, Func, FuncId, Module, Op, OpId, Region, RegionId, Value, Values};
pub use library::{Form, LibraryOp, Placement};
pub use op::{Binary, Cast, Compare, Effect, FastMath, OpKind, Races, Schedule, Unary};
pub use oxjit_abi::{self as abi, routines};
pub use oxjit_math::Function as Math;
pub use remark::{Remark, RemarkKind};
pub use site::{Argument, Exception, Piece, Site};
pub use stage::Stage;
pub use text::{ParseError, line_of, reparse};
pub use ty::{ArrayTy, Element, Lane, Layout, Ty};
pub use verify::verify;
