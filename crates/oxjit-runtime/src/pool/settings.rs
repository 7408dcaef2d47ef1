//! How many threads a parallel loop may use, and which of them this one is.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Zero until it is set or first needed.
static MAX_THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_COUNT: Cell<usize> = const { Cell::new(usize::MAX) };
    pub(super) static THREAD_ID: Cell<usize> = const { Cell::new(0) };
}

/// A number of threads that is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadCountError {
    requested: usize,
    most: Option<usize>,
}

impl fmt::Display for ThreadCountError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.most {
            Some(most) => write!(f, "the number of threads must be between 1 and {most}, not {}", self.requested),
            None => write!(f, "the number of threads must be at least 1, not {}", self.requested),
        }
    }
}

impl std::error::Error for ThreadCountError {}

/// The most threads that a loop may use, the caller included. By default, the processors available to this process.
pub fn max_threads() -> usize {
    if MAX_THREADS.load(Ordering::Relaxed) == 0 {
        let available = std::thread::available_parallelism().map_or(1, usize::from);
        // Losing this race leaves the other thread's choice, which is as good.
        let _ = MAX_THREADS.compare_exchange(0, available, Ordering::Relaxed, Ordering::Relaxed);
    }
    MAX_THREADS.load(Ordering::Relaxed)
}

/// Sets [`max_threads`] for loops that start later.
pub fn set_max_threads(count: usize) -> Result<(), ThreadCountError> {
    if count == 0 {
        return Err(ThreadCountError { requested: count, most: None });
    }
    MAX_THREADS.store(count, Ordering::Relaxed);
    Ok(())
}

/// How many threads the calling thread's loops use. The chunks of a loop see the count of the thread that began it.
pub fn thread_count() -> usize {
    THREAD_COUNT.get().min(max_threads())
}

/// Sets [`thread_count`] for the calling thread alone.
pub fn set_thread_count(count: usize) -> Result<(), ThreadCountError> {
    let most = max_threads();
    if !(1..=most).contains(&count) {
        return Err(ThreadCountError { requested: count, most: Some(most) });
    }
    THREAD_COUNT.set(count);
    Ok(())
}

/// Runs `work` with this thread count, and then restores the thread's own.
pub(super) fn with_thread_count<T>(count: usize, work: impl FnOnce() -> T) -> T {
    let own = THREAD_COUNT.replace(count);
    let result = work();
    THREAD_COUNT.set(own);
    result
}

/// A number below the loop's thread count that no other thread in the loop has. Zero outside the pool's threads.
pub fn thread_id() -> usize {
    THREAD_ID.get()
}

pub extern "C" fn oxjit_get_num_threads() -> i64 {
    thread_count() as i64
}

/// Returns `count`, or zero if it is out of range.
pub extern "C" fn oxjit_set_num_threads(count: i64) -> i64 {
    if usize::try_from(count).is_ok_and(|count| set_thread_count(count).is_ok()) { count } else { 0 }
}

pub extern "C" fn oxjit_get_thread_id() -> i64 {
    thread_id() as i64
}
