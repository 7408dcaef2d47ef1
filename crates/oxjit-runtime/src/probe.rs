//! What code inside a `try` asks first, so that running out of memory or stack is a check like any other.

use crate::{Context, oxjit_allocate, oxjit_release};

symbols!(oxjit_has_memory, oxjit_has_stack);

/// More than the frames between one question and the next.
const STACK_NEEDED: usize = 16 << 10;

extern "C" fn oxjit_has_memory(bytes: i64) -> i64 {
    let mut slot = std::ptr::null_mut();
    // SAFETY: the slot is ours and empty, and then owns the one reference to the buffer.
    unsafe { oxjit_release(oxjit_allocate(&mut slot, bytes, 0)) };
    (!slot.is_null()).into()
}

extern "C" fn oxjit_has_stack() -> i64 {
    let context = Context::new();
    ((&raw const context).addr() > context.stack_limit + STACK_NEEDED).into()
}
