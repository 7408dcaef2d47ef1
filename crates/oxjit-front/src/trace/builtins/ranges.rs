//! `range`. Its items are int64s, unless they may pass 2**63 because its bounds are uint64s.

use crate::Group;
use crate::trace::{Traced, Tracer};
use crate::value::Val;
use oxjit_ir::numeric::Scalar;
use oxjit_ir::{Binary, Compare, DType, Kind, Site, Value};

/// From a start and by a step below this, no loop lives to reach 2**63.
const MAX_SMALL: i128 = 1 << 16;

fn scalars(bounds: &[Val]) -> [Scalar; 3] {
    std::array::from_fn(|at| match bounds[at] {
        Val::Scalar(bound) => bound,
        ref other => Scalar::int(other.leaves()[0]),
    })
}

impl Tracer<'_> {
    pub fn range(&mut self, args: &[Val], parallel: bool) -> Traced {
        let mut bounds = Vec::new();
        for arg in args {
            bounds.push(match *arg {
                // Numba truncates a float here, and programs rely on it.
                Val::Scalar(x) if x.kind() == Kind::Float => Scalar::int(self.b.convert(x, DType::Int64).re),
                Val::Scalar(x) if x.dtype == DType::UInt64 && !self.b.is_nonnegative(x.re) => x.weak_if(true),
                _ => Scalar::int(self.integer(arg, "a bound of `range`")?),
            });
        }
        if bounds.len() == 1 {
            bounds.insert(0, Scalar::int(self.b.int(0)));
        }
        bounds.resize(3, Scalar::int(self.b.int(1)));
        let moves = self.b.compare_int(Compare::Ne, bounds[2].re, 0);
        self.b.check(moves, Site::plain("ValueError", "range() arg 3 must not be zero"), &[]);
        Ok(Val::Group(Group::Range { parallel }, bounds.into_iter().map(Val::Scalar).collect()))
    }

    fn is_constant_in(&self, bound: Scalar, wanted: impl std::ops::RangeBounds<i128>) -> bool {
        self.b.known_integer(bound).is_some_and(|bound| wanted.contains(&bound))
    }

    fn counts_from_small(&self, [start, _, step]: [Scalar; 3]) -> bool {
        self.is_constant_in(start, 0..MAX_SMALL) && self.is_constant_in(step, 1..MAX_SMALL)
    }

    /// Whether the items may be too large for an int64, and cannot be negative.
    fn has_unsigned_items(&self, bounds @ [start, stop, step]: [Scalar; 3]) -> bool {
        let is_unsigned = |bound: Scalar| bound.dtype == DType::UInt64;
        if is_unsigned(start) {
            is_unsigned(stop) || is_unsigned(step) || self.is_constant_in(stop, 0..) || self.is_constant_in(step, 1..)
        } else {
            is_unsigned(stop) && self.is_constant_in(start, 0..) && !self.counts_from_small(bounds)
        }
    }

    pub fn range_length(&mut self, bounds: &[Val]) -> Value {
        let bounds @ [start, stop, step] = scalars(bounds);
        self.require_int64(step);
        if self.has_unsigned_items(bounds) {
            let stop = self.unsigned_stop(start.re, stop);
            // Flipping the top bit puts unsigned numbers in signed order.
            let [start, stop] = [start.re, stop].map(|bound| self.b.binary_int(Binary::Xor, bound, i64::MIN));
            return self.b.range_length(start, stop, step.re);
        }
        if stop.dtype == DType::UInt64 && self.counts_from_small(bounds) {
            let stop = self.b.binary_int(Binary::UMin, stop.re, i64::MAX);
            return self.b.range_length(start.re, stop, step.re);
        }
        self.require_int64(start);
        self.require_int64(stop);
        self.b.range_length(start.re, stop.re, step.re)
    }

    /// In `range(u, u + 4)` the sum is an int64, which may have wrapped. Any other negative stop leaves no items.
    fn unsigned_stop(&mut self, start: Value, stop: Scalar) -> Value {
        if stop.dtype == DType::UInt64 {
            return stop.re;
        }
        let clamped = self.b.binary_int(Binary::SMax, stop.re, 0);
        if self.b.known_integer(stop).is_some() {
            return clamped;
        }
        let distance = self.b.sub(stop.re, start);
        let is_just_ahead = self.b.compare_int(Compare::ULt, distance, 1 << 62);
        self.b.select(is_just_ahead, stop.re, clamped)
    }

    fn require_int64(&mut self, bound: Scalar) {
        if bound.dtype == DType::UInt64 {
            let fits = self.b.compare_int(Compare::ULe, bound.re, i64::MAX);
            let message = "a range can pass 2**63 only if its start and stop are unsigned and its step is smaller";
            self.b.check(fits, Site::plain("OverflowError", message), &[]);
        }
    }

    pub fn range_item(&mut self, bounds: &[Val], at: Value) -> Val {
        let bounds @ [start, _, step] = scalars(bounds);
        let dtype = if self.has_unsigned_items(bounds) { DType::UInt64 } else { DType::Int64 };
        let along = self.b.mul(at, step.re);
        Val::Scalar(Scalar::new(dtype, self.b.add(along, start.re)).weak_if(true))
    }
}
