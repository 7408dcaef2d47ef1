//! Replaces arrays by their fields, and loads and stores by reads and writes at addresses. The address stage starts
//! here.
//!
//! ```text
//! func @f(%a: f32*2[1d], %at: i64) {      func @f(%owner: object, %data: ptr, %n: i64, %stride: i64, %at: i64) {
//!   %re, %im = load %a, %at           =>    %start = mul %at, %stride
//!                                           %re = read %data, %start
//!                                           %im = read %data, (add %start, 4)
//! ```
//!
//! An array is no more than its owner, its data, its extents and its byte strides, and the indices of a load or a store
//! are already in range. So this only spells out what each operation means. An array's owner travels with its data
//! across jumps and calls, and is given to a routine beside its fields, so that `buffers` sees how long the memory is
//! needed. Every address stays a base and an offset, which is what alias analysis reads.
//!
//! Left out: maps and assignments, which `materialise` must have removed.

use crate::analysis::members_of;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

pub fn flatten(func: &Func) -> Option<Func> {
    let mut copier = Copier::new(func);
    copier.flattens = true;
    // The second copy drops the fields that a loop carries but never changes.
    Some(rebuild(&copier.function(&mut Flattener), &mut Plain))
}

struct Flattener;

impl Rewrite for Flattener {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let tys: Vec<_> = op.results.iter().map(|&result| func.ty(result)).collect();
        let results = match op.kind {
            OpKind::Alloc { zeroed } => {
                let shape = copier.get_all(b, &op.args);
                allocate(b, &shape, func.array_ty(op.result()), zeroed)
            }
            OpKind::Load | OpKind::Store => {
                let element = func.array_ty(op.array()).element;
                let array = copier.get(b, op.array());
                let index = copier.get_all(b, func.element_index(op));
                let stored = copier.get_all(b, func.stored_parts(op));
                let data = b.data(array);
                let start = b.element_offset(array, &index);
                let mut loaded = Values::new();
                for part in 0..usize::from(element.parts) {
                    let offset = b.binary_int(Binary::Add, start, part as i64 * i64::from(element.lane.bytes()));
                    match stored.get(part) {
                        Some(&value) => b.write(data, offset, value),
                        None => loaded.push(b.read(data, offset, Ty::Scalar(element.lane))),
                    }
                }
                loaded
            }
            OpKind::Read if let Some(object) = members_of(func, op.result()) => {
                let object = copier.get(b, object);
                let header = b.cast(Cast::Bits, object, Lane::Ptr);
                let rows = b.int(abi::OBJECT_ROWS);
                [b.offset(header, rows)][..].into()
            }
            OpKind::Call(_) => {
                let args = copier.crossing(b, &op.args);
                b.op(op.kind.clone(), &args, &copier.crossing_types(&tys))
            }
            OpKind::Extern(ref callee) => {
                // The owners come last, where the callee ignores them, so that they are not released before the call.
                let mut args = Values::new();
                let mut owners = Values::new();
                for (position, arg) in copier.get_all(b, &op.args).into_iter().enumerate() {
                    if b.ty(arg).as_array().is_none() {
                        args.push(arg);
                        continue;
                    }
                    owners.push(b.value(OpKind::OWNER, &[arg], Ty::OBJECT));
                    if callee.param(position).is_some() {
                        let fields = b.fields(arg);
                        args.push(b.spill(&fields));
                    }
                }
                b.op(op.kind.clone(), &[args, owners].concat(), &tys)
            }
            _ => return false,
        };
        copier.bind_crossed(b, &op.results, &results);
        true
    }
}

/// The fields of a new array.
fn allocate(b: &mut Builder, shape: &[Value], ty: ArrayTy, zeroed: bool) -> Values {
    let bytes = b.array_bytes(shape, ty);
    let mut fields = b.op(OpKind::Allocate { zeroed, slot: 0 }, &[bytes], &[Ty::OBJECT, Ty::PTR]);
    fields.extend(shape.iter().copied().chain(b.contiguous_strides(shape, ty)));
    fields
}

/// From an array's extents and then its strides: the distance from its first element to its lowest byte, and how many
/// bytes it spans.
pub fn byte_span(b: &mut Builder, geometry: &[Value], itemsize: i64) -> [Value; 2] {
    let (shape, strides) = geometry.split_at(geometry.len() / 2);
    let (mut lowest, mut bytes) = (b.int(0), b.int(itemsize));
    for (&extent, &stride) in shape.iter().zip(strides) {
        let last = b.binary_int(Binary::Sub, extent, 1);
        let reach = b.mul(last, stride);
        let [down, up] = [Binary::SMin, Binary::SMax].map(|side| b.binary_int(side, reach, 0));
        let width = b.sub(up, down);
        (lowest, bytes) = (b.add(lowest, down), b.add(bytes, width));
    }
    let size = b.product(shape);
    let [is_empty, none] = [b.compare_int(Compare::Eq, size, 0), b.int(0)];
    [lowest, b.select(is_empty, none, bytes)]
}
