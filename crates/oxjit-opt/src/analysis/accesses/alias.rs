//! Whether two arrays or pointers can refer to the same memory.

use oxjit_ir::{Def, Device, Func, OpKind, Value};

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
        (_, Some(OpKind::Symbol(_))) => Source::Given,
        (Def::Param(region), _) if region == func.body => Source::Given,
        _ => Source::Unknown,
    }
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
