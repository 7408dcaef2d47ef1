//! The hyperbolic functions and their inverses.

use std::f64::consts::{LN_2, LOG2_E};

use super::exponential::{Exponent, shifted_exp};
use super::logarithm::{Decomposed, log1p, with_special_values};
use super::{Algorithm, Outcome};
use crate::coefficients::{COSH, SINH, TANH};
use crate::number::{Evaluator, Float};

/// `sinh(a)` or `cosh(a)` for `a >= 0`, by the addition formula on `a = n log(2) + r`, with no division.
#[inline(always)]
fn sinh_or_cosh<T: Evaluator>(a: Float<T>, sinh: bool) -> Outcome<T> {
    let exponent = Exponent::nearest_product(a, LOG2_E, T::BIAS - 1);
    let (high, low) = (exponent.leading_remainder(a), exponent.trailing_remainder());
    let r = high + low;
    let z = r * r;
    let rising = exponent.power();
    let falling = (2 * T::bits_of(0.5) - rising.bits()).reinterpret();
    let (same, other) = if sinh { (rising - falling, rising + falling) } else { (rising + falling, rising - falling) };
    let odd_tail = (r * z).mul_add(z.polynomial(SINH), low);
    let tail = (same * z).mul_add(z.polynomial(COSH), other * odd_tail);
    // The sum of the two powers is rounded a binade sooner than their difference, and that would show.
    let value = if sinh { same + other.fma(high, tail) } else { rising + other.mul_add(high, tail + falling) };
    (value, Some(a.gt(T::pick(86.0, 707.0))))
}

pub struct Sinh;

impl Algorithm<1> for Sinh {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let (value, rare) = sinh_or_cosh(x.abs(), true);
        (value.flip(x.sign_bit()), rare)
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        Cosh::rare([x]).flip(x.sign_bit())
    }
}

pub struct Cosh;

impl Algorithm<1> for Cosh {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        sinh_or_cosh(x.abs(), false)
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        shifted_exp(x.abs(), -1)
    }
}

pub struct Tanh;

impl Algorithm<1> for Tanh {
    /// With `a = n log(2) + r` and `t = tanh(r)`, `tanh(a) = 1 - 2 (1 - t) / (4^n (1 + t) + 1 - t)`.
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        // Up to here n is 0 and t is the answer. Beyond, the quotient is small enough for its errors to fade.
        const DIRECT_LIMIT: f64 = 0.625;
        let a = x.abs().at_most(T::pick(10.0, 20.0));
        let n = a.mul_add(LOG2_E, 1.0 - DIRECT_LIMIT * LOG2_E).floor();
        let r = n.mul_add(-LN_2, a);
        let t = (r * r).times_polynomial(TANH).mul_add(r, r);
        let scale = Exponent::nearest_product(n, 2.0, T::BIAS).power();
        let quotient = (1.0 - t) / (scale - 1.0).mul_add(t, scale + 1.0);
        (n.gt(0.0).select(quotient.mul_add(-2.0, 1.0), t).flip(x.sign_bit()), None)
    }
}

/// `sqrt(square + low)` as a sum of two.
#[inline(always)]
fn root_and_error<T: Evaluator>(square: Float<T>, low: Float<T>) -> (Float<T>, Float<T>) {
    let root = square.sqrt();
    (root, ((-root).fma(root, square) + low) / (root + root))
}

/// `log(2 a)`, which both `asinh` and `acosh` are for huge `a`.
#[inline(always)]
fn log_of_twice<T: Evaluator>(a: Float<T>) -> Float<T> {
    let parts = Decomposed::normal(a);
    with_special_values(a, Decomposed { k: parts.k + 1.0, ..parts }.log())
}

pub struct Asinh;

impl Algorithm<1> for Asinh {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let a = x.abs();
        let (square, square_low) = a.exact_product(a);
        let (sum, sum_low) = square.exact_sum(a.lift(1.0));
        let (root, root_low) = root_and_error(sum, sum_low + square_low);
        let (high, low) = a.ordered_sum(root - 1.0);
        let (high, low) = high.ordered_sum(low + root_low);
        (log1p(high, Some(low)).flip(x.sign_bit()), Some(a.gt(T::pick(1e18, 1e150))))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        log_of_twice(x.abs()).flip(x.sign_bit())
    }
}

pub struct Acosh;

impl Algorithm<1> for Acosh {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let (square, square_low) = x.exact_product(x);
        let (difference, low) = square.ordered_sum(x.lift(-1.0));
        let (difference, low) = difference.ordered_sum(low + square_low);
        let (root, root_low) = root_and_error(difference, low);
        let (high, low) = root.ordered_sum(x - 1.0);
        (log1p(high, Some(low + root_low)), Some(x.le(1.0) | x.gt(T::pick(1e18, 1e150))))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        x.gt(1.0).select(log_of_twice(x), x.eq(1.0).select(0.0, f64::NAN))
    }
}

pub struct Atanh;

impl Algorithm<1> for Atanh {
    /// `log1p(2 a / (1 - a)) / 2`.
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let a = x.abs();
        let (gap, gap_low) = a.lift(1.0).ordered_sum(-a);
        let inverse = 1.0 / gap;
        let quotient = (a + a) * inverse;
        let low = (-quotient).mul_add(gap_low, (-quotient).fma(gap, a + a)) * inverse;
        ((log1p(quotient, Some(low)) * 0.5).flip(x.sign_bit()), Some(gap.le(0.0)))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        x.abs().eq(1.0).select(x * f64::INFINITY, f64::NAN)
    }
}
