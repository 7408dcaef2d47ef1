//! A point's facts as linear constraints.

use super::{Bound, Point, unclamped};
use crate::analysis::{Divisor, Linear, System, as_division};
use oxjit_ir::*;

/// A value's definition is followed no deeper than this.
const MAX_DEPTH: u32 = 10;
/// Facts about further unknowns are left out.
const MAX_UNKNOWNS: usize = 24;
const MAX_FACTOR: i64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    Value(Value),
    /// This value divided by a positive constant, rounded down.
    Quotient(Value, i64),
}

impl Unknown {
    /// The value that decides it.
    pub fn value(self) -> Value {
        let (Unknown::Value(value) | Unknown::Quotient(value, _)) = self;
        value
    }
}

type Sum = Linear<Unknown>;

impl Point<'_> {
    /// A value as a sum that equals it in whole numbers.
    pub fn sum(&self, value: Value) -> Sum {
        self.sum_within(value, MAX_DEPTH)
    }

    fn sum_within(&self, value: Value, depth: u32) -> Sum {
        let value = self.canonical(value);
        if let Some(known) = self.func.as_int(value) {
            return Sum::constant(known.into());
        }
        let expanded = depth.checked_sub(1).and_then(|depth| self.expand(value, depth));
        expanded.unwrap_or_else(|| Sum::term(Unknown::Value(value)))
    }

    fn expand(&self, value: Value, depth: u32) -> Option<Sum> {
        let sum = |value| self.sum_within(value, depth);
        if let Some(division) = as_division(self.func, value)
            && let Divisor::Constant(divisor @ 1..=MAX_FACTOR) = division.divisor
            && (!division.is_unsigned || self.dividend_interval(division).0 >= 0)
        {
            let quotient = Sum::term(Unknown::Quotient(self.canonical(division.dividend), divisor));
            let remainder = || sum(division.dividend).plus(-i128::from(divisor), &quotient);
            return Some(if division.gives_remainder { remainder() } else { quotient });
        }
        let op = self.func.def_op(value)?;
        match op.kind {
            OpKind::Binary(binary, _) => {
                self.exact(binary, op.lhs(), op.rhs())?;
                if binary != Binary::Mul {
                    return Some(sum(op.lhs()).plus(if binary == Binary::Add { 1 } else { -1 }, &sum(op.rhs())));
                }
                let factor = self.func.as_int(op.rhs()).filter(|factor| factor.unsigned_abs() <= MAX_FACTOR as u64)?;
                let product = Sum::constant(0).plus(factor.into(), &sum(op.lhs()));
                product.terms.iter().all(|term| term.1.abs() <= MAX_FACTOR.into()).then_some(product)
            }
            OpKind::Select => self.chosen(op).map(sum),
            OpKind::Index { wraps, .. } => {
                let (least, greatest) = self.interval(op.position());
                if least >= 0 || !wraps {
                    return Some(sum(op.position()));
                }
                (greatest < 0).then(|| sum(op.position()).plus(1, &sum(op.axis_extent())))
            }
            _ => None,
        }
    }

    /// For `max(high, low) - low`, the sum `high - low`.
    fn distance(&self, count: Value) -> Option<Sum> {
        let sum = self.sum(count);
        sum.terms.iter().find_map(|&(unknown, factor)| {
            let (Unknown::Value(greater), 1) = (unknown, factor) else { return None };
            let (Binary::SMax, x, y) = self.func.as_binary(greater)? else { return None };
            let rest = sum.clone().plus(-1, &Sum::term(unknown));
            let is_low = |low| rest.clone().plus(1, &self.sum(low)).as_constant() == Some(0);
            [(x, y), (y, x)].into_iter().find(|pair| is_low(pair.1)).map(|pair| rest.clone().plus(1, &self.sum(pair.0)))
        })
    }

    pub(super) fn is_distance(&self, count: Value) -> bool {
        self.distance(count).is_some()
    }

    /// What an index that counts up to this extent stays below.
    pub fn limit(&self, extent: Value) -> Sum {
        let count = unclamped(self.func, self.canonical(extent));
        let is_plain = || {
            self.interval(count).0 >= 0
                || matches!(self.func.as_binary(extent), Some((Binary::SMax, x, _)) if x == count)
        };
        self.distance(count).unwrap_or_else(|| self.sum(if is_plain() { count } else { extent }))
    }

    /// The facts that bear on these sums.
    pub fn system(&self, about: &[Sum]) -> System<Unknown> {
        let bound = |bound| if let Bound::Value(value) = bound { self.sum(value) } else { Sum::constant(0) };
        let mut unused: Vec<Sum> = Vec::new();
        for difference in &self.differences {
            unused.push(bound(difference.high).plus(-1, &bound(difference.low)).shifted(-i128::from(difference.gap)));
        }
        for &(value, limit) in self.below.iter().filter(|pair| self.interval(pair.1).0 >= 0) {
            unused.extend([self.sum(value), self.sum(limit).plus(-1, &self.sum(value)).shifted(-1)]);
        }
        for &(value, _) in &self.unequal {
            unused.extend(self.within_interval(value));
        }
        let mut inequalities = Vec::new();
        let mut unknowns = Vec::new();
        mention(&mut unknowns, about);
        let mut next = 0;
        while let Some(&unknown) = unknowns.get(next).filter(|_| next < MAX_UNKNOWNS) {
            let first = inequalities.len();
            inequalities.extend(unused.extract_if(.., |sum| sum.factor(unknown) != 0));
            self.define(unknown, &mut inequalities);
            mention(&mut unknowns, &inequalities[first..]);
            next += 1;
        }
        // Opposite inequalities are an equality, which keeps more of what is known of integers.
        let has_opposite =
            |sum: &&Sum| inequalities.iter().any(|other| other.clone().plus(1, sum).as_constant() == Some(0));
        System { equalities: inequalities.iter().filter(has_opposite).cloned().collect(), inequalities }
    }

    /// Bounds that are far away say nothing that the elimination could use.
    fn within_interval(&self, value: Value) -> impl Iterator<Item = Sum> {
        let (least, greatest) = self.interval(value);
        let ends = [(1, least), (-1, greatest)].into_iter().filter(|end| end.1.abs() <= MAX_FACTOR.into());
        ends.map(move |(sign, end)| Sum::constant(-sign * end).plus(sign, &self.sum(value)))
    }

    /// Adds what follows from how an unknown was made.
    fn define(&self, unknown: Unknown, facts: &mut Vec<Sum>) {
        let own = Sum::term(unknown);
        let value = match unknown {
            Unknown::Value(value) => value,
            Unknown::Quotient(dividend, divisor) => {
                let remainder = self.sum(dividend).plus(-i128::from(divisor), &own);
                facts.push(Sum::constant(i128::from(divisor) - 1).plus(-1, &remainder));
                return facts.push(remainder);
            }
        };
        facts.extend(self.within_interval(value));
        let at_most = |limit: Sum| limit.plus(-1, &own);
        if let Some(extent) = self.extent_over(value) {
            return facts.push(at_most(self.limit(extent).shifted(-1)));
        }
        if let Some(division) = as_division(self.func, value)
            && let Divisor::Value(divisor) = division.divisor
            && division.gives_remainder
            && self.interval(divisor).0 > 0
        {
            return facts.push(at_most(self.sum(divisor).shifted(-1)));
        }
        let Some(op) = self.func.def_op(value) else { return };
        match op.kind {
            OpKind::Index { check: Some(_), .. } => facts.push(at_most(self.sum(op.axis_extent()).shifted(-1))),
            OpKind::Binary(Binary::SMin, _) => facts.extend(op.args.iter().map(|&arg| at_most(self.sum(arg)))),
            OpKind::Binary(Binary::SMax, _) => {
                facts.extend(op.args.iter().map(|&arg| own.clone().plus(-1, &self.sum(arg))))
            }
            _ => {}
        }
    }

    /// A sum that an unknown is never below, or never above, made of what the unknown is made from.
    pub fn end_of(&self, unknown: Unknown, is_upper: bool) -> Option<Sum> {
        let Unknown::Value(value) = unknown else { return None };
        if let Some(extent) = self.extent_over(value).filter(|_| is_upper) {
            return Some(self.limit(extent).shifted(-1));
        }
        let (least, greatest) = self.interval(value);
        Some(if is_upper { greatest } else { least }).filter(|end| end.abs() <= MAX_FACTOR.into()).map(Sum::constant)
    }

    /// Whether a sum cannot be negative here.
    pub fn proves_non_negative(&self, sum: Sum) -> bool {
        let mut system = self.system(std::slice::from_ref(&sum));
        system.inequalities.push(Sum::constant(-1).plus(-1, &sum));
        !system.may_hold()
    }

    pub fn is_non_negative(&self, value: Value) -> bool {
        self.interval(value).0 >= 0 || self.proves_non_negative(self.sum(value))
    }

    pub fn is_less(&self, low: Value, high: Value) -> bool {
        self.proves_non_negative(self.sum(high).plus(-1, &self.sum(low)).shifted(-1))
    }
}

fn mention(unknowns: &mut Vec<Unknown>, sums: &[Sum]) {
    for &(unknown, _) in sums.iter().flat_map(|sum| &sum.terms) {
        if !unknowns.contains(&unknown) {
            unknowns.push(unknown);
        }
    }
}
