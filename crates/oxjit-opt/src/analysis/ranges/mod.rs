//! What is known of the 64-bit integers at a place in a function.
//!
//! The facts come from the IR alone: the branches taken to get there, the checks passed on the way, the extents of
//! the loops around, and variables that only rise or only fall. Each is a difference constraint on the values as the
//! machine has them, so none can be spoilt by overflow. A sum is read as arithmetic only where intervals show that it
//! does not wrap.
//!
//! Left out: what is known only on some of the paths into a join, narrow integers, and the contents of memory.

mod carried;
mod interval;
mod system;

pub use system::Unknown;

use super::region_owners;
use interval::Interval;
use oxjit_ir::*;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};

/// Older facts than these are forgotten, which keeps the work for each place bounded.
const MAX_FACTS: usize = 48;
/// No address space holds a longer axis.
const MAX_EXTENT: i128 = 1 << 60;
/// The greatest size of a value that is given as modest.
pub const MODEST: i64 = 1 << 44;

#[derive(Clone, Copy)]
enum Fact {
    Condition(Value, bool),
    /// An `Index` was in range.
    Passed(OpId),
    /// Control is in the body of this loop.
    Inside(OpId),
}

/// `low + gap <= high`, in whole numbers.
#[derive(Clone, Copy, PartialEq)]
struct Difference {
    low: Bound,
    high: Bound,
    gap: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Zero,
    Value(Value),
}

/// What a caller has shown by other means, or will test at run time.
#[derive(Clone, Default)]
pub struct Given<'a> {
    /// For a value, an earlier one that always equals it.
    pub equals: Option<&'a FxHashMap<Value, Value>>,
    /// No larger than [`MODEST`], whatever their sign.
    pub modest: Vec<Value>,
    pub non_negative: Vec<Value>,
}

pub struct Ranges<'a> {
    func: &'a Func,
    pub owners: SecondaryMap<RegionId, Option<OpId>>,
    /// Each fact, with the number of the one before it. They count from 1.
    facts: Vec<(Fact, u32)>,
    before: SecondaryMap<OpId, u32>,
    at_end: SecondaryMap<RegionId, u32>,
    /// What holds of the variables of each loop that has been asked about.
    invariants: RefCell<FxHashMap<OpId, Vec<Difference>>>,
}

/// The facts at one place.
pub struct Point<'a> {
    ranges: &'a Ranges<'a>,
    func: &'a Func,
    given: &'a Given<'a>,
    differences: Vec<Difference>,
    unequal: Vec<(Value, Value)>,
    /// The first is less than the second as an unsigned number.
    below: Vec<(Value, Value)>,
    conditions: Vec<(Value, bool)>,
    extents: Vec<Value>,
    intervals: RefCell<FxHashMap<Value, Interval>>,
    /// Those that follow from definitions alone, with no difference between two values.
    basic_intervals: RefCell<FxHashMap<Value, Interval>>,
    is_basic: Cell<bool>,
    is_proving: Cell<bool>,
}

impl<'a> Ranges<'a> {
    pub fn of(func: &'a Func) -> Ranges<'a> {
        let mut ranges = Ranges {
            func,
            owners: region_owners(func),
            facts: Vec::new(),
            before: SecondaryMap::new(),
            at_end: SecondaryMap::new(),
            invariants: RefCell::default(),
        };
        ranges.survey(func.body, 0);
        ranges
    }

    fn add(&mut self, fact: Fact, latest: u32) -> u32 {
        self.facts.push((fact, latest));
        self.facts.len() as u32
    }

    fn survey(&mut self, region: RegionId, mut latest: u32) {
        for &id in &self.func.regions[region].ops {
            let op = &self.func.ops[id];
            self.before[id] = latest;
            match op.kind {
                OpKind::If => {
                    let taken = self.add(Fact::Condition(op.condition(), true), latest);
                    self.survey(op.body(), taken);
                    latest = self.add(Fact::Condition(op.condition(), false), latest);
                }
                OpKind::Check(_) => latest = self.add(Fact::Condition(op.condition(), true), latest),
                OpKind::Index { check: Some(_), .. } => latest = self.add(Fact::Passed(id), latest),
                OpKind::Scope => self.survey(op.body(), latest),
                _ if op.kind.is_loop() => {
                    let inside = self.add(Fact::Inside(id), latest);
                    self.survey(op.body(), inside);
                }
                _ => {}
            }
        }
        self.at_end[region] = latest;
    }

    /// Just before an operation runs.
    pub fn before(&'a self, op: OpId, given: &'a Given) -> Point<'a> {
        let mut point = self.point(self.before[op], given);
        point.extents.extend(Some(&self.func.ops[op]).filter(|op| is_index(op)).map(Op::axis_extent));
        let around = std::iter::successors(Some(op), |&inner| self.owners[self.func.ops[inner].parent]);
        for id in around.skip(1).filter(|&id| self.func.ops[id].kind.is_loop()) {
            point.enter(&self.func.ops[id]);
            self.invariants_of(id).into_iter().for_each(|invariant| point.note(invariant));
        }
        point
    }

    /// With only what follows from how values are made.
    pub fn anywhere(&'a self, given: &'a Given) -> Point<'a> {
        self.point(0, given)
    }

    /// With nothing of what loops carry.
    fn point(&'a self, latest: u32, given: &'a Given) -> Point<'a> {
        let mut point = Point {
            ranges: self,
            func: self.func,
            given,
            differences: Vec::new(),
            unequal: Vec::new(),
            below: Vec::new(),
            conditions: Vec::new(),
            extents: Vec::new(),
            intervals: RefCell::default(),
            basic_intervals: RefCell::default(),
            is_basic: Cell::new(false),
            is_proving: Cell::new(false),
        };
        let fact = |number: u32| number.checked_sub(1).map(|at| self.facts[at as usize]);
        for (fact, _) in std::iter::successors(fact(latest), |last| fact(last.1)).take(MAX_FACTS) {
            match fact {
                Fact::Condition(condition, holds) => point.learn(condition, holds),
                Fact::Passed(id) => point.pass(&self.func.ops[id]),
                Fact::Inside(id) => point.enter(&self.func.ops[id]),
            }
        }
        given.non_negative.iter().for_each(|&value| point.note_least(value, 0));
        point
    }
}

fn is_index(op: &Op) -> bool {
    matches!(op.kind, OpKind::Index { .. })
}

impl Point<'_> {
    fn canonical(&self, value: Value) -> Value {
        self.given.equals.and_then(|equals| equals.get(&value)).copied().unwrap_or(value)
    }

    /// Constants go into the gap.
    fn note(&mut self, mut difference: Difference) {
        for (bound, sign) in [(&mut difference.low, 1), (&mut difference.high, -1)] {
            let Bound::Value(value) = *bound else { continue };
            let gap = self.func.as_int(value).and_then(|known| difference.gap.checked_add(known.checked_mul(sign)?));
            *bound = if gap.is_some() { Bound::Zero } else { Bound::Value(self.canonical(value)) };
            difference.gap = gap.unwrap_or(difference.gap);
        }
        if !self.differences.contains(&difference) {
            self.differences.push(difference);
        }
    }

    fn note_order(&mut self, low: Value, high: Value, gap: i64) {
        self.note(Difference { low: Bound::Value(low), high: Bound::Value(high), gap });
    }

    fn note_least(&mut self, value: Value, least: i64) {
        self.note(Difference { low: Bound::Zero, high: Bound::Value(value), gap: least });
    }

    fn pass(&mut self, index: &Op) {
        self.extents.push(self.canonical(index.axis_extent()));
        self.note_order(index.position(), index.axis_extent(), 1);
        if matches!(index.kind, OpKind::Index { wraps: false, .. }) {
            self.note_least(index.position(), 0);
        }
    }

    /// A loop that runs has extents that are not zero, which settles any choice that they were made by.
    fn enter(&mut self, counted: &Op) {
        for &extent in counted.extents() {
            let choice = self.func.def_op(unclamped(self.func, extent)).filter(|op| op.kind == OpKind::Select);
            if let Some(choice) = choice.filter(|op| self.func.as_int(op.arms()[1]) == Some(0)) {
                self.learn(choice.condition(), true);
            }
        }
    }

    fn learn(&mut self, condition: Value, holds: bool) {
        let condition = self.canonical(condition);
        let Some(op) = self.func.def_op(condition).filter(|_| !self.conditions.contains(&(condition, holds))) else {
            return;
        };
        self.conditions.push((condition, holds));
        match op.kind {
            OpKind::Unlikely => self.learn(op.condition(), holds),
            OpKind::Binary(Binary::Xor, _) if self.func.as_bool(op.rhs()) == Some(true) => self.learn(op.lhs(), !holds),
            OpKind::Binary(both, _) if both == if holds { Binary::And } else { Binary::Or } => {
                self.learn(op.lhs(), holds);
                self.learn(op.rhs(), holds);
            }
            OpKind::Compare(compare) if self.func.ty(op.lhs()) == Ty::I64 => {
                let (x, y) = (self.canonical(op.lhs()), self.canonical(op.rhs()));
                match (compare, holds) {
                    (Compare::Eq, true) | (Compare::Ne, false) => {
                        self.note_order(x, y, 0);
                        self.note_order(y, x, 0);
                    }
                    (Compare::Eq, false) | (Compare::Ne, true) => self.unequal.extend([(x, y), (y, x)]),
                    (Compare::SLt, true) => self.note_order(x, y, 1),
                    (Compare::SLe, true) => self.note_order(x, y, 0),
                    (Compare::SLt, false) => self.note_order(y, x, 0),
                    (Compare::SLe, false) => self.note_order(y, x, 1),
                    (Compare::ULt, true) => self.below.push((x, y)),
                    (Compare::ULe, false) => self.below.push((y, x)),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// The arm of a `Select` whose condition is known here.
    fn chosen(&self, select: &Op) -> Option<Value> {
        let condition = self.canonical(select.condition());
        self.conditions.iter().find(|known| known.0 == condition).map(|known| select.arms()[usize::from(!known.1)])
    }

    /// The extent that a value stays below, if it is a loop's index.
    fn extent_over(&self, value: Value) -> Option<Value> {
        let Def::Param(region) = self.func.def(value) else { return None };
        let op = &self.func.ops[self.ranges.owners[region]?];
        self.func.indices(op).iter().position(|&index| index == value).map(|axis| op.extents()[axis])
    }
}

/// The count that an extent was made from, before it was kept from being negative or too large. Where the extent is
/// positive, it is at most that count read as unsigned.
fn unclamped(func: &Func, extent: Value) -> Value {
    match func.as_binary(extent) {
        Some((Binary::SMax, count, zero)) if func.as_int(zero) == Some(0) => unclamped(func, count),
        Some((Binary::UMin, count, most)) if func.as_int(most) == Some(i64::MAX) => count,
        _ => extent,
    }
}
