//! Operations on constants.

use crate::{Binary, Cast, Compare, Func, Lane, OpKind, Unary, Value};

fn float_bits(lane: Lane, value: f64) -> u64 {
    if lane == Lane::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// The bits of the result, if the operands are all constants. Rounding a float32 operation through float64 is exact.
pub(super) fn evaluate(func: &Func, kind: &OpKind, args: &[Value], result: Lane) -> Option<u64> {
    if args.is_empty() || args.iter().any(|&arg| func.bits(arg).is_none()) {
        return None;
    }
    let lane = func.lane(args[0]);
    let bits = |at: usize| func.bits(args[at]).unwrap_or(0);
    let signed = |at: usize| lane.sign_extend(bits(at));
    let float = |at: usize| func.as_float(args[at]).unwrap_or(0.0);
    match *kind {
        OpKind::Splat => Some(bits(0)),
        OpKind::Unary(op) if lane.is_float() => float_unary(op, float(0)).map(|x| float_bits(lane, x)),
        OpKind::Binary(op, _) if lane.is_float() => float_binary(op, float(0), float(1)).map(|x| float_bits(lane, x)),
        OpKind::Binary(op, _) => integer_binary(op, lane, bits(0), bits(1)),
        OpKind::Compare(op) => Some(u64::from(match op {
            Compare::Eq => bits(0) == bits(1),
            Compare::Ne => bits(0) != bits(1),
            Compare::SLt => signed(0) < signed(1),
            Compare::SLe => signed(0) <= signed(1),
            Compare::ULt => bits(0) < bits(1),
            Compare::ULe => bits(0) <= bits(1),
            Compare::FEq => float(0) == float(1),
            Compare::FNe => float(0) != float(1),
            Compare::FLt => float(0) < float(1),
            Compare::FLe => float(0) <= float(1),
        })),
        OpKind::Cast(cast) => Some(match (cast, result) {
            (Cast::SignExtend, _) => signed(0) as u64,
            (Cast::ZeroExtend | Cast::Truncate | Cast::Bits, _) => bits(0),
            (Cast::FloatResize, _) => float_bits(result, float(0)),
            (Cast::SignedToFloat, Lane::F32) => (signed(0) as f32).to_bits().into(),
            (Cast::SignedToFloat, _) => (signed(0) as f64).to_bits(),
            (Cast::UnsignedToFloat, Lane::F32) => (bits(0) as f32).to_bits().into(),
            (Cast::UnsignedToFloat, _) => (bits(0) as f64).to_bits(),
            (Cast::FloatToSigned, _) => float(0) as i64 as u64,
        })
        .filter(|_| !result.is_pointer()),
        OpKind::Math(function) => {
            let kind = if lane == Lane::F32 { oxjit_math::Kind::F32 } else { oxjit_math::Kind::F64 };
            let operands: Vec<f64> = (0..args.len()).map(float).collect();
            Some(float_bits(lane, oxjit_math::evaluate(function, kind, &operands, true)))
        }
        _ => None,
    }
}

fn float_unary(op: Unary, x: f64) -> Option<f64> {
    Some(match op {
        Unary::FNeg => -x,
        Unary::FAbs => x.abs(),
        Unary::Sqrt => x.sqrt(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Trunc => x.trunc(),
        Unary::Round => x.round_ties_even(),
        _ => return None,
    })
}

fn float_binary(op: Binary, a: f64, b: f64) -> Option<f64> {
    let pick = |second: bool| if second { b } else { a };
    Some(match op {
        Binary::FAdd => a + b,
        Binary::FSub => a - b,
        Binary::FMul => a * b,
        Binary::FDiv => a / b,
        Binary::FMin => pick(b < a),
        Binary::FMax => pick(b > a),
        Binary::FMinimum => pick(b < a || b.is_nan()),
        Binary::FMaximum => pick(b > a || b.is_nan()),
        Binary::CopySign => a.copysign(b),
        _ => return None,
    })
}

fn integer_binary(op: Binary, lane: Lane, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (lane.sign_extend(a), lane.sign_extend(b));
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::MulSaturating => a.saturating_mul(b).min(lane.mask()),
        Binary::SDiv => signed_a.checked_div(signed_b)? as u64,
        Binary::SRem => signed_a.checked_rem(signed_b)? as u64,
        Binary::UDiv => a.checked_div(b)?,
        Binary::URem => a.checked_rem(b)?,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a.wrapping_shl(b as u32),
        Binary::LShr => a.wrapping_shr(b as u32),
        Binary::AShr => signed_a.wrapping_shr(b as u32) as u64,
        Binary::SMin => signed_a.min(signed_b) as u64,
        Binary::SMax => signed_a.max(signed_b) as u64,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        _ => return None,
    })
}
