//! The meaning of arithmetic on one lane, for constant folding and for the interpreter.
//!
//! Operands and results are bits, with those outside the lane clear. A float32 operation is done in float64 and then
//! rounded, which is exact for every operation here but [`fma`].

use crate::{Binary, Cast, Compare, Lane, Math, Unary};

#[inline]
pub fn to_float(lane: Lane, bits: u64) -> f64 {
    if lane == Lane::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

#[inline]
fn from_float(lane: Lane, value: f64) -> u64 {
    if lane == Lane::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

#[inline]
fn sign_bit(lane: Lane) -> u64 {
    1 << (lane.bits() - 1)
}

#[inline]
pub fn unary(op: Unary, lane: Lane, x: u64) -> u64 {
    let rounded = |function: fn(f64) -> f64| from_float(lane, function(to_float(lane, x)));
    let unused_bits = 64 - lane.bits();
    match op {
        Unary::FNeg => x ^ sign_bit(lane),
        Unary::FAbs => x & !sign_bit(lane),
        Unary::Sqrt => rounded(f64::sqrt),
        Unary::Floor => rounded(f64::floor),
        Unary::Ceil => rounded(f64::ceil),
        Unary::Trunc => rounded(f64::trunc),
        Unary::Round => rounded(f64::round_ties_even),
        Unary::CountOnes => x.count_ones().into(),
        Unary::LeadingZeros => (x.leading_zeros() - unused_bits).into(),
        Unary::TrailingZeros => x.trailing_zeros().min(lane.bits()).into(),
        Unary::ReverseBits => x.reverse_bits() >> unused_bits,
    }
}

/// None for a division by zero, or one whose quotient overflows.
#[inline]
pub fn binary(op: Binary, lane: Lane, a: u64, b: u64) -> Option<u64> {
    let signed = |bits| lane.sign_extend(bits);
    let float = |bits| to_float(lane, bits);
    let second_if = |condition: bool| if condition { b } else { a };
    let bits = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::MulSaturating => a.saturating_mul(b).min(lane.mask()),
        Binary::SDiv | Binary::SRem if a == sign_bit(lane) && signed(b) == -1 => return None,
        Binary::SDiv => signed(a).checked_div(signed(b))? as u64,
        Binary::SRem => signed(a).checked_rem(signed(b))? as u64,
        Binary::UDiv => a.checked_div(b)?,
        Binary::URem => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.wrapping_shl(b as u32),
        Binary::LShr => a.wrapping_shr(b as u32),
        Binary::AShr => signed(a).wrapping_shr(b as u32) as u64,
        Binary::SMin => second_if(signed(b) < signed(a)),
        Binary::SMax => second_if(signed(b) > signed(a)),
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::FAdd => from_float(lane, float(a) + float(b)),
        Binary::FSub => from_float(lane, float(a) - float(b)),
        Binary::FMul => from_float(lane, float(a) * float(b)),
        Binary::FDiv => from_float(lane, float(a) / float(b)),
        Binary::FMin => second_if(float(b) < float(a)),
        Binary::FMax => second_if(float(b) > float(a)),
        Binary::FMinimum => second_if(float(b) < float(a) || float(b).is_nan()),
        Binary::FMaximum => second_if(float(b) > float(a) || float(b).is_nan()),
        Binary::CopySign => a & !sign_bit(lane) | b & sign_bit(lane),
    };
    Some(bits & lane.mask())
}

#[inline]
pub fn compare(op: Compare, lane: Lane, a: u64, b: u64) -> bool {
    let signed = |bits| lane.sign_extend(bits);
    let float = |bits| to_float(lane, bits);
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::SLt => signed(a) < signed(b),
        Compare::SLe => signed(a) <= signed(b),
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::FEq => float(a) == float(b),
        Compare::FNe => float(a) != float(b),
        Compare::FLt => float(a) < float(b),
        Compare::FLe => float(a) <= float(b),
    }
}

#[inline]
pub fn cast(op: Cast, from: Lane, to: Lane, x: u64) -> u64 {
    let bits = match (op, to) {
        (Cast::SignExtend, _) => from.sign_extend(x) as u64,
        (Cast::ZeroExtend | Cast::Truncate | Cast::Bits, _) => x,
        (Cast::FloatResize, _) => from_float(to, to_float(from, x)),
        (Cast::SignedToFloat, Lane::F32) => (from.sign_extend(x) as f32).to_bits().into(),
        (Cast::SignedToFloat, _) => (from.sign_extend(x) as f64).to_bits(),
        (Cast::UnsignedToFloat, Lane::F32) => (x as f32).to_bits().into(),
        (Cast::UnsignedToFloat, _) => (x as f64).to_bits(),
        (Cast::FloatToSigned, _) => to_float(from, x) as i64 as u64,
    };
    bits & to.mask()
}

#[inline]
pub fn fma(lane: Lane, [a, b, c]: [u64; 3]) -> u64 {
    if lane == Lane::F32 {
        let [a, b, c] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
        return a.mul_add(b, c).to_bits().into();
    }
    f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits()
}

/// A function of one operand ignores the second.
pub fn math(function: Math, lane: Lane, operands: [u64; 2], has_fma: bool) -> u64 {
    let kind = if lane == Lane::F32 { oxjit_math::Kind::F32 } else { oxjit_math::Kind::F64 };
    let operands = operands.map(|bits| to_float(lane, bits));
    from_float(lane, oxjit_math::evaluate(function, kind, &operands[..function.arity()], has_fma))
}
