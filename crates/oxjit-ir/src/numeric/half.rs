//! float16 and bfloat16. They take two bytes in an array, and in registers are float32s that have been rounded.
//!
//! The conversions are integer and float arithmetic, so they vectorise and run on every target.

use super::Scalar;
use crate::{Binary, Builder, Cast, Compare, DType, FastMath, Lane, Unary, Value, Values};

const EXPONENT: i64 = 0x7F80_0000;
const QUIET_NAN: i64 = 0x7FC0_0000;
/// The least normal float16.
const LEAST_NORMAL: f64 = 1.0 / 16384.0;

impl Builder {
    /// An element as memory holds it.
    pub fn stored_parts(&mut self, x: Scalar) -> Values {
        if !x.dtype.is_half() {
            return x.parts();
        }
        let bits = self.cast(Cast::Bits, x.re, Lane::I32);
        let upper = self.binary_int(Binary::LShr, bits, 16);
        let narrow = if x.dtype == DType::BFloat16 { upper } else { self.exactly(|b| b.float16_bits(x.re, upper)) };
        [self.resize(narrow, Lane::I16, false)][..].into()
    }

    /// The inverse of [`Builder::stored_parts`].
    pub fn loaded(&mut self, dtype: DType, parts: &[Value]) -> Scalar {
        if !dtype.is_half() {
            return Scalar::from_parts(dtype, parts);
        }
        let bits = self.resize(parts[0], Lane::I32, false);
        let upper = self.binary_int(Binary::Shl, bits, 16);
        let wide = if dtype == DType::BFloat16 { upper } else { self.exactly(|b| b.float32_bits(bits, upper)) };
        Scalar::new(dtype, self.cast(Cast::Bits, wide, Lane::F32))
    }

    /// A result that was computed in float32, as the nearest number of its own dtype.
    pub fn rounded(&mut self, x: Scalar) -> Scalar {
        if x.dtype.is_half() { Scalar { re: self.round_to_half(x.re, x.dtype), ..x } } else { x }
    }

    /// Takes a float32 or a float64, and gives a float32.
    pub(super) fn round_to_half(&mut self, x: Value, dtype: DType) -> Value {
        self.exactly(|b| match (dtype, b.func.lane(x)) {
            (DType::BFloat16, Lane::F32) => b.round_to_bfloat16(x),
            (DType::BFloat16, _) => b.round_to(x, 8, f32::MIN_POSITIVE.into(), 2f64.powi(128)),
            _ => b.round_to(x, 11, LEAST_NORMAL, 65536.0),
        })
    }

    fn exactly(&mut self, build: impl FnOnce(&mut Self) -> Value) -> Value {
        let liberties = std::mem::take::<FastMath>(&mut self.fast_math);
        let value = build(self);
        self.fast_math = liberties;
        value
    }

    /// `upper` has the float32's sign in bit 15. Subnormal float16s are never made subnormal float32s, which are slow.
    fn float16_bits(&mut self, x: Value, upper: Value) -> Value {
        let size = self.unary(Unary::FAbs, x);
        let bits = self.cast(Cast::Bits, size, Lane::I32);
        let shifted = self.binary_int(Binary::LShr, bits, 13);
        let normal = self.binary_int(Binary::Sub, shifted, 112 << 10);
        let half = self.float_like(x, 0.5);
        let offset = self.binary(Binary::FAdd, size, half);
        let offset = self.cast(Cast::Bits, offset, Lane::I32);
        let subnormal = self.binary_int(Binary::And, offset, 0x7FF);
        let special = self.binary_int(Binary::And, shifted, 0x7FFF);
        let is_small = self.compare_int(Compare::SLt, bits, 113 << 23);
        let is_finite = self.compare_int(Compare::SLt, bits, EXPONENT);
        let finite = self.select(is_small, subnormal, normal);
        let magnitude = self.select(is_finite, finite, special);
        let sign = self.binary_int(Binary::And, upper, 0x8000);
        self.or(magnitude, sign)
    }

    /// `upper` has the float16's sign in bit 31.
    fn float32_bits(&mut self, bits: Value, upper: Value) -> Value {
        let size = self.binary_int(Binary::And, bits, 0x7FFF);
        let shifted = self.binary_int(Binary::Shl, size, 13);
        let normal = self.binary_int(Binary::Add, shifted, 112 << 23);
        let special = self.binary_int(Binary::Or, shifted, EXPONENT);
        let units = self.cast(Cast::SignedToFloat, size, Lane::F32);
        let unit = self.float_like(units, LEAST_NORMAL / 1024.0);
        let subnormal = self.binary(Binary::FMul, units, unit);
        let subnormal = self.cast(Cast::Bits, subnormal, Lane::I32);
        let is_small = self.compare_int(Compare::SLt, size, 0x400);
        let is_finite = self.compare_int(Compare::SLt, size, 0x7C00);
        let finite = self.select(is_small, subnormal, normal);
        let magnitude = self.select(is_finite, finite, special);
        let sign = self.binary_int(Binary::And, upper, i32::MIN.into());
        self.or(magnitude, sign)
    }

    /// Adding a power of two whose last place is the narrow type's there, and taking it away, rounds to even.
    /// That type has this many significant bits, and its numbers are below `bound`.
    fn round_to(&mut self, x: Value, precision: i32, least_normal: f64, bound: f64) -> Value {
        let lane = self.func.lane(x);
        let (integer, exponent, spare_bits) = if lane == Lane::F32 {
            (Lane::I32, EXPONENT, 24 - precision)
        } else {
            (Lane::I64, 0x7FF << 52, 53 - precision)
        };
        let overflow = bound * (1.0 - 0.5f64.powi(precision + 1));
        let size = self.unary(Unary::FAbs, x);
        let [least, limit, infinity, scale] =
            [least_normal, overflow, f64::INFINITY, 2f64.powi(spare_bits)].map(|value| self.float_like(x, value));
        let is_normal = self.compare(Compare::FLt, least, size);
        let clamped = self.select(is_normal, size, least);
        let bits = self.cast(Cast::Bits, clamped, integer);
        let power = self.binary_int(Binary::And, bits, exponent);
        let power = self.cast(Cast::Bits, power, lane);
        let shift = self.binary(Binary::FMul, power, scale);
        let raised = self.binary(Binary::FAdd, size, shift);
        let nearest = self.binary(Binary::FSub, raised, shift);
        let overflows = self.compare(Compare::FLe, limit, size);
        let magnitude = self.select(overflows, infinity, nearest);
        let signed = self.binary(Binary::CopySign, magnitude, x);
        self.cast(Cast::FloatResize, signed, Lane::F32)
    }

    fn round_to_bfloat16(&mut self, x: Value) -> Value {
        let bits = self.cast(Cast::Bits, x, Lane::I32);
        let upper = self.binary_int(Binary::LShr, bits, 16);
        let is_odd = self.binary_int(Binary::And, upper, 1);
        let raised = self.binary_int(Binary::Add, bits, 0x7FFF);
        let raised = self.add(raised, is_odd);
        let nearest = self.binary_int(Binary::And, raised, -0x10000);
        let is_nan = self.compare(Compare::FNe, x, x);
        let nan = self.int_like(bits, QUIET_NAN);
        let bits = self.select(is_nan, nan, nearest);
        self.cast(Cast::Bits, bits, Lane::F32)
    }
}
