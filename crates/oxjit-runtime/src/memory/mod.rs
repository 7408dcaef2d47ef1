//! Reference-counted objects, and the slots through which a compiled function owns them.
//!
//! An object pointer that is null or has its low bit set (an object borrowed from the host) is not counted.

mod clearing;
mod large;
mod small;
mod statistics;
mod weak;

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering, fence};

pub use statistics::{Statistics, statistics};
pub(crate) use weak::Weak;

symbols!(
    oxjit_allocate,
    oxjit_hold,
    oxjit_replace,
    oxjit_adopt,
    oxjit_release_slots,
    oxjit_release_large,
    oxjit_retain,
    oxjit_release
);

/// Releases whatever an object's data refers to, just before its memory is freed.
pub type Destructor = unsafe extern "C" fn(*mut Object);

/// The header of a reference-counted object. Its data follows at [`Object::DATA_OFFSET`].
#[repr(C, align(64))]
pub struct Object {
    count: AtomicUsize,
    capacity: usize,
    destructor: Option<Destructor>,
    /// Where the memory that holds this object begins.
    base: *mut u8,
    /// Links the free blocks of one size.
    next_free: *mut Object,
    /// Whether it has a [`Weak`] reference, and that one's place among others.
    weak: AtomicU8,
    place: AtomicUsize,
}

const _: () = assert!(size_of::<Object>() == Object::DATA_OFFSET);

impl Object {
    pub const DATA_OFFSET: usize = 64;

    /// The object's data, which is aligned to 64 bytes.
    pub fn data(object: *mut Object) -> *mut u8 {
        object.cast::<u8>().wrapping_add(Self::DATA_OFFSET)
    }

    /// How many bytes of data the object has room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn reference_count(&self) -> usize {
        self.count.load(Ordering::Acquire)
    }

    pub fn has_destructor(&self, destructor: Destructor) -> bool {
        self.destructor.is_some_and(|own| ptr::fn_addr_eq(own, destructor))
    }

    pub fn set_destructor(&mut self, destructor: Destructor) {
        self.destructor = Some(destructor);
    }

    /// A new object that drops the value when it is freed. If there is no memory, the value is dropped at once and the
    /// result is null.
    pub fn holding<T>(value: T) -> *mut Object {
        unsafe extern "C" fn drop_held<T>(object: *mut Object) {
            // SAFETY: `holding` wrote the value.
            unsafe { Object::data(object).cast::<T>().drop_in_place() }
        }
        const { assert!(align_of::<T>() <= align_of::<Object>()) };
        let mut object = ptr::null_mut();
        // SAFETY: the slot is empty, and a new object has room for the value.
        unsafe {
            if !oxjit_allocate(&mut object, size_of::<T>() as i64, 0).is_null() {
                Object::data(object).cast::<T>().write(value);
                (*object).set_destructor(drop_held::<T>);
            }
        }
        object
    }

    /// # Safety
    /// `object` must be what [`Object::holding`] gave for a `T`, and nothing else may use it while the result lives.
    pub unsafe fn held<'a, T>(object: *mut Object) -> Option<&'a mut T> {
        // SAFETY: the caller vouches for the object.
        (!object.is_null()).then(|| unsafe { &mut *Object::data(object).cast() })
    }

    /// Drops what an object holds, ahead of its memory.
    ///
    /// # Safety
    /// The object must be alive, and its data must not be used again.
    pub unsafe fn empty(object: *mut Object) {
        // SAFETY: the caller vouches for the object, and the destructor runs only once.
        unsafe { (*object).destructor.take().into_iter().for_each(|destructor| destructor(object)) }
    }

    /// Writes a header with one reference at `address`.
    ///
    /// # Safety
    /// `address` must be aligned to 64 bytes, with room for the header and `capacity` bytes.
    unsafe fn place(base: *mut u8, address: *mut u8, capacity: usize) -> NonNull<Object> {
        let (count, weak, place) = (1.into(), 0.into(), 0.into());
        let header = Object { count, capacity, destructor: None, base, next_free: ptr::null_mut(), weak, place };
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let object = NonNull::new_unchecked(address.cast::<Object>());
            object.write(header);
            object
        }
    }

    /// Whether a buffer of `bytes` may take this one's place without pinning much more memory than it needs.
    fn is_reusable_for(&self, bytes: usize) -> bool {
        bytes <= self.capacity
            && self.capacity / 4 <= bytes + 1024
            && self.destructor.is_none()
            && self.reference_count() == 1
    }
}

pub(crate) fn is_counted(object: *mut Object) -> bool {
    !object.is_null() && object.addr() & 1 == 0
}

/// Puts a buffer of `bytes` in `slot`, dropping what was there, and returns it. The slot's own buffer is reused when
/// it fits and nobody else holds it. If the size is negative or cannot be had, the slot and the result are null.
///
/// # Safety
/// `slot` must own one reference to what it holds.
pub unsafe extern "C" fn oxjit_allocate(slot: *mut *mut Object, bytes: i64, zeroed: u32) -> *mut Object {
    // SAFETY: the slot keeps its object alive, and a reusable buffer has room for `bytes`. A negative size converts
    // to one that no buffer has room for.
    unsafe {
        let current = *slot;
        if !(is_counted(current) && (*current).is_reusable_for(bytes as usize)) {
            return replace(slot, bytes, zeroed != 0);
        }
        if zeroed != 0 {
            clearing::clear(Object::data(current), bytes as usize);
        }
        current
    }
}

/// # Safety
/// As for [`oxjit_allocate`].
#[inline(never)]
unsafe extern "C" fn replace(slot: *mut *mut Object, bytes: i64, zeroed: bool) -> *mut Object {
    // SAFETY: the slot owns this reference. Dropping it first lets the new buffer take its memory.
    unsafe { oxjit_release(slot.replace(ptr::null_mut())) };
    let object = match usize::try_from(bytes) {
        Ok(bytes @ ..=small::LARGEST) => small::allocate(bytes, zeroed),
        Ok(bytes) => large::allocate(bytes, zeroed),
        Err(_) => None,
    };
    let Some(object) = object else { return ptr::null_mut() };
    statistics::count_allocation();
    // SAFETY: the caller lends us the slot.
    unsafe { slot.write(object.as_ptr()) };
    object.as_ptr()
}

/// Makes each slot hold the matching object. Every object is retained before any is released, so the slots may
/// exchange their contents.
///
/// # Safety
/// Both arrays must have `count` elements and must not overlap. Each slot must own one reference to what it holds,
/// and each object must be alive.
pub unsafe extern "C" fn oxjit_hold(slots: *mut *mut Object, objects: *const *mut Object, count: usize) {
    // SAFETY: the caller vouches for the arrays and their contents.
    unsafe {
        for index in 0..count {
            if *slots.add(index) != *objects.add(index) {
                oxjit_retain(*objects.add(index));
            }
        }
        for index in 0..count {
            if *slots.add(index) != *objects.add(index) {
                oxjit_release(slots.add(index).replace(*objects.add(index)));
            }
        }
    }
}

/// [`oxjit_hold`] for one slot.
///
/// # Safety
/// The slot must own one reference to what it holds, and the object must be alive.
pub unsafe extern "C" fn oxjit_replace(slot: *mut *mut Object, object: *mut Object) {
    // SAFETY: the caller vouches for both.
    unsafe { oxjit_hold(slot, &object, 1) }
}

/// Moves the caller's reference into a slot, and releases what was there.
///
/// # Safety
/// The slot must own one reference to what it holds, and the caller one to the object.
unsafe extern "C" fn oxjit_adopt(slot: *mut *mut Object, object: *mut Object) {
    // SAFETY: the caller vouches for both.
    unsafe { oxjit_release(slot.replace(object)) }
}

/// Releases what the slots hold, and leaves them null.
///
/// # Safety
/// Each of the `count` slots must own one reference to what it holds.
pub unsafe extern "C" fn oxjit_release_slots(slots: *mut *mut Object, count: usize) {
    for index in 0..count {
        // SAFETY: the slot owns this reference.
        unsafe { oxjit_release(slots.add(index).replace(ptr::null_mut())) };
    }
}

/// As [`oxjit_release_slots`], but leaves the small buffers that their slots could reuse.
///
/// # Safety
/// As for [`oxjit_release_slots`].
unsafe extern "C" fn oxjit_release_large(slots: *mut *mut Object, count: usize) {
    for index in 0..count {
        // SAFETY: the caller vouches for the slots.
        unsafe {
            let object = *slots.add(index);
            if is_counted(object)
                && ((*object).capacity >= oxjit_abi::LARGE_BUFFER as usize || (*object).destructor.is_some())
            {
                oxjit_release(slots.add(index).replace(ptr::null_mut()));
            }
        }
    }
}

/// Adds a reference.
///
/// # Safety
/// A counted object must be alive.
#[inline]
pub unsafe extern "C" fn oxjit_retain(object: *mut Object) {
    if is_counted(object) {
        // SAFETY: the object is alive.
        unsafe { (*object).count.fetch_add(1, Ordering::Relaxed) };
    }
}

/// Drops a reference, and frees the object with its last.
///
/// # Safety
/// The caller must own the reference.
#[inline]
pub unsafe extern "C" fn oxjit_release(object: *mut Object) {
    if !is_counted(object) {
        return;
    }
    // SAFETY: our reference keeps the object alive, and nobody else can reach it once that is the last.
    unsafe {
        if (*object).reference_count() == 1 || (*object).count.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            destroy(NonNull::new_unchecked(object));
        }
    }
}

/// # Safety
/// Nothing else may refer to the object.
unsafe fn destroy(object: NonNull<Object>) {
    statistics::count_free();
    // SAFETY: the object is ours alone.
    unsafe {
        if let Some(destructor) = object.as_ref().destructor {
            object.as_ref().count.store(0, Ordering::Relaxed);
            destructor(object.as_ptr());
        }
        if !object.as_ref().bequeath() {
            free(object);
        }
    }
}

/// # Safety
/// The object must have been destroyed, and nothing else may refer to it.
unsafe fn free(object: NonNull<Object>) {
    // SAFETY: its capacity tells which allocator made it.
    unsafe { if object.as_ref().capacity <= small::LARGEST { small::free(object) } else { large::free(object) } }
}
