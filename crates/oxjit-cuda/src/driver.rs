//! Loading the driver, and calling it without a panic.

use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result, Version};

/// The first version with stream-ordered allocation.
const OLDEST: Version = Version(11020);

static FORKED: AtomicBool = AtomicBool::new(false);

/// Calls a function of the loaded driver. cudarc panics on a missing symbol, so each call site looks for its own once.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static FOUND: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
        if *FOUND.get_or_init(|| $crate::driver::exports(stringify!($name))) {
            $crate::driver::outcome(stringify!($name), cudarc::driver::sys::$name($($argument),*))
        } else {
            Err($crate::Error::MissingFunction(stringify!($name)))
        }
    }};
}

pub(crate) fn exports(name: &str) -> bool {
    // SAFETY: every caller comes after `driver_version` has found the library, and the symbol is not used.
    unsafe { sys::culib().get::<*const ()>(name.as_bytes()).is_ok() }
}

#[inline]
pub(crate) fn outcome(call: &'static str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(call, result)) }
}

#[cold]
fn failure(call: &'static str, result: CUresult) -> Error {
    let text = |symbol, describe: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = null();
        // SAFETY: the symbol exists, and a call that succeeds leaves a pointer to a static string.
        unsafe {
            let known = exports(symbol) && describe(result, &mut text) == CUresult::CUDA_SUCCESS && !text.is_null();
            known.then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    };
    let code = result as u32;
    let name = text("cuGetErrorName", sys::cuGetErrorName).unwrap_or_else(|| format!("error {code}"));
    let cause = match text("cuGetErrorString", sys::cuGetErrorString) {
        Some(meaning) => format!("{meaning} ({name})"),
        None => name,
    };
    Error::Driver { call, code, cause }
}

/// The newest CUDA version that the installed driver supports.
pub fn driver_version() -> Result<Version> {
    static PRESENT: OnceLock<bool> = OnceLock::new();
    // SAFETY: loading the driver runs only its own initialisers.
    if !*PRESENT.get_or_init(|| unsafe { sys::is_culib_present() }) {
        return Err(Error::NoGpu("the NVIDIA driver (libcuda) was not found".into()));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(cuDriverGetVersion(&mut version)) }.map_err(|error| Error::NoGpu(error.to_string()))?;
    Ok(Version(version as u32))
}

/// Initialises the driver, and counts its devices.
pub(crate) fn initialise() -> Result<usize> {
    extern "C" fn forked() {
        FORKED.store(true, Ordering::Relaxed);
    }
    let found = driver_version()?;
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    match unsafe { call!(cuInit(0)).and_then(|()| call!(cuDeviceGetCount(&mut count))) } {
        Ok(()) => {}
        // This is what a child is told whose parent had initialised CUDA, through any library.
        Err(error) if error.is(CUresult::CUDA_ERROR_NOT_INITIALIZED) => return Err(Error::Forked),
        Err(error) => return Err(Error::NoGpu(error.to_string())),
    }
    if count == 0 {
        return Err(Error::NoGpu("the NVIDIA driver sees no device".into()));
    }
    if found < OLDEST {
        return Err(Error::DriverTooOld { found, needed: OLDEST });
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    Ok(count as usize)
}

#[inline]
pub(crate) fn ensure_not_forked() -> Result<()> {
    if FORKED.load(Ordering::Relaxed) { Err(Error::Forked) } else { Ok(()) }
}

/// One of the driver's opaque pointers.
pub(crate) struct Handle<T>(pub *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: the driver's objects may be used from any thread, and we never read through the pointer.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above; the driver does its own locking.
unsafe impl<T> Sync for Handle<T> {}
