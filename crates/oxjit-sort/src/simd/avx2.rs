//! Vectors of 256 bits.
#![allow(unsafe_op_in_unsafe_fn, reason = "each intrinsic needs only what its method does")]

use super::{ORDERS_OF_EIGHT, ORDERS_OF_FOUR, Vector};
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct U32x8(__m256i);

/// AVX2 compares these lanes only as signed, so in a register each has its top bit flipped.
#[derive(Clone, Copy)]
pub struct U64x4(__m256i);

#[inline(always)]
unsafe fn numbers() -> __m256i {
    _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
}

/// The mask of the first `count` 32-bit lanes, or of all.
#[inline(always)]
unsafe fn first(count: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(count.min(8) as i32), numbers())
}

#[inline(always)]
unsafe fn reordered(vector: __m256i, order: &[u8; 8]) -> __m256i {
    _mm256_permutevar8x32_epi32(vector, _mm256_cvtepu8_epi32(_mm_loadl_epi64(order.as_ptr().cast())))
}

/// The low halves of the two, and their high halves.
#[inline(always)]
unsafe fn halves(a: __m256i, b: __m256i) -> [__m256i; 2] {
    [_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)]
}

impl Vector for U32x8 {
    type Code = u32;
    const LANES: usize = 8;

    #[inline(always)]
    unsafe fn splat(code: u32) -> Self {
        Self(_mm256_set1_epi32(code as i32))
    }

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        Self(_mm256_loadu_si256(from.cast()))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u32) {
        _mm256_storeu_si256(to.cast(), self.0);
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u32, count: usize) -> Self {
        let padding = _mm256_xor_si256(first(count), _mm256_set1_epi32(-1));
        Self(_mm256_or_si256(_mm256_maskload_epi32(from.cast(), first(count)), padding))
    }

    /// A masked store is slow on some processors.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut u32, count: usize) {
        match count {
            0 => {}
            8.. => self.store(to),
            _ => _mm256_maskstore_epi32(to.cast(), first(count), self.0),
        }
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        [Self(_mm256_min_epu32(self.0, other.0)), Self(_mm256_max_epu32(self.0, other.0))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        Self(_mm256_permutevar8x32_epi32(self.0, _mm256_xor_si256(numbers(), _mm256_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(match bit {
            1 => _mm256_blend_epi32::<0b1010_1010>(self.0, other.0),
            2 => _mm256_blend_epi32::<0b1100_1100>(self.0, other.0),
            _ => _mm256_blend_epi32::<0b1111_0000>(self.0, other.0),
        })
    }

    #[inline(always)]
    unsafe fn interleaved(self, other: Self) -> [Self; 2] {
        let [first, second] = halves(_mm256_unpacklo_epi32(self.0, other.0), _mm256_unpackhi_epi32(self.0, other.0));
        [Self(first), Self(second)]
    }

    #[inline(always)]
    unsafe fn split(self, pivot: Self) -> (Self, usize) {
        let is_not_below = _mm256_cmpeq_epi32(_mm256_max_epu32(self.0, pivot.0), self.0);
        let is_below = !_mm256_movemask_ps(_mm256_castsi256_ps(is_not_below)) as u8;
        (Self(reordered(self.0, &ORDERS_OF_EIGHT[usize::from(is_below)])), is_below.count_ones() as usize)
    }
}

#[inline(always)]
unsafe fn flipped(vector: __m256i) -> __m256i {
    _mm256_xor_si256(vector, _mm256_set1_epi64x(i64::MIN))
}

impl Vector for U64x4 {
    type Code = u64;
    const LANES: usize = 4;

    #[inline(always)]
    unsafe fn splat(code: u64) -> Self {
        Self(flipped(_mm256_set1_epi64x(code as i64)))
    }

    #[inline(always)]
    unsafe fn load(from: *const u64) -> Self {
        Self(flipped(U32x8::load(from.cast()).0))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u64) {
        U32x8(flipped(self.0)).store(to.cast());
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u64, count: usize) -> Self {
        Self(flipped(U32x8::load_first(from.cast(), 2 * count).0))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut u64, count: usize) {
        U32x8(flipped(self.0)).store_first(to.cast(), 2 * count);
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        let swap = _mm256_and_si256(_mm256_cmpgt_epi64(self.0, other.0), _mm256_xor_si256(self.0, other.0));
        [Self(_mm256_xor_si256(self.0, swap)), Self(_mm256_xor_si256(other.0, swap))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        Self(U32x8(self.0).exchanged(2 * bits).0)
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(U32x8(self.0).blended(U32x8(other.0), 2 * bit).0)
    }

    #[inline(always)]
    unsafe fn interleaved(self, other: Self) -> [Self; 2] {
        let [first, second] = halves(_mm256_unpacklo_epi64(self.0, other.0), _mm256_unpackhi_epi64(self.0, other.0));
        [Self(first), Self(second)]
    }

    #[inline(always)]
    unsafe fn split(self, pivot: Self) -> (Self, usize) {
        let is_below = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(pivot.0, self.0))) as usize % 16;
        (Self(reordered(self.0, &ORDERS_OF_FOUR[is_below])), is_below.count_ones() as usize)
    }
}
