//! Stopping compiled code from outside. Only the process's main thread asks the host, as only that runs Python's
//! signal handlers. If it is leading a threaded loop, the pool's threads follow it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::Context;

symbols!(oxjit_poll);

/// Asking may mean waiting for Python's lock, so it is done no more often than a person would notice.
pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

static SHOULD_STOP: OnceLock<fn() -> bool> = OnceLock::new();
/// The pool's current job is to end as soon as it can.
static JOB_IS_ABANDONED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Alone,
    Leader,
    Worker,
}

thread_local! {
    pub(crate) static ROLE: Cell<Role> = const { Cell::new(Role::Alone) };
    static LAST_ASKED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Has long-running code call `should_stop` now and then. If it says so, the code fails at [`Context::INTERRUPTED`].
pub fn set_interrupt_check(should_stop: fn() -> bool) {
    SHOULD_STOP.get_or_init(|| should_stop);
}

pub(crate) fn job_is_abandoned() -> bool {
    JOB_IS_ABANDONED.load(Ordering::Relaxed)
}

/// Runs a job as the pool's leader, and tells whether it was abandoned.
pub(crate) fn lead(job: impl FnOnce()) -> bool {
    // A fork may have left this set.
    JOB_IS_ABANDONED.store(false, Ordering::Relaxed);
    let role = ROLE.replace(Role::Leader);
    job();
    ROLE.set(role);
    job_is_abandoned()
}

/// Whether the host wants the code that this thread is running to stop.
pub fn should_stop() -> bool {
    let role = ROLE.get();
    if role != Role::Alone && job_is_abandoned() {
        return true;
    }
    if role == Role::Worker || LAST_ASKED.get().is_some_and(|last| last.elapsed() < INTERVAL) {
        return false;
    }
    let stops = crate::linux::is_main_thread() && SHOULD_STOP.get().is_some_and(|should_stop| should_stop());
    LAST_ASKED.set(Some(Instant::now()));
    if stops && role == Role::Leader {
        JOB_IS_ABANDONED.store(true, Ordering::Relaxed);
    }
    stops
}

/// # Safety
/// The context must be the calling thread's.
unsafe extern "C" fn oxjit_poll(context: *mut Context) -> u32 {
    // SAFETY: no other thread uses it.
    let context = unsafe { &mut *context };
    context.budget = Context::BUDGET;
    let stops = should_stop();
    if stops {
        context.site = Context::INTERRUPTED;
    }
    stops.into()
}
