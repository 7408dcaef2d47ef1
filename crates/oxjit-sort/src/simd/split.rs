//! Partitioning in place by vectors, after Bramas (2017).
//!
//! A block is set aside from either end, which leaves a gap there. Each vector that is read is then written whole into
//! both gaps, with its low codes first. Reading from beside the smaller gap keeps both wide enough for that.

use super::Vector;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

/// The vectors in a block.
const BLOCK: usize = 8;

/// Low codes end at `low`, and the others start at `high`.
struct Ends<C> {
    low: *mut C,
    high: *mut C,
}

impl<C: Copy + Ord> Ends<C> {
    /// # Safety
    /// There must be room for a vector beside each end, in the same place or in places that do not overlap.
    #[inline(always)]
    unsafe fn place<V: Vector<Code = C>>(&mut self, vector: V, pivot: V) {
        // SAFETY: the caller vouches for the room and the instructions.
        unsafe {
            let (arranged, below) = vector.split(pivot);
            arranged.store(self.low);
            arranged.store(self.high.sub(V::LANES));
            (self.low, self.high) = (self.low.add(below), self.high.sub(V::LANES - below));
        }
    }
}

/// Puts the codes that are below the pivot first, and gives their number.
///
/// # Safety
/// The processor must have the vector's instructions.
#[inline(always)]
pub unsafe fn split<V: Vector>(codes: &mut [V::Code], pivot: V::Code) -> usize {
    let (block, len, start) = (BLOCK * V::LANES, codes.len(), codes.as_mut_ptr());
    assert!(len >= 2 * block);
    // SAFETY: the gaps together are as long as what is set aside. A block is read from beside the smaller, so each is
    // then at least a block long. At the end they are one gap, which what was set aside fills exactly.
    unsafe {
        let (pivots, mut ends) = (V::splat(pivot), Ends { low: start, high: start.add(len) });
        let (mut unread, mut unread_end) = (start.add(block), start.add(len - block));
        let mut aside = [MaybeUninit::<V>::uninit(); 3 * BLOCK];
        for at in 0..BLOCK {
            aside[at].write(V::load(start.add(at * V::LANES)));
            aside[BLOCK + at].write(V::load(unread_end.add(at * V::LANES)));
        }
        for _ in 2..len / block {
            let is_low_smaller = unread.offset_from(ends.low) <= ends.high.offset_from(unread_end);
            let from = select_unpredictable(is_low_smaller, unread, unread_end.sub(block));
            unread = select_unpredictable(is_low_smaller, unread.add(block), unread);
            unread_end = select_unpredictable(is_low_smaller, unread_end, from);
            let mut vectors = [pivots; BLOCK];
            for (at, vector) in vectors.iter_mut().enumerate() {
                *vector = V::load(from.add(at * V::LANES));
            }
            for vector in vectors {
                ends.place(vector, pivots);
            }
        }
        let (whole, odd) = (len % block / V::LANES, len % V::LANES);
        for at in 0..whole {
            aside[2 * BLOCK + at].write(V::load(unread.add(at * V::LANES)));
        }
        // The padding of the last few comes after their high codes, so for the high end they are rotated past it.
        let (arranged, below) = V::load_first(unread.add(whole * V::LANES), odd).split(pivots);
        let mut last = MaybeUninit::<[V; 2]>::uninit();
        let lanes = last.as_mut_ptr().cast::<V::Code>();
        arranged.store(lanes);
        arranged.store(lanes.add(V::LANES));
        arranged.store(ends.low);
        V::load(lanes.add(odd)).store(ends.high.sub(V::LANES));
        (ends.low, ends.high) = (ends.low.add(below), ends.high.sub(odd - below));
        for vector in &aside[..2 * BLOCK + whole] {
            ends.place(vector.assume_init(), pivots);
        }
        ends.low.offset_from_unsigned(start)
    }
}
