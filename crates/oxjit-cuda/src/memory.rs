//! Device memory, from the driver's stream-ordered pool.

use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{self, CUmemPool_attribute, CUresult};

use crate::{Device, Error, Result, Stream};

/// The alignment of every allocation, as on a GPU.
const ALIGNMENT: usize = 256;

/// Between synchronisations, the pool keeps up to one part in this many of the device's memory for reuse.
const POOL_SHARE: usize = 4;

/// Uninitialised memory on a device.
///
/// It may be dropped while work on it is queued: it returns to the pool after that work. For this to hold, call
/// [`Memory::use_on`] before giving its address to a stream other than the one it was made on.
pub struct Memory {
    address: u64,
    size: usize,
    /// The stream that allocates and frees it.
    home: Stream,
    users: Mutex<Users>,
    /// On the CPU, the allocation that holds the aligned address.
    block: Option<Block>,
}

#[derive(Default)]
struct Users {
    streams: Vec<Stream>,
    /// Work went to a stream that we cannot hold on to.
    on_foreign_stream: bool,
    exported: bool,
}

/// Zeroed host memory. A large block costs nothing until it is touched.
pub(crate) struct Block(usize);

impl Block {
    pub fn new(size: usize) -> Result<Block> {
        let (free, total) = host_memory_info();
        // SAFETY: any size may be asked for.
        let start = if size <= total { unsafe { libc::calloc(1, size + ALIGNMENT) } } else { null_mut() };
        if start.is_null() {
            return Err(Error::OutOfMemory { device: Device::cpu().to_string(), requested: size, free, total });
        }
        Ok(Block(start as usize))
    }

    pub fn address(&self) -> u64 {
        self.0.next_multiple_of(ALIGNMENT) as u64
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: this came from `calloc`.
        unsafe { libc::free(self.0 as *mut _) };
    }
}

fn host_memory_info() -> (usize, usize) {
    // SAFETY: `sysconf` takes any name.
    let get = |name| unsafe { libc::sysconf(name) }.max(0) as usize;
    let total = get(libc::_SC_PHYS_PAGES) * get(libc::_SC_PAGESIZE);
    #[cfg(target_os = "linux")]
    let free = get(libc::_SC_AVPHYS_PAGES) * get(libc::_SC_PAGESIZE);
    #[cfg(not(target_os = "linux"))]
    let free = total;
    (free, total)
}

impl Memory {
    /// An empty allocation has the address 0.
    pub fn new(size: usize, stream: &Stream) -> Result<Memory> {
        let device = stream.device();
        let home = if stream.is_lasting() { stream.clone() } else { device.default_stream() };
        let mut memory = Memory { address: 0, size, home, users: Mutex::default(), block: None };
        if size == 0 {
            return Ok(memory);
        }
        if let Some(_context) = device.enter()? {
            memory.address = device.allocating(size, |address| {
                // SAFETY: the pointer is to a live value, and the stream is alive.
                unsafe {
                    if device.0.has_pool {
                        call!(cuMemAllocAsync(address, size, memory.home.raw()))
                    } else {
                        call!(cuMemAlloc_v2(address, size))
                    }
                }
            })?;
        } else {
            memory.address = memory.block.insert(Block::new(size)?).address();
        }
        memory.use_on(stream)?;
        Ok(memory)
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn device(&self) -> Device {
        self.home.device()
    }

    fn users(&self) -> MutexGuard<'_, Users> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Declares that `stream` is about to get work on this memory, so that it comes between allocation and release.
    #[inline]
    pub fn use_on(&self, stream: &Stream) -> Result<()> {
        if *stream == self.home { Ok(()) } else { self.add_user(stream) }
    }

    fn add_user(&self, stream: &Stream) -> Result<()> {
        self.device().ensure_is(stream.device(), "the memory")?;
        let mut users = self.users();
        if !self.device().is_gpu() || users.streams.contains(stream) {
            return Ok(());
        }
        stream.follow(&self.home)?;
        if stream.is_lasting() {
            users.streams.push(stream.clone());
        } else {
            // The legacy default stream comes after every thread's own.
            users.on_foreign_stream |= stream.handle() != Stream::PER_THREAD || self.home.handle() != 0;
        }
        Ok(())
    }

    /// Hands the memory to another library: `stream` waits for all the work on it so far, and since we will not see
    /// what the library queues, dropping the memory waits for the device.
    pub fn export_to(&self, stream: &Stream) -> Result<()> {
        let mut users = self.users();
        users.exported = true;
        if std::mem::take(&mut users.on_foreign_stream) {
            drop(users);
            return self.device().finish();
        }
        users.streams.iter().chain([&self.home]).try_for_each(|user| stream.follow(user))
    }

    fn release(&self) -> Result<()> {
        let device = self.device();
        let users = self.users();
        let Some(_context) = device.enter()? else { return Ok(()) };
        if users.on_foreign_stream || users.exported || !device.0.has_pool {
            device.finish()?;
        } else {
            users.streams.iter().try_for_each(|user| self.home.follow(user))?;
        }
        // SAFETY: the allocation is ours, and all work on it comes before this.
        unsafe {
            if device.0.has_pool {
                call!(cuMemFreeAsync(self.address, self.home.raw()))
            } else {
                call!(cuMemFree_v2(self.address))
            }
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.address != 0 {
            // It fails after a fork or a crashed kernel, and either has taken the memory already.
            let _ = self.release();
        }
    }
}

impl Device {
    /// The free and the total bytes of memory. What the pool keeps for reuse does not count as free.
    pub fn memory_info(self) -> Result<(usize, usize)> {
        let Some(_context) = self.enter()? else { return Ok(host_memory_info()) };
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the pointers are to live values.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
        Ok((free, total))
    }

    /// Waits for the device, and gives the pool's unused memory back to the driver.
    pub fn trim(self) -> Result<()> {
        self.finish()?;
        let (Some(_context), Some(pool)) = (self.enter()?, self.pool()?) else { return Ok(()) };
        // SAFETY: a device's default pool is never destroyed.
        unsafe { call!(cuMemPoolTrimTo(pool, 0)) }
    }

    /// Without a threshold, the driver empties the pool at each synchronisation.
    pub(crate) fn size_pool(self) -> Result<()> {
        let (Some(_context), Some(pool)) = (self.enter()?, self.pool()?) else { return Ok(()) };
        let mut threshold = (self.memory_info()?.1 / POOL_SHARE) as u64;
        let which = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: this attribute is a 64-bit integer.
        unsafe { call!(cuMemPoolSetAttribute(pool, which, (&raw mut threshold).cast())) }
    }

    fn pool(self) -> Result<Option<sys::CUmemoryPool>> {
        if !self.0.has_pool {
            return Ok(None);
        }
        let mut pool = null_mut();
        // SAFETY: the pointer is to a live value.
        unsafe { call!(cuDeviceGetDefaultMemPool(&mut pool, self.raw()?)) }?;
        Ok(Some(pool))
    }

    /// Runs an allocation, and once more after emptying the pool if memory is short.
    pub(crate) fn allocating(self, size: usize, allocate: impl Fn(&mut u64) -> Result<()>) -> Result<u64> {
        let short =
            |outcome: &Result<()>| matches!(outcome, Err(error) if error.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
        let mut address = 0;
        let mut outcome = allocate(&mut address);
        if short(&outcome) {
            self.trim()?;
            outcome = allocate(&mut address);
        }
        if short(&outcome) {
            let (free, total) = self.memory_info()?;
            return Err(Error::OutOfMemory { device: self.to_string(), requested: size, free, total });
        }
        outcome.map(|()| address)
    }
}
