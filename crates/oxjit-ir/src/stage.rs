//! The forms that a module takes on its way to machine code, and what each may hold.

use crate::{OpKind, Schedule, Ty};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// As the front end makes it: arrays are values, and a parallel operation is whole.
    #[default]
    Array,
    /// From `flatten` on: memory is reached through a base and a byte offset.
    Address,
    /// From `vectorise` on: values may be vectors, and each counted loop has one index.
    Vector,
}

impl Stage {
    /// The stage that a pass leaves a module in.
    pub fn after(self, pass: &str) -> Stage {
        match pass {
            "flatten" => self.max(Stage::Address),
            "vectorise" => Stage::Vector,
            _ => self,
        }
    }

    pub fn allows_type(self, ty: Ty) -> bool {
        match ty {
            Ty::Scalar(_) => true,
            Ty::Vector(..) => self == Stage::Vector,
            Ty::Array(_) => self == Stage::Array,
        }
    }

    pub fn allows(self, kind: &OpKind) -> bool {
        use OpKind::*;
        match *kind {
            Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Unlikely | Math(_) => true,
            Index { .. } | Check(_) | Offset | Read | Write | Stack(_) | Symbol(_) | Atomic(_) => true,
            Call(_) | Extern(..) | Keep | Device(_) | Scope | If | Loop => true,
            Alloc { .. } | Assemble | Field(_) | View(_) | Restride => self == Stage::Array,
            Load | Store | Map { .. } | Fill { .. } | Library(_) => self == Stage::Array,
            Allocate { .. } | Kernel(_) => self >= Stage::Address,
            Splat | Iota | Shuffle(_) | Reduce(_) | Slot(_) | Launch(_) | Poll => self == Stage::Vector,
            For { rank, schedule } => self.allows_schedule(schedule) && (rank == 1 || self != Stage::Vector),
        }
    }

    fn allows_schedule(self, schedule: Schedule) -> bool {
        match schedule {
            Schedule::Ordered | Schedule::Independent | Schedule::Epilogue => true,
            Schedule::Requested(_) => self == Stage::Array,
            // Device code is never placed, and runs such a loop in order.
            Schedule::Threads => true,
            Schedule::Grid => self <= Stage::Address,
            Schedule::Tasks | Schedule::Fast { .. } => self >= Stage::Address,
        }
    }
}
