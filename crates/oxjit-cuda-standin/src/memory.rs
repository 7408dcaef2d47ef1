//! The unified address space: every allocation that a device can reach.

use std::collections::BTreeMap;

use crate::error::{Error, Outcome, Status, fault, require};
use crate::order::{Footprint, History, Stamp, Use};

/// Device addresses start here. No processor maps them, so a host that follows one crashes at once.
pub const DEVICE_BASE: u64 = 1 << 56;
/// Fills memory that nothing has written.
pub const POISON: u8 = 0xCD;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Pooled,
    Global,
    Constant,
    Managed,
    Pinned,
    Registered,
}

impl Kind {
    pub fn is_host(self) -> bool {
        matches!(self, Kind::Pinned | Kind::Registered)
    }

    /// Whether it takes up one device's memory, and has an address that only devices can follow.
    pub fn is_device(self) -> bool {
        !self.is_host() && self != Kind::Managed
    }
}

pub struct Allocation {
    pub base: u64,
    pub len: u64,
    pub kind: Kind,
    pub device: usize,
    pub id: u64,
    pub data: *mut u8,
    /// The host has freed it, though queued work may still use it.
    pub freed: bool,
    history: History,
}

impl Allocation {
    pub fn record(&mut self, stamp: &Stamp, kind: Use, bytes: Footprint) -> Outcome {
        self.history.record(stamp, kind, bytes).or_else(|race| {
            fault(Error::LaunchFailed, format!("{race} of the {}-byte allocation at {:#x}", self.len, self.base))
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.kind != Kind::Registered {
            // SAFETY: `Memory::allocate` got it from the C allocator, and nothing else frees it.
            unsafe { libc::free(self.data.cast()) }
        }
    }
}

pub struct Memory {
    pub allocations: BTreeMap<u64, Allocation>,
    /// Addresses are never reused, so a stale pointer always faults.
    pub next_address: u64,
    next_id: u64,
}

/// Takes a range of device addresses, with an unmapped gap after it and no more alignment than the manual promises.
pub fn reserve(next_address: &mut u64, len: u64) -> u64 {
    let base = *next_address + 256;
    *next_address = (base + len).next_multiple_of(1 << 24) + (1 << 24);
    base
}

impl Memory {
    pub fn new() -> Self {
        Memory { allocations: BTreeMap::new(), next_address: DEVICE_BASE + (1 << 24), next_id: 0 }
    }

    pub fn insert(&mut self, base: u64, len: u64, kind: Kind, device: usize, data: *mut u8) {
        self.next_id += 1;
        let history = History::default();
        let allocation = Allocation { base, len, kind, device, id: self.next_id, data, freed: false, history };
        self.allocations.insert(base, allocation);
    }

    /// Makes an allocation at `address`, or else at a fresh one.
    pub fn allocate(&mut self, len: u64, kind: Kind, device: usize, address: Option<u64>) -> Status<&mut Allocation> {
        let mut data = std::ptr::null_mut();
        // SAFETY: the alignment is a power of two, and `data` can be written.
        require(unsafe { libc::posix_memalign(&mut data, 256, len as usize) } == 0, Error::OutOfMemory)?;
        // SAFETY: that many bytes were just allocated.
        unsafe { data.cast::<u8>().write_bytes(POISON, len as usize) };
        let fresh = || if kind.is_device() { reserve(&mut self.next_address, len) } else { data as u64 };
        let base = address.unwrap_or_else(fresh);
        self.insert(base, len, kind, device, data.cast());
        self.find(base).ok_or(Error::Unknown)
    }

    pub fn find(&mut self, address: u64) -> Option<&mut Allocation> {
        let (_, allocation) = self.allocations.range_mut(..=address).next_back()?;
        (address - allocation.base < allocation.len).then_some(allocation)
    }

    /// The allocation at `address`, unless the host has freed it.
    pub fn live(&mut self, address: u64) -> Status<&mut Allocation> {
        self.find(address).filter(|allocation| !allocation.freed).ok_or(Error::InvalidValue)
    }

    pub fn all_live(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(|allocation| !allocation.freed)
    }

    pub fn used(&self, device: usize) -> u64 {
        self.all_live().filter(|each| each.device == device && each.kind.is_device()).map(|each| each.len).sum()
    }
}
