//! CPython 3.13: pairs of loads and stores are joined, and calls, formats and new functions are split up.

use super::{Decoder, Raw, v311, v312};
use crate::bytecode::{Conversion, Instr::*};

pub fn translate(decoder: &mut Decoder, raw: Raw) {
    let first = raw.arg >> 4;
    let second = raw.arg & 15;
    match raw.name {
        // The `POP_TOP` that follows is for the iterable, which `ForNext` has already popped.
        "END_FOR" => decoder.emit(&[PushNull]),
        "LOAD_FAST_LOAD_FAST" => decoder.emit(&[Load(first), Load(second)]),
        "STORE_FAST_LOAD_FAST" => decoder.emit(&[Store(first), Load(second)]),
        "STORE_FAST_STORE_FAST" => decoder.emit(&[Store(first), Store(second)]),
        "TO_BOOL" => decoder.emit(&[Truth]),
        "COMPARE_OP" => {
            v311::translate(decoder, Raw { arg: raw.arg >> 5, ..raw });
            decoder.emit(&[Truth][..usize::from(raw.flag(16))]);
        }
        "CALL_KW" => {
            let keywords = if let Some(Constant(names)) = decoder.retract() { Some(names) } else { None };
            decoder.emit(&[Call { count: raw.arg, keywords }]);
        }
        "CONVERT_VALUE" => decoder.emit(&[Format { conversion: Conversion::numbered(raw.arg), has_spec: false }]),
        "FORMAT_SIMPLE" => decoder.emit(&[Format { conversion: None, has_spec: false }]),
        "FORMAT_WITH_SPEC" => decoder.emit(&[Format { conversion: None, has_spec: true }]),
        "MAKE_FUNCTION" => {
            let flags = std::iter::from_fn(|| decoder.take("SET_FUNCTION_ATTRIBUTE")).map(|raw| raw.arg).sum();
            v311::make_function(decoder, flags);
        }
        _ => v312::translate(decoder, raw),
    }
}
