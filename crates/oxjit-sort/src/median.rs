//! The median of an array of real numbers.

#[cfg(target_arch = "x86_64")]
mod avx2;

use crate::element::{Real, by_dtype};
use crate::lane::Array;
use crate::scratch::with_scratch;
use crate::select::arrange;
use oxjit_runtime::ArrayFields;

oxjit_runtime::symbols!(oxjit_median);

/// The bits of a NaN that is never the result.
const OUT_OF_MEMORY: u64 = u64::MAX;

/// The bits of the median as a float64, or `OUT_OF_MEMORY`.
///
/// # Safety
/// The array must have this number of dimensions and this dtype, which is real.
unsafe extern "C" fn oxjit_median(
    array: *const ArrayFields,
    ndim: usize,
    kind: usize,
    size: usize,
    skips_nan: bool,
) -> u64 {
    // SAFETY: the caller vouches for the array.
    unsafe { by_dtype!(kind, size, median, (Array::new(array, ndim), skips_nan)) }.map_or(OUT_OF_MEMORY, f64::to_bits)
}

#[inline(never)]
fn median<T: Real>(array: Array<T>, skips_nan: bool) -> Option<f64> {
    let size = array.size();
    let is_nan = |count| count == 0 || (count < size && !skips_nan);
    let mean = |count: usize, [low, high]: [f64; 2]| if count % 2 == 1 { low } else { (low + high) / 2.0 };
    #[cfg(target_arch = "x86_64")]
    if size <= avx2::LONGEST && oxjit_runtime::Vectors::allowed() >= oxjit_runtime::Vectors::Avx2 {
        let (mut values, mut count) = ([f64::INFINITY; avx2::LONGEST], 0);
        for (at, lane) in array.lanes().enumerate() {
            // A NaN stands as an infinity, which changes no rank below it.
            count = lane.scan_into(&mut values[at * lane.len()..], count, |count, element| match element.to_f64() {
                value if value.is_nan() => (f64::INFINITY, count),
                value => (value, count + 1),
            });
        }
        // SAFETY: the processor has the feature.
        return Some(if is_nan(count) { f64::NAN } else { mean(count, unsafe { avx2::middle(&values, size, count) }) });
    }
    with_scratch(size, |codes| {
        let count = array.encode_into(codes);
        if is_nan(count) {
            return f64::NAN;
        }
        let ranks = [(count - 1) / 2, count / 2];
        arrange(codes, Some(&ranks));
        mean(count, ranks.map(|rank| T::decode(codes[rank]).to_f64()))
    })
}
