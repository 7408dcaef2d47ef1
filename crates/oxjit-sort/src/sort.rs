//! Sorting and partitioning in place.

use crate::argsort::order_of;
use crate::element::{Element, Real, by_dtype};
use crate::lane::{Array, Lane, replace_each};
use crate::scratch::with_scratch;
use crate::select::arrange;
use oxjit_runtime::ArrayFields;

oxjit_runtime::symbols!(oxjit_sort, oxjit_partition);

/// Short rows become codes together, which fills the vectors. This many stay in the nearest cache.
const CODED_AT_ONCE: usize = 2048;

/// Sorts along the last axis. Gives 0 if there is not enough memory.
///
/// # Safety
/// The array must be writable, and have this number of dimensions and this dtype.
unsafe extern "C" fn oxjit_sort(array: *const ArrayFields, ndim: usize, kind: usize, size: usize, stable: bool) -> i64 {
    // SAFETY: the caller vouches for the array.
    unsafe { by_dtype!(kind, size, reals | by_order, (Array::new(array, ndim), None, stable)) }.is_some().into()
}

/// # Safety
/// As for `oxjit_sort`. `ranks` must be a new int64 vector of positions along the last axis.
unsafe extern "C" fn oxjit_partition(
    array: *const ArrayFields,
    ndim: usize,
    kind: usize,
    size: usize,
    ranks: *const ArrayFields,
) -> i64 {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        let ranks = Array::<usize>::new(ranks, 1).as_slice();
        ranks.sort_unstable();
        by_dtype!(kind, size, reals | by_order, (Array::new(array, ndim), Some(ranks), false)).is_some().into()
    }
}

#[inline(never)]
fn reals<T: Real>(array: Array<T>, ranks: Option<&[usize]>, stable: bool) -> Option<()> {
    // Codes put -0.0 before 0.0, which shows if the sort must be stable.
    let is_negative_zero = |element: T| element.to_f64().to_bits() == (-0.0f64).to_bits();
    if stable && array.lanes().any(|lane| lane.iter().any(is_negative_zero)) {
        return by_order(array, ranks, stable);
    }
    let Some(first) = array.lanes().next() else { return Some(()) };
    if let Some(all) = array.joined().as_mut().and_then(Lane::as_codes) {
        let batch = CODED_AT_ONCE.next_multiple_of(first.len());
        all.chunks_mut(batch).for_each(|rows| in_place::<T>(rows, first.len(), ranks));
        return Some(());
    }
    array.lanes().try_for_each(|lane| by_codes(lane, ranks))
}

/// `rows` holds the bits of elements, `len` to a row.
fn in_place<T: Real>(rows: &mut [T::Code], len: usize, ranks: Option<&[usize]>) {
    // SAFETY: an element and its code are plain data of one size.
    replace_each(rows, |_, bits| unsafe { std::mem::transmute_copy::<_, T>(&bits) }.encode());
    rows.chunks_mut(len).for_each(|row| arrange(row, ranks));
    // SAFETY: as above.
    replace_each(rows, |_, code| unsafe { std::mem::transmute_copy(&T::decode(code)) });
}

fn by_codes<T: Real>(mut lane: Lane<T>, ranks: Option<&[usize]>) -> Option<()> {
    if let Some(row) = lane.as_codes() {
        in_place::<T>(row, row.len(), ranks);
        return Some(());
    }
    with_scratch(lane.len(), |codes| {
        codes.iter_mut().zip(lane.iter()).for_each(|(code, element)| *code = element.encode());
        arrange(codes, ranks);
        codes.iter().enumerate().for_each(|(at, &code)| lane.set(at, T::decode(code)));
    })
}

/// Always stable. Follows each cycle of the sorted order, and marks a position as done by pointing it at itself.
fn by_order<T: Element>(array: Array<T>, ranks: Option<&[usize]>, _stable: bool) -> Option<()> {
    array.lanes().try_for_each(|lane| {
        with_scratch(lane.len(), |order| {
            order_of(lane, order, ranks);
            for start in 0..order.len() {
                let (first, mut at) = (lane.get(start), start);
                while order[at] != at as u64 {
                    let from = std::mem::replace(&mut order[at], at as u64) as usize;
                    lane.set(at, if from == start { first } else { lane.get(from) });
                    at = from;
                }
            }
        })
    })
}
