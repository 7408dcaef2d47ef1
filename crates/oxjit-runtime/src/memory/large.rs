//! Large blocks: mappings of their own, behind one bounded cache, because faulting in fresh pages often costs more
//! than the loop that fills them. The cache takes no lock, so `fork` cannot leave it locked.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::Object;
use super::clearing::{LAZY_FROM, clear};

/// Lengths are multiples of this, which is a multiple of every page size in use.
pub(super) const GRANULE: usize = 64 << 10;
pub(super) const HUGE_PAGE: usize = 2 << 20;
const HUGE_FROM: usize = 4 << 20;
const CACHED_BYTES: usize = 256 << 20;
const CACHED_BLOCKS: usize = 16;

/// Data starts at each of these offsets in turn. Arrays at the same or nearly the same offset in their pages
/// compete for cache sets, and make a load from one wait for a store to another.
const DATA_OFFSETS: [usize; 6] = [2048, 1024, 3072, 1536, 3584, 2560];
const ROOM_BEFORE_DATA: usize = 4096;

static CACHE: Cache = Cache::new();
static BLOCKS_PLACED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
struct Mapping {
    base: *mut u8,
    length: usize,
}

impl Mapping {
    /// The first `small_pages` bytes are not put on huge pages.
    fn new(length: usize, small_pages: usize) -> Option<Self> {
        let slack = if length >= HUGE_FROM { HUGE_PAGE } else { 0 };
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), length.checked_add(slack)?, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return None;
        }
        if slack == 0 {
            return Some(Self { base: start.cast(), length });
        }
        let before = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        // SAFETY: all three ranges lie in the mapping just made. If the advice is refused, small pages serve.
        unsafe {
            let base = start.byte_add(before);
            if before > 0 {
                libc::munmap(start, before);
            }
            libc::munmap(base.byte_add(length), slack - before);
            crate::linux::prefer_huge_pages(base.byte_add(small_pages), length - small_pages);
            Some(Self { base: base.cast(), length })
        }
    }

    /// # Safety
    /// Nothing may refer to the mapping.
    unsafe fn unmap(self) {
        // SAFETY: the caller owns the mapping.
        unsafe { libc::munmap(self.base.cast(), self.length) };
    }

    /// One word, never zero: the page number above the length in granules.
    fn pack(self) -> u64 {
        (self.base.expose_provenance() as u64 >> 12) << 16 | (self.length / GRANULE) as u64
    }

    fn unpack(word: u64) -> Self {
        let base = ptr::with_exposed_provenance_mut(((word >> 16) << 12) as usize);
        Self { base, length: (word & 0xffff) as usize * GRANULE }
    }
}

const _: () = assert!(CACHED_BYTES / GRANULE <= 0xffff);

/// A ring of packed mappings. Whoever swaps a mapping out of it owns that mapping.
struct Cache {
    entries: [AtomicU64; CACHED_BLOCKS],
    next: AtomicUsize,
}

impl Cache {
    const fn new() -> Self {
        Self { entries: [const { AtomicU64::new(0) }; CACHED_BLOCKS], next: AtomicUsize::new(0) }
    }

    fn oldest_first(&self) -> impl DoubleEndedIterator<Item = &AtomicU64> {
        let (newer, older) = self.entries.split_at(self.next.load(Ordering::Relaxed) % CACHED_BLOCKS);
        older.iter().chain(newer)
    }

    /// The closest fit, and of those the one most likely still to be in the processor's cache.
    fn take(&self, length: usize) -> Option<Mapping> {
        loop {
            let words = self.oldest_first().rev().map(|entry| (entry, entry.load(Ordering::Relaxed)));
            let (entry, word) = words
                .filter(|&(_, word)| (length..=length.saturating_mul(2)).contains(&Mapping::unpack(word).length))
                .min_by_key(|&(_, word)| Mapping::unpack(word).length)?;
            if entry.compare_exchange(word, 0, Ordering::Acquire, Ordering::Relaxed).is_ok() {
                return Some(Mapping::unpack(word));
            }
        }
    }

    /// # Safety
    /// Nothing may refer to the mapping.
    unsafe fn keep(&self, mapping: Mapping) {
        if mapping.length > CACHED_BYTES {
            // SAFETY: the caller owns the mapping.
            return unsafe { mapping.unmap() };
        }
        let vacant = self.oldest_first().position(|entry| entry.load(Ordering::Relaxed) == 0).unwrap_or(0);
        let index = self.next.fetch_add(vacant + 1, Ordering::Relaxed).wrapping_add(vacant);
        Self::evict(&self.entries[index % CACHED_BLOCKS], mapping.pack());
        self.shrink_to(CACHED_BYTES);
    }

    fn bytes(&self) -> usize {
        self.entries.iter().map(|entry| Mapping::unpack(entry.load(Ordering::Relaxed)).length).sum()
    }

    fn shrink_to(&self, bytes: usize) {
        for entry in self.oldest_first().take_while(|_| self.bytes() > bytes) {
            Self::evict(entry, 0);
        }
    }

    fn evict(entry: &AtomicU64, replacement: u64) {
        let word = entry.swap(replacement, Ordering::AcqRel);
        if word != 0 {
            // SAFETY: the swap made the mapping ours.
            unsafe { Mapping::unpack(word).unmap() };
        }
    }
}

pub(super) fn allocate(bytes: usize, zeroed: bool) -> Option<NonNull<Object>> {
    let length = bytes.checked_add(ROOM_BEFORE_DATA)?.checked_next_multiple_of(GRANULE)?;
    let cached = CACHE.take(length);
    // Otherwise writing the header would make the system clear a whole huge page, which may never be used.
    let small_pages = if zeroed && bytes >= LAZY_FROM { HUGE_PAGE } else { 0 };
    let mapping = cached.or_else(|| Mapping::new(length, small_pages)).or_else(|| {
        CACHE.shrink_to(0);
        Mapping::new(length, small_pages)
    })?;
    let offset = DATA_OFFSETS[BLOCKS_PLACED.fetch_add(1, Ordering::Relaxed) % DATA_OFFSETS.len()];
    // SAFETY: the mapping is ours, and has room for the offset and `bytes`. Fresh pages are zero already.
    unsafe {
        let data = mapping.base.add(offset);
        if zeroed && cached.is_some() {
            clear(data, bytes);
        }
        Some(Object::place(mapping.base, data.sub(Object::DATA_OFFSET), mapping.length - ROOM_BEFORE_DATA))
    }
}

/// # Safety
/// The object must come from [`allocate`], and nothing else may refer to it.
pub(super) unsafe fn free(object: NonNull<Object>) {
    // SAFETY: the header describes the whole mapping, which the caller owns.
    unsafe { CACHE.keep(Mapping { base: object.as_ref().base, length: object.as_ref().capacity + ROOM_BEFORE_DATA }) };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(cache: &Cache, length: usize) -> *mut u8 {
        let mapping = Mapping::new(length, 0).unwrap();
        // SAFETY: the mapping is new.
        unsafe { cache.keep(mapping) };
        mapping.base
    }

    #[test]
    fn the_cache_is_bounded_and_keeps_the_newest() {
        let cache = Cache::new();
        for megabytes in (1..200).step_by(7) {
            keep(&cache, megabytes << 20);
            assert!((megabytes << 20..=CACHED_BYTES).contains(&cache.bytes()));
        }
        let before = cache.bytes();
        keep(&cache, CACHED_BYTES + GRANULE);
        assert_eq!(cache.bytes(), before);
        cache.shrink_to(0);
        assert_eq!(cache.bytes(), 0);
    }

    #[test]
    fn the_closest_fit_is_taken_once() {
        let cache = Cache::new();
        let bases = [9 << 20, 5 << 20, 3 << 20, 40 << 20].map(|length| keep(&cache, length));
        assert_eq!(cache.take(5 << 20).map(|mapping| mapping.base), Some(bases[1]));
        assert_eq!(cache.take(5 << 20).map(|mapping| mapping.base), Some(bases[0]));
        assert!(cache.take(5 << 20).is_none());
    }
}
