//! The least and the greatest that a value can be at a point.

use super::{Bound, MAX_EXTENT, MODEST, Point};
use crate::analysis::{Division, Divisor, as_division, list_field};
use oxjit_ir::*;

pub type Interval = (i128, i128);

pub const ANY: Interval = (i64::MIN as i128, i64::MAX as i128);
/// Only so many values are looked at for one point.
const MAX_VALUES: usize = 200;

fn meet(a: Interval, b: Interval) -> Interval {
    (a.0.max(b.0), a.1.min(b.1))
}

impl Point<'_> {
    pub fn interval(&self, value: Value) -> Interval {
        let value = self.canonical(value);
        if let Some(known) = self.func.as_int(value) {
            return (known.into(), known.into());
        }
        if self.is_basic.get() {
            return self.basic_interval(value);
        } else if let Some(&known) = self.intervals.borrow().get(&value) {
            return known;
        }
        self.is_basic.set(true);
        let mut found = self.basic_interval(value);
        self.is_basic.set(false);
        if self.intervals.borrow().len() > MAX_VALUES {
            return found;
        }
        // Facts may lead back to this value, and then see what is known of it so far.
        self.intervals.borrow_mut().insert(value, found);
        found = meet(found, self.by_definition(value).unwrap_or(ANY));
        self.intervals.borrow_mut().insert(value, found);
        found = self.narrowed(value, found);
        self.intervals.borrow_mut().insert(value, found);
        found
    }

    /// Definitions have no cycles, so this does not depend on which value is asked about first.
    fn basic_interval(&self, value: Value) -> Interval {
        if let Some(&known) = self.basic_intervals.borrow().get(&value) {
            return known;
        }
        let stated = self.stated(value);
        if self.basic_intervals.borrow().len() > MAX_VALUES {
            return stated;
        }
        self.basic_intervals.borrow_mut().insert(value, stated);
        let found = meet(stated, self.by_definition(value).unwrap_or(ANY));
        self.basic_intervals.borrow_mut().insert(value, found);
        found
    }

    /// What needs no other value's interval.
    fn stated(&self, value: Value) -> Interval {
        let mut found = ANY;
        if self.given.modest.contains(&value) {
            found = (-i128::from(MODEST), MODEST.into());
        }
        if self.extents.contains(&value) {
            found = meet(found, (0, MAX_EXTENT));
        }
        for difference in &self.differences {
            let gap = i128::from(difference.gap);
            let reach = |other| if other == Bound::Zero { (0, 0) } else { ANY };
            if difference.high == Bound::Value(value) {
                found.0 = found.0.max(reach(difference.low).0 + gap);
            } else if difference.low == Bound::Value(value) {
                found.1 = found.1.min(reach(difference.high).1 - gap);
            }
        }
        found
    }

    fn narrowed(&self, value: Value, mut found: Interval) -> Interval {
        for difference in &self.differences {
            let (Bound::Value(low), Bound::Value(high)) = (difference.low, difference.high) else { continue };
            if high == value {
                found.0 = found.0.max(self.interval(low).0 + i128::from(difference.gap));
            } else if low == value {
                found.1 = found.1.min(self.interval(high).1 - i128::from(difference.gap));
            }
        }
        for &(_, limit) in self.below.iter().filter(|pair| pair.0 == value) {
            let limit = self.interval(limit);
            if limit.0 >= 0 {
                found = meet(found, (0, limit.1 - 1));
            }
        }
        for &(_, other) in self.unequal.iter().filter(|pair| pair.0 == value) {
            let excluded = self.func.as_int(other).map(i128::from);
            found.0 += i128::from(excluded == Some(found.0));
            found.1 -= i128::from(excluded == Some(found.1));
        }
        found
    }

    /// Of a sum, a difference or a product, if it cannot overflow.
    pub(super) fn exact(&self, op: Binary, x: Value, y: Value) -> Option<Interval> {
        let (x, y) = (self.interval(x), self.interval(y));
        let found = match op {
            Binary::Add => (x.0 + y.0, x.1 + y.1),
            Binary::Sub => (x.0 - y.1, x.1 - y.0),
            Binary::Mul => {
                let corners = [x.0 * y.0, x.0 * y.1, x.1 * y.0, x.1 * y.1];
                (corners.into_iter().min()?, corners.into_iter().max()?)
            }
            _ => return None,
        };
        (meet(found, ANY) == found).then_some(found)
    }

    /// A range's length is an unsigned quotient of a difference, whose sign takes a proof.
    pub(super) fn dividend_interval(&self, division: Division) -> Interval {
        let (least, greatest) = self.interval(division.dividend);
        if least >= 0 || !division.is_unsigned || self.is_basic.get() || self.is_proving.replace(true) {
            return (least, greatest);
        }
        // What the proof finds on its way lacks this bound, and so is not kept.
        let known = self.intervals.borrow().clone();
        let is_natural = self.is_non_negative(division.dividend);
        self.intervals.replace(known);
        self.is_proving.set(false);
        (if is_natural { 0 } else { least }, greatest)
    }

    fn divisor_interval(&self, divisor: Divisor) -> Interval {
        match divisor {
            Divisor::Constant(known) => (known.into(), known.into()),
            Divisor::Value(value) => self.interval(value),
        }
    }

    fn by_definition(&self, value: Value) -> Option<Interval> {
        if let Some(extent) = self.extent_over(value) {
            return Some((0, self.interval(extent).1 - 1));
        }
        if let Some(division) = as_division(self.func, value) {
            let dividend = self.dividend_interval(division);
            let divisor = self.divisor_interval(division.divisor);
            if divisor.0 > 0 && division.gives_remainder {
                return Some((0, divisor.1 - 1));
            } else if divisor.0 > 0 && (dividend.0 >= 0 || !division.is_unsigned) {
                let least = dividend.0.div_euclid(divisor.0).min(dividend.0.div_euclid(divisor.1));
                return Some((least, dividend.1.div_euclid(divisor.0).max(0)));
            }
        }
        let op = self.func.def_op(value)?;
        match op.kind {
            OpKind::Binary(binary, _) => self.of_binary(binary, op.lhs(), op.rhs()),
            OpKind::Select => {
                let [x, y] = self.chosen(op).map_or(op.arms(), |arm| [arm; 2]).map(|arm| self.interval(arm));
                Some((x.0.min(y.0), x.1.max(y.1)))
            }
            OpKind::Index { wraps, ref check } => {
                let position = self.interval(op.position());
                let extent = self.interval(op.axis_extent()).1.clamp(0, MAX_EXTENT);
                let wrapped = if wraps && position.0 < 0 { (position.0, position.1.max(extent - 1)) } else { position };
                Some(if check.is_some() { meet(wrapped, (0, extent - 1)) } else { wrapped })
            }
            OpKind::Cast(Cast::ZeroExtend) => Some((0, self.func.lane(op.operand()).mask().into())),
            OpKind::Cast(Cast::SignExtend) => {
                let greatest = i128::from(self.func.lane(op.operand()).mask() >> 1);
                Some((-greatest - 1, greatest))
            }
            OpKind::Field(field) if field < 2 + self.func.array_ty(op.array()).ndim => Some((0, MAX_EXTENT)),
            OpKind::Read if list_field(self.func, op, abi::LIST_LENGTH).is_some() => Some((0, MAX_EXTENT)),
            OpKind::Device(Device::Register(register)) => Some((register.range().0.into(), register.range().1.into())),
            _ if op.calls(&routines::GET_THREAD_ID) => Some((0, i32::MAX.into())),
            _ => None,
        }
    }

    fn of_binary(&self, op: Binary, lhs: Value, rhs: Value) -> Option<Interval> {
        if matches!(op, Binary::Add | Binary::Sub | Binary::Mul) {
            return self.exact(op, lhs, rhs);
        }
        let (x, y) = (self.interval(lhs), self.interval(rhs));
        match op {
            Binary::SMin => Some((x.0.min(y.0), x.1.min(y.1))),
            Binary::SMax => Some((x.0.max(y.0), x.1.max(y.1))),
            Binary::UMin if x.0 >= 0 && y.0 >= 0 => Some((x.0.min(y.0), x.1.min(y.1))),
            Binary::UMin if y.1 == ANY.1 && y.0 == y.1 && self.is_distance(lhs) => Some((0, x.1)),
            Binary::UMin | Binary::And if y.0 >= 0 => Some((0, y.1)),
            _ => None,
        }
    }
}
