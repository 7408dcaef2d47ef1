//! Logarithms: `x = 2^k (1 + f)`, and `log(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{Algorithm, Outcome};
use crate::coefficients::{LN_2, LOG, LOG1P, LOG2_E, LOG10_2, LOG10_E};
use crate::number::{Evaluator, Float, Int, Mask, PerKind};

/// `2^k (1 + f)`, with `1 + f` between the square roots of 1/2 and 2.
#[derive(Clone, Copy)]
pub struct Decomposed<T: Evaluator> {
    pub k: Float<T>,
    pub f: Float<T>,
    /// `2 + f`, which need not wait for `f`.
    pub two_plus_f: Float<T>,
}

/// The power of two that brings `x` into `[start, 2 start)`: as a number, and as a difference of bit patterns.
#[inline(always)]
fn binade<T: Evaluator>(x: Float<T>, start: f64) -> (Float<T>, Int<T>) {
    let distance = x.bits() - T::bits_of(start);
    let k = if T::SINGLE {
        distance.signed_shr(T::FRACTION_BITS).convert()
    } else {
        // AVX2 can neither shift nor convert signed 64-bit lanes. Flipping the field's top bit adds 2048.
        let zero = T::ROUNDER + 2048.0;
        ((distance >> T::FRACTION_BITS) ^ T::bits_of(zero)).reinterpret() - zero
    };
    (k, distance & (-1_i64 << T::FRACTION_BITS))
}

impl<T: Evaluator> Decomposed<T> {
    /// For positive normal numbers.
    #[inline(always)]
    pub fn normal(x: Float<T>) -> Self {
        let (k, shift) = binade(x, FRAC_1_SQRT_2);
        let mantissa = (x.bits() - shift).reinterpret();
        Self { k, f: mantissa - 1.0, two_plus_f: mantissa + 1.0 }
    }

    /// For all positive finite numbers.
    #[inline(always)]
    pub fn positive(x: Float<T>) -> Self {
        let small = x.lt(1e-30);
        let scaled = Self::normal(small.select(x * (1_u64 << 60) as f64, x));
        Self { k: small.select(scaled.k - 60.0, scaled.k), ..scaled }
    }

    /// `s` and `g` such that `log(1 + f) = f + s g`. That product is small, so the error of `s` counts for little.
    #[inline(always)]
    fn correction(self, series: PerKind) -> (Float<T>, Float<T>) {
        let s = self.f / self.two_plus_f;
        let z = s * s;
        (s, z.mul_add(z.polynomial(series), -self.f))
    }

    #[inline(always)]
    pub fn log(self) -> Float<T> {
        let (s, g) = self.correction(LOG);
        self.k.fma(std::f64::consts::LN_2, s.mul_add(g, self.f))
    }

    /// `log(1 + f) * factor + addend`, where the addend is tiny.
    #[inline(always)]
    fn scaled_log(self, factor: PerKind, addend: Option<Float<T>>) -> Float<T> {
        let (s, g) = self.correction(LOG);
        let factor = factor.of::<T>();
        let low = match addend {
            Some(addend) => self.f.mul_add(factor[1], addend),
            None => self.f * factor[1],
        };
        self.f.fma(factor[0], (s * factor[0]).mul_add(g, low))
    }

    #[inline(always)]
    fn log2(self) -> Float<T> {
        self.k + self.scaled_log(LOG2_E, None)
    }

    #[inline(always)]
    fn log10(self) -> Float<T> {
        let log10_2 = LOG10_2.of::<T>();
        self.k.mul_add(log10_2[0], self.scaled_log(LOG10_E, Some(self.k * log10_2[1])))
    }
}

/// Whether `x` is anything but a positive normal number.
#[inline(always)]
pub fn is_abnormal<T: Evaluator>(x: Float<T>) -> Mask<T> {
    // The sum is negative for infinity, NaN and negative numbers, but for -inf and -NaN, which wrap to small values.
    let smallest = 1_i64 << T::FRACTION_BITS;
    (x.bits() + smallest).lt(2 * smallest)
}

/// `value` where `x` is positive and finite, and elsewhere what every logarithm gives.
#[inline(always)]
pub fn with_special_values<T: Evaluator>(x: Float<T>, value: Float<T>) -> Float<T> {
    let outside = x.eq(0.0).select(f64::NEG_INFINITY, f64::NAN);
    x.le(0.0).select(outside, x.lt(f64::INFINITY).select(value, x))
}

macro_rules! logarithms {
    ($($name:ident $method:ident),*) => {
        $(pub struct $name;

        impl Algorithm<1> for $name {
            #[inline(always)]
            fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
                (Decomposed::normal(x).$method(), Some(is_abnormal(x)))
            }

            #[inline(always)]
            fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
                with_special_values(x, Decomposed::positive(x).$method())
            }
        })*
    };
}

logarithms!(Log log, Log2 log2, Log10 log10);

/// `log(1 + x + low)` for `x` above -1 and well short of overflow.
#[inline(always)]
pub fn log1p<T: Evaluator>(x: Float<T>, low: Option<Float<T>>) -> Float<T> {
    // With binades that start at 3/4, `f` comes from `x` without rounding.
    let (k, shift) = binade(x + 1.0, 0.75);
    let scale = (T::bits_of(1.0) - shift).reinterpret();
    let f = x.mul_add(scale, scale - 1.0);
    let (s, g) = Decomposed { k, f, two_plus_f: f + 2.0 }.correction(LOG1P);
    let ln_2 = LN_2.of::<T>();
    let mut small = k * ln_2[1];
    if let Some(low) = low {
        // 1 - 2s is near enough to 1 / (1 + f).
        small = (low * scale).mul_add(s.mul_add(-2.0, 1.0), small);
    }
    k.mul_add(ln_2[0], f + s.mul_add(g, small))
}

pub struct Log1p;

impl Algorithm<1> for Log1p {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        // Only the sign of -0 is missing.
        let value = (log1p(x, None).bits() | x.sign_bit()).reinterpret();
        (value, Some(x.le(-1.0) | x.gt(T::pick(1e37, 1e307))))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        Log::rare([x + 1.0])
    }
}
