//! Makes the arrays that hold derivatives. Such a shadow has the type and the strides of its primal.

use super::partials;
use crate::analysis::overlap::{array_span, spans_meet};
use oxjit_ir::*;

pub fn in_c_order(ty: ArrayTy) -> ArrayTy {
    ArrayTy { layout: Layout::C, ..ty }
}

/// The type of a derivative that a function gives.
pub fn returned(ty: Ty) -> Ty {
    ty.as_array().map_or(ty, |array| Ty::Array(in_c_order(array)))
}

pub fn each_index(b: &mut Builder, shape: &[Value], body: impl FnOnce(&mut Builder, &[Value])) {
    each_index_as(Schedule::Ordered, b, shape, body);
}

pub fn each_index_as(schedule: Schedule, b: &mut Builder, shape: &[Value], body: impl FnOnce(&mut Builder, &[Value])) {
    b.repeat(schedule, shape, &[], |b, index, _| {
        body(b, index);
        Values::new()
    });
}

pub fn tabulate(
    b: &mut Builder,
    shape: &[Value],
    ty: ArrayTy,
    element: impl FnOnce(&mut Builder, &[Value]) -> Values,
) -> Value {
    let (label, index, _) = b.open_loop(shape, &[]);
    let element = element(b, &index);
    b.jump(label, &element);
    b.close_map(false, shape, in_c_order(ty))
}

/// The axes in the order of their strides, longest first. It is its own inverse.
fn by_stride(axes: &[Value], layout: Layout) -> Values {
    if layout == Layout::F { axes.iter().rev().copied().collect() } else { axes.into() }
}

/// `stored` is in C order, and has the extents that [`by_stride`] gives.
fn viewed_as(b: &mut Builder, stored: Value, shape: &[Value], layout: Layout) -> Value {
    let mut maps: Vec<_> = (0..shape.len()).map(|axis| b.whole_axis(axis)).collect();
    if layout == Layout::F {
        maps.reverse();
    }
    b.view(stored, shape, &maps, layout)
}

fn allocate(b: &mut Builder, shape: &[Value], ty: ArrayTy, zeroed: bool) -> Value {
    let stored = b.value(OpKind::Alloc { zeroed }, &by_stride(shape, ty.layout), Ty::Array(in_c_order(ty)));
    viewed_as(b, stored, shape, ty.layout)
}

pub fn zeros(b: &mut Builder, shape: &[Value], ty: ArrayTy) -> Value {
    allocate(b, shape, ty, true)
}

pub fn empty(b: &mut Builder, shape: &[Value], ty: ArrayTy) -> Value {
    allocate(b, shape, ty, false)
}

pub fn zeros_like(b: &mut Builder, array: Value) -> Value {
    let shape = b.shape(array);
    zeros(b, &shape, b.func.array_ty(array))
}

/// A copy with no gaps, of the same type.
pub fn copy(b: &mut Builder, array: Value) -> Value {
    let (shape, ty) = (b.shape(array), b.func.array_ty(array));
    let stored = tabulate(b, &by_stride(&shape, ty.layout), ty, |b, index| b.load(array, &by_stride(index, ty.layout)));
    viewed_as(b, stored, &shape, ty.layout)
}

pub fn copy_in_c_order(b: &mut Builder, array: Value) -> Value {
    let shape = b.shape(array);
    tabulate(b, &shape, b.func.array_ty(array), |b, index| b.load(array, index))
}

pub fn add_to_element(b: &mut Builder, shadow: Value, index: &[Value], terms: &[Value]) {
    let lane = b.func.lane(shadow);
    let mut parts = b.load(shadow, index);
    for (part, &term) in parts.iter_mut().zip(terms) {
        let term = partials::resized(b, term, lane);
        *part = partials::sum(b, *part, term);
    }
    b.store(shadow, index, &parts);
}

pub fn add_to(b: &mut Builder, shadow: Value, terms: Value) {
    let shape = b.shape(shadow);
    each_index(b, &shape, |b, index| {
        let terms = b.load(terms, index);
        add_to_element(b, shadow, index, &terms);
    });
}

pub fn bytes_in_arena(b: &mut Builder, array: Value) -> Value {
    let shape = b.shape(array);
    let bytes = b.array_bytes(&shape, b.func.array_ty(array));
    let padded = b.binary_int(Binary::Add, bytes, 7);
    b.binary_int(Binary::And, padded, !7)
}

pub fn check_shape(b: &mut Builder, array: Value, wanted: &[Value], what: &str) {
    let shape = b.shape(array);
    let mut agrees = b.bool(true);
    for (&extent, &other) in shape.iter().zip(wanted) {
        let is_equal = b.compare(Compare::Eq, extent, other);
        agrees = b.and(agrees, is_equal);
    }
    let extents = Piece::Shape(shape.len());
    let message =
        [Piece::text(format!("{what} has shape ")), extents.clone(), Piece::text(", but must have "), extents];
    b.check(agrees, Site::new("ValueError", message), &[&shape, wanted].concat());
}

/// Each array has a shadow of its own, which would miss a store made through another.
pub fn check_apart(b: &mut Builder, one: Value, other: Value) {
    let spans = [array_span(b, one), array_span(b, other)];
    let meet = spans_meet(b, spans[0], spans[1]);
    let mut are_apart = b.not(meet);
    for extent in [b.shape(one), b.shape(other)].concat() {
        let is_empty = b.compare_int(Compare::Eq, extent, 0);
        are_apart = b.or(are_apart, is_empty);
    }
    let message = "a differentiated function cannot store to an argument that shares memory with another array; \
                   pass a copy";
    b.check(are_apart, Site::plain("ValueError", message), &[]);
}
