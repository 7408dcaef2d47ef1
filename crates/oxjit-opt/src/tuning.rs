//! The thresholds and cost figures of the passes, in the order of the pipeline.
//!
//! They decide what pays, never what is legal. Those for threads and GPUs also fix how a reduction is grouped, so
//! changing one changes the last bits of float sums. A limit that an algorithm needs in order to be right, or that
//! bounds an analysis's own work, stays beside that code.
//!
//! A *cost* is in the units of [`oxjit_ir::OpKind::cost`], which are roughly machine instructions.

// Inlining

/// The cost of the largest function, with its own callees, that is copied into more than one caller.
pub const MAX_INLINED_COST: u32 = 400;
/// The same for a call in a `prange`, whose iterations can be told apart only where their stores are in sight.
pub const MAX_INLINED_COST_IN_PRANGE: u32 = 20_000;
/// A function with more operations than this once inlined is refused, since compiling it would seem to hang.
pub const MAX_INLINED_OPS: u32 = 1_000_000;
/// A cheaper backward loop gains less by being vectorised than it loses by staging its additions to a column.
pub const MIN_COST_TO_DEFER_COLUMNS: u32 = 40;
/// A tape that is shorter grows eightfold, and a longer one twofold.
pub const SMALL_TAPE_SLOTS: i64 = 1 << 21;
/// A segment of a checkpointed loop keeps at least this many snapshots' worth, so that taking one costs little.
pub const MIN_SEGMENT_SNAPSHOTS: i64 = 4;

/// A loop that keeps more for its gradient is checkpointed. Tests set it, so that small loops are.
pub fn segment_bytes() -> i64 {
    std::env::var("OXJIT_SEGMENT_BYTES").ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(32 << 20)
}

// Fusion

/// An element that costs no more than this is computed again rather than stored.
pub const MAX_RECOMPUTED_COST: u32 = 8;
/// Fusing two readers into one loop can leave a temporary with a single read, so fusion repeats.
pub const MAX_FUSION_ROUNDS: usize = 12;
/// More accumulators than this in a merged loop would not stay in registers.
pub const MAX_MERGED_ACCUMULATORS: usize = 6;
/// How many operations after a reduction are searched for another, which keeps the search linear.
pub const MAX_MERGE_DISTANCE: usize = 64;

// Independence

/// In a cheaper iteration with no loop, listing what each iteration touches would cost more than threads could save.
pub const MIN_COST_TO_INSPECT: u32 = 40;
/// An iteration with no loop or call that costs less than this is too little for a task with a random stream.
pub const MIN_COST_FOR_OWN_TASK: u32 = 200;
/// A task of such iterations has at least 2 to this power of them, to pay for setting its stream up.
pub const MIN_CHEAP_TASK_LOG: i64 = 12;
/// Each private copy of an array must be cleared and combined, which limits how many are worth having.
pub const MAX_PRIVATE_COPIES: i64 = 32;
/// The copies of one array together hold no more elements than this, which bounds the memory that they add.
pub const MAX_PRIVATE_ELEMENTS: i64 = 1 << 23;
/// Copies start this many bytes apart or more, so that they share no cache line.
pub const PRIVATE_COPY_SPACING: i64 = 128;

// Arrays on the stack

/// Larger arrays would crowd the frames of recursive functions.
pub const MAX_STACKED_BYTES: i64 = 1 << 10;
/// The local memory that a GPU allows one thread.
pub const MAX_LOCAL_BYTES: i64 = 512 << 10;

// Specialisation and tiling

/// Red, green and blue.
pub const LIKELY_CHANNELS: i64 = 3;
/// A more expensive body hides the cost of a short loop, and would be slow to compile twice.
pub const MAX_SPECIALISED_COST: u32 = 300;
/// A step of a tiled sweep does about this many elements: enough to hide what starting it costs, and few enough for
/// their cache lines to stay in the first level.
pub const SWEEP_TILE_ELEMENTS: i64 = 64;
/// Each test for an empty inner loop costs a copy of the nest.
pub const MAX_ZERO_TRIP_TESTS: usize = 3;
/// A block of a transposition reads so few rows of the crossed array that they fit in one set of the cache.
pub const BLOCK_COLUMNS: i64 = 8;
/// It is long enough for those rows to be prefetched.
pub const BLOCK_ROWS: i64 = 256;
pub const CACHE_LINE_BYTES: i64 = 64;
/// Half of a second-level cache.
pub const CACHED_BYTES: i64 = 512 << 10;
/// With two vectors to a row, this many rows of sums leave half of AVX2's registers free.
pub const REGISTER_TILE_ROWS: i64 = 4;
/// The nest is copied for each of those rows, and once more for what is left over.
pub const MAX_REGISTER_TILED_COST: u32 = 120;

// Objects

/// An object with more members than this would not stay in registers.
pub const MAX_REPLACED_MEMBERS: usize = 48;
/// How deep objects inside objects are replaced, at one copy of the function for each level.
pub const MAX_OBJECT_DEPTH: usize = 4;

// Interchange

/// A few arrays of this many values stay in the first-level cache. A power of two.
pub const TILE_WIDTH: i64 = 1024;
/// Threads need more tiles, and so narrower ones. A power of two.
pub const THREADED_TILE_WIDTH: i64 = 256;
/// Inner iterations done for each trip of the carried values through their arrays. A power of two.
pub const TILE_UNROLL_FACTOR: i64 = 4;
/// Beside an inner iteration that costs more, that trip hardly shows.
pub const MAX_TILE_UNROLLED_COST: u32 = 24;
/// An outer loop that is known to be shorter fills no vector, so it is neither interchanged nor vectorised.
pub const MIN_OUTER_ITERATIONS: i64 = 8;

// Threads

/// Enough to balance the load on a large machine, and few enough for their partial results to lie in the frame.
pub const MAX_TASKS: i64 = 128;
/// The least cost that is worth waking a thread for.
pub const MIN_TASK_COST: i64 = 1 << 17;
/// What a `while` loop is taken to run for, to tell whether the loop around it is worth threads.
pub const LIKELY_WHILE_ITERATIONS: i64 = 16;
/// Tasks of a loop with no inner loop start at multiples of this, and so on whole vectors and cache lines.
pub const TASK_ALIGNMENT: i64 = 64;
/// The same for an outer loop that will be vectorised, whose iterations are too long for coarser shares.
pub const OUTER_TASK_ALIGNMENT: i64 = 16;
/// A loop that has no more aligned shares than this may have long iterations, which need threads more than lanes.
pub const MAX_UNALIGNED_SHARES: i64 = 16;

// Linear recurrences

/// The steps of a congruential recurrence that are taken from one value. A power of two.
pub const JUMP_STEPS: i64 = 16;
/// In a more expensive iteration, other work hides the latency of one multiplication.
pub const MAX_JUMPED_COST: u32 = 12;
/// A shift register that runs for longer feeds back more bits than are worth adding up one by one.
pub const MAX_SHIFT_REGISTER_STEPS: i64 = 16;

// Unrolling

/// Enough for colours, coordinates and a window of five.
pub const MAX_UNROLLED_ITERATIONS: i64 = 5;
/// The cost of a whole nest once unrolled, which bounds the growth of the code.
pub const MAX_UNROLLED_COST: u32 = 320;
/// The same two for a loop around a `while` loop, as in sorting a window of three by three.
pub const MAX_UNROLLED_SEARCHES: i64 = 9;
pub const MAX_UNROLLED_SEARCH_COST: u32 = 900;
/// This many chains of additions hide each other's latency, and leave registers to spare. A power of two.
pub const JAM_FACTOR: usize = 4;
/// A more expensive inner loop has work enough to overlap by itself.
pub const MAX_JAMMED_INNER_COST: u32 = 24;
/// The outer body is copied for each jammed iteration.
pub const MAX_JAMMED_COST: u32 = 120;

// Versioning and partitioning

/// In a body that costs more, checks hardly show, and a second copy would slow the compile.
pub const MAX_VERSIONED_COST: u32 = 2500;
/// How far from an end a test still counts as a border's. One further in would leave much of the loop scalar.
pub const MAX_BORDER: u64 = 256;
/// In a longer function the other indices keep their checks, which bounds the time spent on proofs.
pub const MAX_RANGE_PROOFS: usize = 200;

/// The vectoriser's cost model. Its costs are for one iteration, in tenths of an instruction.
pub mod vector {
    use crate::Target;
    use oxjit_ir::Lane;

    pub const INSTRUCTION: u32 = 10;
    /// A branch or an inner loop needs a mask, and a select where its sides join.
    pub const BRANCH: u32 = 3 * INSTRUCTION;
    /// A masked access takes this many times as long as a plain one.
    pub const MASKED_FACTOR: u32 = 3;
    /// One lane of a gather or a scatter: its address, the access, and the move into or out of the vector.
    pub const SCALARISED_ACCESS: u32 = 22;
    /// Lanes this many elements apart, as the channels of a pixel are, take as many vectors and shuffles.
    pub const MAX_SHUFFLED_STEP: i64 = 4;
    /// One lane of a gather or a scatter, with a branch on that lane of the mask.
    pub const SCALARISED_MASKED_ACCESS: u32 = 60;
    /// Moving a lane out of a vector and back, for arithmetic that has no vector instruction.
    pub const LANE_MOVES: u32 = 2 * INSTRUCTION;
    /// Each term of a sum that is added in order waits for the one before.
    pub const ORDERED_SUM_LATENCY: u32 = 80;
    /// The vector loop must cost less than this share of the scalar one, to pay for its tests and its epilogue.
    pub const MAX_COST_PERCENT: u32 = 80;
    /// Wider registers move memory no faster, and on some processors they slow the clock for the code that follows.
    pub const MAX_COPYING_BITS: u32 = 256;
    /// A float sum of no more instructions than this waits for its accumulator, so a step takes four vectors.
    pub const MAX_INTERLEAVED_BY_FOUR: u32 = 10;
    /// Up to this many instructions a step takes two, which hides the latency of a long polynomial.
    pub const MAX_INTERLEAVED_BY_TWO: u32 = 250;
    /// This many accumulators hide each other's latency, with one vector to a step.
    pub const ENOUGH_ACCUMULATORS: usize = 4;
    /// With fewer instructions, finding where an overlapping last step starts costs more than scalar iterations do.
    pub const MIN_OVERLAPPED: u32 = 16;
    /// A cheap loop of this many lanes, inside another, is followed by one of a quarter as many.
    pub const MIN_LANES_FOR_SECOND_LOOP: u8 = 16;
    /// An operation of fewer instructions may as well run in the lanes that have left a divergent loop.
    pub const MIN_MASKED: u32 = 20;

    /// How many other instructions a processor runs in the time that it takes to divide a vector, less those that
    /// replace the division. A loop with more than this for each division is not waiting for the divider.
    pub fn spare_instructions(lane: Lane, target: Target) -> u32 {
        match (target.fma, target.vector_bits, lane) {
            (true, 512, Lane::F64) => 20,
            (true, 512, _) => 10,
            (true, 256, Lane::F64) => 8,
            _ => 0,
        }
    }
}

// Polls for interrupts

/// The iterations of an innermost loop between polls, which make a poll's cost vanish. A power of two.
pub const POLL_PERIOD: i64 = 4096;
/// The same for a loop around short innermost ones. A power of two.
pub const OUTER_POLL_PERIOD: i64 = 256;
/// The work charged for an iteration of an outer loop, besides its inner loops.
pub const OUTER_ITERATION_WORK: i64 = 32;
/// The work charged for a whole period, or for a routine of the runtime, whose length is not known.
pub const PERIOD_WORK: i64 = 1 << 15;
/// An iteration that costs more makes even one walk through a large array slow.
pub const MAX_UNPOLLED_COST: u32 = 120;

/// Function splitting. A *size* is in proportion to the time that LLVM takes, and a scalar instruction has 1.
pub mod splitting {
    pub const VECTOR_SIZE: u64 = 2;
    pub const CALL_SIZE: u64 = 3;
    /// The register allocator's work grows with the branches that a value lives across.
    pub const BRANCH_SIZE: u64 = 4;
    pub const REDUCE_SIZE: u64 = 12;
    pub const LOOP_SIZE: u64 = 24;
    /// A second thread would spend as long on starting as it could save on a function of this size.
    pub const MAX_WHOLE_SIZE: u64 = 160;
    /// A function that compiled code calls is split only where a few more calls could not show.
    pub const MAX_WHOLE_CALLEE_SIZE: u64 = 2000;
    /// A function is huge beyond this, which is more than people write by hand.
    pub const MAX_SIZE_WITH_WHOLE_LOOPS: u64 = 12_000;
    /// Up to this size, LLVM's time still grows in proportion.
    pub const MAX_PIECE_SIZE: u64 = 800;
    /// A branch that cannot be moved is searched for pieces only if it is larger.
    pub const MAX_UNOPENED_SIZE: u64 = 200;
    /// Anything smaller is not worth a call.
    pub const MIN_PIECE_SIZE: u64 = 40;
    /// A piece with no loop must be this long for its call not to show.
    pub const MIN_STRAIGHT_SIZE: u64 = 300;
    /// Pieces are taken out until no more of the function is left, which gives two threads equal work.
    pub const MAX_LEFT_PERCENT: u64 = 60;
    /// To move more of a function as one piece would leave another thread too little.
    pub const MAX_MOVED_PERCENT: u64 = 75;
}

// Buffers

/// An iteration that allocates no more often than this keeps all its buffers, for the next to reuse.
pub const MAX_BUFFERS_KEPT_IN_LOOP: usize = 3;

/// For kernels, and for functions whose arrays are on a GPU.
pub mod gpu {
    /// Unrolling a longer loop would cost more compile time than the driver's own unrolling leaves to gain.
    pub const MAX_UNROLLED_ITERATIONS: i64 = 16;
    pub const MAX_UNROLLED_COST: u32 = 256;
    /// Several blocks of this size fit on a multiprocessor at once. A power of two, and whole warps.
    pub const BLOCK_THREADS: i64 = 256;
    /// The widest access that a thread can make.
    pub const PACKET_BYTES: i64 = 16;
    /// Memory is kept busy only if each thread asks for about this much before it uses any.
    pub const BYTES_IN_FLIGHT: i64 = 32;
    /// How many iterations a thread does side by side: of any short loop, and at most of one that moves packets.
    pub const INTERLEAVED_ITERATIONS: i64 = 4;
    pub const MAX_INTERLEAVED_ITERATIONS: i64 = 16;
    /// The cost of all those copies of a body. A dearer one is bound by arithmetic, not by memory.
    pub const MAX_INTERLEAVED_COST: u32 = 640;
    /// Far more than any GPU runs at once. Past this, each thread does more iterations.
    pub const MAX_BLOCKS: i64 = 1 << 20;
    /// One block combines a partial result from each. With fewer, the last to run would leave a large GPU part idle.
    pub const MAX_REDUCING_BLOCKS: i64 = 4096;
    /// A loop of the host that is this short may fetch an element on each iteration.
    pub const MAX_TRANSFERS: i64 = 16;
    /// About as many as a large GPU runs at once.
    pub const THREADS_WANTED: i64 = 1 << 18;
    /// One thread combines up to this many parts of a split reduction. More take several rounds.
    pub const MAX_PARTS_COMBINED: i64 = 32;
    /// With fewer iterations in each, storing and combining the parts would add a tenth to the memory traffic.
    pub const MIN_ITERATIONS_PER_PART: i64 = 64;
}
