//! What the race check of a kernel on the CPU keeps of an access: one word, in which later rounds are greater.
//!
//! From the highest bits down it has the block, the round, the thread and the source line. A round is one run of a
//! block's threads from a collective to the next. No access has the stamp 0.

pub const LINE_BITS: u32 = 16;
/// The highest of the line's bits says that the access was atomic.
pub const ATOMIC: u64 = 1 << (LINE_BITS - 1);
pub const THREAD_SHIFT: u32 = LINE_BITS;
pub const ROUND_SHIFT: u32 = THREAD_SHIFT + 10;
pub const BLOCK_SHIFT: u32 = ROUND_SHIFT + 16;
/// Rounds are not counted past this one, and so no race is found there.
pub const LAST_ROUND: u64 = (1 << (BLOCK_SHIFT - ROUND_SHIFT)) - 1;
/// Each place has the stamp of its last store, and then that of a load.
pub const CELL_SHIFT: u32 = 4;
/// What is told of a race: each thread's place in its block and its block's in the grid, and the other's line.
pub const REPORT_WORDS: usize = 13;
