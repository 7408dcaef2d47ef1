//! What only a kernel can do, as one thread of a grid of blocks. Each variant's comment gives its operands in order.

use crate::Effect;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    Thread(u8),
    Block(u8),
    BlockSize(u8),
    GridSize(u8),
    Lane,
    DynamicSharedBytes,
}

/// A barrier, or a warp's collective operation: threads wait there for each other. All operands and the result
/// are 64-bit integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// Of the block's live threads.
    Barrier,
    /// A flag. Gives how many threads set it.
    BarrierCount,
    /// A mask of the lanes that meet, as for all that follow.
    Warp,
    /// Mask, flag. Gives a bit for each lane that set it.
    Ballot,
    /// Mask, 32-bit value, lane. Gives that lane's value.
    Shuffle,
    /// Mask, value. Gives a bit for each lane that has the same.
    Match,
    /// Waits for nobody. Gives a bit for each lane that is here now.
    Active,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FenceScope {
    Block,
    Device,
    System,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    Register(Register),
    /// The address of the block's memory for the declaration with this number, of this many bytes.
    Shared(usize, u32),
    /// The address of the memory whose size the launch gives.
    DynamicShared,
    /// A pointer, which it gives back. That is a multiple of `alignment`, and if `is_read_only`, nothing that is read
    /// through it changes while the kernel runs.
    Promise {
        alignment: u8,
        is_read_only: bool,
    },
    Collective(Collective),
    Fence(FenceScope),
    /// Nanoseconds.
    Sleep,
    /// The 64-bit values for this `printf` format.
    Print(Arc<str>),
}

/// An indivisible update of memory, which gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    FAdd,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    /// Counts up, and starts from 0 again after the operand.
    Increment,
    /// Counts down, and starts from the operand again after 0.
    Decrement,
    Exchange,
    /// Stores its first operand if the old value equals its second.
    CompareAndSwap,
    /// Takes no operand and changes nothing, but sees what other threads have stored.
    Load,
}

impl Register {
    pub const MAX_THREADS: i64 = 1024;
    pub const WARP_SIZE: i64 = 32;

    /// The least and greatest value that any launch gives it.
    pub fn range(self) -> (i64, i64) {
        match self {
            Register::Thread(_) => (0, Register::MAX_THREADS - 1),
            Register::BlockSize(_) => (1, Register::MAX_THREADS),
            Register::Lane => (0, Register::WARP_SIZE - 1),
            Register::GridSize(_) => (1, i32::MAX.into()),
            Register::Block(_) | Register::DynamicSharedBytes => (0, i32::MAX.into()),
        }
    }
}

impl Device {
    /// What every GPU allows a kernel to declare.
    pub const MAX_SHARED_BYTES: u32 = 48 << 10;

    pub fn effect(&self) -> Effect {
        match self {
            Device::Register(_) | Device::Shared(..) | Device::DynamicShared | Device::Promise { .. } => Effect::Pure,
            _ => Effect::Writes,
        }
    }
}
