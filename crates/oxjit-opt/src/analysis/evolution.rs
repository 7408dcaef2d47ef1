//! Scalar evolution: how integers change with the indices of one counted loop. Every stride comes from here.
//!
//! A value is affine if it is made of the indices and of invariants by sums, and by products with an invariant. That
//! is exact modulo 2^64. An `Index` is looked through only where the caller proves or tests that it changes nothing.
//!
//! Left out: carried values, even counters, and integers narrower than 64 bits, which are never affine.

use super::{Linear, accessed_ty};
use crate::rewrite::copy::Copier;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evolution {
    /// Can be computed before the loop.
    #[default]
    Invariant,
    /// A sum of multiples of the indices, plus an invariant.
    Affine,
    /// Any other function of the indices alone.
    Computed,
    /// Depends on memory, on the path taken or on an earlier iteration.
    Opaque,
}

pub struct ScalarEvolution<'a> {
    func: &'a Func,
    indices: &'a [Value],
    /// For the values defined in the loop.
    classes: FxHashMap<Value, Evolution>,
}

impl<'a> ScalarEvolution<'a> {
    /// `assume_in_range` picks the `Index` operations to look through, which the caller must then prove or test.
    pub fn new(
        func: &'a Func,
        op: &'a Op,
        mut assume_in_range: impl FnMut(&ScalarEvolution, OpId) -> bool,
    ) -> ScalarEvolution<'a> {
        let indices = func.indices(op);
        let mut evolution = ScalarEvolution { func, indices, classes: FxHashMap::default() };
        let params = func.nest(op.body()).into_iter().flat_map(|region| &func.regions[region].params);
        evolution.classes.extend(
            params.map(|&param| (param, if indices.contains(&param) { Evolution::Affine } else { Evolution::Opaque })),
        );
        func.walk(op.body(), &mut |id, op| {
            let most = op.args.iter().map(|&arg| evolution.classify(arg)).max().unwrap_or_default();
            let is_invariant = |value| evolution.classify(value) == Evolution::Invariant;
            let is_wide = || func.ty(op.lhs()) == Ty::I64;
            let class = match op.kind {
                OpKind::Index { .. }
                    if most <= Evolution::Affine
                        && is_invariant(op.axis_extent())
                        && assume_in_range(&evolution, id) =>
                {
                    most
                }
                OpKind::Binary(Binary::Add | Binary::Sub, _) if is_wide() => most,
                OpKind::Binary(Binary::Mul, _) if is_wide() && (is_invariant(op.lhs()) || is_invariant(op.rhs())) => {
                    most
                }
                ref kind if kind.effect() != Effect::Pure => Evolution::Opaque,
                _ if most == Evolution::Affine => Evolution::Computed,
                _ => most,
            };
            evolution.classes.extend(op.results.iter().map(|&result| (result, class)));
        });
        evolution
    }

    pub fn of(func: &'a Func, op: &'a Op) -> ScalarEvolution<'a> {
        ScalarEvolution::new(func, op, |_, _| false)
    }

    pub fn classify(&self, value: Value) -> Evolution {
        self.classes.get(&value).copied().unwrap_or_default()
    }

    pub fn is_affine(&self, value: Value) -> bool {
        self.classify(value) <= Evolution::Affine
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.classes.contains_key(&value)
    }

    /// Computes a value that is not opaque, for the given indices.
    pub fn at(&self, b: &mut Builder, copier: &Copier, value: Value, index: &[Value]) -> Value {
        self.evaluate(b, copier, value, index, &mut FxHashMap::default())
    }

    fn evaluate(
        &self,
        b: &mut Builder,
        copier: &Copier,
        value: Value,
        index: &[Value],
        done: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if let Some(axis) = self.indices.iter().position(|&own| own == value) {
            return index[axis];
        }
        let Some(op) = self.func.def_op(value).filter(|_| self.is_inside(value)) else { return copier.get(b, value) };
        if let Some(&known) = done.get(&value) {
            return known;
        }
        let args: Values = op.args.iter().map(|&arg| self.evaluate(b, copier, arg, index, done)).collect();
        let result = match op.kind {
            OpKind::Index { .. } => self.without_check(b, op, &args),
            ref kind => b.value(kind.clone(), &args, self.func.ty(value)),
        };
        done.insert(value, result);
        result
    }

    /// An `Index` that is assumed to be in range. An invariant one may still count from the end.
    pub fn without_check(&self, b: &mut Builder, op: &Op, args: &[Value]) -> Value {
        let &[position, _] = args else { unreachable!("an index has a position and an extent") };
        match op.kind {
            OpKind::Index { wraps, .. } if self.classify(op.result()) != Evolution::Affine => {
                b.value(OpKind::Index { wraps, check: None }, args, Ty::I64)
            }
            _ => position,
        }
    }

    /// How much an affine value grows when one index grows by one.
    pub fn stride(&self, b: &mut Builder, copier: &Copier, value: Value, axis: usize) -> Value {
        let moves = |value| self.classify(value) == Evolution::Affine;
        self.stride_among(b, copier, value, axis, &moves).expect("an affine value has a stride")
    }

    /// The same for a value that may also have terms which change within an iteration, as `i + k` does in an inner
    /// loop over `k`. `moves` says which values differ between iterations that are at the same point. It holds
    /// provided that no index on the way counts from the end.
    pub fn stride_among(
        &self,
        b: &mut Builder,
        copier: &Copier,
        value: Value,
        axis: usize,
        moves: &impl Fn(Value) -> bool,
    ) -> Option<Value> {
        if !moves(value) || self.classify(value) == Evolution::Invariant || self.indices.contains(&value) {
            return Some(b.int((value == self.indices[axis]).into()));
        }
        let op = self.func.def_op(value)?;
        match op.kind {
            OpKind::Binary(sum @ (Binary::Add | Binary::Sub), _) => {
                let x = self.stride_among(b, copier, op.lhs(), axis, moves)?;
                let y = self.stride_among(b, copier, op.rhs(), axis, moves)?;
                Some(b.binary(sum, x, y))
            }
            OpKind::Binary(Binary::Mul, _) => {
                let orders = [(op.lhs(), op.rhs()), (op.rhs(), op.lhs())];
                let (moving, factor) =
                    orders.into_iter().find(|order| self.classify(order.1) == Evolution::Invariant)?;
                let stride = self.stride_among(b, copier, moving, axis, moves)?;
                let factor = self.at(b, copier, factor, &[]);
                Some(b.mul(stride, factor))
            }
            OpKind::Index { .. } if !moves(op.axis_extent()) => {
                self.stride_among(b, copier, op.position(), axis, moves)
            }
            _ => None,
        }
    }

    /// Whether an affine value does not wrap round within the first `count` iterations, and so lies between its ends.
    pub fn is_monotonic(&self, b: &mut Builder, copier: &Copier, value: Value, count: Value) -> Value {
        if self.classify(value) == Evolution::Invariant {
            return b.bool(true);
        }
        let last = b.binary_int(Binary::Sub, count, 1);
        let [start, end] = [b.int(0), last].map(|index| self.at(b, copier, value, &[index]));
        let stride = self.stride(b, copier, value, 0);
        let backwards = b.neg(stride);
        let size = b.binary(Binary::SMax, stride, backwards);
        let reach = b.binary(Binary::MulSaturating, last, size);
        // Over less than half of all the integers, a value that has wrapped ends on the wrong side of its start.
        let is_short = b.compare_int(Compare::ULt, reach, i64::MAX);
        let falls = b.compare_int(Compare::SLt, stride, 0);
        let least = b.select(falls, end, start);
        let greatest = b.select(falls, start, end);
        let is_ordered = b.compare(Compare::SLe, least, greatest);
        b.and(is_short, is_ordered)
    }

    /// The stride along the first axis, if that is a constant and the value's other terms are from outside the loop.
    pub fn constant_stride(&self, value: Value) -> Option<i64> {
        let sum = Linear::expand(self.func, &[(value, 1)]).filter(|_| self.func.ty(value) == Ty::I64)?;
        let is_fixed = |term: &(Value, i128)| term.0 == self.indices[0] || !self.is_inside(term.0);
        sum.terms.iter().all(is_fixed).then(|| sum.factor(self.indices[0]) as i64)
    }
}

/// How many elements an access seems to move in each iteration of a counted loop. It is only for choosing between
/// transformations, as it supposes that no index counts from the end.
pub fn element_step(func: &Func, op: &Op, access: &Op) -> Option<i64> {
    let mut moving = EntitySet::new();
    moving.insert(func.indices(op)[0]);
    func.walk(op.body(), &mut |_, op| {
        if op.args.iter().any(|&arg| moving.contains(arg)) {
            moving.extend(op.results.iter().copied());
        }
    });
    let mut pending = vec![(access.offset(), 1)];
    let mut step = 0;
    while !pending.is_empty() {
        let sum = Linear::expand(func, &std::mem::take(&mut pending))?;
        for (value, factor) in sum.terms.into_iter().filter(|term| moving.contains(term.0)) {
            match func.def_op(value) {
                None => step += factor,
                Some(op) if matches!(op.kind, OpKind::Index { .. }) => pending.push((op.position(), factor)),
                Some(_) => return None,
            }
        }
    }
    let bytes = i128::from(accessed_ty(func, access).lane().bytes());
    (step % bytes == 0).then_some((step / bytes) as i64)
}

/// Whether an access in a loop's body moves with this value, by a constant factor, and with nothing else there.
pub fn follows_only(func: &Func, body: RegionId, access: &Op, position: Value) -> bool {
    let is_inside = |value: Value| func.home(value) >= Some(body);
    let mut offset = access.offset();
    while let Some(sum) = Linear::expand(func, &[(offset, 1)]).filter(|_| func.ty(offset) == Ty::I64) {
        let moving: Vec<_> = sum.terms.iter().map(|term| term.0).filter(|&value| is_inside(value)).collect();
        let &[only] = &moving[..] else { return false };
        match func.def_op(only).filter(|op| matches!(op.kind, OpKind::Index { .. })) {
            Some(index) => offset = index.position(),
            None => return only == position && !is_inside(access.base()),
        }
    }
    false
}

/// Whether an operation is of those that positions are made with.
pub fn is_addressing(op: &Op) -> bool {
    matches!(op.kind, OpKind::Binary(Binary::Add | Binary::Sub | Binary::Mul, _) | OpKind::Index { .. })
}

/// Each use of one of these indices in making a position. It is only for choosing between transformations.
pub fn indices_in(func: &Func, position: Value, indices: &[Value]) -> Values {
    const MAX_DEPTH: u32 = 8;
    let mut found = Values::new();
    let mut pending = vec![(position, MAX_DEPTH)];
    while let Some((value, depth)) = pending.pop() {
        if indices.contains(&value) {
            found.push(value);
        }
        let operands =
            func.def_op(value).filter(|op| depth > 0 && is_addressing(op)).into_iter().flat_map(|op| &op.args);
        pending.extend(operands.map(|&operand| (operand, depth - 1)));
    }
    found
}

/// 1 if swapping two loops would make a `Load` or a `Store` go along memory instead of across it, and -1 for the
/// reverse.
pub fn locality_gain(func: &Func, access: &Op, outer: Value, inner: Value) -> i32 {
    let (OpKind::Load | OpKind::Store) = access.kind else { return 0 };
    let mut index = func.element_index(access).to_vec();
    if func.array_ty(access.array()).layout == Layout::F {
        index.reverse();
    }
    let axis_of = |moving| index.iter().rposition(|&position| !indices_in(func, position, &[moving]).is_empty());
    match (axis_of(outer), axis_of(inner)) {
        (Some(outer), Some(inner)) if outer > inner && outer + 1 == index.len() => 1,
        (Some(outer), Some(inner)) if outer < inner => -1,
        _ => 0,
    }
}
