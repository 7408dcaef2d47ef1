//! While coverage is measured, each step from one of the user's lines to another passes a mark.

use crate::bytecode::{BlockId, Instr};
use crate::trace::{Traced, Tracer};
use oxjit_ir::routines;

impl Tracer<'_> {
    fn is_covered(&self) -> bool {
        self.host.measures_coverage() && self.memory.entry.is_on_host() && !self.in_library()
    }

    /// For an instruction that is about to be traced, and that starts its block or not.
    pub fn cover_instr(&mut self, at: usize, starts_block: bool) -> Traced<()> {
        if !self.is_covered() {
            return Ok(());
        }
        let instr = self.program().instrs[at].0;
        if !starts_block {
            self.cover(Some(at - 1), at, true)?;
        } else if at == 0 || instr == Instr::Catch {
            self.cover(None, at, at == 0)?;
        }
        match instr {
            Instr::Return => self.mark(&self.lines(at, at), true),
            _ => Ok(()),
        }
    }

    /// For the step from a block to its successor at this position.
    pub fn cover_edge(&mut self, from: BlockId, successor: usize) -> Traced<()> {
        if !self.is_covered() {
            return Ok(());
        }
        let program = self.program();
        let block = &program.blocks[from];
        let (last, first) = (block.instrs.end - 1, program.blocks[block.successors[successor]].instrs.start);
        let falls = first == last + 1 && successor == 0;
        self.cover(Some(last), first, falls || (first > 0 && !program.instrs[first - 1].0.flow().0))
    }

    /// The lines from one instruction to another, with those of the instructions that were not decoded, such as `pass`.
    fn lines(&self, first: usize, last: usize) -> Vec<u32> {
        let program = self.program();
        let [first, last] = [first, last].map(|at| program.instrs[at].1 / 2);
        let positions = program.code.positions.get(first.min(last)..=last).unwrap_or_default();
        positions.iter().filter_map(|position| position[0]).collect()
    }

    fn cover(&mut self, from: Option<usize>, to: usize, runs_gap: bool) -> Traced<()> {
        let program = self.program();
        let mut lines = from.map_or(Vec::new(), |from| self.lines(from, from));
        let known = lines.len();
        match to.checked_sub(1).filter(|_| runs_gap) {
            Some(before) => {
                let own = self.lines(before, before);
                lines.extend(self.lines(before, to).into_iter().skip_while(|line| own.contains(line)));
            }
            None if runs_gap => {
                let gap =
                    program.code.positions.iter().take(program.instrs[0].1 / 2).filter_map(|position| position[0]);
                lines.extend(gap.filter(|&line| line != program.code.first_line));
            }
            None => {}
        }
        lines.extend(self.lines(to, to));
        lines.dedup();
        if lines.len() > known { self.mark(&lines, false) } else { Ok(()) }
    }

    fn mark(&mut self, lines: &[u32], returns: bool) -> Traced<()> {
        let (program, scope) = (self.program(), self.frame().closure.scope);
        let mark = self.host.coverage_mark(scope, lines, returns.then_some(program.code.first_line))?;
        let mark = self.b.int(mark);
        self.b.call(&routines::COVER, &[mark]);
        Ok(())
    }
}
