//! Pure operations, lane by lane.

use crate::frame::{Frame, Word};
use crate::stop::{FaultKind, Outcome, fault};
use oxjit_ir::{Binary, Cast, Lane, Op, Value, scalar};
use smallvec::SmallVec;

/// For an operation whose result is poison if any operand is. `function` takes the operands' lane type and bits.
#[inline]
pub fn each_lane<const N: usize>(frame: &mut Frame, op: &Op, function: impl Fn(Lane, [u64; N]) -> u64) {
    let args: &[Value] = &op.args;
    let result = op.result();
    let lane = frame.func.lane(args[0]);
    for at in 0..frame.width(result) {
        let operands: [Word; N] = std::array::from_fn(|position| frame.lane(args[position], at));
        let word = Word::new(function(lane, operands.map(|operand| operand.bits)));
        frame.set_lane(result, at, word.poisoned_if(operands.iter().any(|operand| operand.is_poison)));
    }
}

#[inline]
fn combine(op: Binary, lane: Lane, a: Word, b: Word) -> Outcome<Word> {
    let Some(bits) = scalar::binary(op, lane, a.bits, b.bits) else {
        return fault(FaultKind::Undefined, "a division by zero, or one that overflows");
    };
    let either_is = |bits| [a, b].iter().any(|operand| operand.bits == bits && !operand.is_poison);
    let is_poison = match op {
        // This is how a mask discards the lanes that were computed in vain.
        Binary::And if either_is(0) => false,
        Binary::Or if either_is(lane.mask()) => false,
        Binary::Shl | Binary::LShr | Binary::AShr if b.bits >= lane.bits().into() => {
            return fault(FaultKind::Undefined, format!("a shift of {} bits by {}", lane.bits(), b.bits));
        }
        _ => a.is_poison | b.is_poison,
    };
    Ok(Word::new(bits).poisoned_if(is_poison))
}

#[inline]
pub fn binary(frame: &mut Frame, op: &Op, binary: Binary) -> Outcome {
    let result = op.result();
    let lane = frame.func.lane(result);
    for at in 0..frame.width(result) {
        let word = combine(binary, lane, frame.lane(op.lhs(), at), frame.lane(op.rhs(), at))?;
        frame.set_lane(result, at, word);
    }
    Ok(())
}

pub fn reduce(frame: &mut Frame, op: &Op, binary: Binary) -> Outcome {
    let lane = frame.func.lane(op.result());
    let mut lanes = SmallVec::<[Word; 32]>::from_slice(frame.words(op.operand()));
    let total = match op.args.get(1) {
        Some(&start) => {
            lanes.iter().try_fold(frame.scalar(start), |total, &term| combine(binary, lane, total, term))?
        }
        None => {
            while lanes.len() > 1 {
                let half = lanes.len() / 2;
                for at in 0..half {
                    lanes[at] = combine(binary, lane, lanes[at], lanes[half + at])?;
                }
                lanes.truncate(half);
            }
            lanes[0]
        }
    };
    frame.set_scalar(op.result(), total);
    Ok(())
}

pub fn select(frame: &mut Frame, op: &Op) {
    let is_per_lane = frame.func.ty(op.condition()).is_vector();
    for at in 0..frame.width(op.result()) {
        let condition = frame.lane(op.condition(), if is_per_lane { at } else { 0 });
        let chosen = frame.lane(op.arms()[usize::from(condition.bits == 0)], at);
        frame.set_lane(op.result(), at, chosen.poisoned_if(condition.is_poison));
    }
}

pub fn cast(frame: &mut Frame, op: &Op, cast: Cast) {
    let from = frame.func.lane(op.operand());
    let to = frame.func.lane(op.result());
    if from.is_pointer() && to.is_pointer() {
        let mut pointer = frame.scalar(op.operand());
        pointer.origin.may_leave = true;
        return frame.set_scalar(op.result(), pointer);
    }
    if cast == Cast::FloatToSigned && cfg!(target_arch = "x86_64") {
        return each_lane(frame, op, |_, [x]| truncate_as_x86(scalar::to_float(from, x), to));
    }
    each_lane(frame, op, |_, [x]| scalar::cast(cast, from, to, x));
}

/// The IR leaves the result open for a float that is out of range. This is what the processor gives.
fn truncate_as_x86(x: f64, to: Lane) -> u64 {
    let least = if to == Lane::I64 { i64::MIN } else { i32::MIN.into() };
    let whole = if x >= least as f64 && x < -(least as f64) { x as i64 } else { least };
    whole as u64 & to.mask()
}
