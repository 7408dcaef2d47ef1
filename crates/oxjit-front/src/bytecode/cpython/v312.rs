//! CPython 3.12: comprehensions are inlined, and rare operations become intrinsics.

use super::{Decoder, Raw, v311};
use crate::bytecode::{Instr::*, Prefix};

pub fn translate(decoder: &mut Decoder, raw: Raw) {
    match (raw.name, raw.arg) {
        // `ForNext` has already popped the iterable.
        ("END_FOR" | "END_SEND", _) => {}
        ("RETURN_CONST", index) => decoder.emit(&[Constant(index), Return]),
        ("LOAD_FAST_CHECK", variable) => decoder.emit(&[Load(variable)]),
        ("LOAD_FAST_AND_CLEAR", variable) => decoder.emit(&[Shadow(variable)]),
        ("LOAD_ATTR", arg) => decoder.emit(&[LoadAttribute(arg >> 1), PushNull][..=arg & 1]),
        ("LOAD_SUPER_ATTR", arg) => {
            decoder.emit(&[Call { count: 1, keywords: None }, LoadAttribute(arg >> 2), PushNull][..2 + (arg & 1)]);
        }
        ("COMPARE_OP", arg) => v311::translate(decoder, Raw { arg: arg >> 4, ..raw }),
        ("BINARY_SLICE", _) => decoder.emit(&[BuildSlice(2), GetItem]),
        ("STORE_SLICE", _) => decoder.emit(&[BuildSlice(2), SetItem]),
        ("CALL_INTRINSIC_1", 5) => decoder.emit(&[Prefix(Prefix::Plus)]),
        ("CALL_INTRINSIC_1", 6) => decoder.emit(&[ListToTuple]),
        _ => v311::translate(decoder, raw),
    }
}
