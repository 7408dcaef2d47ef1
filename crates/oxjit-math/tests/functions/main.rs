//! One test program for the crate, since linking is most of the time that its tests take.

mod accuracy;
mod exact;
mod replay;
mod special_values;
mod symbols;

use oxjit_math::{Function, Kind};

/// Each precision, with and without FMA.
const VARIANTS: [(Kind, bool); 4] = [(Kind::F32, true), (Kind::F64, true), (Kind::F32, false), (Kind::F64, false)];

fn own_functions() -> impl Iterator<Item = Function> {
    Function::ALL.iter().copied().filter(|function| function.has_common_path())
}

fn round_to(kind: Kind, value: f64) -> f64 {
    if kind == Kind::F32 { f64::from(value as f32) } else { value }
}

/// Whether the bits are the same, or both are NaN.
fn identical(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// The spacing of `kind` at `value`.
fn ulp(kind: Kind, value: f64) -> f64 {
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    match kind {
        Kind::F32 => binade.max(f32::MIN_POSITIVE.into()) * f64::from(f32::EPSILON),
        _ => binade.max(f64::MIN_POSITIVE) * f64::EPSILON,
    }
}

/// The C library's float64 result.
fn reference(function: Function, arguments: &[f64]) -> f64 {
    unsafe extern "C" {
        safe fn asinh(x: f64) -> f64;
        safe fn acosh(x: f64) -> f64;
        safe fn atanh(x: f64) -> f64;
        safe fn erf(x: f64) -> f64;
        safe fn erfc(x: f64) -> f64;
    }
    let (x, y) = (arguments[0], arguments[arguments.len() - 1]);
    match function {
        Function::Exp => x.exp(),
        Function::Exp2 => x.exp2(),
        Function::Expm1 => x.exp_m1(),
        Function::Log => x.ln(),
        Function::Log2 => x.log2(),
        Function::Log10 => x.log10(),
        Function::Log1p => x.ln_1p(),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        Function::Tan => x.tan(),
        Function::Asin => x.asin(),
        Function::Acos => x.acos(),
        Function::Atan => x.atan(),
        Function::Atan2 => x.atan2(y),
        Function::Sinh => x.sinh(),
        Function::Cosh => x.cosh(),
        Function::Tanh => x.tanh(),
        Function::Asinh => asinh(x),
        Function::Acosh => acosh(x),
        Function::Atanh => atanh(x),
        Function::Pow => x.powf(y),
        Function::Cbrt => x.cbrt(),
        Function::Hypot => x.hypot(y),
        Function::Erf => erf(x),
        Function::Erfc => erfc(x),
        _ => panic!("{function:?} is the C library's already"),
    }
}

/// Zeros, infinities, NaN, the ends of each range and small integers, with both signs.
fn special_values(kind: Kind) -> Vec<f64> {
    let ends = match kind {
        Kind::F32 => [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX, 16_777_215.0, 1.0 + f32::EPSILON].map(f64::from),
        _ => [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX, 9_007_199_254_740_991.0, 1.0 + f64::EPSILON],
    };
    let others = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 89.0, 104.0, 710.0, 745.0, 1075.0, 2e4, f64::INFINITY, f64::NAN];
    ends.into_iter().chain(others).flat_map(|value| [value, -value]).collect()
}

/// A seeded xorshift generator.
struct Random(u64);

impl Random {
    fn new() -> Self {
        Self(0x1234_5678_9abc_def1)
    }

    fn bits(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    /// Any bit pattern, or a number from an interval about zero.
    fn value(&mut self, kind: Kind) -> f64 {
        let unit = self.bits() as i64 as f64 / i64::MAX as f64;
        match self.bits() % 8 {
            0 | 1 if kind == Kind::F32 => f32::from_bits(self.bits() as u32).into(),
            0 | 1 => f64::from_bits(self.bits()),
            choice => round_to(kind, unit * [1.0, 2.0, 7.0, 110.0, 800.0, 2e5][choice as usize - 2]),
        }
    }

    fn arguments(&mut self, function: Function, kind: Kind) -> Vec<f64> {
        (0..function.arity()).map(|_| self.value(kind)).collect()
    }
}

/// Every combination of special values.
fn special_arguments(function: Function, kind: Kind) -> Vec<Vec<f64>> {
    let values = special_values(kind);
    match function.arity() {
        1 => values.iter().map(|&x| vec![x]).collect(),
        _ => values.iter().flat_map(|&x| values.iter().map(move |&y| vec![x, y])).collect(),
    }
}
