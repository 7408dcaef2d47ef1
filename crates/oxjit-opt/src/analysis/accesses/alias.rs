//! Whether two arrays or pointers can refer to the same memory, judging by their definitions alone.
//!
//! Each value is followed back through views and offsets to its root. The builder keeps every address as a base and an
//! offset so that this works.
//!
//! | Roots | May alias |
//! |---|---|
//! | The same value, or the same shared array of a kernel | Yes |
//! | Two allocations | No: both are alive, so they are different memory |
//! | An allocation, and a parameter or a constant | No: those were there before it was made |
//! | Two parameters or constants | Yes |
//! | Anything else: what is read, joined, carried or returned by a call | Yes |
//!
//! An access stays within the memory of its root, since its index was checked or the user has promised so. An
//! allocation of an earlier iteration can be reached only through a carried value or memory, and so is never taken for
//! the present one.
//!
//! Left out: offsets, types and control flow. [`super::overlap`] compares offsets, and [`super::Provenance`] follows
//! joins and containers.

use crate::analysis::list_field;
use oxjit_ir::{Def, Device, Func, OpKind, Value, abi, routines};

/// The array or pointer that a value is a view of.
pub fn root(func: &Func, mut value: Value) -> Value {
    while let Some(op) = func.def_op(value) {
        value = match op.kind {
            OpKind::View(_) | OpKind::Restride => op.array(),
            OpKind::Offset => op.base(),
            OpKind::Assemble => op.data(),
            _ => break,
        };
    }
    value
}

#[derive(PartialEq)]
pub enum Source {
    /// Allocated by this function.
    Fresh,
    /// There before the function began.
    Given,
    Unknown,
}

pub fn source(func: &Func, root: Value) -> Source {
    match (func.def(root), func.def_op(root).map(|op| &op.kind)) {
        (_, Some(OpKind::Alloc { .. } | OpKind::Map { .. } | OpKind::Allocate { .. } | OpKind::Stack(_))) => {
            Source::Fresh
        }
        (_, Some(OpKind::Device(Device::Shared(..) | Device::DynamicShared))) => Source::Fresh,
        (_, Some(OpKind::Read)) if is_device_buffer(func, root) => Source::Fresh,
        (_, Some(OpKind::Symbol(_))) => Source::Given,
        (Def::Param(region), _) if region == func.body => Source::Given,
        _ => Source::Unknown,
    }
}

/// Whether a pointer is the address that a new buffer on a GPU holds, which is read once.
fn is_device_buffer(func: &Func, pointer: Value) -> bool {
    let owner = func.def_op(pointer).and_then(|read| list_field(func, read, abi::OBJECT_DATA));
    owner.and_then(|owner| func.def_op(owner)).is_some_and(|op| op.calls(&routines::DEVICE_ALLOCATE))
}

pub fn may_alias(func: &Func, a: Value, b: Value) -> bool {
    let (a, b) = (root(func, a), root(func, b));
    let distinct = matches!(
        (source(func, a), source(func, b)),
        (Source::Fresh, Source::Fresh | Source::Given) | (Source::Given, Source::Fresh)
    );
    let kind = |root| func.def_op(root).map(|op| &op.kind).filter(|kind| matches!(kind, OpKind::Device(_)));
    a == b || !distinct || (kind(a).is_some() && kind(a) == kind(b))
}
