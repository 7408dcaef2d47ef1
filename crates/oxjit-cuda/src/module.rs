//! Loading PTX, and launching its kernels.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUjit_option, CUresult};
use smallvec::SmallVec;

use crate::driver::Handle;
use crate::{Device, Dim3, Error, Result, Stream, driver_version};

const LOG_BYTES: usize = 16 << 10;

/// PTX that the driver has compiled for one GPU. Clones are the same module.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    device: Device,
    raw: Handle<sys::CUmod_st>,
    log: String,
}

/// What the driver's compiler made of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub registers: u32,
    /// The largest block that the registers allow.
    pub max_threads_per_block: u32,
    /// Bytes in a block.
    pub static_shared: usize,
    /// Bytes in a thread.
    pub local: usize,
    pub constant: usize,
}

/// A kernel in a module, which it keeps loaded.
pub struct Function {
    module: Module,
    pub(crate) raw: Handle<sys::CUfunc_st>,
    resources: Resources,
    /// The outcome of asking for more shared memory than a kernel gets by default.
    opted_in: OnceLock<Result<()>>,
}

impl Module {
    pub fn load(device: Device, ptx: &str) -> Result<Module> {
        use CUjit_option::*;
        let _context = device.enter_gpu()?;
        let text = CString::new(ptx).map_err(|e| Error::InvalidPtx { cause: e.to_string(), log: String::new() })?;
        let mut errors = vec![0u8; LOG_BYTES + 1];
        let mut notes = vec![0u8; LOG_BYTES + 1];
        let mut options = [
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CU_JIT_INFO_LOG_BUFFER,
            CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
        ];
        let size = LOG_BYTES as *mut c_void;
        let mut values = [errors.as_mut_ptr().cast(), size, notes.as_mut_ptr().cast(), size];
        let mut raw = null_mut();
        // SAFETY: the text is terminated, and each log is followed by its size.
        let outcome = unsafe {
            call!(cuModuleLoadDataEx(&mut raw, text.as_ptr().cast(), 4, options.as_mut_ptr(), values.as_mut_ptr()))
        };
        let read = |log: &[u8]| CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy().into_owned();
        let log = read(&errors);
        match outcome {
            Ok(()) => Ok(Module(Arc::new(Loaded { device, raw: Handle(raw), log: read(&notes) }))),
            Err(error) if error.is(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION) => {
                Err(Error::PtxTooNew { found: driver_version()?, log })
            }
            Err(Error::Driver { cause, .. }) if !log.is_empty() => Err(Error::InvalidPtx { cause, log }),
            Err(error) => Err(error),
        }
    }

    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The warnings and notes of the driver's compiler.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// The address and the size of a `.global` or `.const` variable.
    pub fn global(&self, name: &str) -> Result<(u64, usize)> {
        let mut address = 0;
        let mut size = 0;
        // SAFETY: the module is loaded, and the pointers are to live values.
        self.find(name, |name| unsafe {
            call!(cuModuleGetGlobal_v2(&mut address, &mut size, self.0.raw.0, name.as_ptr()))
        })?;
        Ok((address, size))
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        let _context = self.device().enter_gpu()?;
        let mut raw = null_mut();
        // SAFETY: the module is loaded, and the pointer is to a live value.
        self.find(name, |name| unsafe { call!(cuModuleGetFunction(&mut raw, self.0.raw.0, name.as_ptr())) })?;
        let get = |which| {
            let mut value = 0;
            // SAFETY: the function was just found.
            unsafe { call!(cuFuncGetAttribute(&mut value, which, raw)) }.map(|()| value as u32)
        };
        let resources = Resources {
            registers: get(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            max_threads_per_block: get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared: get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            local: get(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
            constant: get(Attribute::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize,
        };
        Ok(Function { module: self.clone(), raw: Handle(raw), resources, opted_in: OnceLock::new() })
    }

    fn find(&self, name: &str, look_up: impl FnOnce(&CStr) -> Result<()>) -> Result<()> {
        let _context = self.device().enter_gpu()?;
        let missing = || Error::NotFound(name.into());
        look_up(&CString::new(name).map_err(|_| missing())?)
            .map_err(|error| if error.is(CUresult::CUDA_ERROR_NOT_FOUND) { missing() } else { error })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let (Ok(_context), Ok(())) = (self.device.enter_gpu(), self.device.finish()) {
            // SAFETY: no function of the module is left, and none is running.
            let _ = unsafe { call!(cuModuleUnload(self.raw.0)) };
        }
    }
}

impl Function {
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn resources(&self) -> Resources {
        self.resources
    }

    /// Queues the kernel. Each word is one 8-byte parameter.
    ///
    /// # Safety
    /// The words must be the parameters that the kernel declares, and the memory that it touches through them must
    /// be valid until it is done.
    pub unsafe fn launch(
        &self,
        grid: Dim3,
        block: Dim3,
        dynamic_shared: usize,
        stream: &Stream,
        words: &[u64],
    ) -> Result<()> {
        let device = self.module.device();
        stream.device().ensure_is(device, "the stream")?;
        let _context = device.enter_gpu()?;
        self.prepare(grid, block, dynamic_shared)?;
        let mut parameters: SmallVec<[*mut c_void; 64]> =
            words.iter().map(|word| (&raw const *word).cast_mut().cast()).collect();
        let [gx, gy, gz] = grid;
        let [bx, by, bz] = block;
        let shared = dynamic_shared as u32;
        let list = parameters.as_mut_ptr();
        // SAFETY: the caller vouches for the parameters, which the driver copies before it returns.
        unsafe { call!(cuLaunchKernel(self.raw.0, gx, gy, gz, bx, by, bz, shared, stream.raw(), list, null_mut())) }
            .map_err(|error| device.short_of_local_memory(error, self.resources.local))
    }

    pub(crate) fn prepare(&self, grid: Dim3, block: Dim3, dynamic_shared: usize) -> Result<()> {
        let Resources { registers, max_threads_per_block, static_shared, .. } = self.resources;
        let limits = self.module.device().limits();
        limits.check(grid, block, static_shared, dynamic_shared)?;
        let threads: u32 = block.iter().product();
        if threads > max_threads_per_block {
            return Err(Error::Launch(format!(
                "a block has {threads} threads, and with its launch bounds and {registers} registers in each thread, \
                 this kernel's limit is {max_threads_per_block} threads per block"
            )));
        }
        if static_shared + dynamic_shared <= limits.static_shared {
            return Ok(());
        }
        let which = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let most = limits.shared - static_shared;
        // SAFETY: the function's module is loaded, and its context is current.
        self.opted_in.get_or_init(|| unsafe { call!(cuFuncSetAttribute(self.raw.0, which, most as i32)) }).clone()
    }
}
