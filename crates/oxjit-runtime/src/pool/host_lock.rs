//! The host's lock, such as Python's GIL, during a job. The job's caller keeps it unless a worker asks for it. It then
//! lets go when its chunk ends, until the job does.

use std::cell::Cell;
use std::sync::OnceLock;

use super::team::Team;
use crate::interrupt::{ROLE, Role};

/// Runs the work without the lock, whether or not this thread has it.
pub type Unlocked = fn(&mut dyn FnMut());

static UNLOCKED: OnceLock<Unlocked> = OnceLock::new();

thread_local! {
    static IS_WANTED_FROM_START: Cell<bool> = const { Cell::new(false) };
}

/// Tells the pool how to let go of the host's lock.
pub fn set_host_lock(unlocked: Unlocked) {
    UNLOCKED.get_or_init(|| unlocked);
}

/// Any thread calls this before it waits for the host's lock.
pub fn ask_for_host_lock() {
    if ROLE.get() == Role::Worker
        && let Some(team) = Team::current()
    {
        team.progress.ask_for_host_lock();
    }
}

/// Runs work whose chunks may wait for the host's lock without asking, as foreign code does.
pub fn with_jobs_unlocked<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_WANTED_FROM_START.replace(true);
    let result = work();
    IS_WANTED_FROM_START.set(outer);
    result
}

pub(super) fn is_wanted_from_start() -> bool {
    IS_WANTED_FROM_START.get()
}

#[cold]
pub(super) fn unlocked(work: &mut dyn FnMut()) {
    match UNLOCKED.get() {
        Some(unlocked) => unlocked(work),
        None => work(),
    }
}
