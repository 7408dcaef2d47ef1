//! Memory that both the host and a device can reach.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUmemAttach_flags, CUresult};

use crate::memory::Block;
use crate::{Device, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostKind {
    /// Page-locked and mapped: copies overlap with other work, and kernels can reach it over the bus.
    Pinned,
    /// As `Pinned`, but faster for the device to read, and very slow for the host to.
    WriteCombined,
    /// The driver moves its pages to whichever side touches them.
    Managed,
}

enum Origin {
    Driver(HostKind),
    Registered,
    /// The device is the CPU. Registered memory has no block.
    Cpu(#[expect(dead_code, reason = "held to be dropped")] Option<Block>),
}

/// Uninitialised host memory with an address on a device. Dropping it waits for the device.
pub struct HostMemory {
    device: Device,
    pointer: usize,
    address: u64,
    origin: Origin,
}

impl HostMemory {
    pub fn new(device: Device, size: usize, kind: HostKind) -> Result<HostMemory> {
        // The driver refuses to allocate nothing.
        let size = size.max(1);
        let Some(_context) = device.enter()? else {
            let block = Block::new(size)?;
            let address = block.address();
            return Ok(HostMemory { device, pointer: address as usize, address, origin: Origin::Cpu(Some(block)) });
        };
        if kind == HostKind::Managed {
            let flags = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
            // SAFETY: the pointer is to a live value.
            let address = device.allocating(size, |to| unsafe { call!(cuMemAllocManaged(to, size, flags)) })?;
            return Ok(HostMemory { device, pointer: address as usize, address, origin: Origin::Driver(kind) });
        }
        let combined = if kind == HostKind::WriteCombined { sys::CU_MEMHOSTALLOC_WRITECOMBINED } else { 0 };
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP | combined;
        let mut pointer = null_mut();
        // SAFETY: the pointer is to a live value.
        locking(size, unsafe { call!(cuMemHostAlloc(&mut pointer, size, flags)) })?;
        HostMemory { device, pointer: pointer as usize, address: 0, origin: Origin::Driver(kind) }.mapped()
    }

    /// Page-locks and maps memory that the caller owns.
    ///
    /// # Safety
    /// The memory must outlive the result.
    pub unsafe fn register(device: Device, pointer: *mut u8, size: usize) -> Result<HostMemory> {
        let (Some(_context), 1..) = (device.enter()?, size) else {
            let address = pointer as u64;
            return Ok(HostMemory { device, pointer: pointer as usize, address, origin: Origin::Cpu(None) });
        };
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller vouches for the memory.
        locking(size, unsafe { call!(cuMemHostRegister_v2(pointer.cast(), size, flags)) })?;
        HostMemory { device, pointer: pointer as usize, address: 0, origin: Origin::Registered }.mapped()
    }

    fn mapped(mut self) -> Result<HostMemory> {
        let pointer = self.pointer().cast();
        // SAFETY: the memory is mapped, and the context is current.
        unsafe { call!(cuMemHostGetDevicePointer_v2(&mut self.address, pointer, 0)) }?;
        Ok(self)
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// Where the host finds it.
    pub fn pointer(&self) -> *mut u8 {
        self.pointer as *mut u8
    }

    /// Where the device finds it.
    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    fn release(&self) -> Result<()> {
        let Some(_context) = self.device.enter()? else { return Ok(()) };
        self.device.finish()?;
        // SAFETY: the memory is ours to release, and no work on it is left.
        unsafe {
            match self.origin {
                Origin::Driver(HostKind::Managed) => call!(cuMemFree_v2(self.address)),
                Origin::Driver(_) => call!(cuMemFreeHost(self.pointer().cast())),
                Origin::Registered => call!(cuMemHostUnregister(self.pointer().cast())),
                Origin::Cpu(_) => Ok(()),
            }
        }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // It fails after a fork or a crashed kernel, when nothing can be released.
        let _ = self.release();
    }
}

fn locking(size: usize, outcome: Result<()>) -> Result<()> {
    outcome.map_err(|e| if e.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY) { Error::OutOfHostMemory(size) } else { e })
}
