//! Copies of contiguous bytes, to, from and on a device.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Device, Error, Memory, Result, Stream};

/// How many copies between the host and a device this process has made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub uploads: u64,
    pub downloads: u64,
}

#[derive(Default)]
pub(crate) struct Counters {
    uploads: AtomicU64,
    downloads: AtomicU64,
}

impl Device {
    pub fn traffic(self) -> Traffic {
        let Counters { uploads, downloads } = &self.0.counters;
        Traffic { uploads: uploads.load(Ordering::Relaxed), downloads: downloads.load(Ordering::Relaxed) }
    }
}

impl Stream {
    /// Queues a copy from the host. Pageable memory has been read when this returns; pinned memory has not.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done.
    pub unsafe fn upload(&self, to: u64, from: *const u8, size: usize) -> Result<()> {
        self.device().0.counters.uploads.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.transfer(to, from as u64, size, || self.upload_to_gpu(to, from, size)) }
    }

    /// Queues a copy to the host. The bytes are there after the next synchronisation.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done.
    pub unsafe fn download(&self, to: *mut u8, from: u64, size: usize) -> Result<()> {
        self.device().0.counters.downloads.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            self.transfer(to as u64, from, size, || call!(cuMemcpyDtoHAsync_v2(to.cast(), from, size, self.raw())))
        }
    }

    /// Queues a copy between device addresses.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done, and must not overlap.
    pub unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.transfer(to, from, size, || call!(cuMemcpyDtoDAsync_v2(to, from, size, self.raw()))) }
    }

    /// Queues the setting of every byte in a range.
    ///
    /// # Safety
    /// The range must be valid until that is done.
    pub unsafe fn memset(&self, to: u64, byte: u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe {
            match self.device().enter()? {
                _ if size == 0 => {}
                Some(_context) => call!(cuMemsetD8Async(to, byte, size, self.raw()))?,
                None => (to as *mut u8).write_bytes(byte, size),
            }
        }
        Ok(())
    }

    /// # Safety
    /// On the CPU, both ranges must be valid.
    unsafe fn transfer(&self, to: u64, from: u64, size: usize, on_gpu: impl FnOnce() -> Result<()>) -> Result<()> {
        match self.device().enter()? {
            _ if size == 0 => {}
            Some(_context) => on_gpu()?,
            // SAFETY: the caller vouches for the ranges.
            None => unsafe { (to as *mut u8).copy_from(from as *const u8, size) },
        }
        Ok(())
    }
}

impl Memory {
    /// The address of a range that `stream` is about to work on.
    fn range(&self, offset: usize, length: usize, stream: &Stream) -> Result<u64> {
        if offset.checked_add(length).is_none_or(|end| end > self.size()) {
            return Err(Error::OutOfRange { offset, length, size: self.size() });
        }
        self.use_on(stream)?;
        Ok(self.address() + offset as u64)
    }

    /// Queues a copy of pageable host memory into this.
    pub fn write(&self, offset: usize, bytes: &[u8], stream: &Stream) -> Result<()> {
        // SAFETY: the range is ours, and pageable memory is read before this returns.
        unsafe { stream.upload(self.range(offset, bytes.len(), stream)?, bytes.as_ptr(), bytes.len()) }
    }

    /// Copies from this to the host, synchronises the stream, and reports a failed check.
    pub fn read(&self, offset: usize, bytes: &mut [u8], stream: &Stream) -> Result<()> {
        // SAFETY: the range is ours, and the slice is borrowed until the copy is done.
        unsafe { stream.download(bytes.as_mut_ptr(), self.range(offset, bytes.len(), stream)?, bytes.len()) }?;
        stream.synchronize()
    }

    /// Queues the setting of every byte.
    pub fn fill(&self, byte: u8, stream: &Stream) -> Result<()> {
        // SAFETY: the range is ours, and is released after the stream's work.
        unsafe { stream.memset(self.range(0, self.size(), stream)?, byte, self.size()) }
    }

    /// Queues a copy of all of `source` to the start of this.
    pub fn copy_from(&self, source: &Memory, stream: &Stream) -> Result<()> {
        let size = source.size();
        let to = self.range(0, size, stream)?;
        let from = source.range(0, size, stream)?;
        // SAFETY: the ranges are separate allocations, and are released after the stream's work.
        if to == from { Ok(()) } else { unsafe { stream.copy(to, from, size) } }
    }
}
