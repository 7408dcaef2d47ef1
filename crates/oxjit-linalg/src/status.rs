//! How a routine ends, and how its parts are spread over the pool.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use oxjit_runtime::{charged_to_caller, parallel, thread_count};

/// The library's `_precompiled.py` turns each number into an exception.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    OutOfMemory = 1,
    NotFinite = 2,
    Singular = 3,
    NotPositiveDefinite = 4,
    NoConvergence = 5,
    ComplexEigenvalues = 6,
    Panic = 7,
}

pub type Outcome = Result<(), Failure>;
/// Zero, or a [`Failure`].
pub type Status = i64;

/// Roughly how many multiplications make it worth waking another thread.
const WORK_PER_THREAD: usize = 1 << 19;

pub fn status_of(routine: impl FnOnce() -> Outcome) -> Status {
    match charged_to_caller(|| panic::catch_unwind(AssertUnwindSafe(routine))).unwrap_or(Err(Failure::Panic)) {
        Ok(()) => 0,
        Err(failure) => failure as Status,
    }
}

/// The work of a product of these extents.
pub fn work(extents: [usize; 3]) -> usize {
    extents.into_iter().fold(1, usize::saturating_mul)
}

/// Calls `body` on ranges that cover `0..count`, on as many threads as the total work deserves.
#[inline]
pub fn in_ranges(
    count: usize,
    total_work: usize,
    body: &(dyn Fn(std::ops::Range<usize>) -> Outcome + Sync),
) -> Outcome {
    let wanted = count.min(total_work / WORK_PER_THREAD);
    if wanted < 2 { body(0..count) } else { on_threads(count, wanted.min(thread_count()), body) }
}

fn on_threads(count: usize, chunks: usize, body: &(dyn Fn(std::ops::Range<usize>) -> Outcome + Sync)) -> Outcome {
    let outcomes: Vec<OnceLock<Outcome>> = vec![OnceLock::new(); chunks];
    let length = count.div_ceil(chunks);
    parallel(chunks, &|chunk| {
        outcomes[chunk].get_or_init(|| body((chunk * length).min(count)..((chunk + 1) * length).min(count)));
    });
    outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
}
