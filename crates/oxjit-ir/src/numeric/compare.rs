//! Comparisons, exact across types.

use super::{Rules, Scalar};
use crate::{Builder, Compare, DType, Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Lt,
    Le,
    Eq,
    Ne,
    Gt,
    Ge,
}

/// Every integer of a smaller magnitude is a float64.
const EXACT_INTEGERS: i64 = 1 << 53;

impl Builder {
    /// Complex numbers are ordered by real part, then imaginary part, as in NumPy.
    pub fn relate(&mut self, relation: Relation, a: Scalar, b: Scalar, rules: Rules) -> Value {
        match relation {
            Relation::Gt => return self.relate(Relation::Lt, b, a, rules),
            Relation::Ge => return self.relate(Relation::Le, b, a, rules),
            _ => {}
        }
        if a.dtype.is_integral() && b.dtype.is_integral() {
            return self.relate_integers(relation, a, b);
        }
        let dtype = rules.common(a, b);
        let (x, y) = (self.convert(a, dtype), self.convert(b, dtype));
        let compare = match relation {
            Relation::Lt => Compare::FLt,
            Relation::Le => Compare::FLe,
            Relation::Eq => Compare::FEq,
            _ => Compare::FNe,
        };
        let rough = self.compare(compare, x.re, y.re);
        let on_tie = match (x.im, y.im) {
            (Some(p), Some(q)) => self.compare(compare, p, q),
            _ if rules == Rules::Element || self.is_exact(a) || self.is_exact(b) => return rough,
            _ if a.dtype.is_integral() => self.break_tie(relation, a, y, false),
            _ if b.dtype.is_integral() => self.break_tie(relation, b, x, true),
            _ => return rough,
        };
        let tie = self.compare(Compare::FEq, x.re, y.re);
        self.select(tie, on_tie, rough)
    }

    /// Whether this operand rules out a tie that is only due to rounding an integer.
    fn is_exact(&self, x: Scalar) -> bool {
        let (low, high) = self.range(x.re);
        match x.dtype {
            DType::Int64 => -EXACT_INTEGERS < low && high < EXACT_INTEGERS,
            DType::UInt64 => 0 <= low && high < EXACT_INTEGERS,
            dtype if dtype.is_integral() => true,
            _ => self.func.as_float(x.re).is_some_and(|x| x.abs() < EXACT_INTEGERS as f64 || !x.is_finite()),
        }
    }

    /// Compares an integer with the float that it rounds to.
    fn break_tie(&mut self, relation: Relation, integer: Scalar, float: Scalar, float_first: bool) -> Value {
        let limit =
            self.float_like(float.re, if integer.dtype == DType::Int64 { 2f64.powi(63) } else { 2f64.powi(64) });
        let fits = self.compare(Compare::FLt, float.re, limit);
        let back = self.convert(float, integer.dtype);
        let (a, b) = if float_first { (back, integer) } else { (integer, back) };
        let exact = self.relate_integers(relation, a, b);
        let when_larger = self.bool(holds_if_unequal(relation, !float_first));
        self.select(fits, exact, when_larger)
    }

    fn relate_integers(&mut self, relation: Relation, a: Scalar, b: Scalar) -> Value {
        let mixed = !a.dtype.promote(b.dtype).is_integral();
        let dtype = if mixed { DType::UInt64 } else { a.dtype.promote(b.dtype) };
        let (x, y) = (self.convert(a, dtype).re, self.convert(b, dtype).re);
        let compare = match (relation, dtype.kind() == Kind::Signed) {
            (Relation::Lt, true) => Compare::SLt,
            (Relation::Lt, false) => Compare::ULt,
            (Relation::Le, true) => Compare::SLe,
            (Relation::Le, false) => Compare::ULe,
            (Relation::Eq, _) => Compare::Eq,
            _ => Compare::Ne,
        };
        let result = self.compare(compare, x, y);
        if !mixed {
            return result;
        }
        let first_is_signed = a.kind() == Kind::Signed;
        let negative = self.compare_int(Compare::SLt, if first_is_signed { x } else { y }, 0);
        let when_negative = self.bool(holds_if_unequal(relation, first_is_signed));
        self.select(negative, when_negative, result)
    }
}

fn holds_if_unequal(relation: Relation, first_is_less: bool) -> bool {
    relation == Relation::Ne || (relation != Relation::Eq && first_is_less)
}
