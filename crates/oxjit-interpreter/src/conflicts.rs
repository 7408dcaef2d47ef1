//! Finds iterations that were said to be independent, and of which one writes a byte that another reads or writes.
//!
//! A clock ticks at each such iteration. An earlier access is *concurrent* with the present if, for some loop that is
//! running, it came after the loop began and before the present iteration did. One write and one read are enough to
//! remember for each byte: a write that replaces a concurrent one has already faulted, and a concurrent read is kept,
//! since it stays concurrent for longer than any later one.

use crate::stop::{FaultKind, Outcome, fault};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub type Time = u32;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// A write of the bits that are there. Several iterations may store one value.
    Rewrite,
}

const PAGE_BYTES: usize = 128;

#[derive(Clone, Copy, Default, PartialEq)]
struct History {
    write: Time,
    read: Time,
}

struct RunningLoop {
    /// The times of its earlier iterations.
    earlier: Range<Time>,
    /// Whether its iterations tell their memory apart by the thread's number, which here is the same for all.
    is_per_thread: bool,
}

/// Goes by address alone, so two arguments that overlap are seen to.
#[derive(Default)]
pub struct Conflicts {
    now: Time,
    loops: Vec<RunningLoop>,
    pages: FxHashMap<usize, Box<[History; PAGE_BYTES]>>,
}

impl Conflicts {
    pub fn enter_loop(&mut self) {
        let start = self.tick();
        self.loops.push(RunningLoop { earlier: start..start, is_per_thread: false });
    }

    pub fn next_iteration(&mut self) {
        let now = self.tick();
        if let Some(innermost) = self.loops.last_mut().filter(|innermost| !innermost.is_per_thread) {
            innermost.earlier.end = now;
        }
    }

    pub fn leave_loop(&mut self) {
        self.loops.pop();
    }

    #[inline]
    pub fn is_checking(&self) -> bool {
        !self.loops.is_empty()
    }

    /// Stops checking the loops that are running.
    pub fn note_thread_number(&mut self) {
        for running in &mut self.loops {
            *running = RunningLoop { earlier: 0..0, is_per_thread: true };
        }
    }

    /// A time after that of every access so far.
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    /// Records an access to memory whose earlier uses, before it was `born`, do not count.
    pub fn access(&mut self, mut bytes: Range<usize>, born: Time, usage: Use) -> Outcome {
        let is_write = usage != Use::Read;
        let is_concurrent =
            |time: Time| time >= born && self.loops.iter().any(|running| running.earlier.contains(&time));
        while !bytes.is_empty() {
            let page = self.pages.entry(bytes.start / PAGE_BYTES);
            let page = page.or_insert_with(|| Box::new([History::default(); PAGE_BYTES]));
            let first = bytes.start % PAGE_BYTES;
            let count = bytes.len().min(PAGE_BYTES - first);
            // The bytes of one element nearly always have one history.
            for run in page[first..first + count].chunk_by_mut(|a, b| a == b) {
                let mut history = run[0];
                if is_concurrent(history.write) && usage != Use::Rewrite {
                    return conflict(if is_write { "writes" } else { "reads" }, "wrote");
                }
                match (is_write, is_concurrent(history.read)) {
                    (true, true) => return conflict("writes", "read"),
                    (true, false) => history.write = self.now,
                    (false, true) => {}
                    (false, false) => history.read = self.now,
                }
                run.fill(history);
            }
            bytes.start += count;
        }
        Ok(())
    }
}

fn conflict(does: &str, did: &str) -> Outcome {
    fault(FaultKind::Conflict, format!("an iteration of an independent loop {does} what an earlier one {did}"))
}
