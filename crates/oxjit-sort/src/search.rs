//! Binary search for many values at once.

use crate::element::{Element, by_dtype};
use crate::lane::{Array, Lane};
use oxjit_runtime::ArrayFields;
use std::hint::select_unpredictable;

oxjit_runtime::symbols!(oxjit_searchsorted);

/// Searches that advance together, so that each one's loads hide the others' latency.
const GROUP: usize = 8;

/// # Safety
/// `values` must have this number of dimensions and this dtype, `sorted` must be a vector of that dtype, and `out` a
/// new int64 array with the shape of `values`.
unsafe extern "C" fn oxjit_searchsorted(
    values: *const ArrayFields,
    ndim: usize,
    kind: usize,
    size: usize,
    sorted: *const ArrayFields,
    after_equals: bool,
    out: *const ArrayFields,
) {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        let out = Array::new(out, ndim).as_slice();
        by_dtype!(kind, size, search | search, (Array::new(sorted, 1), Array::new(values, ndim), after_equals, out))
    }
}

#[inline(never)]
fn search<T: Element>(sorted: Array<T>, values: Array<T>, after_equals: bool, out: &mut [usize]) {
    let Some(sorted) = sorted.lanes().next() else { return out.fill(0) };
    for (number, lane) in values.lanes().enumerate() {
        let out = &mut out[number * lane.len()..][..lane.len()];
        for (group, out) in out.chunks_mut(GROUP).enumerate() {
            let sought = std::array::from_fn(|at| lane.get((group * GROUP + at).min(lane.len() - 1)));
            let found = if after_equals {
                count_passed(sorted, sought, |element, value| !value.precedes(element))
            } else {
                count_passed(sorted, sought, |element, value| element.precedes(value))
            };
            out.iter_mut().zip(found).for_each(|(slot, position)| *slot = position);
        }
    }
}

/// For each value, the length of the prefix whose elements it `passes`.
fn count_passed<T: Element>(sorted: Lane<T>, values: [T; GROUP], passes: impl Fn(T, T) -> bool) -> [usize; GROUP] {
    let (mut starts, mut len) = ([0; GROUP], sorted.len());
    while len > 1 {
        let half = len / 2;
        for (start, &value) in starts.iter_mut().zip(&values) {
            *start = select_unpredictable(passes(sorted.get(*start + half), value), *start + half, *start);
        }
        len -= half;
    }
    std::array::from_fn(|at| starts[at] + usize::from(passes(sorted.get(starts[at]), values[at])))
}
