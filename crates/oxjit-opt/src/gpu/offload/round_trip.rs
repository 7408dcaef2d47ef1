//! Runs a routine that has no form for a GPU on copies of its arrays, and says so.
//!
//! ```text
//! extern "oxjit_eig" %a, %values   =>   extern "oxjit_device_read" %copy_of_a, %a, ...   and the same for %values
//!                                       extern "oxjit_eig" %copy_of_a, %copy_of_values
//!                                       extern "oxjit_device_write" %copy_of_values, %values, ...
//! ```
//!
//! A copy has the bytes that its array spans, with the same strides. The routine's declaration says which it may write.

use super::host::call;
use crate::lower::flatten::byte_span;
use oxjit_ir::*;

pub fn can_make_round_trip(op: &Op) -> bool {
    let is_plain = |param: &abi::Param| !param.is_kept();
    op.callee().and_then(Callee::routine).is_some_and(|routine| routine.params.iter().all(is_plain))
}

pub fn call_on_copies(b: &mut Builder, op: &Op, mut args: Values, results: &[Ty]) -> Values {
    let mut sent_back = Vec::new();
    let mut fetched = 0;
    for (position, arg) in args.iter_mut().enumerate() {
        let param = op.callee().and_then(|callee| callee.param(position)).filter(|param| param.is_read());
        let Some((ty, param)) = b.ty(*arg).as_array().zip(param) else { continue };
        let mut fields = b.fields(*arg);
        let [lowest, bytes] = byte_span(b, &fields[2..], ty.element.bytes());
        let of_bytes = ArrayTy { element: Element { lane: Lane::I8, parts: 1 }, ndim: 1, layout: Layout::C };
        let buffer = b.value(OpKind::Alloc { zeroed: false }, &[bytes], Ty::Array(of_bytes));
        let transfer = [b.data(buffer), b.offset(fields[1], lowest), bytes];
        call(b, &routines::DEVICE_READ, &transfer);
        let above = b.neg(lowest);
        (fields[0], fields[1]) = (b.value(OpKind::OWNER, &[buffer], Ty::OBJECT), b.offset(transfer[0], above));
        *arg = b.assemble(&fields, ty);
        sent_back.extend(param.is_written().then_some(transfer));
        fetched += 1;
    }
    let text =
        format!("runs on the host, which waits for the GPU: arrays fetched {fetched}, sent back {}", sent_back.len());
    b.remark(RemarkKind::Host, text);
    let results = b.op(op.kind.clone(), &args, results);
    sent_back.iter().for_each(|transfer| _ = call(b, &routines::DEVICE_WRITE, transfer));
    results
}
