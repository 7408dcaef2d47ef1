//! `cvt`, in every rounding mode.

use super::float::single_bits;
use super::scope::Builder;
use super::syntax::{Instruction, Parsed, Type};
use super::{Compute, low_bits, signed};

const TYPES: &str = "u8 u16 u32 u64 s8 s16 s32 s64 f16 f32 f64";
/// Added to a width to make the code of a signed type.
const SIGNED: u64 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

const MODES: [Rounding; 4] = [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up];

/// The float of `bits` bits that `mantissa * 2^exponent` rounds to.
fn round(negative: bool, mantissa: u64, exponent: i32, bits: u64, mode: Rounding) -> u64 {
    let (bias, fraction) = match bits {
        16 => (15, 10),
        32 => (127, 23),
        _ => (1023, 52),
    };
    let sign = u64::from(negative) << (bits - 1);
    let Some(top) = mantissa.checked_ilog2() else { return sign };
    let scale = (exponent + top as i32).max(1 - bias);
    // The high half is what the format keeps, and the low half what it drops.
    let shift = 64 + exponent + fraction - scale;
    let fixed = if shift >= 0 { u128::from(mantissa) << shift } else { 1 };
    let (kept, dropped) = ((fixed >> 64) as u64, fixed as u64);
    let away = mode == if negative { Rounding::Down } else { Rounding::Up };
    let up = if mode == Rounding::Nearest { dropped > (1 << 63) - (kept & 1) } else { away && dropped != 0 };
    let magnitude = (((scale + bias - 1) as u64) << fraction) + kept + u64::from(up);
    let infinity = (2 * bias as u64 + 1) << fraction;
    sign | magnitude.min(infinity - u64::from(!away && mode != Rounding::Nearest))
}

pub fn widen(value: u64, bits: u64) -> f64 {
    match bits {
        64 => f64::from_bits(value),
        32 => f32::from_bits(value as u32).into(),
        _ => {
            let magnitude = match (value >> 10 & 31, value & 1023) {
                (31, 0) => f64::INFINITY,
                (31, _) => f64::NAN,
                (0, fraction) => fraction as f64 / f64::from(1 << 24),
                (exponent, fraction) => ((1024 + fraction) << exponent) as f64 / f64::from(1 << 25),
            };
            if value & 0x8000 == 0 { magnitude } else { -magnitude }
        }
    }
}

pub fn narrow(value: f64, bits: u64, mode: Rounding) -> u64 {
    let (negative, raw) = (value.is_sign_negative(), value.to_bits());
    match (bits, (raw >> 52 & 0x7FF) as i32) {
        (64, _) => raw,
        (32, exponent) if mode == Rounding::Nearest || exponent == 0x7FF => single_bits(value as f32),
        _ if value.is_nan() => 0x7FFF,
        (_, 0x7FF) => u64::from(negative) << 15 | 0x7C00,
        (_, 0) => round(negative, raw & low_bits(52), -1074, bits, mode),
        (_, exponent) => round(negative, raw & low_bits(52) | 1 << 52, exponent - 1075, bits, mode),
    }
}

fn whole(value: f64, mode: u64) -> f64 {
    match MODES[mode as usize] {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

fn integer(value: u64, code: u64) -> i128 {
    if code > SIGNED { signed(value, code - SIGNED).into() } else { (value & low_bits(code)).into() }
}

fn saturate(value: i128, code: u64) -> u64 {
    let greatest = i128::from(low_bits(if code > SIGNED { code - SIGNED - 1 } else { code }));
    value.clamp(if code > SIGNED { -greatest - 1 } else { 0 }, greatest) as u64
}

fn float_to_integer(value: u64, from: u64, to: u64, mode: u64) -> u64 {
    let (value, bits) = (widen(value, from), to % SIGNED);
    // The manual's rule: NaN becomes zero, but only the top bit if either side has 64 bits.
    if value.is_nan() && (from == 64 || bits == 64) {
        return integer(1 << (bits - 1), to) as u64;
    }
    saturate(whole(value, mode) as i128, to)
}

fn integer_to_float(value: u64, from: u64, to: u64, mode: u64) -> u64 {
    let value = integer(value, from);
    round(value < 0, value.unsigned_abs() as u64, 0, to, MODES[mode as usize])
}

impl Builder<'_> {
    pub fn convert(&mut self, it: &mut Instruction) -> Parsed {
        let (result, source) = (it.ty(TYPES)?, it.ty(TYPES)?);
        let clamp = it.flag("sat");
        let ftz = [result, source].contains(&Type { class: 'f', bits: 32 }) && it.flag("ftz");
        let mode = match (source.is_float(), result.is_float()) {
            (true, false) => Some(it.need("rni rzi rmi rpi")?),
            (true, true) if source == result => it.pick("rni rzi rmi rpi"),
            (widens, true) if !widens || result.bits < source.bits => Some(it.need("rn rz rm rp")?),
            _ => None,
        };
        let f: Compute = match (source.is_float(), result.is_float()) {
            (false, false) if clamp => |a, from, to, _| saturate(integer(a, from), to),
            (false, false) => |a, from, to, _| integer(integer(a, from) as u64, to) as u64,
            (false, true) => integer_to_float,
            (true, false) => float_to_integer,
            _ if source == result && mode.is_some() => {
                |a, w, _, mode| narrow(whole(widen(a, w), mode), w, Rounding::Nearest)
            }
            _ => |a, from, to, mode| narrow(widen(a, from), to, MODES[mode as usize]),
        };
        let [to, from] = it.operands()?;
        let (to, width) = self.register(&to, result, true)?;
        let mut value = [self.wide_source(&from, source)?];
        if source.is_float() && source.bits == 32 {
            self.prepare_floats(&mut value, source, ftz);
        }
        let code = |ty: Type| ty.bits + if ty.is_signed() { SIGNED } else { 0 };
        let mode = mode.and_then(|mode| "nzmp".find(&mode[1..2])).unwrap_or(0) as u64;
        let from = [value[0], self.constant(code(source)), self.constant(code(result)), self.constant(mode)];
        self.compute(to, width, f, &from);
        if result.is_float() {
            self.finish_float(to, result, ftz, clamp);
        }
        Ok(())
    }
}
