//! Growing the hash table behind a dict or a set. `lib/containers/_table.py` describes it, and does everything else.

use crate::{List, Object};

symbols!(oxjit_table_rebuild);

/// The header's counts: live entries, slots that are not empty, where `set.pop` goes on from, and the slots' mask.
const HEADER: usize = 4;
const EMPTY: u64 = -1i64 as u64;
const REMOVED_HASH: u64 = -1i64 as u64;
const MIN_SLOTS: usize = 8;
/// Up to this many entries a table grows fourfold, as CPython's sets do, and so goes through them in a like order.
const SMALL: usize = 50_000;

/// Closes the gaps that removed entries left in a column.
fn compact(column: &mut List, hashes: &[u64], live: usize) {
    let (words, items) = (column.words, column.all_words());
    for (to, from) in (0..hashes.len()).filter(|&at| hashes[at] != REMOVED_HASH).enumerate() {
        (0..words).for_each(|word| items.swap(to * words + word, from * words + word));
    }
    column.resize(live);
}

/// Drops the removed entries, and makes new slots for the others. Zero if there is no memory, which changes nothing.
///
/// # Safety
/// These must be the lists of one table, which nothing else is using. A set has no `values`, which is then null.
unsafe extern "C" fn oxjit_table_rebuild(
    slots: *mut Object,
    hashes: *mut Object,
    keys: *mut Object,
    values: *mut Object,
) -> i64 {
    // SAFETY: the caller vouches for the lists, which are distinct.
    let (slots, hashes) = unsafe { (List::of(slots), List::of(hashes)) };
    let live = hashes.all_words().iter().filter(|&&hash| hash != REMOVED_HASH).count();
    let count = (live * if live > SMALL { 2 } else { 4 } + 1).next_power_of_two().max(MIN_SLOTS);
    if !slots.resize(HEADER + count) {
        return 0;
    }
    if live < hashes.length {
        for column in [keys, values].into_iter().filter(|column| !column.is_null()) {
            // SAFETY: as above.
            compact(unsafe { List::of(column) }, hashes.all_words(), live);
        }
        let all = hashes.all_words();
        (0..all.len()).fold(0, |to, from| {
            all[to] = all[from];
            to + usize::from(all[to] != REMOVED_HASH)
        });
        hashes.resize(live);
    }
    let ((header, slots), mask) = (slots.all_words().split_at_mut(HEADER), count as u64 - 1);
    header.copy_from_slice(&[live as u64, live as u64, 0, mask]);
    slots.fill(EMPTY);
    for (entry, &hash) in hashes.all_words().iter().enumerate() {
        let (mut slot, mut rest) = (hash & mask, hash);
        while slots[slot as usize] != EMPTY {
            rest >>= 5;
            slot = (5 * slot + rest + 1) & mask;
        }
        slots[slot as usize] = entry as u64;
    }
    1
}
