//! A reference that keeps an object's memory, but not what the object holds.

use super::{Object, free};
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

/// An object has at most one. Whichever of the two ends last frees the memory.
pub struct Weak(NonNull<Object>);

// SAFETY: it touches only the header's atomics, and any thread may free an object's memory.
unsafe impl Send for Weak {}

/// The values of a header's `weak`, besides zero for an object that has no such reference.
const HELD: u8 = 1;
const DEAD: u8 = 2;

impl Weak {
    /// `None` if the object has one already.
    ///
    /// # Safety
    /// The object must be alive, and no other thread may know of it.
    pub unsafe fn new(object: *mut Object) -> Option<Weak> {
        // SAFETY: the caller vouches for the object.
        let weak = unsafe { &(*object).weak };
        if weak.load(Ordering::Relaxed) == HELD {
            return None;
        }
        weak.store(HELD, Ordering::Relaxed);
        NonNull::new(object).map(Weak)
    }

    pub fn object(&self) -> *mut Object {
        self.0.as_ptr()
    }

    fn header(&self) -> &Object {
        // SAFETY: this keeps the memory.
        unsafe { self.0.as_ref() }
    }

    /// While the object is being destroyed this is still false, and its count is zero.
    pub fn is_dead(&self) -> bool {
        self.header().weak.load(Ordering::Acquire) == DEAD
    }

    pub fn set_place(&self, place: usize) {
        self.header().place.store(place, Ordering::Relaxed);
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        if self.is_dead() || self.header().weak.swap(0, Ordering::AcqRel) == DEAD {
            // SAFETY: the object was destroyed, and left its memory to us.
            unsafe { free(self.0) }
        }
    }
}

impl Object {
    /// What [`Weak::set_place`] last gave it.
    pub(crate) fn weak_place(&self) -> usize {
        self.place.load(Ordering::Relaxed)
    }

    /// Tells whether a destroyed object's memory is now its weak reference's to free.
    pub(super) fn bequeath(&self) -> bool {
        self.weak.load(Ordering::Acquire) == HELD && self.weak.swap(DEAD, Ordering::AcqRel) == HELD
    }
}
