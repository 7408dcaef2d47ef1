//! The operations. Each variant's comment gives its operands in order.

use crate::{Atomic, Callee, Device, FuncId, LibraryOp, Math, Site};
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest integer, ties to even.
    Round,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    ReverseBits,
}

/// Integer arithmetic wraps. Every operation is total, so any may be speculated: whoever builds a division makes sure
/// that the divisor is never 0 or -1, and whoever builds a shift that the count is in range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Unsigned, and all ones on overflow.
    MulSaturating,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// Python's `min`: the second operand if it is less, else the first.
    FMin,
    FMax,
    /// NumPy's `minimum`: NaN if either is.
    FMinimum,
    FMaximum,
    CopySign,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | MulSaturating | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Eq,
    Ne,
    SLt,
    SLe,
    ULt,
    ULe,
    FEq,
    /// True for NaN, unlike the other float comparisons.
    FNe,
    FLt,
    FLe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    SignExtend,
    ZeroExtend,
    Truncate,
    FloatResize,
    SignedToFloat,
    UnsignedToFloat,
    /// An arbitrary value if the operand is out of range.
    FloatToSigned,
    /// The same bits, pointers included.
    Bits,
}

/// Liberties that `fastmath` grants a float operation. None of them assumes away NaN or infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FastMath {
    pub reassociate: bool,
    pub contract: bool,
    pub reciprocal: bool,
    pub either_zero: bool,
}

/// What becomes of a `prange` whose iterations may collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Races {
    /// It runs in order.
    Avoided,
    /// As `Avoided`, and stores that are otherwise taken on the user's word raise if they collide.
    Reported,
    /// It runs on threads, if only numbers are at stake.
    Allowed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// Iterations appear to run in order.
    Ordered,
    /// A `prange`. It means what the loop in order means, and no pass may assume more of it. The `independence` pass
    /// gives it one of the other schedules.
    Requested(Races),
    /// No iteration touches what another writes, but to store the same value, and carried reductions may be regrouped.
    /// If several iterations would raise, the error may be any of theirs.
    Independent,
    /// Independent, and spread over threads.
    Threads,
    /// One iteration per task of the thread pool. What placement turns `Threads` into.
    Tasks,
    /// A kernel's grid and then its block, three extents each. The region is what one thread runs, and reads its
    /// place from [`crate::Register`]s.
    Grid,
    /// The fast version of a loop, without its checks, which may stop before any iteration: an epilogue follows and
    /// does the rest. Its first result is the number of iterations done.
    Fast { independent: bool },
    /// The scalar epilogue of a fast loop, which keeps the checks; or any other loop that is not worth more code.
    Epilogue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    Pure,
    /// Reads memory or makes a fresh buffer; can be dropped if unused.
    Reads,
    /// May raise, but changes no memory.
    Raises,
    Writes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OpKind {
    Unary(Unary),
    Binary(Binary, FastMath),
    Compare(Compare),
    Cast(Cast),
    /// Condition, value if true, value if false.
    Select,
    Fma,
    /// A condition, marked as hardly ever true.
    Unlikely,
    Math(Math),
    /// Index, extent. Adds the extent to a negative index if `wraps`, and raises unless the result is in range.
    Index {
        wraps: bool,
        check: Option<Arc<Site>>,
    },
    /// Condition, then the values for the site's message. Raises if the condition is false.
    Check(Arc<Site>),

    /// A scalar in every lane.
    Splat,
    /// The vector 0, 1, 2, ...
    Iota,
    /// Two vectors of one type. Each lane is the one at that place in the two, end to end.
    Shuffle(Arc<[u8]>),
    /// Combines a vector's lanes as a tree; or, given a scalar to start from as well, one by one in order.
    Reduce(Binary),

    /// Extents. A new array in C order.
    Alloc {
        zeroed: bool,
    },
    /// The fields of [`crate::ArrayTy::fields`].
    Assemble,
    /// One of those fields of an array.
    Field(u8),
    /// Parent, extents, then a start and a step for each parent axis. The parent's index on axis `p` is
    /// `start[p] + step[p] * index[axes[p]]`, or just the start where that is `None`.
    View(SmallVec<[Option<u8>; 4]>),
    /// Parent, byte offset, extents, byte strides. Any other way to look at the parent's memory.
    Restride,
    /// Array, indices in range. Gives the element's parts.
    Load,
    /// Array, indices in range, the element's parts.
    Store,
    /// Extents. A new array; the region takes an index and yields that element.
    Map {
        threads: bool,
    },
    /// Array, its extents. Like `Map`, into an existing array. The region sees memory as it was before any store.
    Fill {
        threads: bool,
    },

    /// Pointer, bytes.
    Offset,
    /// Base, byte offset, and for a vector an optional mask. With a vector of offsets it gathers.
    Read,
    /// Base, byte offset, value, and for a vector an optional mask.
    Write,
    /// Bytes. Gives the owner and the data of a new buffer, which the function holds in `slot`.
    Allocate {
        zeroed: bool,
        slot: u32,
    },
    /// Scratch memory of this many bytes in the function's frame.
    Stack(u32),
    /// The address of one of the function's reference slots, which are all released when it ends.
    Slot(u32),
    /// The address of something that the linker resolves.
    Symbol(Arc<str>),

    /// An object, which then lives until this runs again or the function ends. For memory that is reached through
    /// an address that the compiler cannot follow.
    Keep,

    /// The function's arguments.
    Call(FuncId),
    /// The values that each of its forms takes. Only in array form, until `select_forms`.
    Library(Arc<LibraryOp>),
    /// A C function. An array operand is passed as a pointer to its fields.
    Extern(Callee),
    /// Task count, then the values that the function takes after the task's number.
    Launch(FuncId),
    /// The grid's three extents and the block's, then the values that the function takes. Queues it as a kernel,
    /// and gives 0 if that fails.
    Kernel(FuncId),
    Device(Device),
    /// Base, byte offset, then its own operands.
    Atomic(Atomic),

    /// An amount of work, which is taken from the thread's budget. If that has run out, the host may interrupt.
    Poll,
    /// Runs its region. A jump to the region leaves it, giving the results.
    Scope,
    /// Condition. Runs its region if true; that region always jumps elsewhere.
    If,
    /// Initial values. A jump to the region starts it again; only a jump further out ends it.
    Loop,
    /// `rank` extents, none negative, then initial values. The region takes the indices, last one fastest, and the
    /// carried values; a jump to it ends an iteration. The results are the final carried values.
    For {
        rank: u8,
        schedule: Schedule,
    },
}

impl OpKind {
    /// The functions that it may run.
    pub fn callees(&self) -> impl Iterator<Item = FuncId> {
        let (called, forms) = match self {
            OpKind::Call(callee) | OpKind::Launch(callee) => (Some(*callee), None),
            OpKind::Library(operation) => (None, Some(operation.funcs())),
            _ => (None, None),
        };
        called.into_iter().chain(forms.into_iter().flatten())
    }

    pub const OWNER: OpKind = OpKind::Field(0);
    pub const DATA: OpKind = OpKind::Field(1);

    /// The effect of the operation itself, apart from its region.
    pub fn effect(&self) -> Effect {
        use OpKind::*;
        match self {
            Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Unlikely | Math(_) => Effect::Pure,
            Index { check: None, .. } | Splat | Iota | Shuffle(_) | Reduce(_) => Effect::Pure,
            Assemble | Field(_) | View(_) | Restride | Offset | Slot(_) | Symbol(_) => Effect::Pure,
            Index { check: Some(_), .. } | Check(_) => Effect::Raises,
            Alloc { .. } | Allocate { .. } | Stack(_) | Load | Read | Map { .. } | Scope | If | Loop | For { .. } => {
                Effect::Reads
            }
            Store | Write | Fill { .. } | Call(_) | Library(_) | Launch(_) | Kernel(_) | Atomic(_) | Poll | Keep => {
                Effect::Writes
            }
            Device(device) => device.effect(),
            Extern(callee) => callee.effect(),
        }
    }

    /// Whether it may drop the last reference to an object.
    pub fn may_free(&self) -> bool {
        use OpKind::*;
        match self {
            Extern(callee) => callee.may_free(),
            Call(_) | Launch(_) | Library(_) => true,
            Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Unlikely | Math(_) | Index { .. } => false,
            Check(_) | Splat | Iota | Shuffle(_) | Reduce(_) => false,
            Alloc { .. } | Assemble | Field(_) | View(_) | Restride => false,
            Load | Store | Map { .. } | Fill { .. } | Offset | Read | Write | Allocate { .. } | Stack(_) => false,
            Slot(_) | Symbol(_) | Keep | Kernel(_) | Device(_) | Atomic(_) | Poll => false,
            Scope | If | Loop | For { .. } => false,
        }
    }

    /// Whether its `Object` results are new references, which the function must release.
    pub fn gives_references(&self) -> bool {
        use OpKind::*;
        match self {
            Call(_) | Extern(_) | Library(_) => true,
            // Its slot holds the reference.
            Allocate { .. } => false,
            Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Unlikely | Math(_) | Index { .. } => false,
            Check(_) | Splat | Iota | Shuffle(_) | Reduce(_) => false,
            Alloc { .. } | Assemble | Field(_) | View(_) | Restride => false,
            Load | Store | Map { .. } | Fill { .. } | Offset | Read | Write | Stack(_) | Slot(_) | Symbol(_) => false,
            Keep | Launch(_) | Kernel(_) | Device(_) | Atomic(_) | Poll | Scope | If | Loop | For { .. } => false,
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, OpKind::Loop | OpKind::For { .. } | OpKind::Map { .. } | OpKind::Fill { .. })
    }

    /// A rough count of machine instructions, for deciding what to duplicate or speculate.
    pub fn cost(&self) -> u32 {
        use self::Binary::{FDiv, SDiv, SRem, UDiv, URem};
        match self {
            OpKind::Math(_) => 30,
            OpKind::Call(_) | OpKind::Extern(..) | OpKind::Launch(_) | OpKind::Alloc { .. } => 20,
            OpKind::Binary(FDiv | SDiv | SRem | UDiv | URem, _) | OpKind::Unary(Unary::Sqrt) => 8,
            OpKind::Field(_) | OpKind::View(_) | OpKind::Scope | OpKind::Library(_) => 0,
            kind if kind.is_loop() => 20,
            _ => 1,
        }
    }
}
