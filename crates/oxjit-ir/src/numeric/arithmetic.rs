//! Python's operators on numbers.

use super::{Operator, Relation, Rules, Scalar};
use crate::{Binary, Builder, Compare, DType, Kind, Math, Site, Unary, Value};

impl Builder {
    /// `a <op> b`; none if the operator does not take these types.
    pub fn arithmetic(&mut self, op: Operator, a: Scalar, b: Scalar, rules: Rules) -> Option<Scalar> {
        let dtype = self.type_with_uint64(op, a, b, rules).or_else(|| operation_type(op, a, b, rules))?;
        if let (Operator::Div | Operator::FloorDiv | Operator::Mod, Rules::Scalar { zero_division_raises: true }) =
            (op, rules)
        {
            let message = if op == Operator::Mod { "modulo by zero" } else { "division by zero" };
            let nonzero = self.truth(b);
            self.check(nonzero, Site::plain("ZeroDivisionError", message), &[]);
        }
        let result = if op == Operator::Pow {
            self.power(a, b, dtype, rules)?
        } else {
            let (x, y) = (self.convert(a, dtype), self.convert(b, dtype));
            match dtype.kind() {
                Kind::Complex => self.complex_arithmetic(op, x, y)?,
                Kind::Float => Scalar::new(dtype, self.float_arithmetic(op, x.re, y.re)?),
                _ if a.dtype == DType::UInt64 && b.kind() == Kind::Signed && rules != Rules::Element => {
                    if op == Operator::FloorDiv && dtype == DType::Int64 {
                        self.check_signed_quotient(x.re, y.re);
                    }
                    Scalar::new(dtype, self.unsigned_with_signed(op, x.re, y.re)?)
                }
                Kind::Signed | Kind::Unsigned
                    if a.kind() == Kind::Signed && b.dtype == DType::UInt64 && rules != Rules::Element =>
                {
                    Scalar::new(dtype, self.signed_with_unsigned(op, x.re, y.re, dtype)?)
                }
                kind => Scalar::new(dtype, self.integer_arithmetic(op, x.re, y.re, kind == Kind::Signed)?),
            }
        };
        let is_exact = matches!(op, Operator::Min | Operator::Max | Operator::Minimum | Operator::Maximum);
        let result = if is_exact { result } else { self.rounded(result) };
        Some(result.weak_if(a.weak && b.weak && rules != Rules::Element))
    }

    /// The type of a uint64 with another integer, where the usual one could not hold Python's answer.
    fn type_with_uint64(&self, op: Operator, a: Scalar, b: Scalar, rules: Rules) -> Option<DType> {
        let (large, other) = if a.dtype == DType::UInt64 { (a, b) } else { (b, a) };
        if large.dtype != DType::UInt64 || other.dtype == DType::UInt64 || !other.dtype.is_integral() {
            return None;
        }
        // A literal keeps to Numba's types, on which hash functions depend.
        let is_converted = large.weak && self.known_integer(large).is_none();
        let is_signed = other.kind() == Kind::Signed;
        let may_be_negative = is_signed && !(other.dtype == DType::Int64 && self.is_nonnegative(other.re));
        let stays_unsigned = match op {
            Operator::Sub => return is_converted.then_some(DType::Int64),
            _ if rules == Rules::Element => false,
            Operator::FloorDiv => a.dtype == DType::UInt64 && self.known_integer(b) == Some(1),
            Operator::And => is_converted && may_be_negative,
            Operator::Add | Operator::Or | Operator::Xor => is_converted && !may_be_negative,
            _ => false,
        };
        stays_unsigned.then_some(DType::UInt64)
    }

    /// Only a divisor of 1 or -1 can leave a uint64 too large for an int64.
    fn check_signed_quotient(&mut self, a: Value, b: Value) {
        let fits = [(1, i64::MAX), (-1, i64::MIN)].map(|(divisor, most)| {
            let is_other = self.compare_int(Compare::Ne, b, divisor);
            let is_small = self.compare_int(Compare::ULe, a, most);
            self.or(is_other, is_small)
        });
        let fits = self.and(fits[0], fits[1]);
        let message = "this quotient of a uint64 of 2**63 or more does not fit in an int64; divide by a uint64";
        self.check(fits, Site::plain("OverflowError", message), &[]);
    }

    fn integer_arithmetic(&mut self, op: Operator, a: Value, b: Value, signed: bool) -> Option<Value> {
        let is_bool = self.func.lane(a) == crate::Lane::Bool;
        let binary = match (op, signed) {
            (Operator::Add | Operator::Max | Operator::Maximum, _) if is_bool => Binary::Or,
            (Operator::Mul | Operator::Min | Operator::Minimum, _) if is_bool => Binary::And,
            (Operator::Add, _) => Binary::Add,
            (Operator::Sub, _) => Binary::Sub,
            (Operator::Mul, _) => Binary::Mul,
            (Operator::And, _) => Binary::And,
            (Operator::Or, _) => Binary::Or,
            (Operator::Xor, _) => Binary::Xor,
            (Operator::Min | Operator::Minimum, true) => Binary::SMin,
            (Operator::Min | Operator::Minimum, false) => Binary::UMin,
            (Operator::Max | Operator::Maximum, true) => Binary::SMax,
            (Operator::Max | Operator::Maximum, false) => Binary::UMax,
            (Operator::FloorDiv, _) => return Some(self.integer_divmod(a, b, signed).0),
            (Operator::Mod, _) => return Some(self.integer_divmod(a, b, signed).1),
            (Operator::LShift | Operator::RShift, _) => return Some(self.shift(op, a, b, signed)),
            (Operator::Div | Operator::Pow, _) => return None,
        };
        Some(self.binary(binary, a, b))
    }

    /// A uint64 with a signed integer. The result may be an int64, but the left operand's top bit is still no sign.
    fn unsigned_with_signed(&mut self, op: Operator, a: Value, b: Value) -> Option<Value> {
        let if_negative = match op {
            Operator::Min => b,
            Operator::Max => a,
            Operator::FloorDiv | Operator::Mod => {
                // Dividing by the magnitude rounds the other way, unless it is exact.
                let magnitude = self.neg(b);
                let (quotient, remainder) = self.integer_divmod(a, magnitude, false);
                let is_exact = self.compare_int(Compare::Eq, remainder, 0);
                let [exact, inexact] = match op {
                    Operator::Mod => [remainder, self.add(remainder, b)],
                    _ => [self.neg(quotient), self.not(quotient)],
                };
                self.select(is_exact, exact, inexact)
            }
            _ => return self.integer_arithmetic(op, a, b, false),
        };
        let as_unsigned = self.integer_arithmetic(op, a, b, false)?;
        let is_negative = self.compare_int(Compare::SLt, b, 0);
        Some(self.select(is_negative, if_negative, as_unsigned))
    }

    /// The same with the uint64 on the right.
    fn signed_with_unsigned(&mut self, op: Operator, a: Value, b: Value, dtype: DType) -> Option<Value> {
        if matches!(op, Operator::Min | Operator::Max) {
            return self.unsigned_with_signed(op, b, a);
        }
        let as_signed = self.integer_arithmetic(op, a, b, dtype.kind() == Kind::Signed)?;
        let is_negative = self.compare_int(Compare::SLt, a, 0);
        let if_large = match op {
            Operator::FloorDiv => self.binary_int(Binary::AShr, a, 63),
            Operator::Mod => {
                let wrapped = self.add(a, b);
                self.select(is_negative, wrapped, a)
            }
            _ => return Some(as_signed),
        };
        let is_large = self.compare_int(Compare::SLt, b, 0);
        Some(self.select(is_large, if_large, as_signed))
    }

    /// Rounds towards minus infinity. Both results are 0 for a zero divisor.
    pub fn integer_divmod(&mut self, a: Value, b: Value, signed: bool) -> (Value, Value) {
        if let Some(divisor) = self.func.as_int(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1) {
            let shift = if signed { Binary::AShr } else { Binary::LShr };
            return (self.binary_int(shift, a, divisor.ilog2().into()), self.binary_int(Binary::And, a, divisor - 1));
        }
        let zero = self.int_like(a, 0);
        let one = self.int_like(a, 1);
        let by_zero = self.compare_int(Compare::Eq, b, 0);
        if !signed || (self.is_nonnegative(a) && self.is_nonnegative(b)) {
            let divisor = self.select(by_zero, one, b);
            let quotient = self.binary(Binary::UDiv, a, divisor);
            return (self.select(by_zero, zero, quotient), self.binary(Binary::URem, a, divisor));
        }
        let by_minus_one = self.compare_int(Compare::Eq, b, -1);
        let traps = self.or(by_zero, by_minus_one);
        let divisor = self.select(traps, one, b);
        let quotient = self.binary(Binary::SDiv, a, divisor);
        let remainder = self.binary(Binary::SRem, a, divisor);
        // A remainder is smaller than the divisor, so negating it cannot overflow.
        let negative_divisor = self.compare_int(Compare::SLt, b, 0);
        let negated = self.neg(remainder);
        let oriented = self.select(negative_divisor, negated, remainder);
        let rounded_up = self.compare_int(Compare::SLt, oriented, 0);
        let lower = self.sub(quotient, one);
        let wrapped = self.add(remainder, divisor);
        let floor = self.select(rounded_up, lower, quotient);
        let times_divisor = self.mul(a, b);
        (self.select(traps, times_divisor, floor), self.select(rounded_up, wrapped, remainder))
    }

    /// Shifting by the width or more leaves only the sign.
    fn shift(&mut self, op: Operator, a: Value, count: Value, signed: bool) -> Value {
        let last = i64::from(self.func.lane(a).bits()) - 1;
        if op == Operator::RShift && signed {
            let count = self.binary_int(Binary::UMin, count, last);
            return self.binary(Binary::AShr, a, count);
        }
        let in_range = self.compare_int(Compare::ULe, count, last);
        let count = self.binary_int(Binary::And, count, last);
        let shifted = self.binary(if op == Operator::LShift { Binary::Shl } else { Binary::LShr }, a, count);
        let zero = self.int_like(a, 0);
        self.select(in_range, shifted, zero)
    }

    fn float_arithmetic(&mut self, op: Operator, a: Value, b: Value) -> Option<Value> {
        let binary = match op {
            Operator::Add => Binary::FAdd,
            Operator::Sub => Binary::FSub,
            Operator::Mul => Binary::FMul,
            Operator::Div => Binary::FDiv,
            Operator::Min => Binary::FMin,
            Operator::Max => Binary::FMax,
            Operator::Minimum => Binary::FMinimum,
            Operator::Maximum => Binary::FMaximum,
            Operator::FloorDiv => return Some(self.float_divmod(a, b).0),
            Operator::Mod => return Some(self.float_divmod(a, b).1),
            _ => return None,
        };
        Some(self.binary(binary, a, b))
    }

    fn float_divmod(&mut self, a: Value, b: Value) -> (Value, Value) {
        let (zero, one) = (self.float_like(a, 0.0), self.float_like(a, 1.0));
        let truncated = self.math(Math::Fmod, &[a, b]);
        let exact = self.compare(Compare::FEq, truncated, zero);
        let negative = self.compare(Compare::FLt, truncated, zero);
        let negative_divisor = self.compare(Compare::FLt, b, zero);
        let signs_differ = self.binary(Binary::Xor, negative, negative_divisor);
        let inexact = self.not(exact);
        let adjusts = self.and(signs_differ, inexact);
        let wrapped = self.binary(Binary::FAdd, truncated, b);
        let signed_zero = self.binary(Binary::CopySign, zero, b);
        let nonzero_remainder = self.select(adjusts, wrapped, truncated);
        let remainder = self.select(exact, signed_zero, nonzero_remainder);

        // `a - truncated` is a multiple of `b`, so rounding only removes the division's own error.
        let multiple = self.binary(Binary::FSub, a, truncated);
        let near = self.binary(Binary::FDiv, multiple, b);
        let step = self.select(adjusts, one, zero);
        let lowered = self.binary(Binary::FSub, near, step);
        let whole = self.unary(Unary::Round, lowered);
        let ratio = self.binary(Binary::FDiv, a, b);
        let signed = self.binary(Binary::CopySign, whole, ratio);
        let by_zero = self.compare(Compare::FEq, b, zero);
        (self.select(by_zero, ratio, signed), remainder)
    }

    pub(super) fn complex_arithmetic(&mut self, op: Operator, x: Scalar, y: Scalar) -> Option<Scalar> {
        use Binary::*;
        let a = x.re;
        let b = x.im?;
        let c = y.re;
        let d = y.im?;
        let parts = match op {
            Operator::Add => [self.binary(FAdd, a, c), self.binary(FAdd, b, d)],
            Operator::Sub => [self.binary(FSub, a, c), self.binary(FSub, b, d)],
            Operator::Mul => {
                let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(p, q)| self.binary(FMul, p, q));
                [self.binary(FSub, ac, bd), self.binary(FAdd, ad, bc)]
            }
            Operator::Div => self.complex_quotient([a, b, c, d]),
            Operator::Minimum | Operator::Maximum => {
                let beats = if op == Operator::Minimum { Relation::Lt } else { Relation::Gt };
                let wins = self.relate(beats, y, x, Rules::Element);
                let [is_nan, first_is_nan] = [y, x].map(|z| self.relate(Relation::Ne, z, z, Rules::Element));
                let either = self.or(wins, is_nan);
                let first_is_number = self.not(first_is_nan);
                let second = self.and(either, first_is_number);
                [self.select(second, c, a), self.select(second, d, b)]
            }
            _ => return None,
        };
        Some(Scalar::from_parts(x.dtype, &parts))
    }

    /// Smith's method: scaling by the divisor's larger part avoids needless overflow.
    fn complex_quotient(&mut self, [a, b, c, d]: [Value; 4]) -> [Value; 2] {
        use Binary::*;
        let size_c = self.unary(Unary::FAbs, c);
        let size_d = self.unary(Unary::FAbs, d);
        let zero = self.float_like(a, 0.0);
        let swap = self.compare(Compare::FLt, size_c, size_d);
        // Multiplying both by -i swaps the parts and keeps the quotient.
        let minus_a = self.unary(Unary::FNeg, a);
        let minus_c = self.unary(Unary::FNeg, c);
        let [a, b, c, d] = [(b, a), (minus_a, b), (d, c), (minus_c, d)].map(|(p, q)| self.select(swap, p, q));
        let by_zero = self.compare(Compare::FEq, c, zero);
        let ratio = self.binary(FDiv, d, c);
        let ratio = self.select(by_zero, zero, ratio);
        let [ar, br, dr] = [a, b, d].map(|part| self.binary(FMul, part, ratio));
        let scale = self.binary(FAdd, c, dr);
        [self.binary(FAdd, a, br), self.binary(FSub, b, ar)].map(|part| self.binary(FDiv, part, scale))
    }

    /// `-x`; none for the elements of a bool array.
    pub fn negate(&mut self, x: Scalar, rules: Rules) -> Option<Scalar> {
        if !x.dtype.is_integral() {
            let re = self.unary(Unary::FNeg, x.re);
            let im = x.im.map(|im| self.unary(Unary::FNeg, im));
            return Some(Scalar { re, im, ..x });
        }
        if rules != Rules::Element && !x.weak && x.dtype != DType::Bool {
            // It wraps in its own type, before it widens as other scalar results do.
            let negated = Scalar { re: self.neg(x.re), ..x };
            return Some(self.convert(negated, if x.kind() == Kind::Unsigned { DType::UInt64 } else { DType::Int64 }));
        }
        let zero = self.number(x.dtype, 0).weak_if(x.weak);
        self.arithmetic(Operator::Sub, zero, x, rules)
    }

    pub fn invert(&mut self, x: Scalar) -> Option<Scalar> {
        let dtype = if x.is_weak_uint64() { DType::Int64 } else { x.dtype };
        dtype.is_integral().then(|| Scalar { re: self.not(x.re), dtype, ..x })
    }

    pub fn absolute(&mut self, x: Scalar) -> Scalar {
        let re = match x.kind() {
            Kind::Bool | Kind::Unsigned => x.re,
            Kind::Signed => {
                let negated = self.neg(x.re);
                self.binary(Binary::SMax, x.re, negated)
            }
            Kind::Float => self.unary(Unary::FAbs, x.re),
            Kind::Complex => self.math(Math::Hypot, &x.parts()),
        };
        Scalar::new(x.dtype.real(), re).weak_if(x.weak)
    }
}

fn operation_type(op: Operator, a: Scalar, b: Scalar, rules: Rules) -> Option<DType> {
    use Operator::*;
    let common = rules.common(a, b);
    let wide = |unsigned: bool| if unsigned { DType::UInt64 } else { DType::Int64 };
    Some(match (op, rules, common) {
        (Pow, Rules::Scalar { .. }, _) if !a.dtype.is_integral() && b.dtype.is_integral() => a.dtype,
        _ if !common.is_integral() => common,
        (Div, ..) => DType::Float64,
        // The greater of a uint64 and anything is never negative.
        (Max, Rules::Scalar { .. }, _) if [a.dtype, b.dtype].contains(&DType::UInt64) => DType::UInt64,
        // The difference of Python's ints has a sign, however large they are.
        (Sub, Rules::Scalar { .. }, _) if a.weak && b.weak => DType::Int64,
        (Min | Max | Minimum | Maximum, ..) | (And | Or | Xor, _, DType::Bool) => common,
        (LShift | RShift, Rules::Scalar { .. }, _) => wide(a.kind() == Kind::Unsigned),
        (_, Rules::Scalar { .. }, _) => wide(a.kind() == Kind::Unsigned && b.kind() == Kind::Unsigned),
        (Sub, _, DType::Bool) => return None,
        (FloorDiv | Mod | Pow | LShift | RShift, _, DType::Bool) => DType::Int8,
        _ => common,
    })
}
