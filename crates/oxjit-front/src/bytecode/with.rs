//! Finds the block of each `with` statement, so that it can be left to the interpreter.

use super::cpython::ExceptionTable;
use super::{Handler, Instr};

#[derive(Clone)]
pub struct With {
    /// Its `Enter` instruction.
    pub enter: usize,
    /// The instructions of its block. None if there is no one way out of it, as with a `return` inside.
    pub body: Option<Vec<usize>>,
}

/// Points the branch after each `Enter` at the end of its block.
pub fn link(instrs: &mut [(Instr, usize)], table: &ExceptionTable, handlers: &[Option<Handler>]) -> Vec<With> {
    let mut withs = Vec::new();
    for enter in 0..instrs.len() {
        let Instr::Enter { .. } = instrs[enter].0 else { continue };
        let own = table.around(enter + 2).next();
        let is_covered = |at| table.around(at).any(|entry| Some(entry) == own);
        let mut body = Vec::new();
        let mut exits = Vec::new();
        let mut pending = vec![enter + 2];
        while let Some(at) = pending.pop() {
            let (falls, target) = instrs[at].0.flow();
            if body.contains(&at) || exits.contains(&at) {
                continue;
            }
            // CPython leaves some of the jumps that it adds out of the table.
            if target.is_none() && !is_covered(at) {
                exits.push(at);
                continue;
            }
            body.push(at);
            let handler = handlers[at].map(|handler| handler.start).filter(|&start| is_covered(start));
            pending.extend(falls.then_some(at + 1).into_iter().chain(target).chain(handler));
        }
        let exit = match exits[..] {
            [exit] if matches!(instrs[exit].0, Instr::Constant(_) | Instr::PushNone) => Some(exit),
            _ => None,
        };
        if let Some(target) = exit {
            instrs[enter + 1].0 = Instr::Branch { target, when: true };
        }
        withs.push(With { enter, body: (exit.is_some() || exits.is_empty()).then_some(body) });
    }
    withs
}
