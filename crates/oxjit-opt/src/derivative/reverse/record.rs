//! The forward sweep: a copy of the primal that writes each key with a slot to the tape.

use super::plan::{Key, Plan};
use super::tape::{Frame, Tape};
use crate::derivative::{is_sum, own_schedule};
use crate::rewrite::copy::{Copier, Rewrite};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub struct Recorded {
    pub tape: Tape,
    /// What was made before any branch, and so is still in scope.
    pub held: FxHashMap<Key, Value>,
}

struct Recorder<'a> {
    plan: &'a Plan<'a>,
    tape: Tape,
    held: FxHashMap<Key, Value>,
    /// The region of the primal that is being copied; none while all that is made can be held.
    region: Option<RegionId>,
    frames: SecondaryMap<RegionId, Option<Frame>>,
    offsets: SecondaryMap<Value, Option<Value>>,
    /// The labels to which a jump brings the tape.
    takes_tape: EntitySet<RegionId>,
    brought: Values,
}

/// Gives the primal's results, unless it never returns.
pub fn record(b: &mut Builder, plan: &Plan, variables: &[Value]) -> Option<(Values, Recorded)> {
    let func = plan.func;
    let params = plan.activity.parameters(b, func, variables);
    let (held, frames, offsets, takes_tape, brought) = Default::default();
    let tape = Tape::new(b, plan.size(func.body));
    let mut recorder = Recorder { plan, tape, held, region: None, frames, offsets, takes_tape, brought };
    let start = b.int(0);
    recorder.frames[func.body] = Some(Frame::linked(b, start));
    let mut copier = Copier::new(func);
    copier.bind(func.params(), &params);
    for (&param, &copy) in func.params().iter().zip(&params) {
        recorder.place(b, param, copy);
        recorder.note(b, param, copy);
    }
    let ops = &func.regions[func.body].ops;
    let unbranched = ops.iter().take_while(|&&id| !func.ops[id].region.is_some_and(|body| func.escapes(body))).count();
    for &id in &ops[..unbranched] {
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
    copier.rest_of_region(b, &mut recorder, func.body, unbranched);
    let values = b.close_scope()?;
    let (results, tape) = values.split_at(func.results.len());
    Some((results.into(), Recorded { tape: Tape::from_values(tape), held: recorder.held }))
}

impl Recorder<'_> {
    fn write(&mut self, b: &mut Builder, key: Key, value: impl FnOnce(&mut Builder) -> Value) {
        if let (Some(slot), Some(frame)) = (self.plan.slot(key), self.frames[self.plan.frame_of(key)]) {
            let value = value(b);
            self.tape.write(b, frame, slot, self.plan.cell(key), value);
        }
    }

    fn keep(&mut self, b: &mut Builder, key: Key, value: impl FnOnce(&mut Builder) -> Value) {
        match self.region {
            Some(_) => self.write(b, key, value),
            None => _ = self.held.insert(key, value(b)),
        }
    }

    /// Records all that may be asked about a value.
    fn note(&mut self, b: &mut Builder, value: Value, copy: Value) {
        self.keep(b, Key::Value(value), |_| copy);
        let Some(ty) = b.ty(copy).as_array() else { return };
        for field in 2..2 + 2 * ty.ndim {
            self.keep(b, Key::Field(value, field), |b| b.value(OpKind::Field(field), &[copy], Ty::I64));
        }
        if let Some(offset) = self.offsets[value] {
            self.keep(b, Key::Offset(value), |_| offset);
        }
        if self.plan.slot(Key::Block(value)).is_some() {
            let start = self.tape.write_block(b, copy);
            self.keep(b, Key::Block(value), |_| start);
        }
    }

    /// Sets a part of the arena aside for a root's shadow, if it is to have one.
    fn place(&mut self, b: &mut Builder, root: Value, copy: Value) {
        if self.plan.is_in_arena(root) {
            let shape = b.shape(copy);
            let bytes = b.array_bytes(&shape, b.func.array_ty(copy));
            let padded = b.binary_int(Binary::Add, bytes, 7);
            let aligned = b.binary_int(Binary::And, padded, !7);
            self.offsets[root] = Some(self.tape.arena_bytes);
            self.tape.arena_bytes = b.add(self.tape.arena_bytes, aligned);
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
    fn extras(&self, b: &mut Builder, label: RegionId, values: &[Value]) -> Values {
        let receivers = self.plan.owner(label).map_or(&[][..], |op| crate::derivative::receivers(self.plan.func, op));
        let placed = receivers.iter().zip(values).filter(|pair| self.plan.is_in_arena(*pair.0));
        let offsets = placed.map(|(_, &array)| self.offsets[array].unwrap_or_else(|| b.int(0)));
        offsets.chain(self.takes_tape.contains(label).then(|| self.tape.values()).into_iter().flatten()).collect()
    }

    fn receive(&mut self, copier: &mut Copier, label: RegionId, old: &[Value], new: &[Value]) {
        copier.bind(old, new);
        for (&array, &offset) in old.iter().filter(|&&value| self.plan.is_in_arena(value)).zip(&new[old.len()..]) {
            self.offsets[array] = Some(offset);
        }
        if self.takes_tape.contains(label) {
            self.tape = Tape::from_values(&new[new.len() - 3..]);
        }
    }

    /// Does something inside a region, none of whose values outlast it.
    fn within<T>(&mut self, region: RegionId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.region.replace(region), self.tape);
        let done = work(self);
        (self.region, self.tape) = outer;
        done
    }

    fn link_frame(&mut self, b: &mut Builder, body: RegionId) {
        let (plan, last, one) = (self.plan, Key::Frames(body), b.int(1));
        let start = self.tape.reserve(b, one, plan.size(body));
        self.frames[body] = Some(Frame::linked(b, start));
        if let (Some(slot), Some(outer)) = (plan.slot(last), self.frames[plan.frame_of(last)]) {
            let previous = self.tape.read(b, outer, slot, plan.cell(last));
            self.write(b, Key::Previous(body), |_| previous);
            self.write(b, last, |_| start);
        }
    }

    fn copy_loop(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op) {
        let (plan, func, body, span) = (self.plan, self.plan.func, op.body(), b.span);
        let (size, is_flat, extents) = (plan.size(body), plan.is_flat(op), copier.get_all(b, op.extents()));
        if size > 0 {
            let plural = if size == 1 { "" } else { "s" };
            b.remark(
                RemarkKind::Allocates,
                format!("each iteration keeps {size} number{plural} for the backward pass"),
            );
        }
        let count = b.product(&extents);
        let columns = (is_flat && size > 0).then(|| self.tape.reserve(b, count, size));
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
                Some(columns) => recorder.frames[body] = Some(Frame::flat(b, columns, &index, &extents)),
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
        let is_kept = !self.takes_tape.contains(body) && (size == 0 || only_sums) && inits.len() == op.inits().len();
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
