//! Discrete Fourier transforms along one axis, in double precision.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use faer::c64;
use oxjit_runtime::{ArrayFields, symbols};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

use crate::scratch::{ensure_room, filled};
use crate::stack::Stack;
use crate::status::{Failure, Outcome, Status, in_ranges, status_of, work};

symbols!(oxjit_fft);

/// Neighbouring lanes are copied together, so that a transform down columns uses whole cache lines.
const BATCH: usize = 8;
const PLANS_KEPT: usize = 16;
/// A bound on the tables of a plan, which are largest for a length with a large prime factor.
const PLAN_BYTES_PER_POINT: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Forward,
    Inverse,
    FromReal,
    ToReal,
}

#[derive(Clone)]
enum Plan {
    Complex(Arc<dyn Fft<f64>>),
    FromReal(Arc<dyn RealToComplex<f64>>),
    ToReal(Arc<dyn ComplexToReal<f64>>),
}

/// Each thread keeps its own recent plans, since a lock could be held across `fork`.
fn plan(kind: Kind, n: usize) -> Result<Plan, Failure> {
    thread_local!(static RECENT: RefCell<Vec<(Kind, usize, Plan)>> = const { RefCell::new(Vec::new()) });
    RECENT.with_borrow_mut(|recent| {
        if let Some(found) = recent.iter().position(|entry| (entry.0, entry.1) == (kind, n)) {
            recent[..=found].rotate_right(1);
        } else {
            recent.truncate(PLANS_KEPT - 1);
            ensure_room(n.saturating_mul(PLAN_BYTES_PER_POINT))?;
            let plan = match kind {
                Kind::Forward => Plan::Complex(FftPlanner::new().plan_fft_forward(n)),
                Kind::Inverse => Plan::Complex(FftPlanner::new().plan_fft_inverse(n)),
                Kind::FromReal => Plan::FromReal(RealFftPlanner::new().plan_fft_forward(n)),
                Kind::ToReal => Plan::ToReal(RealFftPlanner::new().plan_fft_inverse(n)),
            };
            recent.insert(0, (kind, n, plan));
        }
        Ok(recent[0].2.clone())
    })
}

/// Transforms `n` points of each lane along an axis, cut short or padded with zeros, and multiplies by `scale`.
/// `kind` is the number of a [`Kind`].
///
/// # Safety
/// The arrays must have the kind's dtypes, and one shape but for `axis`, where `out` has the extent of the transform.
/// `out` may be `a` itself, but must not overlap it in any other way. `n` must not be zero.
unsafe extern "C" fn oxjit_fft(
    kind: usize,
    ndim: usize,
    a: *const ArrayFields,
    out: *const ArrayFields,
    axis: usize,
    n: usize,
    scale: f64,
) -> Status {
    status_of(|| {
        // SAFETY: the caller vouches for the arrays.
        let [a, out] = [a, out].map(|array| unsafe { Stack::new(array, ndim) });
        let count = out.shape.iter().product::<isize>() as usize / out.shape[axis] as usize;
        if count == 0 {
            return Ok(());
        }
        let plan = plan([Kind::Forward, Kind::Inverse, Kind::FromReal, Kind::ToReal][kind], n)?;
        let job = Job { a, out, axis, scale };
        // SAFETY: the caller vouches for the dtypes, and each lane is visited once.
        in_ranges(count, work([count, n, 4 * n.ilog2() as usize + 4]), &|lanes| unsafe { job.run(&plan, n, lanes) })
    })
}

struct Job<'a> {
    a: Stack<'a>,
    out: Stack<'a>,
    axis: usize,
    scale: f64,
}

impl Job<'_> {
    /// # Safety
    /// The arrays must have the plan's dtypes, and nothing else may use these lanes of the output.
    unsafe fn run(&self, plan: &Plan, n: usize, lanes: Range<usize>) -> Outcome {
        let length = match plan {
            Plan::Complex(plan) => plan.get_outofplace_scratch_len(),
            Plan::FromReal(plan) => plan.get_scratch_len(),
            Plan::ToReal(plan) => plan.get_scratch_len(),
        };
        let scratch = &mut filled(length, c64::ZERO)?;
        // SAFETY: the caller vouches for the dtypes and the lanes.
        unsafe {
            match plan {
                Plan::Complex(plan) => self.transform(lanes, n, |from, to| {
                    plan.process_outofplace_with_scratch(from, to, scratch);
                }),
                Plan::FromReal(plan) => self.transform(lanes, n, |from, to| {
                    plan.process_with_scratch(from, to, scratch).expect("the lengths are the plan's");
                }),
                Plan::ToReal(plan) => self.transform(lanes, n / 2 + 1, |from: &mut [c64], to| {
                    // A real signal has no such parts, and NumPy ignores them.
                    from[0].im = 0.0;
                    if n.is_multiple_of(2) {
                        from[n / 2].im = 0.0;
                    }
                    plan.process_with_scratch(from, to, scratch).expect("the lengths are the plan's");
                }),
            }
        }
    }

    /// # Safety
    /// The elements must be `A`s and `B`s, and nothing else may use these lanes of the output.
    unsafe fn transform<A: Copy + Default, B: Copy + Default + std::ops::Mul<f64, Output = B>>(
        &self,
        lanes: Range<usize>,
        taken: usize,
        mut lane: impl FnMut(&mut [A], &mut [B]),
    ) -> Outcome {
        let (present, made) = (taken.min(self.a.shape[self.axis] as usize), self.out.shape[self.axis] as usize);
        let (from_step, to_step) = (self.a.strides[self.axis], self.out.strides[self.axis]);
        let writes_in_place = to_step == size_of::<B>() as isize;
        let batch = if writes_in_place { 1 } else { BATCH.min(lanes.len()).max(1) };
        let mut inputs = filled(batch * taken, A::default())?;
        let mut outputs = filled(if writes_in_place { 0 } else { batch * made }, B::default())?;
        let (mut sources, mut targets) = ([std::ptr::null_mut::<A>(); BATCH], [std::ptr::null_mut::<B>(); BATCH]);
        for first in lanes.clone().step_by(batch) {
            let count = batch.min(lanes.end - first);
            for k in 0..count {
                sources[k] = self.a.start(first + k, |axis| axis != self.axis).cast();
                targets[k] = self.out.start(first + k, |axis| axis != self.axis).cast();
                inputs[k * taken..][present..taken].fill(A::default());
            }
            // SAFETY: every offset is within its lane. The output is aligned, and a lane is read before it is written.
            unsafe {
                let read = |k: usize, at: usize| sources[k].byte_offset(at as isize * from_step).read_unaligned();
                if writes_in_place {
                    inputs[..present].iter_mut().enumerate().for_each(|(at, value)| *value = read(0, at));
                    let target = std::slice::from_raw_parts_mut(targets[0], made);
                    lane(&mut inputs, target);
                    if self.scale != 1.0 {
                        target.iter_mut().for_each(|value| *value = *value * self.scale);
                    }
                    continue;
                }
                (0..present).for_each(|at| (0..count).for_each(|k| inputs[k * taken + at] = read(k, at)));
                inputs
                    .chunks_mut(taken)
                    .zip(outputs.chunks_mut(made))
                    .take(count)
                    .for_each(|(from, to)| lane(from, to));
                for at in 0..made {
                    for (k, target) in targets[..count].iter().enumerate() {
                        target.byte_offset(at as isize * to_step).write(outputs[k * made + at] * self.scale);
                    }
                }
            }
        }
        Ok(())
    }
}
