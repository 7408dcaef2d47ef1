//! Operations on constants.

use crate::{Func, Lane, OpKind, Value, scalar};

/// The bits of the result, if the operands are all constants.
pub(super) fn evaluate(func: &Func, kind: &OpKind, args: &[Value], result: Lane) -> Option<u64> {
    if args.iter().any(|&arg| func.bits(arg).is_none()) {
        return None;
    }
    let &operand = args.first()?;
    let lane = func.lane(operand);
    let first = func.bits(operand)?;
    let last = func.bits(*args.last()?)?;
    match *kind {
        OpKind::Splat => Some(first),
        OpKind::Unary(op) => Some(scalar::unary(op, lane, first)),
        OpKind::Binary(op, _) => scalar::binary(op, lane, first, last),
        OpKind::Compare(op) => Some(scalar::compare(op, lane, first, last).into()),
        OpKind::Cast(op) if !result.is_pointer() => Some(scalar::cast(op, lane, result, first)),
        OpKind::Math(function) => Some(scalar::math(function, lane, [first, last], true)),
        _ => None,
    }
}
