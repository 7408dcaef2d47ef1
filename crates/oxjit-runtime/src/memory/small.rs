//! Small blocks: `malloc`, behind a bounded cache on each thread.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::Object;

pub(super) const LARGEST: usize = 256 << 10;
const CACHED_BYTES: usize = 2 << 20;
const CACHED_PER_CLASS: usize = 16;
const CLASSES: usize = size_class(LARGEST).0 + 1;

/// The class of a size and that class's capacity: steps of 64 bytes up to 512, then four steps to each doubling.
const fn size_class(bytes: usize) -> (usize, usize) {
    let last = bytes.saturating_sub(1);
    let step = (last | 256).ilog2() as usize - 2;
    ((step - 6) * 4 + (last >> step), ((last >> step) + 1) << step)
}

struct FreeList {
    first: Cell<*mut Object>,
    length: Cell<usize>,
}

struct Cache {
    lists: [FreeList; CLASSES],
    bytes: Cell<usize>,
}

thread_local! {
    static CACHE: Cache = const {
        Cache {
            lists: [const { FreeList { first: Cell::new(ptr::null_mut()), length: Cell::new(0) } }; CLASSES],
            bytes: Cell::new(0),
        }
    };
}

impl Cache {
    /// Returns the base of a cached block.
    fn take(&self, class: usize) -> Option<*mut u8> {
        let list = &self.lists[class];
        // SAFETY: the cache owns the blocks on its lists.
        let block = unsafe { list.first.get().as_ref() }?;
        list.first.set(block.next_free);
        list.length.set(list.length.get() - 1);
        self.bytes.set(self.bytes.get() - block.capacity);
        Some(block.base)
    }

    /// Takes over a dead object's block, unless its list is full.
    fn keep(&self, mut object: NonNull<Object>) -> bool {
        // SAFETY: `free` owns the object.
        let block = unsafe { object.as_mut() };
        let list = &self.lists[size_class(block.capacity).0];
        if list.length.get() == CACHED_PER_CLASS {
            return false;
        }
        if self.bytes.get() + block.capacity > CACHED_BYTES {
            // Starting afresh stops sizes that are no longer used from shutting out those that are.
            self.clear();
        }
        self.bytes.set(self.bytes.get() + block.capacity);
        list.length.set(list.length.get() + 1);
        block.next_free = list.first.replace(object.as_ptr());
        true
    }

    #[cold]
    fn clear(&self) {
        for class in 0..CLASSES {
            while let Some(base) = self.take(class) {
                // SAFETY: the block came from `malloc`, and has just left the cache.
                unsafe { libc::free(base.cast()) };
            }
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.clear();
    }
}

pub(super) fn allocate(bytes: usize, zeroed: bool) -> Option<NonNull<Object>> {
    let (class, capacity) = size_class(bytes);
    let cached = CACHE.try_with(|cache| cache.take(class)).ok().flatten();
    // SAFETY: a block has room to align the header, for the header and for its class's capacity.
    unsafe {
        let base = cached.unwrap_or_else(|| libc::malloc(align_of::<Object>() + Object::DATA_OFFSET + capacity).cast());
        if base.is_null() {
            return None;
        }
        let object = Object::place(base, base.map_addr(|at| at.next_multiple_of(align_of::<Object>())), capacity);
        if zeroed {
            Object::data(object.as_ptr()).write_bytes(0, bytes);
        }
        Some(object)
    }
}

/// # Safety
/// The object must come from [`allocate`], and nothing else may refer to it.
pub(super) unsafe fn free(object: NonNull<Object>) {
    if CACHE.try_with(|cache| cache.keep(object)) != Ok(true) {
        // SAFETY: the block came from `malloc`.
        unsafe { libc::free(object.as_ref().base.cast()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_capacity_that_wastes_little() {
        let mut capacities = [None; CLASSES];
        for bytes in 0..=LARGEST {
            let (class, capacity) = size_class(bytes);
            assert!((bytes..=bytes + bytes / 4 + 64).contains(&capacity), "{bytes}");
            assert_eq!(*capacities[class].get_or_insert(capacity), capacity);
            assert_eq!(size_class(capacity).0, class);
        }
    }

    #[test]
    fn the_cache_is_bounded() {
        let objects: Vec<_> = (0..400).map(|index| allocate(index * 640, false).unwrap()).collect();
        for object in objects {
            // SAFETY: the test holds the only reference.
            unsafe { free(object) };
            CACHE.with(|cache| assert!((1..=CACHED_BYTES).contains(&cache.bytes.get())));
        }
    }
}
