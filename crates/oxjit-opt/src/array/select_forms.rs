//! Replaces each library operation by the form for the place in which it has ended up.
//!
//! ```text
//! %all = library.beside_gpu.kernel "scan" @blocks @loop %a           the body of @blocks, in several kernels
//! for.threads (%i < %n) {                                       =>   for.threads (%i < %n) {
//!   %one = library.beside_gpu.kernel "scan" @blocks @loop %row         the body of @loop
//! }                                                                  }
//! ```
//!
//! It runs after `inline`, since a helper's operation is in a kernel if the call to the helper is, and before `fuse`,
//! so that a form's loops fuse with those around it. The operations inside a form are replaced in turn.
//!
//! An operation means a call of any of its forms, so no choice can give a wrong result, and the rest is inlining. A
//! form that its place cannot run is refused by the checks of kernels and offloaded functions. No form calls the
//! function that holds its operation except through a `Call`, which stays one, so the copying ends.
//!
//! Left out: any choice by size or cost. Only the place decides.

use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

pub fn has_operations(module: &Module) -> bool {
    any_operation(module, |_| true)
}

fn any_operation(module: &Module, test: impl Fn(&LibraryOp) -> bool) -> bool {
    let passes = |op: &Op| matches!(&op.kind, OpKind::Library(operation) if test(operation));
    module.funcs.values().any(|func| func.any_op(func.body, passes))
}

/// Drops the functions of the forms. Fails if an operation is in a kernel, and has no form for that.
pub fn select_forms(module: &mut Module) -> Result<(), Box<Diagnostic>> {
    let launches_kernels = any_operation(module, |operation| operation.forms[0].placement.launches_kernels());
    let mut selector = Selector {
        funcs: &module.funcs,
        sources: &mut module.sources,
        launches_kernels,
        kept: vec![(Module::ENTRY, false)],
        in_kernel: false,
        caller: Span::default(),
        formless: None,
    };
    let mut kept = PrimaryMap::new();
    while let Some(&(next, in_kernel)) = selector.kept.get(kept.len()) {
        selector.in_kernel = in_kernel;
        kept.push(rebuild(&module.funcs[next], &mut selector));
    }
    if let Some(span) = selector.formless {
        let error = Diagnostic::new("no-device-form", "this runs only on the host, so device code cannot use it")
            .note("the function that it is in is called from a parallel loop, which becomes a kernel")
            .help("do this part before or after the loop");
        return Err(module.blame(span, error));
    }
    module.funcs = kept;
    Ok(())
}

struct Selector<'a> {
    funcs: &'a PrimaryMap<FuncId, Func>,
    sources: &'a mut SourceMap,
    launches_kernels: bool,
    /// The functions that stay, in their new order, each with whether a kernel calls it.
    kept: Vec<(FuncId, bool)>,
    in_kernel: bool,
    /// The operation whose form is being copied.
    caller: Span,
    /// The first operation that has no form for its place.
    formless: Option<Span>,
}

impl Selector<'_> {
    fn choose(&mut self, operation: &LibraryOp, span: Span) -> Form {
        let written = operation.forms[0];
        if !(self.in_kernel && written.placement.launches_kernels()) {
            return written;
        }
        let found = operation.forms.iter().find(|form| form.placement == Placement::Kernel);
        if found.is_none() {
            self.formless.get_or_insert(span);
        }
        found.copied().unwrap_or(written)
    }

    fn keep(&mut self, callee: FuncId) -> FuncId {
        let key = (callee, self.in_kernel);
        FuncId::new(self.kept.iter().position(|&kept| kept == key).unwrap_or_else(|| {
            self.kept.push(key);
            self.kept.len() - 1
        }))
    }
}

/// Whether a loop of an offloaded function becomes a kernel. One with a single iteration gives way to those inside it.
pub fn becomes_kernel(func: &Func, op: &Op) -> bool {
    let is_ordered = matches!(op.kind, OpKind::For { schedule: Schedule::Ordered, .. });
    !is_ordered && op.extents().iter().any(|&extent| func.as_int(extent) != Some(1))
}

impl Rewrite for Selector<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        b.span = self.sources.called_from(op.span, self.caller);
        match &op.kind {
            OpKind::Library(operation) => {
                let form = &self.funcs[self.choose(operation, b.span).func];
                let args = copier.get_all(b, &op.args);
                let outer = std::mem::replace(&mut self.caller, b.span);
                if let Some(results) = Copier::new(form).inline(b, self, form.body, &args) {
                    copier.bind(&op.results, &results);
                }
                self.caller = outer;
            }
            &OpKind::Call(callee) => {
                let args = copier.get_all(b, &op.args);
                let results = b.op(OpKind::Call(self.keep(callee)), &args, &self.funcs[callee].results);
                copier.bind(&op.results, &results);
            }
            _ if self.launches_kernels && !self.in_kernel && becomes_kernel(copier.source, op) => {
                self.in_kernel = true;
                copier.op(b, self, id);
                self.in_kernel = false;
            }
            _ => return false,
        }
        true
    }
}
