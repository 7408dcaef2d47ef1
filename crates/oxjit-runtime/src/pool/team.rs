//! The process's team of threads, and the caller's side of a job.
//!
//! A job is *announced* to the workers at once, unless the same loop was brief last time. Then it is only *posted*,
//! which disturbs nobody, and is announced when the caller or the watching worker sees it run long.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::job::{Job, Progress};
use super::ranges::{MAX_THREADS, Ranges, Ticket};
use super::worker::{WATCHER, Worker};
use crate::{Context, Padded};

/// Less work than this is over before other threads could repay the cost of calling them.
pub(super) const BRIEF: Duration = Duration::from_micros(3);
/// Each thread wakes this many others, so that the caller does not pay for them all.
const FAN_OUT: usize = 8;

static TEAM: AtomicPtr<Team> = AtomicPtr::new(ptr::null_mut());
static FORK_HANDLER_IS_SET: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(super) struct Team {
    leased: Padded<AtomicBool>,
    jobs_started: AtomicU64,
    /// The origins of loops that were brief when they last ran, by hash.
    brief_loops: Padded<[AtomicUsize; 32]>,
    /// The ticket of the last job that workers were asked to join.
    pub announced: Padded<AtomicU64>,
    /// The ticket of a running job that began unannounced, or zero.
    pub posted: Padded<AtomicU64>,
    pub ranges: Ranges,
    pub progress: Progress,
    /// By thread id. The first stands for the caller, and never starts.
    pub workers: Box<[Worker]>,
}

impl Team {
    pub fn current() -> Option<&'static Team> {
        // SAFETY: a team that has been published is never freed.
        unsafe { TEAM.load(Ordering::Acquire).as_ref() }
    }

    /// The right to run one job, unless another thread has it.
    pub fn lease() -> Option<Lease> {
        let team = Self::current().or_else(Self::create)?;
        let is_free = !team.leased.load(Ordering::Relaxed) && !team.leased.swap(true, Ordering::Acquire);
        is_free.then(|| Lease(team))
    }

    /// Takes no lock, not even a `Once`: one held by another thread during `fork` would stay locked in the child.
    #[cold]
    fn create() -> Option<&'static Team> {
        /// The child has none of the threads, so it abandons the team in whatever state it was.
        extern "C" fn forget_team() {
            TEAM.store(ptr::null_mut(), Ordering::Relaxed);
        }

        if !FORK_HANDLER_IS_SET.load(Ordering::Acquire) {
            // SAFETY: the handler only stores to an atomic, and may run any number of times.
            if unsafe { libc::pthread_atfork(None, None, Some(forget_team)) } != 0 {
                return None;
            }
            FORK_HANDLER_IS_SET.store(true, Ordering::Release);
        }
        let workers = (0..MAX_THREADS).map(|_| Worker::default()).collect();
        let team = Box::into_raw(Box::new(Team { workers, ..Team::default() }));
        // SAFETY: ours is freed only if it was never published, and the one that was is never freed.
        unsafe {
            match TEAM.compare_exchange(ptr::null_mut(), team, Ordering::AcqRel, Ordering::Acquire) {
                Ok(_) => team.as_ref(),
                Err(published) => {
                    drop(Box::from_raw(team));
                    published.as_ref()
                }
            }
        }
    }

    fn announce(&'static self, ticket: Ticket) {
        self.announced.store(ticket.0, Ordering::SeqCst);
        self.rouse_followers(ticket, 0);
    }

    pub fn rouse_followers(&'static self, ticket: Ticket, leader: usize) {
        for id in (leader * FAN_OUT + 1..ticket.threads()).take(FAN_OUT) {
            self.workers[id].rouse(self, id);
        }
    }

    /// Posts a job, and tells whether the watcher is sure to notice it.
    fn post(&self, ticket: Ticket) -> bool {
        self.posted.store(ticket.0, Ordering::SeqCst);
        self.workers[WATCHER].is_watching()
    }

    fn brief_entry(&self, origin: usize) -> &AtomicUsize {
        let hash = (origin as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        &self.brief_loops[hash as usize % self.brief_loops.len()]
    }
}

/// Whether a job is running.
pub(crate) fn is_busy() -> bool {
    Team::current().is_some_and(|team| team.leased.load(Ordering::Acquire))
}

pub(super) struct Lease(&'static Team);

impl Lease {
    /// # Safety
    /// The job's body must be safe to call with its environment from several threads at once.
    pub unsafe fn run(self, context: &mut Context, job: Job) -> u32 {
        let mut status = 0;
        // SAFETY: the caller vouches for the body.
        if crate::interrupt::lead(|| status = unsafe { self.run_to_end(context, job) }) {
            (context.site, status) = (Context::INTERRUPTED, 1);
        }
        status
    }

    /// # Safety
    /// As for [`Lease::run`].
    unsafe fn run_to_end(&self, context: &mut Context, job: Job) -> u32 {
        let team = self.0;
        let serial = team.jobs_started.load(Ordering::Relaxed).wrapping_add(1);
        team.jobs_started.store(serial, Ordering::Relaxed);
        let ticket = Ticket::new(serial, job.threads.min(job.count).min(MAX_THREADS));
        // SAFETY: we hold the lease, and its last holder waited for every chunk.
        unsafe { team.progress.start(job) };
        team.ranges.deal(ticket, job.count);

        let brief_entry = team.brief_entry(job.origin);
        let mut is_quiet = brief_entry.load(Ordering::Relaxed) == job.origin && team.post(ticket);
        if !is_quiet {
            team.announce(ticket);
        }
        let start = Instant::now();
        let claims = team.ranges.claims(ticket, 0).enumerate().map(|(done, chunk)| {
            // Reading the clock after every chunk would be most of a brief loop's cost.
            if is_quiet && matches!(done, 1 | 16 | 128) && start.elapsed() > BRIEF {
                is_quiet = false;
                team.announce(ticket);
            }
            chunk
        });
        // SAFETY: these are claims on the job just started.
        let taken = unsafe { team.progress.run_as_caller(&job, context, claims) };
        let was_brief = start.elapsed() * (job.count as u32) < BRIEF * (taken as u32);
        brief_entry.store(if was_brief { job.origin } else { 0 }, Ordering::Relaxed);
        team.posted.store(0, Ordering::Release);
        team.progress.finish(&job, context)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leased.store(false, Ordering::Release);
    }
}
