//! Walks a function's blocks, turning its jumps into scopes and branches.

use crate::bytecode::{BlockId, Instr};
use crate::trace::{Stop, Traced, Tracer};
use crate::value::Val;
use oxjit_ir::{Compare, Fault, OpKind, Value};

impl Tracer<'_> {
    /// Traces from `start` until control has left everything that was opened on the way.
    pub fn run(&mut self, start: impl FnOnce(&mut Self) -> Traced<Option<BlockId>>) -> Traced<()> {
        stacker::maybe_grow(256 << 10, 8 << 20, || {
            let open = self.frame().labels.len();
            // Only instructions know which handler is theirs.
            let outcome = self.under(None, |tracer| tracer.run_until(open, start));
            self.frame_mut().labels.truncate(open);
            outcome
        })
    }

    fn run_until(&mut self, open: usize, start: impl FnOnce(&mut Self) -> Traced<Option<BlockId>>) -> Traced<()> {
        let mut next = start(self)?;
        loop {
            while let Some(block) = next {
                next = self.enter_block(block)?;
            }
            let labels = &mut self.frame_mut().labels;
            let Some((follower, _)) = (labels.len() > open).then(|| labels.pop()).flatten() else { return Ok(()) };
            next = self.arrive()?.then_some(follower);
            let program = self.program();
            if next.is_some() && program.instrs[program.blocks[follower].instrs.start].0 == Instr::Catch {
                self.start_handler(follower);
            }
        }
    }

    fn open_followers(&mut self, followers: &[BlockId]) {
        for &follower in followers {
            let label = self.b.open_scope();
            self.frame_mut().labels.push((follower, label));
        }
    }

    fn enter_block(&mut self, id: BlockId) -> Traced<Option<BlockId>> {
        let program = self.program();
        let block = &program.blocks[id];
        if block.loop_blocks.is_none() {
            return self.block_body(id);
        }
        self.open_followers(&block.after_loop);
        self.guarded(|tracer| tracer.at_instr(block.instrs.start, |tracer| tracer.trace_loop(id)))
    }

    /// Traces a block's instructions, giving the block to go on with in the same region, if any.
    pub fn block_body(&mut self, id: BlockId) -> Traced<Option<BlockId>> {
        let program = self.program();
        let block = &program.blocks[id];
        self.open_followers(&block.followers);
        self.guarded(|tracer| {
            for at in block.instrs.clone() {
                tracer.cover_instr(at, at == block.instrs.start)?;
                match program.instrs[at].0 {
                    Instr::Jump(_) | Instr::ForNext(_) => {}
                    Instr::Branch { when, .. } => {
                        let condition = tracer.at_instr(at, |tracer| {
                            let val = tracer.pop();
                            tracer.truth(&val)
                        })?;
                        return tracer.branch(condition, id, usize::from(when));
                    }
                    instr => tracer.at_instr(at, |tracer| tracer.step(instr))?,
                }
            }
            if block.successors.is_empty() { Ok(None) } else { tracer.follow(id, 0) }
        })
    }

    /// Ends the path quietly if it diverges, or if it fails inside a loop whose types may still change.
    fn guarded(&mut self, trace: impl FnOnce(&mut Self) -> Traced<Option<BlockId>>) -> Traced<Option<BlockId>> {
        let mark = self.b.mark();
        match trace(self) {
            Err(Stop::Diverges) => {}
            Err(Stop::Error(error)) if self.unit.open_loops > 0 && error.fault != Fault::Fatal => {
                self.b.abandon(mark);
                self.unit.deferred.get_or_insert(error);
            }
            other => return other,
        }
        self.b.seal();
        Ok(None)
    }

    /// Jumps to a block that has a label, or else gives the block to be traced right here.
    pub fn goto(&mut self, target: BlockId) -> Option<BlockId> {
        let Some(&(_, label)) = self.frame().labels.iter().rfind(|label| label.0 == target) else {
            return Some(target);
        };
        self.forget_dead(target);
        self.depart(label);
        None
    }

    pub fn forget_dead(&mut self, block: BlockId) {
        let program = self.program();
        let dead = self.state.locals.iter_mut().zip(&program.blocks[block].live).filter(|pair| !pair.1);
        dead.for_each(|(local, _)| *local = Val::Unbound);
    }

    /// As [`Tracer::goto`], for a block's successor at this position.
    pub fn follow(&mut self, from: BlockId, successor: usize) -> Traced<Option<BlockId>> {
        self.cover_edge(from, successor)?;
        Ok(self.goto(self.program().blocks[from].successors[successor]))
    }

    /// `if_true` is the position of one of the block's two successors.
    fn branch(&mut self, condition: Value, from: BlockId, if_true: usize) -> Traced<Option<BlockId>> {
        let if_false = 1 - if_true;
        if let Some(holds) = self.b.func.as_bool(condition) {
            return self.follow(from, if holds { if_true } else { if_false });
        }
        let program = self.program();
        let has_label = |block| self.frame().labels.iter().any(|label| label.0 == block);
        let weight = |block| if has_label(block) { 1 } else { program.blocks[block].weight };
        let nests_true =
            weight(program.blocks[from].successors[if_true]) <= weight(program.blocks[from].successors[if_false]);
        let (nested, rest) = if nests_true { (if_true, if_false) } else { (if_false, if_true) };
        let enters = if nests_true { condition } else { self.b.not(condition) };
        let saved = self.state.clone();
        let span = self.b.span;
        self.b.open_if();
        self.narrow(condition, nests_true);
        self.run(|tracer| tracer.follow(from, nested))?;
        self.b.close_if(enters);
        (self.state, self.b.span) = (saved, span);
        self.narrow(condition, !nests_true);
        self.follow(from, rest)
    }

    /// Drops the variants of unions that a test such as `x is None` has ruled out.
    fn narrow(&mut self, condition: Value, holds: bool) {
        let Some(test) = self.b.func.def_op(condition) else { return };
        let OpKind::Compare(compare @ (Compare::Eq | Compare::Ne)) = test.kind else { return };
        let (a, b) = (test.lhs(), test.rhs());
        let constant = |tag, other| self.b.func.as_int(other).map(|variant| (tag, variant as usize));
        let Some((tested, variant)) = constant(a, b).or(constant(b, a)) else { return };
        for local in &mut self.state.locals {
            let Val::Union(tag, variants) = local else { continue };
            let is_it = holds == (compare == Compare::Eq);
            if *tag == tested && variant < variants.len() && (is_it || variants.len() == 2) {
                *local = variants[if is_it { variant } else { 1 - variant }].clone();
            }
        }
    }
}
