//! Recognises the operations that [`Builder::integer_divmod`] makes of `//` and `%`.
//!
//! It matches the whole pattern: the guard against 0 and -1, the truncated division, and the step that rounds it down.
//! What it gives holds only for a positive divisor, which the caller must show. Left out: integers narrower than 64
//! bits.

use oxjit_ir::*;

/// If the divisor is positive, the quotient is rounded down and the remainder is not negative.
#[derive(Clone, Copy, PartialEq)]
pub struct Division {
    pub dividend: Value,
    pub divisor: Divisor,
    /// The divisor as a value, unless the division is done by shifting or masking.
    pub by: Option<Value>,
    pub gives_remainder: bool,
    /// Whether that holds only for a dividend that is not negative.
    pub is_unsigned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Divisor {
    Constant(i64),
    /// As the program gave it, before it was made safe to divide by.
    Value(Value),
}

fn made_by(func: &Func, value: Value, kind: OpKind) -> Option<&Op> {
    func.def_op(value).filter(|op| op.kind == kind)
}

/// The `x` of a test `x < 0`.
fn tested_negative(func: &Func, test: Value) -> Option<Value> {
    made_by(func, test, OpKind::Compare(Compare::SLt)).filter(|op| func.as_int(op.rhs()) == Some(0)).map(Op::lhs)
}

/// Whether a test holds only where `value` is 0 or -1.
fn tests_for_trap(func: &Func, test: Value, value: Value) -> bool {
    match func.as_binary(test) {
        Some((Binary::Or, one, other)) => tests_for_trap(func, one, value) && tests_for_trap(func, other, value),
        _ => made_by(func, test, OpKind::Compare(Compare::Eq))
            .is_some_and(|op| op.lhs() == value && matches!(func.as_int(op.rhs()), Some(0 | -1))),
    }
}

fn given_divisor(func: &Func, safe: Value) -> Value {
    let is_guard =
        |op: &&Op| func.as_int(op.arms()[0]) == Some(1) && tests_for_trap(func, op.condition(), op.arms()[1]);
    made_by(func, safe, OpKind::Select).filter(is_guard).map_or(safe, |op| op.arms()[1])
}

/// The operands of the truncated remainder whose sign a test asks for, as the divisor's sign orients it.
fn rounded_up(func: &Func, test: Value) -> Option<(Value, Value)> {
    let mut remainder = tested_negative(func, test)?;
    let mut oriented_by = None;
    if let Some(turn) = made_by(func, remainder, OpKind::Select) {
        let [negated, plain] = turn.arms();
        let (Binary::Sub, zero, same) = func.as_binary(negated)? else { return None };
        if func.as_int(zero) != Some(0) || same != plain {
            return None;
        }
        remainder = plain;
        oriented_by = Some(tested_negative(func, turn.condition())?);
    }
    let (Binary::SRem, dividend, safe) = func.as_binary(remainder)? else { return None };
    oriented_by.is_none_or(|given| given == given_divisor(func, safe)).then_some((dividend, safe))
}

pub fn as_division(func: &Func, value: Value) -> Option<Division> {
    let op = func.def_op(value).filter(|_| func.ty(value) == Ty::I64)?;
    let mut operand = None;
    let mut by = |safe: Value| {
        let given = *operand.insert(given_divisor(func, safe));
        func.as_int(given).map_or(Divisor::Value(given), Divisor::Constant)
    };
    let (dividend, divisor, gives_remainder, is_unsigned) = match op.kind {
        OpKind::Binary(shift @ (Binary::AShr | Binary::LShr), _) => {
            let count = func.as_int(op.rhs()).filter(|count| (0..62).contains(count))?;
            (op.lhs(), Divisor::Constant(1 << count), false, shift == Binary::LShr)
        }
        OpKind::Binary(Binary::And, _) => {
            let size = func.as_int(op.rhs())?.checked_add(1).filter(|&size| size > 0 && size.count_ones() == 1)?;
            (op.lhs(), Divisor::Constant(size), true, false)
        }
        OpKind::Binary(kind @ (Binary::UDiv | Binary::URem), _) => (op.lhs(), by(op.rhs()), kind == Binary::URem, true),
        OpKind::Select if let Some((dividend, safe)) = rounded_up(func, op.condition()) => {
            let [adjusted, truncated] = op.arms();
            let (Binary::Add, same, adjustment) = func.as_binary(adjusted)? else { return None };
            let (kind, x, y) = func.as_binary(truncated)?;
            let is_floor = match kind {
                Binary::SRem => adjustment == safe,
                Binary::SDiv => func.as_int(adjustment) == Some(-1),
                _ => false,
            };
            if !is_floor || same != truncated || (x, y) != (dividend, safe) {
                return None;
            }
            (dividend, by(safe), kind == Binary::SRem, false)
        }
        OpKind::Select => {
            let inner = as_division(func, op.arms()[1])?;
            let Divisor::Value(given) = inner.divisor else { return None };
            return tests_for_trap(func, op.condition(), given).then_some(inner);
        }
        _ => return None,
    };
    Some(Division { dividend, divisor, by: operand, gives_remainder, is_unsigned })
}
