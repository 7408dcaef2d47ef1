//! Lists. Compiled code reads and writes the items and the length itself, and calls here to make room.

use crate::memory::is_counted;
use crate::{ArrayFields, Object, oxjit_allocate, oxjit_release, oxjit_retain};
use std::cell::Cell;
use std::ptr;

symbols!(
    oxjit_list_new,
    oxjit_object_new,
    oxjit_list_grow,
    oxjit_list_resize,
    oxjit_list_shift,
    oxjit_list_permute,
    oxjit_list_sort
);

const MIN_CAPACITY: usize = 8;

/// The data of a list object. Beyond the length, every word that is a reference is null.
#[repr(C)]
pub struct List {
    pub length: usize,
    pub capacity: usize,
    pub items: *mut u64,
    /// The object whose data `items` is.
    storage: *mut Object,
    /// The words in one item, and a bit for each that is a reference.
    pub words: usize,
    references: u64,
    /// What ties this list to the host's own while it stands for that, or zero.
    pub host: usize,
    /// For an instance of a class, its items, which lie right after this. Otherwise null.
    pub members: *mut u64,
}

impl List {
    /// A new, empty list object; null if there is no memory.
    pub fn create(words: usize, references: u64) -> *mut Object {
        Self::with_room(words, references, 0)
    }

    /// The same with zeroed room after it.
    fn with_room(words: usize, references: u64, bytes: usize) -> *mut Object {
        let mut object = ptr::null_mut();
        let empty = List {
            length: 0,
            capacity: 0,
            items: ptr::dangling_mut(),
            storage: ptr::null_mut(),
            words,
            references,
            host: 0,
            members: ptr::null_mut(),
        };
        // SAFETY: the slot is ours and empty, and a new buffer has room for a `List`.
        unsafe {
            if !oxjit_allocate(&mut object, (size_of::<List>() + bytes) as i64, (bytes > 0).into()).is_null() {
                Object::data(object).cast::<List>().write(empty);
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

    pub fn is_list(object: &Object) -> bool {
        object.has_destructor(destroy)
    }

    /// Dropped items are released, and new ones are unspecified but for their null references. False if there is no
    /// memory, which changes nothing.
    pub fn resize(&mut self, length: usize) -> bool {
        if length > self.capacity && !self.reserve(length.max(2 * self.capacity).max(MIN_CAPACITY)) {
            return false;
        }
        let dropped = if self.references == 0 { 0..0 } else { length..self.length };
        for item in dropped {
            let mut references = self.references;
            while references != 0 {
                let word = item * self.words + references.trailing_zeros() as usize;
                // SAFETY: the word is within the old length, and the list owns the reference in it.
                unsafe { oxjit_release(self.items.add(word).replace(0) as *mut Object) };
                references &= references - 1;
            }
        }
        self.length = length;
        true
    }

    /// The words of every item.
    pub fn all_words(&mut self) -> &mut [u64] {
        // SAFETY: the storage has room for this many.
        unsafe { std::slice::from_raw_parts_mut(self.items, self.length * self.words) }
    }

    pub fn item(&mut self, at: usize) -> &mut [u64] {
        let words = self.words;
        &mut self.all_words()[at * words..][..words]
    }

    /// Whether the word at this place among all the items' is a reference.
    pub fn is_reference(&self, word: usize) -> bool {
        self.references.checked_shr((word % self.words) as u32).is_some_and(|bits| bits & 1 == 1)
    }

    pub fn has_references(&self) -> bool {
        self.references != 0
    }

    /// The references among an item's words.
    pub fn references_in<'a>(&self, item: &'a [u64]) -> impl Iterator<Item = *mut Object> + use<'a> {
        let mask = self.references;
        let words = item.iter().enumerate().filter(move |word| mask >> word.0 & 1 == 1);
        words.map(|word| ptr::with_exposed_provenance_mut(*word.1 as usize))
    }

    /// The counted objects that its items refer to, once for each reference.
    pub(crate) fn children(&self) -> impl Iterator<Item = *mut Object> {
        let length = if self.has_references() { self.length } else { 0 };
        // SAFETY: the storage has room for this many.
        let words = unsafe { std::slice::from_raw_parts(self.items, length * self.words) };
        words
            .chunks_exact(self.words.max(1))
            .flat_map(|item| self.references_in(item))
            .filter(|&child| is_counted(child))
    }

    /// Replaces an item, adding a reference to what it refers to.
    ///
    /// # Safety
    /// The words must be those of an item, and its objects alive.
    pub unsafe fn set(&mut self, at: usize, item: &[u64]) {
        let old = if self.references == 0 { Vec::new() } else { self.item(at).to_vec() };
        self.item(at).copy_from_slice(item);
        // SAFETY: the caller vouches for the new objects, and the list owned the old.
        unsafe {
            self.references_in(item).for_each(|object| oxjit_retain(object));
            self.references_in(&old).for_each(|object| oxjit_release(object));
        }
    }

    /// Opens a gap of unset items at a position, or for a negative distance removes that many from there on. False if
    /// that is out of range or there is no memory, which changes nothing.
    pub fn shift(&mut self, at: usize, distance: isize) -> bool {
        let (length, words, count) = (self.length, self.words, distance.unsigned_abs());
        if at > length || (distance < 0 && count > length - at) || (distance > 0 && !self.resize(length + count)) {
            return false;
        }
        let moved = &mut self.all_words()[at * words..];
        if distance >= 0 {
            moved.rotate_right(count * words);
            return true;
        }
        moved.rotate_left(count * words);
        self.resize(length - count)
    }

    /// Puts the items in this order of their positions. False if there is no memory.
    fn permute(&mut self, order: impl Iterator<Item = usize>) -> bool {
        let (words, items, mut old) = (self.words, self.all_words(), Vec::new());
        if old.try_reserve_exact(items.len()).is_err() {
            return false;
        }
        old.extend_from_slice(items);
        match words {
            0 => {}
            1 => items.iter_mut().zip(order).for_each(|(item, from)| *item = old[from]),
            _ => items
                .chunks_mut(words)
                .zip(order)
                .for_each(|(item, from)| item.copy_from_slice(&old[from * words..][..words])),
        }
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

/// Lists can form a chain of any length, so beyond this depth their items wait for the outermost list to release them.
const DEEPEST_DESTRUCTION: usize = 64;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static WAITING: Cell<*mut Vec<*mut Object>> = const { Cell::new(ptr::null_mut()) };
}

unsafe extern "C" fn destroy(object: *mut Object) {
    // SAFETY: only lists have this destructor, and nothing else refers to a dying one. At any depth but the first,
    // `WAITING` is the outermost call's vector, which that call does not touch while a list is being released.
    unsafe {
        let release = |mut list: List| {
            list.resize(0);
            oxjit_release(list.storage);
        };
        let list = ptr::read(List::of(object));
        if list.references == 0 {
            return release(list);
        }
        let depth = DEPTH.replace(DEPTH.get() + 1);
        match depth {
            0 => {
                let mut waiting = Vec::new();
                WAITING.set(&raw mut waiting);
                release(list);
                while let Some(child) = (*WAITING.get()).pop() {
                    oxjit_release(child);
                }
            }
            // The list itself cannot wait: an instance's items lie in the memory that is about to be freed.
            DEEPEST_DESTRUCTION => {
                (*WAITING.get()).extend(list.children());
                oxjit_release(list.storage);
            }
            _ => release(list),
        }
        DEPTH.set(depth);
    }
}

extern "C" fn oxjit_list_new(words: usize, references: u64) -> *mut Object {
    List::create(words, references)
}

/// An instance of a class, in one block. Each row has room for a reference and for any other word.
pub extern "C" fn oxjit_object_new(rows: usize) -> *mut Object {
    let object = List::with_room(2, 1, rows * size_of::<[u64; 2]>());
    if !object.is_null() {
        // SAFETY: the list is new.
        let list = unsafe { List::of(object) };
        list.members = Object::data(object).wrapping_add(size_of::<List>()).cast();
        list.items = list.members;
        (list.length, list.capacity) = (rows, rows);
    }
    object
}

/// Makes a list at least this long.
///
/// # Safety
/// As for [`List::of`].
unsafe extern "C" fn oxjit_list_grow(list: *mut Object, length: i64) -> i64 {
    // SAFETY: the caller vouches for the list.
    let list = unsafe { List::of(list) };
    usize::try_from(length).is_ok_and(|length| list.resize(length.max(list.length))).into()
}

/// # Safety
/// As for [`List::of`].
unsafe extern "C" fn oxjit_list_resize(list: *mut Object, length: i64) -> i64 {
    // SAFETY: the caller vouches for the list.
    usize::try_from(length).is_ok_and(|length| unsafe { List::of(list) }.resize(length)).into()
}

/// # Safety
/// As for [`List::of`].
unsafe extern "C" fn oxjit_list_shift(list: *mut Object, at: usize, distance: isize) -> i64 {
    // SAFETY: the caller vouches for the list.
    unsafe { List::of(list) }.shift(at, distance).into()
}

/// # Safety
/// As for [`List::of`]. `order` must be a contiguous int64 array that has each of the list's positions once.
unsafe extern "C" fn oxjit_list_permute(list: *mut Object, order: *const ArrayFields) -> i64 {
    // SAFETY: the caller vouches for both.
    let (list, order) = unsafe { (List::of(list), ArrayFields::elements::<usize>(order)) };
    list.permute(order.iter().copied()).into()
}

/// Sorts stably by rank.
///
/// # Safety
/// As for [`List::of`]. `ranks` must be a contiguous int64 array as long as the list.
unsafe extern "C" fn oxjit_list_sort(list: *mut Object, ranks: *const ArrayFields) -> i64 {
    // SAFETY: the caller vouches for both.
    let (list, ranks) = unsafe { (List::of(list), ArrayFields::elements::<i64>(ranks)) };
    let mut ranked = Vec::new();
    if ranked.try_reserve_exact(ranks.len()).is_err() {
        return 0;
    }
    ranked.extend(ranks.iter().copied().zip(0..).map(|(rank, at): (i64, u64)| i128::from(rank) << 64 | i128::from(at)));
    ranked.sort_unstable();
    list.permute(ranked.into_iter().map(|pair| pair as usize)).into()
}
