//! Positions that are not affine in the widened loop's index, but whose lanes still lie a fixed distance apart, as
//! those of `x[i + k]` do in a loop over `k` inside one over `i`. Also the bounds that checks give any position.

use crate::analysis::{Affine, Growth};
use crate::rewrite::copy::Copier;
use oxjit_ir::*;

pub struct Positions<'a> {
    pub copier: &'a Copier<'a>,
    pub affine: &'a Affine<'a>,
}

impl Positions<'_> {
    /// The distance from each lane's value to the next one's, provided that no index in it counts from the end.
    pub fn stride(&self, b: &mut Builder, varying: &EntitySet<Value>, value: Value) -> Option<Value> {
        if self.affine.is_affine(value) {
            return Some(self.affine.stride(b, self.copier, value, 0));
        } else if !varying.contains(value) {
            return Some(b.int(0));
        }
        let op = self.copier.source.def_op(value)?;
        match (&op.kind, &op.args[..]) {
            (&OpKind::Binary(sum @ (Binary::Add | Binary::Sub), _), &[x, y]) => {
                let (x, y) = (self.stride(b, varying, x)?, self.stride(b, varying, y)?);
                Some(b.binary(sum, x, y))
            }
            (OpKind::Binary(Binary::Mul, _), &[x, y]) => {
                let (moving, factor) = self.scaled(b, x, y)?;
                self.stride(b, varying, moving).map(|stride| b.mul(stride, factor))
            }
            (OpKind::Index { .. }, &[at, extent]) if !varying.contains(extent) => self.stride(b, varying, at),
            _ => None,
        }
    }

    /// Of a product's operands, the one that changes, and the value of the other, which must not.
    fn scaled(&self, b: &mut Builder, x: Value, y: Value) -> Option<(Value, Value)> {
        let (moving, factor) = if self.affine.growth(y) == Growth::Invariant { (x, y) } else { (y, x) };
        Some((moving, self.fixed(b, factor)?))
    }

    fn fixed(&self, b: &mut Builder, value: Value) -> Option<Value> {
        (self.affine.growth(value) == Growth::Invariant).then(|| self.affine.at(b, self.copier, value, &[]))
    }

    /// The least and the greatest that a value can be in the first `count` iterations, once its checks have passed.
    pub fn bounds(&self, b: &mut Builder, loops: &[&Op], value: Value, count: Value) -> Option<[Value; 2]> {
        let (func, zero) = (self.copier.source, b.int(0));
        let below =
            |b: &mut Builder, extent| self.fixed(b, extent).map(|extent| [zero, b.binary_int(Binary::Sub, extent, 1)]);
        let [one, other] = match func.def_op(value).map(|op| (&op.kind, &op.args[..])) {
            _ if self.affine.is_affine(value) => {
                [zero, b.binary_int(Binary::Sub, count, 1)].map(|index| self.affine.at(b, self.copier, value, &[index]))
            }
            Some((OpKind::Index { check: Some(_), .. }, &[_, extent])) => return below(b, extent),
            Some((OpKind::Binary(Binary::Add, _), &[x, y])) => {
                let (x, y) = (self.bounds(b, loops, x, count)?, self.bounds(b, loops, y, count)?);
                return Some([0, 1].map(|end| b.add(x[end], y[end])));
            }
            Some((OpKind::Binary(Binary::Mul, _), &[x, y])) => {
                let (moving, factor) = self.scaled(b, x, y)?;
                self.bounds(b, loops, moving, count)?.map(|end| b.mul(end, factor))
            }
            Some(_) => return None,
            None => {
                let counts = |op: &&&Op| !op.extents().is_empty() && func.regions[op.body()].params[0] == value;
                return below(b, loops.iter().find(counts)?.args[0]);
            }
        };
        Some([b.binary(Binary::SMin, one, other), b.binary(Binary::SMax, one, other)])
    }
}
