//! Combines the copies that the tasks of a loop have accumulated into with the array that they stand for.

use crate::{ArrayFields, Object, oxjit_release, oxjit_retain, parallel};
use oxjit_abi::{Accumulated, Combiner};
use smallvec::SmallVec;

symbols!(oxjit_combine, oxjit_combine_on_failure, oxjit_call_off);

/// The lanes that are combined at a time, which stay in the first-level cache.
const BLOCK: usize = 512;
/// The lanes, over all copies, that are worth a thread.
const LANES_PER_CHUNK: usize = 1 << 16;

struct Copies {
    form: Accumulated,
    data: *mut u8,
    shape: SmallVec<[isize; 4]>,
    strides: SmallVec<[isize; 4]>,
    rows: *const u8,
    row_bytes: usize,
    started: *const bool,
    count: usize,
}

// SAFETY: threads combine different blocks, and only of an array whose elements do not overlap.
unsafe impl Sync for Copies {}

/// A lane that can be told from another by its bits.
trait Lane: Copy + Default {
    fn is_same(self, other: Self) -> bool;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            fn is_same(self, other: Self) -> bool {
                self.to_ne_bytes() == other.to_ne_bytes()
            }
        }
    )*};
}
lanes!(u8, u16, u32, u64, f32, f64);

impl Copies {
    /// # Safety
    /// As for [`oxjit_combine`].
    unsafe fn new(
        array: *const ArrayFields,
        rows: *const ArrayFields,
        started: *const ArrayFields,
        form: i64,
    ) -> Copies {
        let form = Accumulated::from_word(form);
        // SAFETY: the caller vouches for the arrays.
        unsafe {
            let (shape, strides) = ArrayFields::geometry(array, form.ndim.into());
            let (count, row_strides) = ArrayFields::geometry(rows, 2);
            Copies {
                form,
                data: (*array).data,
                shape: shape.into(),
                strides: strides.into(),
                rows: (*rows).data,
                row_bytes: row_strides[0] as usize,
                started: (*started).data.cast(),
                count: count[0] as usize,
            }
        }
    }

    fn combine(&self) {
        macro_rules! integers {
            ($unsigned:ty, $signed:ty) => {
                match self.form.combiner {
                    Combiner::Add => self.with(<$unsigned>::wrapping_add),
                    Combiner::Multiply => self.with(<$unsigned>::wrapping_mul),
                    Combiner::And => self.with(|x: $unsigned, y| x & y),
                    Combiner::Or => self.with(|x: $unsigned, y| x | y),
                    Combiner::Xor => self.with(|x: $unsigned, y| x ^ y),
                    Combiner::SignedMin => self.with(|x: $unsigned, y| (x as $signed).min(y as $signed) as $unsigned),
                    Combiner::SignedMax => self.with(|x: $unsigned, y| (x as $signed).max(y as $signed) as $unsigned),
                    Combiner::UnsignedMin => self.with(<$unsigned>::min),
                    _ => self.with(<$unsigned>::max),
                }
            };
        }
        macro_rules! floats {
            ($float:ty) => {
                match self.form.combiner {
                    Combiner::FloatAdd => self.with(|x: $float, y| x + y),
                    Combiner::FloatMultiply => self.with(|x: $float, y| x * y),
                    Combiner::FloatMin => self.with(|x: $float, y| if y < x { y } else { x }),
                    Combiner::FloatMax => self.with(|x: $float, y| if y > x { y } else { x }),
                    Combiner::FloatMinimum => self.with(|x: $float, y| if y < x || y.is_nan() { y } else { x }),
                    _ => self.with(|x: $float, y| if y > x || y.is_nan() { y } else { x }),
                }
            };
        }
        match (self.form.combiner.is_float(), self.form.lane_bytes) {
            _ if self.count == 0 => {}
            (true, 4) => floats!(f32),
            (true, _) => floats!(f64),
            (false, 1) => integers!(u8, i8),
            (false, 2) => integers!(u16, i16),
            (false, 4) => integers!(u32, i32),
            (false, _) => integers!(u64, i64),
        }
    }

    fn with<T: Lane>(&self, combine: impl Fn(T, T) -> T + Sync) {
        let lanes = self.shape.iter().product::<isize>() as usize * usize::from(self.form.parts);
        self.each_block(lanes, &|first| self.block(first, BLOCK.min(lanes - first), &combine));
    }

    fn each_block(&self, lanes: usize, block: &(dyn Fn(usize) + Sync)) {
        let per_chunk = (LANES_PER_CHUNK / self.count).next_multiple_of(BLOCK);
        let chunk =
            |chunk: usize| (chunk * per_chunk..lanes.min((chunk + 1) * per_chunk)).step_by(BLOCK).for_each(block);
        parallel(lanes.div_ceil(per_chunk), &chunk);
    }

    fn address<T>(&self, lane: usize) -> *mut T {
        if self.form.is_dense {
            return self.data.cast::<T>().wrapping_add(lane);
        }
        let parts = usize::from(self.form.parts);
        let (mut rest, mut offset) = ((lane / parts) as isize, 0);
        for (extent, stride) in self.shape.iter().zip(&self.strides).rev() {
            (rest, offset) = (rest / extent, offset + rest % extent * stride);
        }
        self.data.wrapping_offset(offset).cast::<T>().wrapping_add(lane % parts)
    }

    /// Stores nothing where the loop changed nothing: another thread that calls this function may own that element.
    fn block<T: Lane>(&self, first: usize, length: usize, combine: impl Fn(T, T) -> T) {
        let mut before = [T::default(); BLOCK];
        // SAFETY: the lanes are within the array and within each row, and a row that was started has been written.
        unsafe {
            (0..length).for_each(|at| before[at] = self.address::<T>(first + at).read_unaligned());
            let mut totals = before;
            for task in (0..self.count).filter(|&task| *self.started.add(task)) {
                let row =
                    std::slice::from_raw_parts(self.rows.add(task * self.row_bytes).cast::<T>().add(first), length);
                totals.iter_mut().zip(row).for_each(|(total, &partial)| *total = combine(*total, partial));
            }
            for at in (0..length).filter(|&at| !totals[at].is_same(before[at])) {
                self.address::<T>(first + at).write_unaligned(totals[at]);
            }
        }
    }
}

/// # Safety
/// `array` must be as `form` says, and must not overlap itself. `rows` must be a contiguous matrix with a copy of it at
/// the start of each row, and `started` a vector of bools that says which of them have been written.
unsafe extern "C" fn oxjit_combine(
    array: *const ArrayFields,
    rows: *const ArrayFields,
    started: *const ArrayFields,
    form: i64,
) {
    // SAFETY: the caller vouches for the arrays.
    unsafe { Copies::new(array, rows, started, form) }.combine();
}

/// Copies to combine when this is dropped, with the owners of their memory.
struct Pending {
    copies: Option<Copies>,
    owners: [*mut Object; 3],
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.copies.iter().for_each(Copies::combine);
        // SAFETY: each was retained when this was made.
        self.owners.iter().for_each(|&owner| unsafe { oxjit_release(owner) });
    }
}

/// An object that combines the copies when it is freed, as it is when the function that holds it raises. So what the
/// iterations before an error have done is not lost.
///
/// # Safety
/// As for [`oxjit_combine`]. The array must outlive the object if its owner is not counted.
unsafe extern "C" fn oxjit_combine_on_failure(
    array: *const ArrayFields,
    rows: *const ArrayFields,
    started: *const ArrayFields,
    form: i64,
) -> *mut Object {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        let owners = [array, rows, started].map(|array| (*array).owner);
        owners.iter().for_each(|&owner| oxjit_retain(owner));
        Object::holding(Pending { copies: Some(Copies::new(array, rows, started, form)), owners })
    }
}

/// # Safety
/// `pending` must be from [`oxjit_combine_on_failure`].
unsafe extern "C" fn oxjit_call_off(pending: *mut Object) {
    // SAFETY: the caller vouches for the object.
    unsafe { Object::held::<Pending>(pending) }.into_iter().for_each(|pending| pending.copies = None);
}
