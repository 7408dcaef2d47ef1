//! Puts some positions of a slice, or all of them, in their sorted places.

/// Below this many items for each rank, sorting costs no more than selecting.
const ITEMS_PER_RANK: usize = 8;

/// `ranks` are in order and in range, and may repeat. None stands for every rank.
#[inline(never)]
pub fn arrange<C: Ord>(codes: &mut [C], ranks: Option<&[usize]>) {
    match ranks {
        Some(ranks) if ranks.len() * ITEMS_PER_RANK < codes.len() => select(codes, 0, ranks),
        _ => codes.sort_unstable(),
    }
}

/// `codes` starts at rank `first`.
fn select<C: Ord>(codes: &mut [C], first: usize, ranks: &[usize]) {
    let Some(&rank) = ranks.get(ranks.len() / 2) else { return };
    let (below, _, above) = codes.select_nth_unstable(rank - first);
    select(below, first, &ranks[..ranks.partition_point(|&other| other < rank)]);
    select(above, rank + 1, &ranks[ranks.partition_point(|&other| other <= rank)..]);
}
