//! The exported functions. Each trusts the pointers that it is given as far as the real driver would.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use crate::driver::{Driver, THREAD};
use crate::error::{Error, Status, describe, require};
use crate::memory::Kind;

/// Defines exported functions whose first parameter names the locked driver. They need `cuInit` unless marked `early`.
macro_rules! api {
    (early $($items:tt)*) => { api!(@define enter $($items)*); };
    (@define $enter:ident $(fn $name:ident($driver:pat $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> u32 {
            $crate::api::code($crate::api::$enter(|$driver| $body))
        }
    )*};
    ($($items:tt)*) => { api!(@define enter_initialised $($items)*); };
}

mod devices;
mod graphs;
mod kernels;
mod memory;
mod modules;
mod streams;

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);

fn enter<T>(call: impl FnOnce(&mut Driver) -> Status<T>) -> Status<T> {
    let locked = || {
        require(!THREAD.with_borrow(|thread| thread.in_host_function), Error::NotPermitted)?;
        call(DRIVER.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(Driver::new))
    };
    catch_unwind(AssertUnwindSafe(locked)).unwrap_or(Err(Error::Unknown))
}

fn enter_initialised<T>(call: impl FnOnce(&mut Driver) -> Status<T>) -> Status<T> {
    enter(|driver| if driver.initialised { call(driver) } else { Err(Error::NotInitialized) })
}

fn code(status: Status) -> u32 {
    status.err().map_or(0, |error| error as u32)
}

/// A pointer from the caller to one value or to an array.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Ptr<T>(*mut T);

impl<T: Copy> Ptr<T> {
    fn is_null(self) -> bool {
        self.0.is_null()
    }

    fn get(self, index: usize) -> Status<T> {
        require(!self.is_null(), Error::InvalidValue)?;
        // SAFETY: the API obliges the caller to pass a pointer to that many values.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    fn set_at(self, index: usize, value: T) -> Status {
        require(!self.is_null(), Error::InvalidValue)?;
        // SAFETY: the API obliges the caller to pass room for that many values.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    fn set(self, value: T) -> Status {
        self.set_at(0, value)
    }

    fn set_if_wanted(self, value: T) -> Status {
        if self.is_null() { Ok(()) } else { self.set(value) }
    }
}

impl Ptr<u8> {
    fn text(self) -> Status<String> {
        require(!self.is_null(), Error::InvalidValue)?;
        // SAFETY: the API obliges the caller to pass a terminated string.
        Ok(unsafe { CStr::from_ptr(self.0.cast()) }.to_string_lossy().into_owned())
    }

    /// Writes as much of `text` as fits, terminated, and returns its length.
    fn set_text(self, capacity: usize, text: &str) -> Status<usize> {
        let len = text.len().min(capacity.checked_sub(1).ok_or(Error::InvalidValue)?);
        text.bytes().take(len).chain([0]).enumerate().try_for_each(|(index, byte)| self.set_at(index, byte))?;
        Ok(len)
    }
}

api! { early
    fn cuInit(driver, flags: u32) {
        require(flags == 0, Error::InvalidValue)?;
        driver.initialised = !driver.devices.is_empty();
        require(driver.initialised, Error::NoDevice)
    }

    fn cuDriverGetVersion(driver, out: Ptr<u32>) { out.set(driver.settings.driver_version) }

    fn cuGetErrorName(_, error: u32, out: Ptr<*const c_char>) {
        out.set(std::ptr::null())?;
        out.set(describe(error).ok_or(Error::InvalidValue)?.0.as_ptr())
    }

    fn cuGetErrorString(_, error: u32, out: Ptr<*const c_char>) {
        out.set(std::ptr::null())?;
        out.set(describe(error).ok_or(Error::InvalidValue)?.1.as_ptr())
    }

    fn standinCounter(driver, name: Ptr<u8>, out: Ptr<u64>) {
        let requested = driver.memory.all_live().filter(|each| !matches!(each.kind, Kind::Global | Kind::Constant));
        out.set(match name.text()?.as_str() {
            "live_allocations" => requested.count() as u64,
            "live_bytes" => requested.map(|allocation| allocation.len).sum(),
            name => *driver.counters.get(name).ok_or(Error::NotFound)?,
        })
    }

    fn standinCountSectors(driver, on: u32) {
        driver.run_all();
        driver.counts_sectors = on != 0;
        Ok(())
    }

    fn standinLastFault(driver, out: Ptr<u8>, capacity: usize) { out.set_text(capacity, &driver.last_fault).map(drop) }
}
