//! Tells a debugger of compiled code, through the JIT interface that GDB's manual describes.

use crate::fork::NoFork;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

// LLVM defines both. The debugger has a breakpoint on the function.
unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    fn __jit_debug_register_code();
}

static LIST: Mutex<()> = Mutex::new(());

/// The debugger knows of the object until this is dropped.
pub struct Registered {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only with the list's lock held.
unsafe impl Send for Registered {}
// SAFETY: as for `Send`.
unsafe impl Sync for Registered {}

fn announce(entry: *mut Entry, action: u32, relink: impl FnOnce(&mut Descriptor)) {
    let (_no_fork, _lock) = (NoFork::enter(), LIST.lock().unwrap_or_else(PoisonError::into_inner));
    let descriptor = &raw mut __jit_debug_descriptor;
    // SAFETY: the lock is held, and our own linker is never asked to use the descriptor.
    unsafe {
        relink(&mut *descriptor);
        ((*descriptor).relevant, (*descriptor).action) = (entry, action);
        __jit_debug_register_code();
    }
}

impl Registered {
    pub fn new(object: Vec<u8>) -> Registered {
        let entry =
            Entry { next: null_mut(), previous: null_mut(), object: object.as_ptr(), size: object.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        // SAFETY: every entry in the list is live.
        announce(entry, REGISTER, |list| unsafe {
            (*entry).next = std::mem::replace(&mut list.first, entry);
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
        });
        Registered { entry, _object: object }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: every entry in the list is live.
        announce(self.entry, UNREGISTER, |list| unsafe {
            let Entry { next, previous, .. } = *self.entry;
            *previous.as_mut().map_or(&mut list.first, |previous| &mut previous.next) = next;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        });
        // SAFETY: it came from a box, and has left the list.
        drop(unsafe { Box::from_raw(self.entry) });
    }
}
