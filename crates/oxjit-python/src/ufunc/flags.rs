//! The processor's floating-point flags, from which NumPy makes its warnings.
//!
//! A vector kernel computes lanes that it then discards, so a flag counts only if the output shows its effect.

use super::operand::Operand;
use oxjit_ir::{DType, Kind};
use std::ffi::c_int;

const INVALID: c_int = 1;
const DIVIDE: c_int = if cfg!(target_arch = "x86_64") { 4 } else { 2 };
const OVERFLOW: c_int = 2 * DIVIDE;
const UNDERFLOW: c_int = 4 * DIVIDE;

unsafe extern "C" {
    safe fn fetestexcept(flags: c_int) -> c_int;
    safe fn feclearexcept(flags: c_int) -> c_int;
    safe fn feraiseexcept(flags: c_int) -> c_int;
}

/// Reads and clears this thread's flags.
pub fn take() -> c_int {
    let flags = fetestexcept(INVALID | DIVIDE | OVERFLOW | UNDERFLOW);
    if flags != 0 {
        feclearexcept(flags);
    }
    flags
}

pub fn raise(flags: c_int) {
    if flags != 0 {
        feraiseexcept(flags);
    }
}

/// Whether any of these flags could be earned.
pub fn matter(flags: c_int) -> bool {
    flags & !UNDERFLOW != 0
}

/// The special values that some elements hold.
#[derive(Clone, Copy, Default)]
pub struct Specials {
    nan: bool,
    infinity: bool,
}

impl std::ops::BitOr for Specials {
    type Output = Specials;

    fn bitor(self, other: Specials) -> Specials {
        Specials { nan: self.nan | other.nan, infinity: self.infinity | other.infinity }
    }
}

impl Specials {
    /// # Safety
    /// The operand must have this many elements.
    pub unsafe fn among(operand: Operand, count: usize) -> Specials {
        macro_rules! scan {
            ($bits:ty, $float:ty) => {{
                let width = size_of::<$bits>();
                let mut found = Specials::default();
                let mut see = |address: usize| {
                    // SAFETY: the caller vouches for the elements.
                    let bits = unsafe { std::ptr::with_exposed_provenance::<$bits>(address).read_unaligned() };
                    // Comparing bits raises no flags of its own.
                    let magnitude = bits & <$bits>::MAX >> 1;
                    let infinity = <$float>::INFINITY.to_bits();
                    found = found | Specials { nan: magnitude > infinity, infinity: magnitude == infinity };
                };
                let parts = operand.size() / width;
                if operand.step == operand.size() as isize {
                    (0..count * parts).for_each(|index| see(operand.data + index * width));
                } else {
                    (0..count).for_each(|index| (0..parts).for_each(|part| see(operand.at(index) + part * width)));
                }
                found
            }};
        }
        match operand.dtype.real() {
            dtype if dtype.kind() != Kind::Float || dtype.is_half() => Specials::default(),
            DType::Float32 => scan!(u32, f32),
            _ => scan!(u64, f64),
        }
    }

    pub fn any(self) -> bool {
        self.nan || self.infinity
    }

    /// Those of `flags` that explain an output with these values, given its inputs'.
    pub fn earn(self, inputs: Specials, flags: c_int) -> c_int {
        let invalid = if self.nan && !inputs.nan { INVALID } else { 0 };
        flags & (invalid | if self.infinity && !inputs.any() { DIVIDE | OVERFLOW } else { 0 })
    }
}

/// Takes the flags, and returns those that the output of an elementwise kernel has earned.
///
/// # Safety
/// Every operand must have this many elements. The last is the output.
pub unsafe fn earned(operands: &[Operand], count: usize) -> c_int {
    let (flags, Some((&output, inputs))) = (take(), operands.split_last()) else { return 0 };
    // SAFETY: the caller vouches for the elements.
    if !matter(flags) || !unsafe { Specials::among(output, count) }.any() {
        return 0;
    }
    // SAFETY: as above.
    let at = |operand: Operand, index| unsafe { Specials::among(Operand { data: operand.at(index), ..operand }, 1) };
    let given = |index| inputs.iter().fold(Specials::default(), |found, &input| found | at(input, index));
    let special = (0..count).map(|index| (index, at(output, index))).filter(|(_, made)| made.any());
    special.fold(0, |earned, (index, made)| earned | made.earn(given(index), flags))
}
