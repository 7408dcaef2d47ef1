//! One run: its arguments, its calls and its results.

use crate::frame::{Frame, Word, width};
use crate::memory::{Kind, Memory};
use crate::stop::{FaultKind, Outcome, Stop, fault, is_fault, raise, unsupported};
use crate::{Interpreter, arrays};
use oxjit_ir::{FuncId, Lane, Module, Site, Span, Ty, Value};

/// Deeper calls raise `RecursionError`. Machine code goes as deep as its stack allows.
pub const MAX_DEPTH: usize = 20_000;
/// Enough for the regions of one function, and for the routines and callbacks that it calls.
const STACK_NEEDED: usize = 1 << 20;
/// The steps between asking the host whether to stop.
const POLL_PERIOD: u64 = 1 << 20;

/// The state of one run.
pub struct Machine<'a> {
    pub interpreter: &'a Interpreter,
    pub memory: Memory,
    /// The values of the jump, call or return that is under way.
    pub passed: Vec<Word>,
    pub depth: usize,
    steps: u64,
    next_poll: u64,
}

/// The lane type of each word of these values.
fn lanes(tys: &[Ty]) -> Vec<Lane> {
    let of_value = |&ty: &Ty| match ty {
        Ty::Array(array) => array.fields().map(Ty::lane).collect(),
        _ => vec![ty.lane(); width(ty)],
    };
    tys.iter().flat_map(of_value).collect()
}

impl<'a> Machine<'a> {
    pub fn new(interpreter: &'a Interpreter) -> Machine<'a> {
        let memory = Memory::new(!interpreter.options.counts_references);
        Machine { interpreter, memory, passed: Vec::new(), depth: 0, steps: 0, next_poll: 0 }
    }

    pub fn run_entry(mut self, args: &[u64], results: &mut [u64]) -> Outcome {
        self.pass_arguments(args);
        let mut references = Vec::new();
        let mut outcome = self.call(Module::ENTRY, Span::default());
        if outcome.is_ok() {
            outcome = self.take_results(results, &mut references);
        }
        if !is_fault(&outcome) {
            outcome = self.memory.check_balance(references.into_iter()).and(outcome);
        }
        if is_fault(&outcome) {
            // An argument may still point into it.
            std::mem::forget(self.memory);
        } else {
            self.memory.unpin();
        }
        outcome
    }

    fn pass_arguments(&mut self, args: &[u64]) {
        let params = &self.interpreter.options.params;
        let words = || lanes(params).into_iter().zip(args.iter().copied());
        self.memory
            .as_host(|memory| words().filter(|word| word.0 == Lane::Object).for_each(|word| memory.meet(word.1)));
        for (lane, bits) in words() {
            self.passed.push(match lane {
                Lane::Object => self.memory.object(bits),
                Lane::Bool => Word::new((bits as u8 != 0).into()),
                _ => Word::new(bits & lane.mask()),
            });
        }
        let mut start = 0;
        for &param in params {
            if let Ty::Array(array) = param {
                self.memory.add_argument(array, &mut self.passed[start..start + width(param)]);
            }
            start += width(param);
        }
    }

    fn take_results(&mut self, results: &mut [u64], references: &mut Vec<u64>) -> Outcome {
        let lanes = lanes(&self.interpreter.module.funcs[Module::ENTRY].results);
        for ((&word, lane), result) in self.passed.iter().zip(lanes).zip(results) {
            *result = word.defined("a result")?.bits;
            self.memory.check_alive(word)?;
            if lane == Lane::Ptr && self.memory.area(self.memory.area_at(word.bits as usize)).kind == Kind::Stack {
                return fault(FaultKind::UseAfterFree, "a result is in a stack area");
            }
            if lane == Lane::Object {
                if self.memory.keeps_objects {
                    self.memory.retain(word)?;
                }
                references.push(word.bits);
            }
        }
        Ok(())
    }

    /// Runs a function on the values that are being passed, which its results then replace.
    pub fn call(&mut self, id: FuncId, span: Span) -> Outcome {
        if self.depth == MAX_DEPTH {
            return raise(&Site::plain("RecursionError", "maximum recursion depth exceeded"), span, Vec::new());
        }
        let func = &self.interpreter.module.funcs[id];
        let mut frame = Frame::new(id, func, &self.interpreter.layouts[id]);
        frame.scatter(func.params(), &self.passed);
        for &array in func.params().iter().filter(|&&param| func.ty(param).as_array().is_some()) {
            arrays::define(&mut frame, array, []);
        }
        if frame.layout.slots > 0 && !self.memory.keeps_objects {
            frame.slots = Some(self.memory.frame_area(Kind::Slots, frame.layout.slots * size_of::<usize>())?);
        }
        self.depth += 1;
        let outcome = stacker::maybe_grow(STACK_NEEDED, 16 * STACK_NEEDED, || self.region(&mut frame, func.body));
        self.depth -= 1;
        if !is_fault(&outcome) {
            let left = self.leave(&frame, outcome.is_ok());
            left.map_err(|stop| self.blame(stop, Span::default(), || format!("the end of {}", func.name)))?;
        }
        outcome.map(drop)
    }

    fn leave(&mut self, frame: &Frame, returns: bool) -> Outcome {
        if returns && !self.memory.keeps_objects {
            for (&word, &ty) in self.passed.iter().zip(&frame.func.results) {
                if ty == Ty::OBJECT {
                    self.memory.retain(word)?;
                }
            }
        }
        if let Some(slots) = frame.slots {
            self.memory.release_slots(slots, frame.layout.slots as i64)?;
        }
        for pointer in frame.scratch.iter().chain(&frame.slots) {
            self.memory.area_mut(pointer.origin.area).is_dead = true;
        }
        Ok(())
    }

    /// Gives a fault its place, unless an operation further in has.
    #[cold]
    pub fn blame(&self, mut stop: Box<Stop>, span: Span, operation: impl FnOnce() -> String) -> Box<Stop> {
        if let Stop::Fault(fault) = &mut *stop
            && fault.operation.is_none()
        {
            fault.operation = Some(operation());
            fault.trace = self.interpreter.module.sources.trace(span);
        }
        stop
    }

    #[inline]
    pub fn pass(&mut self, frame: &Frame, values: &[Value]) {
        self.passed.clear();
        frame.gather(values, &mut self.passed);
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Outcome {
        self.steps += steps as u64;
        if self.steps > self.next_poll { self.poll() } else { Ok(()) }
    }

    #[cold]
    fn poll(&mut self) -> Outcome {
        let max_steps = self.interpreter.options.max_steps;
        if self.steps > max_steps {
            return unsupported(format!("the run takes more than {max_steps} steps"));
        }
        let is_due = self.next_poll > 0;
        self.next_poll = (self.steps + POLL_PERIOD).min(max_steps);
        // A signal handler is the host's code.
        if is_due && self.memory.as_host(|_| oxjit_runtime::should_stop()) {
            return Err(Box::new(Stop::Interrupted));
        }
        Ok(())
    }
}
