//! Zeroes a mapping that has been used before.
//!
//! Writing zeros is quickest for pages that are about to be filled, and leaving them to the system for pages that are
//! not. The last use is the best guess at the next: what it wrote is overwritten, and the rest is given back. The guess
//! decides only the speed, as either way gives zeros.

use super::large::{GRANULE, HUGE_PAGE};
use crate::linux::{discard_pages, find_resident_pages, page_size};

/// Less than this is likely to be in the processor's cache, and is always overwritten.
pub(super) const LAZY_FROM: usize = 16 << 20;
/// Faulting in a small page costs about as much as overwriting this many.
const FAULT_COST: usize = 8;
/// The system is asked about this many pages at once. It is whole huge pages, whatever the size of a small one.
const PAGES_ASKED: usize = 8192;

/// # Safety
/// The bytes must be writable and aligned to 64. If there are `LAZY_FROM` of them, they must be the end of what is in
/// use of a block from `large::allocate`.
#[inline]
pub(super) unsafe fn clear(data: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the bytes.
    unsafe { if bytes < LAZY_FROM { data.write_bytes(0, bytes) } else { clear_lazily(data, bytes) } }
}

#[inline(never)]
unsafe fn clear_lazily(data: *mut u8, bytes: usize) {
    // A mapping of this size starts at a huge page, which has the header, and ends at a granule.
    let (header, page) = (data.addr() % HUGE_PAGE, page_size());
    let (base, end) = (data.wrapping_sub(header), (header + bytes).next_multiple_of(GRANULE));
    // SAFETY: every range lies in the mapping after the header, and those that are discarded are whole pages.
    unsafe {
        let discard = |from: usize, to: usize| {
            if from < to && !discard_pages(base.add(from), to - from) {
                base.add(from).write_bytes(0, to - from);
            }
        };
        // This much shares a page with the header.
        let first = header.next_multiple_of(page);
        data.write_bytes(0, first - header);
        let (mut unused_from, mut flags) = (first, [0; PAGES_ASKED]);
        for asked in (0..end).step_by(PAGES_ASKED * page) {
            let flags = &mut flags[..PAGES_ASKED.min((end - asked) / page)];
            find_resident_pages(base.add(asked), flags);
            for (at, flags) in (asked..).step_by(HUGE_PAGE).zip(flags.chunks(HUGE_PAGE / page)) {
                let resident: u16 = flags.iter().map(|flag| u16::from(flag & 1)).sum();
                let (from, to) = (at.max(first), at + flags.len() * page);
                // Discarding part of a huge page would split it.
                let is_whole = to - from == HUGE_PAGE;
                if usize::from(resident) * FAULT_COST >= flags.len()
                    && (overwrite(base.add(from), to - from) || !is_whole)
                {
                    discard(unused_from, from);
                    unused_from = to;
                }
            }
        }
        discard(unused_from, end);
    }
}

/// Zeroes whole pages, and tells whether anything in them was not zero already.
unsafe fn overwrite(start: *mut u8, length: usize) -> bool {
    // SAFETY: the caller vouches for the memory, which is aligned, and initialised as every mapping is.
    let lines = unsafe { std::slice::from_raw_parts_mut(start.cast::<[u64; 32]>(), length / size_of::<[u64; 32]>()) };
    let first_used = lines.iter().position(|line| line.iter().fold(0, |bits, word| bits | word) != 0);
    first_used.map(|first| lines[first..].as_flattened_mut().fill(0)).is_some()
}
