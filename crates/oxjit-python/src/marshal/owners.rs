//! The owners of arrays whose memory is a Python object's.

use oxjit_runtime::{Object, oxjit_allocate, oxjit_release};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicU64, Ordering};

static CONSTANTS_MADE: AtomicU64 = AtomicU64::new(0);
static CONSTANTS_LIVE: AtomicU64 = AtomicU64::new(0);

/// How many owners of constant arrays there have been, and how many are left. They belong to code, not to its calls.
pub fn constant_owners() -> (u64, u64) {
    (CONSTANTS_MADE.load(Ordering::Relaxed), CONSTANTS_LIVE.load(Ordering::Relaxed))
}

/// The data of a counted owner.
struct Owned {
    object: Py<PyAny>,
    is_constant: bool,
}

/// One reference to an owner that keeps a Python object alive, for an array that may outlast the call.
pub struct CountedOwner(usize);

impl CountedOwner {
    pub fn new(object: Bound<'_, PyAny>, is_constant: bool) -> PyResult<CountedOwner> {
        let mut owner = null_mut();
        // SAFETY: the slot is ours and empty, and the new buffer has room.
        unsafe {
            if oxjit_allocate(&mut owner, size_of::<Owned>() as i64, 0).is_null() {
                return Err(PyMemoryError::new_err("out of memory for an array's owner"));
            }
            Object::data(owner).cast::<Owned>().write(Owned { object: object.unbind(), is_constant });
            (*owner).set_destructor(drop_python_object);
        }
        if is_constant {
            CONSTANTS_MADE.fetch_add(1, Ordering::Relaxed);
            CONSTANTS_LIVE.fetch_add(1, Ordering::Relaxed);
        }
        Ok(CountedOwner(owner.expose_provenance()))
    }

    pub fn address(&self) -> usize {
        self.0
    }
}

impl Drop for CountedOwner {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { oxjit_release(with_exposed_provenance_mut(self.0)) }
    }
}

/// Drops the Python object in the data of a counted owner. On a thread that is not attached, PyO3 does so later.
#[inline(never)]
unsafe extern "C" fn drop_python_object(object: *mut Object) {
    // SAFETY: only `CountedOwner::new` sets this destructor, having written such data.
    if unsafe { Object::data(object).cast::<Owned>().read() }.is_constant {
        CONSTANTS_LIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The Python object that an array's owner stands for, if it does.
///
/// # Safety
/// `owner` must be the owner word of a live array.
pub unsafe fn python_owner(py: Python<'_>, owner: usize) -> Option<Bound<'_, PyAny>> {
    let object = with_exposed_provenance_mut::<Object>(owner);
    // SAFETY: a borrowed owner is an argument or a snapshot, and both outlive the call. A counted one is alive.
    unsafe {
        if owner & 1 == 1 {
            return Some(Bound::from_borrowed_ptr(py, with_exposed_provenance_mut(owner - 1)));
        }
        (owner != 0 && (*object).has_destructor(drop_python_object))
            .then(|| (*Object::data(object).cast::<Owned>()).object.bind(py).clone())
    }
}
