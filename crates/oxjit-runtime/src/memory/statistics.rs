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

/// The first threads have a stripe each, and so count without atomic additions. All later ones share the last.
static STRIPES: [Padded<Counters>; 256] =
    [const { Padded(Counters { allocations: AtomicU64::new(0), frees: AtomicU64::new(0) }) }; 256];
static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static NUMBER: Cell<Option<usize>> = const { Cell::new(None) };
}

#[inline]
fn count(counter: impl Fn(&Counters) -> &AtomicU64) {
    let number = NUMBER.get().unwrap_or_else(|| {
        let number = THREADS_SEEN.fetch_add(1, Ordering::Relaxed);
        NUMBER.set(Some(number));
        number
    });
    let [own @ .., shared] = &STRIPES;
    match own.get(number).map(|stripe| counter(stripe)) {
        Some(own) => own.store(own.load(Ordering::Relaxed) + 1, Ordering::Release),
        None => _ = counter(shared).fetch_add(1, Ordering::Release),
    }
}

pub(super) fn count_allocation() {
    count(|counters| &counters.allocations);
}

pub(super) fn count_free() {
    count(|counters| &counters.frees);
}

/// Exact while no other thread allocates or frees.
pub fn statistics() -> Statistics {
    // Frees are read first, so that each one's allocation is counted too.
    let frees: u64 = STRIPES.iter().map(|stripe| stripe.frees.load(Ordering::Acquire)).sum();
    let allocations: u64 = STRIPES.iter().map(|stripe| stripe.allocations.load(Ordering::Relaxed)).sum();
    Statistics { allocations, live: allocations - frees }
}
