//! A kernel's attributes, occupancy and launches.

use std::rc::Rc;

use super::Ptr;
use crate::driver::{Driver, Handle, Kernel, Work};
use crate::error::{Error, Status, require};
use crate::machine::{Launch, volume};
use crate::ptx::Function;
use crate::settings::{DEFAULT_STACK, MAX_BLOCK, MAX_GRID, MAX_THREADS, MULTIPROCESSORS, Settings};

const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;
const STACK_LIMIT: u32 = 0;
/// On each multiprocessor, which allots them to fours of warps, eight to a thread at a time.
const REGISTER_FILE: u32 = 64 << 10;

impl Kernel {
    fn code(&self) -> &Function {
        &self.module.functions[self.function]
    }

    fn max_threads(&self) -> u32 {
        self.code().max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS).min(self.threads_with_registers())
    }

    fn threads_with_registers(&self) -> u32 {
        REGISTER_FILE / self.registers.max(1).next_multiple_of(8) / 128 * 128
    }

    fn resident_blocks(&self, settings: &Settings, threads: u32, dynamic_shared: usize) -> u32 {
        if threads > self.max_threads() || dynamic_shared > self.max_dynamic_shared as usize {
            return 0;
        }
        let room = settings.residency();
        let shared = self.module.static_shared(self.function) + dynamic_shared as u32 + room.reserved;
        room.blocks.min(room.threads / threads.next_multiple_of(32)).min(room.shared / shared.max(1))
    }
}

fn kernel(driver: &Driver, handle: Handle) -> Status<Kernel> {
    let device = driver.current()?;
    driver.kernels.get(&handle).filter(|kernel| kernel.device == device).cloned().ok_or(Error::InvalidHandle)
}

/// The parameters' bytes, from a pointer to each or from the buffer that `extra` describes.
fn parameters(function: &Function, pointers: Ptr<Ptr<u8>>, extra: Ptr<usize>) -> Status<Vec<u8>> {
    let mut bytes = vec![0; function.parameter_bytes()];
    let copy =
        |to: &mut [u8], from: Ptr<u8>| (0..).zip(to).try_for_each(|(at, byte)| from.get(at).map(|value| *byte = value));
    if extra.is_null() {
        for (index, slot) in function.parameters.iter().enumerate() {
            copy(&mut bytes[slot.offset..][..slot.size], pointers.get(index)?)?;
        }
        return Ok(bytes);
    }
    require(pointers.is_null(), Error::InvalidValue)?;
    let (mut buffer, mut size) = (0, 0);
    for index in (0..).step_by(2) {
        match extra.get(index)? {
            0 => break,
            1 => buffer = extra.get(index + 1)?,
            2 => size = Ptr(extra.get(index + 1)? as *mut usize).get(0)?,
            _ => return Err(Error::InvalidValue),
        }
    }
    require(size <= bytes.len(), Error::OutOfResources)?;
    require(size == bytes.len(), Error::InvalidValue)?;
    copy(&mut bytes, Ptr(buffer as *mut u8)).map(|()| bytes)
}

pub(super) struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub cooperative: bool,
}

fn launch(
    driver: &mut Driver,
    handle: Handle,
    shape: Shape,
    stream: Handle,
    pointers: Ptr<Ptr<u8>>,
    extra: Ptr<usize>,
) -> Status {
    let stream = driver.stream(stream)?;
    require(driver.streams[stream].device == kernel(driver, handle)?.device, Error::InvalidHandle)?;
    let (what, work) = prepare(driver, handle, shape, pointers, extra)?;
    driver.count("launches", 1);
    driver.enqueue_shared(stream, &what, work);
    Ok(())
}

pub(super) fn prepare(
    driver: &mut Driver,
    handle: Handle,
    Shape { grid, block, dynamic_shared, cooperative }: Shape,
    pointers: Ptr<Ptr<u8>>,
    extra: Ptr<usize>,
) -> Status<(String, Work)> {
    let kernel = kernel(driver, handle)?;
    let fits = |shape: [u32; 3], limits: [u32; 3]| {
        shape.iter().zip(limits).all(|(extent, limit)| (1..=limit).contains(extent))
    };
    require(fits(grid, MAX_GRID) && fits(block, MAX_BLOCK), Error::InvalidValue)?;
    require(volume(block) <= MAX_THREADS.into(), Error::InvalidValue)?;
    require(volume(block) <= kernel.threads_with_registers().into(), Error::OutOfResources)?;
    // Local memory is reserved for all the threads that the device could hold, however few are launched.
    let stack = driver.devices[kernel.device].limits.get(&STACK_LIMIT).copied().unwrap_or(DEFAULT_STACK);
    let reserved = kernel.code().frame_size as u64 * u64::from(MULTIPROCESSORS * driver.settings.residency().threads);
    let free = driver.settings.memory.saturating_sub(driver.memory.used(kernel.device));
    require(kernel.code().frame_size <= stack || reserved <= free, Error::OutOfMemory)?;
    require(volume(block) <= kernel.max_threads().into(), Error::InvalidValue)?;
    require(kernel.code().required_block.is_none_or(|required| required == block), Error::InvalidValue)?;
    require(dynamic_shared <= kernel.max_dynamic_shared, Error::InvalidValue)?;
    let resident =
        MULTIPROCESSORS * kernel.resident_blocks(&driver.settings, volume(block) as u32, dynamic_shared as usize);
    require(!cooperative || volume(grid) <= resident.into(), Error::CooperativeTooLarge)?;
    let (parameters, what) = (parameters(kernel.code(), pointers, extra)?, format!("kernel {}", kernel.code().name));
    let seed = (driver.settings.seed << 32).wrapping_add(driver.counters["launches"]);
    let stack = stack.max(kernel.code().frame_size + DEFAULT_STACK);
    let launch = Launch { kernel, grid, block, dynamic_shared, parameters, cooperative, seed, stack };
    Ok((what, Rc::new(move |driver, stamp| launch.run(driver, stamp))))
}

type SharedForBlock = Option<extern "C" fn(i32) -> usize>;

api! {
    fn cuLaunchKernel(
        driver, handle: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, dynamic_shared: u32,
        stream: Handle, pointers: Ptr<Ptr<u8>>, extra: Ptr<usize>
    ) {
        let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared, cooperative: false };
        launch(driver, handle, shape, stream, pointers, extra)
    }

    fn cuLaunchCooperativeKernel(
        driver, handle: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, dynamic_shared: u32,
        stream: Handle, pointers: Ptr<Ptr<u8>>
    ) {
        let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared, cooperative: true };
        launch(driver, handle, shape, stream, pointers, Ptr(std::ptr::null_mut()))
    }

    fn cuFuncGetAttribute(driver, out: Ptr<u32>, attribute: u32, handle: Handle) {
        let kernel = kernel(driver, handle)?;
        out.set(match attribute {
            0 => kernel.max_threads(),
            1 => kernel.module.static_shared(kernel.function),
            2 => kernel.module.variables.iter().filter(|each| each.constant).map(|each| each.size as u32).sum(),
            3 => kernel.code().frame_size as u32,
            4 => kernel.registers,
            5 => kernel.module.target,
            6 => driver.settings.capability,
            MAX_DYNAMIC_SHARED => kernel.max_dynamic_shared,
            _ => return Err(Error::InvalidValue),
        })
    }

    fn cuFuncSetAttribute(driver, handle: Handle, attribute: u32, value: i32) {
        let kernel = kernel(driver, handle)?;
        if attribute == CARVEOUT {
            return require((-1..=100).contains(&value), Error::InvalidValue);
        }
        let room = driver.settings.max_shared() - kernel.module.static_shared(kernel.function);
        require(attribute == MAX_DYNAMIC_SHARED && value as u32 <= room, Error::InvalidValue)?;
        driver.kernels.insert(handle, Kernel { max_dynamic_shared: value as u32, ..kernel });
        Ok(())
    }

    fn cuFuncSetCacheConfig(driver, handle: Handle, preference: u32) {
        kernel(driver, handle).and_then(|_| require(preference < 4, Error::InvalidValue))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(driver, out: Ptr<u32>, handle: Handle, threads: i32, shared: usize) {
        require(threads > 0, Error::InvalidValue)?;
        out.set(kernel(driver, handle)?.resident_blocks(&driver.settings, threads as u32, shared))
    }

    fn cuOccupancyMaxPotentialBlockSize(
        driver, grid: Ptr<u32>, block: Ptr<u32>, handle: Handle, shared_for: SharedForBlock, shared: usize, limit: i32
    ) {
        require(limit >= 0, Error::InvalidValue)?;
        let kernel = kernel(driver, handle)?;
        let limit = if limit == 0 { kernel.max_threads() } else { kernel.max_threads().min(limit as u32) };
        let choices = (32..limit).step_by(32).chain([limit]).map(|threads| {
            let shared = shared_for.map_or(shared, |shared_for| shared_for(threads as i32));
            (kernel.resident_blocks(&driver.settings, threads, shared), threads)
        });
        let best = choices.filter(|&(blocks, _)| blocks > 0).max_by_key(|(blocks, threads)| blocks * threads);
        let (blocks, threads) = best.unwrap_or_default();
        grid.set(blocks * MULTIPROCESSORS)?;
        block.set(threads)
    }
}
