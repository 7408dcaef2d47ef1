//! Puts some positions of a slice, or all of them, in their sorted places.

/// Below this many items for each rank, sorting costs no more than selecting.
const ITEMS_PER_RANK: usize = 8;
/// Up to this many codes, insertion finishes before vectors have been loaded.
const TINY: usize = 2;

/// An unsigned integer.
pub trait Code: Copy + Ord + Default {
    /// Does the work of [`arrange`], unless there are no vectors or no memory for it.
    fn arrange_by_vectors(_codes: &mut [Self], _ranks: Option<&[usize]>) -> Option<()> {
        None
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod without_vectors {
    impl super::Code for u8 {}
    impl super::Code for u16 {}
    impl super::Code for u32 {}
    impl super::Code for u64 {}
}

/// `ranks` are in order and in range, and may repeat. None stands for every rank.
#[inline(never)]
pub fn arrange<C: Code>(codes: &mut [C], ranks: Option<&[usize]>) {
    let ranks = ranks.filter(|ranks| ranks.len() * ITEMS_PER_RANK < codes.len());
    if codes.len() <= TINY || C::arrange_by_vectors(codes, ranks).is_none() {
        by_comparisons(codes, 0, ranks);
    }
}

/// `codes` starts at rank `first`.
#[inline(never)]
pub fn by_comparisons<C: Ord>(codes: &mut [C], first: usize, ranks: Option<&[usize]>) {
    let Some(ranks) = ranks else { return codes.sort_unstable() };
    let Some(&rank) = ranks.get(ranks.len() / 2) else { return };
    let (below, _, above) = codes.select_nth_unstable(rank - first);
    by_comparisons(below, first, Some(&ranks[..ranks.partition_point(|&other| other < rank)]));
    by_comparisons(above, rank + 1, Some(&ranks[ranks.partition_point(|&other| other <= rank)..]));
}
