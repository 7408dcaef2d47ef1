//! `**`, with multiplications and roots where the exponent allows.

use super::{Operator, Rules, Scalar};
use crate::{Binary, Builder, Compare, DType, Kind, Math, Site, Unary, Value};
use smallvec::smallvec;

/// Beyond this, repeated multiplication of floats loses more than a few bits.
const MAX_MULTIPLIED: u32 = 15;

impl Builder {
    /// None for a complex power other than a small whole one.
    pub(super) fn power(&mut self, base: Scalar, exponent: Scalar, mut dtype: DType, rules: Rules) -> Option<Scalar> {
        let known_float = self.func.as_float(exponent.re).filter(|_| exponent.im.is_none());
        let whole = self.known_integer(exponent).or(known_float.filter(|x| x.fract() == 0.0).map(|x| x as i128));
        if dtype.is_integral() && whole.is_some_and(|n| n < 0) && rules != Rules::Element {
            dtype = DType::Float64;
        }
        let x = self.convert(base, dtype);
        match whole {
            Some(n) if dtype.is_integral() && n >= 0 => return self.multiply_out(x, n as u64),
            Some(n) if !dtype.is_integral() && n.unsigned_abs() <= MAX_MULTIPLIED.into() => {
                let magnitude = self.multiply_out(x, n.unsigned_abs() as u64)?;
                let one = self.number(dtype, 1);
                return if n < 0 {
                    self.arithmetic(Operator::Div, one, magnitude, Rules::Element)
                } else {
                    Some(magnitude)
                };
            }
            _ => {}
        }
        let value = match dtype.kind() {
            Kind::Complex => return None,
            Kind::Float if exponent.dtype.is_integral() && whole.is_none() => self.whole_power(x, exponent),
            Kind::Float => self.float_power(x, exponent, known_float),
            _ => self.integer_power(x, exponent),
        };
        Some(Scalar::new(dtype, value))
    }

    fn multiply_out(&mut self, x: Scalar, exponent: u64) -> Option<Scalar> {
        if exponent < 2 {
            return Some(if exponent == 0 { self.number(x.dtype, 1) } else { x });
        }
        let root = self.multiply_out(x, exponent / 2)?;
        let square = self.arithmetic(Operator::Mul, root, root, Rules::Element)?;
        if exponent % 2 == 1 { self.arithmetic(Operator::Mul, square, x, Rules::Element) } else { Some(square) }
    }

    fn float_power(&mut self, x: Scalar, exponent: Scalar, known: Option<f64>) -> Value {
        let Some(half @ (0.5 | 1.5 | 2.5 | -0.5 | -1.5)) = known else {
            let exponent = self.convert(exponent, x.dtype);
            return self.math(Math::Pow, &[x.re, exponent.re]);
        };
        // Unlike `sqrt`, `pow` gives +0 for -0 and infinity for minus infinity.
        let size = self.unary(Unary::FAbs, x.re);
        let lowest = self.float_like(x.re, f64::NEG_INFINITY);
        let is_lowest = self.compare(Compare::FEq, x.re, lowest);
        let root = self.unary(Unary::Sqrt, x.re);
        let root = self.unary(Unary::FAbs, root);
        let one = self.float_like(x.re, 1.0);
        let root = self.select(is_lowest, size, root);
        match half {
            1.5 => self.binary(Binary::FMul, size, root),
            2.5 => {
                let square = self.binary(Binary::FMul, size, size);
                self.binary(Binary::FMul, square, root)
            }
            -0.5 => self.binary(Binary::FDiv, one, root),
            -1.5 if self.fast_math.reassociate => {
                let product = self.binary(Binary::FMul, size, root);
                self.binary(Binary::FDiv, one, product)
            }
            // That product overflows where the result is subnormal.
            -1.5 => {
                let inverse = self.binary(Binary::FDiv, one, root);
                self.binary(Binary::FDiv, inverse, size)
            }
            _ => root,
        }
    }

    /// A float to an integer power that is known only at run time.
    fn whole_power(&mut self, x: Scalar, exponent: Scalar) -> Value {
        let n = self.convert(exponent, DType::Int64).re;
        let mut product = self.float_like(x.re, 1.0);
        let mut square = x.re;
        for bit in 0..=MAX_MULTIPLIED.ilog2() {
            let digit = self.binary_int(Binary::And, n, 1 << bit);
            let more = self.binary(Binary::FMul, product, square);
            let is_set = self.compare_int(Compare::Ne, digit, 0);
            (product, square) = (self.select(is_set, more, product), self.binary(Binary::FMul, square, square));
        }
        let is_small = self.compare_int(Compare::ULe, n, MAX_MULTIPLIED.into());
        let is_other = self.not(is_small);
        self.only_if(is_other, &[product], |b| smallvec![b.float_power(x, exponent, None)])[0]
    }

    fn integer_power(&mut self, x: Scalar, exponent: Scalar) -> Value {
        let n = self.convert(exponent, DType::Int64).re;
        if exponent.kind() == Kind::Signed {
            // The type was fixed as an integer, and only 1 and -1 have whole reciprocals.
            let negative = self.compare_int(Compare::SLt, n, 0);
            let size = self.absolute(x).re;
            let is_unit = self.compare_int(Compare::Eq, size, 1);
            let nonnegative = self.not(negative);
            let is_whole = self.or(nonnegative, is_unit);
            let message = "integers to negative integer powers are not allowed; make the base a float";
            self.check(is_whole, Site::plain("ValueError", message), &[]);
        }
        let inits = [self.int_like(x.re, 1), x.re, n];
        let done = self.open_scope();
        let (again, _, carried) = self.open_loop(&[], &self.types(&inits));
        let product = carried[0];
        let square = carried[1];
        let rest = carried[2];
        let digit = self.binary_int(Binary::And, rest, 1);
        let more = self.mul(product, square);
        let is_set = self.compare_int(Compare::Ne, digit, 0);
        let next =
            [self.select(is_set, more, product), self.mul(square, square), self.binary_int(Binary::LShr, rest, 1)];
        let finished = self.compare_int(Compare::Eq, next[2], 0);
        self.jump_if(finished, done, &next[..1]);
        self.jump(again, &next);
        self.close_loop(&inits);
        self.close_scope().map_or(inits[0], |results| results[0])
    }
}
