//! A device, its properties and its context.

use std::ffi::CStr;
use std::fmt;
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUpointer_attribute};

use crate::copy::Counters;
use crate::driver::{self, Handle};
use crate::staging::Staging;
use crate::strided::Copiers;
use crate::waiting::waiting;
use crate::{Error, HostMemory, Limits, Result};

/// A GPU, or the CPU in the place of one.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static State);

pub(crate) struct State {
    /// `None` for the CPU.
    raw: Option<sys::CUdevice>,
    ordinal: usize,
    name: String,
    compute_capability: (u32, u32),
    multiprocessors: u32,
    threads_per_multiprocessor: u32,
    limits: Limits,
    pub has_pool: bool,
    context: OnceLock<Handle<sys::CUctx_st>>,
    pub fault: OnceLock<HostMemory>,
    pub copiers: Copiers,
    pub counters: Counters,
    pub staging: Staging,
}

/// While this lives, a GPU's primary context is current. The caller's comes back afterwards.
pub(crate) struct Entered {
    pushed: bool,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            let mut ours = null_mut();
            // SAFETY: this undoes our push, on the same thread.
            let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut ours)) };
        }
    }
}

impl State {
    fn of_cpu() -> State {
        State {
            raw: None,
            ordinal: 0,
            name: "CPU".into(),
            compute_capability: (7, 5),
            multiprocessors: std::thread::available_parallelism().map_or(1, |count| count.get() as u32),
            threads_per_multiprocessor: 1,
            limits: Limits::PORTABLE,
            has_pool: false,
            context: OnceLock::new(),
            fault: OnceLock::new(),
            copiers: Copiers::default(),
            counters: Counters::default(),
            staging: Staging::default(),
        }
    }
}

impl Device {
    pub fn cpu() -> Device {
        static CPU: LazyLock<State> = LazyLock::new(State::of_cpu);
        Device(&CPU)
    }

    /// Reads a GPU's properties. Its context is made on first use.
    pub(crate) fn open(ordinal: usize) -> Result<Device> {
        use Attribute::*;
        let mut raw = 0;
        let mut name = [0u8; 256];
        // SAFETY: the pointers are to live values, and the length leaves room for the terminator.
        unsafe {
            call!(cuDeviceGet(&mut raw, ordinal as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, raw))?;
        }
        let get = |which| attribute(raw, which).map(|value| value as u32);
        let limits = Limits {
            threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            block: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            grid: [
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            static_shared: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)? as usize,
            shared: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
        };
        Ok(Device(Box::leak(Box::new(State {
            raw: Some(raw),
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            compute_capability: (
                get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            limits,
            has_pool: get(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            ..State::of_cpu()
        }))))
    }

    #[inline]
    pub fn is_gpu(self) -> bool {
        self.0.raw.is_some()
    }

    pub fn ordinal(self) -> usize {
        self.0.ordinal
    }

    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Major and minor. The CPU reports 7.5, whose limits it keeps to.
    pub fn compute_capability(self) -> (u32, u32) {
        self.0.compute_capability
    }

    /// The GPU's multiprocessors, or the CPU's cores.
    pub fn multiprocessors(self) -> u32 {
        self.0.multiprocessors
    }

    /// How many threads it can hold at once. The driver reserves local memory for them all.
    pub fn resident_threads(self) -> u64 {
        u64::from(self.0.multiprocessors * self.0.threads_per_multiprocessor)
    }

    /// Gives every thread a stack of at least this many bytes, for kernels that recurse.
    pub fn reserve_stack(self, bytes: usize) -> Result<()> {
        let _context = self.enter_gpu()?;
        let mut reserved = 0;
        // SAFETY: the pointer is to a live value, and the context is current.
        unsafe {
            call!(cuCtxGetLimit(&mut reserved, sys::CUlimit::CU_LIMIT_STACK_SIZE))?;
            if reserved < bytes {
                let raised = call!(cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, bytes));
                return raised.map_err(|error| self.short_of_local_memory(error, bytes));
            }
        }
        Ok(())
    }

    /// Explains the driver's lack of memory for a stack or a frame of this size.
    pub(crate) fn short_of_local_memory(self, error: Error, bytes: usize) -> Error {
        match self.memory_info() {
            Ok((free, _)) if error.is(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Error::Launch(format!(
                "each thread has {bytes} bytes of local arrays and stack, which the driver reserves for all {} threads \
                 that {self} can hold, and only {free} bytes are free; pass in an array to work in instead",
                self.resident_threads()
            )),
            _ => error,
        }
    }

    pub fn limits(self) -> &'static Limits {
        &self.0.limits
    }

    /// The attribute that the driver's manual calls `CU_DEVICE_ATTRIBUTE_<name>`, or `None` for an unknown name.
    pub fn attribute(self, name: &str) -> Result<Option<i32>> {
        let raw = self.raw()?;
        let named = (1..=Attribute::CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES as u32)
            // SAFETY: the enumeration has every value in this range.
            .map(|number| unsafe { transmute::<u32, Attribute>(number) })
            .find(|which| format!("{which:?}").strip_prefix("CU_DEVICE_ATTRIBUTE_") == Some(name));
        named.map(|which| attribute(raw, which)).transpose()
    }

    pub fn uuid(self) -> Result<[u8; 16]> {
        let mut uuid = [0; 16];
        if let Some(raw) = self.0.raw {
            // SAFETY: the driver's type is 16 bytes with no alignment.
            unsafe { call!(cuDeviceGetUuid(uuid.as_mut_ptr().cast(), raw)) }?;
        }
        Ok(uuid)
    }

    /// The GPU whose memory holds an address, or `None` if the driver knows of none.
    pub fn holding(address: u64) -> Option<Device> {
        let gpus = Device::gpus().ok()?;
        let mut ordinal = -1i32;
        let which = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        driver::ensure_not_forked().ok()?;
        // SAFETY: this attribute is an integer, and the driver only looks the address up.
        unsafe { call!(cuPointerGetAttribute((&raw mut ordinal).cast(), which, address)) }.ok()?;
        gpus.get(usize::try_from(ordinal).ok()?).copied()
    }

    /// Waits for all work on the device, and reports a failed check.
    pub fn synchronize(self) -> Result<()> {
        self.finish()?;
        self.take_fault()
    }

    /// Waits for all work on the device, and leaves a failed check for the next synchronisation.
    pub(crate) fn finish(self) -> Result<()> {
        let Some(_context) = self.enter()? else { return Ok(()) };
        // SAFETY: the context is current.
        waiting(|| unsafe { call!(cuCtxSynchronize()) })
    }

    /// Tells an attached profiler to start or to stop recording.
    pub fn set_profiling(self, on: bool) -> Result<()> {
        let Some(_context) = self.enter()? else { return Ok(()) };
        // SAFETY: the context is current.
        unsafe { if on { call!(cuProfilerStart()) } else { call!(cuProfilerStop()) } }
    }

    /// Checks that `what`, which lives on this device, can take part in work on `user`.
    #[inline]
    pub fn ensure_is(self, user: Device, what: &'static str) -> Result<()> {
        if self == user {
            return Ok(());
        }
        Err(Error::WrongDevice { what, owner: self.to_string(), user: user.to_string() })
    }

    pub(crate) fn raw(self) -> Result<sys::CUdevice> {
        driver::ensure_not_forked()?;
        self.0.raw.ok_or_else(|| Error::NoGpu("this needs a GPU, and the device is the CPU".into()))
    }

    /// Runs `work` with the device's context current, as NVIDIA's libraries need it to be.
    pub fn with_context<T>(self, work: impl FnOnce() -> T) -> Result<T> {
        self.enter().map(|_context| work())
    }

    /// Makes the device ready for driver calls. The CPU takes none, and gives `None`.
    #[inline]
    pub(crate) fn enter(self) -> Result<Option<Entered>> {
        if self.is_gpu() { self.enter_gpu().map(Some) } else { Ok(None) }
    }

    #[inline]
    pub(crate) fn enter_gpu(self) -> Result<Entered> {
        let raw = self.raw()?;
        let Handle(context) = match self.0.context.get() {
            Some(context) => *context,
            None => self.retain_context(raw)?,
        };
        let mut current = null_mut();
        // SAFETY: the context is retained for the life of the process.
        unsafe {
            call!(cuCtxGetCurrent(&mut current))?;
            if current != context {
                call!(cuCtxPushCurrent_v2(context))?;
            }
        }
        Ok(Entered { pushed: current != context })
    }

    /// The primary context is the one that CuPy and PyTorch use, so their pointers and streams are valid in it.
    #[cold]
    fn retain_context(self, raw: sys::CUdevice) -> Result<Handle<sys::CUctx_st>> {
        let mut context = null_mut();
        // SAFETY: the pointer is to a live value.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, raw)) }?;
        if self.0.context.set(Handle(context)).is_ok() {
            self.size_pool()?;
        }
        Ok(Handle(context))
    }
}

fn attribute(device: sys::CUdevice, which: Attribute) -> Result<i32> {
    let mut value = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(cuDeviceGetAttribute(&mut value, which, device)) }?;
    Ok(value)
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Device) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.raw.hash(state);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_gpu() { write!(out, "GPU {} ({})", self.ordinal(), self.name()) } else { out.write_str("the CPU") }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
