//! Which loops can be run again from a snapshot, and what the snapshot must hold.

use super::plan::Plan;
use crate::analysis::{arrivals, defined_in, each_use, has_loop, incoming, region_owners};
use crate::derivative::memory::{is_confined, is_foreign, viewed, written_by};
use crate::derivative::{Rules, own_schedule};
use oxjit_ir::*;

pub struct Checkpoint {
    /// What the loop takes from outside.
    pub captured: Vec<Value>,
    /// The arrays from outside that it reads, and that it or later code changes.
    pub changing: Values,
    /// The positions of the carried arrays whose first values are stored to.
    pub overwritten: Vec<usize>,
    /// A snapshot puts copies in place of the carried arrays. So it waits until none of these pairs overlaps, where a
    /// store through one would show in the other.
    pub rivals: Vec<[Value; 2]>,
}

/// For a loop that is in no other. The error is why it cannot be done, if that is worth telling.
pub fn of(plan: &Plan, rules: &Rules, id: OpId) -> Result<Checkpoint, Option<&'static str>> {
    let (func, memory) = (plan.func, &plan.activity.memory);
    let (op, body) = (&func.ops[id], func.ops[id].body());
    let is_in_order =
        op.kind == OpKind::Loop || (own_schedule(func, op) == Schedule::Ordered && op.extents().len() == 1);
    if !is_in_order || matches!(op.kind, OpKind::Map { .. }) || !has_loop(func, body) {
        return Err(None);
    }
    let is_array = |value: &Value| func.ty(*value).as_array().is_some() && func.bits(*value).is_none();
    let (inside, mut captured) = (defined_in(func, body), Vec::new());
    each_use(func, op, &mut |used| captured.push(used));
    captured.retain(|&used| !inside.contains(used) && func.bits(used).is_none());
    captured.sort_unstable();
    captured.dedup();

    let (mut unstable, mut touched, mut stores) = (EntitySet::new(), EntitySet::new(), Vec::new());
    func.walk(body, &mut |inner, op| {
        if op.region.is_none() && op.kind.effect() != Effect::Pure && op.kind != OpKind::Store {
            let changed = op.args.iter().filter(|&&arg| is_array(&arg) && !memory.is_stable(inner, arg));
            unstable.extend(changed.map(|&array| memory.class(array)));
        }
        touched.extend(written_by(func, op, rules).into_iter().map(|array| memory.class(array)));
        stores.extend((op.kind == OpKind::Store).then_some(op));
    });
    let owners = region_owners(func);
    let is_written = |array| roots(func, &owners, array).iter().any(|&root| memory.written.contains(root));
    let mut used_within = Vec::new();
    func.each_use(body, &mut |used| used_within.extend(captured.contains(&used).then_some(used)));
    let mut changing: Values = used_within.into_iter().filter(is_array).map(|view| viewed(func, view)).collect();
    changing.sort_unstable();
    changing.dedup();
    changing.retain(|&mut array| unstable.contains(memory.class(array)) && is_written(array));

    let carried: Values = func.carried(op).iter().copied().filter(is_array).collect();
    stores.retain(|store| changing.contains(&viewed(func, store.array())));
    let follows_index =
        |store: &&Op| store.args.iter().take(1).chain(func.element_index(store)).any(|&at| moves(func, op, at));
    if carried.is_empty() && !stores.is_empty() && stores.iter().all(follows_index) {
        // Each iteration has a part of the arrays to itself, so a snapshot would be as large as the tape.
        return Err(None);
    }
    if !is_confined(func, body, rules) || func.any_op(body, |op| op.kind == OpKind::Assemble) {
        return Err(Some("it draws random numbers, prints, or uses a container"));
    }
    if memory.writes_outside {
        return Err(Some("the function stores to an argument, a global or a container"));
    }
    touched.extend(carried.iter().map(|&array| memory.class(array)));
    let is_addressed = |op: &Op| matches!(op.kind, OpKind::Field(0 | 1)) && touched.contains(memory.class(op.array()));

    let mut rivals = Vec::new();
    for (at, &array) in carried.iter().enumerate() {
        let others = carried[..at].iter().copied().chain(live_beside(func, id).into_iter().filter(is_array));
        let is_rival = |&other: &Value| {
            memory.class(other) == memory.class(array)
                && (memory.written.contains(array) || memory.written.contains(other))
        };
        rivals.extend(others.filter(is_rival).map(|other| [array, other]));
    }
    captured
        .extend(changing.iter().chain(rivals.iter().map(|pair| &pair[1])).filter(|&&array| !inside.contains(array)));
    let is_number = |value: &Value| matches!(func.ty(*value), Ty::Scalar(lane) if !lane.is_pointer());
    let fits = |value: &Value| is_number(value) || func.ty(*value).as_array().is_some_and(|ty| ty.ndim > 0);
    let inits = op.inits().iter().enumerate();
    let overwritten: Vec<_> = inits.filter(|init| is_array(init.1) && is_written(*init.1)).map(|init| init.0).collect();
    let restored = changing.iter().copied().chain(overwritten.iter().map(|&at| op.inits()[at]));
    if func.any_op(func.body, is_addressed)
        || restored.flat_map(|array| roots(func, &owners, array)).any(|root| is_foreign(func, root))
        || !func.carried(op).iter().all(fits)
        || !captured.iter().all(|value| is_number(value) || plan.is_held(*value))
    {
        return Err(Some("one of its arrays is made after an early `return`, or may be an argument"));
    }
    Ok(Checkpoint { captured, changing, overwritten, rivals })
}

fn roots(func: &Func, owners: &SecondaryMap<RegionId, Option<OpId>>, array: Value) -> Values {
    let (mut seen, mut pending, mut roots) = (EntitySet::new(), vec![array], Values::new());
    while let Some(next) = pending.pop().map(|array| viewed(func, array)) {
        match func.def_op(next) {
            _ if !seen.insert(next) => {}
            Some(scope) if scope.kind == OpKind::Scope => pending.extend(arrivals(func, scope, next)),
            _ if let Some((_, sources)) = incoming(func, owners, next) => pending.extend(sources),
            _ => roots.push(next),
        }
    }
    roots
}

/// Whether an index or a view follows from a loop's index.
fn moves(func: &Func, op: &Op, value: Value) -> bool {
    let mut pending = vec![value];
    let mut seen = EntitySet::new();
    while let Some(next) = pending.pop() {
        let from = func.def_op(next).filter(|from| from.region.is_none() && from.kind != OpKind::Load);
        pending.extend(from.filter(|_| seen.insert(next)).into_iter().flat_map(|from| &from.args));
        if func.indices(op).contains(&next) {
            return true;
        }
    }
    false
}

/// The values from before a loop whose elements may be used in it or after it.
fn live_beside(func: &Func, id: OpId) -> Vec<Value> {
    let (mut earlier, mut live, mut has_begun) = (EntitySet::new(), Vec::new(), false);
    earlier.extend(func.params().iter().copied());
    let around: Vec<_> = (func.ops.values().filter_map(|op| op.region))
        .filter(|&region| func.nest(region).contains(&func.ops[id].body()))
        .collect();
    func.walk(func.body, &mut |other, op| {
        if has_begun && !matches!(op.kind, OpKind::Field(2..)) {
            live.extend(&op.args);
        }
        has_begun |= other == id;
        if !has_begun && !op.region.is_some_and(|region| around.contains(&region)) {
            earlier.extend(op.results.iter().copied());
        }
    });
    let is_later = |region: &RegionId| *region == func.body || around.contains(region) || *region > func.ops[id].body();
    for region in func.nest(func.body).into_iter().filter(is_later) {
        if let End::Jump(_, values) = &func.regions[region].end {
            live.extend(values);
        }
    }
    live.retain(|&value| earlier.contains(value));
    live.sort_unstable();
    live.dedup();
    live
}
