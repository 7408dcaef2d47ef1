//! Reshapes the backward sweep's flat loops, so that the passes can vectorise and interchange them.
//!
//! A load becomes an addition to a shadow, so the reverse of an independent loop seldom is one.
//!
//! - A loop in which each iteration has its own part of every shadow that it changes is declared independent.
//! - A loop gets a version for operands that do not broadcast, in which different indices are different elements.
//! - Additions that keep a loop from being vectorised are put off. Those to one element are summed in a variable. Those
//!   to a stencil's neighbours, or along a column, wait in a small array for a loop of their own. Sums of derivatives
//!   may be regrouped, so that is safe if nothing else in the loop touches those elements, which a test makes sure of.

use super::plan::accumulations;
use crate::analysis::overlap::{array_span, spans_meet};
use crate::analysis::{continues_early, defined_in, has_loop};
use crate::derivative::memory::viewed;
use crate::derivative::{arrays, is_sum, partials};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// What the sweep knows of the code that it made.
#[derive(Default)]
pub struct Reversed {
    /// By their bodies, the flat loops, each with the schedule of the loop that it reverses.
    pub loops: FxHashMap<RegionId, Schedule>,
    /// The arrays that hold shadows. Nothing but a view refers to one.
    pub shadows: EntitySet<Value>,
}

pub fn reshape(func: &Func, reversed: &Reversed, is_offloaded: bool) -> Func {
    let accumulations = accumulations(func);
    rebuild(func, &mut Reshaper { reversed, accumulations, is_offloaded })
}

struct Reshaper<'a> {
    reversed: &'a Reversed,
    accumulations: EntitySet<OpId>,
    is_offloaded: bool,
}

fn accesses(func: &Func, body: RegionId) -> Vec<(OpId, &Op)> {
    let mut found = Vec::new();
    func.walk(body, &mut |id, op| found.extend(matches!(op.kind, OpKind::Load | OpKind::Store).then_some((id, op))));
    found
}

impl Rewrite for Reshaper<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &func.ops[id];
        let Some(&primal) = op.region.and_then(|body| self.reversed.loops.get(&body)) else { return false };
        let is_plain = |op: &Op| match op.kind {
            OpKind::Store => self.reversed.shadows.contains(viewed(func, op.array())),
            ref kind => kind.effect() <= Effect::Reads && !matches!(kind, OpKind::Alloc { .. } | OpKind::Map { .. }),
        };
        if func.any_op(op.body(), |op| !is_plain(op)) {
            return false;
        }
        let only_sums = (0..op.inits().len()).all(|at| is_sum(func, op, at));
        if only_sums && matches!(primal, Schedule::Independent | Schedule::Threads) && has_own_parts(func, op) {
            copier.reschedule(b, self, op, primal);
            return true;
        }
        matches!(op.kind, OpKind::For { rank: 1.., schedule: Schedule::Ordered })
            && !self.is_offloaded
            && !has_loop(func, op.body())
            && !continues_early(func, op.body())
            && self.version(b, copier, op)
    }
}

/// Whether each shadow that a loop changes has an axis for each of its indices, at which every access is.
fn has_own_parts(func: &Func, op: &Op) -> bool {
    let (accesses, inside) = (accesses(func, op.body()), defined_in(func, op.body()));
    accesses.iter().filter(|access| access.1.kind == OpKind::Store).all(|(_, store)| {
        let root = viewed(func, store.array());
        let same: Vec<_> = accesses.iter().filter(|other| viewed(func, other.1.array()) == root).collect();
        let has_axis = |&index: &Value| {
            func.element_index(store).iter().enumerate().any(|(axis, &at)| {
                let is_shifted = func.as_binary(at).is_some_and(|(binary, lhs, rhs)| {
                    binary == Binary::Add
                        && [[lhs, rhs], [rhs, lhs]].iter().any(|pair| pair[0] == index && !inside.contains(pair[1]))
                });
                (at == index || is_shifted) && same.iter().all(|each| func.element_index(each.1)[axis] == at)
            })
        };
        same.iter().all(|other| other.1.array() == root) && func.indices(op).iter().all(has_axis)
    })
}

/// The factors, 0 or 1, by which a loop multiplies the indices of operands that may broadcast.
fn broadcast_flags(func: &Func, body: RegionId) -> Values {
    let (inside, mut flags) = (defined_in(func, body), Values::new());
    let is_flag = |&value: &Value| {
        !inside.contains(value)
            && func
                .def_op(value)
                .is_some_and(|op| op.kind == OpKind::Cast(Cast::ZeroExtend) && func.ty(op.operand()) == Ty::BOOL)
    };
    func.walk(body, &mut |_, op| {
        if matches!(op.kind, OpKind::Binary(Binary::Mul, _)) {
            flags.extend(op.args.iter().copied().filter(is_flag));
        }
    });
    flags
}

/// Whether a value follows from a loop's indices alone, and whether it moves with the last of them.
fn movement(func: &Func, op: &Op, value: Value) -> Option<bool> {
    match func.def_op(value) {
        _ if func.home(value) != Some(op.body()) => Some(false),
        Some(from) if from.kind.effect() == Effect::Pure => {
            from.args.iter().try_fold(false, |moves, &arg| Some(moves | movement(func, op, arg)?))
        }
        _ => func.indices(op).contains(&value).then(|| func.indices(op).last() == Some(&value)),
    }
}

/// Stores that add to a shadow, each with its term.
#[derive(Default)]
struct Deferred {
    summed: Vec<(OpId, Value)>,
    waiting: Vec<(OpId, Value)>,
    /// The pairs of arrays that must not overlap.
    apart: Vec<[Value; 2]>,
}

impl Reshaper<'_> {
    fn deferred(&self, func: &Func, op: &Op) -> Option<Deferred> {
        let (accesses, inside) = (accesses(func, op.body()), defined_in(func, op.body()));
        let (mut first, mut deferred) = (FxHashMap::default(), Deferred::default());
        let is_expensive = func.cost(op.body()) > tuning::MIN_COST_TO_DEFER_COLUMNS;
        for &(id, store) in &accesses {
            let is_addition = store.kind == OpKind::Store && self.accumulations.contains(id);
            if !is_addition || store.parent != op.body() || inside.contains(store.array()) {
                continue;
            }
            let index = func.element_index(store);
            let moves: Option<Vec<_>> = index.iter().map(|&at| movement(func, op, at)).collect();
            let (Some(moves), Some((Binary::FAdd, lhs, rhs))) = (moves, func.as_binary(func.stored_parts(store)[0]))
            else {
                continue;
            };
            let list = match moves.iter().position(|&moves| moves) {
                None if !index.iter().any(|&at| inside.contains(at)) => &mut deferred.summed,
                Some(axis) if axis + 1 < index.len() && is_expensive => &mut deferred.waiting,
                Some(axis)
                    if axis + 1 == index.len() && *first.entry(store.array()).or_insert(index[axis]) != index[axis] =>
                {
                    &mut deferred.waiting
                }
                _ => continue,
            };
            let is_old = |value| matches!(func.def(value), Def::Result(load) if self.accumulations.contains(load));
            list.push((id, if is_old(lhs) { rhs } else { lhs }));
            for (_, other) in accesses.iter().filter(|other| !self.accumulations.contains(other.0)) {
                let pair = [store.array(), other.array()];
                if viewed(func, pair[0]) == viewed(func, pair[1]) && !deferred.apart.contains(&pair) {
                    deferred.apart.push(pair);
                }
            }
        }
        deferred.apart.iter().all(|pair| pair[0] != pair[1] && !inside.contains(pair[1])).then_some(deferred)
    }

    fn version(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) -> bool {
        let func = copier.source;
        let (flags, deferred) = (broadcast_flags(func, op.body()), self.deferred(func, op).unwrap_or_default());
        if flags.is_empty() && deferred.summed.is_empty() && deferred.waiting.is_empty() {
            return false;
        }
        let mut holds = b.bool(true);
        for flag in copier.get_all(b, &flags) {
            let is_set = b.compare_int(Compare::Eq, flag, 1);
            holds = b.and(holds, is_set);
        }
        for pair in &deferred.apart {
            let [one, other] = pair.map(|array| copier.get(b, array)).map(|array| array_span(b, array));
            let meet = spans_meet(b, one, other);
            let are_apart = b.not(meet);
            holds = b.and(holds, are_apart);
        }
        let done = b.open_scope();
        b.when(holds, |b| {
            let mut fast = copier.clone();
            fast.bind(&flags, &vec![b.int(1); flags.len()]);
            let results = deferring(b, &mut fast, op, &deferred);
            b.jump(done, &results);
        });
        if !b.is_ended() {
            copier.reschedule(b, &mut Plain, op, Schedule::Epilogue);
            let results = copier.get_all(b, &op.results);
            b.jump(done, &results);
        }
        copier.bind(&op.results, &b.close_scope().unwrap_or_default());
        true
    }
}

/// Copies one iteration, and keeps each term that is put off.
struct Deferring<'a> {
    deferred: &'a Deferred,
    body: RegionId,
    sums: Values,
    arrays: &'a [Value],
    at: Value,
}

impl Rewrite for Deferring<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let find = |list: &[(OpId, Value)]| list.iter().position(|each| each.0 == id).map(|at| (at, list[at].1));
        if let Some((which, term)) = find(&self.deferred.summed) {
            let term = copier.get(b, term);
            self.sums[which] = partials::sum(b, self.sums[which], term);
        } else if let Some((which, term)) = find(&self.deferred.waiting) {
            let term = copier.get(b, term);
            b.store(self.arrays[which], &[self.at], &[term]);
        } else {
            return false;
        }
        true
    }

    fn carried_to(&self, label: RegionId) -> Values {
        if label == self.body { self.sums.clone() } else { Values::new() }
    }
}

fn add_term(b: &mut Builder, copier: &Copier, store: OpId, term: &[Value]) {
    let store = &copier.source.ops[store];
    let (shadow, index) = (copier.get(b, store.array()), copier.get_all(b, copier.source.element_index(store)));
    arrays::add_to_element(b, shadow, &index, term);
}

/// Gives the loop's results.
fn deferring(b: &mut Builder, copier: &mut Copier, op: &Op, deferred: &Deferred) -> Values {
    let (func, own) = (copier.source, op.inits().len());
    let (extents, mut inits) = (copier.get_all(b, op.extents()), copier.get_all(b, op.inits()));
    inits.extend(deferred.summed.iter().map(|each| b.constant(func.ty(each.1), 0)));
    let (room, last) = (b.int(tuning::TILE_WIDTH), extents.len() - 1);
    let ty = |term| ArrayTy { element: Element { lane: func.lane(term), parts: 1 }, ndim: 1, layout: Layout::C };
    let arrays: Values = deferred.waiting.iter().map(|each| arrays::empty(b, &[room], ty(each.1))).collect();
    let iteration = |b: &mut Builder, copier: &mut Copier, index: &[Value], at, carried: &[Value]| {
        let mut rewrite = Deferring { deferred, body: op.body(), sums: carried[own..].into(), arrays: &arrays, at };
        copier.inline(b, &mut rewrite, op.body(), &[index, &carried[..own]].concat()).unwrap_or_else(|| carried.into())
    };
    let results = if arrays.is_empty() {
        b.repeat(Schedule::Ordered, &extents, &inits, |b, index, carried| iteration(b, copier, index, room, carried))
    } else {
        let padded = b.binary_int(Binary::Add, extents[last], tuning::TILE_WIDTH - 1);
        let tiles =
            [&extents[..last], &[b.binary_int(Binary::LShr, padded, tuning::TILE_WIDTH.ilog2().into())]].concat();
        b.repeat(Schedule::Ordered, &tiles, &inits, |b, tile, carried| {
            let first = b.mul(tile[last], room);
            let left = b.sub(extents[last], first);
            let length = b.binary(Binary::SMin, left, room);
            let index = |b: &mut Builder, at| [&tile[..last], &[b.add(first, at)]].concat();
            let next = b.repeat(Schedule::Ordered, &[length], carried, |b, at, carried| {
                let index = index(b, at[0]);
                iteration(b, copier, &index, at[0], carried)
            });
            for (&(store, _), &terms) in deferred.waiting.iter().zip(&arrays) {
                arrays::each_index(b, &[length], |b, at| {
                    copier.bind(func.indices(op), &index(b, at[0]));
                    for &id in &func.regions[op.body()].ops {
                        if func.ops[id].results.first().is_some_and(|&result| movement(func, op, result).is_some()) {
                            copier.op(b, &mut Plain, id);
                        }
                    }
                    let term = b.load(terms, at);
                    add_term(b, copier, store, &term);
                });
            }
            next
        })
    };
    // The element of a loop that does not run may not exist.
    let count = b.product(&extents);
    let has_run = b.compare_int(Compare::Ne, count, 0);
    b.only_if(has_run, &[], |b| {
        deferred.summed.iter().zip(&results[own..]).for_each(|(each, &sum)| add_term(b, copier, each.0, &[sum]));
        Values::new()
    });
    results[..own].into()
}
