//! Runs a region, operation by operation.

use crate::frame::{Frame, Word};
use crate::machine::Machine;
use crate::memory::{Kind, UNKNOWN};
use crate::stop::{FaultKind, Outcome, fault, raise, unsupported};
use crate::{arithmetic, arrays, external};
use oxjit_ir::{Device, End, FuncId, Op, OpId, OpKind, RegionId, Schedule, Site, Span, Ty, scalar};

/// How an operation ends: by going on to the next, or with a jump to this region.
pub type Flow = Option<RegionId>;

impl<'a> Machine<'a> {
    /// Gives the region that it jumps to.
    pub fn region(&mut self, frame: &mut Frame<'a>, id: RegionId) -> Outcome<RegionId> {
        let func = frame.func;
        let region = &func.regions[id];
        self.spend(region.ops.len() + 1)?;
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
            OpKind::Unlikely => each_lane(frame, op, |_, [condition]| condition),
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
                    return raise(site, op.span, op.shown().iter().map(|&value| frame.scalar(value).bits).collect());
                }
            }

            OpKind::Splat => {
                let word = frame.scalar(op.operand());
                (0..frame.width(op.result())).for_each(|at| frame.set_lane(op.result(), at, word));
            }
            OpKind::Iota => {
                (0..frame.width(op.result())).for_each(|at| frame.set_lane(op.result(), at, Word::new(at as u64)));
            }
            OpKind::Shuffle(ref places) => {
                for (at, place) in places.iter().map(|&place| usize::from(place)).enumerate() {
                    let word = frame.lane(op.args[place / places.len()], place % places.len());
                    frame.set_lane(op.result(), at, word);
                }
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
            OpKind::Poll | OpKind::Device(Device::Fence(_) | Device::Sleep) => {}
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

    fn call_op(&mut self, frame: &mut Frame, op: &Op, callee: FuncId) -> Outcome {
        self.pass(frame, &op.args);
        self.call(callee, op.span)?;
        frame.scatter(&op.results, &self.passed);
        Ok(())
    }
}

fn slot_address(slots: Word, slot: u32) -> Word {
    slots.offset(i64::from(slot) * size_of::<usize>() as i64)
}
