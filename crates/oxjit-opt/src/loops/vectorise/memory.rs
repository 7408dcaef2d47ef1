//! How a loop's accesses move through memory, and the test that makes it safe to do them a step at a time.

use super::plan::VectorisationPlan;
use crate::Target;
use crate::analysis::overlap::{Accesses, are_interleaved};
use crate::analysis::{ScalarEvolution, accessed_ty, may_alias};
use crate::rewrite::copy::Copier;
use crate::tuning::vector;
use oxjit_ir::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// The same address in every lane.
    Uniform,
    /// Neighbours, perhaps only if a test of the stride passes.
    Contiguous,
    /// Some other fixed distance apart.
    Strided,
    /// Anywhere.
    Scattered,
}

pub struct Access {
    pub op: OpId,
    pub pattern: Pattern,
    pub is_conditional: bool,
    pub is_write: bool,
    pub bytes: i64,
    pub is_affine: bool,
    /// In bytes, in the function being built, if the lanes are a fixed distance apart.
    pub stride: Option<Value>,
    /// In elements, if the lanes are so near that whole vectors can be moved and shuffled.
    pub shuffled_step: Option<i64>,
}

impl Access {
    /// None if lanes could store to one place.
    pub fn new(
        b: &mut Builder,
        copier: &Copier,
        evolution: &ScalarEvolution,
        id: OpId,
        varying: &EntitySet<Value>,
        is_conditional: bool,
        is_nested: bool,
    ) -> Option<Access> {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let is_write = op.kind == OpKind::Write;
        let bytes = i64::from(accessed_ty(func, op).lane().bytes());
        let is_affine = evolution.is_affine(op.offset());
        let varies = varying.contains(op.offset());
        let stride = (is_affine || is_nested)
            .then(|| evolution.stride_among(b, copier, op.offset(), 0, &|value| varying.contains(value)))
            .flatten();
        let pattern = match stride.map(|stride| (b.func.as_int(stride), is_row_stride(&b.func, stride))) {
            _ if !varies => Pattern::Uniform,
            Some((Some(known), _)) if known != bytes => Pattern::Strided,
            Some((None, true)) => Pattern::Strided,
            Some(_) => Pattern::Contiguous,
            None => Pattern::Scattered,
        };
        let is_apart = matches!(pattern, Pattern::Contiguous | Pattern::Strided);
        let is_plain = pattern == Pattern::Strided && !is_conditional && accessed_ty(func, op) != Ty::BOOL;
        let shuffled_step = stride
            .and_then(|stride| b.func.as_int(stride))
            .filter(|stride| is_plain && stride % bytes == 0)
            .map(|stride| stride / bytes)
            .filter(|step| *step == -1 || (2..=vector::MAX_SHUFFLED_STEP).contains(step));
        (!evolution.is_inside(op.base()) && (is_apart || !is_write)).then_some(Access {
            op: id,
            pattern,
            is_conditional,
            is_write,
            bytes,
            is_affine,
            stride,
            shuffled_step,
        })
    }

    /// The width of its lanes; 0 if it stays a scalar.
    pub fn vector_bits(&self) -> u32 {
        if self.pattern == Pattern::Uniform { 0 } else { 8 * self.bytes as u32 }
    }

    pub fn is_lane_by_lane(&self, target: Target) -> bool {
        match self.pattern {
            Pattern::Uniform => false,
            Pattern::Contiguous => self.is_conditional && (self.bytes < 4 || !target.masked_memory),
            Pattern::Strided | Pattern::Scattered => self.shuffled_step.is_none(),
        }
    }
}

/// Whether a stride is a number of elements times their size, as down a column, and so hardly ever one element.
/// A broadcast operand's stride is such a product too, but its factor is only ever 0 or 1.
fn is_row_stride(func: &Func, stride: Value) -> bool {
    fn is_flag(func: &Func, value: Value) -> bool {
        match func.as_binary(value) {
            Some((Binary::Mul, x, y)) => is_flag(func, x) && is_flag(func, y),
            _ => super::plan::counted_condition(func, value).is_some(),
        }
    }
    match func.as_binary(stride) {
        Some((Binary::Mul, elements, size)) => func.as_int(size).is_some() && !is_flag(func, elements),
        // A computed number of bytes, where an element has one.
        Some((Binary::Add | Binary::Sub, ..)) => true,
        _ => false,
    }
}

impl VectorisationPlan {
    /// Whether an iteration that runs again stores the same values.
    pub fn may_repeat(&self, func: &Func) -> bool {
        let bases = |is_write| {
            let accesses = self.accesses.iter().filter(move |access| access.is_write == is_write);
            accesses.map(|access| func.ops[access.op].base())
        };
        bases(true).all(|stored| bases(false).all(|read| !may_alias(func, stored, read)))
    }

    /// The condition under which the vector loop gives the scalar loop's results; none if it never would.
    pub fn guard(&self, b: &mut Builder, copier: &Copier, evolution: &ScalarEvolution, count: Value) -> Option<Value> {
        let lanes = b.int(self.min_lanes.into());
        let mut conditions = vec![b.compare(Compare::SLe, lanes, count)];
        if self.accumulators.iter().any(|accumulator| accumulator.counts) {
            conditions.push(b.compare_int(Compare::SLt, count, 1 << 31));
        }
        for (at, access) in self.accesses.iter().enumerate() {
            match (access.pattern, access.stride) {
                (Pattern::Contiguous, Some(stride)) => {
                    conditions.push(b.compare_int(Compare::Eq, stride, access.bytes))
                }
                (Pattern::Strided, Some(stride)) if access.is_write => {
                    let shifted = b.binary_int(Binary::Add, stride, access.bytes - 1);
                    let overlapping = b.int(2 * access.bytes - 1);
                    conditions.push(b.compare(Compare::ULe, overlapping, shifted))
                }
                _ => {}
            }
            for earlier in self.accesses[..at].iter().filter(|earlier| earlier.is_write || access.is_write) {
                conditions.push(self.keeps_order(b, Accesses { copier, evolution }, [earlier, access], count)?);
            }
        }
        let all = conditions.into_iter().reduce(|all, condition| b.and(all, condition))?;
        (b.func.as_bool(all) != Some(false)).then_some(all)
    }

    /// Whether each step tests that a store leaves unchanged an element that all its lanes read. It may well do so
    /// even if it sweeps over the element, as `d[i, j]` does over `d[i, k]` in a search for shortest paths.
    pub fn watches(&self, func: &Func, read: &Access, write: &Access) -> bool {
        let is_fixed = !read.is_write && read.is_affine && read.pattern == Pattern::Uniform;
        let sweeps = write.is_write && write.is_affine;
        let same_kind = read.bytes == write.bytes && func.ops[read.op].base() == func.ops[write.op].base();
        // An inner loop might never end, in a lane that has read a stale element.
        let is_plain = !self.independent && self.nested.is_empty();
        is_fixed && sweeps && same_kind && is_plain && write.pattern == Pattern::Contiguous
    }

    /// Whether two accesses, in program order, see the same values when a step does all its reads before its writes.
    fn keeps_order(&self, b: &mut Builder, accesses: Accesses, pair: [&Access; 2], count: Value) -> Option<Value> {
        let func = accesses.copier.source;
        let [first, second] = pair;
        let ops = pair.map(|access| &func.ops[access.op]);
        let is_same_base = ops[0].base() == ops[1].base();
        let is_read_back = first.is_write && !second.is_write;
        let is_watched = self.watches(func, first, second) || self.watches(func, second, first);
        let is_free = self.independent && !is_read_back;
        if is_same_place(func, ops) || is_watched || is_free || !may_alias(func, ops[0].base(), ops[1].base()) {
            return Some(b.bool(true));
        }
        if !(first.is_affine && second.is_affine) {
            // One array indexed by data is likely to overlap itself.
            return accesses.are_apart(b, ops, count).filter(|_| !is_same_base);
        }
        let strides = [first.stride?, second.stride?];
        let go_forwards = pair.iter().all(|access| access.pattern == Pattern::Contiguous);
        let go_backwards = strides.iter().all(|&stride| b.func.as_int(stride) == Some(-first.bytes));
        if (go_forwards || go_backwards) && first.bytes == second.bytes {
            let distance = accesses.distance(b, ops);
            let ahead = if go_forwards { distance } else { b.neg(distance) };
            // The distances of the second from the first at which a step would change the order of the two.
            let span = first.bytes * i64::from(self.lanes);
            let (least, most) = if is_read_back { (1 - span, first.bytes - 1) } else { (1, span - 1) };
            let shifted = b.binary_int(Binary::Sub, ahead, least);
            let width = b.int(most - least);
            return Some(b.compare(Compare::ULt, width, shifted));
        }
        if is_same_base && strides[0] == strides[1] && pair.iter().all(|access| access.pattern == Pattern::Strided) {
            let stride = b.func.as_int(strides[0])?;
            return Some(b.bool(are_interleaved(func, ops, stride)));
        }
        accesses.are_apart(b, ops, count)
    }
}

/// Whether two accesses are of the very same bytes, which one can hand to the other in a register.
pub fn is_same_place(func: &Func, [one, other]: [&Op; 2]) -> bool {
    let [lane, other_lane] = [one, other].map(|access| accessed_ty(func, access).lane());
    (one.base(), one.offset()) == (other.base(), other.offset()) && lane.bits() == other_lane.bits()
}
