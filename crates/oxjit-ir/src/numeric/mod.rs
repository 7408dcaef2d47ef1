//! NumPy's scalars and arrays on top of the builder: conversion, promotion, arithmetic, broadcasting and slicing.

mod arithmetic;
mod array;
mod compare;
mod convert;
mod half;
mod power;

pub use array::{Array, Operand, Subscript};
pub use compare::Relation;

use crate::{Builder, DType, Kind, Ty, Value, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub dtype: DType,
    /// A Python number, which gives way to an array's dtype.
    pub weak: bool,
    /// The value, or its real part.
    pub re: Value,
    pub im: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    LShift,
    RShift,
    And,
    Or,
    Xor,
    /// Python's builtins: the first operand unless the second beats it.
    Min,
    Max,
    /// NumPy's: NaN if either is.
    Minimum,
    Maximum,
}

/// Whose rules an operation follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// An operator on scalars: integers widen to 64 bits, and a Python float counts as a float64.
    Scalar { zero_division_raises: bool },
    /// A ufunc on the elements of arrays.
    Element,
}

impl Scalar {
    pub fn new(dtype: DType, value: Value) -> Scalar {
        Scalar { dtype, weak: false, re: value, im: None }
    }

    pub fn from_parts(dtype: DType, parts: &[Value]) -> Scalar {
        Scalar { dtype, weak: false, re: parts[0], im: parts.get(1).copied() }
    }

    /// A Python int.
    pub fn int(value: Value) -> Scalar {
        Scalar::new(DType::Int64, value).weak_if(true)
    }

    /// A Python bool.
    pub fn bool(value: Value) -> Scalar {
        Scalar::new(DType::Bool, value).weak_if(true)
    }

    pub fn weak_if(self, weak: bool) -> Scalar {
        Scalar { weak, ..self }
    }

    /// Whether it is a Python int that may be 2**63 or more.
    pub fn is_weak_uint64(self) -> bool {
        self.weak && self.dtype == DType::UInt64
    }

    pub fn parts(self) -> Values {
        [self.re].into_iter().chain(self.im).collect()
    }

    pub fn kind(self) -> Kind {
        self.dtype.kind()
    }
}

impl Rules {
    /// The type that two operands, each a dtype and whether it is weak, are brought to.
    pub fn common_type(self, a: (DType, bool), b: (DType, bool)) -> DType {
        match (self, a, b) {
            (Rules::Scalar { .. }, ..) => a.0.join(b.0),
            (_, (strong, false), (weak, true)) | (_, (weak, true), (strong, false)) => match weak.kind() {
                Kind::Bool => strong,
                // Narrow integers widen, as under Numba, so `image + 100` does not wrap.
                _ if strong.is_integral() && !(strong == DType::UInt64 && weak.is_integral()) => strong.join(weak),
                Kind::Complex => strong.promote(DType::Complex64),
                _ => strong,
            },
            (_, (a, true), (b, true)) => a.join(b),
            _ => a.0.promote(b.0),
        }
    }

    fn common(self, a: Scalar, b: Scalar) -> DType {
        self.common_type((a.dtype, a.weak), (b.dtype, b.weak))
    }
}

impl Builder {
    /// A small whole number as a scalar of any dtype.
    pub fn number(&mut self, dtype: DType, value: i64) -> Scalar {
        let value = self.int(value);
        self.convert(Scalar::int(value), dtype)
    }

    /// The value of a constant integer or bool.
    pub fn known_integer(&self, x: Scalar) -> Option<i128> {
        match x.kind() {
            Kind::Signed => self.func.as_int(x.re).map(i128::from),
            Kind::Bool | Kind::Unsigned => self.func.bits(x.re).map(i128::from),
            _ => None,
        }
    }

    fn zero_of(&mut self, dtype: DType) -> Value {
        self.constant(Ty::Scalar(dtype.lane()), 0)
    }
}
