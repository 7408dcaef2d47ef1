//! Calls a C function whose signature is known only at run time.
//!
//! On Linux for x86-64 and for AArch64, integers and floats each fill their own registers in order, and the rest go on
//! the stack, a word each, which the caller cleans up. So one signature, which fills every register and then some
//! stack, serves every function of scalars: the callee ignores what it does not take.

use oxjit_ir::Lane;

const INTEGER_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };
const FLOAT_REGISTERS: usize = 8;
/// The integer registers and then the stack.
const WORDS: usize = 32;

pub struct Arguments {
    words: [u64; WORDS],
    floats: [f64; FLOAT_REGISTERS],
    integer_count: usize,
    float_count: usize,
    stack_end: usize,
}

macro_rules! call {
    ($address:expr, $arguments:expr, $result:ty) => {
        call!($address, $arguments, $result; 0 1 2 3 4 5 6 7;
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($address:expr, $arguments:expr, $result:ty; $($float:literal)*; $($word:literal)*) => {
        std::mem::transmute::<usize, unsafe extern "C" fn($(call!(@ $float f64),)* $(call!(@ $word u64),)*) -> $result>(
            $address,
        )($($arguments.floats[$float],)* $($arguments.words[$word],)*)
    };
    (@ $position:literal $ty:ty) => { $ty };
}

impl Arguments {
    pub fn new() -> Arguments {
        Arguments {
            words: [0; WORDS],
            floats: [0.0; FLOAT_REGISTERS],
            integer_count: 0,
            float_count: 0,
            stack_end: INTEGER_REGISTERS,
        }
    }

    /// False if there is no room for it. A float32 lies in the low bits of its register or word.
    pub fn push(&mut self, lane: Lane, bits: u64) -> bool {
        if lane.is_float() && self.float_count < FLOAT_REGISTERS {
            self.floats[self.float_count] = f64::from_bits(bits);
            self.float_count += 1;
        } else if !lane.is_float() && self.integer_count < INTEGER_REGISTERS {
            self.words[self.integer_count] = bits;
            self.integer_count += 1;
        } else if self.stack_end < WORDS {
            self.words[self.stack_end] = bits;
            self.stack_end += 1;
        } else {
            return false;
        }
        true
    }

    /// Gives the bits of the result, or zero if there is none.
    ///
    /// # Safety
    /// `address` must be a C function that takes these arguments and gives such a result.
    pub unsafe fn call(&self, address: usize, result: Option<Lane>) -> u64 {
        // SAFETY: the caller vouches for the function, and the module's comment says why this signature will do.
        let bits = unsafe {
            if result.is_some_and(Lane::is_float) {
                call!(address, self, f64).to_bits()
            } else {
                call!(address, self, u64)
            }
        };
        bits & result.map_or(0, Lane::mask)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rustfmt::skip]
    extern "C" fn digits(
        a: i64, p: f64, b: i32, q: f32, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64, r: f64, s: f64, t: f64, u: f64,
        v: f64, w: f64, x: f32, i: i64, y: f64,
    ) -> f64 {
        let integers = a + 2 * i64::from(b) + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
        let floats = [p, q.into(), r, s, t, u, v, w, x.into(), y].iter().fold(0.0, |number, digit| 10.0 * number + digit);
        1000.0 * floats + integers as f64
    }

    #[test]
    fn what_the_registers_cannot_hold_goes_on_the_stack_in_order() {
        use Lane::{F32, F64, I32, I64};
        let lanes = [I64, F64, I32, F32, I64, I64, I64, I64, I64, I64, F64, F64, F64, F64, F64, F64, F32, I64, F64];
        let values = [1, 0, 2, 1, 3, 4, 5, 6, 7, 8, 2, 3, 4, 5, 6, 7, 8, 9, 9];
        let mut arguments = Arguments::new();
        for (lane, value) in lanes.into_iter().zip(values) {
            let cast = if lane.is_float() { oxjit_ir::Cast::SignedToFloat } else { oxjit_ir::Cast::Truncate };
            assert!(arguments.push(lane, oxjit_ir::scalar::cast(cast, I64, lane, value)));
        }
        // SAFETY: these are its arguments.
        let bits = unsafe { arguments.call(digits as *const () as usize, Some(F64)) };
        assert_eq!(f64::from_bits(bits), 123_456_789_285.0);
    }
}
