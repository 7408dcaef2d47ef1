//! Facts that several passes ask for.

mod affine;
mod alias;
mod conflict;
mod reduction;
mod sharing;

pub use affine::{Affine, Growth, constant_difference, element_step, expand};
pub use alias::{Source, may_alias, root, source};
pub use conflict::{are_alike, conflict};
pub use reduction::{Reduction, reductions};
pub use sharing::Sharing;

use oxjit_ir::{EntitySet, Func, Op, OpId, OpKind, RegionId, Schedule, SecondaryMap, Ty, Value};

/// The values that a region or any inside it defines.
pub fn defined_in(func: &Func, region: RegionId) -> EntitySet<Value> {
    let mut defined: EntitySet<Value> = EntitySet::new();
    defined.extend(func.nest(region).into_iter().flat_map(|inner| func.regions[inner].params.iter().copied()));
    func.walk(region, &mut |_, op| defined.extend(op.results.iter().copied()));
    defined
}

/// Visits what an operation uses, in its region too.
pub fn each_use(func: &Func, op: &Op, visit: &mut impl FnMut(Value)) {
    op.args.iter().copied().for_each(&mut *visit);
    op.region.into_iter().for_each(|region| func.each_use(region, visit));
}

/// What a `Read` gives or a `Write` stores.
pub fn accessed_ty(func: &Func, access: &Op) -> Ty {
    func.ty(if access.kind == OpKind::Write { access.args[2] } else { access.results[0] })
}

/// The operation that each region is the body of.
pub fn region_owners(func: &Func) -> SecondaryMap<RegionId, Option<OpId>> {
    let mut owners = SecondaryMap::new();
    func.walk(func.body, &mut |id, op| op.region.into_iter().for_each(|region| owners[region] = Some(id)));
    owners
}

pub fn is_threaded(op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Threads, .. })
}

pub fn has_loop(func: &Func, region: RegionId) -> bool {
    func.any_op(region, |op| op.kind.is_loop())
}

pub fn has_call(func: &Func, region: RegionId) -> bool {
    func.any_op(region, |op| matches!(op.kind, OpKind::Call(_) | OpKind::Extern(..) | OpKind::Atomic(_)))
}

/// Whether a list could let go of an item while the function runs.
pub fn may_release(func: &Func) -> bool {
    func.any_op(func.body, |op| match &op.kind {
        OpKind::Extern(callee) => callee.may_free(),
        _ => matches!(op.kind, OpKind::Call(_) | OpKind::Launch(_)),
    })
}
