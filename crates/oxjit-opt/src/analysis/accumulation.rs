//! Recognises an array that a loop only accumulates into, as in `bins[label[i]] += 1` or `force[j] -= pull`.
//!
//! Each store must put back what was loaded from the same element, combined by one associative operation with amounts
//! that do not depend on the array, and nothing else may use what is loaded. The loop's effect on an element is then
//! to combine it with something, so the loop can start from a neutral copy and be combined with the array afterwards.
//!
//! Left out: division, two different operations on one array, and single elements that are reached through a
//! `Restride`.

use super::{Access, Iteration, Linear, Reduction};
use oxjit_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Accumulation {
    pub array: Value,
    pub combiner: Binary,
    /// The loads, stores and fills.
    pub ops: FxHashSet<OpId>,
    /// Whether each load is stored once, straight away.
    pub is_paired: bool,
}

/// An element's running result.
#[derive(Clone, Copy, PartialEq)]
struct Running {
    load: OpId,
    part: usize,
}

/// `accesses` are all those of one place.
pub fn accumulation(iteration: &Iteration, accesses: &[&Access]) -> Option<Accumulation> {
    let func = iteration.func;
    let array = iteration.canonical(accesses.first()?.via);
    let is_direct = |access: &&Access| {
        let op = &func.ops[access.op];
        let named = match op.kind {
            OpKind::Load | OpKind::Store => op.array(),
            OpKind::Fill { .. } => as_view(func, op.array()).map_or(op.array(), Op::array),
            _ => return false,
        };
        iteration.canonical(named) == array
    };
    if !accesses.iter().all(is_direct) {
        return None;
    }
    let ops = accesses.iter().map(|access| access.op).collect();
    let mut search =
        Search { iteration, ops, running: FxHashMap::default(), combiner: None, stores: FxHashMap::default() };
    search.region(iteration.op.body())?;
    let loads = search.ops.iter().filter(|&&id| func.ops[id].kind == OpKind::Load);
    let is_paired = loads.into_iter().all(|load| search.stores.get(load) == Some(&1));
    let combiner = search.combiner?;
    let is_narrowed = |(&value, _): (&Value, &Running)| func.lane(value) != func.array_ty(array).element.lane;
    // Rounding or wrapping a result to a narrower type does not keep the order of integers, nor distribute otherwise.
    let keeps_casts = !matches!(combiner, Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax);
    let is_logical = func.array_ty(array).element.lane == Lane::Bool;
    if (!keeps_casts || is_logical) && search.running.iter().any(is_narrowed) {
        return None;
    }
    Some(Accumulation { array, combiner, ops: search.ops, is_paired })
}

fn as_view(func: &Func, array: Value) -> Option<&Op> {
    func.def_op(array).filter(|op| matches!(op.kind, OpKind::View(_)))
}

struct Search<'a> {
    iteration: &'a Iteration<'a>,
    ops: FxHashSet<OpId>,
    running: FxHashMap<Value, Running>,
    combiner: Option<Binary>,
    /// How many stores take each load's result. One in another region counts twice.
    stores: FxHashMap<OpId, u32>,
}

impl Search<'_> {
    fn region(&mut self, region: RegionId) -> Option<()> {
        let func = self.iteration.func;
        func.regions[region].ops.iter().try_for_each(|&id| self.op(id, &func.ops[id]))?;
        let End::Jump(label, values) = &func.regions[region].end else { return Some(()) };
        let fill = self.iteration.owners[*label].filter(|owner| self.ops.contains(owner));
        match fill {
            Some(fill) => self.store(region, &self.filled_index(&func.ops[fill])?, values),
            None => (!values.iter().any(|value| self.running.contains_key(value))).then_some(()),
        }
    }

    fn op(&mut self, id: OpId, op: &Op) -> Option<()> {
        let func = self.iteration.func;
        let held: Vec<_> = op.args.iter().map(|arg| self.running.get(arg).copied()).collect();
        let result = match (&op.kind, &held[..]) {
            (OpKind::Store, _) if self.ops.contains(&id) => {
                let index = func.element_index(op);
                if index.iter().any(|position| self.running.contains_key(position)) {
                    return None;
                }
                return self.store(op.parent, &self.sums(index)?, func.stored_parts(op));
            }
            _ if held.iter().all(Option::is_none) => {
                let parts = op.results.iter().enumerate().filter(|_| op.kind == OpKind::Load && self.ops.contains(&id));
                self.running.extend(parts.map(|(part, &value)| (value, Running { load: id, part })));
                return op.region.map_or(Some(()), |body| self.region(body));
            }
            // A quotient would become a product with a rounded reciprocal.
            (OpKind::Binary(step, _), [Some(element), None] | [None, Some(element)]) if *step != Binary::FDiv => {
                let combiner = Reduction::combiner(*step, usize::from(held[1].is_some()))?;
                (*self.combiner.get_or_insert(combiner) == combiner).then_some(*element)?
            }
            (
                OpKind::Cast(Cast::FloatResize | Cast::SignExtend | Cast::ZeroExtend | Cast::Truncate),
                [Some(element)],
            ) => {
                let own = func.array_ty(func.ops[element.load].array()).element.lane;
                let widens = func.lane(op.operand()) == own && func.lane(op.result()).bits() > own.bits();
                (widens || func.lane(op.result()) == own).then_some(*element)?
            }
            (OpKind::Select, [None, Some(element), other]) if *other == Some(*element) => *element,
            _ => return None,
        };
        self.running.insert(op.result(), result);
        Some(())
    }

    fn store(&mut self, region: RegionId, index: &[Linear], parts: &[Value]) -> Option<()> {
        let func = self.iteration.func;
        for (part, value) in parts.iter().enumerate() {
            let running = self.running.get(value).copied().filter(|running| running.part == part)?;
            let load = &func.ops[running.load];
            let loaded = self.sums(func.element_index(load))?;
            if !loaded.into_iter().zip(index).all(|(x, y)| x.plus(-1, y).as_constant() == Some(0)) {
                return None;
            }
            if part == 0 {
                *self.stores.entry(running.load).or_default() += if load.parent == region { 1 } else { 2 };
            }
        }
        Some(())
    }

    fn sum(&self, value: Value) -> Option<Linear> {
        Some(Linear::expand(self.iteration.func, &[(value, 1)])?.map(|term| self.iteration.canonical(term)))
    }

    fn sums(&self, values: &[Value]) -> Option<Vec<Linear>> {
        values.iter().map(|&value| self.sum(value)).collect()
    }

    /// The element of the whole array that an iteration of a `Fill` stores.
    fn filled_index(&self, fill: &Op) -> Option<Vec<Linear>> {
        let func = self.iteration.func;
        let Some(view @ Op { kind: OpKind::View(axes), .. }) = as_view(func, fill.array()) else {
            return self.sums(func.indices(fill));
        };
        let position = |(axis, &[start, step]): (&Option<u8>, &[Value; 2])| match axis {
            None => self.sum(start),
            Some(axis) => {
                let index = Linear::term(func.indices(fill)[usize::from(*axis)]);
                Some(self.sum(start)?.plus(func.as_int(step)?.into(), &index))
            }
        };
        axes.iter().zip(view.starts_and_steps()).map(position).collect()
    }
}
