//! Compiles a function ahead of time: an object for each level of processor, with its constants as data.

use crate::gpu::ConstantData;
use crate::program::with_stack;
use oxjit_ir::{Callee, Diagnostic, FuncId, Location, Module, Op, OpKind, Site, Span, Ty};
use oxjit_llvm::{ENTRY, HostTarget};
use oxjit_opt::Target;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Every symbol that it defines or that stands for a constant starts with the prefix.
#[derive(Default)]
pub struct Exported {
    /// From the baseline up. The entry of each is the prefix, `entry` and its position.
    pub levels: Vec<Level>,
    /// By symbol, the crate that has each routine.
    pub routines: BTreeMap<String, &'static str>,
    /// Each array's symbol and bytes, and where among those the symbol points.
    pub constants: Vec<(String, Vec<u8>, usize)>,
    /// The symbols for those arrays' owners.
    pub owners: Vec<String>,
}

pub struct Level {
    pub object: Vec<u8>,
    /// A failure names one by its position.
    pub sites: Vec<(Arc<Site>, Vec<Location>)>,
}

fn crate_with(routine: &str) -> Option<&'static str> {
    let crates = [
        ("runtime", oxjit_runtime::symbol_address(routine)),
        ("linalg", oxjit_linalg::symbol_address(routine)),
        ("random", oxjit_random::symbol_address(routine)),
        ("sort", oxjit_sort::symbol_address(routine)),
        ("math", oxjit_math::symbol_address(routine, false)),
    ];
    crates.into_iter().find(|each| each.1.is_some()).map(|each| each.0)
}

/// What an operation needs that only this process has.
fn obstacle(func: &oxjit_ir::Func, op: &Op, constants: ConstantData) -> Option<&'static str> {
    let is_array = |name: &str| {
        let address = constants.symbols.iter().find(|symbol| symbol.0 == name).map(|symbol| symbol.1);
        constants.arrays.iter().any(|array| Some(array.0) == address)
    };
    let is_owner = |op: &Op| {
        let mut uses = Vec::new();
        func.walk(func.body, &mut |_, user| uses.extend(user.args.contains(&op.result()).then_some(&user.kind)));
        func.ty(op.result()) == Ty::OBJECT && !uses.iter().any(|kind| matches!(kind, OpKind::Cast(_)))
    };
    match &op.kind {
        OpKind::Extern(Callee::Python { .. }) => Some("the interpreter, as `objmode` and `print` do"),
        OpKind::Extern(Callee::Foreign | Callee::Emitted { .. }) => Some("foreign code, by its address"),
        OpKind::Extern(Callee::Distribution(_)) => Some("one of NumPy's `Generator`s"),
        OpKind::Symbol(name) if !is_array(name) && !is_owner(op) => Some("a Python object, by its address"),
        _ => None,
    }
}

/// A function of the library has no lines, so its operations belong to a call of it.
fn users_span(module: &Module, owner: FuncId, op: &Op) -> Span {
    if !module.sources.trace(op.span).is_empty() {
        return op.span;
    }
    let mut span = None;
    // A function is found after one of its callers.
    for id in module.reachable(&[Module::ENTRY]).into_iter().take_while(|&id| id != owner) {
        let func = &module.funcs[id];
        func.walk(func.body, &mut |_, call| {
            if span.is_none() && call.kind.callees().any(|callee| callee == owner) {
                span = Some(users_span(module, id, call));
            }
        });
    }
    span.unwrap_or(op.span)
}

fn check(module: &Module, constants: ConstantData) -> Result<(), Box<Diagnostic>> {
    let mut found = Vec::new();
    for id in module.reachable(&[Module::ENTRY]) {
        let func = &module.funcs[id];
        func.walk(func.body, &mut |_, op| found.extend(obstacle(func, op, constants).map(|needed| (op, id, needed))));
    }
    // A call says more than the address that it is given.
    let Some((op, id, needed)) = found.into_iter().min_by_key(|each| matches!(each.0.kind, OpKind::Symbol(_))) else {
        return Ok(());
    };
    let error = Diagnostic::new("not-exportable", format!("this cannot be exported, since it needs {needed}"));
    Err(module.blame(
        users_span(module, id, op),
        error.help("do this step in the caller, and pass in or return numbers and arrays"),
    ))
}

/// # Safety
/// The constant arrays must be readable.
pub unsafe fn export(module: Module, constants: ConstantData, prefix: &str) -> Result<Exported, Box<Diagnostic>> {
    check(&module, constants)?;
    let mut exported = Exported::default();
    for (position, host) in HostTarget::levels().iter().enumerate() {
        let mut module = module.clone();
        let target = Target { vector_bits: host.vector_bits, fma: host.fma, masked_memory: host.masked_memory };
        let emitted = with_stack(|| oxjit_opt::optimise(&mut module, target).map(|_| oxjit_llvm::emit(&module)))?;
        let text = (emitted.text.replace(&format!("define i32 @{ENTRY}("), &format!("define hidden i32 @{ENTRY}(")))
            .replace(&format!("@{ENTRY}("), &format!("@{prefix}entry{position}("))
            .replace("@oxjit_constant_", &format!("@{prefix}oxjit_constant_"));
        let object = with_stack(|| oxjit_llvm::compile_object(&text, host)).map_err(Diagnostic::internal)?;
        let wanted = oxjit_llvm::undefined_symbols(&[&object]).map_err(Diagnostic::internal)?;
        exported.routines.extend(wanted.into_iter().filter_map(|name| Some((name.to_owned(), crate_with(name)?))));
        let sites = emitted.sites.into_iter().map(|(site, span)| (site, module.sources.trace(span))).collect();
        exported.levels.push(Level { object, sites });
    }
    for (name, address) in constants.symbols {
        let covered = constants.arrays.iter().filter(|array| array.0 == *address).map(|array| array.1.clone());
        let Some(range) = covered.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)) else {
            exported.owners.push(format!("{prefix}{name}"));
            continue;
        };
        let start = std::ptr::with_exposed_provenance::<u8>(address.wrapping_add_signed(range.start));
        // SAFETY: the caller vouches for the array.
        let bytes = unsafe { std::slice::from_raw_parts(start, range.len()) }.to_vec();
        exported.constants.push((format!("{prefix}{name}"), bytes, range.start.unsigned_abs()));
    }
    Ok(exported)
}
