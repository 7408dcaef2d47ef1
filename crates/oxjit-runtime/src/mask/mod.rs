//! Selection by a boolean mask. The mask is first packed into words, a bit for each element from the lowest up, so
//! that counting is cheap and a stretch with nothing chosen costs one test.

#[cfg(target_arch = "x86_64")]
mod avx512;

use crate::ArrayFields;

symbols!(oxjit_mask_pack, oxjit_mask_positions, oxjit_mask_compress);

const WORD: usize = u64::BITS as usize;

/// Fills `words` from the bytes of `mask`, and gives the number of bits set.
///
/// # Safety
/// Both must be contiguous vectors, of uint64s and of bools.
unsafe extern "C" fn oxjit_mask_pack(words: *const ArrayFields, mask: *const ArrayFields) -> i64 {
    // SAFETY: the caller vouches for the arrays.
    let (words, mask) = unsafe { (ArrayFields::elements(words), ArrayFields::items(mask)) };
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        // SAFETY: the processor has the instructions.
        return unsafe { avx512::pack(words, mask) };
    }
    pack(words, mask, bits_of)
}

/// Writes the position of each bit that is set.
///
/// # Safety
/// Both must be contiguous vectors of 64-bit integers, and `out` must have an element for each bit set.
unsafe extern "C" fn oxjit_mask_positions(out: *const ArrayFields, words: *const ArrayFields) {
    // SAFETY: the caller vouches for the arrays.
    let (out, words) = unsafe { (ArrayFields::elements(out), ArrayFields::items(words)) };
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        // SAFETY: the processor has the instructions, and the caller vouches for the room.
        return unsafe { avx512::positions(out, words) };
    }
    let mut slots = out.iter_mut();
    each_position(words, |position| slots.next().into_iter().for_each(|slot| *slot = position as i64));
}

/// Copies the elements of `source` whose bits are set.
///
/// # Safety
/// All must be vectors, and all but `source` contiguous. `out` must have an element for each bit set, and `source` one
/// at each such position. `itemsize` is 1, 2, 4, 8 or 16.
unsafe extern "C" fn oxjit_mask_compress(
    out: *const ArrayFields,
    source: *const ArrayFields,
    words: *const ArrayFields,
    itemsize: usize,
) {
    let compress = match itemsize {
        1 => compress::<1>,
        2 => compress::<2>,
        4 => compress::<4>,
        8 => compress::<8>,
        _ => compress::<16>,
    };
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        compress((*out).data, (*source).data, ArrayFields::geometry(source, 1).1[0], ArrayFields::items(words));
    }
}

#[inline(always)]
fn pack(words: &mut [u64], mask: &[u8], bits_of: impl Fn(&[u8; WORD]) -> u64) -> i64 {
    let (whole, rest) = mask.as_chunks::<WORD>();
    let mut count = 0;
    for (word, bytes) in words.iter_mut().zip(whole) {
        *word = bits_of(bytes);
        count += i64::from(word.count_ones());
    }
    if let Some(last) = words.get_mut(whole.len()) {
        *last = rest.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte != 0));
        count += i64::from(last.count_ones());
    }
    count
}

/// A view can give a bool any byte, and all but 0 are true.
fn bits_of(bytes: &[u8; WORD]) -> u64 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    /// Moves the top bit of each byte into the top byte, in order.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    bytes.as_chunks::<8>().0.iter().rev().fold(0, |bits, &eight| {
        let eight = u64::from_le_bytes(eight);
        let tops = (((eight & LOW_BITS) + LOW_BITS) | eight) & !LOW_BITS;
        bits << 8 | tops.wrapping_mul(GATHER) >> 56
    })
}

#[inline(always)]
fn each_bit(mut word: u64, mut visit: impl FnMut(usize)) {
    while word != 0 {
        visit(word.trailing_zeros() as usize);
        word &= word - 1;
    }
}

fn each_position(words: &[u64], mut visit: impl FnMut(usize)) {
    for (at, &word) in words.iter().enumerate() {
        each_bit(word, |bit| visit(at * WORD + bit));
    }
}

/// # Safety
/// As for [`oxjit_mask_compress`].
unsafe fn compress<const SIZE: usize>(out: *mut u8, source: *const u8, stride: isize, words: &[u64]) {
    #[cfg(target_arch = "x86_64")]
    if SIZE >= 4 && stride == SIZE as isize && avx512::is_available() {
        // SAFETY: the processor has the instructions, and the caller vouches for the rest.
        return unsafe { avx512::compress::<SIZE>(out, source, words) };
    }
    // SAFETY: the caller vouches for the arrays.
    unsafe { compress_by_bits::<SIZE>(out, source, stride, words) };
}

/// Gives the place after the last that it wrote.
///
/// # Safety
/// As for [`oxjit_mask_compress`].
#[inline(always)]
unsafe fn compress_by_bits<const SIZE: usize>(
    mut out: *mut u8,
    source: *const u8,
    stride: isize,
    words: &[u64],
) -> *mut u8 {
    for (at, &word) in words.iter().enumerate() {
        let mut copy = |first: usize, bytes: usize| {
            // SAFETY: only chosen elements are read, and each has a place in `out`.
            unsafe {
                out.copy_from_nonoverlapping(source.offset((at * WORD + first) as isize * stride), bytes);
                out = out.add(bytes);
            }
        };
        if word == u64::MAX && stride == SIZE as isize {
            copy(0, WORD * SIZE);
        } else {
            each_bit(word, |bit| copy(bit, SIZE));
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are the forms for processors without AVX-512, which the Python tests may never reach.
    #[test]
    fn the_portable_forms_choose_the_same_elements() {
        for length in [0usize, 1, 63, 64, 65, 500] {
            let byte =
                |at: usize| if (128..256).contains(&at) { 1 } else { [0, 1, 128, 0, 0, 255, 2][at * at / 3 % 7] };
            let mask: Vec<u8> = (0..length).map(byte).collect();
            let expected: Vec<usize> = (0..length).filter(|&at| mask[at] != 0).collect();
            let mut words = vec![u64::MAX; length.div_ceil(WORD)];
            assert_eq!(pack(&mut words, &mask, bits_of), expected.len() as i64);

            let mut positions = Vec::new();
            each_position(&words, |position| positions.push(position));
            assert_eq!(positions, expected);

            let source: Vec<u64> = (0..length as u64).collect();
            let mut out = vec![0u64; expected.len()];
            // SAFETY: `out` has a place for each bit set, and `source` an element for each byte of the mask.
            unsafe { compress_by_bits::<8>(out.as_mut_ptr().cast(), source.as_ptr().cast(), 8, &words) };
            assert!(out.iter().map(|&element| element as usize).eq(expected));
        }
    }
}
