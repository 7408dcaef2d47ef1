//! Emits one vector step.

use super::design::{Design, leaves};
use super::mask::Mask;
use super::memory::{Access, Pattern};
use crate::Target;
use crate::analysis::{Affine, Reduction};
use crate::copy::Copier;
use crate::elementary;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// A store that waits for the end of the step.
struct Deferred<'a> {
    access: &'a Access,
    value: Value,
    mask: Mask,
}

pub struct Widener<'a> {
    b: &'a mut Builder,
    copier: &'a Copier<'a>,
    affine: &'a Affine<'a>,
    design: &'a Design,
    target: Target,
    /// The index in the first lane.
    first: Value,
    /// Where to jump, and with what, to stop before this step.
    stop: (RegionId, &'a [Value]),
    inside: Vec<RegionId>,
    /// A value that is the same in every lane stays a scalar.
    values: FxHashMap<Value, Value>,
    mask: Mask,
    conditions: usize,
    /// For each label, the lanes that have jumped to it and their values.
    arrived: FxHashMap<RegionId, (Mask, Values)>,
    /// The lanes that need the tail, since that was last tested.
    stopping: Option<Value>,
    stores: Vec<Deferred<'a>>,
}

impl<'a> Widener<'a> {
    pub fn new(
        b: &'a mut Builder,
        copier: &'a Copier,
        affine: &'a Affine,
        design: &'a Design,
        target: Target,
        first: Value,
        stop: (RegionId, &'a [Value]),
    ) -> Widener<'a> {
        let mask = Mask::constant(b, design.lanes, true);
        let (inside, values, arrived, stores) = Default::default();
        Widener {
            b,
            copier,
            affine,
            design,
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
        let (func, lanes) = (self.copier.source, self.design.lanes);
        self.inside = func.nest(op.body());
        let params = &func.regions[op.body()].params;
        let (first, iota) =
            (self.b.splat(self.first, lanes), self.b.value(OpKind::Iota, &[], Ty::Vector(Lane::I64, lanes)));
        self.values.insert(params[0], self.b.add(first, iota));
        for ((&param, &value), accumulator) in params[1..].iter().zip(carried).zip(&self.design.accumulators) {
            let start = if accumulator.in_order { Reduction::identity(Binary::FAdd, self.b, value) } else { value };
            self.values.insert(param, start);
        }
        self.region(op.body());
        self.stop_if_needed();
        for Deferred { access, value, mask } in std::mem::take(&mut self.stores) {
            let (base, offset) = self.address(access);
            let args: Values = [base, offset, value].into_iter().chain(mask.partial()).collect();
            self.b.op(OpKind::Write, &args, &[]);
        }
        let mut next = self.arrived.remove(&op.body()).map_or(carried.into(), |arrived| arrived.1);
        for ((next, &total), accumulator) in next.iter_mut().zip(carried).zip(&self.design.accumulators) {
            if accumulator.in_order && *next != total {
                *next = self.b.value(OpKind::Reduce(Binary::FAdd), &[*next, total], self.b.ty(total));
            }
        }
        next
    }

    fn get(&mut self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or_else(|| self.copier.get(self.b, value))
    }

    fn vector(&mut self, value: Value) -> Value {
        let value = self.get(value);
        self.spread(value)
    }

    fn spread(&mut self, value: Value) -> Value {
        if self.b.ty(value).is_vector() { value } else { self.b.splat(value, self.design.lanes) }
    }

    fn any(&mut self, mask: Value) -> Value {
        self.b.value(OpKind::Reduce(Binary::Or), &[mask], Ty::BOOL)
    }

    /// Leaves the step to the tail if the condition holds in an active lane.
    fn stop_where(&mut self, condition: Value) {
        let condition = self.spread(condition);
        let active = self.b.and(condition, self.mask.value);
        self.stopping = Some(self.stopping.map_or(active, |earlier| self.b.or(earlier, active)));
    }

    fn stop_if_needed(&mut self) {
        if let Some(stopping) = self.stopping.take() {
            let any = self.any(stopping);
            let any = self.b.value(OpKind::Rarely, &[any], Ty::BOOL);
            self.b.jump_if(any, self.stop.0, self.stop.1);
        }
    }

    fn region(&mut self, region: RegionId) {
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
                let mut values: Values = values.iter().map(|&value| self.vector(value)).collect();
                let mut lanes = self.mask;
                if let Some((earlier, old)) = self.arrived.remove(label) {
                    values.iter_mut().zip(old).for_each(|(new, old)| *new = self.b.select(earlier.value, old, *new));
                    lanes = lanes.or(self.b, earlier);
                }
                self.arrived.insert(*label, (lanes, values));
            }
            _ => self.stop_where(self.mask.value),
        }
        self.mask = Mask::constant(self.b, self.design.lanes, false);
    }

    fn op(&mut self, id: OpId) {
        let (func, op) = (self.copier.source, &self.copier.source.ops[id]);
        let result = match op.kind {
            OpKind::If if leaves(func, op, &self.inside) => {
                let condition = self.get(op.args[0]);
                return self.stop_where(condition);
            }
            OpKind::If => {
                let (outer, condition) = (self.mask, Mask::condition(self.vector(op.args[0]), self.conditions));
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
                    self.mask = if lanes.covers(outer) { outer } else { lanes };
                    self.values.extend(op.results.iter().copied().zip(values));
                }
                return;
            }
            OpKind::Check(_) => {
                let passes = self.get(op.args[0]);
                let fails = self.b.not(passes);
                return self.stop_where(fails);
            }
            OpKind::Index { wraps, ref check } => self.index(op, wraps, check.is_some()),
            _ if let Some(access) = self.design.access(id) => match op.args.get(2) {
                Some(&value) => return self.defer(access, value),
                None => self.read(access, func.lane(op.results[0])),
            },
            _ => self.pure(op),
        };
        self.values.insert(op.results[0], result);
    }

    fn pure(&mut self, op: &Op) -> Value {
        let (mut args, result) = (op.args.iter().map(|&arg| self.get(arg)).collect::<Values>(), op.results[0]);
        let mut ty = self.copier.source.ty(result);
        if self.design.varying.contains(result) {
            if self.design.is_count(result) {
                let is_wide = |arg: &&mut Value| self.b.func.lane(**arg) == Lane::I64;
                let wide: Vec<_> = args.iter_mut().filter(is_wide).collect();
                wide.into_iter().for_each(|arg| *arg = self.b.cast(Cast::Truncate, *arg, Lane::I32));
                ty = Ty::I32;
            }
            args.iter_mut().for_each(|arg| *arg = self.spread(*arg));
            ty = Ty::Vector(ty.lane(), self.design.lanes);
        }
        match op.kind {
            OpKind::Math(function) if ty.is_vector() => {
                elementary::expand(self.b, function, &args, self.mask.value, self.target.fma)
            }
            _ => self.b.value(op.kind.clone(), &args, ty),
        }
    }

    fn index(&mut self, op: &Op, wraps: bool, is_checked: bool) -> Value {
        let (mut at, mut extent) = (self.get(op.args[0]), self.get(op.args[1]));
        if self.design.varying.contains(op.results[0]) {
            (at, extent) = (self.spread(at), self.spread(extent));
        }
        if wraps {
            let (is_negative, wrapped) = (self.b.compare_int(Compare::SLt, at, 0), self.b.add(at, extent));
            at = self.b.select(is_negative, wrapped, at);
        }
        if is_checked {
            let is_outside = self.b.compare(Compare::ULe, extent, at);
            self.stop_where(is_outside);
        }
        at
    }

    /// The base, and the first lane's offset or every lane's.
    fn address(&mut self, access: &Access) -> (Value, Value) {
        let args = &self.copier.source.ops[access.op].args;
        let offset = match (access.pattern, access.stride) {
            (Pattern::Contiguous, _) => self.affine.at(self.b, self.copier, args[1], &[self.first]),
            (Pattern::Strided, Some(stride)) => {
                // The lanes' distances from the first do not change, so they are worked out before the loop.
                let (start, stride) =
                    (self.affine.at(self.b, self.copier, args[1], &[self.first]), self.spread(stride));
                let (base, iota) = (self.get(args[0]), self.b.value(OpKind::Iota, &[], self.b.ty(stride)));
                return (self.b.offset(base, start), self.b.mul(iota, stride));
            }
            _ => self.get(args[1]),
        };
        (self.get(args[0]), offset)
    }

    fn waiting(&self, access: &Access, lane: Lane) -> Option<usize> {
        let place = |access: &Access| &self.copier.source.ops[access.op].args[..2];
        self.stores
            .iter()
            .position(|store| place(store.access) == place(access) && self.b.func.lane(store.value) == lane)
    }

    fn defer(&mut self, access: &'a Access, value: Value) {
        let (mut value, mut mask) = (self.vector(value), self.mask);
        if let Some(earlier) = self.waiting(access, self.b.func.lane(value)).map(|at| self.stores.remove(at)) {
            (value, mask) = (self.b.select(mask.value, value, earlier.value), mask.or(self.b, earlier.mask));
        }
        self.stores.push(Deferred { access, value, mask });
    }

    fn read(&mut self, access: &Access, lane: Lane) -> Value {
        let stored = self.waiting(access, lane).map(|at| (self.stores[at].value, self.stores[at].mask));
        if let Some((value, _)) = stored.filter(|stored| stored.1.covers(self.mask)) {
            return value;
        }
        // An address that was not tested before the loop is valid only if the checks so far have passed.
        if access.stride.is_none() {
            self.stop_if_needed();
        }
        let (base, offset) = self.address(access);
        let loaded = match (access.pattern, self.mask.partial()) {
            (Pattern::Uniform, None) => self.b.read(base, offset, Ty::Scalar(lane)),
            (Pattern::Uniform, Some(mask)) => {
                let (any, unused) = (self.any(mask), self.b.constant(Ty::Scalar(lane), 0));
                self.b.only_if(any, &[unused], |b| [b.read(base, offset, Ty::Scalar(lane))][..].into())[0]
            }
            (_, mask) => {
                let args: Values = [base, offset].into_iter().chain(mask).collect();
                self.b.value(OpKind::Read, &args, Ty::Vector(lane, self.design.lanes))
            }
        };
        stored.map_or(loaded, |(value, mask)| self.b.select(mask.value, value, loaded))
    }
}
