//! Working memory, whose lack is a failure and not an abort.

use std::cell::Cell;
use std::mem::MaybeUninit;

use faer::MatMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::traits::math_utils::zero;

use crate::stack::Double;
use crate::status::{Failure, Outcome};

/// Enough for the small systems of a hot loop, which then never touch the heap.
const ON_THE_STACK: usize = 16 << 10;
/// More than the buffer that faer's product makes on a thread's first use, which is twice a core's share of the cache.
const PACKING_BYTES: usize = 64 << 20;

/// Calls `body` with zeroed column-major matrices of these shapes, and the memory that faer's routines need.
#[inline]
pub fn with_matrices<T: Double, const N: usize>(
    shapes: [(usize, usize); N],
    need: StackReq,
    mut body: impl FnMut([MatMut<'_, T>; N], &mut MemStack) -> Outcome,
) -> Outcome {
    let length = shapes.iter().fold(0usize, |sum, &(rows, columns)| sum.saturating_add(rows.saturating_mul(columns)));
    with_memory(StackReq::new_aligned::<T>(length, 64).and(need), &mut |stack| {
        let (mut elements, stack) = stack.make_aligned_with(length, 64, |_| zero::<T>());
        let mut rest = &mut *elements;
        let matrices = shapes.map(|(rows, columns)| {
            let own;
            (own, rest) = std::mem::take(&mut rest).split_at_mut(rows * columns);
            MatMut::from_column_major_slice_mut(own, rows, columns)
        });
        body(matrices, stack)
    })
}

fn with_memory(need: StackReq, body: &mut dyn FnMut(&mut MemStack) -> Outcome) -> Outcome {
    if need.layout().is_ok() && need.unaligned_bytes_required() <= ON_THE_STACK {
        return body(MemStack::new(&mut [MaybeUninit::uninit(); ON_THE_STACK]));
    }
    let mut buffer = MemBuffer::try_new(need).map_err(|_| Failure::OutOfMemory)?;
    ensure_room_for_packing()?;
    body(MemStack::new(&mut buffer))
}

pub fn filled<T: Clone>(length: usize, value: T) -> Result<Vec<T>, Failure> {
    let mut items = Vec::new();
    items.try_reserve_exact(length).map_err(|_| Failure::OutOfMemory)?;
    items.resize(length, value);
    Ok(items)
}

/// Goes before a call to a crate that aborts if it cannot allocate.
pub fn ensure_room(bytes: usize) -> Outcome {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes).map_err(|_| Failure::OutOfMemory)?;
    std::hint::black_box(&mut probe);
    Ok(())
}

pub fn ensure_room_for_packing() -> Outcome {
    thread_local!(static HAS_ROOM: Cell<bool> = const { Cell::new(false) });
    if !HAS_ROOM.get() {
        ensure_room(PACKING_BYTES)?;
        HAS_ROOM.set(true);
    }
    Ok(())
}
