//! Vectors of 512 bits.
#![allow(unsafe_op_in_unsafe_fn, reason = "each intrinsic needs only what its method does")]

use super::{ORDERS_OF_EIGHT, Vector};
use std::arch::x86_64::*;

/// It needs VBMI2.
#[derive(Clone, Copy)]
pub struct U16x32(__m512i);

#[derive(Clone, Copy)]
pub struct U32x16(__m512i);

#[derive(Clone, Copy)]
pub struct U64x8(__m512i);

/// The mask of the first `count` lanes, or of all.
#[inline(always)]
fn first(count: usize) -> u32 {
    ((1u64 << count.min(32)) - 1) as u32
}

/// The mask of the lanes whose number has this bit.
#[inline(always)]
fn having(bit: usize) -> u32 {
    !(u32::MAX / ((1 << bit) + 1))
}

/// The indices that take lanes from two vectors of 32 in turn.
const fn in_turn() -> [u16; 32] {
    let (mut indices, mut at) = ([0; 32], 0);
    while at < 32 {
        indices[at] = (at / 2 + at % 2 * 32) as u16;
        at += 1;
    }
    indices
}

impl U16x32 {
    #[inline(always)]
    unsafe fn numbers() -> __m512i {
        let pairs = _mm512_mullo_epi32(U32x16::numbers(), _mm512_set1_epi32(0x2_0002));
        _mm512_add_epi32(pairs, _mm512_set1_epi32(0x1_0000))
    }
}

impl Vector for U16x32 {
    type Code = u16;
    const LANES: usize = 32;

    #[inline(always)]
    unsafe fn splat(code: u16) -> Self {
        Self(_mm512_set1_epi16(code as i16))
    }

    #[inline(always)]
    unsafe fn load(from: *const u16) -> Self {
        Self(_mm512_loadu_si512(from.cast()))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u16) {
        _mm512_storeu_si512(to.cast(), self.0);
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u16, count: usize) -> Self {
        Self(_mm512_mask_loadu_epi16(_mm512_set1_epi16(-1), first(count), from.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut u16, count: usize) {
        _mm512_mask_storeu_epi16(to.cast(), first(count), self.0);
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        [Self(_mm512_min_epu16(self.0, other.0)), Self(_mm512_max_epu16(self.0, other.0))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        Self(_mm512_permutexvar_epi16(_mm512_xor_si512(Self::numbers(), _mm512_set1_epi16(bits as i16)), self.0))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(_mm512_mask_blend_epi16(having(bit), self.0, other.0))
    }

    #[inline(always)]
    unsafe fn interleaved(self, other: Self) -> [Self; 2] {
        let first = _mm512_loadu_si512(const { &in_turn() }.as_ptr().cast());
        let second = _mm512_add_epi16(first, _mm512_set1_epi16(16));
        [
            Self(_mm512_permutex2var_epi16(self.0, first, other.0)),
            Self(_mm512_permutex2var_epi16(self.0, second, other.0)),
        ]
    }

    #[inline(always)]
    unsafe fn split(self, pivot: Self) -> (Self, usize) {
        let is_below = _mm512_cmplt_epu16_mask(self.0, pivot.0);
        let below = is_below.count_ones();
        // The others move up past the low lanes. An index wraps round.
        let shift = _mm512_sub_epi16(Self::numbers(), _mm512_set1_epi16(below as i16));
        let others = _mm512_permutexvar_epi16(shift, _mm512_mask_compress_epi16(self.0, !is_below, self.0));
        (Self(_mm512_mask_compress_epi16(others, is_below, self.0)), below as usize)
    }
}

impl U32x16 {
    #[inline(always)]
    unsafe fn numbers() -> __m512i {
        _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
    }
}

impl Vector for U32x16 {
    type Code = u32;
    const LANES: usize = 16;

    #[inline(always)]
    unsafe fn splat(code: u32) -> Self {
        Self(_mm512_set1_epi32(code as i32))
    }

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        Self(_mm512_loadu_si512(from.cast()))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u32) {
        _mm512_storeu_si512(to.cast(), self.0);
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u32, count: usize) -> Self {
        Self(_mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), first(count) as u16, from.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut u32, count: usize) {
        _mm512_mask_storeu_epi32(to.cast(), first(count) as u16, self.0);
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        [Self(_mm512_min_epu32(self.0, other.0)), Self(_mm512_max_epu32(self.0, other.0))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        Self(_mm512_permutexvar_epi32(_mm512_xor_si512(Self::numbers(), _mm512_set1_epi32(bits as i32)), self.0))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(_mm512_mask_blend_epi32(having(bit) as u16, self.0, other.0))
    }

    #[inline(always)]
    unsafe fn interleaved(self, other: Self) -> [Self; 2] {
        let first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        let second = _mm512_add_epi32(first, _mm512_set1_epi32(8));
        [
            Self(_mm512_permutex2var_epi32(self.0, first, other.0)),
            Self(_mm512_permutex2var_epi32(self.0, second, other.0)),
        ]
    }

    #[inline(always)]
    unsafe fn split(self, pivot: Self) -> (Self, usize) {
        let is_below = _mm512_cmplt_epu32_mask(self.0, pivot.0);
        let below = is_below.count_ones();
        // The others move up past the low lanes. An index wraps round.
        let shift = _mm512_sub_epi32(Self::numbers(), _mm512_set1_epi32(below as i32));
        let others = _mm512_permutexvar_epi32(shift, _mm512_mask_compress_epi32(self.0, !is_below, self.0));
        (Self(_mm512_mask_compress_epi32(others, is_below, self.0)), below as usize)
    }
}

impl Vector for U64x8 {
    type Code = u64;
    const LANES: usize = 8;

    #[inline(always)]
    unsafe fn splat(code: u64) -> Self {
        Self(_mm512_set1_epi64(code as i64))
    }

    #[inline(always)]
    unsafe fn load(from: *const u64) -> Self {
        Self(_mm512_loadu_si512(from.cast()))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u64) {
        _mm512_storeu_si512(to.cast(), self.0);
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u64, count: usize) -> Self {
        Self(_mm512_mask_loadu_epi64(_mm512_set1_epi64(-1), first(count) as u8, from.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut u64, count: usize) {
        _mm512_mask_storeu_epi64(to.cast(), first(count) as u8, self.0);
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        [Self(_mm512_min_epu64(self.0, other.0)), Self(_mm512_max_epu64(self.0, other.0))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        let lanes = _mm512_xor_si512(_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi64(bits as i64));
        Self(_mm512_permutexvar_epi64(lanes, self.0))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(_mm512_mask_blend_epi64(having(bit) as u8, self.0, other.0))
    }

    #[inline(always)]
    unsafe fn interleaved(self, other: Self) -> [Self; 2] {
        let first = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
        let second = _mm512_add_epi64(first, _mm512_set1_epi64(4));
        [
            Self(_mm512_permutex2var_epi64(self.0, first, other.0)),
            Self(_mm512_permutex2var_epi64(self.0, second, other.0)),
        ]
    }

    #[inline(always)]
    unsafe fn split(self, pivot: Self) -> (Self, usize) {
        let is_below = _mm512_cmplt_epu64_mask(self.0, pivot.0);
        let order = _mm512_cvtepu8_epi64(_mm_loadl_epi64(ORDERS_OF_EIGHT[usize::from(is_below)].as_ptr().cast()));
        (Self(_mm512_permutexvar_epi64(order, self.0)), is_below.count_ones() as usize)
    }
}
