//! `sin`, `cos` and `tan`: `x = n pi/2 + r`, with `|r|` up to about pi/4.
//!
//! One polynomial over a half period would be a few instructions shorter, but would miss 1 by a ULP at the
//! crests. Besides, the sine and cosine of one angle share all but their last steps this way.

use std::f64::consts::FRAC_2_PI;

use super::{Algorithm, Outcome};
use crate::coefficients::{COS, COT, HALF_PI, HALF_PI_POSITIVE, SIN, TWO_OVER_PI};
use crate::number::{Evaluator, Float, Int, Mask};

#[derive(Clone, Copy)]
struct Reduced<T: Evaluator> {
    /// `n`, of which the two lowest bits count.
    quadrant: Int<T>,
    r: Float<T>,
    /// `r` again, as a sum of two.
    precise: (Float<T>, Float<T>),
}

#[inline(always)]
fn is_huge<T: Evaluator>(x: Float<T>) -> Mask<T> {
    x.abs().gt(T::pick(131_072.0, 4_294_967_296.0))
}

/// The high word of the product of `a`, below 2^53, and the unsigned `b`.
#[inline(always)]
fn high_product<T: Evaluator>(a: Int<T>, b: Int<T>) -> Int<T> {
    const LOW: i64 = 0xffff_ffff;
    let (a_high, a_low, b_high, b_low) = (a >> 32, a & LOW, b >> 32, b & LOW);
    let middle = a_low * b_high + ((a_low * b_low) >> 32);
    a_high * b_high + (middle >> 32) + ((a_high * b_low + (middle & LOW)) >> 32)
}

/// The 64 bits of 2/pi that start `position` bits into its table.
#[inline(always)]
fn bits_of_two_over_pi<T: Evaluator>(position: Int<T>) -> Int<T> {
    let (word, shift) = (position >> 6, position & 63);
    (word.look_up(TWO_OVER_PI) << shift) | (((word + 1).look_up(TWO_OVER_PI) >> 1) >> (63 - shift))
}

impl<T: Evaluator> Reduced<T> {
    #[inline(always)]
    fn moderate(x: Float<T>) -> Self {
        let parts = HALF_PI_POSITIVE.of::<T>();
        let sum = x.mul_add(FRAC_2_PI, T::ROUNDER);
        let n = sum - T::ROUNDER;
        let exact = n.fma(-parts[0], x);
        let r = n.mul_add(-parts[2], n.fma(-parts[1], exact));

        let (second, second_low) = n.exact_product(-parts[1]);
        let (high, low) = exact.ordered_sum(second);
        let precise = high.ordered_sum(low + n.mul_add(-parts[2], second_low));
        Self { quadrant: sum.bits(), r, precise }
    }

    /// Multiplies a float64 by only those bits of 2/pi that matter modulo 4. Infinity gives NaN.
    #[inline(always)]
    fn huge(x: Float<T>) -> Self {
        const STEP: f64 = f64::EPSILON / 2.0;
        let bits = x.abs().at_least(1.0).bits();
        let mantissa = (bits & ((1 << 52) - 1)) | (1 << 52);
        // The mantissa's last bit is worth 2^(field - 1075). The window starts at the bit that makes it worth 2.
        let position = (bits >> 52) - (1075 - 62);
        let first = bits_of_two_over_pi(position);
        let second = bits_of_two_over_pi(position + 64);
        let third = bits_of_two_over_pi(position + 128);

        let partial = mantissa * second;
        let low = partial + high_product(mantissa, third);
        let carry = (low ^ i64::MIN).lt(partial ^ i64::MIN).select_int(1, 0);
        let high = mantissa * first + high_product(mantissa, second) + carry;

        // Below the two bits of the quadrant is a signed fraction, which cancels by at most 62 bits.
        let quadrant = (high + (1 << 61)) >> 62;
        let top = (high << 2).signed_shr(11).convert() * STEP;
        let middle = (((high & 0x1ff) << 44) | (low >> 20)).convert() * (STEP * STEP);
        let bottom = (low & 0xf_ffff).convert() * (STEP * STEP / 1_048_576.0);
        let (turn, turn_low) = top.ordered_sum(middle);
        let (turn, turn_low) = turn.ordered_sum(turn_low + bottom);

        let half_pi = HALF_PI.of::<T>();
        let (r, r_low) = turn.exact_product(half_pi[0]);
        let r_low = turn.mul_add(half_pi[1], turn_low.mul_add(half_pi[0], r_low)) + x * 0.0;
        let (r, r_low) = r.flip(x.sign_bit()).ordered_sum(r_low.flip(x.sign_bit()));
        Self { quadrant: x.lt(0.0).select_int(0 - quadrant, quadrant), r, precise: (r, r_low) }
    }

    #[inline(always)]
    fn is_odd(self) -> Mask<T> {
        (self.quadrant << (T::WIDTH - 1)).lt(0)
    }

    #[inline(always)]
    fn sin_and_cos_of_r(self) -> (Float<T>, Float<T>) {
        let z = self.r * self.r;
        (z.times_polynomial(SIN).mul_add(self.r, self.r), z.careful_polynomial(COS).mul_add(z, 1.0))
    }

    #[inline(always)]
    fn sin(self) -> Float<T> {
        let (sin, cos) = self.sin_and_cos_of_r();
        self.is_odd().select(cos, sin).flip((self.quadrant << (T::WIDTH - 2)) & T::bits_of(-0.0))
    }

    #[inline(always)]
    fn cos(self) -> Float<T> {
        let (sin, cos) = self.sin_and_cos_of_r();
        self.is_odd().select(sin, cos).flip(((self.quadrant + 1) << (T::WIDTH - 2)) & T::bits_of(-0.0))
    }

    /// With `r cot(r) = 1 - w`, the tangent is `r + r w / (1 - w)` and the cotangent is `1/r - w/r`.
    #[inline(always)]
    fn tan(self) -> Float<T> {
        let (r, low) = self.precise;
        let w = (r * r).times_polynomial(COT);
        let inverse = 1.0 / self.is_odd().select(r, 1.0 - w);
        let drift = low * inverse;
        let tan = r.mul_add(w, drift).mul_add(inverse, r);
        let minus_cot = (inverse.fma(r, -1.0) + drift + w).mul_add(inverse, -inverse);
        self.is_odd().select(minus_cot, tan)
    }
}

macro_rules! circular_functions {
    ($($name:ident $method:ident),*) => {
        $(pub struct $name;

        impl Algorithm<1> for $name {
            #[inline(always)]
            fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
                (Reduced::moderate(x).$method(), Some(is_huge(x)))
            }

            #[inline(always)]
            fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
                Reduced::huge(x).$method()
            }
        })*
    };
}

circular_functions!(Sin sin, Cos cos);

pub struct Tan;

impl Algorithm<1> for Tan {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        (Reduced::moderate(x.abs()).tan().flip(x.sign_bit()), Some(is_huge(x)))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        Reduced::huge(x).tan()
    }
}
