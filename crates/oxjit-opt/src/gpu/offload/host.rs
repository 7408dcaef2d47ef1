//! What the host does with arrays that are on a GPU: allocates them there, and fetches or sends single elements.
//!
//! ```text
//! %out = alloc %n      %owner = extern "oxjit_device_allocate" %bytes, 0
//! %x = load %a, 0  =>  extern "oxjit_device_read" %staged, %address, 8
//!                      %x = read %staged, 0
//! ```
//!
//! Every array of an offloaded function is in device memory, so each allocation, load and store outside a kernel is
//! replaced, and the host never follows such an address. Transfers are ordered with the kernels, on one stream. Each
//! routine gives 0 if it has failed and keeps the reason, and a check follows it.
//!
//! Left out: an element in each iteration of a long loop, which `rules` refuses.

use super::is_kernel;
use super::resident::comes_from_a_kernel;
use super::round_trip::call_on_copies;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

pub fn reach_device_memory(func: &Func) -> Func {
    rebuild(func, &mut Host)
}

pub fn call(b: &mut Builder, routine: &'static abi::Routine, args: &[Value]) -> Value {
    let outcome = b.call(routine, args)[0];
    require(b, outcome);
    outcome
}

pub fn require(b: &mut Builder, outcome: Value) {
    let succeeded = b.compare_int(Compare::Ne, outcome, 0);
    b.check(succeeded, Site::plain("RuntimeError", "the device failed"), &[]);
}

/// The owner and the device address of a new buffer.
pub fn allocate(b: &mut Builder, bytes: Value, zeroed: bool) -> [Value; 2] {
    let zeroed = b.int(zeroed.into());
    let object = call(b, &routines::DEVICE_ALLOCATE, &[bytes, zeroed]);
    // The data of a device buffer starts with the address on the device.
    let base = b.cast(Cast::Bits, object, Lane::Ptr);
    let offset = b.int(abi::OBJECT_DATA);
    [object, b.read(base, offset, Ty::PTR)]
}

struct Host;

impl Rewrite for Host {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let op = &copier.source.ops[id];
        let results: Values = match op.kind {
            _ if is_kernel(op) => {
                copier.op(b, &mut Plain, id);
                return true;
            }
            OpKind::Alloc { zeroed } => {
                let shape = copier.get_all(b, &op.args);
                let ty = func.array_ty(op.result());
                let bytes = b.array_bytes(&shape, ty);
                let memory = allocate(b, bytes, zeroed);
                [b.contiguous_array(memory, &shape, ty)][..].into()
            }
            OpKind::Extern(_) if op.args.iter().any(|&arg| func.ty(arg).as_array().is_some()) => {
                let args = copier.get_all(b, &op.args);
                call_on_copies(b, op, args, &op.results.iter().map(|&result| func.ty(result)).collect::<Vec<_>>())
            }
            // It need not come to the host only to be sent back.
            OpKind::Store if func.stored_parts(op).iter().any(|&part| comes_from_a_kernel(func, part)) => {
                let one = b.int(1);
                b.repeat(Schedule::Grid, &[one; 6], &[], |b, _, _| {
                    copier.op(b, &mut Plain, id);
                    Values::new()
                })
            }
            OpKind::Load | OpKind::Store => {
                let element = func.array_ty(op.array()).element;
                let array = copier.get(b, op.array());
                let index = copier.get_all(b, func.element_index(op));
                let stored = copier.get_all(b, func.stored_parts(op));
                let data = b.data(array);
                let offset = b.element_offset(array, &index);
                let address = b.offset(data, offset);
                let bytes = b.int(element.bytes());
                let staged = b.value(OpKind::Stack(element.bytes() as u32), &[], Ty::PTR);
                let parts = (0..element.parts).map(|part| b.int(i64::from(part) * i64::from(element.lane.bytes())));
                let parts: Values = parts.collect();
                parts.iter().zip(&stored).for_each(|(&part, &value)| b.write(staged, part, value));
                let routine = if stored.is_empty() { &routines::DEVICE_READ } else { &routines::DEVICE_WRITE };
                call(b, routine, &[staged, address, bytes]);
                if stored.is_empty() {
                    b.remark(RemarkKind::Host, "the host waits for the GPU, and fetches this element");
                }
                parts.iter().map(|&part| b.read(staged, part, Ty::Scalar(element.lane))).collect()
            }
            _ => return false,
        };
        copier.bind(&op.results, &results);
        true
    }
}
