//! CPython 3.15: an iterator takes two places on the stack, and more constants are in the opcode.

use super::{Decoder, Raw, v314};
use crate::bytecode::Instr::*;

pub fn translate(decoder: &mut Decoder, raw: Raw) {
    match (raw.name, raw.arg) {
        ("GET_ITER", _) => decoder.emit(&[PushNull, Swap(2)]),
        ("POP_ITER", _) => decoder.emit(&[Pop, Pop]),
        ("END_SEND", _) => decoder.emit(&[Swap(2), Pop]),
        ("LOAD_COMMON_CONSTANT", 7) => decoder.emit(&[PushNone]),
        ("LOAD_COMMON_CONSTANT", 8) => decoder.emit(&[PushEmptyString]),
        ("LOAD_COMMON_CONSTANT", 9 | 10) => decoder.emit(&[PushBool(raw.arg == 9)]),
        ("LOAD_COMMON_CONSTANT", 11) => decoder.emit(&[PushInt(-1)]),
        ("IMPORT_NAME", arg) => decoder.emit(&[Import(arg >> 2)]),
        _ => v314::translate(decoder, raw),
    }
}
