//! For few values, comparing every pair in vectors is quicker than sorting them.

use std::arch::x86_64::*;

pub const LONGEST: usize = 32;

/// The two middle values among the least `count` of the first `size`, which infinities follow. The value at a rank is the
/// largest that has no more than that many below it.
#[target_feature(enable = "avx2")]
pub fn middle(values: &[f64; LONGEST], size: usize, count: usize) -> [f64; 2] {
    let (ranks, lowest) = ([(count - 1) / 2, count / 2], _mm256_set1_pd(f64::NEG_INFINITY));
    let mut largest = [lowest; 2];
    for block in &values.as_chunks::<16>().0[..size.div_ceil(16)] {
        let (mut candidates, mut below) = ([lowest; 4], [_mm256_setzero_si256(); 4]);
        for (vector, &[a, b, c, d]) in candidates.iter_mut().zip(block.as_chunks().0) {
            *vector = _mm256_setr_pd(a, b, c, d);
        }
        for &value in &values[..size] {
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
