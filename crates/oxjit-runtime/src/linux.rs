//! What the runtime needs of Linux beyond POSIX.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;

/// The lowest address and the size of the calling thread's stack.
pub fn stack_bounds() -> Option<(usize, usize)> {
    let mut attributes = MaybeUninit::uninit();
    let (mut bottom, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: `attributes` is read and destroyed only after `pthread_getattr_np` has initialised it.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (status == 0).then_some((bottom as usize, size))
    }
}

pub fn is_main_thread() -> bool {
    // SAFETY: these only return numbers.
    unsafe { libc::gettid() == libc::getpid() }
}

/// Names the calling thread for debuggers and profilers. A name of over 15 bytes is ignored.
pub fn name_thread(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
}

/// Gives the pages back to the system, after which they read as zero. False if that was refused.
///
/// # Safety
/// The range must be whole pages of a private anonymous mapping, whose contents the caller may overwrite.
pub unsafe fn discard_pages(start: *mut u8, length: usize) -> bool {
    // SAFETY: the caller vouches for the range.
    unsafe { libc::madvise(start.cast(), length, libc::MADV_DONTNEED) == 0 }
}

pub fn page_size() -> usize {
    // SAFETY: this only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Sets the low bit of a flag for each page from `start` on that is in memory, or of every flag if that is not known.
pub fn find_resident_pages(start: *mut u8, flags: &mut [u8]) {
    // SAFETY: there is a flag for each page, and a range that is not mapped is only an error.
    if unsafe { libc::mincore(start.cast(), flags.len() * page_size(), flags.as_mut_ptr()) } != 0 {
        flags.fill(1);
    }
}

pub fn prefer_huge_pages(start: *mut c_void, length: usize) {
    // SAFETY: this advice changes no contents, and a range that is not mapped is only an error.
    unsafe { libc::madvise(start, length, libc::MADV_HUGEPAGE) };
}
