//! Runs several iterations of an outer loop in step through all its inner loops, each with its sums in registers.
//! What they share is then loaded or worked out once: a row of the second matrix in a product, or the positions in a
//! filter over the channels of an image.
//!
//! ```text
//! for (%i < %n) {                        for (%group < %n / 4) {
//!   for (%j < %m) {                        for (%j < %m) {
//!     for (%k < %l) {                        for (%k < %l, %c0 = load ..., %c1, %c2, %c3) {
//!       %x = load %b, %k, %j        =>         %x = load %b, %k, %j
//!       %sum = load %c, %i, %j                 yield %c0 + ..., %c1 + ..., %c2 + ..., %c3 + ...
//!       store %c, %i, %j, %sum + ...         }
//!                                            store %c, 4 * %group, %j, %c0; ...
//! ```
//!
//! The iterations are independent slices of a [`Nest`], and each keeps its own order, so every element gets the same
//! bits. The nest's test shows that every index is in range, so the groups have no checks. The original loop follows
//! them, and does what is left over, or everything if the test fails.
//!
//! A loop whose every iteration adds to the same row, as in `sums[j] += a[i, j]`, runs in step too, so that an element
//! is loaded and stored once for a group. There the slices are the iterations of the inner loop, and the members of a
//! group take their turns within each.

use crate::analysis::{Nest, Provenance, Summaries, has_loop, indices_in};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::{MAX_JAMMED_INNER_COST, MAX_REGISTER_TILED_COST, REGISTER_TILE_ROWS};
use oxjit_ir::*;
use std::cell::LazyCell;

pub fn tile_in_registers(func: &Func, summaries: &Summaries) -> Option<Func> {
    let provenance = LazyCell::new(|| Provenance::of(func, summaries));
    func.any_op(func.body, |op| group_size(func, op).is_some())
        .then(|| rebuild(func, &mut Tiler { provenance: &provenance }))
}

/// How many iterations to run in step, if that pays.
fn group_size(func: &Func, op: &Op) -> Option<i64> {
    let is_candidate = op.kind == OpKind::For { rank: 1, schedule: Schedule::Ordered }
        && op.inits().is_empty()
        && has_loop(func, op.body())
        && func.cost(op.body()) <= MAX_REGISTER_TILED_COST
        && keeps_in_step(func, op, op.body());
    if !is_candidate {
        return None;
    }
    match func.as_int(op.count()) {
        Some(count) if count <= REGISTER_TILE_ROWS => (count > 1).then_some(count),
        _ => (shares_a_matrix(func, op) || updated_row(func, op).is_some()).then_some(REGISTER_TILE_ROWS),
    }
}

/// The only loop inside this one, if it goes along a row that every iteration of this one updates.
fn updated_row<'a>(func: &'a Func, op: &Op) -> Option<&'a Op> {
    let mut with_regions = func.regions[op.body()].ops.iter().map(|&id| &func.ops[id]).filter(|op| op.region.is_some());
    let inner = with_regions.next().filter(|inner| inner.kind.is_loop() && inner.inits().is_empty())?;
    let uses = |subscript: &Value, counted: &Op| !indices_in(func, *subscript, func.indices(counted)).is_empty();
    let is_elsewhere = |store: &Op| {
        let subscripts = if store.kind == OpKind::Store { func.element_index(store) } else { return false };
        subscripts.iter().any(|at| uses(at, op)) || !subscripts.last().is_some_and(|at| uses(at, inner))
    };
    let suits = with_regions.next().is_none()
        && func.cost(inner.body()) <= MAX_JAMMED_INNER_COST
        && func.effect(inner.body()) == Effect::Writes
        && !has_loop(func, inner.body())
        && !func.any_op(op.body(), is_elsewhere);
    suits.then_some(inner)
}

/// Whether all the iterations of a loop go the same way through the loops in a region of it.
fn keeps_in_step(func: &Func, outer: &Op, region: RegionId) -> bool {
    let is_even = |op: &Op| match (&op.kind, op.region) {
        (OpKind::For { rank: 1, .. }, Some(body)) => {
            func.home(op.count()) < Some(outer.body())
                && !func.escapes(body)
                && (!has_loop(func, body) || keeps_in_step(func, outer, body))
        }
        (kind, Some(body)) => !kind.is_loop() && !has_loop(func, body) && !func.escapes(body),
        (kind, None) => !matches!(kind, OpKind::Alloc { .. }),
    };
    matches!(func.regions[region].end, End::Jump(label, _) if label == region)
        && func.regions[region].ops.iter().all(|&id| is_even(&func.ops[id]))
}

/// Whether every iteration sums down the columns of one matrix. The loop over those can become the lanes of a vector.
fn shares_a_matrix(func: &Func, op: &Op) -> bool {
    let mut summing = Values::new();
    let mut sweeping = Values::new();
    func.walk(op.body(), &mut |_, inner| match inner.kind {
        OpKind::For { .. } if has_loop(func, inner.body()) => sweeping.push(func.indices(inner)[0]),
        OpKind::For { .. } if !inner.inits().is_empty() || !updated_elements(func, inner).is_empty() => {
            summing.push(func.indices(inner)[0])
        }
        _ => {}
    });
    func.any_op(op.body(), |load| {
        let uses = |subscript: Value, indices: &[Value]| !indices_in(func, subscript, indices).is_empty();
        let subscripts = if load.kind == OpKind::Load { func.element_index(load) } else { &[] };
        let &[.., row, column] = subscripts else { return false };
        func.array_ty(load.array()).layout != Layout::F
            && uses(row, &summing)
            && uses(column, &sweeping)
            && !subscripts.iter().any(|&subscript| uses(subscript, func.indices(op)))
    })
}

struct Tiler<'a, F> {
    provenance: &'a LazyCell<Provenance<'a>, F>,
}

impl<'a, F: FnOnce() -> Provenance<'a>> Rewrite for Tiler<'a, F> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let Some(size) = group_size(func, op) else { return false };
        let Some(nest) = Nest::of(func, op) else { return false };
        let slicing = match updated_row(func, op) {
            Some(inner) => nest.slicing(|_| Some(func.indices(inner)[0])),
            None => nest.slicing(|_| Some(func.indices(op)[0])),
        };
        let Some(is_safe) = slicing.and_then(|slicing| nest.test(b, copier, self.provenance, &slicing)) else {
            return false;
        };
        let count = copier.get(b, op.count());
        let whole_groups = b.binary_int(Binary::UDiv, count, size);
        let none = b.int(0);
        let groups = b.select(is_safe, whole_groups, none);
        b.remark(RemarkKind::Reordered, format!("the inner loops of {size} iterations run as one"));
        b.repeat(Schedule::Ordered, &[groups], &[], |b, group, _| {
            let first = b.binary_int(Binary::Mul, group[0], size);
            let mut members = vec![copier.clone(); size as usize];
            for (offset, member) in (0..).zip(&mut members) {
                member.bind(func.indices(op), &[b.binary_int(Binary::Add, first, offset)]);
            }
            in_step(b, &nest, &mut members, op.body());
            Values::new()
        });
        let done = b.binary_int(Binary::Mul, groups, size);
        let left = b.sub(count, done);
        b.repeat(Schedule::Ordered, &[left], &[], |b, step, _| {
            let index = b.add(done, step[0]);
            copier.iteration(b, &mut Plain, op, &[index], &[])
        });
        true
    }
}

/// Copies the body of a loop once for each member of a group, and gives what they all carry on.
fn in_step(b: &mut Builder, nest: &Nest, members: &mut [Copier], region: RegionId) -> Values {
    let func = members[0].source;
    for &id in &func.regions[region].ops {
        let op = &func.ops[id];
        b.span = op.span;
        if op.kind.is_loop() {
            loop_in_step(b, nest, members, op);
            continue;
        }
        for member in members.iter_mut() {
            let mut unchecked = Unchecked { nest, held: Vec::new() };
            if !b.is_ended() && !unchecked.replace(b, member, id) {
                member.op(b, &mut unchecked, id);
            }
        }
        if b.is_ended() {
            return Values::new();
        }
    }
    let End::Jump(_, values) = &func.regions[region].end else { unreachable!("the loops keep in step") };
    members.iter().flat_map(|member| member.get_all(b, values)).collect()
}

fn loop_in_step(b: &mut Builder, nest: &Nest, members: &mut [Copier], op: &Op) {
    let func = members[0].source;
    let OpKind::For { schedule, .. } = op.kind else { unreachable!("the loops keep in step") };
    let is_innermost = !has_loop(func, op.body());
    let updated = if is_innermost { updated_elements(func, op) } else { Vec::new() };
    let own = op.inits().len();
    let mut inits = Values::new();
    let mut places = Vec::new();
    for member in members.iter() {
        inits.extend(member.get_all(b, op.inits()));
        for store in &updated {
            let (array, index) = place(b, nest, member, op, store);
            inits.extend(b.load(array, &index));
            places.push((array, index));
        }
    }
    let width = own + updated.len();
    let count = members[0].get(b, op.count());
    let span = b.span;
    let results = b.repeat(schedule, &[count], &inits, |b, index, carried| {
        let mut next = Values::new();
        for (at, member) in members.iter_mut().enumerate() {
            let (carried, elements) = carried[at * width..][..width].split_at(own);
            if is_innermost {
                let held = updated.iter().map(|store| store.array()).zip(elements.iter().copied()).collect();
                let mut unchecked = Unchecked { nest, held };
                next.extend(member.iteration(b, &mut unchecked, op, index, carried));
                next.extend(unchecked.held.iter().map(|held| held.1));
            } else {
                member.bind(&func.regions[op.body()].params, &[index, carried].concat());
            }
        }
        if !is_innermost {
            next = in_step(b, nest, members, op.body());
        }
        b.span = span;
        next
    });
    let mut places = places.into_iter();
    for (at, member) in members.iter_mut().enumerate() {
        let (carried, elements) = results[at * width..][..width].split_at(own);
        member.bind(&op.results, carried);
        for (&element, (array, index)) in elements.iter().zip(places.by_ref()) {
            b.store(array, &index, &[element]);
        }
    }
}

/// A store for each array of which an innermost loop uses one real element, and that in every iteration.
fn updated_elements<'a>(func: &'a Func, op: &Op) -> Vec<&'a Op> {
    let body = op.body();
    let is_outside = |value: &Value| func.home(*value) < Some(body);
    let is_fixed = |subscript: &Value| {
        let index = func.def_op(*subscript).filter(|op| matches!(op.kind, OpKind::Index { .. }));
        is_outside(subscript) || index.is_some_and(|index| index.args.iter().all(is_outside))
    };
    let mut stores = Vec::<&Op>::new();
    if func.jumps(body).skip(1).any(|jump| jump.0 == body) {
        return stores;
    }
    for store in func.regions[body].ops.iter().map(|&id| &func.ops[id]).filter(|op| op.kind == OpKind::Store) {
        let is_elsewhere = |other: &Op| {
            matches!(other.kind, OpKind::Load | OpKind::Store)
                && other.array() == store.array()
                && (other.parent != body || func.element_index(other) != func.element_index(store))
        };
        if func.stored_parts(store).len() == 1
            && func.element_index(store).iter().all(is_fixed)
            && !func.any_op(body, is_elsewhere)
            && stores.iter().all(|earlier| earlier.array() != store.array())
        {
            stores.push(store);
        }
    }
    stores
}

/// The array and the index of such an element, before its loop.
fn place(b: &mut Builder, nest: &Nest, member: &Copier, op: &Op, store: &Op) -> (Value, Values) {
    let func = member.source;
    let mut subscript = |&value: &Value| match func.def_op(value).filter(|_| func.home(value) >= Some(op.body())) {
        Some(index) => position(b, nest, member, index),
        None => member.get(b, value),
    };
    let index = func.element_index(store).iter().map(&mut subscript).collect();
    (member.get(b, store.array()), index)
}

fn position(b: &mut Builder, nest: &Nest, member: &Copier, index: &Op) -> Value {
    if nest.is_fixed(index) { nest.fixed_position(b, member, index) } else { member.get(b, index.position()) }
}

/// Drops the checks that the nest's test has made.
struct Unchecked<'a> {
    nest: &'a Nest<'a>,
    /// The arrays whose one element is in a register, with its present value.
    held: Vec<(Value, Value)>,
}

impl Rewrite for Unchecked<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        match op.kind {
            OpKind::Index { .. } => copier.bind(&op.results, &[position(b, self.nest, copier, op)]),
            OpKind::Check(_) => return !self.nest.inside.contains(op.condition()),
            OpKind::Load | OpKind::Store if let Some(held) = self.held.iter_mut().find(|held| held.0 == op.array()) => {
                match func.stored_parts(op) {
                    &[stored] => held.1 = copier.get(b, stored),
                    _ => copier.bind(&op.results, &[held.1]),
                }
            }
            _ => return false,
        }
        true
    }
}
