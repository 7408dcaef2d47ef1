//! `erf` and `erfc`, each by one formula for its whole range.

use std::f64::consts::{LN_2, LOG2_E};

use super::exponential::Exponent;
use super::{Algorithm, Outcome};
use crate::coefficients::{ERF, ERF_DENOMINATOR, ERF_EXPONENT, ERF_LEAD, ERFC, ERFC_DENOMINATOR, EXPM1, SQRT_PI};
use crate::number::{Evaluator, Float};

pub struct Erf;

impl Algorithm<1> for Erf {
    /// `-expm1(-a - a p)`. The two terms of the exponent stay apart, which keeps small results accurate.
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let a = x.abs().at_most(T::pick(4.0, 6.0));
        let rest = if T::SINGLE { a.polynomial(ERF) } else { a.polynomial(ERF) / a.polynomial(ERF_DENOMINATOR) };
        let p = (a * a).mul_add(rest, a.polynomial(ERF_LEAD));
        // An estimate of the exponent need not wait for the division.
        let exponent = Exponent::nearest_product(a, a.polynomial(ERF_EXPONENT), T::BIAS);
        let high = exponent.n.mul_add(LN_2, a);
        let r = (-a).mul_add(p, -high);
        let tail = r.square_times_polynomial(EXPM1, -a * p);
        let scale = exponent.power();
        (scale.mul_add(high - tail, 1.0 - scale).flip(x.sign_bit()), None)
    }
}

pub struct Erfc;

impl Algorithm<1> for Erfc {
    /// `exp(-a^2) / (1 + a slope)`, with both sides of the quotient carried as sums of two.
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let a = x.abs().at_most(T::pick(10.25, 27.5));
        let (power, power_low) = (-a).exact_product(a);
        let exponent = Exponent::nearest_product(power, LOG2_E, 2 * T::BIAS);
        let (above, above_low) = exponent.precise_exp(power, power_low);

        let sqrt_pi = SQRT_PI.of::<T>();
        let shortfall = a.careful_polynomial(ERFC) / a.careful_polynomial(ERFC_DENOMINATOR);
        let (slope, slope_low) = a.lift(sqrt_pi[0]).ordered_sum(-shortfall);
        let below = a.mul_add(slope, 1.0);
        let below_low = a.mul_add(slope_low + sqrt_pi[1], a.fma(slope, 1.0 - below));

        let inverse = 1.0 / below;
        let quotient = (above + above_low) * inverse;
        let residual = (-quotient).mul_add(below_low, (-quotient).fma(below, above) + above_low);
        let (first, second) = exponent.factors();
        let value = residual.mul_add(inverse, quotient) * first * second;
        (x.lt(0.0).select(2.0 - value, value), None)
    }
}
