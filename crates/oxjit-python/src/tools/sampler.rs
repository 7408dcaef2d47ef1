//! Samples where the process spends its processor time, on every thread.
//!
//! Compiled code has no unwind tables. So a backtrace ends at its innermost frame, even from a routine that it called.

use oxjit_runtime::SAMPLES_TAKEN;
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Later samples are dropped. At one in a millisecond, this is over an hour.
const MAX_SAMPLES: usize = 1 << 22;
const MAX_FRAMES: usize = 128;
/// The handler's own, the kernel's, and the one that was interrupted.
const FIRST_FRAMES: usize = 3;

static SAMPLES: [AtomicUsize; MAX_SAMPLES] = [const { AtomicUsize::new(0) }; MAX_SAMPLES];
/// For each, the caller of a routine that was running then on some thread.
static CALLERS: [AtomicUsize; MAX_SAMPLES] = [const { AtomicUsize::new(0) }; MAX_SAMPLES];
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn outermost_address() -> usize {
    let mut frames: [*mut c_void; MAX_FRAMES] = [null_mut(); MAX_FRAMES];
    // SAFETY: there is room for this many, and the unwinder has been loaded, so it allocates nothing.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) } as usize;
    // A return address is just past its call.
    frames[..count].last().map_or(0, |last| last.addr().saturating_sub((count > FIRST_FRAMES).into()))
}

extern "C" fn sample(_signal: c_int) {
    let at = SAMPLES_TAKEN.fetch_add(1, Relaxed);
    if let Some(slot) = SAMPLES.get(at) {
        CALLERS[at].store(0, Relaxed);
        slot.store(outermost_address(), Relaxed);
    }
}

fn charge(samples: std::ops::Range<usize>) {
    let caller = outermost_address();
    CALLERS.iter().take(samples.end).skip(samples.start).for_each(|slot| slot.store(caller, Relaxed));
}

fn set_timer(microseconds: i64) -> PyResult<()> {
    let period = libc::timeval { tv_sec: microseconds / 1_000_000, tv_usec: microseconds % 1_000_000 };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: the old value is not asked for.
    let status = unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, null_mut()) };
    if status == 0 { Ok(()) } else { Err(PyOSError::new_err(std::io::Error::last_os_error().to_string())) }
}

/// The handler stays afterwards, since a signal that is still on its way would otherwise end the process.
#[pyfunction]
pub fn start_sampling(microseconds: i64) -> PyResult<()> {
    let handler = sample as *const () as usize;
    // SAFETY: zeros are a valid action, and the handler does only what a handler may.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPROF, null_mut(), &mut action);
        if ![libc::SIG_DFL, libc::SIG_IGN, handler].contains(&action.sa_sigaction) || IS_RUNNING.swap(true, Relaxed) {
            return Err(PyRuntimeError::new_err("another sampling profiler is running, and has the signal SIGPROF"));
        }
        sample(0);
        SAMPLES_TAKEN.store(0, Relaxed);
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_RESTART);
        libc::sigaction(libc::SIGPROF, &action, null_mut());
    }
    oxjit_runtime::set_sample_listener(charge);
    set_timer(microseconds).inspect_err(|_| IS_RUNNING.store(false, Relaxed))
}

/// An address for each sample, and one to use if that is not in compiled code.
#[pyfunction]
pub fn stop_sampling() -> PyResult<Vec<(usize, usize)>> {
    set_timer(0)?;
    let samples = SAMPLES.iter().zip(&CALLERS).take(SAMPLES_TAKEN.load(Relaxed));
    let samples = samples.map(|(own, caller)| (own.load(Relaxed), caller.load(Relaxed))).collect();
    IS_RUNNING.store(false, Relaxed);
    Ok(samples)
}
