//! Finds threaded loops whose passes depend on each other in a way that no private copy could mend.

use super::{Sharing, constant_difference, expand, root};
use oxjit_ir::*;

/// What the passes would race on.
pub fn conflict(func: &Func, threaded: &Op) -> Option<&'static str> {
    let (sharing, mut accesses) = (Sharing::of(func, threaded), Vec::new());
    func.walk(threaded.body(), &mut |id, op| {
        if matches!(op.kind, OpKind::Load | OpKind::Store | OpKind::Read | OpKind::Write | OpKind::Extern(..)) {
            accesses.push(&func.ops[id]);
        }
    });
    let of_kind = |kind: OpKind| accesses.iter().copied().filter(move |op| op.kind == kind);
    let in_shared_object = |place: &[Value]| sharing.is_shared(place) && is_in_object(func, place[0]);
    let is_read_back = |write: &Op| {
        let are_apart = |read: &Op| constant_difference(func, read.args[1], write.args[1]).is_some_and(|gap| gap != 0);
        of_kind(OpKind::Read).any(|read| are_alike(func, read.args[0], write.args[0]) && !are_apart(read))
    };
    // Two threads that replace one reference would both release it.
    let replaces = |op: &&Op| op.calls(&routines::REPLACE);
    if of_kind(OpKind::Write).any(|write| in_shared_object(&write.args[..2]) && is_read_back(write))
        || accesses.iter().copied().filter(replaces).any(|op| in_shared_object(&op.args[..1]))
    {
        return Some("its passes update the same item of a list or field of an object");
    }
    let meets_a_load = |store: &Op| {
        let mut loads = of_kind(OpKind::Load).filter(|load| load.args[0] == store.args[0]);
        sharing.is_common(store.args[0]) && loads.any(|load| are_neighbours(func, threaded, &sharing, store, load))
    };
    (threaded.extents().len() == 1 && of_kind(OpKind::Store).any(meets_a_load) && !takes_turns(func, threaded))
        .then_some("one pass reads an element that another stores")
}

/// Whether a pointer is to an object's fields or to a list's items.
fn is_in_object(func: &Func, pointer: Value) -> bool {
    func.def_op(root(func, pointer)).is_some_and(|op| match op.kind {
        OpKind::Cast(Cast::Bits) => func.ty(op.args[0]) == Ty::OBJECT,
        OpKind::Read => is_in_object(func, op.args[0]),
        _ => false,
    })
}

/// Whether two values are computed or looked up in the same way.
pub fn are_alike(func: &Func, a: Value, b: Value) -> bool {
    let is_repeatable = |op: &Op| op.kind.effect() == Effect::Pure || op.kind == OpKind::Read;
    let do_the_same = |x: &Op, y: &Op| match (&x.kind, &y.kind) {
        (OpKind::Index { .. }, OpKind::Index { .. }) => true,
        (x_kind, y_kind) => x_kind == y_kind && is_repeatable(x) && x.results.len() == 1,
    };
    let mut pending = vec![(a, b)];
    for _ in 0..256 {
        match pending.pop().map(|(a, b)| (a == b, func.def_op(a), func.def_op(b))) {
            None => return true,
            Some((true, ..)) => {}
            Some((_, Some(x), Some(y))) if do_the_same(x, y) => {
                pending.extend(x.args.iter().copied().zip(y.args.iter().copied()))
            }
            _ => break,
        }
    }
    false
}

/// Whether what one pass loads is what a pass some fixed number away stores, as in `a[i] = a[i - 1]`.
fn are_neighbours(func: &Func, threaded: &Op, sharing: &Sharing, store: &Op, load: &Op) -> bool {
    let unchecked = |&position: &Value| match func.def_op(position) {
        Some(op) if matches!(op.kind, OpKind::Index { .. }) => op.args[0],
        _ => position,
    };
    let (pass, mut distance) = (func.regions[threaded.body()].params[0], None);
    for (loaded, stored) in load.args[1..].iter().map(unchecked).zip(store.args[1..].iter().map(unchecked)) {
        let (Some(gap), Some((mut terms, _))) =
            (constant_difference(func, stored, loaded), expand(func, vec![(stored, 1)]))
        else {
            return false;
        };
        let step = terms.remove(&pass).unwrap_or(0);
        terms.retain(|&term, _| !sharing.is_common(term));
        let can_meet = match step {
            0 if terms.is_empty() => gap == 0,
            0 => terms.iter().all(|(&term, &factor)| func.def_op(term).is_none() && gap.checked_rem(factor) == Some(0)),
            _ => {
                terms.is_empty()
                    && gap.wrapping_rem(step) == 0
                    && *distance.get_or_insert(gap.wrapping_div(step)) == gap.wrapping_div(step)
            }
        };
        if !can_meet {
            return false;
        }
    }
    let passes = func.as_int(threaded.args[0]).map_or(u64::MAX, i64::unsigned_abs);
    distance.is_some_and(|distance| (1..passes).contains(&distance.unsigned_abs()))
}

/// Whether the index modulo something decides what a pass touches, as when only the red squares of a board are updated.
fn takes_turns(func: &Func, threaded: &Op) -> bool {
    let (mut positions, mut turns, mut found) = (EntitySet::<Value>::new(), EntitySet::<Value>::new(), false);
    positions.insert(func.regions[threaded.body()].params[0]);
    func.walk(threaded.body(), &mut |_, op| {
        let any_in = |set: &EntitySet<Value>, values: &[Value]| values.iter().any(|&value| set.contains(value));
        found |= match op.kind {
            OpKind::If => any_in(&turns, &op.args),
            OpKind::Load | OpKind::Store => any_in(&turns, &op.args[..=func.array_ty(op.args[0]).ndim.into()]),
            _ => any_in(&turns, op.extents()),
        };
        if op.kind.effect() == Effect::Pure && any_in(&positions, &op.args) {
            let is_modulo = matches!(op.kind, OpKind::Binary(Binary::SRem | Binary::URem | Binary::And, _))
                && func.ty(op.args[0]) == Ty::I64;
            if is_modulo || any_in(&turns, &op.args) {
                turns.extend(op.results.iter().copied());
            }
            positions.extend(op.results.iter().copied());
        } else if matches!(op.kind, OpKind::Index { .. }) && turns.contains(op.args[0]) {
            turns.extend(op.results.iter().copied());
        }
    });
    found
}
