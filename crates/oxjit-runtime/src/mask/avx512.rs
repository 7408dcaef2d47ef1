//! The same by AVX-512's compress instruction. Loads and stores are masked, so they touch only what is chosen.

use super::{WORD, compress_by_bits, each_bit};
use std::arch::x86_64::*;

const VECTOR_BYTES: usize = 64;
/// A word with no more bits than this is quicker taken a bit at a time.
const SPARSE: u32 = 2;

pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512bw,popcnt")]
pub fn pack(words: &mut [u64], mask: &[u8]) -> i64 {
    super::pack(words, mask, |bytes| {
        // SAFETY: there are 64 bytes.
        let bytes = unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) };
        _mm512_test_epi8_mask(bytes, bytes)
    })
}

/// # Safety
/// `out` must have an element for each bit set.
#[target_feature(enable = "avx512bw,bmi2,popcnt")]
pub unsafe fn positions(out: &mut [i64], words: &[u64]) {
    let mut filled = 0;
    for (at, &word) in words.iter().enumerate() {
        if word.count_ones() <= SPARSE {
            each_bit(word, |bit| {
                out[filled] = (at * WORD + bit) as i64;
                filled += 1;
            });
            continue;
        }
        let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
        let mut positions = _mm512_add_epi64(lanes, _mm512_set1_epi64((at * WORD) as i64));
        for chosen in word.to_le_bytes() {
            let count = chosen.count_ones();
            let packed = _mm512_mask_compress_epi64(positions, chosen, positions);
            // SAFETY: it stores one element for each bit set.
            unsafe { _mm512_mask_storeu_epi64(out.as_mut_ptr().add(filled), _bzhi_u32(!0, count) as u8, packed) };
            filled += count as usize;
            positions = _mm512_add_epi64(positions, _mm512_set1_epi64(8));
        }
    }
}

/// An element of 4, 8 or 16 bytes is moved as lanes of 4 bytes.
///
/// # Safety
/// As for [`super::oxjit_mask_compress`], with a contiguous source.
#[target_feature(enable = "avx512bw,bmi2,popcnt")]
pub unsafe fn compress<const SIZE: usize>(mut out: *mut u8, source: *const u8, words: &[u64]) {
    let lanes_each = (1u32 << (SIZE / 4)) - 1;
    let first_lanes = 0xffff / lanes_each.max(1);
    for (at, &word) in words.iter().enumerate() {
        let start = source.wrapping_add(at * WORD * SIZE);
        if word.count_ones() <= SPARSE {
            // SAFETY: the caller vouches for the arrays.
            out = unsafe { compress_by_bits::<SIZE>(out, start, SIZE as isize, &[word]) };
            continue;
        }
        for first in (0..WORD).step_by(VECTOR_BYTES / SIZE) {
            let chosen = (_pdep_u32((word >> first) as u32, first_lanes) * lanes_each) as u16;
            let count = chosen.count_ones();
            // SAFETY: only chosen elements are read, and each has a place in `out`.
            unsafe {
                let loaded = _mm512_maskz_loadu_epi32(chosen, start.wrapping_add(first * SIZE).cast());
                let packed = _mm512_mask_compress_epi32(loaded, chosen, loaded);
                _mm512_mask_storeu_epi32(out.cast(), _bzhi_u32(!0, count) as u16, packed);
                out = out.add(4 * count as usize);
            }
        }
    }
}
