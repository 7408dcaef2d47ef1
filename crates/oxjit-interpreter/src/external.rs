//! Calls out of the module. The routines that count references are interpreted, so that each step is checked.

use crate::arrays;
use crate::c_call::Arguments;
use crate::frame::{Frame, Word};
use crate::machine::{MAX_DEPTH, Machine};
use crate::memory::{Kind, Memory};
use crate::stop::{Outcome, unsupported};
use oxjit_ir::abi::{LIST_LENGTH, Param};
use oxjit_ir::{Callee, Lane, Op, OpId, Ty, Value, routines};
use smallvec::SmallVec;

const WORD_BYTES: i64 = 8;
/// More than the calls that a program makes between asking whether there is stack left and asking again.
const SPARE_DEPTH: usize = 64;

impl Memory {
    /// Puts a reference that the caller owns in a slot, and releases what was there.
    pub fn exchange(&mut self, slot: Word, object: Word) -> Outcome {
        let old = self.read(slot, Lane::Object)?;
        self.write(slot, Lane::Object, object)?;
        self.release(old)
    }

    pub fn release_slots(&mut self, slots: Word, count: i64) -> Outcome {
        (0..count).try_for_each(|at| self.exchange(slots.offset(at * WORD_BYTES), Word::new(0)))
    }

    /// Makes the accesses that a routine is declared to, as far as another iteration could conflict with them.
    fn access_as_declared(&mut self, param: Param, operand: &[Word]) -> Outcome {
        let is_write = param.is_written();
        match (param, operand) {
            (Param::ChangedList | Param::GrownList, &[list]) if list.bits != 0 => {
                self.locate(list.offset(LIST_LENGTH), 1, true).map(drop)
            }
            (Param::Generator, &[state]) => self.locate(state, 1, true).map(drop),
            _ if !(param.is_array() && param.is_read()) => Ok(()),
            // Once arrays are addresses, the fields fill a stack area of their own.
            (_, &[spilled]) if self.area(spilled.origin.area).kind == Kind::Stack => {
                let offsets = (0..self.area(spilled.origin.area).bytes.len() as i64).step_by(WORD_BYTES as usize);
                let fields = offsets.map(|offset| self.read(spilled.offset(offset), Lane::I64));
                let fields = fields.collect::<Outcome<SmallVec<[Word; 8]>>>()?;
                arrays::each_element(&fields, &mut |element| self.locate(element, 1, is_write).map(drop))
            }
            (_, [_]) => Ok(()),
            (_, fields) => arrays::each_element(fields, &mut |element| self.locate(element, 1, is_write).map(drop)),
        }
    }

    /// Retains them all before it releases any, since they may have swapped places.
    fn hold_in_slots(&mut self, slots: Word, objects: &[Word]) -> Outcome {
        objects.iter().try_for_each(|&object| self.retain(object))?;
        (0..).zip(objects).try_for_each(|(at, &object)| self.exchange(slots.offset(at * WORD_BYTES), object))
    }
}

impl Machine<'_> {
    pub fn external(&mut self, frame: &mut Frame, id: OpId, op: &Op, callee: &Callee) -> Outcome {
        let arg = |at: usize| frame.scalar(op.args[at]);
        let memory = &mut self.memory;
        match callee {
            _ if op.calls(&routines::RETAIN) => memory.retain(arg(0)),
            _ if op.calls(&routines::RELEASE) => memory.release(arg(0)),
            _ if op.calls(&routines::RELEASE_SLOTS) => memory.release_slots(arg(0), arg(1).int()),
            _ if op.calls(&routines::REPLACE) => memory.hold_in_slots(arg(0), &[arg(1)]),
            _ if op.calls(&routines::ADOPT) => memory.exchange(arg(0), arg(1)),
            _ if op.calls(&routines::HOLD) => {
                let objects = (0..arg(2).int()).map(|at| memory.read(arg(1).offset(at * WORD_BYTES), Lane::Object));
                let objects = objects.collect::<Outcome<SmallVec<[Word; 8]>>>()?;
                memory.hold_in_slots(arg(0), &objects)
            }
            _ if op.calls(&routines::HAS_STACK) => {
                frame.set_scalar(op.result(), Word::new((self.depth + SPARE_DEPTH < MAX_DEPTH).into()));
                Ok(())
            }
            Callee::Foreign => {
                let address = arg(0).defined("a function's address")?.bits as usize;
                self.call_c(frame, op, callee, address, op.passed())
            }
            Callee::Routine(_)
            | Callee::Distribution(_)
            | Callee::Lanes(_)
            | Callee::Emitted { .. }
            | Callee::Python { .. } => {
                if op.calls(&routines::GET_THREAD_ID) {
                    memory.conflicts.note_thread_number();
                }
                self.call_c(frame, op, callee, address_of(frame, id)?, &op.args)
            }
        }
    }

    fn call_c(&mut self, frame: &mut Frame, op: &Op, callee: &Callee, address: usize, operands: &[Value]) -> Outcome {
        let mut words = SmallVec::<[u64; 32]>::new();
        for (position, &operand) in operands.iter().enumerate() {
            for &word in frame.words(operand) {
                self.memory.check_alive(word)?;
                words.push(word.defined("an argument")?.bits);
            }
            if let Some(param) = callee.param(position).filter(|_| self.memory.conflicts.is_checking()) {
                self.memory.access_as_declared(param, frame.words(operand))?;
            }
        }
        let mut arguments = Arguments::new();
        let mut rest = &words[..];
        for &operand in operands {
            let ty = frame.func.ty(operand);
            let fits = match ty {
                Ty::Scalar(lane) => arguments.push(lane, rest[0]),
                Ty::Array(_) => arguments.push(Lane::Ptr, rest.as_ptr().expose_provenance() as u64),
                Ty::Vector(..) => false,
            };
            // References that come last are there only to be kept alive.
            if !fits && ty != Ty::OBJECT && ty.as_array().is_none() {
                return unsupported(format!("`{}` has more arguments than the interpreter can pass", op.kind));
            }
            rest = &rest[frame.width(operand)..];
        }
        let lane = op.results.first().map(|&result| frame.func.lane(result));
        // SAFETY: the caller of the run vouches for the function, and what the arguments refer to is alive.
        let call = || unsafe { arguments.call(address, lane) };
        let is_foreign = matches!(callee, Callee::Python { .. } | Callee::Foreign);
        let bits = if is_foreign { self.memory.call_foreign(call, lane) } else { call() };
        if is_foreign || (0..operands.len()).filter_map(|position| callee.param(position)).any(Param::is_written) {
            self.memory.routine_calls += 1;
        }
        if callee.may_free() {
            self.memory.destroy_dead_lists();
        }
        if let Some(&result) = op.results.first() {
            let word = if lane == Some(Lane::Object) { self.memory.new_reference(bits) } else { Word::new(bits) };
            if lane == Some(Lane::Object) && !is_foreign {
                self.memory.note_made_by_routine(word);
            }
            frame.set_scalar(result, word);
        }
        Ok(())
    }
}

pub fn address_of(frame: &Frame, id: OpId) -> Outcome<usize> {
    frame.layout.addresses[id].map_or_else(|| unsupported(format!("`{}` has no address", frame.func.ops[id].kind)), Ok)
}
