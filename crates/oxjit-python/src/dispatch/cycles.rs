//! The cycles among instances that live in native memory between calls, as those of a jitclass do.

use super::compiled::Compiled;
use crate::gil::{exclusively, with_gil};
use oxjit_runtime::{Sharer, Tracked, with_own_cycles};
use pyo3::prelude::*;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Those that have outlasted the calls that made them. It is locked only with the GIL, so never as Python forks.
static LASTING: Mutex<Tracked> = Mutex::new(Tracked::new(false));

fn lasting() -> MutexGuard<'static, Tracked> {
    LASTING.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyfunction]
pub fn collect_cycles(py: Python<'_>) {
    exclusively(py, || {
        // A finaliser may make more, or let another thread in.
        let mut all = std::mem::take(&mut *lasting());
        // SAFETY: we hold the GIL.
        unsafe { all.collect_shared() };
        let mut lasting = lasting();
        all.append(&mut lasting);
        *lasting = all;
    });
}

fn keep(mut made: Tracked) {
    if !made.is_empty() {
        with_gil(|py| {
            lasting().append(&mut made);
            if lasting().needs_collection() {
                collect_cycles(py);
            }
        });
    }
}

impl Compiled {
    /// Whether a call may have a container or an instance in common with Python before it returns.
    fn may_share(&self) -> bool {
        self.shares_containers || self.is_generator || self.objects.calls_python()
    }

    /// Runs the code, and gives the instances that it leaves.
    fn noting<T>(&self, run: impl FnOnce() -> T) -> (T, Tracked) {
        let mut made = Tracked::new(self.may_share());
        let outcome = made.during(run);
        if !self.may_share() && !self.result.has_list() {
            made.collect_own();
        }
        (outcome, made)
    }

    /// Runs the code for a caller that may or may not hold the GIL.
    #[inline(always)]
    pub fn tracking<T>(&self, run: impl FnOnce() -> T) -> T {
        if !self.objects.has_lasting_cycles {
            return run();
        }
        let (outcome, made) = self.noting(run);
        keep(made);
        outcome
    }

    /// Runs the code without the GIL.
    #[inline(always)]
    pub fn detached<T: Send>(&self, py: Python<'_>, run: impl Send + FnOnce() -> T) -> T {
        let sharer = self.may_share().then(Sharer::begin);
        if !self.objects.has_lasting_cycles {
            return if self.objects.has_cycles { py.detach(|| with_own_cycles(run)) } else { py.detach(run) };
        }
        let (outcome, made) = py.detach(|| self.noting(run));
        drop(sharer);
        keep(made);
        outcome
    }
}
