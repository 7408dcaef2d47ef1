//! The median of an array of real numbers.

use crate::element::{Real, by_dtype};
use crate::lane::Array;
use crate::scratch::with_scratch;
use crate::select::arrange;
use oxjit_runtime::ArrayFields;

oxjit_runtime::symbols!(oxjit_median);

/// Up to this length, comparing every pair in vectors beats a selection that has to branch.
const SHORT: usize = 96;
/// How many candidates are ranked at once.
const BLOCK: usize = 16;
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
    if size <= SHORT {
        let mut values = [f64::INFINITY; SHORT + 1];
        let count = array.gather_numbers(&mut values, T::to_f64);
        values[count] = f64::INFINITY;
        return Some(if is_nan(count) { f64::NAN } else { mean(count, middle_of_short(&values, count)) });
    }
    with_scratch(size, |codes| {
        let count = array.gather_numbers(codes, T::encode);
        if is_nan(count) {
            return f64::NAN;
        }
        let ranks = [(count - 1) / 2, count / 2];
        arrange(&mut codes[..count], Some(&ranks));
        mean(count, ranks.map(|rank| T::decode(codes[rank]).to_f64()))
    })
}

/// The two middle values among the first `count`, which infinities follow.
fn middle_of_short(values: &[f64], count: usize) -> [f64; 2] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(values: &[f64], count: usize) -> [f64; 2] {
            middle_by_counting(values, count)
        }
        // SAFETY: the processor has the feature.
        return unsafe { with_avx2(values, count) };
    }
    middle_by_counting(values, count)
}

/// The rank of a value is the number of values below it.
#[inline(always)]
fn middle_by_counting(values: &[f64], count: usize) -> [f64; 2] {
    let mut below = [0i64; SHORT];
    let blocks = values.as_chunks::<BLOCK>().0.iter().zip(below.as_chunks_mut::<BLOCK>().0);
    for (candidates, below) in blocks.take(count.div_ceil(BLOCK)) {
        let mut counts = [0; BLOCK];
        for &value in &values[..count] {
            for (count, &candidate) in counts.iter_mut().zip(candidates) {
                *count += i64::from(value < candidate);
            }
        }
        *below = counts;
    }
    // Equal values share a slot, and leave NaN in the slots that follow it.
    let mut sorted = [f64::NAN; SHORT];
    values[..count].iter().zip(below).for_each(|(&value, rank)| sorted[rank as usize] = value);
    [(count - 1) / 2, count / 2].map(|rank| sorted[..=rank].iter().copied().rfind(|x| !x.is_nan()).unwrap_or(f64::NAN))
}
