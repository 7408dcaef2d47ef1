//! The functions that the host takes from the C library, for a GPU, which has none.

use crate::lower::elementary;
use oxjit_ir::{Binary::*, *};
use std::f64::consts::PI;

/// From here on, Stirling's series is good to the last bit.
const STIRLING_FROM: f64 = 12.0;
/// B(2n) / (2n (2n - 1)), for the Bernoulli numbers B.
const STIRLING: [f64; 7] =
    [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0, 1.0 / 156.0];

pub fn expand(b: &mut Builder, function: Math, args: &[Value]) -> Value {
    if let (Math::Nextafter, &[x, towards]) = (function, args) {
        return next_after(b, x, towards);
    }
    let wide: Values = args.iter().map(|&arg| b.cast(Cast::FloatResize, arg, Lane::F64)).collect();
    let result = match function {
        Math::Fmod => remainder(b, wide[0], wide[1]),
        Math::Gamma | Math::Lgamma => gamma(b, wide[0], function == Math::Lgamma),
        _ => unreachable!("{function:?} has no form for a GPU"),
    };
    b.cast(Cast::FloatResize, result, b.func.lane(args[0]))
}

fn with(b: &mut Builder, op: Binary, x: Value, constant: f64) -> Value {
    let constant = b.float_like(x, constant);
    b.binary(op, x, constant)
}

fn call(b: &mut Builder, function: Math, args: &[Value]) -> Value {
    elementary::whole(b, function, args).expect("one of our own functions")
}

/// Repeats `step` on the values while `goes_on` holds for them.
fn repeat_while(
    b: &mut Builder,
    inits: &[Value],
    goes_on: impl FnOnce(&mut Builder, &[Value]) -> Value,
    step: impl FnOnce(&mut Builder, &[Value]) -> Values,
) -> Values {
    let done = b.open_scope();
    let (again, _, carried) = b.open_loop(&[], &b.types(inits));
    let goes_on = goes_on(b, &carried);
    let stops = b.not(goes_on);
    b.jump_if(stops, done, &carried);
    let next = step(b, &carried);
    b.jump(again, &next);
    b.close_loop(inits);
    b.close_scope().unwrap_or_else(|| inits.into())
}

fn next_after(b: &mut Builder, x: Value, towards: Value) -> Value {
    let float = b.func.lane(x);
    let zero = b.float_like(x, 0.0);
    let bits = b.integer_bits(x);
    let rises = b.compare(Compare::FLt, x, towards);
    let is_negative = b.compare(Compare::FLt, x, zero);
    let grows = b.binary(Xor, rises, is_negative);
    let [up, down] = [1, -1].map(|step| b.binary_int(Add, bits, step));
    let moved = b.select(grows, up, down);
    let one = b.int_like(bits, 1);
    let [moved, least] = [moved, one].map(|bits| b.cast(Cast::Bits, bits, float));
    let is_zero = b.compare(Compare::FEq, x, zero);
    let least = b.binary(CopySign, least, towards);
    let next = b.select(is_zero, least, moved);
    let falls = b.compare(Compare::FLt, towards, x);
    let differs = b.or(rises, falls);
    let is_nan = b.compare(Compare::FNe, x, x);
    let otherwise = b.select(is_nan, x, towards);
    b.select(differs, next, otherwise)
}

/// Takes away whole multiples of the divisor, each so few that a fused multiply-add leaves the exact rest.
fn remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    let [size, divisor] = [x, y].map(|each| b.unary(Unary::FAbs, each));
    let infinity = b.float_like(x, f64::INFINITY);
    let zero = b.float_like(x, 0.0);
    let nan = b.float_like(x, f64::NAN);
    let is_finite = b.compare(Compare::FLt, size, infinity);
    let is_positive = b.compare(Compare::FLt, zero, divisor);
    let is_defined = b.and(is_finite, is_positive);
    let start = b.select(is_defined, size, nan);
    let step = |b: &mut Builder, rest: &[Value]| {
        let least = with(b, FMul, rest[0], 2f64.powi(-50));
        let is_small = |b: &mut Builder, part: &[Value]| b.compare(Compare::FLt, part[0], least);
        let part =
            repeat_while(b, &[divisor], is_small, |b, part| [with(b, FMul, part[0], 2f64.powi(49))][..].into())[0];
        let ratio = b.binary(FDiv, rest[0], part);
        let times = b.unary(Unary::Trunc, ratio);
        let negated = b.unary(Unary::FNeg, times);
        let left = b.value(OpKind::Fma, &[negated, part, rest[0]], Ty::F64);
        let overshot = b.compare(Compare::FLt, left, zero);
        let restored = b.binary(FAdd, left, part);
        [b.select(overshot, restored, left)][..].into()
    };
    let rest = repeat_while(b, &[start], |b, rest| b.compare(Compare::FLe, divisor, rest[0]), step)[0];
    b.binary(CopySign, rest, x)
}

/// Reflects a negative argument, and raises a small one by the recurrence until Stirling's series holds.
fn gamma(b: &mut Builder, x: Value, logarithm: bool) -> Value {
    let [zero, one, from, pi, infinity] = [0.0, 1.0, STIRLING_FROM, PI, f64::INFINITY].map(|c| b.float_like(x, c));
    let size = b.unary(Unary::FAbs, x);
    let is_negative = b.compare(Compare::FLt, x, zero);
    let is_small = |b: &mut Builder, carried: &[Value]| b.compare(Compare::FLt, carried[0], from);
    let step = |b: &mut Builder, now: &[Value]| [with(b, FAdd, now[0], 1.0), b.binary(FMul, now[0], now[1])][..].into();
    let raised = repeat_while(b, &[size, one], is_small, step);
    let z = raised[0];
    let product = raised[1];
    let inverse = b.binary(FDiv, one, raised[0]);
    let square = b.binary(FMul, inverse, inverse);
    let series = STIRLING.iter().rev().fold(zero, |sum, &coefficient| {
        let scaled = b.binary(FMul, sum, square);
        with(b, FAdd, scaled, coefficient)
    });
    let series = b.binary(FMul, series, inverse);
    let exponent = with(b, FSub, z, 0.5);

    // Γ(x) Γ(-x) = -π / (x sin πx), with the sine's argument reduced exactly.
    let nearest = b.unary(Unary::Round, x);
    let fraction = b.binary(FSub, x, nearest);
    let half = with(b, FMul, nearest, 0.5);
    let angle = b.binary(FMul, fraction, pi);
    let floor = b.unary(Unary::Floor, half);
    let sine = call(b, Math::Sin, &[angle]);
    let is_even = b.compare(Compare::FEq, half, floor);
    let opposite = b.unary(Unary::FNeg, sine);
    let sine = b.select(is_even, sine, opposite);
    let scaled = b.binary(FMul, sine, size);
    let is_infinite = b.compare(Compare::FEq, size, infinity);
    let reflection = b.binary(FDiv, pi, scaled);

    if logarithm {
        let magnitude = b.unary(Unary::FAbs, reflection);
        let [log, log_product, log_reflection] = [z, product, magnitude].map(|each| call(b, Math::Log, &[each]));
        let lowered = with(b, FSub, log, 1.0);
        let constant = with(b, FAdd, series, (2.0 * PI).ln() / 2.0 - 0.5);
        let main = b.binary(FMul, exponent, lowered);
        let rest = b.binary(FSub, constant, log_product);
        let positive = b.binary(FAdd, main, rest);
        let reflected = b.binary(FSub, log_reflection, positive);
        let result = b.select(is_negative, reflected, positive);
        let two = b.float_like(x, 2.0);
        let result = b.select(is_infinite, infinity, result);
        let [is_one, is_two] = [one, two].map(|root| b.compare(Compare::FEq, x, root));
        let is_root = b.or(is_one, is_two);
        return b.select(is_root, zero, result);
    }
    // The power is taken in two halves, since it overflows before the result does.
    let capped = with(b, FMin, z, 200.0);
    let exponent = with(b, FMin, exponent, 199.5);
    let exponent = with(b, FMul, exponent, 0.5);
    let negated = b.unary(Unary::FNeg, capped);
    let root = call(b, Math::Pow, &[capped, exponent]);
    let decay = call(b, Math::Exp, &[negated]);
    let growth = call(b, Math::Exp, &[series]);
    let start = with(b, FMul, growth, (2.0 * PI).sqrt());
    let whole = [decay, root, root].into_iter().fold(start, |all, factor| b.binary(FMul, all, factor));
    let positive = b.binary(FDiv, whole, product);
    let is_whole = b.compare(Compare::FEq, fraction, zero);
    let rounded = b.unary(Unary::Round, positive);
    let reflected = b.binary(FDiv, reflection, positive);
    let nan = b.float_like(x, f64::NAN);
    let negative = b.select(is_whole, nan, reflected);
    let positive = b.select(is_whole, rounded, positive);
    let positive = b.binary(CopySign, positive, x);
    b.select(is_negative, negative, positive)
}
