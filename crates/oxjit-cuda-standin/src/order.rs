//! Which operations are ordered before which, and which bytes each touched.

use std::ops::Range;

/// For each stream, how many of its operations are known to have finished.
#[derive(Clone, Default)]
pub struct Clock(Vec<u64>);

impl Clock {
    pub fn of(&self, stream: usize) -> u64 {
        self.0.get(stream).copied().unwrap_or(0)
    }

    pub fn tick(&mut self, stream: usize) {
        self.0.resize(self.0.len().max(stream + 1), 0);
        self.0[stream] += 1;
    }

    pub fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (mine, &theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = theirs.max(*mine);
        }
    }

    pub fn includes(&self, other: &Clock) -> bool {
        other.0.iter().enumerate().all(|(stream, &tick)| tick <= self.of(stream))
    }
}

/// An operation's place in the order.
pub struct Stamp {
    pub what: String,
    pub stream: usize,
    pub clock: Clock,
    /// What the host had waited for when it issued the operation. No later operation can race with that.
    pub settled: Clock,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    Atomic,
    /// A read of what the kernel says that it never changes.
    ReadOnly,
}

const PAGE_WORDS: usize = 64;

/// A set of an allocation's bytes. It is exact, so streams may work on interleaved slices.
#[derive(Default)]
pub struct Footprint {
    span: Range<usize>,
    /// A bit for each byte outside `span`.
    pages: Vec<Option<Box<[u64; PAGE_WORDS]>>>,
}

/// The bits of word `index` that stand for bytes in `range`.
fn bits(range: &Range<usize>, index: usize) -> u64 {
    let below = |byte: usize| ((1u128 << byte.saturating_sub(index * 64).min(64)) - 1) as u64;
    below(range.end) & !below(range.start)
}

impl Footprint {
    pub fn span(span: Range<usize>) -> Self {
        Footprint { span, pages: Vec::new() }
    }

    #[inline]
    fn word_mut(&mut self, index: usize) -> &mut u64 {
        let page = index / PAGE_WORDS;
        if page >= self.pages.len() {
            self.pages.resize(page + 1, None);
        }
        &mut self.pages[page].get_or_insert_with(|| Box::new([0; PAGE_WORDS]))[index % PAGE_WORDS]
    }

    #[inline]
    pub fn add(&mut self, start: usize, len: usize) {
        if start % 64 + len <= 64 {
            *self.word_mut(start / 64) |= (u64::MAX >> (64 - len)) << (start % 64);
            return;
        }
        for index in start / 64..(start + len).div_ceil(64) {
            *self.word_mut(index) |= bits(&(start..start + len), index);
        }
    }

    fn word(&self, index: usize) -> u64 {
        let page = self.pages.get(index / PAGE_WORDS).and_then(Option::as_ref);
        bits(&self.span, index) | page.map_or(0, |page| page[index % PAGE_WORDS])
    }

    /// The indices of the words that may have a bit set.
    fn words(&self) -> impl Iterator<Item = usize> {
        let pages = self.pages.iter().enumerate().filter(|(_, page)| page.is_some());
        let scattered = pages.flat_map(|(page, _)| page * PAGE_WORDS..(page + 1) * PAGE_WORDS);
        (self.span.start / 64..self.span.end.div_ceil(64)).chain(scattered)
    }

    pub fn first_shared_byte(&self, other: &Footprint) -> Option<usize> {
        self.words().find_map(|index| {
            let both = self.word(index) & other.word(index);
            (both != 0).then(|| index * 64 + both.trailing_zeros() as usize)
        })
    }

    fn within(&self, other: &Footprint) -> bool {
        self.words().all(|index| self.word(index) & !other.word(index) == 0)
    }
}

struct Access {
    what: String,
    stream: usize,
    tick: u64,
    kind: Use,
    bytes: Footprint,
}

/// The accesses to one allocation that a later operation could still race with.
#[derive(Default)]
pub struct History(Vec<Access>);

impl History {
    /// Adds an access, or says what it races with.
    pub fn record(&mut self, stamp: &Stamp, kind: Use, bytes: Footprint) -> Result<(), String> {
        if bytes.span.is_empty() && bytes.pages.is_empty() {
            return Ok(());
        }
        self.0.retain(|old| old.tick > stamp.settled.of(old.stream));
        let ordered = |old: &Access| old.tick <= stamp.clock.of(old.stream);
        for old in self.0.iter().filter(|old| !ordered(old) && (old.kind != kind || kind == Use::Write)) {
            if let Some(byte) = old.bytes.first_shared_byte(&bytes) {
                return Err(format!(
                    "missing stream wait: {} on stream {} is not ordered after {} on stream {}; both use byte {byte}",
                    stamp.what, stamp.stream, old.what, old.stream
                ));
            }
        }
        // A loop of launches repeats its accesses, and only the latest of each matters.
        let repeats = |old: &Access| old.kind == kind && ordered(old) && old.bytes.within(&bytes);
        if let Some(index) = (0..self.0.len()).rev().take(8).find(|&index| repeats(&self.0[index])) {
            self.0.remove(index);
        }
        let tick = stamp.clock.of(stamp.stream);
        self.0.push(Access { what: stamp.what.clone(), stream: stamp.stream, tick, kind, bytes });
        Ok(())
    }
}
