//! Counts of allocations, for tests of fusion and of leaks.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::Padded;

/// Totals over all threads. Reusing a slot's buffer is not an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    /// Objects made so far.
    pub allocations: u64,
    /// Objects not yet freed.
    pub live: u64,
}

struct Counters {
    allocations: AtomicU64,
    frees: AtomicU64,
}

/// Threads count in different stripes, so that allocating in a parallel loop shares no cache line.
static STRIPES: [Padded<Counters>; 64] =
    [const { Padded(Counters { allocations: AtomicU64::new(0), frees: AtomicU64::new(0) }) }; 64];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static STRIPE: Cell<Option<&'static Counters>> = const { Cell::new(None) };
}

fn counters() -> &'static Counters {
    STRIPE.get().unwrap_or_else(|| {
        let counters = &*STRIPES[THREADS_SEEN.fetch_add(1, Ordering::Relaxed) % STRIPES.len()];
        STRIPE.set(Some(counters));
        counters
    })
}

pub(super) fn count_allocation() {
    counters().allocations.fetch_add(1, Ordering::Relaxed);
}

pub(super) fn count_free() {
    counters().frees.fetch_add(1, Ordering::Release);
}

/// Exact while no other thread allocates or frees.
pub fn statistics() -> Statistics {
    // Frees are read first, so that each one's allocation is counted too.
    let frees: u64 = STRIPES.iter().map(|stripe| stripe.frees.load(Ordering::Acquire)).sum();
    let allocations: u64 = STRIPES.iter().map(|stripe| stripe.allocations.load(Ordering::Relaxed)).sum();
    Statistics { allocations, live: allocations - frees }
}
