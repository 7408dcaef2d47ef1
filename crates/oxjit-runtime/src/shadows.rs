//! The parts of a kernel's race check that are too rare or too long to be compiled into it.

use oxjit_abi::stamp::{ATOMIC, BLOCK_SHIFT, CELL_SHIFT, LAST_ROUND, REPORT_WORDS, ROUND_SHIFT, THREAD_SHIFT};

symbols!(oxjit_plan_shadows, oxjit_judge_race);

/// One of a kernel's arrays. The cell for an address is `address >> shift` cells past `origin`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Watched {
    low: u64,
    bytes: u64,
    /// Given as that of its narrowest access.
    shift: u64,
    /// Given as whether the kernel stores to it.
    is_watched: u64,
    origin: u64,
}

/// Arrays that overlap share their cells, and those that nothing stores to need none. Gives the bytes of all the cells.
///
/// # Safety
/// There must be this many arrays.
unsafe extern "C" fn oxjit_plan_shadows(arrays: *mut u64, count: usize) -> u64 {
    // SAFETY: the caller vouches for the arrays.
    let arrays = unsafe { std::slice::from_raw_parts_mut(arrays.cast::<Watched>(), count) };
    let mut rest: Vec<_> = arrays.iter_mut().collect();
    rest.sort_by_key(|array| std::cmp::Reverse(array.low));
    let mut cells = 0;
    while let Some(first) = rest.pop() {
        let (low, mut end, mut group) = (first.low, first.low + first.bytes, vec![first]);
        while let Some(next) = rest.pop_if(|next| next.low < end) {
            end = end.max(next.low + next.bytes);
            group.push(next);
        }
        let is_watched = group.iter().any(|array| array.is_watched != 0);
        let shift = group.iter().map(|array| array.shift).min().unwrap_or(0);
        let origin = u64::wrapping_sub(cells, low >> shift) << CELL_SHIFT;
        group.into_iter().for_each(|array| *array = Watched { shift, is_watched: is_watched.into(), origin, ..*array });
        cells += if is_watched { (end >> shift) - (low >> shift) + 1 } else { 0 };
    }
    cells << CELL_SHIFT
}

/// For two accesses of one place with no barrier between them: whether they race, and if so who made them.
///
/// # Safety
/// `launch` must have the grid's extents, the block's, and whether the block has synchronised by fences and atomics.
unsafe extern "C" fn oxjit_judge_race(other: u64, own: u64, launch: *const u64, report: *mut u64) -> i64 {
    // SAFETY: the caller vouches for the words.
    let (&[columns, rows, _, width, height, _, has_synchronised], report) =
        unsafe { (&*launch.cast::<[u64; 7]>(), &mut *report.cast::<[u64; REPORT_WORDS]>()) };
    let parts = |stamp: u64| (stamp >> BLOCK_SHIFT, stamp >> ROUND_SHIFT & LAST_ROUND, stamp >> THREAD_SHIFT & 1023);
    let [(block, round, thread), (other_block, other_round, other_thread)] = [own, other].map(parts);
    // Any collective between them is taken to have been one of their whole warp.
    let have_met = block == other_block && thread / 32 == other_thread / 32 && round != other_round;
    if have_met || round == LAST_ROUND || has_synchronised != 0 {
        return 0;
    }
    let unravel = |at: u64, across: u64, down: u64| [at % across, at / across % down, at / across / down];
    let who = |block, thread| [unravel(thread, width, height), unravel(block, columns, rows)].concat();
    report.copy_from_slice(&[who(block, thread), who(other_block, other_thread), vec![other & (ATOMIC - 1)]].concat());
    1
}
