//! `vprintf`. As on a real device, the host's C library does the formatting.

use std::io::Write;

use super::spaces::{Spaces, read, write};
use crate::error::{Error, Outcome, fault};
use crate::order::Use;
use crate::ptx::{Address, Call, Space, ZERO};

/// The device drops any further arguments.
const MAX_ARGUMENTS: u64 = 32;

fn load(spaces: &mut Spaces, address: u64, size: u8) -> Outcome<u64> {
    let at = Address { base: ZERO, offset: 0, space: Space::Generic, size, align: size, usage: Use::Read };
    Ok(read(spaces.access(&at, address, true, false)?.0))
}

/// The bytes of a C string, with the terminator.
fn string(spaces: &mut Spaces, address: u64) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.last() != Some(&0) {
        bytes.push(load(spaces, address + bytes.len() as u64, 1)? as u8);
    }
    Ok(bytes)
}

fn format_one(spaces: &mut Spaces, directive: &[u8], kind: u8, size: u8, value: u64) -> Outcome<Vec<u8>> {
    let text = if kind == b's' { string(spaces, value)? } else { Vec::new() };
    let terminated = [directive, &[0]].concat();
    let format = terminated.as_ptr().cast();
    let render = |buffer: &mut [u8]| {
        let (out, len) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: the format is terminated, and has one conversion, which gets an argument of its type.
        unsafe {
            match kind {
                b's' => libc::snprintf(out, len, format, text.as_ptr()),
                _ if b"eEfFgGaA".contains(&kind) => libc::snprintf(out, len, format, f64::from_bits(value)),
                _ if size == 8 => libc::snprintf(out, len, format, value),
                _ => libc::snprintf(out, len, format, value as u32),
            }
        }
    };
    let mut bytes = vec![0; render(&mut []).max(0) as usize + 1];
    render(&mut bytes);
    bytes.pop();
    Ok(bytes)
}

pub fn vprintf(spaces: &mut Spaces, frame: usize, call: &Call) -> Outcome {
    let [format, mut next] = [0, 1].map(|index| read(&spaces.local.bytes[frame + call.arguments[index].offset..][..8]));
    let format = string(spaces, format)?;
    let (mut rest, mut output, mut count) = (&format[..], Vec::new(), 0);
    while rest[0] != 0 {
        if rest[0] != b'%' || rest[1] == b'%' {
            output.push(rest[0]);
            rest = &rest[if rest[0] == b'%' { 2 } else { 1 }..];
            continue;
        }
        let end = 1 + rest[1..].iter().take_while(|byte| b"#-+ .0123456789hl".contains(byte)).count();
        let (directive, kind) = (&rest[..=end], rest[end]);
        let size = match (kind, directive.contains(&b'l')) {
            _ if count == MAX_ARGUMENTS => return fault(Error::LaunchFailed, "vprintf takes at most 32 arguments"),
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c', false) => 4,
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', true) | (b's' | b'p', false) => 8,
            _ if b"eEfFgGaA".contains(&kind) && !directive.windows(2).any(|pair| pair == b"ll") => 8,
            _ => return fault(Error::LaunchFailed, format!("unknown conversion `{}`", directive.escape_ascii())),
        };
        next = next.next_multiple_of(size.into());
        let value = load(spaces, next, size)?;
        output.extend(format_one(spaces, directive, kind, size, value)?);
        (rest, next, count) = (&rest[end + 1..], next + u64::from(size), count + 1);
    }
    let mut stdout = std::io::stdout();
    // A closed standard output is no fault of the kernel's.
    let _ = stdout.write_all(&output).and_then(|()| stdout.flush());
    if let Some(result) = call.result {
        write(&mut spaces.local.bytes[frame + result.offset..][..result.size], count);
    }
    Ok(())
}
