//! The thread pool. It runs one job at a time. A caller that finds it busy, as a nested loop does, runs its chunks
//! itself, and asks again after each.

mod host_lock;
mod job;
mod ranges;
mod settings;
mod team;
mod worker;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Mutex, PoisonError};

use crate::Context;
pub use host_lock::{ask_for_host_lock, set_host_lock, with_jobs_unlocked};
use job::Job;
pub use settings::{
    ThreadCountError, max_threads, oxjit_get_num_threads, oxjit_get_thread_id, oxjit_set_num_threads, set_max_threads,
    set_thread_count, thread_count, thread_id,
};
use team::Team;
pub(crate) use team::is_busy;

symbols!(oxjit_parallel, oxjit_get_num_threads, oxjit_set_num_threads, oxjit_get_thread_id);

/// Runs one chunk of a parallel loop, and returns zero or the status of its failure.
pub type Body = unsafe extern "C" fn(context: *mut Context, env: *const u8, chunk: i64) -> u32;

/// Runs `body` for each chunk in `0..chunks`, on the calling thread and the pool's.
///
/// When a chunk fails, higher chunks that have not begun are cancelled and all lower ones still run. The status,
/// `site` and `values` are those of the lowest chunk that fails, so they do not depend on the number of threads.
///
/// # Safety
/// `context` must be the calling thread's, and `body` must be safe to call with `env` from several threads at once.
pub unsafe extern "C" fn oxjit_parallel(context: *mut Context, body: Body, env: *const u8, chunks: i64) -> u32 {
    // SAFETY: the caller vouches for all three.
    unsafe { run(&mut *context, body, env, body as usize, chunks.max(0) as usize) }
}

/// Calls `body` for each chunk in `0..chunks`, on the calling thread and the pool's. If chunks panic, the lowest
/// one's panic continues in the caller.
#[track_caller]
pub fn parallel(chunks: usize, body: &(dyn Fn(usize) + Sync)) {
    struct Env<'a> {
        body: &'a (dyn Fn(usize) + Sync),
        panics: Mutex<Vec<(i64, Box<dyn Any + Send>)>>,
    }

    unsafe extern "C" fn call(_: *mut Context, env: *const u8, chunk: i64) -> u32 {
        // SAFETY: `parallel` passes its `Env`, which outlives every chunk.
        let env = unsafe { &*env.cast::<Env>() };
        let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (env.body)(chunk as usize))) else { return 0 };
        env.panics.lock().unwrap_or_else(PoisonError::into_inner).push((chunk, payload));
        1
    }

    let env = Env { body, panics: Mutex::default() };
    let origin = std::ptr::from_ref(Location::caller()).addr();
    // SAFETY: `call` expects an `Env`, which is `Sync`.
    crate::charged_to_caller(|| unsafe { run(&mut Context::new(), call, (&raw const env).cast(), origin, chunks) });
    let panics = env.panics.into_inner().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, payload)) = panics.into_iter().min_by_key(|&(chunk, _)| chunk) {
        panic::resume_unwind(payload);
    }
}

/// # Safety
/// As for [`oxjit_parallel`].
unsafe fn run(context: &mut Context, body: Body, env: *const u8, origin: usize, chunks: usize) -> u32 {
    let threads = thread_count();
    let (mut first, is_compiled) = (0, origin == body as usize);
    while first < chunks {
        let count = (chunks - first).min(ranges::MAX_CHUNKS);
        let lease = if count > 1 && threads > 1 { Team::lease() } else { None };
        // SAFETY: the caller vouches for the body.
        let (status, ran) = unsafe {
            match lease {
                Some(lease) => {
                    let job = Job { body, env, origin, first, count, threads, is_compiled };
                    (lease.run(context, job), count)
                }
                None => (body(context, env, first as i64), 1),
            }
        };
        if status != 0 {
            return status;
        }
        first += ran;
    }
    0
}
