//! Gives the backward sweep the primal's values, and the shadows of its arrays.
//!
//! A value is computed again if that takes nothing from its own frame: only indices, values from outside its loop,
//! and elements that have not changed. Otherwise it, or the one operand that it is cheaply made from, is recorded.

use super::plan::{Key, Plan};
use super::record::{Recorded, Tapes};
use super::reshape::Reversed;
use super::tape::Frame;
use crate::derivative::{arrays, memory::viewed};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub struct Recall<'a, 'b> {
    pub plan: &'b mut Plan<'a>,
    pub tapes: Tapes,
    pub arena_size: Value,
    pub reversed: Reversed,
    held: FxHashMap<Key, Value>,
    /// What has been fetched. It serves again wherever it is in scope.
    known: FxHashMap<Key, Value>,
    is_free: SecondaryMap<Value, Option<bool>>,
    /// The loops that are being reversed, outermost first, after the function's body.
    frames: Vec<(RegionId, Frame)>,
    shadows: SecondaryMap<Value, Option<Value>>,
    /// For float32 and for float64.
    arenas: [Value; 2],
}

impl<'a, 'b> Recall<'a, 'b> {
    pub fn new(b: &mut Builder, plan: &'b mut Plan<'a>, Recorded { tapes, held }: Recorded) -> Self {
        let arena_size = tapes.arena_size(b);
        let arenas = [Lane::F32, Lane::F64].map(|lane| {
            let length = b.binary_int(Binary::UDiv, arena_size, lane.bytes().into());
            arrays::zeros(b, &[length], ArrayTy { element: Element { lane, parts: 1 }, ndim: 1, layout: Layout::C })
        });
        let start = b.int(0);
        let frames = vec![(plan.func.body, Frame::linked(b, start))];
        let (known, is_free, shadows) = Default::default();
        let mut reversed = Reversed::default();
        reversed.shadows.extend(arenas.map(|arena| viewed(&b.func, arena)));
        Recall { plan, tapes, arena_size, reversed, held, known, is_free, frames, shadows, arenas }
    }

    /// Fetches what the reverse of a loop will take from outside it.
    pub fn approach(&mut self, b: &mut Builder, body: RegionId) {
        for key in self.plan.layout.invariants.get(&body).cloned().unwrap_or_default() {
            self.fetch(b, key);
        }
    }

    /// `index` is empty if the indices are to come from the frame.
    pub fn enter(&mut self, op: &Op, frame: Frame, index: &[Value]) {
        self.frames.push((op.body(), frame));
        self.known.extend(self.plan.func.indices(op).iter().map(|&index| Key::Value(index)).zip(index.iter().copied()));
    }

    pub fn leave(&mut self) {
        self.frames.pop();
    }

    pub fn value(&mut self, b: &mut Builder, value: Value) -> Value {
        let func = self.plan.func;
        match func.bits(value) {
            Some(bits) => b.constant(func.ty(value), bits),
            None => self.fetch(b, Key::Value(value)),
        }
    }

    pub fn values(&mut self, b: &mut Builder, values: &[Value]) -> Values {
        values.iter().map(|&value| self.value(b, value)).collect()
    }

    pub fn fetch(&mut self, b: &mut Builder, key: Key) -> Value {
        if let Some(&value) = self.held.get(&key) {
            return value;
        }
        if let Some(&(inner, _)) = self.frames.get(self.depth(key) + 1) {
            let invariants = self.plan.layout.invariants.entry(inner).or_default();
            if !invariants.contains(&key) {
                invariants.push(key);
            }
        }
        if let Some(&value) = self.known.get(&key).filter(|&&value| b.is_visible(value)) {
            return value;
        }
        let value = match key {
            Key::Value(value) if self.is_recomputed(value) => self.recompute(b, value),
            _ => self.read(b, key),
        };
        self.known.insert(key, value);
        value
    }

    /// What the tape holds for a key now.
    pub fn read(&mut self, b: &mut Builder, key: Key) -> Value {
        let (slot, frame) = (self.plan.assign(key), self.frames[self.depth(key)].1);
        self.tapes.main.read(b, frame, slot, self.plan.cell(key))
    }

    fn depth(&self, key: Key) -> usize {
        let home = self.plan.frame_of(key);
        self.frames.iter().position(|frame| frame.0 == home).expect("a value is used within its loop")
    }

    fn recompute(&mut self, b: &mut Builder, value: Value) -> Value {
        let func = self.plan.func;
        let op = func.def_op(value).expect("only a result is computed again");
        let kind = match op.kind {
            OpKind::Index { wraps, .. } => OpKind::Index { wraps, check: None },
            ref kind => kind.clone(),
        };
        let (args, tys): (_, Vec<_>) = (self.values(b, &op.args), op.results.iter().map(|&v| func.ty(v)).collect());
        b.op(kind, &args, &tys)[op.results.iter().position(|&result| result == value).unwrap_or(0)]
    }

    /// The operands that computing a value again would take from its own frame. None if it cannot be done.
    fn costs(&mut self, value: Value) -> Option<usize> {
        let func = self.plan.func;
        let Def::Result(id) = func.def(value) else { return None };
        let op = &func.ops[id];
        let is_repeatable = op.kind.effect() == Effect::Pure
            || matches!(op.kind, OpKind::Index { .. })
            || (op.kind == OpKind::Load && self.plan.activity.memory.is_stable(id, op.array()));
        if !is_repeatable {
            return None;
        }
        let (frame, mut count) = (self.plan.frame_of(Key::Value(value)), 0);
        for &arg in &op.args {
            if !matches!(func.ty(arg), Ty::Scalar(lane) if !lane.is_pointer()) {
                self.is_remade(arg).then_some(())?;
            } else if self.plan.frame_of(Key::Value(arg)) == frame && !self.is_free(arg) {
                count += 1;
            }
        }
        Some(count)
    }

    fn is_at_hand(&self, value: Value) -> bool {
        self.plan.func.bits(value).is_some() || self.held.contains_key(&Key::Value(value))
    }

    /// For an array or a pointer, which the tape cannot hold.
    fn is_remade(&mut self, value: Value) -> bool {
        let is_packed = self.plan.func.def_op(value).is_some_and(|op| op.kind == OpKind::Assemble)
            && self.plan.activity.is_active(value);
        self.is_at_hand(value) || (!is_packed && self.costs(value).is_some())
    }

    fn is_free(&mut self, value: Value) -> bool {
        if let Some(is_free) = self.is_free[value] {
            return is_free;
        }
        let func = self.plan.func;
        let is_index = matches!(func.def(value), Def::Param(region)
            if self.plan.owner(region).is_some_and(|op| func.indices(op).contains(&value)));
        let is_free = is_index || self.is_at_hand(value) || self.costs(value) == Some(0);
        self.is_free[value] = Some(is_free);
        is_free
    }

    /// Whether the current frame can have a value without a slot for it.
    pub fn is_cheap(&mut self, value: Value) -> bool {
        self.frames.last().is_some_and(|frame| frame.0 != self.plan.frame_of(Key::Value(value))) || self.is_free(value)
    }

    fn is_recomputed(&mut self, value: Value) -> bool {
        let func = self.plan.func;
        let Some(op) = func.def_op(value) else { return false };
        // A checked index is known to fit one slot, which its operand is not.
        let is_cheap = op.kind.cost() == 1 && !matches!(op.kind, OpKind::Index { .. });
        let must = !matches!(func.ty(value), Ty::Scalar(lane) if !lane.is_pointer());
        self.costs(value).is_some_and(|count| must || count <= usize::from(is_cheap))
    }

    pub fn shape(&mut self, b: &mut Builder, array: Value) -> Values {
        let func = self.plan.func;
        let ndim = func.array_ty(array).ndim;
        match func.def_op(array) {
            Some(op) if matches!(op.kind, OpKind::Alloc { .. } | OpKind::Map { .. }) => self.values(b, &op.args),
            _ if func.bits(array).is_some() => (0..ndim).map(|_| b.int(0)).collect(),
            _ => (2..2 + ndim).map(|field| self.fetch(b, Key::Field(array, field))).collect(),
        }
    }

    /// A residual of a call, as it was then.
    pub fn residual(&mut self, b: &mut Builder, call: OpId, value: Value) -> Value {
        let operand = self.plan.custom[&call].passed.iter().find(|pair| pair.0 == value).map(|pair| pair.1);
        let Ty::Array(ty) = self.plan.func.ty(value) else { return self.value(b, value) };
        match operand {
            Some(array) if self.plan.activity.memory.is_stable(call, array) && self.is_remade(array) => {
                self.value(b, array)
            }
            None if self.is_at_hand(value) => self.value(b, value),
            _ => {
                let (start, shape) = (self.fetch(b, Key::Block(value)), self.shape(b, value));
                self.plan.assign(Key::Block(value));
                let array = arrays::empty(b, &shape, ty);
                self.tapes.main.fill_from_block(b, Schedule::Ordered, start, array);
                array
            }
        }
    }

    /// Makes the shadow of a root, before anything that used the root is reversed.
    pub fn allocate(&mut self, b: &mut Builder, root: Value, ty: ArrayTy) {
        if !self.plan.is_in_arena(root) {
            let shape = self.shape(b, root);
            let shadow = arrays::zeros(b, &shape, ty);
            self.reversed.shadows.insert(viewed(&b.func, shadow));
            self.shadows[root] = Some(shadow);
        }
    }

    pub fn shadow(&mut self, b: &mut Builder, array: Value) -> Value {
        let func = self.plan.func;
        let ty = func.array_ty(array);
        if let Some(op) = func.def_op(array).filter(|op| matches!(op.kind, OpKind::View(_) | OpKind::Restride)) {
            let args = [&[self.shadow(b, op.array())][..], &self.values(b, &op.args[1..])].concat();
            return b.value(op.kind.clone(), &args, Ty::Array(ty));
        }
        if !self.plan.is_in_arena(array) {
            return self.shadows[array].unwrap_or_else(|| b.constant(Ty::Array(ty), 0));
        }
        let (offset, shape) = (self.fetch(b, Key::Offset(array)), self.shape(b, array));
        let strides = match ty.layout {
            Layout::Any => {
                (2 + ty.ndim..2 + 2 * ty.ndim).map(|field| self.fetch(b, Key::Field(array, field))).collect()
            }
            _ => b.contiguous_strides(&shape, ty),
        };
        self.in_arena(b, ty, offset, &shape, &strides)
    }

    pub fn in_arena(&self, b: &mut Builder, ty: ArrayTy, offset: Value, shape: &[Value], strides: &[Value]) -> Value {
        let arena = self.arenas[usize::from(ty.element.lane == Lane::F64)];
        b.value(OpKind::Restride, &[&[arena, offset], shape, strides].concat(), Ty::Array(ty))
    }

    /// From one byte to another.
    pub fn clear_arena(&self, b: &mut Builder, start: Value, end: Value) {
        let func = self.plan.func;
        for arena in self.arenas {
            let lane = b.func.lane(arena);
            if func.values.keys().any(|value| self.plan.is_in_arena(value) && func.lane(value) == lane) {
                let [first, last] = [start, end].map(|at| b.binary_int(Binary::UDiv, at, lane.bytes().into()));
                let (count, zero) = (b.sub(last, first), b.constant(Ty::Scalar(lane), 0));
                arrays::each_index(b, &[count], |b, index| {
                    let at = b.add(first, index[0]);
                    b.store(arena, &[at], &[zero]);
                });
            }
        }
    }
}
