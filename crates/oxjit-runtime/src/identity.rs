//! The numbers that tell instances apart.

use oxjit_abi::IDENTITY_BLOCK;
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering};

symbols!(oxjit_identity, oxjit_identities);

/// A thread takes this many at once, so that threads seldom meet at the counter.
const THREADS_SHARE: i64 = IDENTITY_BLOCK << 12;

static UNCLAIMED: AtomicI64 = AtomicI64::new(THREADS_SHARE);

thread_local! {
    static NEXT: Cell<i64> = const { Cell::new(0) };
}

/// The first of a block that nobody else has.
extern "C" fn oxjit_identities() -> i64 {
    let next = NEXT.get();
    let first = if next % THREADS_SHARE == 0 { UNCLAIMED.fetch_add(THREADS_SHARE, Ordering::Relaxed) } else { next };
    NEXT.set(first.wrapping_add(IDENTITY_BLOCK));
    first
}

/// Generated code does this itself.
extern "C" fn oxjit_identity() -> i64 {
    oxjit_identities()
}
