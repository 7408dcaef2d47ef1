//! Uniform integers in a range, from the thread's NumPy state or from a `Generator`'s bit generator.
//!
//! The legacy stream rejects masked draws. A `Generator` multiplies (Lemire, 2019), except when it shuffles.

use crate::bit_generator::Source;
use crate::state::{Stream, with_state};
use oxjit_runtime::ArrayFields;

oxjit_runtime::symbols!(oxjit_numpy_interval, oxjit_numpy_integers);

/// Draws of 1, 8, 16, 32 or 64 bits. The narrow ones are cut from a word, starting at its low end.
pub struct Draws<'a, S, const BITS: u32> {
    source: &'a mut S,
    word: u64,
    bits_left: u32,
}

impl<'a, S: Source, const BITS: u32> Draws<'a, S, BITS> {
    const LARGEST: u64 = u64::MAX >> (64 - BITS);

    #[inline(always)]
    pub fn new(source: &'a mut S) -> Self {
        Self { source, word: 0, bits_left: 0 }
    }

    #[inline(always)]
    fn next(&mut self) -> u64 {
        match BITS {
            64 => return self.source.double_word(),
            32 => return self.source.word().into(),
            _ if self.bits_left == 0 => (self.word, self.bits_left) = (self.source.word().into(), 32),
            _ => {}
        }
        let draw = self.word & Self::LARGEST;
        (self.word, self.bits_left) = (self.word.unbounded_shr(BITS), self.bits_left - BITS);
        draw
    }

    #[inline(always)]
    pub fn masked(&mut self, most: u64) -> u64 {
        let Some(mask) = u64::MAX.checked_shr(most.leading_zeros()) else { return 0 };
        loop {
            let draw = self.next() & mask;
            if draw <= most {
                return draw;
            }
        }
    }

    #[inline(always)]
    pub fn multiplied(&mut self, most: u64) -> u64 {
        if most == 0 || most >= Self::LARGEST {
            return if most == 0 { 0 } else { self.next() };
        }
        loop {
            let product = u128::from(self.next()) * u128::from(most + 1);
            let fraction = product as u64 & Self::LARGEST;
            if fraction > most || fraction >= (Self::LARGEST - most) % (most + 1) {
                return (product >> BITS) as u64;
            }
        }
    }

    /// Fills `out` with integers from `low` to `low + most`, of which `narrowed` keeps the low bits.
    #[inline(always)]
    fn fill<T, const MASKS: bool>(mut self, low: u64, most: u64, out: &mut [T], narrowed: impl Fn(u64) -> T) {
        if MASKS && most > 0 {
            let (mask, mut at) = (u64::MAX >> most.leading_zeros(), 0);
            // A rejected draw is stored too and then overwritten, which needs no branch.
            while let Some(element) = out.get_mut(at) {
                let draw = self.next() & mask;
                *element = narrowed(low.wrapping_add(draw));
                at += usize::from(draw <= most);
            }
        } else {
            for element in out {
                *element = narrowed(low.wrapping_add(self.multiplied(most)));
            }
        }
    }
}

/// An integer from 0 to `most`. The caller counts its leading `zeros`, as it can often do so once for a whole loop.
extern "C" fn oxjit_numpy_interval(most: u64, zeros: u64) -> u64 {
    if !(32..64).contains(&zeros) {
        return wide_interval(most);
    }
    with_state(Stream::NumPy, |state| state.first_within(most as u32, move |word| word & u32::MAX >> (zeros - 32)))
        .into()
}

#[inline(never)]
fn wide_interval(most: u64) -> u64 {
    with_state(Stream::NumPy, |state| Draws::<_, 64>::new(state).masked(most))
}

/// # Safety
/// As for [`fill`].
unsafe extern "C" fn oxjit_numpy_integers(low: u64, most: u64, bits: u64, out: *const ArrayFields) {
    // SAFETY: the caller vouches for the vector.
    with_state(Stream::NumPy, |state| unsafe { fill::<true>(state, low, most, bits, out) });
}

/// Fills a vector with integers from `low` to `low + most`. `bits` is their width, and 1 for booleans.
///
/// # Safety
/// `out` must be a new vector of that width.
#[inline(always)]
pub unsafe fn fill<const MASKS: bool>(
    source: &mut impl Source,
    low: u64,
    most: u64,
    bits: u64,
    out: *const ArrayFields,
) {
    macro_rules! fill {
        ($bits:literal as $element:ty) => {{
            // SAFETY: the caller vouches for the vector.
            let out = unsafe { ArrayFields::elements(out) };
            Draws::<_, $bits>::new(source).fill::<_, MASKS>(low, most, out, |value| value as $element)
        }};
    }
    match bits {
        1 => fill!(1 as u8),
        8 => fill!(8 as u8),
        16 => fill!(16 as u16),
        32 => fill!(32 as u32),
        _ if most <= u32::MAX.into() => fill!(32 as u64),
        _ => fill!(64 as u64),
    }
}
