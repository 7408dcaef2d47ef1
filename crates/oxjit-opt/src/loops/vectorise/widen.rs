//! Emits one vector step.

use super::mask::Mask;
use super::memory::{Access, Pattern, is_same_place};
use super::plan::{VectorisationPlan, leaves};
use crate::Target;
use crate::analysis::overlap::may_share_bytes;
use crate::analysis::{Reduction, ScalarEvolution};
use crate::lower::elementary;
use crate::rewrite::copy::Copier;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// A store that waits for the end of the step.
pub struct Deferred<'a> {
    pub access: &'a Access,
    pub value: Value,
    pub mask: Mask,
}

pub struct Widener<'a> {
    pub(super) b: &'a mut Builder,
    pub(super) copier: &'a Copier<'a>,
    evolution: &'a ScalarEvolution<'a>,
    pub(super) plan: &'a VectorisationPlan,
    pub(super) target: Target,
    /// The index in the first lane.
    first: Value,
    /// Where to jump, and with what, to stop before this step.
    stop: (RegionId, &'a [Value]),
    pub(super) inside: Vec<RegionId>,
    /// A value that is the same in every lane stays a scalar.
    pub(super) values: FxHashMap<Value, Value>,
    pub(super) mask: Mask,
    pub(super) conditions: usize,
    /// For each label, the lanes that have jumped to it and their values.
    pub(super) arrived: FxHashMap<RegionId, (Mask, Values)>,
    /// The lanes that need the epilogue, since that was last tested.
    stopping: Option<Value>,
    stores: Vec<Deferred<'a>>,
}

impl<'a> Widener<'a> {
    pub fn new(
        b: &'a mut Builder,
        copier: &'a Copier,
        evolution: &'a ScalarEvolution,
        plan: &'a VectorisationPlan,
        target: Target,
        first: Value,
        stop: (RegionId, &'a [Value]),
    ) -> Widener<'a> {
        let mask = Mask::constant(b, plan.lanes, true);
        let (inside, values, arrived, stores) = Default::default();
        Widener {
            b,
            copier,
            evolution,
            plan,
            target,
            first,
            stop,
            inside,
            values,
            mask,
            conditions: 0,
            arrived,
            stopping: None,
            stores,
        }
    }

    /// Gives the next carried values.
    pub fn step(mut self, op: &Op, carried: &[Value]) -> Values {
        let func = self.copier.source;
        let lanes = self.plan.lanes;
        self.inside = func.nest(op.body());
        let params = &func.regions[op.body()].params;
        let first = self.b.splat(self.first, lanes);
        let iota = self.b.value(OpKind::Iota, &[], Ty::Vector(Lane::I64, lanes));
        self.values.insert(params[0], self.b.add(first, iota));
        for ((&param, &value), accumulator) in params[1..].iter().zip(carried).zip(&self.plan.accumulators) {
            let start = if accumulator.in_order { Reduction::identity(Binary::FAdd, self.b, value) } else { value };
            self.values.insert(param, start);
        }
        self.region(op.body());
        self.stop_if_needed();
        let stores = std::mem::take(&mut self.stores);
        let mut left = &stores[..];
        while let Some(&Deferred { access, value, mask }) = left.first() {
            let shuffled = self.write_shuffled(left);
            if shuffled == 0 {
                let (base, offset) = self.address(access);
                let args: Values = [base, offset, value].into_iter().chain(mask.partial()).collect();
                self.b.op(OpKind::Write, &args, &[]);
            }
            left = &left[shuffled.max(1)..];
        }
        let mut next = self.arrived.remove(&op.body()).map_or(carried.into(), |arrived| arrived.1);
        for ((next, &total), accumulator) in next.iter_mut().zip(carried).zip(&self.plan.accumulators) {
            if accumulator.in_order && *next != total {
                *next = self.b.value(OpKind::Reduce(Binary::FAdd), &[*next, total], self.b.ty(total));
            }
        }
        next
    }

    pub(super) fn get(&mut self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or_else(|| self.copier.get(self.b, value))
    }

    pub(super) fn vector(&mut self, value: Value) -> Value {
        let value = self.get(value);
        self.spread(value)
    }

    pub(super) fn spread(&mut self, value: Value) -> Value {
        if self.b.ty(value).is_vector() { value } else { self.b.splat(value, self.plan.lanes) }
    }

    pub(super) fn any(&mut self, mask: Value) -> Value {
        self.b.value(OpKind::Reduce(Binary::Or), &[mask], Ty::BOOL)
    }

    /// Leaves the step to the epilogue if the condition holds in an active lane.
    fn stop_where(&mut self, condition: Value) {
        if self.mask.is_full() && self.b.ty(condition) == Ty::BOOL {
            let condition = self.b.value(OpKind::Unlikely, &[condition], Ty::BOOL);
            return self.b.jump_if(condition, self.stop.0, self.stop.1);
        }
        let condition = self.spread(condition);
        let active = self.b.and(condition, self.mask.value);
        self.stopping = Some(self.stopping.map_or(active, |earlier| self.b.or(earlier, active)));
    }

    pub(super) fn stop_if_needed(&mut self) {
        if let Some(stopping) = self.stopping.take() {
            let any = self.any(stopping);
            let any = self.b.value(OpKind::Unlikely, &[any], Ty::BOOL);
            self.b.jump_if(any, self.stop.0, self.stop.1);
        }
    }

    pub(super) fn region(&mut self, region: RegionId) {
        let func = self.copier.source;
        for &id in &func.regions[region].ops {
            if self.mask.is_empty() {
                return;
            }
            self.op(id);
        }
        match &func.regions[region].end {
            _ if self.mask.is_empty() => {}
            End::Jump(label, values) if self.inside.contains(label) => {
                let values = values.iter().map(|&value| self.vector(value)).collect();
                self.arrive(*label, values);
            }
            _ => self.stop_where(self.mask.value),
        }
        self.mask = Mask::constant(self.b, self.plan.lanes, false);
    }

    /// Records that the active lanes have jumped to a label with these vectors.
    pub(super) fn arrive(&mut self, label: RegionId, mut values: Values) {
        let mut lanes = self.mask;
        if let Some((earlier, old)) = self.arrived.remove(&label) {
            values.iter_mut().zip(old).for_each(|(new, old)| *new = self.b.select(earlier.value, old, *new));
            lanes = lanes.or(self.b, earlier);
        }
        self.arrived.insert(label, (lanes, values));
    }

    fn op(&mut self, id: OpId) {
        let outer = std::mem::replace(&mut self.b.span, self.copier.source.ops[id].span);
        self.widen(id);
        self.b.span = outer;
    }

    fn widen(&mut self, id: OpId) {
        let func = self.copier.source;
        let op = &self.copier.source.ops[id];
        let result = match op.kind {
            OpKind::If if leaves(func, op, &self.inside) => {
                let condition = self.get(op.condition());
                return self.stop_where(condition);
            }
            OpKind::If => {
                let outer = self.mask;
                let condition = Mask::condition(self.vector(op.condition()), self.conditions);
                self.conditions += 1;
                self.mask = outer.and(self.b, condition);
                self.region(op.body());
                self.mask = condition.not(self.b).and(self.b, outer);
                return;
            }
            OpKind::Scope => {
                let outer = self.mask;
                self.region(op.body());
                if let Some((lanes, values)) = self.arrived.remove(&op.body()) {
                    let leaves_scope = |jump: (RegionId, _)| jump.0 < op.body() && self.inside.contains(&jump.0);
                    let keeps_all = lanes.covers(outer) || !func.jumps(op.body()).any(leaves_scope);
                    self.mask = if keeps_all { outer } else { lanes };
                    self.values.extend(op.results.iter().copied().zip(values));
                }
                return;
            }
            OpKind::For { .. } | OpKind::Loop => return self.inner_loop(op),
            OpKind::Index { .. } if !self.plan.nested.is_empty() && self.is_linear(op.result()) => {
                self.linear_index(op)
            }
            OpKind::Check(_) => {
                let holds = self.get(op.condition());
                let fails = self.b.not(holds);
                return self.stop_where(fails);
            }
            OpKind::Index { wraps, ref check } => {
                let remark = |_| Remark::new(op.span, RemarkKind::Checks, "an index is checked on each iteration");
                self.b.func.remarks.extend(check.as_ref().map(remark));
                self.index(op, wraps, check.is_some())
            }
            _ if let Some(access) = self.plan.access(id) => match op.written() {
                Some(value) => return self.defer(access, value),
                None => self.read(access, func.lane(op.result())),
            },
            _ => self.pure(op),
        };
        self.values.insert(op.result(), result);
    }

    fn pure(&mut self, op: &Op) -> Value {
        let mut args = op.args.iter().map(|&arg| self.get(arg)).collect::<Values>();
        let result = op.result();
        let mut ty = self.copier.source.ty(result);
        if let [dividend, divisor] = args[..]
            && self.plan.by_reciprocal.contains(result)
            && !self.b.ty(divisor).is_vector()
        {
            let made_by = self.copier.source.def_op(op.lhs()).map(|op| &op.kind);
            let is_whole = matches!(made_by, Some(OpKind::Cast(Cast::SignedToFloat | Cast::UnsignedToFloat)));
            let dividends = self.spread(dividend);
            return super::reciprocal::divide(self.b, dividends, divisor, is_whole);
        }
        if self.plan.varying.contains(result) {
            if self.plan.is_count(result) {
                let is_wide = |arg: &&mut Value| self.b.func.lane(**arg) == Lane::I64;
                let wide: Vec<_> = args.iter_mut().filter(is_wide).collect();
                wide.into_iter().for_each(|arg| *arg = self.b.cast(Cast::Truncate, *arg, Lane::I32));
                ty = Ty::I32;
            }
            args.iter_mut().for_each(|arg| *arg = self.spread(*arg));
            ty = Ty::Vector(ty.lane(), self.plan.lanes);
        }
        match op.kind {
            OpKind::Math(function) if ty.is_vector() => {
                elementary::expand(self.b, function, &args, self.mask.value, self.target.fma)
            }
            OpKind::Cast(Cast::SignedToFloat)
                if let [integers] = args[..]
                    && ty.is_vector()
                    && self.b.ty(integers) == ty.with_lane(Lane::I64)
                    && ty.lane() == Lane::F64
                    && self.target.vector_bits < 512 =>
            {
                int64_to_float64(self.b, integers)
            }
            _ => self.b.value(op.kind.clone(), &args, ty),
        }
    }

    fn index(&mut self, op: &Op, wraps: bool, is_checked: bool) -> Value {
        let mut at = self.get(op.position());
        let mut extent = self.get(op.axis_extent());
        if self.plan.varying.contains(op.result()) {
            (at, extent) = (self.spread(at), self.spread(extent));
        }
        if wraps {
            let is_negative = self.b.compare_int(Compare::SLt, at, 0);
            let wrapped = self.b.add(at, extent);
            at = self.b.select(is_negative, wrapped, at);
        }
        if is_checked {
            let is_outside = self.b.compare(Compare::ULe, extent, at);
            self.stop_where(is_outside);
        }
        at
    }

    fn is_linear(&mut self, value: Value) -> bool {
        self.plan.varying.contains(value) && self.lane_stride(value).is_some()
    }

    fn lane_stride(&mut self, value: Value) -> Option<Value> {
        self.evolution.stride_among(self.b, self.copier, value, 0, &|value| self.plan.varying.contains(value))
    }

    /// An index whose lanes are a fixed distance apart. They stay so, since one that is negative is left to the
    /// epilogue.
    fn linear_index(&mut self, op: &Op) -> Value {
        let at = self.vector(op.position());
        let extent = self.get(op.axis_extent());
        let stride = self.lane_stride(op.position()).and_then(|stride| self.b.func.as_int(stride));
        if let (Some(stride @ -0xffff..=0xffff), true) = (stride, self.mask.is_full()) {
            let first = self.in_first_lane(op.position());
            let last = self.b.binary_int(Binary::Add, first, stride * (i64::from(self.plan.lanes) - 1));
            let [first, last] = [first, last].map(|end| self.b.compare(Compare::ULe, extent, end));
            let is_outside = self.b.or(first, last);
            self.stop_where(is_outside);
        } else {
            let extent = self.spread(extent);
            let is_outside = self.b.compare(Compare::ULe, extent, at);
            self.stop_where(is_outside);
        }
        at
    }

    /// Of a value whose lanes are a fixed distance apart.
    pub(super) fn in_first_lane(&mut self, value: Value) -> Value {
        match self.copier.source.def_op(value) {
            _ if self.evolution.is_affine(value) => self.evolution.at(self.b, self.copier, value, &[self.first]),
            Some(op) if self.plan.varying.contains(value) => {
                let [x, y] = [op.lhs(), op.rhs()].map(|operand| self.in_first_lane(operand));
                if let OpKind::Binary(binary, _) = op.kind { self.b.binary(binary, x, y) } else { x }
            }
            _ => self.get(value),
        }
    }

    /// The base, and the first lane's offset or every lane's.
    fn address(&mut self, access: &Access) -> (Value, Value) {
        let op = &self.copier.source.ops[access.op];
        let offset = match (access.pattern, access.stride) {
            (Pattern::Contiguous, _) => self.in_first_lane(op.offset()),
            (Pattern::Strided, Some(stride)) => {
                // The lanes' distances from the first do not change, so they are worked out before the loop.
                let start = self.evolution.at(self.b, self.copier, op.offset(), &[self.first]);
                let stride = self.spread(stride);
                let base = self.get(op.base());
                let iota = self.b.value(OpKind::Iota, &[], self.b.ty(stride));
                return (self.b.offset(base, start), self.b.mul(iota, stride));
            }
            _ => self.get(op.offset()),
        };
        (self.get(op.base()), offset)
    }

    fn pair(&self, one: &Access, other: &Access) -> [&'a Op; 2] {
        [one, other].map(|access| &self.copier.source.ops[access.op])
    }

    /// What the stores that wait have put in the place of an access, and in which lanes.
    fn waiting(&mut self, access: &Access, lane: Lane) -> Option<(Value, Mask)> {
        let mut found: Option<(Value, Mask)> = None;
        for at in 0..self.stores.len() {
            let Deferred { access: store, value, mask } = self.stores[at];
            if is_same_place(self.copier.source, self.pair(store, access)) {
                let value = self.b.cast(Cast::Bits, value, lane);
                let cover = |(old, lanes)| (self.b.select(mask.value, value, old), mask.or(self.b, lanes));
                found = Some(found.map_or((value, mask), cover));
            }
        }
        found
    }

    fn defer(&mut self, access: &'a Access, value: Value) {
        let func = self.copier.source;
        let plan = self.plan;
        let mut value = self.vector(value);
        for read in plan.accesses.iter().filter(|read| plan.watches(func, read, access)) {
            let is_changed = self.changes(access, value, read);
            self.stop_where(is_changed);
        }
        let mut mask = self.mask;
        // An earlier store to this place can become part of this one, unless that would move it past another.
        let last_to_meet = self.stores.iter().rposition(|store| may_share_bytes(func, self.pair(store.access, access)));
        if let Some(at) = last_to_meet.filter(|&at| is_same_place(func, self.pair(self.stores[at].access, access))) {
            let earlier = self.stores.remove(at);
            let old = self.b.cast(Cast::Bits, earlier.value, self.b.func.lane(value));
            (value, mask) = (self.b.select(mask.value, value, old), mask.or(self.b, earlier.mask));
        }
        self.stores.push(Deferred { access, value, mask });
    }

    /// Whether a contiguous store changes a byte of a uniform read of the same size and base.
    fn changes(&mut self, store: &Access, stored: Value, uniform: &Access) -> Value {
        let (base, start) = self.address(store);
        let fixed = self.in_first_lane(self.copier.source.ops[uniform.op].offset());
        let bytes = uniform.bytes;
        let lanes = self.plan.lanes;
        let mask = self.mask;
        let b = &mut *self.b;
        let distance = b.sub(fixed, start);
        let last_byte = b.binary_int(Binary::Add, distance, bytes - 1);
        let is_near = b.compare_int(Compare::ULt, last_byte, (i64::from(lanes) + 1) * bytes - 1);
        let is_near = b.value(OpKind::Unlikely, &[is_near], Ty::BOOL);
        let never = b.bool(false);
        b.only_if(is_near, &[never], |b| {
            let last_byte = b.splat(last_byte, lanes);
            let iota = b.value(OpKind::Iota, &[], b.ty(last_byte));
            let lane_starts = b.binary_int(Binary::Mul, iota, bytes);
            let reach = b.sub(last_byte, lane_starts);
            let meets = b.compare_int(Compare::ULt, reach, 2 * bytes - 1);
            let args: Values = [base, start].into_iter().chain(mask.partial()).collect();
            let old = b.value(OpKind::Read, &args, b.ty(stored));
            let differs = b.bits_differ(old, stored);
            let changes = b.and(meets, differs);
            let active = b.and(changes, mask.value);
            [b.value(OpKind::Reduce(Binary::Or), &[active], Ty::BOOL)][..].into()
        })[0]
    }

    fn read(&mut self, access: &Access, lane: Lane) -> Value {
        let stored = self.waiting(access, lane);
        if let Some((value, _)) = stored.filter(|stored| stored.1.covers(self.mask)) {
            return value;
        }
        // An address that was not tested before the loop is valid only if the checks so far have passed.
        if !access.is_affine {
            self.stop_if_needed();
        }
        let (base, offset) = self.address(access);
        let loaded = match (access.pattern, self.mask.partial()) {
            (Pattern::Uniform, None) => self.b.read(base, offset, Ty::Scalar(lane)),
            (Pattern::Uniform, Some(mask)) => {
                let any = self.any(mask);
                let unused = self.b.constant(Ty::Scalar(lane), 0);
                self.b.only_if(any, &[unused], |b| [b.read(base, offset, Ty::Scalar(lane))][..].into())[0]
            }
            (_, None) if let Some(step) = access.shuffled_step => self.read_shuffled(access, step, lane),
            (_, mask) => {
                let args: Values = [base, offset].into_iter().chain(mask).collect();
                self.b.value(OpKind::Read, &args, Ty::Vector(lane, self.plan.lanes))
            }
        };
        stored.map_or(loaded, |(value, mask)| self.b.select(mask.value, value, loaded))
    }
}

/// Only AVX-512 has an instruction for this. Each half is put under the exponent that gives it its weight, and once
/// those are taken away, one addition rounds the whole.
fn int64_to_float64(b: &mut Builder, x: Value) -> Value {
    let [low_weight, high_weight] = [52, 84].map(|exponent| 2f64.powi(exponent));
    let low = b.binary_int(Binary::And, x, u32::MAX.into());
    let high = b.binary_int(Binary::LShr, x, 32);
    let low = b.binary_int(Binary::Or, low, low_weight.to_bits() as i64);
    let high = b.binary_int(Binary::Xor, high, high_weight.to_bits() as i64 | 1 << 31);
    let [low, high] = [low, high].map(|half| b.cast(Cast::Bits, half, Lane::F64));
    let bias = b.float_like(low, high_weight + 2f64.powi(63) + low_weight);
    let high = b.binary(Binary::FSub, high, bias);
    b.binary(Binary::FAdd, high, low)
}
