//! Checked access to the state spaces.

use crate::error::{Error, Outcome, fault};
use crate::memory::{DEVICE_BASE, Kind, Memory, POISON};
use crate::order::{Footprint, Stamp, Use};
use crate::ptx::{Address, LOCAL_WINDOW, PARAM_WINDOW, SHARED_SHIFT, SHARED_WINDOW, Space};

/// The local address of a thread's first frame.
pub const LOCAL_START: usize = 1 << 16;

/// Memory that knows which of its bytes have been written.
#[derive(Default)]
pub struct Tracked {
    pub start: usize,
    pub bytes: Vec<u8>,
    pub written: Vec<bool>,
}

impl Tracked {
    pub fn resize(&mut self, len: usize) {
        self.bytes.resize(len, POISON);
        self.written.resize(len, false);
    }

    #[inline]
    fn access(&mut self, address: u64, size: usize, space: Space, reads: bool, writes: bool) -> Outcome<&mut [u8]> {
        let offset = (address as usize).wrapping_sub(self.start);
        let range = offset..offset.wrapping_add(size);
        let Some(written) = self.written.get_mut(range.clone()) else {
            return out_of_range(space, offset as u64, size, self.bytes.len() as u64);
        };
        if reads && space != Space::Argument && !written.iter().all(|&written| written) {
            return uninitialised(space, offset);
        }
        if writes {
            written.fill(true);
        }
        Ok(&mut self.bytes[range])
    }
}

#[cold]
fn out_of_range<T>(space: Space, offset: u64, size: usize, len: u64) -> Outcome<T> {
    let space = format!("{space:?}").to_lowercase();
    fault(
        Error::IllegalAddress,
        format!("out-of-range {space} access: {size} bytes at offset {} of {len}", offset as i64),
    )
}

#[cold]
fn uninitialised<T>(space: Space, offset: usize) -> Outcome<T> {
    fault(Error::LaunchFailed, format!("read of uninitialised {space:?} memory at offset {offset}").to_lowercase())
}

/// An allocation that the launch has touched.
struct Region {
    base: u64,
    len: u64,
    data: *mut u8,
    constant: bool,
    /// One for each kind of `Use`.
    touched: [Footprint; 4],
}

pub struct Global<'a> {
    memory: &'a mut Memory,
    devices: Vec<usize>,
    regions: Vec<Region>,
    parameters: Vec<u8>,
}

impl<'a> Global<'a> {
    pub fn new(memory: &'a mut Memory, devices: Vec<usize>, parameters: &[u8]) -> Self {
        Global { memory, devices, regions: Vec::new(), parameters: parameters.to_vec() }
    }

    #[cold]
    fn open(&mut self, address: u64, size: usize) -> Outcome<usize> {
        let illegal = |text: &str| fault(Error::IllegalAddress, format!("{text} ({address:#x})"));
        let Some(found) = self.memory.find(address) else {
            const NEAR: u64 = 1 << 20;
            let near = self.memory.allocations.values().find(|each| {
                each.kind.is_device() && (each.base - NEAR..each.base + each.len + NEAR).contains(&address)
            });
            return match near {
                Some(near) => out_of_range(Space::Global, address.wrapping_sub(near.base), size, near.len),
                None if address < NEAR => illegal("access through a null pointer"),
                None if address < DEVICE_BASE => illegal("access through a host pointer"),
                None if address < SHARED_WINDOW => illegal("access to freed or unallocated memory"),
                None => illegal("global access through a pointer to another space"),
            };
        };
        if found.kind.is_device() && !self.devices.contains(&found.device) {
            return illegal("access to another device's memory without peer access");
        }
        let constant = found.kind == Kind::Constant;
        self.regions.push(Region {
            base: found.base,
            len: found.len,
            data: found.data,
            constant,
            touched: Default::default(),
        });
        Ok(self.regions.len() - 1)
    }

    #[inline]
    fn access(&mut self, address: u64, at: &Address, space: Space, writes: bool) -> Outcome<&mut [u8]> {
        let size = usize::from(at.size);
        let known = self.regions.iter().position(|region| address.wrapping_sub(region.base) < region.len);
        let index = known.map_or_else(|| self.open(address, size), Ok)?;
        let region = &mut self.regions[index];
        let offset = address - region.base;
        if offset + size as u64 > region.len {
            return out_of_range(Space::Global, offset, size, region.len);
        }
        if if region.constant { writes || space == Space::Global } else { space == Space::Constant } {
            return fault(Error::IllegalAddress, "constant memory is written, or confused with global memory");
        }
        region.touched[at.usage as usize].add(offset as usize, size);
        // SAFETY: the range is within the allocation, which `self.memory` keeps alive and nothing else borrows.
        Ok(unsafe { std::slice::from_raw_parts_mut(region.data.add(offset as usize), size) })
    }

    /// Checks what the launch touched against the work of other streams.
    pub fn record(self, stamp: &Stamp) -> Outcome {
        for region in self.regions {
            let Some(allocation) = self.memory.find(region.base) else { continue };
            let [_, written, updated, read_only] = &region.touched;
            if let Some(byte) = [written, updated].into_iter().find_map(|changed| changed.first_shared_byte(read_only))
            {
                return fault(
                    Error::LaunchFailed,
                    format!("{} changes byte {byte}, which it loads as read-only", stamp.what),
                );
            }
            for (kind, bytes) in [Use::Read, Use::Write, Use::Atomic, Use::Read].into_iter().zip(region.touched) {
                allocation.record(stamp, kind, bytes)?;
            }
        }
        Ok(())
    }
}

/// The memory that one thread can reach.
pub struct Spaces<'a, 'g> {
    pub global: &'a mut Global<'g>,
    pub shared: &'a mut [Tracked],
    pub local: &'a mut Tracked,
}

impl Spaces<'_, '_> {
    /// The bytes at an address, and the space that they turn out to be in.
    #[inline(always)]
    pub fn access(&mut self, at: &Address, base: u64, reads: bool, writes: bool) -> Outcome<(&mut [u8], Space)> {
        let (address, size) = (base.wrapping_add_signed(at.offset.into()), usize::from(at.size));
        let (space, address) = match (at.space, address & !0xFFFF_FFFF) {
            (Space::Generic, SHARED_WINDOW) => (Space::Shared, address - SHARED_WINDOW),
            (Space::Generic, LOCAL_WINDOW) => (Space::Local, address - LOCAL_WINDOW),
            (Space::Generic, PARAM_WINDOW) => (Space::Param, address - PARAM_WINDOW),
            (space, _) => (space, address),
        };
        if address & (u64::from(at.align) - 1) != 0 {
            return fault(Error::MisalignedAddress, format!("misaligned access: {} bytes at {address:#x}", at.align));
        }
        let bytes = match space {
            Space::Generic | Space::Global | Space::Constant => self.global.access(address, at, space, writes)?,
            Space::Local | Space::Argument if reads && writes => {
                return fault(Error::IllegalAddress, "atomic in local memory");
            }
            Space::Local | Space::Argument => self.local.access(address, size, space, reads, writes)?,
            Space::Shared => match self.shared.get_mut(((address >> SHARED_SHIFT) as usize).wrapping_sub(1)) {
                Some(variable) => variable.access(address, size, space, reads, writes)?,
                None => return fault(Error::IllegalAddress, format!("out-of-range shared access at {address:#x}")),
            },
            Space::Param if writes => return fault(Error::IllegalAddress, "write to a kernel's parameter"),
            Space::Param => {
                let len = self.global.parameters.len() as u64;
                let range = address as usize..(address as usize).wrapping_add(size);
                self.global.parameters.get_mut(range).map_or_else(|| out_of_range(space, address, size, len), Ok)?
            }
        };
        Ok((bytes, space))
    }
}

#[inline(always)]
pub fn read(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        _ => bytes[0].into(),
    }
}

#[inline(always)]
pub fn write(bytes: &mut [u8], value: u64) {
    // Constant lengths make each a single store.
    match bytes.len() {
        8 => bytes.copy_from_slice(&value.to_le_bytes()),
        4 => bytes.copy_from_slice(&(value as u32).to_le_bytes()),
        2 => bytes.copy_from_slice(&(value as u16).to_le_bytes()),
        _ => bytes[0] = value as u8,
    }
}
