//! Rewrites a generator as a function that runs to its next `yield`, giving that item in a tuple, or None at the end.
//!
//! It starts by going to the *point* at which it was suspended. A jump into the middle of a loop has no structured
//! form, so a loop that yields is suspended at its header too, and at once resumed from there.

use super::{BlockId, Handler, Instr, Program, YIELD_IN_TRY};

struct Rewriter {
    instrs: Vec<(Instr, usize)>,
    handlers: Vec<Option<Handler>>,
    points: Vec<usize>,
}

impl Rewriter {
    /// Adds code that stands for the instruction at `like`, giving where it starts.
    fn append(&mut self, like: usize, code: &[Instr]) -> usize {
        let start = self.instrs.len();
        let offset = self.instrs[like].1;
        self.instrs.extend(code.iter().map(|&instr| (instr, offset)));
        self.handlers.resize(self.instrs.len(), None);
        start
    }

    /// Adds a point that runs `code` and goes on after the instruction at `at`.
    fn point(&mut self, at: usize, code: &[Instr]) -> usize {
        let point = self.instrs.len();
        self.append(at, &[Instr::Restore(point), Instr::Jump(point + 2)]);
        let start = self.append(at, &[code, &[Instr::Jump(at + 1)]].concat());
        let handler = self.handlers[at];
        self.handlers[start..].fill(handler);
        self.points.push(point);
        point
    }

    fn replace(&mut self, at: usize, code: &[Instr]) {
        self.instrs[at].0 = Instr::Jump(self.append(at, code));
    }

    fn cut_loop(&mut self, header: usize) {
        use Instr::*;
        let (start, code): (&[_], &[_]) = match self.instrs[header].0 {
            ForNext(exit) => {
                let target = self.append(header, &[Pop, Pop, Jump(exit)]);
                let is_done = Branch { target, when: true };
                (&[Iterate], &[Copy(1), Advance, Copy(1), PushNone, Is, is_done, Unpack { count: 1, rest: None }])
            }
            first => (&[], &[first]),
        };
        let point = self.point(header, code);
        self.replace(header, &[start, &[PushNone, Suspend(point), Pop, Jump(0)]].concat());
    }
}

impl Program {
    /// The point at which a generator starts.
    pub fn first_point(&self) -> usize {
        self.instrs.len()
    }

    /// Which variables matter after a point.
    pub fn live_at_point(&self, point: usize) -> &[bool] {
        &self.blocks[self.block_of(point + 2)].live
    }

    pub fn resumable(&self) -> Program {
        use Instr::*;
        let instrs = self.instrs.clone();
        let handlers = self.handlers.clone();
        let mut new = Rewriter { instrs, handlers, points: Vec::new() };
        new.point(0, &[self.instrs[0].0]);
        for (at, &(instr, _)) in self.instrs.iter().enumerate() {
            match instr {
                Yield if self.handlers[at].is_some() => new.instrs[at].0 = Unsupported(YIELD_IN_TRY),
                Yield => {
                    let point = new.point(at, &[PushNone]);
                    new.replace(at, &[BuildTuple(1), Suspend(point), Return]);
                }
                Return => new.replace(at, &[Pop, PushNone, Return]),
                _ => {}
            }
        }
        for header in (0..self.blocks.len()).filter(|&header| self.loop_yields(header)) {
            new.cut_loop(self.blocks[header].instrs.start);
        }
        let tests = new.points.iter().flat_map(|&target| [IsAt(target), Branch { target, when: true }]);
        new.replace(0, &tests.chain([PushNone, Return]).collect::<Vec<_>>());
        let program =
            Program::analyse(self.code.clone(), new.instrs, self.variables.clone(), new.handlers, self.withs.clone());
        Program { is_resumable: true, ..program }
    }

    fn loop_yields(&self, header: BlockId) -> bool {
        let mut inner = self.blocks[header].loop_blocks.iter().flatten().filter(|&&block| block != header);
        self.loop_instrs(header).any(|instr| instr == Instr::Yield) || inner.any(|&block| self.loop_yields(block))
    }
}
