//! Each thread's generators, and their seeding.

use crate::twister::Twister;
use oxjit_runtime::ArrayFields;
use std::cell::UnsafeCell;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

oxjit_runtime::symbols!(oxjit_numpy_seed, oxjit_numpy_seed_by_array, oxjit_python_seed, oxjit_random_forget_seed);

#[derive(Clone, Copy)]
pub enum Stream {
    NumPy,
    Python,
}

thread_local! {
    static STATES: [UnsafeCell<Twister>; 2] = const { [const { UnsafeCell::new(Twister::UNSEEDED) }; 2] };
}

/// `draw` must not call this again.
#[inline(always)]
pub fn with_state<R>(stream: Stream, draw: impl FnOnce(&mut Twister) -> R) -> R {
    let state = STATES.with(|states| states[stream as usize].get());
    // SAFETY: the state lasts as long as this thread, which alone can reach it, and holds no other reference to it.
    draw(unsafe { &mut *state })
}

/// A key that differs between calls, threads and processes.
pub fn entropy() -> [u32; 8] {
    renew_after_fork();
    // The hasher's keys come from the system. A forked child inherits them, but not the process's id.
    let (hasher, context) = (RandomState::new(), (std::process::id(), SystemTime::now()));
    std::array::from_fn(|at| hasher.hash_one((at, context)) as u32)
}

/// Otherwise every child would repeat its parent's numbers. Racing threads may each set the handler, which is harmless.
fn renew_after_fork() {
    static HANDLER_IS_SET: AtomicBool = AtomicBool::new(false);

    extern "C" fn in_child() {
        oxjit_random_forget_seed(false);
        oxjit_random_forget_seed(true);
    }

    if !HANDLER_IS_SET.load(Relaxed) {
        // SAFETY: the handler only overwrites the states of the child's one thread.
        HANDLER_IS_SET.store(unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0, Relaxed);
    }
}

extern "C" fn oxjit_random_forget_seed(of_python: bool) {
    with_state(if of_python { Stream::Python } else { Stream::NumPy }, |state| *state = Twister::UNSEEDED);
}

extern "C" fn oxjit_numpy_seed(seed: u64) {
    renew_after_fork();
    with_state(Stream::NumPy, |state| state.seed(seed as u32));
}

/// # Safety
/// `key` must be a new uint32 vector that is not empty.
unsafe extern "C" fn oxjit_numpy_seed_by_array(key: *const ArrayFields) {
    renew_after_fork();
    // SAFETY: the caller vouches for the vector.
    let key = unsafe { std::slice::from_raw_parts((*key).data.cast(), ArrayFields::geometry(key, 1).0[0] as usize) };
    with_state(Stream::NumPy, |state| state.seed_by_array(key));
}

extern "C" fn oxjit_python_seed(magnitude: u64) {
    renew_after_fork();
    let key = [magnitude as u32, (magnitude >> 32) as u32];
    with_state(Stream::Python, |state| state.seed_by_array(&key[..if key[1] == 0 { 1 } else { 2 }]));
}
