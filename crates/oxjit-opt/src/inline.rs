//! Inlines calls, and drops the functions that are then unused.

use crate::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

/// The largest function, with its own callees, that is copied into more than one caller.
const MOST_DUPLICATED: u32 = 400;

#[derive(Clone, Default)]
struct Facts {
    calls: u32,
    is_open: bool,
    is_recursive: bool,
    cost: u32,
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
    let (funcs, sources) = (&module.funcs, &mut module.sources);
    let mut inliner =
        Inliner { all, funcs, sources, facts: SecondaryMap::new(), kept: vec![Module::ENTRY], caller: Span::default() };
    inliner.survey(Module::ENTRY);
    let mut kept = PrimaryMap::new();
    while let Some(&next) = inliner.kept.get(kept.len()) {
        // The second copy sees which carried values turned out never to change.
        kept.push(rebuild(&rebuild(&funcs[next], &mut inliner), &mut Plain));
    }
    module.funcs = kept;
}

impl Inliner<'_> {
    fn survey(&mut self, id: FuncId) {
        let func = &self.funcs[id];
        self.facts[id].is_open = true;
        let mut cost = func.cost(func.body);
        func.walk(func.body, &mut |_, op| {
            let OpKind::Call(callee) = op.kind else { return };
            self.facts[callee].calls += 1;
            // Every cycle has one such call, and keeping its target is enough to break it.
            self.facts[callee].is_recursive |= self.facts[callee].is_open;
            if self.facts[callee].calls == 1 && !self.facts[callee].is_open {
                self.survey(callee);
            }
            cost = cost.saturating_add(self.facts[callee].cost);
        });
        (self.facts[id].cost, self.facts[id].is_open) = (cost, false);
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
        let OpKind::Call(callee) = op.kind else { return false };
        let (func, facts, args) = (&self.funcs[callee], &self.facts[callee], copier.get_all(b, &op.args));
        if facts.is_recursive || !(self.all || func.always_inline || facts.calls == 1 || facts.cost <= MOST_DUPLICATED)
        {
            let index = self.kept.iter().position(|&kept| kept == callee).unwrap_or_else(|| {
                self.kept.push(callee);
                self.kept.len() - 1
            });
            let results = b.op(OpKind::Call(FuncId::new(index)), &args, &func.results);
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
