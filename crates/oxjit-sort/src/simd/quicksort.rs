//! Quicksort and quickselect, over steps that vectors do.

use crate::select::{Code, by_comparisons};

pub struct Steps<C> {
    /// The most that `sort_few` takes. `split` takes more.
    pub few: usize,
    pub sort_few: fn(&mut [C]),
    /// Puts the codes that are below a pivot first, and gives their number.
    pub split: fn(&mut [C], C) -> usize,
}

/// A pivot is chosen from this many codes, or for a long slice from `LARGE_SAMPLE`.
const SAMPLE: usize = 16;
const LARGE_SAMPLE: usize = 64;
const LONG: usize = 4096;

impl<C: Code + Into<u64> + TryFrom<u64>> Steps<C> {
    /// As `select::arrange`.
    #[inline]
    pub fn arrange(&self, codes: &mut [C], ranks: Option<&[usize]>) {
        if codes.len() <= self.few {
            (self.sort_few)(codes);
        } else if codes.is_sorted_by(|a, b| a >= b) {
            codes.reverse();
        } else if !codes.is_sorted() {
            self.arrange_part(codes, 0, ranks, 2 * codes.len().ilog2());
        }
    }

    /// `codes` starts at rank `first`. When the splits that are allowed run out, the pivots have been poor, and the
    /// standard library takes over, which bounds the time.
    fn arrange_part(&self, codes: &mut [C], first: usize, ranks: Option<&[usize]>, splits: u32) {
        if ranks.is_some_and(<[usize]>::is_empty) {
            return;
        }
        if codes.len() <= self.few {
            return (self.sort_few)(codes);
        }
        if splits == 0 {
            return by_comparisons(codes, first, ranks);
        }
        let (pivot, is_common) =
            self.pivot(codes, ranks.map(|ranks| [ranks[0] - first, ranks[ranks.len() - 1] - first]));
        let below = (self.split)(codes, pivot);
        let (low, mut high) = codes.split_at_mut(below);
        let mut settled = below;
        if (is_common || below == 0) && high.len() > self.few {
            // The pivot's equals are put in their final places, so that ties shorten the work.
            let above = pivot.into().checked_add(1).and_then(|above| C::try_from(above).ok());
            let equal = above.map_or(high.len(), |above| (self.split)(high, above));
            (settled, high) = (below + equal, &mut high[equal..]);
        }
        let before = |end: usize| ranks.map_or(0, |ranks| ranks.partition_point(|&rank| rank < first + end));
        self.arrange_part(low, first, ranks.map(|ranks| &ranks[..before(below)]), splits - 1);
        self.arrange_part(high, first + settled, ranks.map(|ranks| &ranks[before(settled)..]), splits - 1);
    }

    /// One of the codes, and whether many seem to equal it. `wanted` is the first and the last rank that matter.
    fn pivot(&self, codes: &[C], wanted: Option<[usize; 2]>) -> (C, bool) {
        let (len, mut room) = (codes.len(), [C::default(); LARGE_SAMPLE]);
        let size = if len < LONG { SAMPLE } else { LARGE_SAMPLE };
        // An odd step does not keep to one phase of data whose period is a power of two.
        let (sample, step) = (&mut room[..size], (len / size - 1) | 1);
        sample.iter_mut().enumerate().for_each(|(at, code)| *code = codes[step / 2 + at * step]);
        (self.sort_few)(sample);
        // If the ranks are all near one end, cutting just beyond them discards the most.
        let at = wanted.map_or(size / 2, |[lowest, highest]| {
            let (each, margin) = (len.div_ceil(size), size / 8);
            (size / 2).min(highest / each + margin).max((lowest / each).saturating_sub(margin))
        });
        (sample[at], sample[at] == sample[at - size / 8] || sample[at] == sample[(at + size / 8).min(size - 1)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{steps_for_u16, steps_for_u32, steps_for_u64};
    use oxjit_runtime::Vectors;

    fn check<C: Code + Into<u64> + TryFrom<u64> + std::fmt::Debug>(steps: &Steps<C>, narrowed: fn(u64) -> C) {
        let mut state = 1u64;
        let mut random = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            state ^ state >> 32
        };
        let patterns: [fn(u64, u64) -> u64; 7] = [
            |_, random| random,
            |_, random| random % 3,
            |_, random| !(random % 2),
            |_, random| if random % 10 == 0 { random } else { 1 << 31 },
            |at, _| !at / 2,
            |at, _| at % 64,
            |at, _| at.abs_diff(300),
        ];
        for (len, pattern) in (1..700).chain([4095, 4096, 30_001]).flat_map(|len| patterns.map(|each| (len, each))) {
            // The codes on either side show a write that strays.
            let given: Vec<C> = (0..len as u64 + 2).map(|at| narrowed(pattern(at, random()))).collect();
            let mut expected = given.clone();
            expected[1..=len].sort();
            let rank = random() as usize % len;
            for ranks in [None, Some(&[0][..]), Some(&[len - 1]), Some(&[rank / 2, rank, rank])] {
                for runs_out in [false, true] {
                    let mut found = given.clone();
                    let codes = &mut found[1..=len];
                    if runs_out {
                        steps.arrange_part(codes, 0, ranks, 1)
                    } else {
                        steps.arrange(codes, ranks)
                    }
                    if let Some(ranks) = ranks {
                        // Sorting between the ranks must be all that is left to do.
                        let mut start = 0;
                        for &end in ranks.iter().chain([&len]) {
                            codes[start.min(end)..end].sort();
                            start = end + 1;
                        }
                    }
                    assert_eq!(found, expected, "{len} codes, ranks {ranks:?}");
                }
            }
        }
    }

    #[test]
    fn every_kind_of_vector_agrees_with_the_standard_sort() {
        for vectors in [Vectors::Avx2, Vectors::Avx512].into_iter().filter(|&each| each <= Vectors::present()) {
            // SAFETY: the processor has these vectors.
            let (narrow, wide) = unsafe { (steps_for_u32(vectors).unwrap(), steps_for_u64(vectors).unwrap()) };
            check(narrow, |code| code as u32);
            check(wide, |code| code);
            // SAFETY: as above.
            unsafe { steps_for_u16(vectors) }.inspect(|steps| check(steps, |code| code as u16));
        }
    }
}
