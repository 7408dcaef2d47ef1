//! Whether two accesses of one place touch the same element, and in which iterations.
//!
//! Each access gets its own copy of the unknowns that the loops define, with all that [`Ranges`] knows where it stands.
//! Their subscripts are set equal, and the integer solver is asked for each order of the two iterations. So triangular
//! nests, guards such as `if i > k` and parities such as red and black squares all count.
//!
//! An index that may count from the end is an unknown of its own, unless it is assumed not to be negative. A value
//! from outside that could make a subscript overflow is assumed to be modest. An answer lists what it assumed.
//!
//! Left out: products of unknowns, as in `i * width + j`, each of which is taken for an unknown of its own. An
//! inspection at run time may settle those.

use super::iteration::{Iteration, Variation};
use super::places::{Access, Subscript};
use crate::analysis::{Given, Linear, Point, Ranges, System, Unknown, as_division, incoming};
use oxjit_ir::*;
use std::cmp::Ordering;

/// Something to test before the loop.
#[derive(Clone, Debug, PartialEq)]
pub enum Assumption {
    /// An invariant is no larger than [`crate::analysis::MODEST`].
    Modest(Value),
    /// A sum of invariants is not negative.
    NonNegative(Linear),
    /// An invariant that is divided by.
    Positive(Value),
}

/// How two accesses meet within a nest of loops.
#[derive(Debug, Default, PartialEq)]
pub struct Dependence {
    /// Each way in which they may meet: for each loop, the first access's index against the second's. If the only one
    /// is all `Equal`, they meet within an iteration alone; and if there is none, never.
    pub directions: Vec<Vec<Ordering>>,
    /// For each loop, the second access's index less the first's, where that is a constant.
    pub distances: Vec<Option<i64>>,
    /// There may be more directions unless these hold.
    pub assumptions: Vec<Assumption>,
}

impl Dependence {
    /// Whether different iterations of the loop at this depth may meet, within one of each loop around it.
    pub fn is_carried_at(&self, depth: usize) -> bool {
        self.directions.iter().any(|each| each[..depth].iter().all(|order| order.is_eq()) && each[depth].is_ne())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Variable {
    Shared(Unknown),
    /// As the first or the second access has it.
    Own(usize, Unknown),
    /// How far one of them is along its sweep of an axis.
    Along(usize, usize),
}

/// `indices` are those of the loop that `iteration` is for and of any inside it that hold both accesses, outermost
/// first. It assumes no more than it needs to show that the outermost carries nothing.
pub fn dependence(ranges: &Ranges, iteration: &Iteration, pair: [&Access; 2], indices: &[Value]) -> Dependence {
    let plain = Given { equals: Some(&iteration.equals), ..Given::default() };
    let unassumed = Test { ranges, iteration, pair, indices }.solve(&plain, &[]);
    if !unassumed.is_carried_at(0) {
        return unassumed;
    }
    let axes = pair[0].subscripts.len().min(pair[1].subscripts.len());
    let one_by_one = (0..axes).map(|axis| axis..axis + 1).filter(|_| axes > 1);
    let mut last = unassumed;
    for tried in one_by_one.chain(std::iter::once(0..axes)) {
        let test = Test { ranges, iteration, pair, indices };
        let subscripts = pair.map(|access| &access.subscripts[tried.clone()]);
        let found = test.assuming(subscripts, plain.clone());
        if !found.is_carried_at(0) {
            return found;
        }
        last.distances = found.distances;
    }
    last
}

#[derive(Clone, Copy)]
struct Test<'a> {
    ranges: &'a Ranges<'a>,
    iteration: &'a Iteration<'a>,
    pair: [&'a Access; 2],
    indices: &'a [Value],
}

impl Test<'_> {
    /// Assumes what it can of these subscripts.
    fn assuming(self, subscripts: [&[Subscript]; 2], mut given: Given) -> Dependence {
        let func = self.iteration.func;
        let values = subscripts.iter().flat_map(|each| each.iter()).flat_map(|subscript| subscript.values());
        given.modest = self.invariants_of(values.collect());
        let mut assumptions: Vec<_> = given.modest.iter().map(|&value| Assumption::Modest(value)).collect();
        let mut givens = [given.clone(), given.clone()];
        for (side, access) in self.pair.into_iter().enumerate() {
            let point = self.ranges.before(access.op, &given);
            for subscript in subscripts[side] {
                let Subscript::At(position) = *subscript else { continue };
                let Some(index) = wrapped_index(func, position) else { continue };
                if point.is_non_negative(index) {
                    givens[side].non_negative.push(index);
                } else if let Some(least) = self.least(&point, index).filter(|least| least.as_constant().is_none()) {
                    givens[side].non_negative.push(index);
                    assumptions.push(Assumption::NonNegative(least));
                }
            }
        }
        let split = subscripts.map(|subscripts| self.dividends(subscripts));
        let mut dividends = Vec::new();
        for (first, second) in
            split[0].iter().zip(&split[1]).filter(|(x, y)| (x.axes, x.divisor) == (y.axes, y.divisor))
        {
            dividends.push([first.value, second.value]);
            assumptions.push(Assumption::Positive(first.divisor));
        }
        let mut found = self.solve_each(&givens, &dividends);
        found.assumptions = assumptions;
        found
    }

    /// The invariants that these values are sums of.
    fn invariants_of(self, mut pending: Vec<Value>) -> Vec<Value> {
        let func = self.iteration.func;
        let owners = self.iteration.owners;
        let mut found = Vec::new();
        let mut seen = EntitySet::new();
        while let Some(value) = pending.pop().map(|value| self.iteration.canonical(value)) {
            if func.ty(value) != Ty::I64 || func.bits(value).is_some() || !seen.insert(value) {
                continue;
            }
            let is_invariant = self.iteration.variation(value) == Variation::Invariant;
            let extent = func.home(value).and_then(|home| owners[home]).map(|id| &func.ops[id]).and_then(|op| {
                let is_own = func.def_op(value).is_none();
                func.indices(op).iter().position(|&index| is_own && index == value).map(|axis| op.extents()[axis])
            });
            match func.def_op(value) {
                _ if let Some(extent) = extent => pending.push(extent),
                _ if let Some(division) = as_division(func, value).filter(|_| !is_invariant) => {
                    pending.push(division.dividend)
                }
                Some(op) if matches!(op.kind, OpKind::Index { .. }) => pending.push(op.position()),
                Some(op) if is_arithmetic(func, op) => pending.extend(&op.args),
                Some(op) if op.kind == OpKind::Select => pending.extend(op.arms()),
                _ if is_invariant => found.push(value),
                _ => pending.extend(incoming(func, owners, value).into_iter().flat_map(|incoming| incoming.1)),
            }
            if let Some(division) = as_division(func, value).filter(|_| is_invariant) {
                pending.push(division.dividend);
            }
        }
        found
    }

    /// A sum of invariants that a value is never below.
    fn least(self, point: &Point, value: Value) -> Option<Linear> {
        let mut sum = point.sum(value);
        let is_invariant = |unknown: Unknown| self.iteration.variation(unknown.value()) == Variation::Invariant;
        for _ in 0..8 {
            let Some(&(unknown, factor)) = sum.terms.iter().find(|term| !is_invariant(term.0)) else {
                let are_values = sum.terms.iter().all(|term| matches!(term.0, Unknown::Value(_)));
                return are_values.then(|| sum.map(Unknown::value));
            };
            sum.add_term(unknown, -factor);
            sum = sum.plus(factor, &point.end_of(unknown, factor < 0)?);
        }
        None
    }

    /// The values whose quotient and remainder are both subscripts, as in `out[k // width, k % width]`.
    fn dividends(self, subscripts: &[Subscript]) -> Vec<Dividend> {
        let func = self.iteration.func;
        let division = |subscript: &Subscript| {
            let Subscript::At(position) = *subscript else { return None };
            let index = func.def_op(position).filter(|op| matches!(op.kind, OpKind::Index { .. })).map(Op::position);
            as_division(func, self.iteration.canonical(index.unwrap_or(position)))
        };
        let divisions: Vec<_> =
            subscripts.iter().enumerate().filter_map(|(axis, each)| Some((axis, division(each)?))).collect();
        let mut found = Vec::new();
        for &(first, quotient) in divisions.iter().filter(|each| !each.1.gives_remainder) {
            for &(second, remainder) in divisions.iter().filter(|each| each.1.gives_remainder) {
                let [one, other] = [quotient, remainder].map(|each| each.by.map(|v| self.iteration.canonical(v)));
                let is_counted = Some(quotient.dividend) == self.indices.first().copied();
                if let Some(divisor) = one.filter(|&v| self.iteration.variation(v) == Variation::Invariant)
                    && (one, quotient.dividend) == (other, remainder.dividend)
                    && is_counted
                {
                    found.push(Dividend { value: quotient.dividend, divisor, axes: [first, second] });
                }
            }
        }
        found
    }

    fn solve(self, given: &Given, also_equal: &[[Value; 2]]) -> Dependence {
        self.solve_each(&[given.clone(), given.clone()], also_equal)
    }

    fn variable(self, side: usize, unknown: Unknown) -> Variable {
        match self.iteration.variation(unknown.value()) {
            Variation::Invariant => Variable::Shared(unknown),
            Variation::Indexed | Variation::Varying => Variable::Own(side, unknown),
        }
    }

    fn solve_each(self, givens: &[Given; 2], also_equal: &[[Value; 2]]) -> Dependence {
        let func = self.iteration.func;
        let mut system = System::default();
        let mut sides: [Vec<Option<Linear<Variable>>>; 2] = Default::default();
        for (side, access) in self.pair.into_iter().enumerate() {
            let point = self.ranges.before(access.op, &givens[side]);
            let rename = |unknown| self.variable(side, unknown);
            let mut about: Vec<_> = self.indices.iter().map(|&index| point.sum(index)).collect();
            let mut mention = |sum: Linear<Unknown>| {
                about.push(sum.clone());
                sum.map(rename)
            };
            let extra = also_equal.iter().map(|values| Subscript::At(values[side]));
            for (axis, subscript) in extra.chain(access.subscripts.iter().copied()).enumerate() {
                let along = Linear::term(Variable::Along(side, axis));
                let (position, count) = match subscript {
                    Subscript::At(position) => (Some(mention(point.sum(position))), None),
                    Subscript::Bytes(start, end) => {
                        (Some(along.clone().shifted(start.into())), Some(Linear::constant((end - start).into())))
                    }
                    Subscript::Sweep { start, step, extent } if let Some(step) = func.as_int(step) => {
                        (Some(mention(point.sum(start)).plus(step.into(), &along)), Some(mention(point.limit(extent))))
                    }
                    Subscript::Sweep { .. } | Subscript::Any => (None, None),
                };
                system
                    .inequalities
                    .extend(count.into_iter().flat_map(|count| [along.clone(), count.plus(-1, &along).shifted(-1)]));
                sides[side].push(position);
            }
            system.extend(&point.system(&about), rename);
        }
        let [first, second] = sides;
        system.equalities.extend(first.into_iter().zip(second).filter_map(|(x, y)| Some(x?.plus(-1, &y?))));
        let distance = |&index: &Value| {
            let [earlier, later] = [0, 1].map(|side| Linear::term(Variable::Own(side, Unknown::Value(index))));
            later.plus(-1, &earlier)
        };
        let distances: Vec<_> = self.indices.iter().map(distance).collect();
        let fixed = |distance: &Linear<Variable>| system.clone().fixed_value(distance.clone())?.try_into().ok();
        let mut found = Dependence { distances: distances.iter().map(fixed).collect(), ..Dependence::default() };
        refine(system, &distances, &mut Vec::new(), &mut found);
        found
    }
}

struct Dividend {
    value: Value,
    divisor: Value,
    axes: [usize; 2],
}

/// Adds each direction that starts with `chosen` and that the system allows.
fn refine(
    system: System<Variable>,
    distances: &[Linear<Variable>],
    chosen: &mut Vec<Ordering>,
    found: &mut Dependence,
) {
    let Some(distance) = distances.get(chosen.len()) else { return found.directions.push(chosen.clone()) };
    let known = found.distances[chosen.len()].map(|distance| 0.cmp(&distance));
    for order in [Ordering::Less, Ordering::Equal, Ordering::Greater] {
        if known.is_some_and(|known| known != order) {
            continue;
        }
        let mut ordered = system.clone();
        match order {
            Ordering::Less => ordered.inequalities.push(distance.clone().shifted(-1)),
            Ordering::Equal => ordered.equalities.push(distance.clone()),
            Ordering::Greater => ordered.inequalities.push(Linear::constant(-1).plus(-1, distance)),
        }
        if ordered.clone().may_hold() {
            chosen.push(order);
            refine(ordered, distances, chosen, found);
            chosen.pop();
        }
    }
}

/// The index that a position was made from, if it may count from the end.
fn wrapped_index(func: &Func, position: Value) -> Option<Value> {
    func.def_op(position).filter(|op| matches!(op.kind, OpKind::Index { wraps: true, .. })).map(Op::position)
}

fn is_arithmetic(func: &Func, op: &Op) -> bool {
    match op.kind {
        OpKind::Binary(Binary::Add | Binary::Sub | Binary::SMin | Binary::SMax | Binary::UMin, _) => true,
        OpKind::Binary(Binary::Mul, _) => func.bits(op.rhs()).is_some(),
        _ => false,
    }
}

#[cfg(test)]
mod tests;
