//! Operators, comparisons and elementary functions on expressions.

use super::{Elementwise, Expr, Graph, Op};
use crate::shape::broadcast;
use crate::{Bits, Element, Float, Number};
use oxjit_ir::numeric::{Operator, Relation};
use oxjit_ir::{DType, Math, Unary};
use std::ops;

/// An expression of `T`, or a `T`.
pub trait IntoExpr<'g, T> {
    /// Makes a constant of a number.
    fn into_expr(self, graph: &'g Graph) -> Expr<'g, T>;
}

impl<'g, T: Element> IntoExpr<'g, T> for T {
    fn into_expr(self, graph: &'g Graph) -> Expr<'g, T> {
        graph.constant(self)
    }
}

impl<'g, T: Element> IntoExpr<'g, T> for Expr<'g, T> {
    fn into_expr(self, _: &'g Graph) -> Expr<'g, T> {
        self
    }
}

impl<'g, T: Element> Expr<'g, T> {
    fn map<R: Element>(self, op: Elementwise) -> Expr<'g, R> {
        self.graph.add(Op::Each(op), &[self.node], &self.shape())
    }

    fn zip<U: Element, R: Element>(self, op: Elementwise, others: &[Expr<'g, U>]) -> Expr<'g, R> {
        self.graph.attempt(|| {
            let mut shape = self.graph.shape_of(self.node);
            for other in others {
                shape = broadcast(&shape, &self.graph.shape_of(self.graph.own(other.graph, other.node)?))?;
            }
            let mut operands = vec![self.broadcast_to(&shape).node];
            operands.extend(others.iter().map(|other| other.broadcast_to(&shape).node));
            Ok(self.graph.add(Op::Each(op), &operands, &shape))
        })
    }

    fn with<R: Element>(self, op: Elementwise, other: impl IntoExpr<'g, T>) -> Expr<'g, R> {
        self.zip(op, &[other.into_expr(self.graph)])
    }

    /// Converts as NumPy's `astype` does: integers wrap, floats are truncated, and all but zero is `true`.
    pub fn cast<U: Element>(self) -> Expr<'g, U> {
        let same = |node| Expr { graph: self.graph, node, element: std::marker::PhantomData };
        match self.widened_float() {
            _ if T::DTYPE == U::DTYPE => same(self.node),
            Some(narrow) if U::DTYPE == DType::Float32 => same(narrow),
            _ => self.map(Elementwise::Convert),
        }
    }

    /// The `f32` that this is an exact copy of, if it is one.
    fn widened_float(self) -> Option<usize> {
        let nodes = self.graph.nodes.borrow();
        let node = &nodes[self.node];
        let is_widening = node.op == Op::Each(Elementwise::Convert) && node.dtype == DType::Float64;
        node.operands.first().copied().filter(|&source| is_widening && nodes[source].dtype == DType::Float32)
    }
}

impl<'g> Expr<'g, bool> {
    /// `then` where this is true, and `otherwise` elsewhere.
    pub fn select<T: Element>(self, then: impl IntoExpr<'g, T>, otherwise: impl IntoExpr<'g, T>) -> Expr<'g, T> {
        self.zip(Elementwise::Select, &[then.into_expr(self.graph), otherwise.into_expr(self.graph)])
    }
}

macro_rules! of_one {
    ($bound:ident: $($name:ident $op:expr, $doc:literal;)*) => {
        impl<'g, T: $bound> Expr<'g, T> {$(
            #[doc = $doc]
            pub fn $name(self) -> Self {
                self.map($op)
            }
        )*}
    };
}

macro_rules! of_two {
    ($bound:ident -> $result:ty: $($name:ident $op:expr, $doc:literal;)*) => {
        impl<'g, T: $bound> Expr<'g, T> {$(
            #[doc = $doc]
            pub fn $name(self, other: impl IntoExpr<'g, T>) -> Expr<'g, $result> {
                self.with($op, other)
            }
        )*}
    };
}

of_one! { Number:
    abs Elementwise::Absolute, "The magnitude.";
}

of_one! { Float:
    sqrt Elementwise::Unary(Unary::Sqrt), "The square root.";
    floor Elementwise::Unary(Unary::Floor), "Rounds down.";
    ceil Elementwise::Unary(Unary::Ceil), "Rounds up.";
    trunc Elementwise::Unary(Unary::Trunc), "Rounds towards zero.";
    round_ties_even Elementwise::Unary(Unary::Round), "Rounds to the nearest whole number, and a tie to the even one.";
    cbrt Elementwise::Math(Math::Cbrt), "The cube root.";
    exp Elementwise::Math(Math::Exp), "`e` to this power.";
    exp2 Elementwise::Math(Math::Exp2), "2 to this power.";
    exp_m1 Elementwise::Math(Math::Expm1), "`exp(x) - 1`, accurate near zero.";
    ln Elementwise::Math(Math::Log), "The natural logarithm.";
    log2 Elementwise::Math(Math::Log2), "The logarithm to base 2.";
    log10 Elementwise::Math(Math::Log10), "The logarithm to base 10.";
    ln_1p Elementwise::Math(Math::Log1p), "`ln(1 + x)`, accurate near zero.";
    sin Elementwise::Math(Math::Sin), "The sine of an angle in radians.";
    cos Elementwise::Math(Math::Cos), "The cosine of an angle in radians.";
    tan Elementwise::Math(Math::Tan), "The tangent of an angle in radians.";
    asin Elementwise::Math(Math::Asin), "The inverse sine.";
    acos Elementwise::Math(Math::Acos), "The inverse cosine.";
    atan Elementwise::Math(Math::Atan), "The inverse tangent.";
    sinh Elementwise::Math(Math::Sinh), "The hyperbolic sine.";
    cosh Elementwise::Math(Math::Cosh), "The hyperbolic cosine.";
    tanh Elementwise::Math(Math::Tanh), "The hyperbolic tangent.";
    asinh Elementwise::Math(Math::Asinh), "The inverse hyperbolic sine.";
    acosh Elementwise::Math(Math::Acosh), "The inverse hyperbolic cosine.";
    atanh Elementwise::Math(Math::Atanh), "The inverse hyperbolic tangent.";
    erf Elementwise::Math(Math::Erf), "The error function.";
    erfc Elementwise::Math(Math::Erfc), "`1 - erf(x)`, accurate for large `x`.";
}

of_two! { Float -> T:
    powf Elementwise::Arithmetic(Operator::Pow), "This to the power `other`.";
    atan2 Elementwise::Math(Math::Atan2), "The angle of the point `(other, self)`.";
    hypot Elementwise::Math(Math::Hypot), "The distance of the point `(self, other)` from the origin.";
}

of_two! { Number -> T:
    minimum Elementwise::Arithmetic(Operator::Minimum), "The lesser of the two, or NaN if either is.";
    maximum Elementwise::Arithmetic(Operator::Maximum), "The greater of the two, or NaN if either is.";
    div_floor Elementwise::Arithmetic(Operator::FloorDiv), "NumPy's `//`: rounds down. An integer over zero is 0.";
    mod_floor Elementwise::Arithmetic(Operator::Mod), "NumPy's `%`: the remainder has the sign of `other`.";
}

of_two! { Element -> bool:
    lt Elementwise::Relate(Relation::Lt), "`self < other`, element by element.";
    le Elementwise::Relate(Relation::Le), "`self <= other`, element by element.";
    gt Elementwise::Relate(Relation::Gt), "`self > other`, element by element.";
    ge Elementwise::Relate(Relation::Ge), "`self >= other`, element by element.";
    eq Elementwise::Relate(Relation::Eq), "`self == other`, element by element.";
    ne Elementwise::Relate(Relation::Ne), "`self != other`, element by element.";
}

/// Rust allows a number on the left only for each type by name.
macro_rules! operators {
    ($($operator:ident $method:ident $op:ident, $bound:ident: $($left:ty)*;)*) => {$(
        impl<'g, T: $bound, Other: IntoExpr<'g, T>> ops::$operator<Other> for Expr<'g, T> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.with(Elementwise::Arithmetic(Operator::$op), other)
            }
        }

        $(impl<'g> ops::$operator<Expr<'g, $left>> for $left {
            type Output = Expr<'g, $left>;

            fn $method(self, other: Self::Output) -> Self::Output {
                other.graph.constant(self).$method(other)
            }
        })*
    )*};
}

operators! {
    Add add Add, Number: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64;
    Sub sub Sub, Number: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64;
    Mul mul Mul, Number: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64;
    Div div Div, Float: f32 f64;
    BitAnd bitand And, Bits: bool i8 i16 i32 i64 u8 u16 u32 u64;
    BitOr bitor Or, Bits: bool i8 i16 i32 i64 u8 u16 u32 u64;
    BitXor bitxor Xor, Bits: bool i8 i16 i32 i64 u8 u16 u32 u64;
}

impl<T: Number> ops::Neg for Expr<'_, T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Elementwise::Negate)
    }
}

impl<T: Bits> ops::Not for Expr<'_, T> {
    type Output = Self;

    fn not(self) -> Self {
        self.map(Elementwise::Invert)
    }
}
