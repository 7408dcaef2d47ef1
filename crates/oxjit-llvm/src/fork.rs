//! Holds `fork` back while any thread is inside LLVM, whose locks would otherwise stay locked in the child.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

static THREADS_INSIDE: AtomicUsize = AtomicUsize::new(0);
static FORKS_WAITING: AtomicUsize = AtomicUsize::new(0);
static HANDLERS_ARE_SET: AtomicBool = AtomicBool::new(false);

/// Its holder must not take a second, nor wait for anything that a forking thread may have, such as Python's GIL.
pub(crate) struct NoFork(());

impl NoFork {
    pub fn enter() -> Self {
        set_fork_handlers();
        loop {
            THREADS_INSIDE.fetch_add(1, SeqCst);
            let guard = Self(());
            if FORKS_WAITING.load(SeqCst) == 0 {
                return guard;
            }
            drop(guard);
            wait_for_zero(&FORKS_WAITING);
        }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        THREADS_INSIDE.fetch_sub(1, SeqCst);
    }
}

fn wait_for_zero(count: &AtomicUsize) {
    while count.load(SeqCst) != 0 {
        thread::sleep(Duration::from_micros(100));
    }
}

/// A fork that has already begun runs no handler that is set now, so call this before another thread can fork.
///
/// A `Once` could itself be caught half done by a fork. Racing threads may each set the handlers, which is harmless.
pub fn set_fork_handlers() {
    extern "C" fn before() {
        FORKS_WAITING.fetch_add(1, SeqCst);
        wait_for_zero(&THREADS_INSIDE);
    }
    extern "C" fn in_parent() {
        FORKS_WAITING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKS_WAITING.store(0, SeqCst);
        THREADS_INSIDE.store(0, SeqCst);
    }

    if !HANDLERS_ARE_SET.load(SeqCst) {
        // SAFETY: the handlers only use atomics and sleep.
        let status = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        HANDLERS_ARE_SET.store(status == 0, SeqCst);
    }
}
