//! Inlines calls, and drops the functions that are then unused. A callee's loops can then fuse with its caller's.
//!
//! ```text
//! %y = call @scaled %x, %by      %y = scope ^0 {
//! %z = add %y, 1                   if %is_negative { jump ^0 0 }
//!                            =>    yield %product
//!                                }
//!                                %z = add %y, 1
//! ```
//!
//! A call means its callee's body with the arguments for its parameters, and a return is a jump to the end of that
//! body, so the copy does the same. What may raise keeps the chain of calls for its traceback. Every cycle of calls has
//! one function that is marked recursive and stays, so the copying ends.
//!
//! Left out: recursive functions, and large ones with several callers. A library operation stays whole, with its forms.

use crate::analysis::is_requested;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;

#[derive(Clone, Default)]
struct Facts {
    calls: u32,
    is_open: bool,
    is_recursive: bool,
    is_in_prange: bool,
    cost: u32,
}

impl Facts {
    fn is_inlined(&self, func: &Func, all: bool) -> bool {
        let limit = if self.is_in_prange { tuning::MAX_INLINED_COST_IN_PRANGE } else { tuning::MAX_INLINED_COST };
        !self.is_recursive && (all || func.always_inline || self.calls == 1 || self.cost <= limit)
    }
}

struct Inliner<'a> {
    all: bool,
    funcs: &'a PrimaryMap<FuncId, Func>,
    sources: &'a mut SourceMap,
    facts: SecondaryMap<FuncId, Facts>,
    /// The functions that stay, in their new order.
    kept: Vec<FuncId>,
    /// The call whose body is being copied.
    caller: Span,
}

/// With `all`, only recursive functions stay.
pub fn inline(module: &mut Module, all: bool) {
    let funcs = &module.funcs;
    let sources = &mut module.sources;
    let mut inliner =
        Inliner { all, funcs, sources, facts: SecondaryMap::new(), kept: vec![Module::ENTRY], caller: Span::default() };
    survey(funcs, Module::ENTRY, &mut inliner.facts, &mut Vec::new());
    mark_pranges(funcs, &mut inliner.facts);
    let mut kept = PrimaryMap::new();
    while let Some(&next) = inliner.kept.get(kept.len()) {
        // The second copy sees which carried values turned out never to change.
        kept.push(rebuild(&rebuild(&funcs[next], &mut inliner), &mut Plain));
    }
    // The entry only wraps the function that the user called.
    let entry = &funcs[Module::ENTRY];
    let shares = |op: &Op| matches!(op.kind, OpKind::Call(callee) if funcs[callee].shares_plain_loops);
    kept[Module::ENTRY].shares_plain_loops |= entry.any_op(entry.body, shares);
    module.funcs = kept;
}

/// Functions that each inline the one before twice make a module that could never be written out.
pub fn check_size(module: &Module, all: bool) -> Result<(), Box<Diagnostic>> {
    let mut facts = SecondaryMap::new();
    let mut order = Vec::new();
    survey(&module.funcs, Module::ENTRY, &mut facts, &mut order);
    mark_pranges(&module.funcs, &mut facts);
    let mut sizes = SecondaryMap::<FuncId, u32>::new();
    for id in order {
        let func = &module.funcs[id];
        func.walk(func.body, &mut |_, op| {
            let size = match op.kind {
                OpKind::Call(callee) if facts[callee].is_inlined(&module.funcs[callee], all) => sizes[callee],
                OpKind::Library(ref operation) => operation.funcs().map(|form| sizes[form]).max().unwrap_or(0),
                _ => 1,
            };
            sizes[id] = sizes[id].saturating_add(size);
        });
        if sizes[id] > tuning::MAX_INLINED_OPS {
            let message = format!(
                "`{}` has more than {} operations once its calls are inlined",
                func.name,
                tuning::MAX_INLINED_OPS
            );
            return Err(Diagnostic::new("too-large", message)
                .help("call its helpers from a loop, or leave out `inline=\"always\"`"));
        }
    }
    Ok(())
}

/// Marks the functions that the body of a `prange` calls, directly or not.
fn mark_pranges(funcs: &PrimaryMap<FuncId, Func>, facts: &mut SecondaryMap<FuncId, Facts>) {
    let mut pending = Vec::new();
    for func in funcs.values() {
        func.walk(func.body, &mut |_, op| {
            if is_requested(op) {
                pending.push((func, op.body()));
            }
        });
    }
    while let Some((func, region)) = pending.pop() {
        func.walk(region, &mut |_, op| match op.kind {
            OpKind::Call(callee) if !facts[callee].is_in_prange => {
                facts[callee].is_in_prange = true;
                pending.push((&funcs[callee], funcs[callee].body));
            }
            _ => {}
        });
    }
}

/// `order` gets each function after those that it calls, but for recursion.
fn survey(
    funcs: &PrimaryMap<FuncId, Func>,
    id: FuncId,
    facts: &mut SecondaryMap<FuncId, Facts>,
    order: &mut Vec<FuncId>,
) {
    let func = &funcs[id];
    facts[id].is_open = true;
    let mut cost = func.cost(func.body);
    func.walk(func.body, &mut |_, op| {
        if let OpKind::Library(operation) = &op.kind {
            operation.funcs().for_each(|form| survey(funcs, form, facts, order));
            cost = cost.saturating_add(facts[operation.forms[0].func].cost);
        }
        let OpKind::Call(callee) = op.kind else { return };
        facts[callee].calls += 1;
        // Every cycle has one such call, and keeping its target is enough to break it.
        facts[callee].is_recursive |= facts[callee].is_open;
        if facts[callee].calls == 1 && !facts[callee].is_open {
            survey(funcs, callee, facts, order);
        }
        cost = cost.saturating_add(facts[callee].cost);
    });
    (facts[id].cost, facts[id].is_open) = (cost, false);
    order.push(id);
}

impl Inliner<'_> {
    /// The new number of a function that stays.
    fn keep(&mut self, func: FuncId) -> FuncId {
        FuncId::new(self.kept.iter().position(|&kept| kept == func).unwrap_or_else(|| {
            self.kept.push(func);
            self.kept.len() - 1
        }))
    }
}

impl Rewrite for Inliner<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if op.kind.effect() >= Effect::Raises
            || op.kind.is_loop()
            || matches!(op.kind, OpKind::Alloc { .. } | OpKind::Load)
        {
            b.span = self.sources.called_from(op.span, self.caller);
        }
        if let OpKind::Library(operation) = &op.kind {
            let mut operation = LibraryOp::clone(operation);
            let tys = &self.funcs[operation.forms[0].func].results;
            operation.forms.iter_mut().for_each(|form| form.func = self.keep(form.func));
            let args = copier.get_all(b, &op.args);
            let results = b.op(OpKind::Library(operation.into()), &args, tys);
            copier.bind(&op.results, &results);
            return true;
        }
        let OpKind::Call(callee) = op.kind else { return false };
        let func = &self.funcs[callee];
        let facts = &self.facts[callee];
        let args = copier.get_all(b, &op.args);
        if !facts.is_inlined(func, self.all) {
            let results = b.op(OpKind::Call(self.keep(callee)), &args, &func.results);
            copier.bind(&op.results, &results);
            return true;
        }
        let outer = std::mem::replace(&mut self.caller, b.span);
        if let Some(results) = Copier::new(func).inline(b, self, func.body, &args) {
            copier.bind(&op.results, &results);
        }
        self.caller = outer;
        true
    }
}
