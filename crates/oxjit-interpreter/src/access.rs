//! Reads and writes.
//!
//! A pass may read memory that was never written, and a program may copy or return such an array. So the read gives
//! poison, which faults only where it decides something, leaves the run, or replaces a written value.

use crate::conflicts::Use;
use crate::frame::{Frame, Word};
use crate::memory::{Area, AreaId, FILLER, Kind, Memory};
use crate::stop::{FaultKind, Outcome, fault};
use oxjit_ir::{Atomic, Binary, Lane, Op, Value, scalar};
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

fn filler(lane: Lane) -> u64 {
    u64::from_ne_bytes([FILLER; 8]) >> (64 - 8 * lane.bytes())
}

/// Where an access is among an area's flags.
#[inline]
fn flags(area: &Area, pointer: Word, lane: Lane) -> Range<usize> {
    let start = pointer.bits as usize - area.bytes.start;
    start..start + lane.bytes() as usize
}

impl Memory {
    #[inline]
    pub fn read(&mut self, pointer: Word, lane: Lane) -> Outcome<Word> {
        let id = self.locate(pointer, lane.bytes() as usize, false)?;
        let address = with_exposed_provenance_mut::<u8>(pointer.bits as usize);
        // SAFETY: the address is in a live area, or else the caller of the run vouches for it.
        let bits = unsafe {
            match lane.bytes() {
                1 => address.read().into(),
                2 => address.cast::<u16>().read_unaligned().into(),
                4 => address.cast::<u32>().read_unaligned().into(),
                _ => address.cast::<u64>().read_unaligned(),
            }
        };
        if self.is_unwritten(id, pointer, lane, bits) {
            return Ok(Word::new(bits & lane.mask()).poisoned_if(true));
        }
        Ok(match lane {
            Lane::Bool => Word::new((bits != 0).into()),
            Lane::Object => self.object(bits),
            Lane::Ptr if self.area(id).kind == Kind::List => self.items_of(id, bits),
            _ => Word::new(bits),
        })
    }

    #[inline]
    fn is_unwritten(&self, id: AreaId, pointer: Word, lane: Lane, bits: u64) -> bool {
        let area = self.area(id);
        if area.written.is_empty() || !area.written[flags(area, pointer, lane)].contains(&false) {
            return false;
        }
        // A routine may have written it. Then only the filler tells, and a narrow integer could equal that by chance.
        area.routine_calls == self.routine_calls || (bits == filler(lane) && !matches!(lane, Lane::I8 | Lane::I16))
    }

    #[inline]
    pub fn write(&mut self, pointer: Word, lane: Lane, value: Word) -> Outcome {
        let length = lane.bytes() as usize;
        let id = self.locate_for(pointer, length, |address| {
            // SAFETY: as for `read`.
            let old = unsafe { std::slice::from_raw_parts(with_exposed_provenance_mut::<u8>(address), length) };
            if old == &value.bits.to_le_bytes()[..length] { Use::Rewrite } else { Use::Write }
        })?;
        if lane.is_pointer() {
            self.check_alive(value)?;
        }
        let area = self.area_mut(id);
        let flags = flags(area, pointer, lane);
        let written = area.written.get_mut(flags);
        if value.is_poison {
            if written.is_none_or(|written| written.contains(&true)) {
                let message = format!("a value from unwritten memory replaces a written one in {}", area.describe());
                return fault(FaultKind::Unwritten, message);
            }
        } else if let Some(written) = written {
            written.fill(true);
        }
        let bits = if value.is_poison { filler(lane) } else { value.bits };
        let address = with_exposed_provenance_mut::<u8>(pointer.bits as usize);
        // SAFETY: as for `read`.
        unsafe {
            match lane.bytes() {
                1 => address.write(bits as u8),
                2 => address.cast::<u16>().write_unaligned(bits as u16),
                4 => address.cast::<u32>().write_unaligned(bits as u32),
                _ => address.cast::<u64>().write_unaligned(bits),
            }
        }
        Ok(())
    }

    pub fn read_op(&mut self, frame: &mut Frame, op: &Op) -> Outcome {
        let result = op.result();
        let lane = frame.func.lane(result);
        for at in 0..frame.width(result) {
            let word = match address(frame, op, op.mask(), lane, at)? {
                Some(pointer) => self.read(pointer, lane)?,
                None => Word::new(0),
            };
            frame.set_lane(result, at, word);
        }
        Ok(())
    }

    pub fn write_op(&mut self, frame: &Frame, op: &Op) -> Outcome {
        let Some(value) = op.written() else { return Ok(()) };
        let lane = frame.func.lane(value);
        for at in 0..frame.width(value) {
            if let Some(pointer) = address(frame, op, op.mask(), lane, at)? {
                self.write(pointer, lane, frame.lane(value, at))?;
            }
        }
        Ok(())
    }

    pub fn atomic_op(&mut self, frame: &mut Frame, op: &Op, atomic: Atomic) -> Outcome {
        let lane = frame.func.lane(op.result());
        let Some(pointer) = address(frame, op, None, lane, 0)? else { return Ok(()) };
        // Iterations may share what they update atomically.
        let conflicts = std::mem::take(&mut self.conflicts);
        let old = self.update(pointer, lane, atomic, frame, op.atomic_operands());
        self.conflicts = conflicts;
        frame.set_scalar(op.result(), old?);
        Ok(())
    }

    fn update(
        &mut self,
        pointer: Word,
        lane: Lane,
        atomic: Atomic,
        frame: &Frame,
        operands: &[Value],
    ) -> Outcome<Word> {
        let old = self.read(pointer, lane)?.defined("an atomic update")?.bits;
        let Some(&operand) = operands.first() else { return Ok(Word::new(old)) };
        let operand = frame.scalar(operand).defined("an atomic update")?.bits;
        let combined = |op| scalar::binary(op, lane, old, operand).unwrap_or(old);
        let new = match atomic {
            Atomic::Add => combined(Binary::Add),
            Atomic::FAdd => combined(Binary::FAdd),
            Atomic::And => combined(Binary::And),
            Atomic::Or => combined(Binary::Or),
            Atomic::Xor => combined(Binary::Xor),
            Atomic::SMin => combined(Binary::SMin),
            Atomic::SMax => combined(Binary::SMax),
            Atomic::UMin => combined(Binary::UMin),
            Atomic::UMax => combined(Binary::UMax),
            Atomic::Increment if old >= operand => 0,
            Atomic::Increment => old + 1,
            Atomic::Decrement if old == 0 || old > operand => operand,
            Atomic::Decrement => old - 1,
            Atomic::Exchange => operand,
            Atomic::CompareAndSwap if old == frame.scalar(operands[1]).bits => operand,
            Atomic::CompareAndSwap | Atomic::Load => old,
        };
        self.write(pointer, lane, Word::new(new))?;
        Ok(Word::new(old))
    }
}

/// The address of one lane of an access, unless it is masked off.
#[inline]
fn address(frame: &Frame, op: &Op, mask: Option<Value>, lane: Lane, at: usize) -> Outcome<Option<Word>> {
    if let Some(mask) = mask
        && frame.lane(mask, at).defined("a mask")?.bits == 0
    {
        return Ok(None);
    }
    let offsets = op.offset();
    let is_gather = frame.func.ty(offsets).is_vector();
    let offset = frame.lane(offsets, if is_gather { at } else { 0 });
    let along = if is_gather { 0 } else { at as i64 * i64::from(lane.bytes()) };
    let pointer = frame.scalar(op.base()).offset(frame.func.lane(offsets).sign_extend(offset.bits)).offset(along);
    Ok(Some(pointer.poisoned_if(offset.is_poison)))
}
