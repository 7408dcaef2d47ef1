//! `pow`, as `exp(y log(x))` with the logarithm carried to about ten extra bits.
//!
//! The error before the last rounding is under half a ULP wherever the result is representable, so it comes out exact.

use std::f64::consts::LOG2_E;

use super::exponential::Exponent;
use super::logarithm::{Decomposed, is_abnormal};
use super::{Algorithm, Outcome};
use crate::coefficients::{LN_2, POW_LOG, SINGLE_POW_EXP2, SINGLE_POW_LOG2, TWELFTH};
use crate::number::{Evaluator, Float, Int, Mask};

/// `y log(x)` as a sum of two.
#[inline(always)]
fn scaled_log<T: Evaluator>(Decomposed { k, f, two_plus_f }: Decomposed<T>, y: Float<T>) -> (Float<T>, Float<T>) {
    // log(1 + f) = s + s^3 / 12 + s^5 P(s^2), where s = f / (1 + f/2).
    let inverse = 2.0 / two_plus_f;
    let s = f * inverse;
    let s_low = (-s).fma(f * 0.5, f - s) * inverse;
    let (z, z_low) = s.exact_product(s);
    let (cube, cube_low) = s.exact_product(z);

    let (twelfth, ln_2) = (TWELFTH.of::<T>(), LN_2.of::<T>());
    let series = cube.mul_add(twelfth[0], s);
    let series_low = cube.fma(twelfth[0], s - series);
    let (head, head_low) = (k * ln_2[0]).ordered_sum(series);

    let derivative = z.mul_add(0.0625, 0.25).mul_add(z, 1.0);
    let low = s_low.mul_add(derivative, s.mul_add(z_low, cube_low).mul_add(twelfth[0], series_low));
    let low = k.mul_add(ln_2[1], low + head_low);
    let (log, log_low) = head.ordered_sum(cube.mul_add(z.mul_add(z.careful_polynomial(POW_LOG), twelfth[1]), low));

    let (product, product_low) = y.exact_product(log);
    (product, y.mul_add(log_low, product_low))
}

/// The power for float32, worked out in float64, where it can neither overflow nor underflow.
#[inline(always)]
fn single_power<T: Evaluator>(x: Decomposed<T>, y: Float<T>) -> Float<T> {
    let f = x.f.widen();
    let s = f / (f + 2.0);
    let log2 = s.mul_add((s * s).estrin(SINGLE_POW_LOG2), x.k.widen());
    let product = (log2 * y.widen()).at_least(-200.0).at_most(200.0);
    let exponent = Exponent::nearest(product, T::Wide::BIAS);
    Float::narrowed(y.0, (product - exponent.n).estrin(SINGLE_POW_EXP2) * exponent.power())
}

/// The sign of the result, and whether it has none because `x` is negative and `y` is not an integer.
#[inline(always)]
fn sign_of_power<T: Evaluator>(x: Float<T>, y: Float<T>) -> (Int<T>, Mask<T>) {
    // Only the last step of each depends on x, so the rest leaves a loop in which y is fixed.
    let odd = (y * 0.5).floor().lt(y * 0.5) & y.floor().eq(y);
    (x.bits() & odd.select_int(T::bits_of(-0.0), 0), x.lt(0.0) & y.floor().lt(y))
}

pub struct Pow;

impl Algorithm<2> for Pow {
    #[inline(always)]
    fn common<T: Evaluator>([x, y]: [Float<T>; 2]) -> Outcome<T> {
        let a = x.abs();
        let (magnitude, in_range) = if T::SINGLE {
            (single_power(Decomposed::normal(a), y), y.abs().lt(f64::INFINITY))
        } else {
            let (high, low) = scaled_log(Decomposed::normal(a), y);
            let exponent = Exponent::nearest_product(high, LOG2_E, T::BIAS);
            let (head, tail) = exponent.precise_exp(high, low);
            ((head + tail) * exponent.power(), high.abs().lt(708.0))
        };
        if x.0.is_known((!is_abnormal(x)).1) {
            return (magnitude, Some(!in_range));
        }
        let (sign, complex) = sign_of_power(x, y);
        let zero = x.eq(0.0) & y.gt(0.0);
        (zero.select(0.0, magnitude).flip(sign), Some((is_abnormal(a) | !in_range | complex) & !zero))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x, y]: [Float<T>; 2]) -> Float<T> {
        let a = x.abs();
        let finite = a.lt(f64::INFINITY);
        let (high, low) = scaled_log(Decomposed::positive(a), y);
        let exponent = Exponent::nearest_product(high, LOG2_E, 2 * T::BIAS);
        let (head, tail) = exponent.precise_exp(high, low);
        let (first, second) = exponent.factors();

        let grows = (a - 1.0) * y.lt(0.0).select(-1.0, 1.0);
        let limit = grows.gt(0.0).select(f64::INFINITY, 0.0);
        let magnitude = (finite & a.gt(0.0) & high.abs().lt(800.0)).select((head + tail) * first * second, limit);
        let (sign, complex) = sign_of_power(x, y);
        let value = (complex & finite).select(f64::NAN, a.eq(1.0).select(1.0, magnitude).flip(sign));
        let value = (x.eq(x) & y.eq(y)).select(value, x + y);
        (x.eq(1.0) | y.eq(0.0)).select(1.0, value)
    }
}
