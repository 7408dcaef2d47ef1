//! Which of its marks instrumented code has passed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

symbols!(oxjit_cover);

pub const MAX_MARKS: usize = 1 << 20;

static PASSED: [AtomicBool; MAX_MARKS] = [const { AtomicBool::new(false) }; MAX_MARKS];
/// No later mark has ever been passed.
static HIGHEST: AtomicUsize = AtomicUsize::new(0);
static IS_AWAITED: AtomicBool = AtomicBool::new(false);
static LISTENER: OnceLock<fn() -> bool> = OnceLock::new();

/// It is called, on any thread, when there is something to take. It says whether it will.
pub fn set_coverage_listener(listener: fn() -> bool) {
    LISTENER.get_or_init(|| listener);
}

/// The marks that have been passed since this was last called.
pub fn take_covered() -> Vec<usize> {
    IS_AWAITED.store(false, Ordering::SeqCst);
    let take = |&mark: &usize| PASSED[mark].load(Ordering::SeqCst) && PASSED[mark].swap(false, Ordering::SeqCst);
    (0..=HIGHEST.load(Ordering::SeqCst)).filter(take).collect()
}

extern "C" fn oxjit_cover(mark: i64) {
    let Some(passed) = PASSED.get(mark as usize).filter(|passed| !passed.load(Ordering::Relaxed)) else { return };
    HIGHEST.fetch_max(mark as usize, Ordering::SeqCst);
    passed.store(true, Ordering::SeqCst);
    if !IS_AWAITED.swap(true, Ordering::SeqCst) && !LISTENER.get().is_some_and(|listener| listener()) {
        IS_AWAITED.store(false, Ordering::SeqCst);
    }
}
