//! Divides by a number that a loop does not change, without the slow divider and with the very same result.
//!
//! With `r` the rounded reciprocal of `d`, and `q` the rounded `x * r`, the remainder `x - q * d` from one fused
//! operation and `q + remainder * r` from another give the correctly rounded `x / d`, if nothing overflows or
//! underflows (Brisebarre, Muller and Raina, IEEE Transactions on Computers 53(8), 2004).

use oxjit_ir::*;

/// `is_whole` says that the dividends were converted from integers, and so are in range.
pub fn divide(b: &mut Builder, dividends: Value, divisor: Value, is_whole: bool) -> Value {
    let ty = b.ty(dividends);
    let one = b.float_like(divisor, 1.0);
    let Ty::Vector(lane, lanes) = ty else { unreachable!("only vectors are divided in this way") };
    let exponent = if lane == Lane::F64 { 256 } else { 30 };

    let size = b.unary(Unary::FAbs, divisor);
    let [least, most] = [-exponent, exponent].map(|exponent| b.float_like(divisor, 2f64.powi(exponent)));
    let is_large_enough = b.compare(Compare::FLe, least, size);
    let is_small_enough = b.compare(Compare::FLe, size, most);
    let is_usable = b.and(is_large_enough, is_small_enough);
    // The reciprocal is taken before the loop, where it must raise no flag.
    let usable = b.select(is_usable, divisor, one);
    let reciprocal = b.binary(Binary::FDiv, one, usable);
    let negated = b.unary(Unary::FNeg, usable);
    let [reciprocal, negated, divisor] = [reciprocal, negated, divisor].map(|scalar| b.splat(scalar, lanes));

    let mut needs_divider = b.not(is_usable);
    if !is_whole {
        let extreme = is_extreme(b, dividends, 2 * exponent);
        let any = b.value(OpKind::Reduce(Binary::Or), &[extreme], Ty::BOOL);
        needs_divider = b.or(needs_divider, any);
    }
    let needs_divider = b.value(OpKind::Unlikely, &[needs_divider], Ty::BOOL);
    let done = b.open_scope();
    b.when(needs_divider, |b| {
        let quotient = b.binary(Binary::FDiv, dividends, divisor);
        b.jump(done, &[quotient]);
    });
    let estimate = b.binary(Binary::FMul, dividends, reciprocal);
    let remainder = b.value(OpKind::Fma, &[estimate, negated, dividends], ty);
    let corrected = b.value(OpKind::Fma, &[remainder, reciprocal, estimate], ty);
    // The correction may lose the sign of a zero.
    let quotient = b.binary(Binary::CopySign, corrected, estimate);
    b.jump(done, &[quotient]);
    b.close_scope().map_or(quotient, |results| results[0])
}

/// Whether each lane is beyond 2 to this power, or is below its reciprocal but not zero.
fn is_extreme(b: &mut Builder, x: Value, exponent: i32) -> Value {
    let size = b.unary(Unary::FAbs, x);
    let [zero, least, most] = [0.0, 2f64.powi(-exponent), 2f64.powi(exponent)].map(|limit| b.float_like(x, limit));
    let is_nonzero = b.compare(Compare::FLt, zero, size);
    let is_small = b.compare(Compare::FLt, size, least);
    let is_tiny = b.and(is_nonzero, is_small);
    let is_huge = b.compare(Compare::FLt, most, size);
    b.or(is_tiny, is_huge)
}
