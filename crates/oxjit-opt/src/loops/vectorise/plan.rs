//! Decides whether a loop can be widened, whether that pays, and to how many lanes.

use super::inner::exits;
use super::interleaved::{masks_stores, place_beside};
use super::mask::MAX_CONDITIONS;
use super::memory::{Access, Pattern};
use crate::Target;
use crate::analysis::{Evolution, Reduction, ScalarEvolution, reductions};
use crate::rewrite::copy::Copier;
use crate::tuning::vector;
use oxjit_ir::*;

pub struct Accumulator {
    pub reduction: Reduction,
    /// It only counts, so 32-bit lanes hold it.
    pub counts: bool,
    /// A float sum that may not be regrouped: each step's terms are added to a scalar one by one.
    pub in_order: bool,
}

pub struct VectorisationPlan {
    pub lanes: u8,
    /// If this is less, a second loop of this width does most of what the first leaves.
    pub min_lanes: u8,
    /// Whether the last step goes back over some iterations, so as to leave none to the scalar loop.
    pub overlaps_at_end: bool,
    /// What an inner loop carries a mask as.
    pub mask_lane: Lane,
    pub independent: bool,
    pub accumulators: Vec<Accumulator>,
    /// In program order.
    pub accesses: Vec<Access>,
    /// The values that differ from lane to lane.
    pub varying: EntitySet<Value>,
    /// The operations that are in inner loops.
    pub nested: EntitySet<OpId>,
    /// The results of the divisions that are done by [`super::reciprocal`].
    pub by_reciprocal: EntitySet<Value>,
}

/// Tenths of an instruction, for each iteration.
#[derive(Default)]
struct Cost {
    scalar: u32,
    /// What a vector shares among its lanes, and what it still does lane by lane.
    shared: u32,
    per_lane: u32,
    widest_bits: u32,
    /// Whether it does more than fill or copy.
    computes: bool,
    /// How many of the shared operations need the divider.
    divisions: u32,
}

impl VectorisationPlan {
    pub fn new(
        b: &mut Builder,
        copier: &Copier,
        op: &Op,
        evolution: &ScalarEvolution,
        independent: bool,
        target: Target,
    ) -> Result<VectorisationPlan, &'static str> {
        let func = copier.source;
        let nested = nested_ops(func, op.body());
        let accumulator = |reduction| accumulator(func, reduction, independent, &nested);
        let reductions = reductions(func, op).ok_or("each iteration needs a value from the one before")?;
        let accumulators = reductions.into_iter().map(accumulator).collect::<Option<_>>();
        let accumulators =
            accumulators.ok_or("its floats must be combined in order; `fastmath=True` would lift that")?;
        let mut plan = VectorisationPlan {
            lanes: 0,
            min_lanes: 0,
            overlaps_at_end: false,
            mask_lane: Lane::Bool,
            independent,
            accumulators,
            accesses: Vec::new(),
            varying: EntitySet::new(),
            nested,
            by_reciprocal: EntitySet::new(),
        };
        plan.varying.extend(func.regions[op.body()].params.iter().copied());
        // The last holds the operations of inner loops that some lanes leave before others.
        let mut ops = Vec::new();
        let mut branches = 0;
        let mut divergent = EntitySet::<OpId>::new();
        live_ops(func, op.body(), &func.nest(op.body()), &mut ops);
        for &id in &ops {
            let inner = &func.ops[id];
            let is_varying = inner.args.iter().any(|&arg| plan.varying.contains(arg));
            match inner.kind {
                OpKind::Read | OpKind::Write => {
                    let is_conditional = inner.parent != op.body() || continues_before(func, op.body(), id);
                    let is_nested = plan.nested.contains(id);
                    let access = Access::new(b, copier, evolution, id, &plan.varying, is_conditional, is_nested);
                    let access = access.ok_or(
                        "its iterations may store to the same place, or it changes arrays from iteration to iteration",
                    )?;
                    if is_nested && access.is_lane_by_lane(target) {
                        return Err("its inner loop reads scattered memory");
                    }
                    plan.accesses.push(access);
                }
                OpKind::For { .. } | OpKind::Loop => {
                    let exits = exits(func, inner, &func.nest(op.body()));
                    let carried = &func.regions[inner.body()].params;
                    if !exits.is_empty() || inner.extents().iter().any(|&count| plan.varying.contains(count)) {
                        branches += exits.len() + 1;
                        func.walk(inner.body(), &mut |id, _| _ = divergent.insert(id));
                    }
                    plan.varying.extend(carried[inner.extents().len()..].iter().chain(&inner.results).copied());
                }
                OpKind::If => branches += usize::from(!leaves(func, inner, &func.nest(op.body()))),
                OpKind::Scope | OpKind::Check(_) | OpKind::Index { .. } => {}
                // Every lane would pay in full for the slowest one's iterations.
                _ if is_varying && divergent.contains(id) && is_lane_by_lane(func, inner, target) => {
                    return Err("its inner loop has arithmetic that is done one lane at a time");
                }
                ref kind if is_lanewise(kind) => {}
                _ => return Err("it calls a routine or allocates"),
            }
            if is_varying || inner.kind == OpKind::Scope {
                plan.varying.extend(inner.results.iter().copied());
            }
            if inner.results.iter().chain(&inner.written()).any(|&value| func.lane(value).is_pointer()) {
                return Err("it handles a different array or list on each iteration");
            }
        }
        plan.scatter_stores_with_gaps(func, target);
        let cost = plan.cost(func, op, &ops, evolution, target);
        plan.spare_the_divider(func, &ops, evolution, &cost, target);
        let is_narrowed = !cost.computes && target.vector_bits > vector::MAX_COPYING_BITS;
        let native = if is_narrowed { vector::MAX_COPYING_BITS } else { target.vector_bits } / cost.widest_bits.max(8);
        // Several vectors to a step hide the latency of an accumulator or a long polynomial.
        let regroups_floats =
            plan.accumulators.iter().any(|a| !a.in_order && func.lane(a.reduction.chain[0]).is_float());
        let vectors = match cost.shared / vector::INSTRUCTION {
            _ if is_narrowed => 1,
            _ if regroups_floats && plan.accumulators.len() >= vector::ENOUGH_ACCUMULATORS => 1,
            0..=vector::MAX_INTERLEAVED_BY_FOUR if regroups_floats => 4,
            0..=vector::MAX_INTERLEAVED_BY_TWO => 2,
            _ => 1,
        };
        let is_in_a_loop = b.is_in_a_loop();
        plan.lanes = (native * vectors).min(64) as u8;
        // A row is short enough for a scalar epilogue of many iterations to take as long as all the rest.
        let leaves_much = plan.lanes >= vector::MIN_LANES_FOR_SECOND_LOOP
            && cost.shared / vector::INSTRUCTION < vector::MIN_OVERLAPPED
            && cost.per_lane == 0
            && is_in_a_loop;
        plan.min_lanes = match vectors {
            4 => native.min(64) as u8,
            2 if leaves_much => plan.lanes / 4,
            _ => plan.lanes,
        };
        plan.overlaps_at_end = cost.shared / vector::INSTRUCTION >= vector::MIN_OVERLAPPED
            && plan.accumulators.is_empty()
            && plan.may_repeat(func);
        if target.vector_bits < 512 {
            plan.mask_lane = if cost.widest_bits > 32 { Lane::I64 } else { Lane::I32 };
        }
        let pays = cost.shared / native + cost.per_lane < cost.scalar * vector::MAX_COST_PERCENT / 100;
        let count = copier.get(b, op.count());
        let is_short = b.range(count).1 < plan.min_lanes.into();
        if is_short {
            Err("it is too short")
        } else if branches > MAX_CONDITIONS {
            Err("it has too many branches")
        } else if !pays || native < 2 {
            Err("too much of its work would be done one lane at a time")
        } else {
            Ok(plan)
        }
    }

    fn scatter_stores_with_gaps(&mut self, func: &Func, target: Target) {
        let has_gaps = |store: &Access| {
            let neighbours = self.accesses.iter().filter(|other| place_beside(func, store, other).is_some());
            store.is_write && Some(neighbours.count() as i64) < store.shuffled_step && !masks_stores(target)
        };
        let scattered: Vec<_> = self.accesses.iter().map(has_gaps).collect();
        for (store, _) in self.accesses.iter_mut().zip(scattered).filter(|pair| pair.1) {
            store.shuffled_step = None;
        }
    }

    fn spare_the_divider(
        &mut self,
        func: &Func,
        ops: &[OpId],
        evolution: &ScalarEvolution,
        cost: &Cost,
        target: Target,
    ) {
        for op in ops.iter().map(|&id| &func.ops[id]) {
            if let OpKind::Binary(Binary::FDiv, FastMath { reciprocal: false, .. }) = op.kind
                && self.varying.contains(op.lhs())
                && evolution.classify(op.rhs()) == Evolution::Invariant
            {
                let each = op.kind.cost() + vector::spare_instructions(func.lane(op.lhs()), target);
                let is_waiting = cost.shared / vector::INSTRUCTION + cost.per_lane < each * cost.divisions;
                if is_waiting {
                    self.by_reciprocal.insert(op.result());
                }
            }
        }
    }

    pub fn access(&self, id: OpId) -> Option<&Access> {
        self.accesses.iter().find(|access| access.op == id)
    }

    pub fn is_count(&self, value: Value) -> bool {
        self.accumulators.iter().any(|accumulator| accumulator.counts && accumulator.reduction.chain.contains(&value))
    }

    fn cost(&self, func: &Func, op: &Op, ops: &[OpId], evolution: &ScalarEvolution, target: Target) -> Cost {
        let mut cost = Cost { scalar: vector::INSTRUCTION, ..Cost::default() };
        // Address arithmetic stays scalar, so only what is needed as a vector is counted.
        let mut needed: EntitySet<Value> = EntitySet::new();
        needed.extend(func.jumps(op.body()).flat_map(|jump| jump.1).copied());
        for &id in ops.iter().rev() {
            let inner = &func.ops[id];
            if inner.kind.effect() == Effect::Pure && !inner.results.iter().any(|&result| needed.contains(result)) {
                continue;
            }
            let access = self.access(id);
            let skipped = match (access, &inner.kind) {
                (Some(access), _) if access.pattern != Pattern::Scattered => 2,
                (_, OpKind::Index { .. }) if self.nested.contains(id) => 2,
                _ if inner.results.first().is_some_and(|&result| self.is_count(result)) => inner.args.len(),
                (_, OpKind::Check(_)) => {
                    needed.insert(inner.condition());
                    inner.args.len()
                }
                _ => 0,
            };
            needed.extend(inner.args[skipped..].iter().copied());
            if inner.results.first().is_some_and(|&result| self.is_count(result)) {
                let counted = inner.args.iter().filter_map(|&arg| counted_condition(func, arg));
                needed.extend(counted.chain(
                    inner.args.iter().copied().filter(|&arg| self.is_count(arg) || func.lane(arg) == Lane::Bool),
                ));
            }
            let vectors =
                inner.results.iter().chain(&inner.args[skipped..]).filter(|&&value| self.varying.contains(value));
            let bits = vectors.map(|&value| if self.is_count(value) { 32 } else { func.lane(value).bits() }).max();
            cost.widest_bits = cost.widest_bits.max(bits.unwrap_or(0)).max(access.map_or(0, Access::vector_bits));
            cost.computes |= access.is_none();
            cost.divisions += u32::from(bits.is_some() && matches!(inner.kind, OpKind::Binary(Binary::FDiv, _)));
            let branches = inner.kind == OpKind::If || inner.kind.is_loop();
            let own = if branches { vector::BRANCH } else { vector::INSTRUCTION * inner.kind.cost() };
            let is_index_arithmetic =
                inner.results.first().is_some_and(|&result| evolution.classify(result) == Evolution::Affine);
            cost.scalar += if is_index_arithmetic { 0 } else { own };
            match (bits, access) {
                (_, Some(access)) if access.is_lane_by_lane(target) => {
                    cost.per_lane +=
                        if access.is_conditional { vector::SCALARISED_MASKED_ACCESS } else { vector::SCALARISED_ACCESS }
                }
                (Some(_), None) if is_lane_by_lane(func, inner, target) => cost.per_lane += own + vector::LANE_MOVES,
                (_, Some(Access { shuffled_step: Some(step), .. })) => {
                    cost.shared += (1 + step.unsigned_abs() as u32) * own
                }
                (_, Some(access)) if access.is_conditional => cost.shared += vector::MASKED_FACTOR * own,
                _ => cost.shared += own,
            }
        }
        let waits = self.accumulators.iter().filter(|accumulator| accumulator.in_order).count() as u32;
        cost.per_lane += if waits == 0 { 0 } else { vector::ORDERED_SUM_LATENCY + vector::LANE_MOVES * waits };
        cost
    }
}

fn nested_ops(func: &Func, body: RegionId) -> EntitySet<OpId> {
    let mut nested = EntitySet::new();
    func.walk(body, &mut |_, op| {
        if op.kind.is_loop() {
            func.walk(op.body(), &mut |id, _| _ = nested.insert(id));
        }
    });
    nested
}

/// Whether a branch always raises or leaves the loop whose regions these are.
pub fn leaves(func: &Func, branch: &Op, inside: &[RegionId]) -> bool {
    let own = func.nest(branch.body());
    func.jumps(branch.body()).all(|jump| own.contains(&jump.0) || !inside.contains(&jump.0))
}

/// The operations that a vector step runs. A branch that leaves the loop is the epilogue's business.
fn live_ops(func: &Func, region: RegionId, inside: &[RegionId], ops: &mut Vec<OpId>) {
    for &id in &func.regions[region].ops {
        let op = &func.ops[id];
        ops.push(id);
        if let Some(body) = op.region.filter(|_| op.kind != OpKind::If || !leaves(func, op, inside)) {
            live_ops(func, body, inside, ops);
        }
    }
}

/// Whether some iterations may end before they reach this operation of the body.
fn continues_before(func: &Func, body: RegionId, id: OpId) -> bool {
    let earlier = func.regions[body].ops.iter().take_while(|&&other| other != id);
    earlier.filter_map(|&other| func.ops[other].region).any(|region| func.jumps(region).any(|jump| jump.0 == body))
}

/// The condition that a value counts, as 0 or 1.
pub fn counted_condition(func: &Func, value: Value) -> Option<Value> {
    let cast = func.def_op(value).filter(|op| op.kind == OpKind::Cast(Cast::ZeroExtend))?;
    (func.lane(cast.operand()) == Lane::Bool).then_some(cast.operand())
}

fn accumulator(func: &Func, reduction: Reduction, independent: bool, nested: &EntitySet<OpId>) -> Option<Accumulator> {
    let repeats = reduction.steps.iter().any(|&step| nested.contains(step));
    let steps = || reduction.steps.iter().map(|&step| &func.ops[step]);
    let is_add = |step: &Op, add: Binary| matches!(step.kind, OpKind::Binary(op, _) if op == add);
    let adds_bit =
        |step: &Op| step.args.iter().any(|&arg| counted_condition(func, arg).is_some() || func.as_int(arg) == Some(1));
    let counts = func.ty(reduction.chain[0]) == Ty::I64
        && nested.is_empty()
        && steps().len() <= 2
        && steps().all(|step| is_add(step, Binary::Add) && adds_bit(step));
    let in_order = !independent && !reduction.may_regroup(func);
    let is_single_sum = reduction.op == Binary::FAdd && steps().len() == 1 && !repeats;
    (!in_order || is_single_sum).then_some(Accumulator { reduction, counts, in_order })
}

/// Whether an operation is widened just by giving it vectors. One that gives a pointer is refused for that.
fn is_lanewise(kind: &OpKind) -> bool {
    use OpKind::*;
    match kind {
        Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Math(_) | Offset | Symbol(_) => true,
        // The plan has a case for each of these.
        Index { .. } | Check(_) | Read | Write | Scope | If | Loop | For { .. } => false,
        Allocate { .. } | Stack(_) | Keep | Call(_) | Extern(_) | Kernel(_) | Device(_) | Atomic(_) => false,
        // These are gone by now, or come later.
        Alloc { .. } | Assemble | Field(_) | View(_) | Restride | Load | Store | Map { .. } | Fill { .. } => false,
        Library(_) | Unlikely | Splat | Iota | Shuffle(_) | Reduce(_) | Slot(_) | Launch(_) | Poll => false,
    }
}

/// Whether the processor has no vector instruction for an operation.
fn is_lane_by_lane(func: &Func, op: &Op, target: Target) -> bool {
    let is_wide = |value: Value| func.lane(value) == Lane::I64;
    match op.kind {
        OpKind::Math(function) => !function.has_common_path(),
        OpKind::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem, _) => {
            is_wide(op.lhs()) || func.bits(op.rhs()).is_none()
        }
        OpKind::Binary(Binary::MulSaturating, _) => true,
        OpKind::Cast(Cast::SignedToFloat | Cast::UnsignedToFloat) => {
            is_wide(op.operand()) && func.lane(op.result()) == Lane::F32 && target.vector_bits < 512
        }
        OpKind::Cast(Cast::FloatToSigned) => is_wide(op.result()) && target.vector_bits < 512,
        _ => false,
    }
}
