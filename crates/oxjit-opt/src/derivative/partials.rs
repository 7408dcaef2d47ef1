//! The derivative of each scalar operation. A partial derivative is a number, so both modes multiply by the same one.

use oxjit_ir::*;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

/// Sums of derivatives may be regrouped, so that they vectorise.
pub fn sum(b: &mut Builder, x: Value, y: Value) -> Value {
    match (b.func.as_float(x), b.func.as_float(y)) {
        (Some(0.0), _) => y,
        (_, Some(0.0)) => x,
        _ => b.value(
            OpKind::Binary(Binary::FAdd, FastMath { reassociate: true, ..FastMath::default() }),
            &[x, y],
            b.ty(x),
        ),
    }
}

pub fn resized(b: &mut Builder, x: Value, to: Lane) -> Value {
    if b.func.lane(x) == to { x } else { b.cast(Cast::FloatResize, x, to) }
}

/// Whether [`chain`] takes this operation.
pub fn is_arithmetic(kind: &OpKind) -> bool {
    use OpKind::*;
    matches!(kind, Unary(_) | Binary(..) | Cast(_) | Select | Fma | Math(_))
}

/// The seed times the derivative of an operation's result with respect to one operand. None stands for zero.
/// `primal` gives the values that the operation took and gave, and is asked only for those that are needed.
pub fn chain(
    b: &mut Builder,
    op: &Op,
    position: usize,
    seed: Value,
    primal: &mut dyn FnMut(&mut Builder, Value) -> Value,
) -> Option<Value> {
    let mut arg = |b: &mut Builder, position: usize| primal(b, op.args.get(position).copied().unwrap_or(op.result()));
    let (zero, result) = (b.float_like(seed, 0.0), op.args.len());
    let only_if = |b: &mut Builder, is_second: Value, wants_second: bool| {
        if wants_second { b.select(is_second, seed, zero) } else { b.select(is_second, zero, seed) }
    };
    let slope = match (&op.kind, position) {
        (OpKind::Cast(Cast::FloatResize) | OpKind::Binary(Binary::FAdd, _), _) => return Some(seed),
        (OpKind::Binary(Binary::FSub, _) | OpKind::Math(Math::Fmod | Math::Nextafter), 0) => return Some(seed),
        (OpKind::Fma, 2) => return Some(seed),
        (OpKind::Binary(Binary::FSub, _) | OpKind::Unary(Unary::FNeg), _) => return Some(b.unary(Unary::FNeg, seed)),
        (OpKind::Select, 1 | 2) => {
            let condition = arg(b, 0);
            return Some(only_if(b, condition, position == 1));
        }
        (&OpKind::Binary(extremum @ (Binary::FMin | Binary::FMinimum | Binary::FMax | Binary::FMaximum), _), _) => {
            let (x, y) = (arg(b, 0), arg(b, 1));
            let (low, high) = if matches!(extremum, Binary::FMin | Binary::FMinimum) { (y, x) } else { (x, y) };
            let is_second = b.compare(Compare::FLt, low, high);
            return Some(only_if(b, is_second, position == 1));
        }
        (OpKind::Binary(Binary::FMul, _) | OpKind::Fma, _) => arg(b, 1 - position),
        (OpKind::Binary(Binary::FDiv, _), _) => {
            let (top, bottom) = ((position == 1).then(|| arg(b, result)), arg(b, 1));
            let mut f = Formula::like(b, seed);
            let reciprocal = f.inverse(bottom);
            top.map_or(reciprocal, |quotient| f.negated_product(quotient, reciprocal))
        }
        (OpKind::Unary(Unary::FAbs), _) => {
            let x = arg(b, 0);
            let (sign, is_zero) = (Formula::like(b, seed).sign(x), b.compare(Compare::FEq, x, zero));
            b.select(is_zero, zero, sign)
        }
        (OpKind::Binary(Binary::CopySign, _), 0) => {
            let (x, y) = (arg(b, 0), arg(b, 1));
            let mut f = Formula::like(b, seed);
            let signs = [f.sign(x), f.sign(y)];
            f.mul(signs[0], signs[1])
        }
        (OpKind::Unary(Unary::Sqrt), _) => {
            let (root, half) = (arg(b, result), b.float_like(seed, 0.5));
            b.binary(Binary::FDiv, half, root)
        }
        (&OpKind::Math(function), _) => slope_of(Formula::like(b, seed), function, position, &mut arg)?,
        _ => return None,
    };
    Some(product(b, seed, slope))
}

/// A seed of zero stays zero beside an infinity or a NaN, which the discarded side of a selection may hold. Only a
/// product that is NaN is replaced, so its own derivative is still right where the seed is zero.
fn product(b: &mut Builder, seed: Value, slope: Value) -> Value {
    let product = b.binary(Binary::FMul, seed, slope);
    if b.func.as_float(slope).is_some_and(f64::is_finite) {
        return product;
    }
    let zero = b.float_like(seed, 0.0);
    let (is_unseeded, is_nan) = (b.compare(Compare::FEq, seed, zero), b.compare(Compare::FNe, product, product));
    let is_spoilt = b.and(is_unseeded, is_nan);
    b.select(is_spoilt, zero, product)
}

/// `arg` gives the operands, and then the result.
fn slope_of(
    mut f: Formula,
    function: Math,
    position: usize,
    arg: &mut dyn FnMut(&mut Builder, usize) -> Value,
) -> Option<Value> {
    use Math::*;
    let is_of_result = matches!(function, Exp | Exp2 | Tan | Tanh | Cbrt);
    let x = arg(f.b, usize::from(is_of_result));
    let (zero, one) = (f.number(0.0), f.number(1.0));
    let (square, above, below) = (f.mul(x, x), f.add(one, x), f.sub(one, x));
    let divisor = match function {
        Exp => return Some(x),
        Exp2 => return Some(f.scaled(x, LN_2)),
        Expm1 => return Some(f.b.math(Exp, &[x])),
        Sin => return Some(f.b.math(Cos, &[x])),
        Cos => {
            let sine = f.b.math(Sin, &[x]);
            return Some(f.scaled(sine, -1.0));
        }
        Sinh => return Some(f.b.math(Cosh, &[x])),
        Cosh => return Some(f.b.math(Sinh, &[x])),
        Tan => return Some(f.add(one, square)),
        Tanh => return Some(f.mul(above, below)),
        Erf | Erfc => {
            let exponent = f.scaled(square, -1.0);
            let density = f.b.math(Exp, &[exponent]);
            return Some(f.scaled(density, if function == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI }));
        }
        Lgamma => return Some(f.digamma(x)),
        Gamma => {
            let (value, digamma) = (arg(f.b, 1), f.digamma(x));
            return Some(f.mul(value, digamma));
        }
        Pow if position == 0 => {
            let y = arg(f.b, 1);
            let lowered = f.sub(y, one);
            let power = f.b.math(Pow, &[x, lowered]);
            return Some(product(f.b, y, power));
        }
        Pow => {
            let (value, logarithm) = (arg(f.b, 2), f.b.math(Log, &[x]));
            return Some(product(f.b, value, logarithm));
        }
        Atan2 => {
            let y = arg(f.b, 1);
            let length = f.b.math(Hypot, &[x, y]);
            let (side, inverse) = (if position == 0 { y } else { f.scaled(x, -1.0) }, f.inverse(length));
            let ratio = f.mul(side, inverse);
            return Some(f.mul(ratio, inverse));
        }
        Hypot => {
            let (side, length) = (arg(f.b, position), arg(f.b, 2));
            let inverse = f.inverse(length);
            return Some(product(f.b, side, inverse));
        }
        Fmod => {
            let (y, remainder) = (arg(f.b, 1), arg(f.b, 2));
            let multiple = f.sub(remainder, x);
            let quotient = f.b.binary(Binary::FDiv, multiple, y);
            return Some(f.b.unary(Unary::Round, quotient));
        }
        Nextafter => return None,
        Log => x,
        Log2 => f.scaled(x, LN_2),
        Log10 => f.scaled(x, LN_10),
        Log1p => above,
        Atan => f.add(one, square),
        Atanh => f.mul(above, below),
        Cbrt => f.scaled(square, 3.0),
        Asinh => f.b.math(Hypot, &[x, one]),
        Asin | Acos | Acosh => {
            let other = if function == Acosh { f.sub(zero, below) } else { below };
            let under = f.mul(above, other);
            let root = f.b.unary(Unary::Sqrt, under);
            f.scaled(root, if function == Acos { -1.0 } else { 1.0 })
        }
    };
    Some(f.inverse(divisor))
}

/// Arithmetic on floats of one type.
struct Formula<'a> {
    b: &'a mut Builder,
    ty: Ty,
}

impl Formula<'_> {
    fn like(b: &mut Builder, value: Value) -> Formula<'_> {
        Formula { ty: b.ty(value), b }
    }

    fn number(&mut self, value: f64) -> Value {
        self.b.float(self.ty, value)
    }

    fn add(&mut self, x: Value, y: Value) -> Value {
        self.b.binary(Binary::FAdd, x, y)
    }

    fn sub(&mut self, x: Value, y: Value) -> Value {
        self.b.binary(Binary::FSub, x, y)
    }

    fn mul(&mut self, x: Value, y: Value) -> Value {
        self.b.binary(Binary::FMul, x, y)
    }

    fn scaled(&mut self, x: Value, factor: f64) -> Value {
        let factor = self.number(factor);
        self.mul(x, factor)
    }

    fn negated_product(&mut self, x: Value, y: Value) -> Value {
        let product = self.mul(x, y);
        self.b.unary(Unary::FNeg, product)
    }

    fn inverse(&mut self, x: Value) -> Value {
        let one = self.number(1.0);
        self.b.binary(Binary::FDiv, one, x)
    }

    fn sign(&mut self, x: Value) -> Value {
        let one = self.number(1.0);
        self.b.binary(Binary::CopySign, one, x)
    }

    /// By reflection to a positive argument, ten steps of the recurrence, and the asymptotic series.
    fn digamma(&mut self, x: Value) -> Value {
        const SERIES: [f64; 7] =
            [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0, 1.0 / 12.0];
        let (zero, one) = (self.number(0.0), self.number(1.0));
        let (is_reflected, mirrored) = (self.b.compare(Compare::FLt, x, zero), self.sub(one, x));
        let whole = self.b.unary(Unary::Round, x);
        let fraction = self.sub(x, whole);
        let angle = self.scaled(fraction, PI);
        let tangent = self.b.math(Math::Tan, &[angle]);
        let cotangent = self.inverse(tangent);
        let reflection = self.scaled(cotangent, PI);
        let (mut z, mut taken) =
            (self.b.select(is_reflected, mirrored, x), self.b.select(is_reflected, reflection, zero));
        for _ in 0..10 {
            let term = self.inverse(z);
            (z, taken) = (self.add(z, one), self.add(taken, term));
        }
        let inverse = self.inverse(z);
        let (square, half) = (self.mul(inverse, inverse), self.scaled(inverse, 0.5));
        let series = SERIES.iter().rev().fold(zero, |tail, &coefficient| {
            let coefficient = self.number(coefficient);
            let sum = self.add(tail, coefficient);
            self.mul(sum, square)
        });
        let logarithm = self.b.math(Math::Log, &[z]);
        [half, series, taken].into_iter().fold(logarithm, |value, term| self.sub(value, term))
    }
}
