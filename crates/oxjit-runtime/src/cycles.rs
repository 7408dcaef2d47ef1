//! Frees the instances that only refer to each other, as those of a doubly linked list do.
//!
//! Each thread holds a reference to every instance that it has made of a class that can form a cycle. A collection
//! subtracts the references that these, and the lists that they reach, hold to each other. Whatever has a reference
//! left is in use, as is all that it reaches. The rest is emptied.

use crate::{List, Object, oxjit_release, oxjit_retain};
use std::cell::{Cell, RefCell};

symbols!(oxjit_track);

/// Fewer would be collected too often, and many more would leave the cache.
const MIN_TRACKED: usize = 4096;

thread_local! {
    static TRACKED: RefCell<Vec<*mut Object>> = const { RefCell::new(Vec::new()) };
    static IS_IN_JOB: Cell<bool> = const { Cell::new(false) };
    static LIMIT: Cell<usize> = const { Cell::new(MIN_TRACKED) };
}

/// # Safety
/// As for [`track`].
unsafe extern "C" fn oxjit_track(object: *mut Object) {
    // SAFETY: the caller vouches for the object.
    unsafe { track(object) };
    if TRACKED.with_borrow(Vec::len) >= LIMIT.get() {
        collect_cycles();
    }
}

/// Nothing is tracked in a loop on threads, where others may be changing what an instance reaches.
///
/// # Safety
/// The object must be the storage of an instance, which only this thread and its jobs use.
pub unsafe fn track(object: *mut Object) {
    if crate::thread_id() == 0 && !IS_IN_JOB.get() {
        // SAFETY: the caller vouches for the object.
        unsafe { oxjit_retain(object) };
        TRACKED.with_borrow_mut(|tracked| tracked.push(object));
    }
}

/// Runs this thread's part of a loop on threads.
pub(crate) fn in_job<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_IN_JOB.replace(true);
    let result = work();
    IS_IN_JOB.set(outer);
    result
}

/// Runs code without the host's lock. It leaves alone what was tracked before, which other threads may now use.
pub fn with_own_cycles<T>(work: impl FnOnce() -> T) -> T {
    let earlier = TRACKED.take();
    let result = work();
    TRACKED.with_borrow_mut(|tracked| tracked.extend(earlier));
    result
}

/// Lets go of those that nothing else holds. In a tree that is all of them, at little cost.
fn release_unshared(tracked: &mut Vec<*mut Object>) {
    // A parent is made either before its children or after them.
    for _ in 0..2 {
        tracked.reverse();
        // SAFETY: we hold a reference to each.
        unsafe {
            let unshared = tracked.extract_if(.., |&mut object| (*object).reference_count() == 1);
            unshared.for_each(|object| oxjit_release(object));
        }
    }
}

/// The lists that a list refers to, once for each reference.
///
/// # Safety
/// The object must be a live list.
unsafe fn each_child(object: *mut Object, mut visit: impl FnMut(*mut Object)) {
    // SAFETY: the caller vouches for the list, which keeps its items alive.
    unsafe {
        let list = List::of(object);
        for at in 0..if list.has_references() { list.length } else { 0 } {
            let item = std::slice::from_raw_parts(list.items.add(at * list.words), list.words);
            let is_list = |child: &*mut Object| !child.is_null() && child.addr() & 1 == 0 && List::is_list(&**child);
            list.references_in(item).filter(is_list).for_each(&mut visit);
        }
    }
}

pub fn collect_cycles() {
    if IS_IN_JOB.get() {
        return;
    }
    let mut tracked = TRACKED.take();
    release_unshared(&mut tracked);
    let mut places: rustc_hash::FxHashMap<_, _> = tracked.iter().copied().zip(0..).collect();
    let mut found = tracked.clone();
    // SAFETY: every list that is found is kept alive by a tracked one, to which we hold a reference.
    unsafe {
        let mut outside: Vec<_> = tracked.iter().map(|&object| (*object).reference_count() - 1).collect();
        let mut next = 0;
        while let Some(&object) = found.get(next) {
            each_child(object, |child| {
                let at = *places.entry(child).or_insert_with(|| {
                    found.push(child);
                    outside.push((*child).reference_count());
                    found.len() - 1
                });
                outside[at] -= 1;
            });
            next += 1;
        }
        let mut is_live: Vec<_> = outside.iter().map(|&count| count > 0).collect();
        let mut pending: Vec<_> = (0..found.len()).filter(|&at| is_live[at]).collect();
        while let Some(at) = pending.pop() {
            each_child(found[at], |child| {
                if !std::mem::replace(&mut is_live[places[&child]], true) {
                    pending.push(places[&child]);
                }
            });
        }
        let dead = || tracked.iter().zip(&is_live).filter(|pair| !pair.1).map(|pair| *pair.0);
        dead().for_each(|object| _ = List::of(object).resize(0));
        dead().for_each(|object| oxjit_release(object));
        let live = tracked.iter().zip(&is_live).filter(|pair| *pair.1).map(|pair| *pair.0);
        TRACKED.with_borrow_mut(|tracked| tracked.extend(live));
        LIMIT.set(MIN_TRACKED.max(3 * is_live.iter().filter(|&&is_live| is_live).count()));
    }
}
