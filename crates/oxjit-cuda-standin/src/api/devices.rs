//! Devices and their primary contexts.

use super::Ptr;
use crate::driver::{Driver, Handle, THREAD};
use crate::error::{Error, Status, require};
use crate::settings::*;

const FIRST_CONTEXT: Handle = 0x1000_0000;

pub fn context_handle(device: usize) -> Handle {
    FIRST_CONTEXT + device
}

pub fn context_device(driver: &Driver, context: Handle) -> Status<usize> {
    Some(context.wrapping_sub(FIRST_CONTEXT))
        .filter(|&device| device < driver.devices.len())
        .ok_or(Error::InvalidContext)
}

fn attribute(settings: &Settings, attribute: usize, device: usize) -> Status<u32> {
    let residency = settings.residency();
    Ok(match attribute {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[attribute - 2],
        5..=7 => MAX_GRID[attribute - 5],
        8 => DEFAULT_SHARED,
        9 => MAX_CONSTANT,
        10 => 32,              // warp size
        11 => i32::MAX as u32, // pitch
        12 | 82 => 65536,      // registers
        13 => 1_980_000,       // clock, kHz
        14 => 512,             // texture alignment
        16 => MULTIPROCESSORS,
        33 => device as u32 + 1, // PCI bus
        36 => 2_619_000,         // memory clock, kHz
        37 => 5120,              // memory bus, bits
        38 => 50 << 20,          // L2 cache
        39 => residency.threads,
        40 => 3, // copy engines
        75 => settings.capability / 10,
        76 => settings.capability % 10,
        81 => residency.shared,
        87 => 2, // speed of single over double precision
        97 => settings.max_shared(),
        106 => residency.blocks,
        111 => residency.reserved,
        115 => settings.pools.into(),
        // Overlap, mapped, unified, managed and registered memory, priorities, caches and cooperative launches.
        15 | 19 | 31 | 41 | 78..=80 | 83 | 89..=91 | 95 | 99 => 1,
        17..=135 => 0,
        _ => return Err(Error::InvalidValue),
    })
}

fn uuid(device: usize) -> [u8; 16] {
    let mut uuid = *b"stand-in device ";
    uuid[15] = device as u8;
    uuid
}

/// The stack, `printf` buffer and heap sizes.
fn default_limit(limit: u32) -> Status<usize> {
    [crate::settings::DEFAULT_STACK, 1 << 20, 8 << 20].get(limit as usize).copied().ok_or(Error::InvalidValue)
}

api! {
    fn cuDeviceGetCount(driver, out: Ptr<i32>) { out.set(driver.devices.len() as i32) }
    fn cuDeviceGet(driver, out: Ptr<i32>, ordinal: i32) { out.set(driver.ordinal(ordinal)? as i32) }
    fn cuDeviceGetUuid(driver, out: Ptr<[u8; 16]>, device: i32) { out.set(uuid(driver.ordinal(device)?)) }
    fn cuDeviceGetUuid_v2(driver, out: Ptr<[u8; 16]>, device: i32) { out.set(uuid(driver.ordinal(device)?)) }

    fn cuDeviceGetName(driver, out: Ptr<u8>, capacity: i32, device: i32) {
        driver.ordinal(device)?;
        out.set_text(capacity.max(0) as usize, "Stand-in GPU").map(drop)
    }

    fn cuDeviceGetPCIBusId(driver, out: Ptr<u8>, capacity: i32, device: i32) {
        out.set_text(capacity.max(0) as usize, &format!("0000:{:02X}:00.0", driver.ordinal(device)? + 1)).map(drop)
    }

    fn cuDeviceTotalMem_v2(driver, out: Ptr<u64>, device: i32) {
        driver.ordinal(device)?;
        out.set(driver.settings.memory)
    }

    fn cuDeviceGetAttribute(driver, out: Ptr<u32>, which: u32, device: i32) {
        out.set(attribute(&driver.settings, which as usize, driver.ordinal(device)?)?)
    }

    fn cuDeviceCanAccessPeer(driver, out: Ptr<i32>, device: i32, peer: i32) {
        out.set((driver.ordinal(device)? != driver.ordinal(peer)?).into())
    }

    fn cuDevicePrimaryCtxRetain(driver, out: Ptr<Handle>, device: i32) {
        let device = driver.ordinal(device)?;
        out.set(context_handle(device))?;
        driver.devices[device].retained += 1;
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(driver, device: i32) {
        let device = driver.ordinal(device)?;
        let retained = driver.devices[device].retained.checked_sub(1).ok_or(Error::InvalidContext)?;
        if retained == 0 {
            driver.reset(device);
        }
        driver.devices[device].retained = retained;
        Ok(())
    }

    fn cuDevicePrimaryCtxReset_v2(driver, device: i32) { driver.ordinal(device).map(|device| driver.reset(device)) }

    fn cuDevicePrimaryCtxSetFlags_v2(driver, device: i32, flags: u32) {
        driver.ordinal(device).map(|device| driver.devices[device].flags = flags)
    }

    fn cuDevicePrimaryCtxGetState(driver, device: i32, flags: Ptr<u32>, active: Ptr<i32>) {
        let device = &driver.devices[driver.ordinal(device)?];
        flags.set(device.flags)?;
        active.set((device.retained > 0).into())
    }

    fn cuCtxGetCurrent(_, out: Ptr<Handle>) {
        out.set(THREAD.with_borrow(|thread| thread.contexts.last().copied().map_or(0, context_handle)))
    }

    fn cuCtxSetCurrent(driver, context: Handle) {
        let device = (context != 0).then(|| context_device(driver, context)).transpose()?;
        THREAD.with_borrow_mut(|thread| {
            thread.contexts.pop();
            thread.contexts.extend(device);
        });
        Ok(())
    }

    fn cuCtxPushCurrent_v2(driver, context: Handle) {
        context_device(driver, context).map(|device| THREAD.with_borrow_mut(|thread| thread.contexts.push(device)))
    }

    fn cuCtxPopCurrent_v2(_, out: Ptr<Handle>) {
        let device = THREAD.with_borrow_mut(|thread| thread.contexts.pop()).ok_or(Error::InvalidContext)?;
        out.set_if_wanted(context_handle(device))
    }

    fn cuCtxGetDevice(_, out: Ptr<i32>) {
        out.set(THREAD.with_borrow(|thread| thread.contexts.last().copied()).ok_or(Error::InvalidContext)? as i32)
    }

    fn cuCtxSynchronize(driver) { driver.wait_for_device(driver.current()?) }
    fn cuCtxGetFlags(driver, out: Ptr<u32>) { out.set(driver.devices[driver.current()?].flags) }
    fn cuProfilerStart(driver) { driver.current().map(drop) }
    fn cuProfilerStop(driver) { driver.current().map(drop) }

    fn cuCtxGetLimit(driver, out: Ptr<usize>, limit: u32) {
        out.set(*driver.devices[driver.current()?].limits.get(&limit).unwrap_or(&default_limit(limit)?))
    }

    fn cuCtxSetLimit(driver, limit: u32, value: usize) {
        let device = driver.current()?;
        default_limit(limit)?;
        driver.devices[device].limits.insert(limit, value);
        Ok(())
    }

    fn cuCtxGetStreamPriorityRange(driver, least: Ptr<i32>, greatest: Ptr<i32>) {
        driver.current()?;
        least.set_if_wanted(0)?;
        greatest.set_if_wanted(-5)
    }

    fn cuCtxEnablePeerAccess(driver, context: Handle, flags: u32) {
        let (device, peer) = (driver.current()?, context_device(driver, context)?);
        require(flags == 0, Error::InvalidValue)?;
        require(peer != device, Error::InvalidDevice)?;
        require(!driver.devices[device].peers.contains(&peer), Error::PeerAlreadyEnabled)?;
        driver.devices[device].peers.push(peer);
        Ok(())
    }

    fn cuCtxDisablePeerAccess(driver, context: Handle) {
        let (device, peer) = (driver.current()?, context_device(driver, context)?);
        require(driver.devices[device].peers.contains(&peer), Error::PeerNotEnabled)?;
        driver.run_all();
        driver.devices[device].peers.retain(|&other| other != peer);
        Ok(())
    }
}
