//! What exported code links with. `python/oxjit/exporting/core.h` declares it for C.
//!
//! Each crate of routines has a function of its own that finds them, so the linker drops those that are not used.

use oxjit_runtime::{Context, List, Object, Vectors};
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

type Entry = unsafe extern "C" fn(*mut Context, *const u64, *mut u64) -> u32;

/// Which of the levels of `HostTarget::levels` runs here. `OXJIT_CPU` can lower it.
#[unsafe(no_mangle)]
extern "C" fn oxjit_export_level() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        if !(has!("fma") && has!("bmi1") && has!("f16c") && has!("lzcnt") && has!("movbe")) {
            return 0;
        }
        if Vectors::allowed() == Vectors::Avx512 && !has!("avx512cd") {
            return 1;
        }
    }
    Vectors::allowed() as usize - Vectors::Baseline as usize
}

/// Reads the settings. If there is a `should_stop`, long loops call it now and then.
#[unsafe(no_mangle)]
extern "C" fn oxjit_export_start(should_stop: Option<extern "C" fn() -> bool>) {
    static SHOULD_STOP: OnceLock<extern "C" fn() -> bool> = OnceLock::new();
    let setting = |name| std::env::var(name).ok()?.trim().parse().ok();
    if let Some(count) = setting("OXJIT_NUM_THREADS").or_else(|| setting("NUMBA_NUM_THREADS")) {
        // Zero leaves the default.
        let _ = oxjit_runtime::set_max_threads(count);
    }
    if let Some(should_stop) = should_stop {
        SHOULD_STOP.get_or_init(|| should_stop);
        oxjit_runtime::set_interrupt_check(|| SHOULD_STOP.get().is_some_and(|should_stop| should_stop()));
    }
}

/// If the code fails, `failure` gets its site and then its values.
///
/// # Safety
/// The words must be those that the entry takes and gives.
#[unsafe(no_mangle)]
unsafe extern "C" fn oxjit_export_run(
    entry: Entry,
    args: *const u64,
    results: *mut u64,
    failure: &mut [u64; 33],
) -> bool {
    let mut context = Context::new();
    // SAFETY: the caller vouches for the words.
    let has_failed = unsafe { entry(&mut context, args, results) } != 0;
    oxjit_runtime::collect_cycles();
    if has_failed {
        failure[0] = context.site;
        failure[1..].copy_from_slice(&context.values);
    }
    !has_failed
}

/// # Safety
/// The owner must be alive, null or borrowed.
#[unsafe(no_mangle)]
unsafe extern "C" fn oxjit_export_retain(owner: *mut Object) {
    // SAFETY: the caller vouches for it.
    unsafe { oxjit_runtime::oxjit_retain(owner) }
}

/// # Safety
/// It must be a live list.
#[unsafe(no_mangle)]
unsafe extern "C" fn oxjit_export_length(list: *mut Object) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe { List::of(list) }.length
}

/// # Safety
/// It must be a live list that has this item.
#[unsafe(no_mangle)]
unsafe extern "C" fn oxjit_export_item(list: *mut Object, at: usize) -> *const u64 {
    // SAFETY: the caller vouches for it.
    unsafe { List::of(list) }.item(at).as_ptr()
}

/// # Safety
/// The caller must own a reference, unless the owner is null or borrowed.
#[unsafe(no_mangle)]
unsafe extern "C" fn oxjit_export_release(owner: *mut Object) {
    // SAFETY: the caller vouches for it.
    unsafe { oxjit_runtime::oxjit_release(owner) }
}

fn math_address(name: &str) -> Option<usize> {
    oxjit_math::symbol_address(name, oxjit_export_level() > 0 || cfg!(target_arch = "aarch64"))
}

macro_rules! finders {
    ($($finder:ident = $find:path),*) => {$(
        /// # Safety
        /// The name must be a C string.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $finder(name: *const c_char) -> usize {
            // SAFETY: the caller vouches for it.
            unsafe { CStr::from_ptr(name) }.to_str().ok().and_then($find).unwrap_or(0)
        }
    )*};
}

finders!(
    oxjit_export_runtime = oxjit_runtime::symbol_address,
    oxjit_export_linalg = oxjit_linalg::symbol_address,
    oxjit_export_random = oxjit_random::symbol_address,
    oxjit_export_sort = oxjit_sort::symbol_address,
    oxjit_export_math = math_address
);
