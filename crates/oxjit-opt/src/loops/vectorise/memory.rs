//! How a loop's accesses move through memory, and the test that makes it safe to do them a step at a time.

use super::design::Design;
use super::linear::Positions;
use crate::Target;
use crate::analysis::{Affine, accessed_ty, constant_difference, may_alias};
use crate::rewrite::copy::Copier;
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
    is_write: bool,
    pub bytes: i64,
    pub is_affine: bool,
    /// In bytes, in the function being built, if the lanes are a fixed distance apart.
    pub stride: Option<Value>,
}

impl Access {
    /// None if lanes could store to one place.
    pub fn new(
        b: &mut Builder,
        copier: &Copier,
        affine: &Affine,
        id: OpId,
        varying: &EntitySet<Value>,
        is_conditional: bool,
        is_nested: bool,
    ) -> Option<Access> {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let is_write = op.kind == OpKind::Write;
        let bytes = i64::from(accessed_ty(func, op).lane().bytes());
        let (is_affine, varies) = (affine.is_affine(op.args[1]), varying.contains(op.args[1]));
        let stride =
            (is_affine || is_nested).then(|| Positions { copier, affine }.stride(b, varying, op.args[1])).flatten();
        let pattern = match stride.map(|stride| (b.func.as_int(stride), is_row_stride(&b.func, stride))) {
            _ if !varies => Pattern::Uniform,
            Some((Some(known), _)) if known != bytes => Pattern::Strided,
            Some((None, true)) => Pattern::Strided,
            Some(_) => Pattern::Contiguous,
            None => Pattern::Scattered,
        };
        let is_apart = matches!(pattern, Pattern::Contiguous | Pattern::Strided);
        (!affine.is_inside(op.args[0]) && (is_apart || !is_write)).then_some(Access {
            op: id,
            pattern,
            is_conditional,
            is_write,
            bytes,
            is_affine,
            stride,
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
            Pattern::Strided | Pattern::Scattered => true,
        }
    }
}

/// Whether a stride is a number of elements times their size, as down a column, and so hardly ever one element.
/// A broadcast operand's stride is such a product too, but its factor is only ever 0 or 1.
fn is_row_stride(func: &Func, stride: Value) -> bool {
    fn is_flag(func: &Func, value: Value) -> bool {
        match func.as_binary(value) {
            Some((Binary::Mul, x, y)) => is_flag(func, x) && is_flag(func, y),
            _ => super::design::counted_condition(func, value).is_some(),
        }
    }
    match func.as_binary(stride) {
        Some((Binary::Mul, elements, size)) => func.as_int(size).is_some() && !is_flag(func, elements),
        // A computed number of bytes, where an element has one.
        Some((Binary::Add | Binary::Sub, ..)) => true,
        _ => false,
    }
}

impl Design {
    /// Whether an iteration that runs again stores the same values.
    pub fn may_repeat(&self, func: &Func) -> bool {
        let bases = |is_write| {
            let accesses = self.accesses.iter().filter(move |access| access.is_write == is_write);
            accesses.map(|access| func.ops[access.op].args[0])
        };
        bases(true).all(|stored| bases(false).all(|read| !may_alias(func, stored, read)))
    }

    /// The condition under which the vector loop gives the scalar loop's results; none if it never would.
    pub fn guard(&self, b: &mut Builder, copier: &Copier, op: &Op, affine: &Affine, count: Value) -> Option<Value> {
        let lanes = b.int(self.fewest_lanes.into());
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
                    conditions.push(b.compare_int(Compare::Ne, stride, 0))
                }
                _ => {}
            }
            for earlier in self.accesses[..at].iter().filter(|earlier| earlier.is_write || access.is_write) {
                conditions.push(self.keeps_order(b, &Positions { copier, affine }, op, [earlier, access], count)?);
            }
        }
        let all = conditions.into_iter().reduce(|all, condition| b.and(all, condition))?;
        (b.func.as_bool(all) != Some(false)).then_some(all)
    }

    /// Whether each step tests that a store misses an element that all its lanes read. A store under a condition is
    /// likely to, even if it sweeps over the element, as `d[i, j]` does over `d[i, k]` in a search for shortest paths.
    pub fn watches(&self, func: &Func, read: &Access, write: &Access) -> bool {
        let is_fixed = !read.is_write && read.is_affine && read.pattern == Pattern::Uniform;
        let may_skip = write.is_write && write.is_affine && write.is_conditional;
        let same_kind = read.bytes == write.bytes && func.ops[read.op].args[0] == func.ops[write.op].args[0];
        // An inner loop might never end, in a lane that has read a stale element.
        let is_plain = !self.independent && self.nested.is_empty();
        is_fixed && may_skip && same_kind && is_plain && write.pattern == Pattern::Contiguous
    }

    /// Whether two accesses, in program order, see the same values when a step does all its reads before its writes.
    fn keeps_order(
        &self,
        b: &mut Builder,
        positions: &Positions,
        op: &Op,
        pair: [&Access; 2],
        count: Value,
    ) -> Option<Value> {
        let (&Positions { copier, affine }, func, [first, second]) = (positions, positions.copier.source, pair);
        let ops = pair.map(|access| &func.ops[access.op]);
        let [x, y] = ops.map(|op| &op.args);
        let is_same_place = x[..2] == y[..2] && first.bytes == second.bytes;
        let is_read_back = first.is_write && !second.is_write;
        let is_watched = self.watches(func, first, second) || self.watches(func, second, first);
        if is_same_place || is_watched || !may_alias(func, x[0], y[0]) || (self.independent && !is_read_back) {
            return Some(b.bool(true));
        }
        if !(first.is_affine && second.is_affine) {
            // One array indexed by data is likely to overlap itself.
            return are_apart(b, copier, affine, op, ops, count).filter(|_| x[0] != y[0]);
        }
        let (strides, zero) = ([first.stride?, second.stride?], b.int(0));
        let starts = [x, y].map(|args| {
            let (base, offset) = (copier.get(b, args[0]), affine.at(b, copier, args[1], &[zero]));
            let base = b.cast(Cast::Bits, base, Lane::I64);
            b.add(base, offset)
        });
        if pair.iter().all(|access| access.pattern == Pattern::Contiguous && access.bytes == first.bytes) {
            let known = constant_difference(func, y[1], x[1]).filter(|_| x[0] == y[0]);
            let ahead = known.map(|known| b.int(known)).unwrap_or_else(|| b.sub(starts[1], starts[0]));
            // The distances of the second from the first at which a step would change the order of the two.
            let span = first.bytes * i64::from(self.lanes);
            let (least, most) = if is_read_back { (1 - span, first.bytes - 1) } else { (1, span - 1) };
            let (shifted, width) = (b.binary_int(Binary::Sub, ahead, least), b.int(most - least));
            return Some(b.compare(Compare::ULt, width, shifted));
        }
        if x[0] == y[0] && strides[0] == strides[1] && pair.iter().all(|access| access.pattern == Pattern::Strided) {
            // Interleaved fields, such as the halves of complex numbers, never meet.
            let (apart, stride) = (constant_difference(func, y[1], x[1])?.abs(), b.func.as_int(strides[0])?.abs());
            return Some(
                b.bool(apart >= first.bytes.max(second.bytes) && apart + first.bytes.max(second.bytes) <= stride),
            );
        }
        are_apart(b, copier, affine, op, ops, count)
    }
}

/// Whether all the memory that one access can touch lies to one side of all that the other can.
pub fn are_apart(
    b: &mut Builder,
    copier: &Copier,
    affine: &Affine,
    op: &Op,
    pair: [&Op; 2],
    count: Value,
) -> Option<Value> {
    let (func, positions, mut loops) = (copier.source, Positions { copier, affine }, Vec::new());
    func.walk(op.body(), &mut |_, inner| loops.extend(inner.kind.is_loop().then_some(inner)));
    let [one, other] = pair.map(|access| {
        let base = Some(access.args[0]).filter(|&base| !affine.is_inside(base))?;
        let (base, [least, greatest]) = (copier.get(b, base), positions.bounds(b, &loops, access.args[1], count)?);
        let bytes = accessed_ty(func, access).lane().bytes().into();
        let (base, end) = (b.cast(Cast::Bits, base, Lane::I64), b.binary_int(Binary::Add, greatest, bytes));
        Some((b.add(base, least), b.add(base, end)))
    });
    let ((low, high), (other_low, other_high)) = (one?, other?);
    let (before, after) = (b.compare(Compare::SLe, high, other_low), b.compare(Compare::SLe, other_high, low));
    Some(b.or(before, after))
}
