//! Decodes CPython's bytecode. Each version's file has what that version changed, and leaves the rest to the one
//! before. Opcodes are matched by name, because their numbers change.

mod handlers;
pub mod tails;
mod v311;
mod v312;
mod v313;
mod v314;
mod v315;

pub use handlers::ExceptionTable;

use super::Instr;
use crate::{CodeObject, Dialect, Result};
use oxjit_ir::Diagnostic;

const OLDEST_VERSION: u8 = 11;
const VERSIONS: [fn(&mut Decoder, Raw); 5] =
    [v311::translate, v312::translate, v313::translate, v314::translate, v315::translate];

/// One opcode, with the extensions of its argument folded in.
#[derive(Clone, Copy)]
struct Raw<'a> {
    name: &'a str,
    arg: usize,
    offset: usize,
    /// The byte offset of the next opcode.
    next: usize,
}

impl Raw<'_> {
    /// The byte offset that a jump goes to.
    fn target(self) -> usize {
        if self.name.contains("BACKWARD") { self.next.saturating_sub(2 * self.arg) } else { self.next + 2 * self.arg }
    }

    fn flag(self, bit: usize) -> bool {
        self.arg & bit != 0
    }
}

struct Decoder<'a> {
    code: &'a CodeObject,
    /// The opcodes still to come.
    rest: &'a [Raw<'a>],
    offset: usize,
    /// Their jump targets are byte offsets until all are known.
    instrs: Vec<(Instr, usize)>,
    /// The constant that names the next call's keywords.
    keywords: Option<usize>,
}

impl<'a> Decoder<'a> {
    fn emit(&mut self, instrs: &[Instr]) {
        self.instrs.extend(instrs.iter().map(|&instr| (instr, self.offset)));
    }

    /// Takes back the last instruction, which turns out to be part of this one.
    fn retract(&mut self) -> Option<Instr> {
        self.instrs.pop().map(|last| last.0)
    }

    /// Takes the next opcode if it has this name.
    fn take(&mut self, name: &str) -> Option<Raw<'a>> {
        self.rest.first().filter(|next| next.name == name)?;
        self.rest.split_off_first().copied()
    }
}

impl Dialect {
    fn translator(&self) -> Result<fn(&mut Decoder, Raw)> {
        let index = self.minor_version.checked_sub(OLDEST_VERSION);
        index.and_then(|index| VERSIONS.get(usize::from(index)).copied()).ok_or_else(|| {
            let message = format!("oxjit cannot read the bytecode of Python 3.{}", self.minor_version);
            Diagnostic::new("unsupported-python", message).help("upgrade oxjit, or use an older Python")
        })
    }
}

/// Each instruction with its byte offset.
pub fn decode(code: &CodeObject, dialect: &Dialect) -> Result<Vec<(Instr, usize)>> {
    let translate = dialect.translator()?;
    let raws = opcodes(code, dialect);
    let mut decoder = Decoder { code, rest: &raws, offset: 0, instrs: Vec::new(), keywords: None };
    while let Some(&raw) = decoder.rest.split_off_first() {
        decoder.offset = raw.offset;
        translate(&mut decoder, raw);
    }
    let mut instrs = decoder.instrs;
    let offsets: Vec<usize> = instrs.iter().map(|instr| instr.1).collect();
    for (instr, _) in &mut instrs {
        if let Instr::ForNext(target) | Instr::Jump(target) | Instr::Branch { target, .. } = instr {
            *target = offsets.partition_point(|offset| offset < target);
        }
    }
    Ok(instrs)
}

fn opcodes<'a>(code: &CodeObject, dialect: &'a Dialect) -> Vec<Raw<'a>> {
    let mut raws = Vec::<Raw>::new();
    let mut extension = 0;
    for (unit, bytes) in code.bytes.chunks_exact(2).enumerate() {
        let name = dialect.opnames.get(usize::from(bytes[0])).map_or("", String::as_str);
        let arg = std::mem::take(&mut extension) << 8 | usize::from(bytes[1]);
        let offset = 2 * unit;
        match name {
            "EXTENDED_ARG" => extension = arg,
            "CACHE" if let Some(last) = raws.last_mut() => last.next += 2,
            _ => raws.push(Raw { name, arg, offset, next: offset + 2 }),
        }
    }
    raws.retain(|raw| !matches!(raw.name, "NOP" | "RESUME" | "NOT_TAKEN" | "PRECALL" | "MAKE_CELL" | "COPY_FREE_VARS"));
    raws
}
