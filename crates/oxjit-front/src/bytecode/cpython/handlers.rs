//! A code object's exception table.

use super::v311::WITH_HANDLER;
use crate::bytecode::{Handler, Instr};

/// The entry that covers each instruction.
pub struct ExceptionTable(Vec<Option<Handler>>);

impl ExceptionTable {
    pub fn read(bytes: &[u8], instrs: &[(Instr, usize)]) -> ExceptionTable {
        // Each number is six bits to a byte, high bits first, and the next bit says that more follow.
        let numbers = bytes.split_inclusive(|byte| byte & 64 == 0);
        let numbers: Vec<_> =
            numbers.map(|bytes| bytes.iter().fold(0, |high, byte| high << 6 | usize::from(byte & 63))).collect();
        let instr_at = |unit: usize| instrs.partition_point(|instr| instr.1 < 2 * unit);
        let mut entries = vec![None; instrs.len()];
        for &[start, length, target, depth] in numbers.as_chunks().0 {
            let handler = Handler { start: instr_at(target), depth: depth >> 1 };
            entries[instr_at(start)..instr_at(start + length)].fill(Some(handler));
        }
        ExceptionTable(entries)
    }

    /// The entries around an instruction, innermost first.
    pub fn around(&self, at: usize) -> impl Iterator<Item = Handler> {
        let entry = |at: usize| self.0.get(at).copied().flatten();
        std::iter::successors(entry(at), move |inner| entry(inner.start)).take(self.0.len())
    }

    /// The innermost `except` or `finally`. Other entries only tidy up after the interpreter and raise again.
    pub fn handler(&self, at: usize, instrs: &[(Instr, usize)]) -> Option<Handler> {
        self.around(at).find(|entry| {
            matches!(instrs[entry.start..], [(Instr::Catch, _), (next, _), ..] if next != Instr::Unsupported(WITH_HANDLER))
        })
    }
}
