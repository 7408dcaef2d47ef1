//! NumPy's bit generators as sources of words. PCG64, the default, is stepped here, and any other through its pointers.

use crate::twister::Twister;
use std::ffi::c_void;

/// NumPy's `bitgen_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BitGenerator {
    pub state: *mut c_void,
    pub next_u64: extern "C" fn(*mut c_void) -> u64,
    pub next_u32: extern "C" fn(*mut c_void) -> u32,
    pub next_double: extern "C" fn(*mut c_void) -> f64,
    pub next_raw: extern "C" fn(*mut c_void) -> u64,
}

pub trait Source {
    fn word(&mut self) -> u32;
    fn double_word(&mut self) -> u64;
    /// Uniform on [0, 1).
    fn fraction(&mut self) -> f64;

    /// Runs code that draws from the same bit generator by another way.
    #[inline(always)]
    fn lend<R>(&mut self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

impl Source for Twister {
    fn word(&mut self) -> u32 {
        self.next_u32()
    }

    fn double_word(&mut self) -> u64 {
        u64::from(self.next_u32()) << 32 | u64::from(self.next_u32())
    }

    fn fraction(&mut self) -> f64 {
        self.uniform()
    }
}

impl Source for BitGenerator {
    fn word(&mut self) -> u32 {
        (self.next_u32)(self.state)
    }

    fn double_word(&mut self) -> u64 {
        (self.next_u64)(self.state)
    }

    fn fraction(&mut self) -> f64 {
        (self.next_double)(self.state)
    }
}

impl BitGenerator {
    /// One that draws from `source`, which must outlive its use.
    pub fn over<S: Source>(source: &mut S) -> Self {
        extern "C" fn word<S: Source>(state: *mut c_void) -> u32 {
            // SAFETY: the state is the source.
            unsafe { &mut *state.cast::<S>() }.word()
        }
        extern "C" fn double_word<S: Source>(state: *mut c_void) -> u64 {
            // SAFETY: as above.
            unsafe { &mut *state.cast::<S>() }.double_word()
        }
        extern "C" fn fraction<S: Source>(state: *mut c_void) -> f64 {
            // SAFETY: as above.
            unsafe { &mut *state.cast::<S>() }.fraction()
        }
        let (state, next_u64) = (std::ptr::from_mut(source).cast(), double_word::<S>);
        Self { state, next_u64, next_u32: word::<S>, next_double: fraction::<S>, next_raw: next_u64 }
    }
}

/// What the `state` of NumPy's PCG64 points to. The library's `_bit_generators.py` checks that it is so.
#[repr(C)]
struct PcgFields {
    /// The state and the increment.
    sequence: *mut [u128; 2],
    has_spare_word: u32,
    spare_word: u32,
}

/// PCG XSL RR 128/64 (O'Neill, 2014). Each step is stored, but the next takes the state from registers.
pub struct Pcg64 {
    fields: *mut PcgFields,
    sequence: *mut [u128; 2],
    state: u128,
    increment: u128,
}

impl Pcg64 {
    const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;

    /// # Safety
    /// The bit generator must be a PCG64 that outlives the result.
    #[inline(always)]
    pub unsafe fn of(generator: &BitGenerator) -> Self {
        let fields = generator.state.cast::<PcgFields>();
        // SAFETY: the caller vouches for the layout.
        let (sequence, [state, increment]) = unsafe { ((*fields).sequence, (*fields).sequence.read_unaligned()) };
        Self { fields, sequence, state, increment }
    }
}

impl Source for Pcg64 {
    /// The low half of a double word, and next time its high half.
    #[inline(always)]
    fn word(&mut self) -> u32 {
        // SAFETY: the bit generator is alive.
        let fields = unsafe { &mut *self.fields };
        if std::mem::take(&mut fields.has_spare_word) != 0 {
            return fields.spare_word;
        }
        let both = self.double_word();
        (fields.has_spare_word, fields.spare_word) = (1, (both >> 32) as u32);
        both as u32
    }

    #[inline(always)]
    fn double_word(&mut self) -> u64 {
        self.state = self.state.wrapping_mul(Self::MULTIPLIER).wrapping_add(self.increment);
        // SAFETY: the bit generator is alive.
        unsafe { self.sequence.cast::<u128>().write_unaligned(self.state) };
        ((self.state >> 64) as u64 ^ self.state as u64).rotate_right((self.state >> 122) as u32)
    }

    #[inline(always)]
    fn fraction(&mut self) -> f64 {
        (self.double_word() >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    #[inline(always)]
    fn lend<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let result = work();
        // SAFETY: the bit generator is alive.
        self.state = unsafe { self.sequence.cast::<u128>().read_unaligned() };
        result
    }
}
