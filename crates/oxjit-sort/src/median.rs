//! The median of an array of real numbers.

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
    if size <= short::LONGEST && is_x86_feature_detected!("avx2") {
        let mut values = [f64::INFINITY; short::LONGEST + 1];
        let count = array.gather_numbers(&mut values, T::to_f64);
        values[count] = f64::INFINITY;
        // SAFETY: the processor has the feature.
        return Some(if is_nan(count) { f64::NAN } else { mean(count, unsafe { short::middle(&values, count) }) });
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

/// For few values, comparing every pair in vectors beats a selection, which has to branch.
#[cfg(target_arch = "x86_64")]
mod short {
    use std::arch::x86_64::*;

    pub const LONGEST: usize = 64;

    /// The two middle values among the first `count`, which infinities follow. The value at a rank is the largest that
    /// has no more than that many below it.
    #[target_feature(enable = "avx2")]
    pub fn middle(values: &[f64; LONGEST + 1], count: usize) -> [f64; 2] {
        let (ranks, lowest) = ([(count - 1) / 2, count / 2], _mm256_set1_pd(f64::NEG_INFINITY));
        let mut largest = [lowest; 2];
        for block in &values.as_chunks::<16>().0[..count.div_ceil(16)] {
            let (mut candidates, mut below) = ([lowest; 4], [_mm256_setzero_si256(); 4]);
            for (vector, &[a, b, c, d]) in candidates.iter_mut().zip(block.as_chunks().0) {
                *vector = _mm256_setr_pd(a, b, c, d);
            }
            for &value in &values[..count] {
                for (below, candidates) in below.iter_mut().zip(candidates) {
                    let is_below = _mm256_cmp_pd::<_CMP_LT_OQ>(_mm256_set1_pd(value), candidates);
                    *below = _mm256_sub_epi64(*below, _mm256_castpd_si256(is_below));
                }
            }
            for (largest, rank) in largest.iter_mut().zip(ranks) {
                for (below, candidates) in below.into_iter().zip(candidates) {
                    let is_past = _mm256_castsi256_pd(_mm256_cmpgt_epi64(below, _mm256_set1_epi64x(rank as i64)));
                    *largest = _mm256_max_pd(*largest, _mm256_blendv_pd(candidates, lowest, is_past));
                }
            }
        }
        [largest_lane(largest[0]), largest_lane(largest[1])]
    }

    #[target_feature(enable = "avx2")]
    fn largest_lane(vector: __m256d) -> f64 {
        let pair = _mm_max_pd(_mm256_castpd256_pd128(vector), _mm256_extractf128_pd::<1>(vector));
        _mm_cvtsd_f64(_mm_max_sd(pair, _mm_unpackhi_pd(pair, pair)))
    }
}
