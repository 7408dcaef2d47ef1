//! Plain questions about the shape of a function.

use oxjit_ir::*;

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

/// How many operands and jumps in a region, or inside it, name each value.
pub fn use_counts(func: &Func, region: RegionId) -> SecondaryMap<Value, u32> {
    let mut uses = SecondaryMap::new();
    func.each_use(region, &mut |value| uses[value] += 1);
    uses
}

/// What a `Read` gives or a `Write` stores.
pub fn accessed_ty(func: &Func, access: &Op) -> Ty {
    func.ty(access.written().unwrap_or_else(|| access.result()))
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

pub fn is_requested(op: &Op) -> bool {
    matches!(op.kind, OpKind::For { schedule: Schedule::Requested(_), .. })
}

pub fn has_loop(func: &Func, region: RegionId) -> bool {
    func.any_op(region, |op| op.kind.is_loop())
}

/// Whether an iteration of the loop with this body may end anywhere but at the body's end.
pub fn continues_early(func: &Func, body: RegionId) -> bool {
    func.any_op(body, |op| {
        op.region.is_some_and(|inner| matches!(func.regions[inner].end, End::Jump(to, _) if to == body))
    })
}

pub fn has_call(func: &Func, region: RegionId) -> bool {
    func.any_op(region, |op| matches!(op.kind, OpKind::Call(_) | OpKind::Extern(..) | OpKind::Atomic(_)))
}

/// Whether an operation is or holds a `Keep`, whose object must live as long as the function runs.
pub fn keeps(func: &Func, op: &Op) -> bool {
    op.kind == OpKind::Keep || op.region.is_some_and(|body| func.any_op(body, |inner| inner.kind == OpKind::Keep))
}

/// Whether a list could let go of an item while the function runs.
pub fn may_release(func: &Func) -> bool {
    func.any_op(func.body, |op| op.kind.may_free())
}

/// What the jumps to a `Scope` give for one of its results.
pub fn arrivals<'a>(func: &'a Func, scope: &Op, result: Value) -> impl Iterator<Item = Value> + use<'a> {
    let at = scope.results.iter().position(|&own| own == result).expect("one of the scope's results");
    let label = scope.body();
    func.jumps(label).filter(move |jump| jump.0 == label).map(move |jump| jump.1[at])
}

/// For a value that a loop carries or gives: the loop, and the value's start followed by what each jump back gives.
pub fn incoming(func: &Func, owners: &SecondaryMap<RegionId, Option<OpId>>, value: Value) -> Option<(OpId, Values)> {
    let (id, list) = match func.def(value) {
        Def::Const(_) => return None,
        Def::Param(region) => (owners[region]?, &func.regions[region].params),
        Def::Result(id) => (id, &func.ops[id].results),
    };
    let op = &func.ops[id];
    let at = op.inits().len().checked_sub(1 + list.iter().rev().position(|&own| own == value)?)?;
    let nexts = func.jumps(op.body()).filter(|jump| jump.0 == op.body()).map(|jump| jump.1[at]);
    Some((id, [op.inits()[at]].into_iter().chain(nexts).collect()))
}

/// The object that a pointer is to.
pub fn object_of(func: &Func, pointer: Value) -> Option<Value> {
    let cast = func.def_op(pointer).filter(|op| op.kind == OpKind::Cast(Cast::Bits))?;
    (func.ty(cast.operand()) == Ty::OBJECT).then(|| cast.operand())
}

/// The list whose field at this offset an operation reads.
pub fn list_field(func: &Func, read: &Op, field: i64) -> Option<Value> {
    (read.kind == OpKind::Read && func.as_int(read.offset()) == Some(field)).then(|| object_of(func, read.base()))?
}

/// The list or the object whose items a pointer is to.
pub fn items_of(func: &Func, pointer: Value) -> Option<Value> {
    let read = func.def_op(pointer).filter(|_| func.ty(pointer) == Ty::PTR)?;
    list_field(func, read, abi::LIST_ITEMS).or(members_of(func, pointer))
}

/// The object whose members a pointer is to.
pub fn members_of(func: &Func, pointer: Value) -> Option<Value> {
    list_field(func, func.def_op(pointer).filter(|_| func.ty(pointer) == Ty::PTR)?, abi::OBJECT_MEMBERS)
}
