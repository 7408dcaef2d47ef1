//! CPython 3.14: borrowed loads, constants in the opcode, and `with` in several steps.

use super::{Decoder, Raw, v311, v313};
use crate::bytecode::Instr::*;

const SUBSCRIPT: usize = 26;
const EXIT_METHOD: usize = 1;

pub fn translate(decoder: &mut Decoder, raw: Raw) {
    match (raw.name, raw.arg) {
        ("POP_ITER", _) => decoder.emit(&[Pop]),
        ("LOAD_SMALL_INT", value) => decoder.emit(&[PushInt(value as i64)]),
        ("LOAD_COMMON_CONSTANT", 0) => decoder.emit(&[PushAssertionError]),
        // A builtin such as `any`, for the test that guards an inlined copy of it. A filler fails that test, so
        // the call is made as it was written.
        ("LOAD_COMMON_CONSTANT", 1..=6) => decoder.emit(&[PushNull]),
        ("LOAD_FAST_BORROW", variable) => decoder.emit(&[Load(variable)]),
        ("LOAD_FAST_BORROW_LOAD_FAST_BORROW", arg) => decoder.emit(&[Load(arg >> 4), Load(arg & 15)]),
        ("BINARY_OP", SUBSCRIPT) => decoder.emit(&[GetItem]),
        ("CALL_FUNCTION_EX", _) => decoder.emit(&[CallWithTuple]),
        ("LOAD_SPECIAL", EXIT_METHOD) => {
            decoder.retract();
            for name in ["SWAP", "SWAP", "LOAD_SPECIAL", "CALL"] {
                decoder.take(name);
            }
            v311::enter(decoder, 1);
        }
        ("BUILD_INTERPOLATION" | "BUILD_TEMPLATE", _) => decoder.emit(&[Unsupported("a template string")]),
        _ => v313::translate(decoder, raw),
    }
}
