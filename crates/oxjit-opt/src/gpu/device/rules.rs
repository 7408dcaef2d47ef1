//! Refuses what a kernel cannot do, and what only a kernel can. The rules are the same with a GPU and without.

use oxjit_ir::*;

type Outcome = Result<(), Box<Diagnostic>>;

fn check(module: &Module, func: &Func, object: impl Fn(&Op) -> Option<Box<Diagnostic>>) -> Outcome {
    let mut first = None;
    func.walk(func.body, &mut |_, op| {
        first = first.take().or_else(|| object(op).map(|error| module.blame(op.span, error)));
    });
    first.map_or(Ok(()), Err)
}

pub fn check_host(module: &Module) -> Outcome {
    let object = |op: &Op| {
        // An offloaded function's kernels may print, and with no GPU they are loops of the host.
        matches!(&op.kind, OpKind::Device(device) if !matches!(device, Device::Print(_))).then(|| {
            Diagnostic::new("only-in-kernel", "this has a meaning only in a CUDA kernel, but none is running").help(
                "call this function from one that has `@cuda.jit`, and launch that as `kernel[blocks, threads](...)`",
            )
        })
    };
    module.reachable(&[Module::ENTRY]).into_iter().try_for_each(|id| check(module, &module.funcs[id], object))
}

pub fn check_kernels(module: &Module, kernels: &[FuncId]) -> Outcome {
    for id in module.reachable(kernels) {
        let func = &module.funcs[id];
        let is_kernel = kernels.contains(&id);
        let shared = shared_bytes(func);
        check(module, func, |op| {
            match &op.kind {
            OpKind::Allocate { .. } => Some(
                Diagnostic::new("needs-heap", "this makes an array that needs a heap, which device code does not have")
                    .note("arrays of constant shape need none, up to 512 KiB; nor do expressions that are reduced or stored")
                    .help("store the result in an array that is passed in, or in `cuda.local.array(shape, dtype)`"),
            ),
            OpKind::Extern(..) => Some(
                Diagnostic::new("no-device-form", "this runs only on the host, so device code cannot use it")
                    .note("lists, dicts, decompositions, FFTs and the state of `np.random` need the host")
                    .help("do this part before or after, or write it as a loop over an array that is passed in"),
            ),
            OpKind::Kernel(_) | OpKind::For { schedule: Schedule::Grid, .. } => Some(
                Diagnostic::new("no-device-form", "this needs the whole GPU, so it cannot be inside a `prange` loop")
                    .help("move it out of the loop, or write it there as a loop of its own"),
            ),
            OpKind::Device(Device::Print(_) | Device::Fence(_) | Device::Sleep) => None,
            OpKind::Device(_) if !is_kernel => Some(
                Diagnostic::new("no-device-form", "a recursive device function cannot use this")
                    .help("do it in the kernel, and pass the result in"),
            ),
            OpKind::Device(Device::Shared(..)) if shared > Device::MAX_SHARED_BYTES.into() => {
                let most = Device::MAX_SHARED_BYTES;
                let message = format!("the kernel declares {shared} bytes of shared memory, but the limit is {most}");
                let help = "use smaller arrays, or `cuda.shared.array(0, dtype)` with a size at the launch";
                Some(Diagnostic::new("too-much-shared-memory", message).help(help))
            }
            _ => None,
        }
        })?;
    }
    Ok(())
}

/// Each declaration of shared memory, with its size.
pub fn shared_arrays(func: &Func) -> Vec<(usize, u32)> {
    let mut arrays = Vec::new();
    func.walk(func.body, &mut |_, op| match op.kind {
        OpKind::Device(Device::Shared(place, bytes)) if !arrays.contains(&(place, bytes)) => {
            arrays.push((place, bytes))
        }
        _ => {}
    });
    arrays
}

pub fn shared_bytes(func: &Func) -> u64 {
    shared_arrays(func).iter().map(|array| u64::from(array.1).next_multiple_of(16)).sum()
}
