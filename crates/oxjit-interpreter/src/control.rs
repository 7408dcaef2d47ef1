//! Functions, regions and loops, and what each operation does.

use crate::frame::{Frame, Word, width};
use crate::memory::{Kind, Memory, UNKNOWN};
use crate::stop::{FaultKind, Outcome, Stop, fault, raise, unsupported};
use crate::{Interpreter, arithmetic, arrays, external};
use oxjit_ir::{
    Device, End, FuncId, Lane, Module, Op, OpId, OpKind, RegionId, Schedule, Site, Span, Ty, Value, scalar,
};

/// Deeper calls raise `RecursionError`. Machine code goes as deep as its stack allows.
pub const MAX_DEPTH: usize = 20_000;
/// Enough for the regions of one function, and for the routines and callbacks that it calls.
const STACK_NEEDED: usize = 1 << 20;
/// The steps between asking the host whether to stop.
const POLL_PERIOD: u64 = 1 << 20;

/// The state of one run.
pub struct Machine<'a> {
    interpreter: &'a Interpreter,
    pub memory: Memory,
    /// The values of the jump, call or return that is under way.
    passed: Vec<Word>,
    pub depth: usize,
    steps: u64,
    next_poll: u64,
}

/// How an operation ends: by going on to the next, or with a jump to this region.
type Flow = Option<RegionId>;

fn is_fault<T>(outcome: &Outcome<T>) -> bool {
    outcome.as_ref().is_err_and(|stop| matches!(**stop, Stop::Fault(_)))
}

fn is_independent(schedule: Schedule) -> bool {
    match schedule {
        Schedule::Independent | Schedule::Threads | Schedule::Tasks | Schedule::Grid => true,
        Schedule::Head { independent } => independent,
        Schedule::Ordered | Schedule::Requested(_) | Schedule::Tail => false,
    }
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
    fn call(&mut self, id: FuncId, span: Span) -> Outcome {
        if self.depth == MAX_DEPTH {
            return raise(&Site::plain("RecursionError", "maximum recursion depth exceeded"), span, Vec::new());
        }
        let func = &self.interpreter.module.funcs[id];
        let mut frame = Frame::new(id, func, &self.interpreter.code[id]);
        frame.scatter(func.params(), &self.passed);
        for &array in func.params().iter().filter(|&&param| func.ty(param).as_array().is_some()) {
            arrays::define(&mut frame, array, []);
        }
        if frame.code.slots > 0 && !self.memory.keeps_objects {
            frame.slots = Some(self.memory.frame_area(Kind::Slots, frame.code.slots * size_of::<usize>())?);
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
            self.memory.release_slots(slots, frame.code.slots as i64)?;
        }
        for pointer in frame.scratch.iter().chain(&frame.slots) {
            self.memory.area_mut(pointer.origin.area).is_dead = true;
        }
        Ok(())
    }

    /// Gives a fault its place, unless an operation further in has.
    #[cold]
    fn blame(&self, mut stop: Box<Stop>, span: Span, operation: impl FnOnce() -> String) -> Box<Stop> {
        if let Stop::Fault(fault) = &mut *stop
            && fault.operation.is_none()
        {
            fault.operation = Some(operation());
            fault.trace = self.interpreter.module.sources.trace(span);
        }
        stop
    }

    #[inline]
    fn pass(&mut self, frame: &Frame, values: &[Value]) {
        self.passed.clear();
        frame.gather(values, &mut self.passed);
    }

    /// Gives the region that it jumps to.
    fn region(&mut self, frame: &mut Frame<'a>, id: RegionId) -> Outcome<RegionId> {
        let func = frame.func;
        let region = &func.regions[id];
        self.steps += region.ops.len() as u64 + 1;
        if self.steps > self.next_poll {
            self.poll()?;
        }
        for &id in &region.ops {
            let op = &func.ops[id];
            match self.op(frame, id, op) {
                Ok(None) => {}
                Ok(Some(label)) => return Ok(label),
                Err(stop) => {
                    let line = || oxjit_ir::line_of(&self.interpreter.module, frame.id, id);
                    return Err(self.blame(stop, op.span, || format!("`{}` in {}", line(), func.name)));
                }
            }
        }
        match &region.end {
            End::Jump(label, values) => {
                self.pass(frame, values);
                Ok(*label)
            }
            End::Unreachable | End::Open => fault(FaultKind::Undefined, "what was said to be unreachable is reached"),
        }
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

    #[inline(always)]
    fn op(&mut self, frame: &mut Frame<'a>, id: OpId, op: &'a Op) -> Outcome<Flow> {
        use arithmetic::each_lane;
        let func = frame.func;
        match op.kind {
            OpKind::Unary(unary) => each_lane(frame, op, |lane, [x]| scalar::unary(unary, lane, x)),
            OpKind::Binary(binary, _) => arithmetic::binary(frame, op, binary)?,
            OpKind::Compare(test) => each_lane(frame, op, |lane, [a, b]| scalar::compare(test, lane, a, b).into()),
            OpKind::Cast(cast) => arithmetic::cast(frame, op, cast),
            OpKind::Select => arithmetic::select(frame, op),
            OpKind::Fma => each_lane(frame, op, scalar::fma),
            OpKind::Rarely => each_lane(frame, op, |_, [condition]| condition),
            OpKind::Math(function) => {
                let math = |lane, operands| scalar::math(function, lane, operands, self.interpreter.options.fma);
                match function.arity() {
                    1 => each_lane(frame, op, |lane, [x]| math(lane, [x, 0])),
                    _ => each_lane(frame, op, math),
                }
            }
            OpKind::Index { wraps, ref check } => {
                let [given, extent] = [op.position(), op.axis_extent()].map(|value| frame.scalar(value));
                let position = given.offset(if wraps && given.int() < 0 { extent.int() } else { 0 });
                let position = position.poisoned_if(extent.is_poison);
                if let Some(site) = check
                    && position.defined("a checked index")?.bits >= extent.bits
                {
                    return raise(site, op.span, vec![given.bits, extent.bits]);
                }
                frame.set_scalar(op.result(), position);
            }
            OpKind::Check(ref site) => {
                if frame.scalar(op.condition()).defined("a check")?.bits == 0 {
                    return raise(site, op.span, op.args[1..].iter().map(|&value| frame.scalar(value).bits).collect());
                }
            }

            OpKind::Splat => {
                let word = frame.scalar(op.operand());
                (0..frame.width(op.result())).for_each(|at| frame.set_lane(op.result(), at, word));
            }
            OpKind::Iota => {
                (0..frame.width(op.result())).for_each(|at| frame.set_lane(op.result(), at, Word::new(at as u64)));
            }
            OpKind::Reduce(binary) => arithmetic::reduce(frame, op, binary)?,

            OpKind::Alloc { zeroed } => self.new_array(frame, op, zeroed)?,
            OpKind::Assemble => arrays::define(frame, op.result(), arrays::scalars(frame, &op.args)),
            OpKind::Field(field) => frame.set_scalar(op.result(), frame.lane(op.array(), field.into())),
            OpKind::View(ref axes) => arrays::view(frame, op, axes),
            OpKind::Restride => arrays::restride(frame, op),
            OpKind::Load => self.memory.load_op(frame, op)?,
            OpKind::Store => self.memory.store_op(frame, op)?,
            OpKind::Map { .. } => {
                self.new_array(frame, op, false)?;
                return self.fill(frame, op, op.result());
            }
            OpKind::Fill { .. } => return self.fill(frame, op, op.array()),

            OpKind::Offset => {
                let bytes = frame.scalar(op.offset());
                let pointer = frame.scalar(op.base()).offset(bytes.int());
                frame.set_scalar(op.result(), pointer.poisoned_if(bytes.is_poison));
            }
            OpKind::Read => self.memory.read_op(frame, op)?,
            OpKind::Write => self.memory.write_op(frame, op)?,
            OpKind::Atomic(atomic) => self.memory.atomic_op(frame, op, atomic)?,
            OpKind::Allocate { zeroed, slot } => {
                let bytes = frame.scalar(op.count()).defined("a size")?.int();
                let buffer = self.allocate(bytes, zeroed, op.span)?;
                if let Some(slots) = frame.slots {
                    self.memory.exchange(slot_address(slots, slot), buffer[arrays::OWNER])?;
                }
                frame.scatter(&op.results, &buffer);
            }
            OpKind::Stack(bytes) => {
                let mut pointer = frame.scalar(op.result());
                if pointer.origin.area == UNKNOWN {
                    pointer = self.memory.frame_area(Kind::Stack, bytes as usize)?;
                    frame.scratch.push(pointer);
                }
                frame.set_scalar(op.result(), self.memory.renew(pointer.origin.area));
            }
            OpKind::Slot(slot) => match frame.slots {
                Some(slots) => frame.set_scalar(op.result(), slot_address(slots, slot)),
                None => return fault(FaultKind::Undefined, "a slot in a module that does not count references"),
            },
            OpKind::Symbol(_) => {
                let bits = external::address_of(frame, id)? as u64;
                let is_object = func.ty(op.result()) == Ty::OBJECT;
                frame.set_scalar(op.result(), if is_object { self.memory.object(bits) } else { Word::new(bits) });
            }

            OpKind::Keep => frame.words(op.operand()).iter().try_for_each(|&word| self.memory.check_alive(word))?,

            OpKind::Call(callee) => self.call_op(frame, op, callee)?,
            OpKind::Library(ref operation) => self.call_op(frame, op, operation.forms[0].func)?,
            OpKind::Extern(ref callee) => self.external(frame, id, op, callee)?,
            OpKind::Launch(task) => self.launch(frame, op, task)?,
            OpKind::Spend | OpKind::Device(Device::Fence(_) | Device::Sleep) => {}
            OpKind::Kernel(_) | OpKind::Device(_) | OpKind::For { schedule: Schedule::Grid, .. } => {
                return unsupported(format!("`{}` needs a device", op.kind));
            }

            OpKind::Scope => {
                let label = self.region(frame, op.body())?;
                if label != op.body() {
                    return Ok(Some(label));
                }
                frame.scatter(&op.results, &self.passed);
            }
            OpKind::If => {
                if frame.scalar(op.condition()).defined("a branch")?.bits != 0 {
                    return self.region(frame, op.body()).map(Some);
                }
            }
            OpKind::Loop => {
                self.pass(frame, op.inits());
                loop {
                    frame.scatter(func.carried(op), &self.passed);
                    let label = self.region(frame, op.body())?;
                    if label != op.body() {
                        return Ok(Some(label));
                    }
                }
            }
            OpKind::For { schedule, .. } => return self.counted_loop(frame, op, schedule),
        }
        Ok(None)
    }

    fn allocate(&mut self, bytes: i64, zeroed: bool, span: Span) -> Outcome<[Word; 2]> {
        self.memory.allocate(bytes, zeroed)?.map_or_else(
            || raise(&Site::plain("MemoryError", "there is not enough memory for this array"), span, Vec::new()),
            Ok,
        )
    }

    fn new_array(&mut self, frame: &mut Frame, op: &Op, zeroed: bool) -> Outcome {
        let extents = arrays::scalars(frame, &op.args);
        let bytes = arrays::size_in_bytes(frame.func.array_ty(op.result()), &extents)?;
        let buffer = self.allocate(bytes, zeroed, op.span)?;
        arrays::define(frame, op.result(), buffer.into_iter().chain(extents));
        Ok(())
    }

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

    fn counted_loop(&mut self, frame: &mut Frame<'a>, op: &Op, schedule: Schedule) -> Outcome<Flow> {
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
            if let Schedule::Head { .. } = schedule {
                self.passed.insert(0, frame.scalar(op.count()));
            }
            frame.scatter(&op.results, &self.passed);
        }
        Ok(flow)
    }

    /// Computes every element of a `Map` or a `Fill` before it stores any. If it ends early, it stores those it has.
    fn fill(&mut self, frame: &mut Frame<'a>, op: &Op, array: Value) -> Outcome<Flow> {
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

    fn call_op(&mut self, frame: &mut Frame, op: &Op, callee: FuncId) -> Outcome {
        self.pass(frame, &op.args);
        self.call(callee, op.span)?;
        frame.scatter(&op.results, &self.passed);
        Ok(())
    }

    fn launch(&mut self, frame: &Frame, op: &Op, task: FuncId) -> Outcome {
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

fn slot_address(slots: Word, slot: u32) -> Word {
    slots.offset(i64::from(slot) * size_of::<usize>() as i64)
}
