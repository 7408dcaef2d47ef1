//! The target that records operations, to replay them on a [`Machine`].
//!
//! Recording compiles the algorithms once, here, whatever the machine. It also merges repeated steps and drops
//! unused ones, so a code generator sees only what it needs.

use std::cell::RefCell;

use crate::machine::{Binary, Compare, Kind, Machine, Unary};
use crate::number::Evaluator;

/// The position of a step on the tape.
pub type Slot = usize;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Argument(usize),
    Constant(Kind, u64),
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    Fma,
    Select,
    Convert(Kind),
    Bitcast(Kind),
    Table(&'static [u64]),
    BeginBranch,
    EndBranch,
}

#[derive(Clone, Copy, PartialEq)]
struct Step {
    operands: [Option<Slot>; 3],
    operation: Operation,
}

#[derive(Default)]
pub struct Tape {
    has_fma: bool,
    steps: Vec<Step>,
    /// The steps that may be reused: none from a branch that has ended.
    visible: Vec<Slot>,
    /// The length of `visible` where each open branch began.
    open_branches: Vec<usize>,
}

impl Tape {
    pub fn new(has_fma: bool) -> Self {
        Self { has_fma, ..Self::default() }
    }

    fn push(&mut self, operation: Operation, operands: &[Slot]) -> Slot {
        let step = Step { operation, operands: std::array::from_fn(|i| operands.get(i).copied()) };
        match operation {
            Operation::BeginBranch => self.open_branches.push(self.visible.len()),
            Operation::EndBranch => self.visible.truncate(self.open_branches.pop().expect("a branch is open")),
            _ => match self.visible.iter().find(|&&slot| self.steps[slot] == step) {
                Some(&slot) => return slot,
                None => self.visible.push(self.steps.len()),
            },
        }
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn needed_for(&self, results: impl Iterator<Item = Slot>) -> Vec<bool> {
        let mut needed = vec![false; self.steps.len()];
        results.for_each(|slot| needed[slot] = true);
        for (slot, step) in self.steps.iter().enumerate().rev() {
            needed[slot] |= matches!(step.operation, Operation::BeginBranch | Operation::EndBranch);
            if needed[slot] {
                step.operands.iter().flatten().for_each(|&operand| needed[operand] = true);
            }
        }
        needed
    }

    /// Runs the steps that lead to `results`, and returns their values.
    pub fn replay<M: Machine>(
        &self,
        machine: &mut M,
        arguments: &[M::Value],
        results: [Option<Slot>; 2],
    ) -> [Option<M::Value>; 2] {
        let needed = self.needed_for(results.into_iter().flatten());
        let mut values: Vec<Option<M::Value>> = vec![None; self.steps.len()];
        for (slot, step) in self.steps.iter().enumerate().filter(|&(slot, _)| needed[slot]) {
            let operand = |i: usize| step.operands[i].and_then(|slot| values[slot]).expect("operands come first");
            values[slot] = Some(match step.operation {
                Operation::Argument(index) => arguments[index],
                Operation::Constant(Kind::F32, bits) => machine.float(Kind::F32, f32::from_bits(bits as u32).into()),
                Operation::Constant(Kind::F64, bits) => machine.float(Kind::F64, f64::from_bits(bits)),
                Operation::Constant(Kind::I32, bits) => machine.int(Kind::I32, (bits as i32).into()),
                Operation::Constant(kind, bits) => machine.int(kind, bits as i64),
                Operation::Unary(op) => machine.unary(op, operand(0)),
                Operation::Binary(op) => machine.binary(op, operand(0), operand(1)),
                Operation::Compare(op) => machine.compare(op, operand(0), operand(1)),
                Operation::Fma => machine.fma(operand(0), operand(1), operand(2)),
                Operation::Select => machine.select(operand(0), operand(1), operand(2)),
                Operation::Convert(to) => machine.convert(operand(0), to),
                Operation::Bitcast(to) => machine.bitcast(operand(0), to),
                Operation::Table(table) => machine.table(table, operand(0)),
                Operation::EndBranch => machine.end_branch(operand(0), operand(1), operand(2)),
                Operation::BeginBranch => {
                    machine.begin_branch(operand(0));
                    continue;
                }
            });
        }
        results.map(|slot| slot.and_then(|slot| values[slot]))
    }
}

#[derive(Clone, Copy)]
pub struct Recorder<'a, const SINGLE: bool>(pub &'a RefCell<Tape>);

impl<const SINGLE: bool> Recorder<'_, SINGLE> {
    pub fn argument(self, index: usize) -> Slot {
        self.push(Operation::Argument(index), &[])
    }

    fn push(self, operation: Operation, operands: &[Slot]) -> Slot {
        self.0.borrow_mut().push(operation, operands)
    }
}

// The algorithms are inlined by force, so these stay out of line to keep this crate quick to compile.
impl<'a, const SINGLE: bool> Evaluator for Recorder<'a, SINGLE> {
    type Value = Slot;
    type Wide = Recorder<'a, false>;
    const SINGLE: bool = SINGLE;

    fn wide(self) -> Self::Wide {
        Recorder(self.0)
    }

    #[inline(never)]
    fn has_fma(self) -> bool {
        self.0.borrow().has_fma
    }

    #[inline(never)]
    fn constant(self, kind: Kind, bits: u64) -> Slot {
        self.push(Operation::Constant(kind, bits), &[])
    }

    #[inline(never)]
    fn unary(self, op: Unary, a: Slot) -> Slot {
        self.push(Operation::Unary(op), &[a])
    }

    #[inline(never)]
    fn binary(self, _: Kind, op: Binary, a: Slot, b: Slot) -> Slot {
        self.push(Operation::Binary(op), &[a, b])
    }

    #[inline(never)]
    fn compare(self, _: Kind, op: Compare, a: Slot, b: Slot) -> Slot {
        self.push(Operation::Compare(op), &[a, b])
    }

    #[inline(never)]
    fn fma(self, a: Slot, b: Slot, c: Slot) -> Slot {
        self.push(Operation::Fma, &[a, b, c])
    }

    #[inline(never)]
    fn select(self, _: Kind, condition: Slot, a: Slot, b: Slot) -> Slot {
        self.push(Operation::Select, &[condition, a, b])
    }

    #[inline(never)]
    fn convert(self, _: Kind, a: Slot, to: Kind) -> Slot {
        self.push(Operation::Convert(to), &[a])
    }

    #[inline(never)]
    fn bitcast(self, a: Slot, to: Kind) -> Slot {
        self.push(Operation::Bitcast(to), &[a])
    }

    #[inline(never)]
    fn table(self, table: &'static [u64], index: Slot) -> Slot {
        self.push(Operation::Table(table), &[index])
    }

    fn is_known(self, _: Slot) -> bool {
        false
    }

    #[inline(never)]
    fn begin_branch(self, condition: Slot) -> bool {
        self.push(Operation::BeginBranch, &[condition]);
        true
    }

    #[inline(never)]
    fn end_branch(self, condition: Slot, then: Slot, otherwise: Slot) -> Slot {
        self.push(Operation::EndBranch, &[condition, then, otherwise])
    }
}
