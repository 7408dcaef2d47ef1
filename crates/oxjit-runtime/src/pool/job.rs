//! The job in progress: what to run, how much is left, and its first failure.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Thread};

use super::worker::spin_until;
use super::{Body, host_lock, settings};
use crate::{Context, Padded, Tracked, interrupt};

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub body: Body,
    pub env: *const u8,
    /// Identifies the loop from one call to the next.
    pub origin: usize,
    /// The job's chunk 0 is this chunk of the loop.
    pub first: usize,
    pub count: usize,
    pub threads: usize,
    /// Whether its caller can take an interruption as the outcome.
    pub is_compiled: bool,
}

#[derive(Default)]
pub(super) struct Progress {
    job: UnsafeCell<Option<Job>>,
    /// Chunks from this one on are cancelled.
    cancelled_from: AtomicUsize,
    failure: Mutex<Option<(u32, Context)>>,
    unfinished: Padded<AtomicUsize>,
    host_lock_is_wanted: AtomicBool,
    caller_is_parked: AtomicBool,
    caller: Mutex<Option<Thread>>,
    /// The instances that its chunks have left, which go to the caller.
    made: Mutex<Tracked>,
    has_made: AtomicBool,
}

// SAFETY: `job` is written only while no chunk is unfinished, and read only by threads that hold an unfinished
// chunk. Whoever starts a job vouches that its body and environment may be shared.
unsafe impl Sync for Progress {}

impl Progress {
    /// # Safety
    /// The previous job must have finished, and no other thread may be starting one.
    pub unsafe fn start(&self, job: Job) {
        // SAFETY: no thread holds a chunk, so none reads the job.
        unsafe { *self.job.get() = Some(job) };
        self.cancelled_from.store(job.count, Ordering::Relaxed);
        self.unfinished.store(job.count, Ordering::Relaxed);
        self.host_lock_is_wanted.store(host_lock::is_wanted_from_start(), Ordering::Relaxed);
    }

    pub fn ask_for_host_lock(&self) {
        if !self.host_lock_is_wanted.swap(true, Ordering::SeqCst) {
            self.wake_caller();
        }
    }

    fn wake_caller(&self) {
        if self.caller_is_parked.load(Ordering::SeqCst) {
            self.caller.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(Thread::unpark);
        }
    }

    /// As [`Progress::run`], letting go of the host's lock once a worker wants it.
    ///
    /// # Safety
    /// As for [`Progress::run`].
    pub unsafe fn run_as_caller(
        &self,
        job: &Job,
        context: &mut Context,
        mut chunks: impl Iterator<Item = usize>,
    ) -> usize {
        let is_wanted = || self.host_lock_is_wanted.load(Ordering::Relaxed);
        let while_unwanted = std::iter::from_fn(|| if is_wanted() { None } else { chunks.next() });
        // SAFETY: the caller vouches for the chunks.
        let mut taken = unsafe { self.run(context, while_unwanted) };
        if is_wanted() {
            host_lock::unlocked(&mut || {
                // SAFETY: as above.
                taken += unsafe { self.run(context, &mut chunks) };
                self.wait(job, true);
            });
        }
        taken
    }

    /// Runs the chunks, and returns how many there were.
    ///
    /// # Safety
    /// Each chunk must be one of the current job's that this thread has claimed.
    pub unsafe fn run(&self, context: &mut Context, chunks: impl Iterator<Item = usize>) -> usize {
        let mut chunks = chunks.peekable();
        // SAFETY: the job cannot end while we hold one of its chunks.
        let Some(job) = chunks.peek().and_then(|_| unsafe { *self.job.get() }) else { return 0 };
        let mut taken = 0;
        let run = || {
            chunks.for_each(|chunk| {
                taken += 1;
                if chunk < self.cancelled_from.load(Ordering::Relaxed) && !interrupt::job_is_abandoned() {
                    // SAFETY: whoever started the job vouches for its body.
                    let status = unsafe { (job.body)(context, job.env, (job.first + chunk) as i64) };
                    if status != 0 {
                        self.fail(chunk, status, context);
                    }
                }
            });
        };
        let mut made = Tracked::new(true);
        made.during(|| settings::with_thread_count(job.threads, run));
        if !made.is_empty() {
            self.made.lock().unwrap_or_else(PoisonError::into_inner).append(&mut made);
            self.has_made.store(true, Ordering::Relaxed);
        }
        if self.unfinished.fetch_sub(taken, Ordering::SeqCst) == taken {
            self.wake_caller();
        }
        taken
    }

    #[cold]
    fn fail(&self, chunk: usize, status: u32, context: &Context) {
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        if chunk < self.cancelled_from.fetch_min(chunk, Ordering::Relaxed) {
            *failure = Some((status, context.clone()));
        }
    }

    /// Waits for the chunks that other threads hold. Unless it `is_unlocked`, it gives up if one wants the host's lock.
    fn wait(&self, job: &Job, is_unlocked: bool) {
        let is_over = || {
            self.unfinished.load(Ordering::SeqCst) == 0
                || (!is_unlocked && self.host_lock_is_wanted.load(Ordering::SeqCst))
        };
        if !spin_until(is_over) {
            *self.caller.lock().unwrap_or_else(PoisonError::into_inner) = Some(thread::current());
            self.caller_is_parked.store(true, Ordering::SeqCst);
            while !is_over() {
                thread::park_timeout(interrupt::INTERVAL);
                // This abandons the job if the host says so.
                _ = job.is_compiled && interrupt::should_stop();
            }
            self.caller_is_parked.store(false, Ordering::SeqCst);
        }
    }

    /// Waits for the chunks that other threads hold, and copies any failure into `context`.
    pub fn finish(&self, job: &Job, context: &mut Context) -> u32 {
        self.wait(job, false);
        if self.unfinished.load(Ordering::SeqCst) != 0 {
            host_lock::unlocked(&mut || self.wait(job, true));
        }
        if self.has_made.load(Ordering::Relaxed) {
            self.has_made.store(false, Ordering::Relaxed);
            std::mem::take(&mut *self.made.lock().unwrap_or_else(PoisonError::into_inner)).adopt();
        }
        if self.cancelled_from.load(Ordering::Relaxed) == job.count {
            return 0;
        }
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(0, |(status, failed)| {
            (context.site, context.values) = (failed.site, failed.values);
            status
        })
    }
}
