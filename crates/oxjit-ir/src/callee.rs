//! What an [`crate::OpKind::Extern`] calls, and all that may be assumed of it.

use crate::Effect;
use oxjit_abi::{Param, Routine, State};
use std::sync::Arc;

/// Operands past a callee's parameters are references that must outlive the call. The callee ignores them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// One of the runtime's, whose declaration has its types and effects.
    Routine(&'static Routine),
    /// One of NumPy's distributions, at this symbol. Its first operand is the address of the generator that it
    /// advances, and the others are numbers.
    Distribution(Arc<str>),
    /// One of `oxjit-math`'s functions, at this symbol, done in place on each lane of a vector in memory. It takes
    /// the addresses of the first operand and of the last, and the number of lanes.
    Lanes(Arc<str>),
    /// The host's interpreter, through the entry at this symbol. It takes the host's context and the address of the
    /// arguments' words, and gives a new list that holds the result, or null. It can do anything, unless it is
    /// `confined`: then it stores to nothing that compiled code can reach, and reads only its arguments.
    Python { entry: Arc<str>, confined: bool },
    /// Code that a library emitted, at this symbol. It takes arrays that it may store to, then arrays that it only
    /// reads, and then numbers. If it is `confined` it uses no other memory, and otherwise it can do anything.
    Emitted { symbol: Arc<str>, written: u8, read: u8, confined: bool },
    /// The C function whose address is the first operand. It can do anything.
    Foreign,
}

impl Callee {
    pub fn routine(&self) -> Option<&'static Routine> {
        match self {
            Callee::Routine(routine) => Some(routine),
            Callee::Distribution(_)
            | Callee::Lanes(_)
            | Callee::Emitted { .. }
            | Callee::Python { .. }
            | Callee::Foreign => None,
        }
    }

    /// The name that the linker knows it by.
    pub fn symbol(&self) -> Option<&str> {
        match self {
            Callee::Routine(routine) => Some(routine.name),
            Callee::Distribution(symbol)
            | Callee::Lanes(symbol)
            | Callee::Emitted { symbol, .. }
            | Callee::Python { entry: symbol, .. } => Some(symbol),
            Callee::Foreign => None,
        }
    }

    /// What is declared of the operand at this position.
    pub fn param(&self, position: usize) -> Option<Param> {
        match self {
            Callee::Routine(routine) => routine.params.get(position).copied(),
            Callee::Distribution(_) => (position == 0).then_some(Param::Generator),
            Callee::Lanes(_) => [Param::WrittenMemory, Param::ReadMemory, Param::Int].get(position).copied(),
            Callee::Emitted { written, .. } if position < usize::from(*written) => Some(Param::WrittenArray),
            Callee::Emitted { written, read, .. } => {
                (position < usize::from(*written) + usize::from(*read)).then_some(Param::ReadArray)
            }
            Callee::Python { .. } | Callee::Foreign => None,
        }
    }

    pub fn effect(&self) -> Effect {
        if self.routine().is_some_and(|routine| !routine.changes_anything()) { Effect::Reads } else { Effect::Writes }
    }

    /// Whether it may read and write any memory that code outside the function can reach.
    pub fn can_do_anything(&self) -> bool {
        match self {
            Callee::Routine(routine) => routine.state == State::Calls,
            Callee::Distribution(_) | Callee::Lanes(_) => false,
            Callee::Emitted { confined, .. } | Callee::Python { confined, .. } => !confined,
            Callee::Foreign => true,
        }
    }

    /// Whether it may drop the last reference to an object. Any Python code can, if only by letting a thread run.
    pub fn may_free(&self) -> bool {
        match self {
            Callee::Routine(routine) => routine.may_free(),
            Callee::Distribution(_) | Callee::Lanes(_) => false,
            Callee::Emitted { confined, .. } => !confined,
            Callee::Python { .. } | Callee::Foreign => true,
        }
    }
}
