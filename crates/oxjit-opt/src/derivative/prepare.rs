//! Brings a primal to the form that is differentiated: one function, with no `Fill`, that only reads its variables.

use super::{Rules, arrays, floats};
use crate::array::{fuse::fuse, merge::merge};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::{Outcome, tuning};
use oxjit_ir::*;

/// It works on copies of its variables. Fusion removes a copy that is never stored to, where that saves work.
pub fn prepare(module: &mut Module, primal: FuncId, variables: usize) -> Outcome<Func> {
    let Module { funcs, sources, rules, .. } = module;
    let source = &funcs[primal];
    let mut b = Builder::new(&source.name);
    let mut args: Values = source.params().iter().map(|&param| b.param(source.ty(param))).collect();
    let variables = floats(&b.func, &args[..variables]);
    for arg in args.iter_mut().filter(|arg| variables.contains(arg)) {
        if b.ty(*arg).as_array().is_some() {
            *arg = arrays::copy(&mut b, *arg);
        }
    }
    let mut inliner = Inliner { funcs, sources, rules, open: vec![primal], caller: Span::default() };
    let mut copier = Copier::new(source);
    copier.bind(source.params(), &args);
    copier.redirect(source.body, b.func.body);
    copier.region(&mut b, &mut inliner, source.body);
    if is_too_large(&b) {
        let message = format!("this function has more than {} operations to differentiate", tuning::MAX_INLINED_OPS);
        return Err(Diagnostic::new("too-large", message).help("call its helpers from a loop"));
    }
    let func = rebuild(&rebuild(&b.finish(source.results.clone()), &mut Plain), &mut Plain);
    let func = fuse(&func).unwrap_or(func);
    Ok(merge(&func).unwrap_or(func))
}

fn is_too_large(b: &Builder) -> bool {
    b.func.ops.len() > tuning::MAX_INLINED_OPS as usize
}

struct Inliner<'a> {
    funcs: &'a PrimaryMap<FuncId, Func>,
    sources: &'a mut SourceMap,
    rules: &'a Rules,
    /// The functions that are being copied. A call of one of them stays.
    open: Vec<FuncId>,
    caller: Span,
}

impl Inliner<'_> {
    /// An assignment reads all that it needs before it stores.
    fn stage(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op, threads: bool) {
        let (target, shape) = (copier.get(b, op.array()), copier.get_all(b, op.extents()));
        let (label, index, _) = b.open_loop(&shape, &[]);
        if let Some(element) = copier.inline(b, self, op.body(), &index) {
            b.jump(label, &element);
        }
        let staged = b.close_map(threads, &shape, arrays::in_c_order(b.func.array_ty(target)));
        arrays::each_index(b, &shape, |b, index| {
            let element = b.load(staged, index);
            b.store(target, index, &element);
        });
    }
}

impl Rewrite for Inliner<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        b.span = self.sources.called_from(op.span, self.caller);
        let callee = match op.kind {
            OpKind::Library(ref operation) => operation.forms[0].func,
            OpKind::Call(callee) if !self.rules.contains_key(&callee) && !self.open.contains(&callee) => callee,
            OpKind::Fill { threads } => {
                self.stage(b, copier, op, threads);
                return true;
            }
            _ => return false,
        };
        if is_too_large(b) {
            return false;
        }
        let (func, args) = (&self.funcs[callee], copier.get_all(b, &op.args));
        let outer = std::mem::replace(&mut self.caller, b.span);
        self.open.push(callee);
        if let Some(results) = Copier::new(func).inline(b, self, func.body, &args) {
            copier.bind(&op.results, &results);
        }
        self.open.pop();
        self.caller = outer;
        true
    }
}
