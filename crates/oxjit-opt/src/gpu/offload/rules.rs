//! Refuses what would be ruinously slow with the arrays on a GPU, or cannot be done there.

use super::is_kernel;
use super::round_trip::can_make_round_trip;
use crate::analysis::{Origin, Provenance, Summaries, reductions};
use crate::tuning::gpu;
use oxjit_ir::*;

pub fn check(module: &Module) -> Result<(), Box<Diagnostic>> {
    module.reachable(&[Module::ENTRY]).into_iter().try_for_each(|id| {
        // Only recursive functions are left besides the entry, and recursion is a loop.
        let func = &module.funcs[id];
        let per_element = id != Module::ENTRY && !func.any_op(func.body, is_kernel);
        check_region(func, func.body, per_element).map_err(|(at, error)| module.blame(at, error))
    })
}

pub fn is_long(func: &Func, op: &Op) -> bool {
    let is_short = |extent: &Value| func.as_int(*extent).is_some_and(|count| count <= gpu::MAX_TRANSFERS);
    op.kind == OpKind::Loop || !op.extents().iter().all(is_short)
}

fn check_region(func: &Func, region: RegionId, per_element: bool) -> Result<(), (Span, Box<Diagnostic>)> {
    for op in func.regions[region].ops.iter().map(|&id| &func.ops[id]) {
        let takes_array = op.args.iter().any(|&arg| func.ty(arg).as_array().is_some());
        let error = match op.kind {
            _ if is_kernel(op) && (reductions(func, op).is_none() || func.escapes(op.body())) => {
                Diagnostic::new("no-device-form", "this loop's iterations depend on each other, so it cannot be a kernel")
                    .note("a kernel's iterations may only add to, multiply, or take the least or greatest of a variable")
                    .help("remove any `break` or `return`, and store what each iteration computes in an array")
            }
            _ if is_kernel(op) => continue,
            OpKind::Load | OpKind::Store if per_element => {
                Diagnostic::new("transfer-per-element", "this would move one element to or from the GPU on each iteration")
                    .note("with `target=\"cuda\"` arrays are on the GPU, and a loop that runs in order is on the host")
                    .help("use `prange` if the iterations are independent, or an array expression; or do this part in an `njit` function outside")
            }
            OpKind::Extern(..) if !takes_array || (can_make_round_trip(op) && !per_element) => continue,
            OpKind::Extern(..) | OpKind::Atomic(_) => {
                Diagnostic::new("no-device-form", "this runs only on the host, but its arrays are on the GPU")
                    .note("arrays are not fetched for `print` or `objmode`, nor on each iteration of a loop that launches nothing")
                    .help("do this part before or after, outside the function that has `target=\"cuda\"`")
            }
            _ => {
                let Some(body) = op.region else { continue };
                let per_element = if is_long(func, op) { !func.any_op(body, is_kernel) } else { per_element };
                check_region(func, body, per_element)?;
                continue;
            }
        };
        return Err((op.span, error));
    }
    Ok(())
}

/// For each parameter of the entry, whether it may store to it.
pub fn written_parameters(module: &Module) -> Vec<bool> {
    use OpKind::*;
    let (func, summaries) = (&module.funcs[Module::ENTRY], Summaries::of(module));
    let mut written = Vec::new();
    func.walk(func.body, &mut |_, op| match op.kind {
        Store | Fill { .. } => written.push(op.array()),
        Atomic(_) => written.push(op.base()),
        Call(_) | Library(_) | Launch(_) | Kernel(_) => {
            written.extend(op.args.iter().filter(|&&arg| func.ty(arg).as_array().is_some()))
        }
        Extern(ref callee) => {
            let is_written = |pair: &(usize, &Value)| {
                callee.param(pair.0).is_some_and(|param| param.is_array() && param.is_written())
            };
            written.extend(op.args.iter().enumerate().filter(is_written).map(|(_, &arg)| arg))
        }
        // It is to the host's memory or a kernel's own.
        Write => {}
        Unary(_) | Binary(..) | Compare(_) | Cast(_) | Select | Fma | Unlikely | Math(_) | Index { .. } => {}
        Check(_) | Splat | Iota | Shuffle(_) | Reduce(_) => {}
        Alloc { .. } | Assemble | Field(_) | View(_) | Restride | Load => {}
        Map { .. } | Offset | Read | Allocate { .. } | Stack(_) | Slot(_) | Symbol(_) | Keep | Device(_) => {}
        Poll | Scope | If | Loop | For { .. } => {}
    });
    let provenance = Provenance::of(func, &summaries);
    let origins: Vec<_> = written.into_iter().flat_map(|array| provenance.origins(array)).collect();
    (0..func.params().len())
        .map(|at| origins.contains(&Origin::Anywhere) || origins.contains(&Origin::Param(at)))
        .collect()
}
