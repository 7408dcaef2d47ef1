//! Shares out a job's chunks. Each thread starts with the same contiguous range on every call, which keeps its data
//! in its own cache, and takes from the far end of the others' ranges when its own is empty.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::Padded;

pub(super) const MAX_THREADS: usize = 256;
pub(super) const MAX_CHUNKS: usize = 2048;

const FIELD_BITS: u32 = 12;
const FIELD_MASK: u64 = (1 << FIELD_BITS) - 1;
const SERIAL_MASK: u64 = !0 << (2 * FIELD_BITS);

/// Names one job in a word that is never zero: its serial number, and how many threads may take part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ticket(pub u64);

impl Ticket {
    pub fn new(serial: u64, threads: usize) -> Self {
        Self(serial << (2 * FIELD_BITS) | threads as u64)
    }

    pub fn threads(self) -> usize {
        (self.0 & FIELD_MASK) as usize
    }
}

/// One word a thread: the job's serial number, the range's end and its start. The serial number stops a thread that
/// is late for one job from taking a chunk of the next.
pub(super) struct Ranges(Box<[Padded<AtomicU64>]>);

impl Default for Ranges {
    fn default() -> Self {
        Self((0..MAX_THREADS).map(|_| Padded::default()).collect())
    }
}

impl Ranges {
    pub fn deal(&self, ticket: Ticket, chunks: usize) {
        let mut start = 0;
        for (thread, range) in self.0[..ticket.threads()].iter().enumerate() {
            let end = ((thread + 1) * chunks / ticket.threads()) as u64;
            range.store(ticket.0 & SERIAL_MASK | end << FIELD_BITS | start, Ordering::Release);
            start = end;
        }
    }

    /// Claims chunks for `thread`, one at a time, until the job has none left.
    pub fn claims(&self, ticket: Ticket, thread: usize) -> impl Iterator<Item = usize> {
        let owners = (thread..ticket.threads()).chain(0..thread);
        owners.flat_map(move |owner| std::iter::from_fn(move || self.claim(ticket, owner, owner == thread)))
    }

    fn claim(&self, ticket: Ticket, owner: usize, from_front: bool) -> Option<usize> {
        let bounds = |word: u64| (word & FIELD_MASK, word >> FIELD_BITS & FIELD_MASK);
        let shrink = |word: u64| {
            let (start, end) = bounds(word);
            let available = (word ^ ticket.0) & SERIAL_MASK == 0 && start < end;
            available.then(|| if from_front { word + 1 } else { word - (1 << FIELD_BITS) })
        };
        let (start, end) = bounds(self.0[owner].fetch_update(Ordering::Acquire, Ordering::Relaxed, shrink).ok()?);
        Some(if from_front { start } else { end - 1 } as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_takes_its_own_range_in_order_and_then_the_far_ends_of_the_others() {
        let (ranges, ticket) = (Ranges::default(), Ticket::new(7, 3));
        ranges.deal(ticket, 9);
        assert_eq!(ranges.claims(ticket, 1).collect::<Vec<_>>(), [3, 4, 5, 8, 7, 6, 2, 1, 0]);
        assert_eq!(ranges.claims(ticket, 0).count(), 0);
    }

    #[test]
    fn an_old_ticket_claims_nothing() {
        let ranges = Ranges::default();
        ranges.deal(Ticket::new(8, 2), MAX_CHUNKS);
        assert_eq!(ranges.claims(Ticket::new(7, 2), 1).count(), 0);
        assert_eq!(ranges.claims(Ticket::new(8, 2), 1).count(), MAX_CHUNKS);
    }
}
