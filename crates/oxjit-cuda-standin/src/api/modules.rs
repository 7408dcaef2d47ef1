//! Loading modules, and finding what is in them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::Ptr;
use crate::driver::{Driver, Handle, Kernel};
use crate::error::{Error, Status, require};
use crate::memory::Kind;
use crate::ptx::{self, Module};
use crate::settings::{DEFAULT_SHARED, Settings};

const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

/// Files are named by their contents, and appear whole, so processes can share the directory.
fn save(directory: &Path, text: &str) -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let path = directory.join(format!("{:016x}.ptx", hasher.finish()));
    let partial = path.with_extension(std::process::id().to_string());
    std::fs::create_dir_all(directory)?;
    std::fs::write(&partial, text)?;
    std::fs::rename(partial, path)
}

fn load(driver: &mut Driver, out: Ptr<Handle>, image: Ptr<u8>, log: &mut String) -> Status {
    let (device, text) = (driver.current()?, image.text()?);
    require(text.contains(".version"), Error::InvalidImage)?;
    let parsed = ptx::parse(&text, &driver.settings, &mut driver.memory.next_address);
    let module = parsed.map_err(|(error, message)| {
        driver.last_fault.clone_from(&message);
        *log = message;
        error
    })?;
    if let Some(directory) = &driver.settings.save_modules {
        save(directory, &text).map_err(|error| {
            eprintln!("stand-in CUDA driver: cannot save a module in {}: {error}", directory.display());
            Error::Unknown
        })?;
    }
    let needed: u64 = module.variables.iter().map(|variable| variable.size as u64).sum();
    require(needed + driver.memory.used(device) <= driver.settings.memory, Error::OutOfMemory)?;
    for variable in &module.variables {
        let kind = if variable.constant { Kind::Constant } else { Kind::Global };
        let data = driver.memory.allocate(variable.size as u64, kind, device, Some(variable.address))?.data;
        // SAFETY: that many bytes were just allocated and filled.
        let bytes = unsafe { std::slice::from_raw_parts_mut(data, variable.size) };
        bytes.fill(0);
        bytes[..variable.initial.len()].copy_from_slice(&variable.initial);
    }
    let handle = driver.new_handle();
    driver.modules.insert(handle, (device, Arc::new(module)));
    driver.count("modules_loaded", 1);
    out.set(handle)
}

/// Without the assembler every kernel takes a number that limits no block.
fn registers(settings: &Settings, text: &str, kernel: &str) -> Option<u32> {
    let Some(assembler) = &settings.assembler else { return Some(32) };
    let architecture = format!("-arch=sm_{}", settings.capability);
    let mut command = Command::new(assembler);
    command.args([&architecture, "-v", "-e", kernel, "-o", "/dev/null", "-"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().ok()?;
    child.stdin.take()?.write_all(text.as_bytes()).ok()?;
    let report = String::from_utf8(child.wait_with_output().ok()?.stderr).ok()?;
    report.split_once("Used ")?.1.split_once(' ')?.0.parse().ok()
}

fn module(driver: &Driver, handle: Handle) -> Status<(usize, Arc<Module>)> {
    driver.current()?;
    driver.modules.get(&handle).cloned().ok_or(Error::InvalidHandle)
}

api! {
    fn cuModuleLoadData(driver, out: Ptr<Handle>, image: Ptr<u8>) { load(driver, out, image, &mut String::new()) }

    fn cuModuleLoadDataEx(driver, out: Ptr<Handle>, image: Ptr<u8>, count: u32, options: Ptr<u32>, values: Ptr<usize>) {
        let options = (0..count as usize).map(|index| options.get(index)).collect::<Status<Vec<_>>>()?;
        let mut log = String::new();
        let loaded = load(driver, out, image, &mut log);
        for (buffer, text) in [(INFO_LOG, ""), (ERROR_LOG, &log)] {
            // The option for a buffer's size follows the buffer's in number, and returns the length written.
            let [buffer, size] = [buffer, buffer + 1].map(|wanted| options.iter().position(|&option| option == wanted));
            if let (Some(buffer), Some(size)) = (buffer, size) {
                let buffer = Ptr(values.get(buffer)? as *mut u8);
                values.set_at(size, buffer.set_text(values.get(size)? as u32 as usize, text)?)?;
            }
        }
        loaded
    }

    fn cuModuleUnload(driver, handle: Handle) {
        let (device, module) = module(driver, handle)?;
        driver.run_all();
        driver.modules.remove(&handle);
        driver.kernels.retain(|_, kernel| !Arc::ptr_eq(&kernel.module, &module));
        module.variables.iter().for_each(|variable| drop(driver.memory.allocations.remove(&variable.address)));
        driver.healthy(device)
    }

    fn cuModuleGetFunction(driver, out: Ptr<Handle>, handle: Handle, name: Ptr<u8>) {
        let ((device, module), name) = (module(driver, handle)?, name.text()?);
        let function = module.functions.iter().position(|each| each.is_kernel && each.name == name).ok_or(Error::NotFound)?;
        let same = |kernel: &Kernel| Arc::ptr_eq(&kernel.module, &module) && kernel.function == function;
        let known = driver.kernels.iter().find(|(_, kernel)| same(kernel));
        let handle = known.map(|(&handle, _)| handle).unwrap_or_else(|| driver.new_handle());
        let max_dynamic_shared = DEFAULT_SHARED - module.static_shared(function);
        let registers = registers(&driver.settings, &module.text, &name).ok_or(Error::InvalidPtx)?;
        driver.kernels.entry(handle).or_insert(Kernel { device, module, function, max_dynamic_shared, registers });
        out.set(handle)
    }

    fn cuModuleGetGlobal_v2(driver, address: Ptr<u64>, size: Ptr<usize>, handle: Handle, name: Ptr<u8>) {
        let ((_, module), name) = (module(driver, handle)?, name.text()?);
        let variable = module.variables.iter().find(|variable| variable.name == name).ok_or(Error::NotFound)?;
        address.set_if_wanted(variable.address)?;
        size.set_if_wanted(variable.size)
    }
}
