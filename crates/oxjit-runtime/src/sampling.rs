//! Lets a sampling profiler charge a routine's time to its caller, where a backtrace could not: on the pool's threads,
//! and in assembly that has no unwind tables.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The profiler counts them here.
pub static SAMPLES_TAKEN: AtomicUsize = AtomicUsize::new(0);
static CHARGE: OnceLock<fn(Range<usize>)> = OnceLock::new();

/// `charge` is called as a routine ends, on its caller's stack, with the samples that were taken meanwhile.
pub fn set_sample_listener(charge: fn(Range<usize>)) {
    CHARGE.get_or_init(|| charge);
}

#[inline]
pub fn charged_to_caller<T>(routine: impl FnOnce() -> T) -> T {
    let first = SAMPLES_TAKEN.load(Relaxed);
    let outcome = routine();
    let samples = first..SAMPLES_TAKEN.load(Relaxed);
    if !samples.is_empty() {
        CHARGE.get().inspect(|charge| charge(samples));
    }
    outcome
}
