//! Gives a loop over the pixels of an image a second version for three channels, whose innermost loop can be unrolled.
//!
//! ```text
//! %channels = dim.2 %image               if %channels == 3 {
//! for (%x < %width) {            =>        for (%x < %width) { for (%c < 3) { ... } }
//!   for (%c < %channels) { ... }         } else the loop as it was
//! ```
//!
//! The two versions differ only in a value that the test has shown equal, so either is right. An image is taken to be
//! an array of three axes whose elements are of the sizes that pixels have.

use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::{LIKELY_CHANNELS, MAX_SPECIALISED_COST};
use oxjit_ir::*;

pub fn specialise_channels(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| channels(func, op).is_some()).then(|| rebuild(func, &mut Specialiser))
}

/// The extent of an image's last axis, if a loop directly inside this one counts to it, or this one names channels.
fn channels(func: &Func, op: &Op) -> Option<Value> {
    if op.kind != (OpKind::For { rank: 1, schedule: Schedule::Ordered }) {
        return None;
    }
    let is_channels = |count: Value| {
        let field = func.def_op(count).filter(|field| field.kind == OpKind::Field(4) && field.parent < op.body());
        field.map(|field| func.array_ty(field.array())).is_some_and(|ty| ty.ndim == 3 && is_pixel(ty.element))
    };
    let count = inner_counts(func, op.body()).into_iter().find(|&count| is_channels(count))?;
    let is_counted = !func.any_op(op.body(), |inner| inner.kind == OpKind::Loop);
    (is_counted && func.cost(op.body()) <= MAX_SPECIALISED_COST).then_some(count)
}

fn is_pixel(element: Element) -> bool {
    element.parts == 1 && matches!(element.lane, Lane::I8 | Lane::I16 | Lane::F32)
}

fn inner_counts(func: &Func, region: RegionId) -> Values {
    let of_op = |op: &Op| match op.kind {
        OpKind::For { rank: 1, schedule: Schedule::Ordered } => op.extents().into(),
        OpKind::Index { .. } if func.as_int(op.position()) == Some(LIKELY_CHANNELS - 1) => {
            [op.axis_extent()][..].into()
        }
        OpKind::If | OpKind::Scope => inner_counts(func, op.body()),
        _ => Values::new(),
    };
    func.regions[region].ops.iter().flat_map(|&id| of_op(&func.ops[id])).collect()
}

struct Specialiser;

impl Rewrite for Specialiser {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let Some(count) = channels(copier.source, op) else { return false };
        let actual = copier.get(b, count);
        let is_likely = b.compare_int(Compare::Eq, actual, LIKELY_CHANNELS);
        let joined = b.open_scope();
        let version = |b: &mut Builder, copier: &mut Copier| {
            copier.op(b, &mut Plain, id);
            let results = copier.get_all(b, &op.results);
            b.jump(joined, &results);
        };
        b.when(is_likely, |b| {
            let mut copier = copier.clone();
            assume_likely_channels(b, &mut copier, op, count);
            version(b, &mut copier);
        });
        version(b, copier);
        let results = b.close_scope().unwrap_or_default();
        copier.bind(&op.results, &results);
        true
    }
}

/// The images get the constant too, so that their strides are known.
fn assume_likely_channels(b: &mut Builder, copier: &mut Copier, op: &Op, count: Value) {
    let func = copier.source;
    let actual = copier.get(b, count);
    let likely = b.int(LIKELY_CHANNELS);
    copier.bind(&[count], &[likely]);
    func.walk(op.body(), &mut |_, access| {
        if matches!(access.kind, OpKind::Load | OpKind::Store) && func.home(access.array()) < Some(op.body()) {
            let array = copier.get(b, access.array());
            let fields: Values =
                b.fields(array).iter().map(|&field| if field == actual { likely } else { field }).collect();
            let ty = b.func.array_ty(array);
            copier.bind(&[access.array()], &[b.assemble(&fields, ty)]);
        }
    });
}
