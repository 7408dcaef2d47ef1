//! Brings a primal to the form that is differentiated: one function, with no `Fill`, that only reads its variables.

use super::{arrays, floats};
use crate::analysis::{has_loop, overlap::has_distinct_elements};
use crate::array::select_forms::becomes_kernel;
use crate::array::{fuse::fuse, merge::merge};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::{Outcome, tuning};
use oxjit_ir::*;

/// It works on copies of its variables. Fusion removes a copy that is never stored to, where that saves work.
pub fn prepare(module: &mut Module, primal: FuncId, variables: usize, is_offloaded: bool) -> Outcome<Func> {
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
    let mut inliner =
        Inliner { funcs, sources, rules, open: vec![primal], caller: Span::default(), is_offloaded, in_kernel: false };
    let mut copier = Copier::new(source);
    copier.bind(source.params(), &args);
    copier.redirect(source.body, b.func.body);
    copier.region(&mut b, &mut inliner, source.body);
    if is_too_large(&b) {
        let message = format!("this function has more than {} operations to differentiate", tuning::MAX_INLINED_OPS);
        return Err(Diagnostic::new("too-large", message).help("call its helpers from a loop"));
    }
    let func = rebuild(&rebuild(&b.finish(source.results.clone()), &mut Straighten), &mut Straighten);
    let func = fuse(&func).unwrap_or(func);
    Ok(merge(&func).unwrap_or(func))
}

fn is_too_large(b: &Builder) -> bool {
    b.func.ops.len() > tuning::MAX_INLINED_OPS as usize
}

/// What is outside every loop and scope needs no tape. So this writes out very short loops, and takes from the top of
/// a scope whatever comes before its first branch.
struct Straighten;

impl Rewrite for Straighten {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        match op.kind {
            OpKind::For { rank: 1, schedule: Schedule::Ordered } if !has_loop(func, op.body()) => {
                copier.unroll(b, self, op, tuning::MAX_UNROLLED_ITERATIONS, tuning::MAX_UNROLLED_COST)
            }
            OpKind::Scope => {
                let (ops, span) = (&func.regions[op.body()].ops, b.span);
                let branches = |id: &OpId| func.ops[*id].region.is_some_and(|body| func.escapes(body));
                let first = ops.iter().position(branches).unwrap_or(0);
                for &id in &ops[..first] {
                    if !b.is_ended() {
                        copier.step(b, self, id);
                    }
                }
                if !b.is_ended() {
                    copier.redirect(op.body(), b.open_scope());
                    copier.rest_of_region(b, self, op.body(), first);
                    b.span = span;
                    copier.bind(&op.results, &b.close_scope().unwrap_or_default());
                }
                true
            }
            _ => false,
        }
    }
}

struct Inliner<'a> {
    funcs: &'a PrimaryMap<FuncId, Func>,
    sources: &'a mut SourceMap,
    rules: &'a rustc_hash::FxHashMap<FuncId, Rule>,
    /// The functions that are being copied. A call of one of them stays.
    open: Vec<FuncId>,
    caller: Span,
    is_offloaded: bool,
    in_kernel: bool,
}

impl Inliner<'_> {
    /// An assignment reads all that it needs before it stores.
    fn stage(&mut self, b: &mut Builder, copier: &mut Copier, op: &Op, threads: bool) {
        let (target, shape) = (copier.get(b, op.array()), copier.get_all(b, op.extents()));
        let (label, index, _) = b.open_loop(&shape, &[]);
        let was_in_kernel = std::mem::replace(&mut self.in_kernel, self.is_offloaded);
        if let Some(element) = copier.inline(b, self, op.body(), &index) {
            b.jump(label, &element);
        }
        self.in_kernel = was_in_kernel;
        let staged = b.close_map(threads, &shape, arrays::in_c_order(b.func.array_ty(target)));
        let schedule = match has_distinct_elements(&b.func, target) {
            true if threads => Schedule::Threads,
            true => Schedule::Independent,
            false => Schedule::Ordered,
        };
        arrays::each_index_as(schedule, b, &shape, |b, index| {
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
            OpKind::Library(ref operation) => {
                let is_wanted = |form: &&Form| self.in_kernel && form.placement == Placement::Kernel;
                operation.forms.iter().find(is_wanted).unwrap_or(&operation.forms[0]).func
            }
            OpKind::Call(callee) if !self.rules.contains_key(&callee) && !self.open.contains(&callee) => callee,
            OpKind::Fill { threads } => {
                self.stage(b, copier, op, threads);
                return true;
            }
            _ if self.is_offloaded && !self.in_kernel && becomes_kernel(copier.source, op) => {
                self.in_kernel = true;
                copier.op(b, self, id);
                self.in_kernel = false;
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
