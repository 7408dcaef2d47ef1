//! Floating-point arithmetic, rounded to nearest. Approximate instructions are as exact as the host's library.

use super::convert::{Rounding, narrow, widen};
use super::scope::Builder;
use super::syntax::{Instruction, PRED, Parsed, Type};
use super::{Compute, Reg};

/// The device returns one NaN from all single-precision arithmetic.
pub fn single_bits(value: f32) -> u64 {
    if value.is_nan() { 0x7FFF_FFFF } else { value.to_bits().into() }
}

/// Turns a single-precision subnormal into zero.
pub fn flush(a: u64) -> u64 {
    if a & 0x7F80_0000 == 0 { a & 0x8000_0000 } else { a }
}

macro_rules! arithmetic {
    ($name:expr, $float:ty, $bits:ty, $result:expr) => {{
        fn x(bits: u64) -> $float {
            <$float>::from_bits(bits as $bits)
        }
        // A NaN loses unless it `spreads`, and -0 is less than +0.
        fn extreme(a: $float, b: $float, greatest: bool, spreads: bool) -> u64 {
            let first =
                if a.is_nan() || b.is_nan() { a.is_nan() == spreads } else { a.total_cmp(&b).is_gt() == greatest };
            $result(if first { a } else { b })
        }
        let f: Compute = match $name {
            "add" => |a, b, _, _| $result(x(a) + x(b)),
            "sub" => |a, b, _, _| $result(x(a) - x(b)),
            "mul" => |a, b, _, _| $result(x(a) * x(b)),
            "div" => |a, b, _, _| $result(x(a) / x(b)),
            "fma" | "mad" => |a, b, c, _| $result(x(a).mul_add(x(b), x(c))),
            "min" => |a, b, spreads, _| extreme(x(a), x(b), false, spreads != 0),
            "max" => |a, b, spreads, _| extreme(x(a), x(b), true, spreads != 0),
            "abs" => |a, _, _, _| $result(x(a).abs()),
            "neg" => |a, _, _, _| $result(-x(a)),
            "copysign" => |a, b, _, _| x(b).copysign(x(a)).to_bits().into(),
            "rcp" => |a, _, _, _| $result(x(a).recip()),
            "sqrt" => |a, _, _, _| $result(x(a).sqrt()),
            "rsqrt" => |a, _, _, _| $result(x(a).sqrt().recip()),
            "sin" => |a, _, _, _| $result(x(a).sin()),
            "cos" => |a, _, _, _| $result(x(a).cos()),
            "tanh" => |a, _, _, _| $result(x(a).tanh()),
            "ex2" => |a, _, _, _| $result(x(a).exp2()),
            "lg2" => |a, _, _, _| $result(x(a).log2()),
            "finite" => |a, _, _, _| x(a).is_finite().into(),
            "infinite" => |a, _, _, _| x(a).is_infinite().into(),
            "number" => |a, _, _, _| (!x(a).is_nan()).into(),
            "notanumber" => |a, _, _, _| x(a).is_nan().into(),
            "normal" => |a, _, _, _| (x(a).is_normal() || x(a) == 0.0).into(),
            "subnormal" => |a, _, _, _| x(a).is_subnormal().into(),
            other => return Err(format!("unknown instruction `{other}`")),
        };
        f
    }};
}

fn operation(name: &str, ty: Type) -> Parsed<Compute> {
    Ok(if ty.bits == 32 { arithmetic!(name, f32, u32, single_bits) } else { arithmetic!(name, f64, u64, f64::to_bits) })
}

impl Builder<'_> {
    /// Flushes subnormals if asked, and widens halves, on which double-precision operations stand in.
    pub fn prepare_floats(&mut self, registers: &mut [Reg], ty: Type, ftz: bool) {
        for register in registers {
            if ty.bits == 16 {
                *register = self.step(64, |a, _, _, _| widen(a, 16).to_bits(), &[*register]);
            } else if ftz && ty.bits == 32 {
                *register = self.step(32, |a, _, _, _| flush(a), &[*register]);
            }
        }
    }

    pub fn finish_float(&mut self, to: Reg, ty: Type, ftz: bool, saturate: bool) {
        if ftz && ty.bits == 32 {
            self.compute(to, 32, |a, _, _, _| flush(a), &[to]);
        }
        if saturate {
            let width = self.constant(ty.bits);
            let f: Compute =
                |a, w, _, _| if widen(a, w) > 0.0 { narrow(widen(a, w).min(1.0), w, Rounding::Nearest) } else { 0 };
            self.compute(to, ty.bits, f, &[to, width]);
        }
    }

    pub fn float(&mut self, it: &mut Instruction) -> Parsed {
        if it.name == "testp" {
            let (ty, class) = (it.ty("f32 f64")?, it.need("finite infinite number notanumber normal subnormal")?);
            let (to, from) = self.signature(it, PRED, &[ty])?;
            self.compute(to, 1, operation(class, ty)?, &from);
            return Ok(());
        }
        let (types, arity, precision) = match it.name {
            "add" | "sub" | "mul" | "min" | "max" => ("f16 f32 f64", 2, ""),
            "abs" | "neg" => ("f16 f32 f64", 1, ""),
            "fma" | "mad" => ("f16 f32 f64", 3, "rn"),
            "copysign" => ("f32 f64", 2, ""),
            "div" => ("f32 f64", 2, "rn approx full"),
            "sqrt" | "rcp" => ("f32 f64", 1, "rn approx"),
            "rsqrt" => ("f32 f64", 1, "approx"),
            "sin" | "cos" | "tanh" | "ex2" | "lg2" => ("f32", 1, "approx"),
            other => return Err(format!("unknown instruction `{other}`")),
        };
        let ty = it.ty(types)?;
        let rounds = matches!(it.name, "add" | "sub" | "mul" | "fma" | "mad");
        let precision =
            if precision.is_empty() { rounds.then(|| it.pick("rn")).flatten() } else { Some(it.need(precision)?) };
        let ftz = (ty.bits == 32 || precision == Some("approx")) && it.flag("ftz");
        let saturate = rounds && ty.bits < 64 && it.flag("sat");
        let (to, mut from) = self.signature(it, ty, &[ty; 3][..arity])?;
        self.prepare_floats(&mut from, ty, ftz);
        if matches!(it.name, "min" | "max") && ty.bits < 64 && self.module.target >= 80 && it.flag("NaN") {
            from.push(self.constant(1));
        }
        let f = operation(it.name, ty)?;
        if ty.bits == 16 {
            let wide = self.step(64, f, &from);
            self.compute(to, 16, |a, _, _, _| narrow(f64::from_bits(a), 16, Rounding::Nearest), &[wide]);
        } else {
            self.compute(to, ty.bits, f, &from);
        }
        self.finish_float(to, ty, ftz, saturate);
        Ok(())
    }
}
