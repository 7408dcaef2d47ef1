//! The forward sweep: a copy of the primal that writes each key with a slot to the tape.

use super::plan::{Key, Plan};
use super::segments;
use super::tape::{Frame, Tape};
use crate::derivative::{arrays, brought, is_sum, own_schedule};
use crate::rewrite::copy::{Copier, Rewrite};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// What the forward sweep carries.
#[derive(Clone, Copy)]
pub struct Tapes {
    pub main: Tape,
    pub snapshots: Tape,
    pub arena_bytes: Value,
    /// The most that any earlier segment of a loop has needed.
    pub arena_peak: Value,
}

impl Tapes {
    const VALUES: usize = 6;

    pub fn values(self) -> Values {
        [self.main.values(), self.snapshots.values(), [self.arena_bytes, self.arena_peak]].concat().into()
    }

    pub fn ending(values: &[Value]) -> Tapes {
        let own = &values[values.len() - Self::VALUES..];
        let (main, snapshots) = (Tape::from_values(own), Tape::from_values(&own[2..]));
        Tapes { main, snapshots, arena_bytes: own[4], arena_peak: own[5] }
    }

    pub fn arena_size(self, b: &mut Builder) -> Value {
        b.binary(Binary::SMax, self.arena_bytes, self.arena_peak)
    }
}

pub struct Recorded {
    pub tapes: Tapes,
    /// What was made before any branch, and so is still in scope.
    pub held: FxHashMap<Key, Value>,
}

pub struct Recorder<'a> {
    pub plan: &'a Plan<'a>,
    pub tapes: Tapes,
    held: FxHashMap<Key, Value>,
    /// The region of the primal that is being copied; none while all that is made can be held.
    pub region: Option<RegionId>,
    frames: SecondaryMap<RegionId, Option<Frame>>,
    pub offsets: SecondaryMap<Value, Option<Value>>,
    /// The labels to which a jump brings the tapes.
    pub takes_tape: EntitySet<RegionId>,
    /// Inside a flat loop, where the columns of each loop within it start.
    columns: SecondaryMap<RegionId, Option<Value>>,
    /// The loop that is being run again, which nothing leaves.
    pub replayed: Option<RegionId>,
    brought: Values,
}

/// Gives the primal's results, unless it never returns.
pub fn record(b: &mut Builder, plan: &Plan, variables: &[Value]) -> Option<(Values, Recorded)> {
    let func = plan.func;
    let params = plan.activity.parameters(b, func, variables);
    let (main, snapshots, zero) = (Tape::new(b, plan.size(func.body)), Tape::new(b, 0), b.int(0));
    let mut recorder = Recorder::new(b, plan, Tapes { main, snapshots, arena_bytes: zero, arena_peak: zero });
    let mut copier = Copier::new(func);
    copier.bind(func.params(), &params);
    for (&param, &copy) in func.params().iter().zip(&params) {
        recorder.place(b, param, copy);
        recorder.note(b, param, copy);
    }
    for &id in &func.regions[func.body].ops[..plan.unbranched] {
        if !b.is_ended() {
            copier.step(b, &mut recorder, id);
        }
    }
    if b.is_ended() {
        return None;
    }
    recorder.region = Some(func.body);
    recorder.takes_tape.insert(func.body);
    copier.redirect(func.body, b.open_scope());
    copier.rest_of_region(b, &mut recorder, func.body, plan.unbranched);
    let values = b.close_scope()?;
    let mut results = Values::from(&values[..func.results.len()]);
    // Running a loop again puts old elements back.
    if plan.checkpoints.keys().any(|&body| plan.is_checkpointed(body)) {
        for (at, result) in results.iter_mut().enumerate().filter(|(at, _)| func.results[*at].as_array().is_some()) {
            if brought(func, func.body).any(|values| plan.activity.memory.may_change(func, values[at])) {
                *result = arrays::copy(b, *result);
            }
        }
    }
    Some((results, Recorded { tapes: Tapes::ending(&values), held: recorder.held }))
}

impl<'a> Recorder<'a> {
    pub fn new(b: &mut Builder, plan: &'a Plan<'a>, tapes: Tapes) -> Recorder<'a> {
        let (held, frames, offsets, takes_tape, columns, brought) = Default::default();
        let mut recorder =
            Recorder { plan, tapes, held, region: None, frames, offsets, takes_tape, columns, replayed: None, brought };
        let start = b.int(0);
        recorder.frames[plan.func.body] = Some(Frame::linked(b, start));
        recorder
    }

    /// What has been written for a key. It is -1 while the key has no slot.
    pub fn read(&self, b: &mut Builder, key: Key) -> Value {
        match (self.plan.slot(key), self.frames[self.plan.frame_of(key)]) {
            (Some(slot), Some(frame)) => self.tapes.main.read(b, frame, slot, self.plan.cell(key)),
            _ => b.int(-1),
        }
    }

    pub fn write(&mut self, b: &mut Builder, key: Key, value: impl FnOnce(&mut Builder) -> Value) {
        if let (Some(slot), Some(frame)) = (self.plan.slot(key), self.frames[self.plan.frame_of(key)]) {
            let value = value(b);
            self.tapes.main.write(b, frame, slot, self.plan.cell(key), value);
        }
    }

    fn keep(&mut self, b: &mut Builder, key: Key, value: impl FnOnce(&mut Builder) -> Value) {
        match self.region {
            Some(_) => self.write(b, key, value),
            None => _ = self.held.insert(key, value(b)),
        }
    }

    /// Records all that may be asked about a value.
    pub fn note(&mut self, b: &mut Builder, value: Value, copy: Value) {
        self.keep(b, Key::Value(value), |_| copy);
        let Some(ty) = b.ty(copy).as_array() else { return };
        for field in 2..2 + 2 * ty.ndim {
            self.keep(b, Key::Field(value, field), |b| b.value(OpKind::Field(field), &[copy], Ty::I64));
        }
        if let Some(offset) = self.offsets[value] {
            self.keep(b, Key::Offset(value), |_| offset);
        }
        if self.plan.slot(Key::Block(value)).is_some() {
            let shape = b.shape(copy);
            let slots = Tape::block_slots(b, &shape, ty);
            let start = self.tapes.main.reserve(b, slots);
            self.tapes.main.write_block(b, Schedule::Ordered, start, copy);
            self.keep(b, Key::Block(value), |_| start);
        }
    }

    /// Sets a part of the arena aside for a root's shadow, if it is to have one.
    pub fn place(&mut self, b: &mut Builder, root: Value, copy: Value) {
        if self.plan.is_in_arena(root) {
            let bytes = arrays::bytes_in_arena(b, copy);
            self.offsets[root] = Some(self.tapes.arena_bytes);
            self.tapes.arena_bytes = b.add(self.tapes.arena_bytes, bytes);
        }
    }

    fn place_view(&mut self, b: &mut Builder, copier: &Copier, op: &Op, parent_offset: Value) {
        let within = if op.kind == OpKind::Restride {
            copier.get(b, op.offset())
        } else {
            let starts: Values = op.starts_and_steps().iter().map(|&[start, _]| copier.get(b, start)).collect();
            let parent = copier.get(b, op.array());
            b.element_offset(parent, &starts)
        };
        self.offsets[op.result()] = Some(b.add(parent_offset, within));
    }

    /// What follows the values that cross to a label: the offsets of those in the arena, and perhaps the tape.
    pub fn extras(&self, b: &mut Builder, label: RegionId, values: &[Value]) -> Values {
        let receivers = self.plan.owner(label).map_or(&[][..], |op| crate::derivative::receivers(self.plan.func, op));
        let placed = receivers.iter().zip(values).filter(|pair| self.plan.is_in_arena(*pair.0));
        let offsets = placed.map(|(_, &array)| self.offsets[array].unwrap_or_else(|| b.int(0)));
        offsets.chain(self.takes_tape.contains(label).then(|| self.tapes.values()).into_iter().flatten()).collect()
    }

    pub fn receive(&mut self, copier: &mut Copier, label: RegionId, old: &[Value], new: &[Value]) {
        copier.bind(old, new);
        for (&array, &offset) in old.iter().filter(|&&value| self.plan.is_in_arena(value)).zip(&new[old.len()..]) {
            self.offsets[array] = Some(offset);
        }
        if self.takes_tape.contains(label) {
            self.tapes = Tapes::ending(new);
        }
    }

    /// Does something inside a region, none of whose values outlast it.
    pub fn within<T>(&mut self, region: RegionId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.region.replace(region), self.tapes);
        let done = work(self);
        (self.region, self.tapes) = outer;
        done
    }

    pub fn link_frame(&mut self, b: &mut Builder, body: RegionId) {
        let size = b.int(self.plan.size(body).into());
        let start = self.tapes.main.reserve(b, size);
        self.frames[body] = Some(Frame::linked(b, start));
        let previous = self.read(b, Key::Frames(body));
        self.write(b, Key::Previous(body), |_| previous);
        self.write(b, Key::Frames(body), |_| start);
    }

    /// The loops that record in a region, outside the loops within it.
    fn recording_loops(&self, region: RegionId) -> Vec<&'a Op> {
        let (plan, mut found) = (self.plan, Vec::new());
        plan.func.walk(region, &mut |_, op| {
            let records = op.kind.is_loop() && (plan.size(op.body()) > 0 || plan.grows(op.body()));
            found.extend((records && plan.frame_around(op.parent) == region).then_some(op));
        });
        found
    }

    /// For all the iterations of a flat loop, with the loops within it.
    fn flat_slots(&self, b: &mut Builder, copier: &Copier, op: &Op) -> Value {
        let mut each = b.int(self.plan.size(op.body()).into());
        for inner in self.recording_loops(op.body()) {
            let slots = self.flat_slots(b, copier, inner);
            each = b.add(each, slots);
        }
        let extents = copier.get_all(b, op.extents());
        extents.iter().fold(each, |slots, &extent| b.binary(Binary::MulSaturating, slots, extent))
    }

    /// After a flat loop's own columns, each loop within it has a part for every iteration.
    fn enter_flat(&mut self, b: &mut Builder, copier: &Copier, op: &Op, columns: Value, index: &[Value]) {
        let extents = copier.get_all(b, op.extents());
        let (count, row) = (b.product(&extents), b.ravel(index, &extents));
        self.frames[op.body()] = Some(Frame::flat(b, columns, index, &extents));
        let mut each = b.int(self.plan.size(op.body()).into());
        for inner in self.recording_loops(op.body()) {
            let (slots, before) = (self.flat_slots(b, copier, inner), b.mul(each, count));
            let (part, within) = (b.add(columns, before), b.mul(row, slots));
            self.columns[inner.body()] = Some(b.add(part, within));
            each = b.add(each, slots);
        }
    }

    fn copy_loop(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (plan, func, body, span) = (self.plan, self.plan.func, op.body(), b.span);
        let (size, is_flat, extents) = (plan.size(body), plan.is_flat(op), copier.get_all(b, op.extents()));
        if let Some(obstacle) = plan.obstacles.get(&body).filter(|_| plan.grows(body)) {
            b.remark(RemarkKind::Allocates, format!("this loop cannot take snapshots, since {obstacle}"));
        }
        if size > 0 && self.replayed.is_none() {
            let plural = if size == 1 { "" } else { "s" };
            b.remark(
                RemarkKind::Allocates,
                format!("each iteration keeps {size} number{plural} for the backward pass"),
            );
        }
        if plan.is_checkpointed(body) {
            return self.record_in_segments(b, copier, op);
        }
        let columns = (is_flat && (size > 0 || plan.grows(body))).then(|| {
            self.columns[body].unwrap_or_else(|| {
                let slots = self.flat_slots(b, copier, op);
                self.tapes.main.reserve(b, slots)
            })
        });
        match columns {
            Some(columns) => self.keep(b, Key::Frames(body), |_| columns),
            None => self.write(b, Key::Frames(body), |b| b.int(-1)),
        }
        let is_map = matches!(op.kind, OpKind::Map { .. });
        let made = is_map.then(|| b.value(OpKind::Alloc { zeroed: false }, &extents, func.ty(op.result())));
        if !is_flat && (size > 0 || plan.grows(body)) {
            self.takes_tape.insert(body);
        }
        let inits = [copier.get_all(b, op.inits()), self.extras(b, body, op.inits())].concat();
        let (label, index, carried) = b.open_loop(&extents, &b.types(&inits));
        let next = self.within(body, |recorder| {
            recorder.receive(copier, body, func.carried(op), &carried);
            match columns {
                Some(columns) => recorder.enter_flat(b, copier, op, columns, &index),
                None if size > 0 => recorder.link_frame(b, body),
                None => {}
            }
            let args = [&index[..], &carried[..op.inits().len()]].concat();
            func.regions[body].params.iter().zip(&args).for_each(|(&param, &copy)| recorder.note(b, param, copy));
            copier.inline(b, recorder, body, &args)
        });
        if let Some(next) = next {
            let (element, next) = next.split_at(made.map_or(0, |array| b.func.array_ty(array).element.parts.into()));
            made.into_iter().for_each(|array| b.store(array, &index, element));
            b.jump(label, next);
        }
        b.span = span;
        if op.kind == OpKind::Loop {
            return b.close_loop(&inits);
        }
        let only_sums = (0..op.inits().len()).all(|at| is_sum(func, op, at));
        let is_kept =
            !self.takes_tape.contains(body) && (columns.is_none() || only_sums) && inits.len() == op.inits().len();
        let results = b.close_for(if is_kept { own_schedule(func, op) } else { Schedule::Ordered }, &extents, &inits);
        self.receive(copier, body, if is_map { &[] } else { &op.results }, &results);
        copier.bind(&op.results, made.as_slice());
    }
}

impl Rewrite for Recorder<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let plan = self.plan;
        let op = &plan.func.ops[id];
        if let Some(custom) = plan.custom.get(&id) {
            let (args, tys) = (copier.get_all(b, &op.args), op.results.iter().map(|&result| plan.func.ty(result)));
            copier.bind(&op.results, &b.op(OpKind::Call(custom.unruled), &args, &tys.collect::<Vec<_>>()));
            return true;
        }
        let Some(body) = op.region else { return false };
        match op.kind {
            OpKind::Scope => {
                if plan.grows(body) {
                    self.takes_tape.insert(body);
                }
                if let Some(results) = self.within(body, |recorder| copier.inline(b, recorder, body, &[])) {
                    self.receive(copier, body, &op.results, &results);
                }
            }
            OpKind::If => self.within(body, |recorder| copier.op(b, recorder, id)),
            // It stays a map, which may still fuse or go unused.
            OpKind::Map { .. } if plan.size(body) == 0 && !plan.grows(body) => {
                self.within(body, |recorder| copier.op(b, recorder, id))
            }
            _ => self.copy_loop(b, copier, op),
        }
        true
    }

    fn before_jump(&mut self, b: &mut Builder, _copier: &mut Copier, label: RegionId, values: &[Value]) {
        let (plan, from) = (self.plan, self.region.unwrap_or(label));
        if self.replayed.is_some_and(|body| label < body) {
            return segments::raise_unrepeatable(b);
        }
        for ended in plan.enclosing(from).take_while(|&region| region >= label) {
            self.write(b, Key::Exit(ended), |b| b.int(plan.exits[from]));
        }
        self.brought = self.extras(b, label, values);
    }

    fn carried_to(&self, _label: RegionId) -> Values {
        self.brought.clone()
    }

    fn follow(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        let (plan, func) = (self.plan, self.plan.func);
        let op = &func.ops[id];
        match op.kind {
            OpKind::Assemble => {
                let (array, params) = (copier.get(b, op.result()), copier.get_all(b, func.params()));
                copier.bind(&op.results, &[plan.activity.admit(b, func, op.result(), array, &params)]);
            }
            OpKind::View(_) | OpKind::Restride if let Some(offset) = self.offsets[op.array()] => {
                self.place_view(b, copier, op, offset)
            }
            _ => {}
        }
        for root in plan.roots(op) {
            let copy = copier.get(b, root);
            self.place(b, root, copy);
        }
        for &result in &op.results {
            let copy = copier.get(b, result);
            self.note(b, result, copy);
        }
    }
}
