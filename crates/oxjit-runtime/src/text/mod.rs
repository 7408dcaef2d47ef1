//! Strings, which compiled code holds as contiguous arrays of code points.
//!
//! A function that makes a string takes the array to write it in, and gives its length. If that is more than the array
//! holds, the caller tries again with a longer one.

mod format;
mod search;
mod unicode;

use crate::ArrayFields;
use search::Direction;

symbols!(
    oxjit_bytes_contain,
    oxjit_text_compare,
    oxjit_text_convert,
    oxjit_text_find,
    oxjit_text_format,
    oxjit_text_format_number,
    oxjit_text_parse_float,
    oxjit_text_test,
);

/// A string as compiled code passes it. Only it makes one, from an array that lasts as long as the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Text(*const ArrayFields);

impl oxjit_abi::word::Pointer for Text {}

impl Text {
    fn points<'a>(self) -> &'a [u32] {
        // SAFETY: this is a contiguous uint32 array, and the result is not kept beyond the call.
        unsafe { ArrayFields::items(self.0) }
    }

    fn string(self) -> String {
        self.points().iter().map(|&point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }

    fn write(self, points: &[u32]) -> i64 {
        // SAFETY: as above, and an array to write in is new.
        if let Some(room) = unsafe { ArrayFields::elements::<u32>(self.0) }.get_mut(..points.len()) {
            room.copy_from_slice(points);
        }
        points.len() as i64
    }
}

extern "C" fn oxjit_text_compare(a: Text, b: Text) -> i64 {
    a.points().cmp(b.points()) as i64
}

/// The first or last position of `part`, or -1.
extern "C" fn oxjit_text_find(text: Text, part: Text, backwards: i64) -> i64 {
    let direction = if backwards == 0 { Direction::Forwards } else { Direction::Backwards };
    search::find(text.points(), part.points(), direction).map_or(-1, |at| at as i64)
}

/// # Safety
/// Both must be contiguous vectors of bytes.
unsafe extern "C" fn oxjit_bytes_contain(bytes: *const ArrayFields, part: *const ArrayFields) -> i64 {
    // SAFETY: the caller vouches for the arrays.
    let (bytes, part) = unsafe { (ArrayFields::items(bytes), ArrayFields::items(part)) };
    search::find_bytes(bytes, part, Direction::Forwards).is_some().into()
}

extern "C" fn oxjit_text_test(text: Text, method: Text) -> i64 {
    unicode::test(&method.string(), text.points()).into()
}

extern "C" fn oxjit_text_convert(out: Text, text: Text, method: Text) -> i64 {
    if let Some(length) = convert_ascii(out, text.points(), method.points()) {
        return length;
    }
    out.write(&unicode::convert(&method.string(), text.points()))
}

/// Changes the case of ASCII text without allocating. None for other text, or a method that looks at neighbours.
fn convert_ascii(out: Text, points: &[u32], method: &[u32]) -> Option<i64> {
    let is = |name: &str| name.bytes().map(u32::from).eq(method.iter().copied());
    let first_changed = if is("upper") { b'a' } else { (is("lower") || is("casefold")).then_some(b'A')? };
    if points.iter().fold(0, |all, point| all | point) >= 0x80 {
        return None;
    }
    // SAFETY: an array to write in is a new, contiguous one of uint32s.
    let room = unsafe { ArrayFields::elements::<u32>(out.0) };
    for (slot, &point) in room.iter_mut().zip(points) {
        *slot = point ^ u32::from(point.wrapping_sub(first_changed.into()) < 26) << 5;
    }
    Some(points.len() as i64)
}

/// Gives -1 for a specification that does not suit a string.
extern "C" fn oxjit_text_format(out: Text, text: Text, spec: Text) -> i64 {
    format::text(text.points(), spec.points()).map_or(-1, |points| out.write(&points))
}

/// `kind` is the code point of `i`, `u` or `d` for a 64-bit number, or of `f` for a float32.
extern "C" fn oxjit_text_format_number(out: Text, kind: i64, bits: u64, spec: Text) -> i64 {
    let number = match kind as u8 {
        b'i' => format::Number::Integer((bits as i64).into()),
        b'u' => format::Number::Integer(bits.into()),
        b'f' => format::Number::Float(f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN)),
        _ => format::Number::Float(f64::from_bits(bits)),
    };
    format::number(number, spec.points()).map_or(-1, |points| out.write(&points))
}

/// Gives zero, and leaves `out` alone, if the text is not a number.
///
/// # Safety
/// `out` must be an array of one float64.
unsafe extern "C" fn oxjit_text_parse_float(out: *const ArrayFields, text: Text) -> i64 {
    let text = text.string();
    let is_digit = |at: Option<usize>| at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_digit);
    let is_grouped = text.match_indices('_').all(|(at, _)| is_digit(at.checked_sub(1)) && is_digit(Some(at + 1)));
    let Some(value) = text.trim().replace('_', "").parse().ok().filter(|_| is_grouped) else { return 0 };
    // SAFETY: the caller vouches for the array.
    unsafe { ArrayFields::elements::<f64>(out)[0] = value };
    1
}
