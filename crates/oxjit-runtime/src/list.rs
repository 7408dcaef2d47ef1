//! Lists. Compiled code reads and writes the items and the length itself, and calls here to make room.

use crate::{Object, oxjit_allocate, oxjit_release};
use std::ptr;

symbols!(oxjit_list_new, oxjit_list_resize);

const LEAST_CAPACITY: usize = 16;

/// The data of a list object. Beyond the length, every word that is a reference is null.
#[repr(C)]
pub struct List {
    pub length: usize,
    capacity: usize,
    pub items: *mut u64,
    /// The object whose data `items` is.
    storage: *mut Object,
    /// The words in one item, and a bit for each that is a reference.
    pub words: usize,
    references: u64,
}

impl List {
    /// A new, empty list object; null if there is no memory.
    pub fn create(words: usize, references: u64) -> *mut Object {
        let mut object = ptr::null_mut();
        // SAFETY: the slot is ours and empty, and a new buffer has room for a `List`.
        unsafe {
            if !oxjit_allocate(&mut object, size_of::<List>() as i64, 0).is_null() {
                let (items, storage) = (ptr::dangling_mut(), ptr::null_mut());
                Object::data(object).cast::<List>().write(List {
                    length: 0,
                    capacity: 0,
                    items,
                    storage,
                    words,
                    references,
                });
                (*object).set_destructor(destroy);
            }
        }
        object
    }

    /// # Safety
    /// `object` must be a list that nothing else uses while the result lives.
    pub unsafe fn of<'a>(object: *mut Object) -> &'a mut List {
        // SAFETY: the caller vouches for the object.
        unsafe { &mut *Object::data(object).cast() }
    }

    /// Dropped items are released, and new ones are unspecified but for their null references. False if there is no
    /// memory, which changes nothing.
    pub fn resize(&mut self, length: usize) -> bool {
        if length > self.capacity && !self.reserve(length.max(2 * self.capacity).max(LEAST_CAPACITY)) {
            return false;
        }
        let dropped = if self.references == 0 { 0..0 } else { length * self.words..self.length * self.words };
        for word in dropped.filter(|word| self.references >> (word % self.words) & 1 == 1) {
            // SAFETY: the word is within the old length, and the list owns the reference in it.
            unsafe { oxjit_release(self.items.add(word).replace(0) as *mut Object) };
        }
        self.length = length;
        true
    }

    fn reserve(&mut self, capacity: usize) -> bool {
        let bytes = capacity.checked_mul(8 * self.words).and_then(|bytes| i64::try_from(bytes).ok()).unwrap_or(-1);
        let mut storage = ptr::null_mut();
        // SAFETY: the slot is ours and empty. The new buffer is larger than the old, which the list owns.
        unsafe {
            if oxjit_allocate(&mut storage, bytes, (self.references != 0).into()).is_null() {
                return false;
            }
            let items = Object::data(storage).cast::<u64>();
            items.copy_from_nonoverlapping(self.items, self.length * self.words);
            oxjit_release(self.storage);
            (self.items, self.storage, self.capacity) = (items, storage, capacity);
        }
        true
    }
}

unsafe extern "C" fn destroy(object: *mut Object) {
    // SAFETY: only lists have this destructor, and nothing else refers to a dying one.
    unsafe {
        let list = List::of(object);
        list.resize(0);
        oxjit_release(list.storage);
    }
}

extern "C" fn oxjit_list_new(words: usize, references: u64) -> *mut Object {
    List::create(words, references)
}

/// # Safety
/// As for [`List::of`].
unsafe extern "C" fn oxjit_list_resize(list: *mut Object, length: i64) -> i64 {
    // SAFETY: the caller vouches for the list.
    usize::try_from(length).is_ok_and(|length| unsafe { List::of(list) }.resize(length)).into()
}
