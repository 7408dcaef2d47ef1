//! Gives the backward sweep the primal's values, and the shadows of its arrays.
//!
//! A value is computed again if that takes nothing from its own frame: only indices, values from outside its loop,
//! and elements that have not changed. Otherwise it, or the one operand that it is cheaply made from, is recorded.

use super::plan::{Key, Plan};
use super::record::Recorded;
use super::tape::{Frame, Tape};
use crate::derivative::arrays;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub struct Recall<'a, 'b> {
    pub plan: &'b mut Plan<'a>,
    tape: Tape,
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
    pub fn new(b: &mut Builder, plan: &'b mut Plan<'a>, Recorded { tape, held }: Recorded) -> Self {
        let arenas = [Lane::F32, Lane::F64].map(|lane| {
            let length = b.binary_int(Binary::UDiv, tape.arena_bytes, lane.bytes().into());
            arrays::zeros(b, &[length], ArrayTy { element: Element { lane, parts: 1 }, ndim: 1, layout: Layout::C })
        });
        let start = b.int(0);
        let frames = vec![(plan.func.body, Frame::linked(b, start))];
        let (known, is_free, shadows) = Default::default();
        Recall { plan, tape, held, known, is_free, frames, shadows, arenas }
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
        let home = self.plan.frame_of(key);
        let depth = self.frames.iter().position(|frame| frame.0 == home).expect("a value is used within its loop");
        if let Some(&(inner, _)) = self.frames.get(depth + 1) {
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
            _ => {
                let slot = self.plan.assign(key);
                self.tape.read(b, self.frames[depth].1, slot, self.plan.cell(key))
            }
        };
        self.known.insert(key, value);
        value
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
            || self.plan.activity.memory.stable.contains(id);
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

    /// A residual, which nothing stores to.
    pub fn residual(&mut self, b: &mut Builder, value: Value) -> Value {
        match self.plan.func.ty(value) {
            Ty::Array(ty) if !self.is_at_hand(value) => {
                let (start, shape) = (self.fetch(b, Key::Block(value)), self.shape(b, value));
                self.tape.read_block(b, start, &shape, ty)
            }
            _ => self.value(b, value),
        }
    }

    /// Makes the shadow of a root, before anything that used the root is reversed.
    pub fn allocate(&mut self, b: &mut Builder, root: Value, ty: ArrayTy) {
        if !self.plan.is_in_arena(root) {
            let shape = self.shape(b, root);
            self.shadows[root] = Some(arrays::zeros(b, &shape, ty));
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
        let arena = self.arenas[usize::from(ty.element.lane == Lane::F64)];
        b.value(OpKind::Restride, &[&[arena, offset][..], &shape, &strides].concat(), Ty::Array(ty))
    }
}
