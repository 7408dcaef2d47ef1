//! The positions that would sort or partition a lane.
//!
//! A position shares one integer with as many leading bits of its key as fit, so a plain sort of the result array does
//! the work, is stable, and needs no other memory. Runs that tie on those bits are then sorted by the bits that follow.

use crate::element::{Element, by_dtype};
use crate::lane::{Array, Lane, replace_each};
use crate::select::arrange;
use oxjit_runtime::{ArrayFields, with_widest_vectors};

oxjit_runtime::symbols!(oxjit_argsort, oxjit_argpartition);

/// Each rank costs a pass that looks for ties, so past this many it is faster to sort.
const MAX_RANKS: usize = 16;

/// # Safety
/// The array must have this number of dimensions and this dtype. `out` must be a new int64 array of its shape.
unsafe extern "C" fn oxjit_argsort(
    array: *const ArrayFields,
    ndim: usize,
    kind: usize,
    size: usize,
    out: *const ArrayFields,
) {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        by_dtype!(kind, size, each_lane | each_lane, (Array::new(array, ndim), Array::new(out, ndim).as_slice(), None))
    }
}

/// # Safety
/// As for `oxjit_argsort`. `ranks` must be a new int64 vector of positions along the last axis.
unsafe extern "C" fn oxjit_argpartition(
    array: *const ArrayFields,
    ndim: usize,
    kind: usize,
    size: usize,
    out: *const ArrayFields,
    ranks: *const ArrayFields,
) {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        let (out, ranks) = (Array::new(out, ndim).as_slice(), Array::<usize>::new(ranks, 1).as_slice());
        ranks.sort_unstable();
        by_dtype!(kind, size, each_lane | each_lane, (Array::new(array, ndim), out, Some(ranks)))
    }
}

#[inline(never)]
fn each_lane<T: Element>(array: Array<T>, out: &mut [u64], ranks: Option<&[usize]>) {
    for (number, lane) in array.lanes().enumerate() {
        order_of(lane, &mut out[number * lane.len()..][..lane.len()], ranks);
    }
}

/// `order` is as long as the lane. Without `ranks`, the order is that of a stable sort.
#[inline(never)]
pub fn order_of<T: Element>(lane: Lane<T>, order: &mut [u64], ranks: Option<&[usize]>) {
    let packing = Packing { lane, position_bits: u64::BITS - (lane.len() as u64).leading_zeros() };
    let is_exact = packing.pack_all(order);
    if !ranks.is_some_and(|ranks| packing.partition(order, ranks, is_exact)) {
        packing.sort(order, usize::from(is_exact));
    }
    replace_each(order, move |_, packed| packing.position(packed));
}

#[derive(Clone, Copy)]
struct Packing<T> {
    lane: Lane<T>,
    position_bits: u32,
}

impl<T: Element> Packing<T> {
    fn position(&self, packed: u64) -> u64 {
        packed & ((1 << self.position_bits) - 1)
    }

    fn key(&self, packed: u64, word: usize) -> u64 {
        self.lane.get(self.position(packed) as usize).key(word)
    }

    fn ties(&self, a: u64, b: u64) -> bool {
        (a ^ b) >> self.position_bits == 0
    }

    /// How many low bits keys in this range must lose.
    fn excess(&self, least: u64, most: u64) -> u32 {
        self.position_bits.saturating_sub(most.saturating_sub(least).leading_zeros())
    }

    /// As `pack`, for the first word of every position in turn.
    fn pack_all(self, order: &mut [u64]) -> bool {
        let (least, most) = self.lane.scan_into(order, (u64::MAX, 0), |(least, most), element| {
            let key = element.key(0);
            (key, (key.min(least), key.max(most)))
        });
        let dropped = self.excess(least, most);
        replace_each(order, move |position, key| (key - least) >> dropped << self.position_bits | position as u64);
        dropped == 0
    }

    /// Puts one word of each key above its position. Gives whether the whole of it fitted.
    #[inline(never)]
    fn pack(&self, order: &mut [u64], word: usize) -> bool {
        let keys = order.iter().map(|&packed| self.key(packed, word));
        let (least, most) = keys.fold((u64::MAX, 0), |(least, most), key| (key.min(least), key.max(most)));
        let dropped = self.excess(least, most);
        for packed in order {
            *packed =
                self.key(*packed, word).wrapping_sub(least) >> dropped << self.position_bits | self.position(*packed);
        }
        dropped == 0
    }

    /// Sorts what has been packed. Ties are then broken from the word `next_word` on.
    fn sort(&self, order: &mut [u64], next_word: usize) {
        arrange(order, None);
        if next_word < T::WORDS && self.has_ties(order) {
            for run in order.chunk_by_mut(|&a, &b| self.ties(a, b)).filter(|run| run.len() > 1) {
                let is_exact = self.pack(run, next_word);
                self.sort(run, next_word + usize::from(is_exact));
            }
        }
    }

    fn has_ties(self, sorted: &[u64]) -> bool {
        let later = sorted.get(1..).unwrap_or_default();
        with_widest_vectors(
            #[inline(always)]
            move || sorted.iter().zip(later).fold(false, |found, (&a, &b)| found | self.ties(a, b)),
        )
    }

    /// Fails if the leading bits cannot tell the element at a rank from another that differs from it.
    fn partition(self, order: &mut [u64], ranks: &[usize], is_exact: bool) -> bool {
        if T::WORDS > 1 || ranks.len() > MAX_RANKS {
            return false;
        }
        arrange(order, Some(ranks));
        let order = &*order;
        let is_alone = |pivot| {
            with_widest_vectors(
                #[inline(always)]
                move || order.iter().fold(0, |count, &at| count + usize::from(self.ties(at, pivot))) == 1,
            )
        };
        let is_settled = |pivot| order.iter().all(|&at| !self.ties(at, pivot) || self.key(at, 0) == self.key(pivot, 0));
        is_exact || ranks.iter().all(|&rank| is_alone(order[rank]) || is_settled(order[rank]))
    }
}
