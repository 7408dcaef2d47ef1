//! Batcher's sorting networks (1968), on codes that stay in registers.
//!
//! Until the end, the code of rank `lane * COUNT + vector` is in that lane of that vector. Near ranks are compared most
//! often, and in this arrangement they need no shuffle.

use super::Vector;

pub const MOST_VECTORS: usize = 16;

/// Writes out a loop over the vectors. They stay in registers only if every index is a constant.
macro_rules! unrolled {
    ($at:ident < $count:expr => $body:block) => {
        unrolled!($at, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($at:ident, $count:expr, $body:block, $($index:literal)*) => {$(
        if const { $index < $count } {
            let $at: usize = $index;
            $body
        }
    )*};
}

/// # Safety
/// The processor must have the vector's instructions. There must be no more codes than `COUNT` vectors hold.
#[inline(always)]
pub unsafe fn sort<V: Vector, const COUNT: usize>(codes: &mut [V::Code]) {
    let (start, len) = (codes.as_mut_ptr(), codes.len());
    // SAFETY: the caller vouches for the instructions, and each access stops at the end of the codes.
    unsafe {
        let mut network = Network([V::load_first(start, len); COUNT]);
        unrolled!(at < COUNT => {
            let offset = (at * V::LANES).min(len);
            let is_whole = at < COUNT / 2 && (at + 1) * V::LANES <= len;
            network.0[at] = if is_whole { V::load(start.add(offset)) } else { V::load_first(start.add(offset), len - offset) };
        });
        network.sort_each_lane();
        network.merge_lanes::<1>();
        network.merge_lanes::<2>();
        network.merge_lanes::<4>();
        network.merge_lanes::<8>();
        network.merge_lanes::<16>();
        network.rotate_ranks::<2>();
        network.rotate_ranks::<4>();
        network.rotate_ranks::<8>();
        network.rotate_ranks::<16>();
        unrolled!(at < COUNT => {
            let offset = (at * V::LANES).min(len);
            if at < COUNT / 2 && (at + 1) * V::LANES <= len {
                network.0[at].store(start.add(offset));
            } else {
                network.0[at].store_first(start.add(offset), len - offset);
            }
        });
    }
}

/// Every method needs the vector's instructions.
struct Network<V, const COUNT: usize>([V; COUNT]);

#[allow(unsafe_op_in_unsafe_fn, reason = "each call needs only what the method itself does")]
impl<V: Vector, const COUNT: usize> Network<V, COUNT> {
    #[inline(always)]
    unsafe fn order(&mut self, low: usize, high: usize) {
        [self.0[low], self.0[high]] = self.0[low].ordered(self.0[high]);
    }

    /// The odd-even merge sort.
    #[inline(always)]
    unsafe fn sort_each_lane(&mut self) {
        macro_rules! stages {
            ($($run:literal: $($distance:literal)*;)*) => { $($(self.odd_even_stage::<$run, $distance>();)*)* };
        }
        stages!(1: 1; 2: 2 1; 4: 4 2 1; 8: 8 4 2 1;);
    }

    /// One stage of the merging of runs of `RUN` vectors.
    #[inline(always)]
    unsafe fn odd_even_stage<const RUN: usize, const DISTANCE: usize>(&mut self) {
        if const { RUN < COUNT } {
            unrolled!(low < COUNT => {
                let leads = (low & DISTANCE == 0) == (DISTANCE == RUN);
                if leads && low % (2 * RUN) + DISTANCE < 2 * RUN {
                    self.order(low, low + DISTANCE);
                }
            });
        }
    }

    /// The bitonic merge of runs that fill `RUN` lanes. It first compares each rank with its mirror image.
    #[inline(always)]
    unsafe fn merge_lanes<const RUN: usize>(&mut self) {
        if const { RUN < V::LANES } {
            unrolled!(at < COUNT.div_ceil(2) => {
                let [low, high] = self.0[at].ordered(self.0[COUNT - 1 - at].exchanged(2 * RUN - 1));
                self.0[COUNT - 1 - at] = high.blended(low, RUN).exchanged(2 * RUN - 1);
                self.0[at] = low.blended(high, RUN);
            });
            self.across_lanes::<RUN, 8>();
            self.across_lanes::<RUN, 4>();
            self.across_lanes::<RUN, 2>();
            self.across_lanes::<RUN, 1>();
            self.across_vectors::<8>();
            self.across_vectors::<4>();
            self.across_vectors::<2>();
            self.across_vectors::<1>();
        }
    }

    #[inline(always)]
    unsafe fn across_lanes<const RUN: usize, const DISTANCE: usize>(&mut self) {
        if const { DISTANCE < RUN } {
            unrolled!(at < COUNT => {
                let [low, high] = self.0[at].ordered(self.0[at].exchanged(DISTANCE));
                self.0[at] = low.blended(high, DISTANCE);
            });
        }
    }

    #[inline(always)]
    unsafe fn across_vectors<const DISTANCE: usize>(&mut self) {
        if const { DISTANCE < COUNT } {
            unrolled!(low < COUNT => {
                if low & DISTANCE == 0 {
                    self.order(low, low + DISTANCE);
                }
            });
        }
    }

    /// A perfect shuffle, if there are at least this many vectors. One for each bit of `COUNT` gives the order of memory.
    #[inline(always)]
    unsafe fn rotate_ranks<const LEAST: usize>(&mut self) {
        if const { LEAST <= COUNT } {
            let before = self.0;
            unrolled!(at < COUNT / 2 => {
                [self.0[2 * at], self.0[2 * at + 1]] = before[at].interleaved(before[at + COUNT / 2]);
            });
        }
    }
}
