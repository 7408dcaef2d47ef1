//! Names for the operands and results of operations. Each is for the kinds that its comment lists.

use crate::{Callee, Op, OpKind, RegionId, Value};
use oxjit_abi::Routine;

impl Op {
    /// Of an operation with one result.
    pub fn result(&self) -> Value {
        self.results[0]
    }

    /// Of an operation with one operand: `Unary`, `Cast`, `Splat` and their like.
    pub fn operand(&self) -> Value {
        self.args[0]
    }

    /// `Binary`, `Compare`.
    pub fn lhs(&self) -> Value {
        self.args[0]
    }

    /// `Binary`, `Compare`.
    pub fn rhs(&self) -> Value {
        self.args[1]
    }

    /// `If`, `Check`, `Select`, `Unlikely`.
    pub fn condition(&self) -> Value {
        self.args[0]
    }

    /// `Select`: the values if true and if false.
    pub fn arms(&self) -> [Value; 2] {
        [self.args[1], self.args[2]]
    }

    /// `Check`: the values for its site's message.
    pub fn shown(&self) -> &[Value] {
        &self.args[1..]
    }

    /// `Reduce`: the scalar that it starts from, if it adds in order.
    pub fn start(&self) -> Option<Value> {
        self.args.get(1).copied()
    }

    /// `Index`: the index as it was given.
    pub fn position(&self) -> Value {
        self.args[0]
    }

    /// `Index`: the length of the axis.
    pub fn axis_extent(&self) -> Value {
        self.args[1]
    }

    /// `Load`, `Store`, `Fill`, `Field`; and the parent of a `View` or a `Restride`.
    pub fn array(&self) -> Value {
        self.args[0]
    }

    /// `View`: a start and a step for each of the parent's axes.
    pub fn starts_and_steps(&self) -> &[[Value; 2]] {
        let OpKind::View(axes) = &self.kind else { return &[] };
        self.args[self.args.len() - 2 * axes.len()..].as_chunks().0
    }

    /// `View`: all that follows the parent. `Restride`, `Assemble`: the extents and then the byte strides.
    pub fn geometry(&self) -> &[Value] {
        &self.args[if matches!(self.kind, OpKind::View(_)) { 1 } else { 2 }..]
    }

    /// `Assemble`: the array's owner and its data.
    pub fn memory(&self) -> [Value; 2] {
        [self.args[0], self.args[1]]
    }

    /// `Assemble`.
    pub fn data(&self) -> Value {
        self.args[1]
    }

    /// `Read`, `Write`, `Atomic`, `Offset`.
    pub fn base(&self) -> Value {
        self.args[0]
    }

    /// `Read`, `Write`, `Atomic`, `Offset`, `Restride`: in bytes.
    pub fn offset(&self) -> Value {
        self.args[1]
    }

    /// What a `Write` stores. None for any other operation.
    pub fn written(&self) -> Option<Value> {
        (self.kind == OpKind::Write).then(|| self.args[2])
    }

    /// `Read`, `Write`.
    pub fn mask(&self) -> Option<Value> {
        self.args.get(if self.kind == OpKind::Write { 3 } else { 2 }).copied()
    }

    /// `Atomic`: what it adds, stores or otherwise combines with the old value.
    pub fn update(&self) -> Value {
        self.args[2]
    }

    /// A compare-and-swap: what the old value must be.
    pub fn expected(&self) -> Value {
        self.args[3]
    }

    /// `Atomic`: its update, and any expected value.
    pub fn atomic_operands(&self) -> &[Value] {
        &self.args[2..]
    }

    /// A call of [`crate::routines::REPLACE`]: the slot, and the object that it is to hold.
    pub fn replacement(&self) -> [Value; 2] {
        [self.args[0], self.args[1]]
    }

    /// A foreign call: the function's address.
    pub fn address(&self) -> Value {
        self.args[0]
    }

    /// `Launch`, and a foreign call: what the function is given.
    pub fn passed(&self) -> &[Value] {
        &self.args[1..]
    }

    /// `Allocate`: the owner and the data that it gives.
    pub fn allocated(&self) -> [Value; 2] {
        [self.results[0], self.results[1]]
    }

    /// `Allocate`: its size in bytes. `For` over one axis: its iterations. `Launch`: its tasks.
    pub fn count(&self) -> Value {
        self.args[0]
    }

    /// The extents of a counted loop. None for any other operation.
    pub fn extents(&self) -> &[Value] {
        match self.kind {
            OpKind::For { rank, .. } => &self.args[..usize::from(rank)],
            OpKind::Map { .. } => &self.args,
            OpKind::Fill { .. } => &self.args[1..],
            _ => &[],
        }
    }

    /// The initial values of what a loop carries. None for any other operation.
    pub fn inits(&self) -> &[Value] {
        match self.kind {
            OpKind::For { .. } | OpKind::Loop => &self.args[self.extents().len()..],
            _ => &[],
        }
    }

    pub fn body(&self) -> RegionId {
        self.region.expect("an operation with a region")
    }

    /// What an `Extern` calls. None for any other operation.
    pub fn callee(&self) -> Option<&Callee> {
        if let OpKind::Extern(callee) = &self.kind { Some(callee) } else { None }
    }

    pub fn calls(&self, routine: &Routine) -> bool {
        self.callee().and_then(Callee::routine).is_some_and(|called| std::ptr::eq(called, routine))
    }
}

impl crate::Func {
    /// `Load`, `Store`: the element's index.
    pub fn element_index<'a>(&self, op: &'a Op) -> &'a [Value] {
        &op.args[1..=usize::from(self.array_ty(op.array()).ndim)]
    }

    /// `Store`: the element's parts. None for a `Load`.
    pub fn stored_parts<'a>(&self, op: &'a Op) -> &'a [Value] {
        &op.args[1 + usize::from(self.array_ty(op.array()).ndim)..]
    }

    /// A loop's indices, as its body sees them.
    pub fn indices(&self, op: &Op) -> &[Value] {
        &self.regions[op.body()].params[..op.extents().len()]
    }

    /// What a loop carries, as its body sees it.
    pub fn carried(&self, op: &Op) -> &[Value] {
        &self.regions[op.body()].params[op.extents().len()..]
    }
}
