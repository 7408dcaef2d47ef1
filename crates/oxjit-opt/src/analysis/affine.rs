//! How integers change with the indices of one counted loop.

use super::accessed_ty;
use crate::rewrite::copy::Copier;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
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

pub struct Affine<'a> {
    func: &'a Func,
    indices: &'a [Value],
    /// For the values defined in the loop.
    growth: FxHashMap<Value, Growth>,
}

impl<'a> Affine<'a> {
    /// `assume_in_range` picks the `Index` operations to look through, which the caller must then prove or test.
    pub fn new(func: &'a Func, op: &'a Op, mut assume_in_range: impl FnMut(&Affine, OpId) -> bool) -> Affine<'a> {
        let indices = &func.regions[op.body()].params[..op.extents().len()];
        let mut affine = Affine { func, indices, growth: FxHashMap::default() };
        let params = func.nest(op.body()).into_iter().flat_map(|region| &func.regions[region].params);
        affine.growth.extend(
            params.map(|&param| (param, if indices.contains(&param) { Growth::Affine } else { Growth::Opaque })),
        );
        func.walk(op.body(), &mut |id, op| {
            let most = op.args.iter().map(|&arg| affine.growth(arg)).max().unwrap_or_default();
            let is_invariant = |at: usize| affine.growth(op.args[at]) == Growth::Invariant;
            let is_wide = || func.ty(op.args[0]) == Ty::I64;
            let growth = match op.kind {
                OpKind::Index { .. } if most <= Growth::Affine && is_invariant(1) && assume_in_range(&affine, id) => {
                    most
                }
                OpKind::Binary(Binary::Add | Binary::Sub, _) if is_wide() => most,
                OpKind::Binary(Binary::Mul, _) if is_wide() && (is_invariant(0) || is_invariant(1)) => most,
                ref kind if kind.effect() != Effect::Pure => Growth::Opaque,
                _ if most == Growth::Affine => Growth::Computed,
                _ => most,
            };
            affine.growth.extend(op.results.iter().map(|&result| (result, growth)));
        });
        affine
    }

    pub fn of(func: &'a Func, op: &'a Op) -> Affine<'a> {
        Affine::new(func, op, |_, _| false)
    }

    pub fn growth(&self, value: Value) -> Growth {
        self.growth.get(&value).copied().unwrap_or_default()
    }

    pub fn is_affine(&self, value: Value) -> bool {
        self.growth(value) <= Growth::Affine
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.growth.contains_key(&value)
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
        match op.kind {
            OpKind::Index { wraps, .. } if self.growth(op.results[0]) != Growth::Affine => {
                b.value(OpKind::Index { wraps, check: None }, args, Ty::I64)
            }
            _ => args[0],
        }
    }

    /// How much an affine value grows when one index grows by one.
    pub fn stride(&self, b: &mut Builder, copier: &Copier, value: Value, axis: usize) -> Value {
        let Some(op) = self.func.def_op(value).filter(|_| self.growth(value) == Growth::Affine) else {
            return b.int((value == self.indices[axis]).into());
        };
        let (x, y) = (op.args[0], op.args[1]);
        match op.kind {
            OpKind::Binary(Binary::Mul, _) => {
                let (varying, factor) = if self.growth(x) == Growth::Affine { (x, y) } else { (y, x) };
                let (stride, factor) = (self.stride(b, copier, varying, axis), self.at(b, copier, factor, &[]));
                b.mul(stride, factor)
            }
            OpKind::Binary(sum, _) => {
                let (x, y) = (self.stride(b, copier, x, axis), self.stride(b, copier, y, axis));
                b.binary(sum, x, y)
            }
            _ => self.stride(b, copier, x, axis),
        }
    }
}

/// `a - b`, if the two are sums that differ only by a constant.
pub fn constant_difference(func: &Func, a: Value, b: Value) -> Option<i64> {
    let (terms, constant) = expand(func, vec![(a, 1), (b, -1)])?;
    terms.values().all(|&factor| factor == 0).then_some(constant)
}

/// How many elements an access seems to move on each pass of a counted loop. It is only for choosing between
/// transformations, as it supposes that no index counts from the end.
pub fn element_step(func: &Func, op: &Op, access: &Op) -> Option<i64> {
    let (index, mut moving) = (func.regions[op.body()].params[0], EntitySet::new());
    moving.insert(index);
    func.walk(op.body(), &mut |_, op| {
        if op.args.iter().any(|&arg| moving.contains(arg)) {
            moving.extend(op.results.iter().copied());
        }
    });
    let (mut pending, mut step) = (vec![(access.args[1], 1)], 0i64);
    while !pending.is_empty() {
        let (terms, _) = expand(func, std::mem::take(&mut pending))?;
        for (value, factor) in terms.into_iter().filter(|term| moving.contains(term.0)) {
            match func.def_op(value) {
                None => step = step.wrapping_add(factor),
                Some(op) if matches!(op.kind, OpKind::Index { .. }) => pending.push((op.args[0], factor)),
                Some(_) => return None,
            }
        }
    }
    let bytes = i64::from(accessed_ty(func, access).lane().bytes());
    (step % bytes == 0).then_some(step / bytes)
}

/// A sum of multiples of values, as multiples of values that are not themselves sums, and a constant.
pub fn expand(func: &Func, mut pending: Vec<(Value, i64)>) -> Option<(FxHashMap<Value, i64>, i64)> {
    let (mut terms, mut constant) = (FxHashMap::<Value, i64>::default(), 0i64);
    for _ in 0..256 {
        let Some((value, factor)) = pending.pop() else { return Some((terms, constant)) };
        match (func.as_int(value), func.as_binary(value)) {
            (Some(known), _) => constant = constant.wrapping_add(known.wrapping_mul(factor)),
            (_, Some((Binary::Add, x, y))) => pending.extend([(x, factor), (y, factor)]),
            (_, Some((Binary::Sub, x, y))) => pending.extend([(x, factor), (y, factor.wrapping_neg())]),
            (_, Some((Binary::Mul, x, y))) if let Some(known) = func.as_int(y) => {
                pending.push((x, factor.wrapping_mul(known)))
            }
            _ => *terms.entry(value).or_default() = terms.get(&value).copied().unwrap_or(0).wrapping_add(factor),
        }
    }
    None
}
