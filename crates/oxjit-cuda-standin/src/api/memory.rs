//! Allocation, pointer attributes, copies and fills.

use super::Ptr;
use super::devices::{context_device, context_handle};
use crate::driver::{Driver, Handle};
use crate::error::{Error, Status, require};
use crate::memory::{Allocation, DEVICE_BASE, Kind};
use crate::transfer::Side::{Device, Either, Host};
use crate::transfer::{Rows, Side};

const FIRST_POOL: Handle = 0x3000_0000;
const RELEASE_THRESHOLD: u32 = 4;

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
struct End {
    x: usize,
    y: usize,
    memory_type: u32,
    host: u64,
    device: u64,
    array: Handle,
    pitch: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Copy2d {
    from: End,
    to: End,
    width: usize,
    height: usize,
}

fn copy_2d(driver: &mut Driver, copy: Ptr<Copy2d>, stream: Option<Handle>) -> Status {
    let Copy2d { from, to, width, height } = copy.get(0)?;
    let rows = |end: End| {
        let (side, base) = match end.memory_type {
            1 => (Host, end.host),
            2 => (Device, end.device),
            4 => (Either, end.device),
            _ => return Err(Error::InvalidValue),
        };
        require(end.pitch <= i32::MAX as usize && end.x.saturating_add(width) <= end.pitch, Error::InvalidValue)?;
        Ok(Rows { side, address: base + (end.y * end.pitch + end.x) as u64, pitch: end.pitch, width, height })
    };
    driver.copy(rows(to)?, rows(from)?, stream)
}

fn copy(driver: &mut Driver, to: (Side, u64), from: (Side, u64), len: usize, stream: Option<Handle>) -> Status {
    driver.copy(Rows::flat(to.0, to.1, len), Rows::flat(from.0, from.1, len), stream)
}

fn copy_peer(driver: &mut Driver, ends: [(u64, Handle); 2], len: usize, stream: Option<Handle>) -> Status {
    for (address, context) in ends {
        let device = context_device(driver, context)?;
        require(len == 0 || driver.memory.live(address)?.device == device, Error::InvalidValue)?;
    }
    copy(driver, (Device, ends[0].0), (Device, ends[1].0), len, stream)
}

fn allocate(driver: &mut Driver, out: Ptr<u64>, len: usize, kind: Kind) -> Status {
    require(!out.is_null(), Error::InvalidValue)?;
    out.set(driver.allocate(len, kind, driver.current()?)?)
}

fn allocate_from_pool(driver: &mut Driver, out: Ptr<u64>, len: usize, device: usize, stream: usize) -> Status {
    require(driver.settings.pools, Error::NotSupported)?;
    out.set(0)?;
    if len == 0 {
        return Ok(());
    }
    let base = driver.allocate(len, Kind::Pooled, device)?;
    driver.claim(stream, "the allocation", base, false);
    out.set(base)
}

/// Marks the allocation that starts at `base` as freed, and returns its kind.
fn give_up(driver: &mut Driver, base: u64, kinds: &[Kind]) -> Status<Kind> {
    let allocation = driver.memory.live(base)?;
    require(allocation.base == base && kinds.contains(&allocation.kind), Error::InvalidValue)?;
    allocation.freed = true;
    Ok(allocation.kind)
}

/// The real driver waits for the device before it frees any memory but a pool's.
fn free(driver: &mut Driver, base: u64, kinds: &[Kind]) -> Status {
    let device = driver.current()?;
    if base != 0 && give_up(driver, base, kinds)? == Kind::Pooled {
        let unordered = driver.new_stream(device, false);
        driver.claim(unordered, "cuMemFree", base, true);
    }
    driver.run_all();
    driver.memory.allocations.remove(&base);
    driver.healthy(device)
}

fn pool_handle(driver: &Driver, device: i32) -> Status<Handle> {
    require(driver.settings.pools, Error::NotSupported)?;
    Ok(FIRST_POOL + driver.ordinal(device)?)
}

fn pool_device(driver: &Driver, pool: Handle) -> Status<usize> {
    Some(pool.wrapping_sub(FIRST_POOL)).filter(|&device| device < driver.devices.len()).ok_or(Error::InvalidValue)
}

/// Writes an attribute, or its default for a pointer that the driver does not know.
fn pointer_attribute(out: Ptr<u64>, attribute: u32, address: u64, allocation: Option<&Allocation>) -> Status {
    let wide = |value: &dyn Fn(&Allocation) -> u64| out.set(allocation.map_or(0, value));
    let narrow = |default, value: fn(&Allocation) -> i32| Ptr(out.0.cast()).set(allocation.map_or(default, value));
    match attribute {
        1 => wide(&|found| if found.kind == Kind::Pooled { 0 } else { context_handle(found.device) as u64 }),
        2 => narrow(0, |found| if found.kind.is_host() { 1 } else { 2 }),
        3 => wide(&|_| address),
        4 => wide(&|found| if found.kind.is_device() { 0 } else { address }),
        7 => wide(&|found| found.id),
        8 => narrow(0, |found| (found.kind == Kind::Managed).into()),
        9 => narrow(-2, |found| found.device as i32),
        11 => wide(&|found| found.base),
        12 => wide(&|found| found.len),
        13 => narrow(0, |_| 1),
        _ => Err(Error::InvalidValue),
    }
}

api! {
    fn cuMemGetInfo_v2(driver, free: Ptr<u64>, total: Ptr<u64>) {
        free.set_if_wanted(driver.settings.memory.saturating_sub(driver.memory.used(driver.current()?)))?;
        total.set_if_wanted(driver.settings.memory)
    }

    fn cuMemAlloc_v2(driver, out: Ptr<u64>, len: usize) { allocate(driver, out, len, Kind::Device) }
    fn cuMemAllocHost_v2(driver, out: Ptr<u64>, len: usize) { allocate(driver, out, len, Kind::Pinned) }
    fn cuMemFree_v2(driver, base: u64) { free(driver, base, &[Kind::Device, Kind::Pooled, Kind::Managed]) }
    fn cuMemFreeHost(driver, base: u64) { free(driver, base, &[Kind::Pinned]) }

    fn cuMemHostAlloc(driver, out: Ptr<u64>, len: usize, flags: u32) {
        require(flags < 8, Error::InvalidValue)?;
        if len == 0 { out.set(0) } else { allocate(driver, out, len, Kind::Pinned) }
    }

    fn cuMemAllocManaged(driver, out: Ptr<u64>, len: usize, flags: u32) {
        require(matches!(flags, 1 | 2), Error::InvalidValue)?;
        allocate(driver, out, len, Kind::Managed)
    }

    fn cuMemHostRegister_v2(driver, base: u64, len: u64, flags: u32) {
        let device = driver.current()?;
        require(base != 0 && len != 0 && base.saturating_add(len) < DEVICE_BASE && flags < 16, Error::InvalidValue)?;
        let overlaps = driver.memory.all_live().any(|other| other.base < base + len && base < other.base + other.len);
        require(!overlaps, Error::AlreadyRegistered)?;
        driver.memory.insert(base, len, Kind::Registered, device, base as *mut u8);
        Ok(())
    }

    fn cuMemHostUnregister(driver, base: u64) {
        driver.memory.live(base).map_err(|_| Error::NotRegistered)?;
        free(driver, base, &[Kind::Registered])
    }

    fn cuMemHostGetDevicePointer_v2(driver, out: Ptr<u64>, address: u64, flags: u32) {
        driver.current()?;
        require(flags == 0 && driver.memory.live(address)?.kind.is_host(), Error::InvalidValue)?;
        out.set(address)
    }

    fn cuMemGetAddressRange_v2(driver, base: Ptr<u64>, len: Ptr<u64>, address: u64) {
        driver.current()?;
        let allocation = driver.memory.live(address).map_err(|_| Error::NotFound)?;
        base.set_if_wanted(allocation.base)?;
        len.set_if_wanted(allocation.len)
    }

    fn cuMemAllocAsync(driver, out: Ptr<u64>, len: usize, stream: Handle) {
        let stream = driver.stream(stream)?;
        allocate_from_pool(driver, out, len, driver.streams[stream].device, stream)
    }

    fn cuMemAllocFromPoolAsync(driver, out: Ptr<u64>, len: usize, pool: Handle, stream: Handle) {
        let stream = driver.stream(stream)?;
        allocate_from_pool(driver, out, len, pool_device(driver, pool)?, stream)
    }

    fn cuMemFreeAsync(driver, base: u64, stream: Handle) {
        let stream = driver.stream(stream)?;
        require(driver.settings.pools, Error::NotSupported)?;
        if base != 0 {
            give_up(driver, base, &[Kind::Device, Kind::Pooled])?;
            driver.claim(stream, "the free", base, true);
        }
        Ok(())
    }

    fn cuDeviceGetDefaultMemPool(driver, out: Ptr<Handle>, device: i32) { out.set(pool_handle(driver, device)?) }
    fn cuDeviceGetMemPool(driver, out: Ptr<Handle>, device: i32) { out.set(pool_handle(driver, device)?) }
    fn cuMemPoolTrimTo(driver, pool: Handle, _keep: usize) { pool_device(driver, pool).map(drop) }

    fn cuMemPoolSetAttribute(driver, pool: Handle, attribute: u32, value: Ptr<u64>) {
        let device = pool_device(driver, pool)?;
        require(attribute == RELEASE_THRESHOLD, Error::NotSupported)?;
        value.get(0).map(|value| driver.devices[device].release_threshold = value)
    }

    fn cuMemPoolGetAttribute(driver, pool: Handle, attribute: u32, out: Ptr<u64>) {
        let device = pool_device(driver, pool)?;
        let pooled = driver.memory.all_live().filter(|each| each.kind == Kind::Pooled && each.device == device);
        match attribute {
            RELEASE_THRESHOLD => out.set(driver.devices[device].release_threshold),
            // Bytes reserved and bytes in use: this pool keeps nothing back.
            5 | 7 => out.set(pooled.map(|allocation| allocation.len).sum()),
            _ => Err(Error::NotSupported),
        }
    }

    fn cuMemPrefetchAsync(driver, address: u64, _len: usize, _device: i32, stream: Handle) {
        driver.stream(stream)?;
        require(driver.memory.live(address)?.kind == Kind::Managed, Error::InvalidValue)
    }

    fn cuPointerGetAttribute(driver, out: Ptr<u64>, attribute: u32, address: u64) {
        let allocation = driver.memory.live(address)?;
        require(attribute != 4 || !allocation.kind.is_device(), Error::InvalidValue)?;
        pointer_attribute(out, attribute, address, Some(allocation))
    }

    fn cuPointerGetAttributes(driver, count: u32, attributes: Ptr<u32>, outs: Ptr<Ptr<u64>>, address: u64) {
        let found = driver.memory.live(address).ok();
        (0..count as usize)
            .try_for_each(|at| pointer_attribute(outs.get(at)?, attributes.get(at)?, address, found.as_deref()))
    }

    fn cuMemcpy(driver, to: u64, from: u64, len: usize) { copy(driver, (Either, to), (Either, from), len, None) }
    fn cuMemcpyHtoD_v2(driver, to: u64, from: u64, len: usize) { copy(driver, (Device, to), (Host, from), len, None) }
    fn cuMemcpyDtoH_v2(driver, to: u64, from: u64, len: usize) { copy(driver, (Host, to), (Device, from), len, None) }
    fn cuMemcpyDtoD_v2(driver, to: u64, from: u64, len: usize) { copy(driver, (Device, to), (Device, from), len, None) }
    fn cuMemcpy2D_v2(driver, copy: Ptr<Copy2d>) { copy_2d(driver, copy, None) }
    fn cuMemcpy2DUnaligned_v2(driver, copy: Ptr<Copy2d>) { copy_2d(driver, copy, None) }
    fn cuMemcpy2DAsync_v2(driver, copy: Ptr<Copy2d>, stream: Handle) { copy_2d(driver, copy, Some(stream)) }

    fn cuMemcpyAsync(driver, to: u64, from: u64, len: usize, stream: Handle) {
        copy(driver, (Either, to), (Either, from), len, Some(stream))
    }

    fn cuMemcpyHtoDAsync_v2(driver, to: u64, from: u64, len: usize, stream: Handle) {
        copy(driver, (Device, to), (Host, from), len, Some(stream))
    }

    fn cuMemcpyDtoHAsync_v2(driver, to: u64, from: u64, len: usize, stream: Handle) {
        copy(driver, (Host, to), (Device, from), len, Some(stream))
    }

    fn cuMemcpyDtoDAsync_v2(driver, to: u64, from: u64, len: usize, stream: Handle) {
        copy(driver, (Device, to), (Device, from), len, Some(stream))
    }

    fn cuMemcpyPeer(driver, to: u64, target: Handle, from: u64, source: Handle, len: usize) {
        copy_peer(driver, [(to, target), (from, source)], len, None)
    }

    fn cuMemcpyPeerAsync(driver, to: u64, target: Handle, from: u64, source: Handle, len: usize, stream: Handle) {
        copy_peer(driver, [(to, target), (from, source)], len, Some(stream))
    }

    fn cuMemsetD8_v2(driver, to: u64, item: u8, count: usize) { driver.fill(to, [item], count, None) }
    fn cuMemsetD16_v2(driver, to: u64, item: u16, count: usize) { driver.fill(to, item.to_le_bytes(), count, None) }
    fn cuMemsetD32_v2(driver, to: u64, item: u32, count: usize) { driver.fill(to, item.to_le_bytes(), count, None) }

    fn cuMemsetD8Async(driver, to: u64, item: u8, count: usize, stream: Handle) {
        driver.fill(to, [item], count, Some(stream))
    }

    fn cuMemsetD16Async(driver, to: u64, item: u16, count: usize, stream: Handle) {
        driver.fill(to, item.to_le_bytes(), count, Some(stream))
    }

    fn cuMemsetD32Async(driver, to: u64, item: u32, count: usize, stream: Handle) {
        driver.fill(to, item.to_le_bytes(), count, Some(stream))
    }
}
