//! Polynomials, and sums and products that keep their rounding error.

use crate::number::{Evaluator, Float, Operand, PerKind};

impl<T: Evaluator> Float<T> {
    /// `self * b + c` for finite values, where the product must not be rounded. Emulated if there is no FMA.
    #[inline(always)]
    pub fn fma(self, b: impl Operand<T, Self>, c: impl Operand<T, Self>) -> Self {
        if self.0.has_fma() {
            return self.mul_add(b, c);
        }
        let (product, product_error) = self.exact_product(b);
        let (sum, sum_error) = product.exact_sum(self.lift(c));
        // Subtracting +0 keeps the sign of a zero sum, where adding it would not.
        sum - (0.0 - (sum_error + product_error))
    }

    /// The rounded product and what the rounding lost.
    #[inline(always)]
    pub fn exact_product(self, other: impl Operand<T, Self>) -> (Self, Self) {
        let product = self * other;
        if self.0.has_fma() {
            return (product, self.mul_add(other, -product));
        }
        let (a, a_low) = self.halves();
        let (b, b_low) = self.lift(other).halves();
        (product, a * b - product + a * b_low + a_low * b + a_low * b_low)
    }

    /// Splits by masking, which cannot overflow.
    #[inline(always)]
    fn halves(self) -> (Self, Self) {
        let high = (self.bits() & (-1_i64 << (T::FRACTION_BITS / 2 + 1))).reinterpret();
        (high, self - high)
    }

    /// The rounded sum and what the rounding lost.
    #[inline(always)]
    pub fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        let taken = sum - self;
        (sum, (self - (sum - taken)) + (other - taken))
    }

    /// `exact_sum`, where `self` is zero or has no lower an exponent than `smaller`.
    #[inline(always)]
    pub fn ordered_sum(self, smaller: Self) -> (Self, Self) {
        let sum = self + smaller;
        (sum, smaller - (sum - self))
    }

    /// The polynomial with the shortest dependency chain.
    #[inline(always)]
    pub fn polynomial(self, coefficients: PerKind) -> Self {
        self.estrin(coefficients.of::<T>())
    }

    /// The polynomial with its constant term added last, so that it is rounded only once.
    #[inline(always)]
    pub fn careful_polynomial(self, coefficients: PerKind) -> Self {
        let coefficients = coefficients.of::<T>();
        self.estrin(&coefficients[1..]).mul_add(self, coefficients[0])
    }

    /// `self * P(self)`, with the leading term rounded only once.
    #[inline(always)]
    pub fn times_polynomial(self, coefficients: PerKind) -> Self {
        let coefficients = coefficients.of::<T>();
        self.mul_add(coefficients[0], self * self * self.estrin(&coefficients[1..]))
    }

    /// `self^2 * P(self) + addend`. The low terms do not wait for the high ones, at the price of one more rounding.
    #[inline(always)]
    pub fn square_times_polynomial(self, coefficients: PerKind, addend: Self) -> Self {
        let (low, high) = coefficients.of::<T>().split_at(2);
        let square = self * self;
        (square * square).mul_add(self.estrin(high), square.mul_add(self.estrin(low), addend))
    }

    /// Estrin's scheme for up to 32 coefficients.
    #[inline(always)]
    pub fn estrin(self, coefficients: &[f64]) -> Self {
        let x2 = self * self;
        let x4 = x2 * x2;
        let x8 = x4 * x4;
        self.up_to_32(coefficients, [self, x2, x4, x8, x8 * x8])
    }

    #[inline(always)]
    fn up_to_1(self, coefficients: &[f64], _: [Self; 5]) -> Self {
        self.lift(coefficients[0])
    }
}

// One function a level, because neither recursion nor a loop is sure to be flattened.
macro_rules! estrin_levels {
    ($($name:ident $half:ident $level:literal),*) => {
        impl<T: Evaluator> Float<T> {
            $(#[inline(always)]
            fn $name(self, coefficients: &[f64], powers: [Self; 5]) -> Self {
                let (low, high) = coefficients.split_at(coefficients.len().min(1 << $level));
                let low = self.$half(low, powers);
                if high.is_empty() { low } else { self.$half(high, powers).mul_add(powers[$level], low) }
            })*
        }
    };
}

estrin_levels!(up_to_2 up_to_1 0, up_to_4 up_to_2 1, up_to_8 up_to_4 2, up_to_16 up_to_8 3, up_to_32 up_to_16 4);
