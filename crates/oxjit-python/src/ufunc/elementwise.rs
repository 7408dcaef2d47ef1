//! Drives a kernel that takes contiguous runs of elements over whatever operands NumPy has.

use super::flags;
use super::kernel::{Loop, Stop, in_parallel};
use super::operand::{Operand, Operands, copy};
use crate::dispatch::compiled::Compiled;
use crate::marshal::words::Words;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Shared by the operands that are not contiguous. With those that are, it fits the first-level cache.
const STAGING_BYTES: usize = 16 << 10;
/// Between looks at the floating-point flags, so that an output to be searched is still in the cache.
const BLOCK: usize = 8192;
/// From this length, an ordered loop is worth compiling.
const LONG: usize = 256;

#[repr(align(64))]
struct Staging(MaybeUninit<[u8; STAGING_BYTES]>);

/// Returns the floating-point flags that were earned.
///
/// # Safety
/// The operands must be of the loop's dtypes, with `count` elements each. The last is the output.
pub unsafe fn run<'a>(kernel: &'a Loop, operands: &[Operand], count: usize) -> Result<c_int, Stop<'a>> {
    let (&output, inputs) = operands.split_last().expect("a ufunc has an output");
    // SAFETY: the caller vouches for the operands, and the threads' ranges are disjoint.
    unsafe {
        if count > 1 && (output.step == 0 || inputs.iter().any(|&input| depends(input, output, count))) {
            in_order(kernel, operands, count)
        } else if kernel.parallel && count > 1 {
            let grain =
                (count / 256).max(count.div_ceil(16).min(1024)).next_multiple_of(if count > 1024 { 64 } else { 1 });
            in_parallel(count, grain, &|range| in_blocks(kernel.kernel.get(), operands, range))
        } else {
            in_blocks(kernel.kernel.get(), operands, 0..count)
        }
    }
}

fn extent(operand: Operand, count: usize) -> Range<usize> {
    let last = operand.at(count - 1);
    operand.data.min(last)..operand.data.max(last) + operand.size()
}

fn overlaps(input: Operand, output: Operand, count: usize) -> bool {
    let read = extent(input, count);
    let written = extent(output, count);
    read.start < written.end && written.start < read.end
}

/// Whether one element's input may be another's output, as in `accumulate`.
fn depends(input: Operand, output: Operand, count: usize) -> bool {
    if !overlaps(input, output, count) {
        return false;
    }
    if input.step != output.step || input.size() != output.size() {
        return true;
    }
    // The same elements, or interleaved ones such as two columns of a matrix.
    let distance = input.data.abs_diff(output.data);
    let step = output.step.unsigned_abs();
    distance != 0 && !(output.size()..=step.saturating_sub(output.size())).contains(&(distance % step))
}

/// # Safety
/// As for [`run`].
unsafe fn in_order<'a>(kernel: &'a Loop, operands: &[Operand], count: usize) -> Result<c_int, Stop<'a>> {
    if count < LONG {
        // SAFETY: the caller vouches for the operands.
        let step = |index: usize| unsafe { in_blocks(kernel.kernel.get(), operands, index..index + 1) };
        return (0..count).try_fold(0, |earned, index| Ok(earned | step(index)?));
    }
    let (&output, inputs) = operands.split_last().expect("a ufunc has an output");
    // The variants take one-dimensional arrays. Case 1 carries the result from each element to the next one's first
    // input, as `reduce` and `accumulate` do; case 0 assumes nothing.
    let carried = inputs.first().is_some_and(|&first| {
        (first.at(1), first.step, first.dtype) == (output.data, output.step, output.dtype)
            && inputs[1..].iter().all(|&other| !overlaps(other, output, count))
    });
    let variant = kernel.variant(carried.into())?;
    flags::take();
    // SAFETY: the caller vouches for the operands.
    let specials =
        |operand: Operand| unsafe { flags::Specials::among(operand, if operand.step == 0 { 1 } else { count }) };
    // SAFETY: as above.
    let first = inputs.first().map(|&first| unsafe { flags::Specials::among(first, 1) }).unwrap_or_default();
    let array = |operand: &Operand| [0, operand.data as u64, count as u64, operand.step as u64];
    // SAFETY: these are the words of the variant's arrays, and it returns nothing.
    unsafe { variant.program.run(&operands.iter().flat_map(array).collect::<Vec<_>>(), &mut []) }
        .map_err(|failure| Stop::Failed(variant, failure))?;
    let raised = flags::take();
    if !flags::matter(raised) {
        return Ok(0);
    }
    Ok(specials(output).earn(inputs.iter().skip(1).fold(first, |found, &input| found | specials(input)), raised))
}

/// # Safety
/// The operands must have the elements in `range`, none of which depends on another.
unsafe fn in_blocks<'a>(kernel: &'a Compiled, operands: &[Operand], range: Range<usize>) -> Result<c_int, Stop<'a>> {
    if range.is_empty() {
        return Ok(0);
    }
    let last = operands.len() - 1;
    // An output that is also an input is staged too, so that the input is still there to explain the flags.
    let in_place = operands[..last].iter().any(|input| input.data == operands[last].data);
    let is_staged = |index: usize| {
        (range.len() > 1 && operands[index].step != operands[index].size() as isize) || (index == last && in_place)
    };
    let staged_bytes: usize = (0..=last).filter(|&index| is_staged(index)).map(|index| operands[index].size()).sum();
    let block = STAGING_BYTES.checked_div(staged_bytes).map_or(BLOCK, |fits| 1 << fits.ilog2());
    let mut staging = Staging(MaybeUninit::uninit());
    let mut free = staging.0.as_mut_ptr().expose_provenance();
    let mut seen = Operands::from_slice(operands);
    for (index, operand) in seen.iter_mut().enumerate() {
        operand.step = operand.size() as isize;
        if is_staged(index) {
            operand.data = free;
            free += block * operand.size();
        }
    }
    let mut words = Words::default();
    let mut earned = 0;
    flags::take();
    for start in range.clone().step_by(block) {
        let count = block.min(range.end - start);
        let from_start = |index: usize| Operand { data: operands[index].at(start), ..operands[index] };
        for index in 0..=last {
            if !is_staged(index) {
                seen[index].data = from_start(index).data;
            } else if index != last && (operands[index].step != 0 || start == range.start) {
                // SAFETY: the operand has these elements, and its part of the staging area holds a block.
                unsafe { copy(from_start(index), seen[index], count) };
            }
        }
        words.clear();
        words.push(count as u64);
        words.extend(seen.iter().map(|operand| operand.data as u64));
        // SAFETY: every operand is now contiguous, and the output overlaps no input.
        unsafe {
            kernel.program.run(&words, &mut []).map_err(|failure| Stop::Failed(kernel, failure))?;
            earned |= flags::earned(&seen, count);
            if is_staged(last) {
                copy(seen[last], from_start(last), count);
            }
        }
    }
    Ok(earned)
}
