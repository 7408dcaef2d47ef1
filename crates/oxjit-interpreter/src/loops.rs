//! Counted loops. Iterations always run one after another.

use crate::arrays;
use crate::frame::{Frame, Word};
use crate::machine::Machine;
use crate::regions::Flow;
use crate::stop::{FaultKind, Outcome, fault, is_fault};
use oxjit_ir::{FuncId, Op, RegionId, Schedule, Value};

fn is_independent(schedule: Schedule) -> bool {
    match schedule {
        Schedule::Independent | Schedule::Threads | Schedule::Tasks | Schedule::Grid => true,
        Schedule::Fast { independent } => independent,
        Schedule::Ordered | Schedule::Requested(_) | Schedule::Epilogue => false,
    }
}

impl<'a> Machine<'a> {
    /// Calls `iteration` with the loop's indices set to each position in turn, until one leaves the loop.
    fn each_index(
        &mut self,
        frame: &mut Frame<'a>,
        op: &Op,
        mut iteration: impl FnMut(&mut Self, &mut Frame<'a>) -> Outcome<RegionId>,
    ) -> Outcome<Flow> {
        let extents = arrays::scalars(frame, op.extents());
        for extent in &extents {
            if extent.defined("a loop's extent")?.int() < 0 {
                return fault(FaultKind::Undefined, format!("a loop's extent is {}", extent.int()));
            }
        }
        if extents.iter().any(|extent| extent.bits == 0) {
            return Ok(None);
        }
        let indices = frame.func.indices(op);
        indices.iter().for_each(|&index| frame.set_scalar(index, Word::new(0)));
        'iterations: loop {
            let label = iteration(self, frame)?;
            if label != op.body() {
                return Ok(Some(label));
            }
            for (&index, extent) in indices.iter().zip(&extents).rev() {
                let next = frame.scalar(index).bits + 1;
                frame.set_scalar(index, Word::new(if next < extent.bits { next } else { 0 }));
                if next < extent.bits {
                    continue 'iterations;
                }
            }
            return Ok(None);
        }
    }

    pub fn counted_loop(&mut self, frame: &mut Frame<'a>, op: &Op, schedule: Schedule) -> Outcome<Flow> {
        let carried = frame.func.carried(op);
        let is_independent = is_independent(schedule);
        if is_independent {
            self.memory.conflicts.enter_loop();
        }
        self.pass(frame, op.inits());
        let flow = self.each_index(frame, op, |machine, frame| {
            if is_independent {
                machine.memory.conflicts.next_iteration();
            }
            frame.scatter(carried, &machine.passed);
            machine.region(frame, op.body())
        })?;
        if is_independent {
            self.memory.conflicts.leave_loop();
        }
        if flow.is_none() {
            if let Schedule::Fast { .. } = schedule {
                self.passed.insert(0, frame.scalar(op.count()));
            }
            frame.scatter(&op.results, &self.passed);
        }
        Ok(flow)
    }

    /// Computes every element of a `Map` or a `Fill` before it stores any. If it ends early, it stores those it has.
    pub fn fill(&mut self, frame: &mut Frame<'a>, op: &Op, array: Value) -> Outcome<Flow> {
        let indices = frame.func.indices(op);
        let lane = frame.func.lane(array);
        let mut stores = Vec::new();
        let flow = self.each_index(frame, op, |machine, frame| {
            let label = machine.region(frame, op.body())?;
            if label == op.body() {
                let start = arrays::element(frame, array, indices)?;
                let parts = (0..).step_by(lane.bytes() as usize).zip(&machine.passed);
                stores.extend(parts.map(|(offset, &part)| (start.offset(offset), part)));
            }
            Ok(label)
        });
        if !is_fault(&flow) {
            stores.into_iter().try_for_each(|(pointer, part)| self.memory.write(pointer, lane, part))?;
        }
        flow
    }

    pub fn launch(&mut self, frame: &Frame, op: &Op, task: FuncId) -> Outcome {
        let count = frame.scalar(op.count()).defined("a number of tasks")?.int();
        self.memory.conflicts.enter_loop();
        for number in 0..count {
            self.memory.conflicts.next_iteration();
            self.pass(frame, &op.args);
            self.passed[0] = Word::new(number as u64);
            self.call(task, op.span)?;
        }
        self.memory.conflicts.leave_loop();
        Ok(())
    }
}
