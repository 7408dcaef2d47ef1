//! Uniform integers in a range, from the thread's NumPy state or from a `Generator`'s bit generator.
//!
//! The legacy stream rejects masked draws. A `Generator` multiplies (Lemire, 2019), except when it shuffles.

use crate::state::{Stream, with_state};
use crate::twister::Twister;
use oxjit_runtime::ArrayFields;
use std::ffi::c_void;

oxjit_runtime::symbols!(oxjit_numpy_interval, oxjit_numpy_integers);

/// The start of NumPy's `bitgen_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct BitGenerator {
    state: *mut c_void,
    next_u64: extern "C" fn(*mut c_void) -> u64,
    next_u32: extern "C" fn(*mut c_void) -> u32,
}

trait Source {
    fn word(&mut self) -> u32;
    fn double_word(&mut self) -> u64;
}

impl Source for Twister {
    fn word(&mut self) -> u32 {
        self.next_u32()
    }

    fn double_word(&mut self) -> u64 {
        u64::from(self.next_u32()) << 32 | u64::from(self.next_u32())
    }
}

impl Source for BitGenerator {
    fn word(&mut self) -> u32 {
        (self.next_u32)(self.state)
    }

    fn double_word(&mut self) -> u64 {
        (self.next_u64)(self.state)
    }
}

/// Draws of 1, 8, 16, 32 or 64 bits. The narrow ones are cut from a word, starting at its low end.
struct Draws<'a, S> {
    source: &'a mut S,
    bits: u32,
    word: u64,
    bits_left: u32,
}

impl<'a, S: Source> Draws<'a, S> {
    /// For integers of `bits` bits from 0 to `most`.
    fn new(source: &'a mut S, bits: u32, most: u64) -> Self {
        Self { source, bits: if most > u32::MAX.into() { 64 } else { bits.min(32) }, word: 0, bits_left: 0 }
    }

    fn largest(&self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    #[inline(always)]
    fn next(&mut self) -> u64 {
        if self.bits == 64 {
            return self.source.double_word();
        }
        if self.bits_left == 0 {
            (self.word, self.bits_left) = (self.source.word().into(), 32);
        }
        let draw = self.word & self.largest();
        (self.word, self.bits_left) = (self.word >> self.bits, self.bits_left - self.bits);
        draw
    }

    fn masked(&mut self, most: u64) -> u64 {
        let Some(mask) = u64::MAX.checked_shr(most.leading_zeros()) else { return 0 };
        loop {
            let draw = self.next() & mask;
            if draw <= most {
                return draw;
            }
        }
    }

    fn multiplied(&mut self, most: u64) -> u64 {
        if most == 0 || most == self.largest() {
            return self.masked(most);
        }
        loop {
            let product = u128::from(self.next()) * u128::from(most + 1);
            let fraction = product as u64 & self.largest();
            if fraction > most || fraction >= (self.largest() - most) % (most + 1) {
                return (product >> self.bits) as u64;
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
    with_state(Stream::NumPy, |state| Draws::new(state, 64, most).masked(most))
}

/// Fills a vector with integers from `low` to `low + most`. `bits` is their width, and 1 for booleans.
///
/// # Safety
/// `generator` must be null, for the thread's state, or a live `bitgen_t`. `out` must be a new vector of that width.
unsafe extern "C" fn oxjit_numpy_integers(
    generator: *const BitGenerator,
    low: u64,
    most: u64,
    bits: u64,
    out: *const ArrayFields,
) {
    // SAFETY: the caller vouches for both.
    let (generator, data, (shape, strides)) =
        unsafe { (generator.as_ref().copied(), (*out).data, ArrayFields::geometry(out, 1)) };
    let store = |at: isize, offset: u64| {
        let (address, value) = (data.wrapping_offset(at * strides[0]), low.wrapping_add(offset));
        // SAFETY: `at` is within the vector, whose elements have this width.
        unsafe {
            match bits {
                64 => address.cast::<u64>().write_unaligned(value),
                32 => address.cast::<u32>().write_unaligned(value as u32),
                16 => address.cast::<u16>().write_unaligned(value as u16),
                _ => address.write(value as u8),
            }
        }
    };
    match generator {
        Some(mut generator) => {
            let mut draws = Draws::new(&mut generator, bits as u32, most);
            (0..shape[0]).for_each(|at| store(at, draws.multiplied(most)));
        }
        None if most == 0 => (0..shape[0]).for_each(|at| store(at, 0)),
        None => with_state(Stream::NumPy, |state| {
            let (mut draws, mut at) = (Draws::new(state, bits as u32, most), 0);
            // A rejected draw is stored too and then overwritten, which needs no branch.
            while at < shape[0] {
                let draw = draws.next() & u64::MAX >> most.leading_zeros();
                store(at, draw);
                at += isize::from(draw <= most);
            }
        }),
    }
}
