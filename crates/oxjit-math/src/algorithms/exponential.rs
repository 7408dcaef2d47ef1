//! `exp`, `exp2` and `expm1`: take out a power of two, and approximate what is left.

use std::f64::consts::LOG2_E;

use super::{Algorithm, Outcome};
use crate::coefficients::{EXP, EXP2, EXPM1, LN_2};
use crate::number::{Evaluator, Float, Int, Operand};

/// An integer `n`, also held with an offset in the low bits of `biased`.
#[derive(Clone, Copy)]
pub struct Exponent<T: Evaluator> {
    pub n: Float<T>,
    biased: Int<T>,
}

impl<T: Evaluator> Exponent<T> {
    /// The integer nearest to `x`.
    #[inline(always)]
    pub fn nearest(x: Float<T>, offset: i64) -> Self {
        let rounder = T::ROUNDER + offset as f64;
        Self { n: x + rounder - rounder, biased: (x + rounder).bits() }
    }

    /// The integer nearest to `x * factor`.
    #[inline(always)]
    pub fn nearest_product(x: Float<T>, factor: impl Operand<T, Float<T>>, offset: i64) -> Self {
        let rounder = T::ROUNDER + offset as f64;
        let sum = x.mul_add(factor, rounder);
        Self { n: sum - rounder, biased: sum.bits() }
    }

    /// `2^n` if the offset was the bias. It must be a normal number.
    #[inline(always)]
    pub fn power(self) -> Float<T> {
        (self.biased << T::FRACTION_BITS).reinterpret()
    }

    /// Two factors of `2^n`, if the offset was twice the bias. Applied in turn, they overflow and underflow correctly.
    #[inline(always)]
    pub fn factors(self) -> (Float<T>, Float<T>) {
        let half = self.biased >> 1;
        ((half << T::FRACTION_BITS).reinterpret(), ((self.biased - half) << T::FRACTION_BITS).reinterpret())
    }

    /// `x` less the leading part of `n log(2)`, which is exact.
    #[inline(always)]
    pub fn leading_remainder(self, x: Float<T>) -> Float<T> {
        self.n.mul_add(-LN_2.of::<T>()[0], x)
    }

    /// What `leading_remainder` lacks.
    #[inline(always)]
    pub fn trailing_remainder(self) -> Float<T> {
        self.n * -LN_2.of::<T>()[1]
    }

    /// `x - n log(2)`.
    #[inline(always)]
    pub fn remainder(self, x: Float<T>) -> Float<T> {
        self.n.mul_add(-LN_2.of::<T>()[1], self.leading_remainder(x))
    }

    /// `exp(x + low) / 2^n` as a sum of two, good to a fraction of a ULP.
    #[inline(always)]
    pub fn precise_exp(self, x: Float<T>, low: Float<T>) -> (Float<T>, Float<T>) {
        let r = self.leading_remainder(x);
        let low = self.n.mul_add(-LN_2.of::<T>()[1], low);
        let (head, lost) = x.lift(1.0).ordered_sum(r);
        let tail = (r * r).mul_add(r.careful_polynomial(EXP), lost);
        (head, low.mul_add(head + tail, tail))
    }
}

/// `exp(x) * 2^shift`.
#[inline(always)]
pub fn shifted_exp<T: Evaluator>(x: Float<T>, shift: i64) -> Float<T> {
    // At the lower limit a factor is zero, which spares the slow multiplication that underflows.
    let x = x.at_least(T::pick(-176.0, -1418.0)).at_most(T::pick(90.0, 712.0));
    let exponent = Exponent::nearest_product(x, LOG2_E, 2 * T::BIAS + shift);
    let r = exponent.remainder(x);
    let (first, second) = exponent.factors();
    r.square_times_polynomial(EXP, r).mul_add(first, first) * second
}

pub struct Exp;

impl Algorithm<1> for Exp {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        (shifted_exp(x, 0), None)
    }
}

pub struct Exp2;

impl Algorithm<1> for Exp2 {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let x = x.at_least(-2.0 * T::BIAS as f64).at_most(T::BIAS as f64 + 2.0);
        let exponent = Exponent::nearest(x, 2 * T::BIAS);
        let (first, second) = exponent.factors();
        ((x - exponent.n).times_polynomial(EXP2).mul_add(first, first) * second, None)
    }
}

pub struct Expm1;

impl Algorithm<1> for Expm1 {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let clamped = x.at_least(T::pick(-20.0, -40.0));
        let exponent = Exponent::nearest_product(clamped, LOG2_E, T::BIAS);
        let (high, low) = (exponent.leading_remainder(clamped), exponent.trailing_remainder());
        let r = high + low;
        let tail = (r * r).mul_add(r.careful_polynomial(EXPM1), low);
        let scale = exponent.power();
        let value = scale.mul_add(tail, scale.mul_add(high, scale - 1.0));
        // Only the sign of -0 is missing.
        ((value.bits() | x.sign_bit()).reinterpret(), Some(x.gt(T::pick(88.0, 709.0))))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        shifted_exp(x, 0)
    }
}
