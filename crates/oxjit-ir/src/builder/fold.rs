//! Algebra: what an operation can be replaced with, judging by its operands alone.

use super::Builder;
use super::evaluate::evaluate;
use crate::*;
use smallvec::smallvec;
use std::sync::Arc;

impl Builder {
    pub(super) fn simplify(&mut self, kind: &OpKind, args: &[Value], results: &[Ty]) -> Option<Values> {
        if let [ty] = results
            && let Some(bits) = evaluate(&self.func, kind, args, ty.lane())
        {
            return Some(smallvec![self.constant(*ty, bits)]);
        }
        let single = match (kind, args) {
            (&OpKind::Binary(op, fast_math), &[x, y]) if self.func.lane(x).is_float() => {
                self.fold_float(op, fast_math, x, y)
            }
            (&OpKind::Binary(op, _), &[x, y]) => self.fold_integer(op, x, y),
            (&OpKind::Compare(op), &[x, y]) => self.fold_compare(op, x, y),
            (&OpKind::Cast(cast), &[x]) => self.fold_cast(cast, x, *results.first()?),
            (OpKind::Select, &[condition, then, otherwise]) => self.fold_select(condition, then, otherwise),
            (OpKind::Index { wraps, check }, &[position, extent]) => self.fold_index(*wraps, check, position, extent),
            (OpKind::Check(_), &[condition, ..]) => {
                return (self.func.as_bool(condition) == Some(true)).then(Values::new);
            }
            (OpKind::Offset, &[base, offset]) if self.func.as_int(offset) == Some(0) => Some(base),
            (OpKind::Offset | OpKind::Read | OpKind::Write | OpKind::Atomic(_), _) => {
                return self.fold_address(kind, args, results);
            }
            (&OpKind::Field(field), &[array]) => self.fold_field(field, array),
            (OpKind::View(_) | OpKind::Load | OpKind::Store, _) => return self.fold_view(kind, args, results),
            _ => None,
        };
        single.map(|value| smallvec![value])
    }

    /// Keeps every address as the pointer that it came from plus an offset, which is what alias analysis reads.
    fn fold_address(&mut self, kind: &OpKind, args: &[Value], results: &[Ty]) -> Option<Values> {
        let (&[base, offset], rest) = args.split_first_chunk()?;
        let inner = self.func.def_op(base).filter(|op| op.kind == OpKind::Offset)?;
        if self.ty(offset) != Ty::I64 {
            return None;
        }
        let address = [inner.base(), self.add(inner.offset(), offset)];
        Some(self.op(kind.clone(), &[&address, rest].concat(), results))
    }

    /// A value as something plus a constant.
    fn split_constant(&self, value: Value) -> Option<(Value, Value)> {
        let (op, rest, constant) = self.func.as_binary(value)?;
        (op == Binary::Add && self.func.bits(constant).is_some()).then_some((rest, constant))
    }

    fn fold_integer(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        if op.is_commutative() && self.func.bits(a).is_some() {
            return Some(self.binary(op, b, a));
        }
        let constant = self.func.as_int(b);
        let range_a = self.range(a);
        let range_b = self.range(b);
        match (op, constant) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) | (And, Some(-1)) => return Some(a),
            (Mul | MulSaturating | SDiv | UDiv, Some(1)) => return Some(a),
            (Mul | And, Some(0)) | (Or, Some(-1)) => return Some(b),
            (And, Some(mask)) if mask & mask.wrapping_add(1) == 0 && range_a.0 >= 0 && range_a.1 <= mask => {
                return Some(a);
            }
            (Mul, None) if self.extent_of[a].is_some_and(|extent| self.is_one_unless_single(b, extent)) => {
                return Some(a);
            }
            (Sub, Some(c)) => return Some(self.binary_int(Add, a, c.wrapping_neg())),
            (And | Or | SMin | SMax | UMin | UMax, _) if a == b => return Some(a),
            (Sub | Xor, _) if a == b => return Some(self.int_like(a, 0)),
            (SMin, _) if range_a.1 <= range_b.0 => return Some(a),
            (SMin, _) if range_b.1 <= range_a.0 => return Some(b),
            (SMax, _) if range_a.0 >= range_b.1 => return Some(a),
            (SMax, _) if range_b.0 >= range_a.1 => return Some(b),
            _ => {}
        }
        if let (Some(_), Some((inner, x, c))) = (constant, self.func.as_binary(a))
            && inner == op
            && op.is_commutative()
            && self.func.bits(c).is_some()
        {
            let both = self.binary(op, c, b);
            return Some(self.binary(op, x, both));
        }
        if op == Xor && constant == Some(-1) {
            return self.negated_comparison(a);
        }
        if op != Sub {
            return None;
        }
        // Constants move outwards, so that extents such as `(n - 1) - 1` and `n - 2` become the same value.
        if let Some((x, c)) = self.split_constant(a) {
            let difference = self.sub(x, b);
            return Some(self.add(difference, c));
        }
        if let Some((y, c)) = self.split_constant(b) {
            let difference = self.sub(a, y);
            return Some(self.sub(difference, c));
        }
        match self.func.as_binary(a)? {
            (Add, x, y) if x == b => Some(y),
            (Add, x, y) if y == b => Some(x),
            _ => None,
        }
    }

    /// Whether a value is 1 whenever an extent is not. As the step of an index below that extent it then changes
    /// nothing, since the only index below 1 is 0. Broadcasting makes such steps.
    fn is_one_unless_single(&self, value: Value, extent: Value) -> bool {
        let Some(op) = self.func.def_op(value) else { return false };
        let mut operands = op.args.iter().map(|&arg| self.is_one_unless_single(arg, extent));
        match op.kind {
            OpKind::Binary(Binary::Mul, _) => operands.all(|is_one| is_one),
            OpKind::Binary(Binary::Or, _) if self.ty(value) == Ty::BOOL => operands.any(|is_true| is_true),
            OpKind::Cast(Cast::ZeroExtend) => operands.all(|is_true| is_true),
            OpKind::Compare(Compare::Ne) => {
                self.func.as_int(op.rhs()) == Some(1) && self.is_long_with(op.lhs(), extent)
            }
            _ => false,
        }
    }

    /// Whether a value is not 1 if an extent is not: it is that extent, or the first of several that is not 1.
    fn is_long_with(&self, value: Value, extent: Value) -> bool {
        let Some(choice) = self.func.def_op(value).filter(|op| op.kind == OpKind::Select && value != extent) else {
            return value == extent;
        };
        let [later, first] = choice.arms();
        let is_single = |test: &Op| {
            test.kind == OpKind::Compare(Compare::Eq) && test.lhs() == first && self.func.as_int(test.rhs()) == Some(1)
        };
        self.func.def_op(choice.condition()).is_some_and(is_single)
            && (later == extent || self.is_long_with(first, extent))
    }

    fn negated_comparison(&mut self, value: Value) -> Option<Value> {
        let op = self.func.def_op(value)?;
        let OpKind::Compare(compare) = op.kind else { return None };
        let opposite = match compare {
            Compare::Eq => Compare::Ne,
            Compare::Ne => Compare::Eq,
            Compare::SLt => Compare::SLe,
            Compare::SLe => Compare::SLt,
            Compare::ULt => Compare::ULe,
            Compare::ULe => Compare::ULt,
            Compare::FEq => Compare::FNe,
            Compare::FNe => Compare::FEq,
            Compare::FLt | Compare::FLe => return None,
        };
        Some(self.compare(opposite, op.rhs(), op.lhs()))
    }

    fn fold_float(&mut self, op: Binary, fast_math: FastMath, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if op.is_commutative() && self.func.bits(a).is_some() {
            return Some(self.value(OpKind::Binary(op, fast_math), &[b, a], ty));
        }
        let constant = self.func.as_float(b)?;
        let is_normal = |x: f64| if ty.lane() == Lane::F32 { (x as f32).is_normal() } else { x.is_normal() };
        let power_of_two = constant.to_bits() << 12 == 0;
        match op {
            Binary::FMul if constant == 1.0 => Some(a),
            Binary::FDiv if is_normal(1.0 / constant) && (power_of_two || fast_math.reciprocal) => {
                let reciprocal = self.float(ty, 1.0 / constant);
                Some(self.value(OpKind::Binary(Binary::FMul, fast_math), &[a, reciprocal], ty))
            }
            _ => None,
        }
    }

    fn cast_source(&self, value: Value) -> Option<(Cast, Value)> {
        let op = self.func.def_op(value)?;
        match op.kind {
            OpKind::Cast(cast) => Some((cast, op.operand())),
            _ => None,
        }
    }

    /// A float64 as a float32, if that loses nothing.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        match (self.cast_source(value), self.func.as_float(value)) {
            (Some((Cast::FloatResize, source)), _) if self.func.lane(source) == Lane::F32 => Some(source),
            (_, Some(constant)) if self.func.lane(value) == Lane::F64 && f64::from(constant as f32) == constant => {
                Some(self.float(self.ty(value).with_lane(Lane::F32), constant))
            }
            _ => None,
        }
    }

    /// An integer in the narrow type that `extended` came from, if it fits there.
    fn as_narrow(&mut self, value: Value, (cast, source): (Cast, Value)) -> Option<Value> {
        let lane = self.func.lane(source);
        match (self.cast_source(value), self.func.as_int(value)) {
            (Some((same, narrow)), _) if same == cast && self.func.lane(narrow) == lane => Some(narrow),
            (_, Some(c)) => {
                let bits = c as u64 & lane.mask();
                let widened = if cast == Cast::SignExtend { lane.sign_extend(bits) } else { bits as i64 };
                (widened == c).then(|| self.constant(self.ty(source), bits))
            }
            _ => None,
        }
    }

    fn fold_compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        use Compare::*;
        let ty = self.ty(a).with_lane(Lane::Bool);
        if self.func.lane(a).is_float() {
            // Scalars widen, but narrow comparisons fill more lanes.
            let (a, b) = (self.as_single(a)?, self.as_single(b)?);
            return Some(self.compare(op, a, b));
        }
        let range_a = self.range(a);
        let range_b = self.range(b);
        let signs_agree = matches!(op, Eq | Ne | SLt | SLe) || (range_a.0 >= 0 && range_b.0 >= 0);
        let answer = match op {
            _ if a == b => Some(matches!(op, Eq | SLe | ULe)),
            _ if !signs_agree => None,
            _ if range_a.1 < range_b.0 => Some(op != Eq),
            _ if range_a.0 > range_b.1 => Some(op == Ne),
            SLe | ULe if range_a.1 == range_b.0 => Some(true),
            SLt | ULt if range_a.0 == range_b.1 => Some(false),
            SLt | ULt if self.extent_of[a] == Some(b) => Some(true),
            _ => None,
        };
        if let Some(answer) = answer {
            return Some(self.constant(ty, answer.into()));
        }
        if self.func.lane(a) == Lane::Bool && matches!(op, Eq | Ne) {
            let differ = self.binary(Binary::Xor, a, b);
            return Some(if op == Ne { differ } else { self.not(differ) });
        }
        let extended = self.cast_source(a).or(self.cast_source(b))?;
        let narrow_op = match (extended.0, op) {
            (Cast::ZeroExtend, SLt) => ULt,
            (Cast::ZeroExtend, SLe) => ULe,
            (Cast::ZeroExtend | Cast::SignExtend, _) => op,
            _ => return None,
        };
        let (a, b) = (self.as_narrow(a, extended)?, self.as_narrow(b, extended)?);
        Some(self.compare(narrow_op, a, b))
    }

    fn fold_cast(&mut self, cast: Cast, x: Value, to: Ty) -> Option<Value> {
        use Cast::*;
        if self.ty(x) == to {
            return Some(x);
        }
        let lane = to.lane();
        match (cast, self.cast_source(x)) {
            (Truncate, Some((inner @ (SignExtend | ZeroExtend), source))) => {
                return Some(self.resize(source, lane, inner == SignExtend));
            }
            (SignExtend | ZeroExtend, Some((ZeroExtend, source))) => return Some(self.cast(ZeroExtend, source, lane)),
            (SignExtend, Some((SignExtend, source))) => return Some(self.cast(SignExtend, source, lane)),
            (Bits, Some((Bits, source))) if self.ty(source) == to => return Some(source),
            _ => {}
        }
        let (low, high) = self.range(x);
        match cast {
            SignedToFloat if let Some(whole) = self.unconverted(x, to) => Some(whole),
            // Most SIMD units convert only 32-bit signed integers.
            SignedToFloat | UnsignedToFloat if self.func.lane(x) == Lane::I64 => {
                let fits = high <= i32::MAX.into() && low >= if cast == SignedToFloat { i32::MIN.into() } else { 0 };
                if !fits {
                    return None;
                }
                let narrow = self.cast(Truncate, x, Lane::I32);
                Some(self.cast(SignedToFloat, narrow, lane))
            }
            FloatResize if lane == Lane::F32 => self.as_single(x).or_else(|| self.narrow_float_operation(x)),
            Truncate => self.narrow_integer_operation(x, lane),
            _ => None,
        }
    }

    /// `float(round(x))` needs no integer. Adding zero drops the sign of a zero, as the integer would have.
    fn unconverted(&mut self, integer: Value, to: Ty) -> Option<Value> {
        let (float, fits) = self.func.as_converted_float(integer).filter(|found| self.ty(found.0) == to)?;
        let OpKind::Unary(Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round) = self.func.def_op(float)?.kind
        else {
            return None;
        };
        let zero = self.float(to, 0.0);
        let whole = self.value(OpKind::Binary(Binary::FAdd, FastMath::default()), &[float, zero], to);
        let least = self.float(to, -(2f64.powi(self.func.lane(integer).bits() as i32 - 1)));
        Some(self.select(fits, whole, least))
    }

    /// One float64 operation on float32 values, rounded to float32, equals the float32 operation.
    fn narrow_float_operation(&mut self, value: Value) -> Option<Value> {
        use Binary::*;
        let Op { kind, args, .. } = self.func.def_op(value)?.clone();
        if !matches!(kind, OpKind::Binary(FAdd | FSub | FMul | FDiv | FMin | FMax, _) | OpKind::Unary(_)) {
            return None;
        }
        let args: Values = args.iter().map(|&arg| self.as_single(arg)).collect::<Option<_>>()?;
        Some(self.value(kind, &args, self.ty(args[0])))
    }

    /// The low bits of these operations depend only on their operands' low bits.
    fn narrow_integer_operation(&mut self, value: Value, lane: Lane) -> Option<Value> {
        let (op, a, b) = self.func.as_binary(value)?;
        self.comes_from_narrow(value, 4).then(|| {
            let (a, b) = (self.cast(Cast::Truncate, a, lane), self.cast(Cast::Truncate, b, lane));
            self.binary(op, a, b)
        })
    }

    fn comes_from_narrow(&self, value: Value, depth: u32) -> bool {
        use Binary::*;
        match (self.func.as_binary(value), self.cast_source(value)) {
            (Some((Add | Sub | Mul | And | Or | Xor, a, b)), _) => {
                depth > 0 && self.comes_from_narrow(a, depth - 1) && self.comes_from_narrow(b, depth - 1)
            }
            (_, Some((Cast::SignExtend | Cast::ZeroExtend, _))) => true,
            _ => self.func.bits(value).is_some(),
        }
    }

    fn fold_select(&mut self, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
        match self.func.as_bool(condition) {
            Some(holds) => return Some(if holds { then } else { otherwise }),
            None if then == otherwise => return Some(then),
            None => {}
        }
        if let Some((Binary::Xor, inverse, ones)) = self.func.as_binary(condition)
            && self.func.as_bool(ones) == Some(true)
        {
            return Some(self.select(inverse, otherwise, then));
        }
        if self.ty(then) == self.ty(condition) {
            let constant = |value| self.func.as_bool(value).or((value == condition).then_some(value == then));
            return match (constant(then), constant(otherwise)) {
                (Some(true), _) => Some(self.or(condition, otherwise)),
                (_, Some(false)) => Some(self.and(condition, then)),
                _ => None,
            };
        }
        if let Some(extremum) = self.fold_extremum(condition, then, otherwise) {
            return Some(extremum);
        }
        // `if condition: total += 1` counts, and counts get narrow lanes.
        let adds_one = |to: Value, from: Value| {
            self.split_constant(to).is_some_and(|(rest, c)| rest == from && self.func.as_int(c) == Some(1))
        };
        let (base, counted) = if self.ty(condition) != self.ty(then).with_lane(Lane::Bool) {
            return None;
        } else if adds_one(then, otherwise) {
            (otherwise, condition)
        } else if adds_one(otherwise, then) {
            (then, self.not(condition))
        } else {
            return None;
        };
        let count = self.cast(Cast::ZeroExtend, counted, self.func.lane(base));
        Some(self.add(base, count))
    }

    /// `if x > best: best = x` is `max(best, x)`, which is a reduction.
    fn fold_extremum(&mut self, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
        let test = self.func.def_op(condition)?;
        let (least, greatest) = match test.kind {
            OpKind::Compare(Compare::FLt) => (Binary::FMin, Binary::FMax),
            OpKind::Compare(Compare::SLt | Compare::SLe) => (Binary::SMin, Binary::SMax),
            OpKind::Compare(Compare::ULt | Compare::ULe) => (Binary::UMin, Binary::UMax),
            _ => return None,
        };
        let op = match test.args[..] {
            [low, high] if (low, high) == (then, otherwise) => least,
            [low, high] if (high, low) == (then, otherwise) => greatest,
            _ => return None,
        };
        Some(self.binary(op, otherwise, then))
    }

    fn fold_index(&mut self, wraps: bool, check: &Option<Arc<Site>>, index: Value, extent: Value) -> Option<Value> {
        let (low, high) = self.range(index);
        let in_range = low >= 0 && (high < self.range(extent).0 || self.extent_of[index] == Some(extent));
        if in_range || (check.is_none() && (low >= 0 || !wraps)) {
            return Some(index);
        }
        if wraps && high < 0 && (check.is_none() || low >= self.range(extent).0.saturating_neg()) {
            return Some(self.add(index, extent));
        }
        if wraps && low >= 0 {
            return Some(self.value(OpKind::Index { wraps: false, check: check.clone() }, &[index, extent], Ty::I64));
        }
        None
    }
}
