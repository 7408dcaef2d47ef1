//! Whether the work of a loop nest falls into slices that may run in any order, or side by side.
//!
//! A *slice* is all that is done at one value of an index. Slices are independent if each array that the nest stores
//! to has an axis along which every access has the same subscript, a non-constant affine function of that index. Two
//! accesses then meet only within a slice, so any order that keeps each slice's own gives the same values.
//!
//! The rest is tested before the nest runs: that no other array overlaps one that is stored to, that no subscript is
//! out of range or counts from the end, and so that nothing raises. A check of the data, such as for a zero divisor,
//! is allowed only where nobody could tell which iteration made it fail.

use super::overlap::{array_span, spans_meet};
use super::{Origin, Provenance, exact_bounds, may_alias};
use crate::analysis::defined_in;
use crate::rewrite::copy::Copier;
use oxjit_ir::*;

pub struct Nest<'a> {
    func: &'a Func,
    pub inside: EntitySet<Value>,
    pub accesses: Vec<&'a Op>,
    indices: Vec<&'a Op>,
    checks: Vec<&'a Op>,
}

/// For each array that is stored to: the subscript of each access on the axis that slices it, with its index.
pub struct Slicing(Vec<Vec<(Value, Value)>>);

impl<'a> Nest<'a> {
    /// None unless a loop holds only loops over arrays that are from outside it, or that it allocates.
    pub fn of(func: &'a Func, op: &'a Op) -> Option<Nest<'a>> {
        let inside = defined_in(func, op.body());
        let mut nest = Nest { func, inside, accesses: Vec::new(), indices: Vec::new(), checks: Vec::new() };
        let mut is_plain = !func.escapes(op.body());
        func.walk(op.body(), &mut |_, inner| match inner.kind {
            OpKind::Load | OpKind::Store => nest.accesses.push(inner),
            OpKind::Index { .. } => nest.indices.push(inner),
            OpKind::Check(_) => nest.checks.push(inner),
            OpKind::Alloc { zeroed: false } | OpKind::If | OpKind::Scope | OpKind::Loop => {}
            OpKind::For { schedule: Schedule::Ordered | Schedule::Independent, .. } => {}
            OpKind::Device(_) => is_plain = false,
            ref kind => is_plain &= kind.effect() == Effect::Pure,
        });
        let is_known = |array: Value| !nest.inside.contains(array) || nest.is_temporary(array);
        (is_plain && nest.accesses.iter().all(|access| is_known(access.array()))).then_some(nest)
    }

    fn is_temporary(&self, array: Value) -> bool {
        self.inside.contains(array) && self.func.def_op(array).is_some_and(|op| matches!(op.kind, OpKind::Alloc { .. }))
    }

    fn arrays(&self, wanted: impl Fn(&Op) -> bool) -> Values {
        let mut arrays: Values = self.accesses.iter().filter(|op| wanted(op)).map(|op| op.array()).collect();
        arrays.sort_unstable();
        arrays.dedup();
        arrays
    }

    fn stored_arrays(&self) -> Values {
        self.arrays(|access| access.kind == OpKind::Store)
    }

    /// `index_of` gives the index that tells an access's slice, if there is one.
    pub fn slicing(&self, index_of: impl Fn(&Op) -> Option<Value>) -> Option<Slicing> {
        let along_an_axis = |array: Value| {
            (0..usize::from(self.func.array_ty(array).ndim)).find_map(|axis| {
                let subscript = |access: &&Op| {
                    let pair = (self.func.element_index(access)[axis], index_of(access)?);
                    self.is_along(pair).then_some(pair)
                };
                self.accesses.iter().filter(|access| access.array() == array).map(subscript).collect()
            })
        };
        self.stored_arrays().into_iter().map(along_an_axis).collect::<Option<_>>().map(Slicing)
    }

    /// The operand that leads to the index, and the one from outside the nest.
    fn moving_operand(&self, op: &Op) -> Option<(Value, Value)> {
        let orders = [(op.lhs(), op.rhs()), (op.rhs(), op.lhs())];
        orders.into_iter().find(|order| !self.inside.contains(order.1))
    }

    fn is_along(&self, (subscript, index): (Value, Value)) -> bool {
        let Some(op) = self.func.def_op(subscript) else { return subscript == index };
        match op.kind {
            OpKind::Index { .. } => self.is_along((op.position(), index)),
            OpKind::Binary(Binary::Add | Binary::Mul, _) => {
                self.moving_operand(op).is_some_and(|(moving, _)| self.is_along((moving, index)))
            }
            _ => false,
        }
    }

    /// The start and the step of a subscript that is along its index.
    fn line(&self, b: &mut Builder, copier: &Copier, subscript: Value) -> Option<[Value; 2]> {
        let Some(op) = self.func.def_op(subscript) else { return Some([b.int(0), b.int(1)]) };
        if matches!(op.kind, OpKind::Index { .. }) {
            return self.line(b, copier, op.position());
        }
        let (moving, fixed) = self.moving_operand(op)?;
        let [start, step] = self.line(b, copier, moving)?;
        let fixed = copier.get(b, fixed);
        match op.kind {
            OpKind::Binary(Binary::Add, _) => Some([b.add(start, fixed), step]),
            _ => Some([b.mul(start, fixed), b.mul(step, fixed)]),
        }
    }

    /// The condition under which the slices are independent. None if it cannot be told before the nest.
    pub fn test(&self, b: &mut Builder, copier: &Copier, provenance: &Provenance, slicing: &Slicing) -> Option<Value> {
        let mut conditions = Vec::new();
        for subscripts in &slicing.0 {
            let first = self.line(b, copier, subscripts[0].0)?;
            conditions.push(b.compare_int(Compare::Ne, first[1], 0));
            for &(subscript, _) in subscripts {
                let own = self.line(b, copier, subscript)?;
                conditions.extend([0, 1].map(|part| b.compare(Compare::Eq, own[part], first[part])));
            }
        }
        self.arrays_are_apart(b, copier, &mut conditions);
        self.checks_pass(b, copier, provenance, &mut conditions)?;
        for index in &self.indices {
            conditions.push(self.is_in_range(b, copier, provenance, index)?);
        }
        let always = b.bool(true);
        let all = conditions.into_iter().fold(always, |all, condition| b.and(all, condition));
        (b.func.as_bool(all) != Some(false)).then_some(all)
    }

    fn arrays_are_apart(&self, b: &mut Builder, copier: &Copier, conditions: &mut Vec<Value>) {
        let outside = self.arrays(|access| !self.inside.contains(access.array()));
        for stored in self.stored_arrays().into_iter().filter(|stored| outside.contains(stored)) {
            let array = copier.get(b, stored);
            let ty = b.func.array_ty(array);
            if ty.layout == Layout::Any {
                // Any other strides might make its own elements overlap.
                let shape = b.shape(array);
                let contiguous = b.contiguous_strides(&shape, ty);
                for (stride, expected) in b.strides(array).into_iter().zip(contiguous) {
                    conditions.push(b.compare(Compare::Eq, stride, expected));
                }
            }
            for &other in outside.iter().filter(|&&other| other != stored && may_alias(self.func, stored, other)) {
                let other = copier.get(b, other);
                let [one, other] = [array, other].map(|each| array_span(b, each));
                let meet = spans_meet(b, one, other);
                conditions.push(b.not(meet));
            }
        }
    }

    fn checks_pass(
        &self,
        b: &mut Builder,
        copier: &Copier,
        provenance: &Provenance,
        conditions: &mut Vec<Value>,
    ) -> Option<()> {
        let (of_data, fixed): (Vec<&Op>, Vec<&Op>) =
            self.checks.iter().partition(|check| self.inside.contains(check.condition()));
        conditions.extend(fixed.iter().map(|check| copier.get(b, check.condition())));
        let is_private = |origin: &Origin| matches!(origin, Origin::Made(_)) && !provenance.is_kept(*origin);
        let stores_are_unseen =
            || self.stored_arrays().iter().all(|&array| provenance.origins(array).iter().all(is_private));
        let are_alike = of_data.iter().all(|check| check.kind == of_data[0].kind && check.shown().is_empty());
        (of_data.is_empty() || (are_alike && stores_are_unseen())).then_some(())
    }

    /// One that is the same throughout may count from the end.
    fn is_in_range(&self, b: &mut Builder, copier: &Copier, provenance: &Provenance, index: &Op) -> Option<Value> {
        let mut outside = |b: &mut Builder, value: Value| {
            let fixed = self.func.def_op(value).filter(|op| self.inside.contains(value) && self.is_fixed(op));
            let known = match fixed {
                Some(index) => self.fixed_position(b, copier, index),
                None if self.inside.contains(value) => return None,
                None => copier.get(b, value),
            };
            Some([known; 2])
        };
        let extent = Some(index.axis_extent()).filter(|&extent| !self.inside.contains(extent))?;
        let extent = copier.get(b, extent);
        let position = if self.is_fixed(index) { index.result() } else { index.position() };
        let (ends, is_exact) = exact_bounds(b, self.func, &provenance.owners, position, &mut outside)?;
        let [least_fits, greatest_fits] = ends.map(|end| b.compare(Compare::ULt, end, extent));
        let both_fit = b.and(least_fits, greatest_fits);
        Some(b.and(both_fit, is_exact))
    }

    /// Whether an operation is an `Index` that gives the same position throughout.
    pub fn is_fixed(&self, op: &Op) -> bool {
        matches!(op.kind, OpKind::Index { .. }) && op.args.iter().all(|&arg| !self.inside.contains(arg))
    }

    /// What such an `Index` gives if it is in range.
    pub fn fixed_position(&self, b: &mut Builder, copier: &Copier, index: &Op) -> Value {
        let wraps = matches!(index.kind, OpKind::Index { wraps: true, .. });
        let args = copier.get_all(b, &index.args);
        b.value(OpKind::Index { wraps, check: None }, &args, Ty::I64)
    }
}
