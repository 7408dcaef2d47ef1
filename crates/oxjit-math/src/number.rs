//! Typed values with operators, in which the algorithms are written.
//!
//! Everything is inlined by force: a native function gets FMA instructions only in code that ends up inside it.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use crate::machine::{Binary, Compare, Kind, Unary};

/// Runs or records operations at one float precision. A `kind` is that of the operands.
pub trait Evaluator: Copy {
    type Value: Copy;
    /// The same evaluator in float64.
    type Wide: Evaluator<Value = Self::Value>;

    const SINGLE: bool;
    const FLOAT: Kind = if Self::SINGLE { Kind::F32 } else { Kind::F64 };
    const INT: Kind = if Self::SINGLE { Kind::I32 } else { Kind::I64 };
    const WIDTH: i64 = if Self::SINGLE { 32 } else { 64 };
    const FRACTION_BITS: i64 = if Self::SINGLE { 23 } else { 52 };
    const BIAS: i64 = if Self::SINGLE { 127 } else { 1023 };
    /// Adding this rounds a small number to an integer, and leaves that integer in the low bits of the sum.
    const ROUNDER: f64 = (3_i64 << (Self::FRACTION_BITS - 1)) as f64;

    fn wide(self) -> Self::Wide;
    fn has_fma(self) -> bool;
    fn constant(self, kind: Kind, bits: u64) -> Self::Value;
    fn unary(self, op: Unary, a: Self::Value) -> Self::Value;
    fn binary(self, kind: Kind, op: Binary, a: Self::Value, b: Self::Value) -> Self::Value;
    fn compare(self, kind: Kind, op: Compare, a: Self::Value, b: Self::Value) -> Self::Value;
    fn fma(self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;
    fn select(self, kind: Kind, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value;
    fn convert(self, kind: Kind, a: Self::Value, to: Kind) -> Self::Value;
    fn bitcast(self, a: Self::Value, to: Kind) -> Self::Value;
    fn table(self, table: &'static [u64], index: Self::Value) -> Self::Value;
    /// Whether `condition` is known to hold, for a short cut that leaves the result as it is.
    fn is_known(self, condition: Self::Value) -> bool;
    /// Whether to go through the branch. If so, `end_branch` follows.
    fn begin_branch(self, condition: Self::Value) -> bool;
    fn end_branch(self, condition: Self::Value, then: Self::Value, otherwise: Self::Value) -> Self::Value;

    #[inline(always)]
    fn pick(single: f64, double: f64) -> f64 {
        if Self::SINGLE { single } else { double }
    }

    #[inline(always)]
    fn bits_of(value: f64) -> i64 {
        if Self::SINGLE { i64::from((value as f32).to_bits()) } else { value.to_bits() as i64 }
    }
}

/// A list of constants for each precision.
#[derive(Clone, Copy)]
pub struct PerKind {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

impl PerKind {
    #[inline(always)]
    pub fn of<T: Evaluator>(self) -> &'static [f64] {
        if T::SINGLE { self.single } else { self.double }
    }
}

#[derive(Clone, Copy)]
pub struct Float<T: Evaluator>(pub T, pub T::Value);

/// An integer as wide as the target's float. `>>` shifts in zeros.
#[derive(Clone, Copy)]
pub struct Int<T: Evaluator>(pub T, pub T::Value);

#[derive(Clone, Copy)]
pub struct Mask<T: Evaluator>(pub T, pub T::Value);

/// A value of type `V`, or a literal that becomes one.
pub trait Operand<T: Evaluator, V>: Copy {
    fn on(self, target: T) -> T::Value;
}

impl<T: Evaluator> Operand<T, Float<T>> for f64 {
    #[inline(always)]
    fn on(self, target: T) -> T::Value {
        target.constant(T::FLOAT, T::bits_of(self) as u64)
    }
}

impl<T: Evaluator> Operand<T, Int<T>> for i64 {
    #[inline(always)]
    fn on(self, target: T) -> T::Value {
        target.constant(T::INT, if T::SINGLE { u64::from(self as u32) } else { self as u64 })
    }
}

macro_rules! operators {
    ($type:ident, $kind:expr, $($trait:ident $method:ident $op:ident),*) => {
        impl<T: Evaluator> Operand<T, $type<T>> for $type<T> {
            #[inline(always)]
            fn on(self, _: T) -> T::Value {
                self.1
            }
        }
        $(impl<T: Evaluator, R: Operand<T, Self>> $trait<R> for $type<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: R) -> Self {
                Self(self.0, self.0.binary($kind, Binary::$op, self.1, other.on(self.0)))
            }
        })*
    };
}

operators!(Float, T::FLOAT, Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
operators!(Int, T::INT, Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,
    Shl shl Shl, Shr shr Lshr);
operators!(Mask, Kind::Bool, BitAnd bitand And, BitOr bitor Or);

macro_rules! literal_on_the_left {
    ($($literal:ident $trait:ident $method:ident $type:ident),*) => {
        $(impl<T: Evaluator> $trait<$type<T>> for $literal {
            type Output = $type<T>;
            #[inline(always)]
            fn $method(self, other: $type<T>) -> $type<T> {
                $type(other.0, Operand::<T, $type<T>>::on(self, other.0)).$method(other)
            }
        })*
    };
}

literal_on_the_left!(f64 Sub sub Float, f64 Div div Float, i64 Sub sub Int);

impl<T: Evaluator> Neg for Float<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<T: Evaluator> Not for Mask<T> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0, self.0.unary(Unary::Not, self.1))
    }
}

impl<T: Evaluator> Mask<T> {
    #[inline(always)]
    pub fn select(self, then: impl Operand<T, Float<T>>, otherwise: impl Operand<T, Float<T>>) -> Float<T> {
        Float(self.0, self.0.select(T::FLOAT, self.1, then.on(self.0), otherwise.on(self.0)))
    }

    #[inline(always)]
    pub fn select_int(self, then: impl Operand<T, Int<T>>, otherwise: impl Operand<T, Int<T>>) -> Int<T> {
        Int(self.0, self.0.select(T::INT, self.1, then.on(self.0), otherwise.on(self.0)))
    }
}

impl<T: Evaluator> Int<T> {
    #[inline(always)]
    pub fn lt(self, other: impl Operand<T, Self>) -> Mask<T> {
        Mask(self.0, self.0.compare(T::INT, Compare::Lt, self.1, other.on(self.0)))
    }

    #[inline(always)]
    pub fn gt(self, other: impl Operand<T, Self>) -> Mask<T> {
        Int(self.0, other.on(self.0)).lt(self)
    }

    #[inline(always)]
    pub fn signed_shr(self, count: i64) -> Self {
        Self(self.0, self.0.binary(T::INT, Binary::Ashr, self.1, Operand::<T, Self>::on(count, self.0)))
    }

    /// The float with these bits.
    #[inline(always)]
    pub fn reinterpret(self) -> Float<T> {
        Float(self.0, self.0.bitcast(self.1, T::FLOAT))
    }

    /// The float with this signed value.
    #[inline(always)]
    pub fn convert(self) -> Float<T> {
        Float(self.0, self.0.convert(T::INT, self.1, T::FLOAT))
    }

    #[inline(always)]
    pub fn look_up(self, table: &'static [u64]) -> Self {
        Self(self.0, self.0.table(table, self.1))
    }
}

impl<T: Evaluator> Float<T> {
    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        Self(self.0, self.0.unary(op, self.1))
    }

    #[inline(always)]
    fn compare(self, op: Compare, other: impl Operand<T, Self>) -> Mask<T> {
        Mask(self.0, self.0.compare(T::FLOAT, op, self.1, other.on(self.0)))
    }

    /// `operand` as a value on the same target.
    #[inline(always)]
    pub fn lift(self, operand: impl Operand<T, Self>) -> Self {
        Self(self.0, operand.on(self.0))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    #[inline(always)]
    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    #[inline(always)]
    pub fn lt(self, other: impl Operand<T, Self>) -> Mask<T> {
        self.compare(Compare::Lt, other)
    }

    #[inline(always)]
    pub fn le(self, other: impl Operand<T, Self>) -> Mask<T> {
        self.compare(Compare::Le, other)
    }

    #[inline(always)]
    pub fn eq(self, other: impl Operand<T, Self>) -> Mask<T> {
        self.compare(Compare::Eq, other)
    }

    #[inline(always)]
    pub fn gt(self, other: impl Operand<T, Self>) -> Mask<T> {
        self.lift(other).lt(self)
    }

    /// The smaller of the two; `self` if either is NaN.
    #[inline(always)]
    pub fn at_most(self, limit: impl Operand<T, Self>) -> Self {
        self.gt(limit).select(limit, self)
    }

    /// The larger of the two; `self` if either is NaN.
    #[inline(always)]
    pub fn at_least(self, limit: impl Operand<T, Self>) -> Self {
        self.lt(limit).select(limit, self)
    }

    #[inline(always)]
    pub fn bits(self) -> Int<T> {
        Int(self.0, self.0.bitcast(self.1, T::INT))
    }

    #[inline(always)]
    pub fn sign_bit(self) -> Int<T> {
        self.bits() & T::bits_of(-0.0)
    }

    /// Negated where `sign_bit` is set.
    #[inline(always)]
    pub fn flip(self, sign_bit: Int<T>) -> Self {
        (self.bits() ^ sign_bit).reinterpret()
    }

    #[inline(always)]
    pub fn widen(self) -> Float<T::Wide> {
        Float(self.0.wide(), if T::SINGLE { self.0.convert(Kind::F32, self.1, Kind::F64) } else { self.1 })
    }

    #[inline(always)]
    pub fn narrowed(target: T, wide: Float<T::Wide>) -> Self {
        Self(target, if T::SINGLE { target.convert(Kind::F64, wide.1, Kind::F32) } else { wide.1 })
    }

    /// `self * b + c`, where a second rounding is tolerable.
    #[inline(always)]
    pub fn mul_add(self, b: impl Operand<T, Self>, c: impl Operand<T, Self>) -> Self {
        if self.0.has_fma() { Self(self.0, self.0.fma(self.1, b.on(self.0), c.on(self.0))) } else { self * b + c }
    }
}
