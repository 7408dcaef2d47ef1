//! Automatic differentiation: gives a body to each function that the front end has declared as a derivative.
//!
//! It runs before the passes, on a primal that it has inlined and fused. What it makes is ordinary array IR, so the
//! passes optimise it, and it can be differentiated again. An operation with no rule is an error if the variables
//! reach it and it reaches the result, and is otherwise copied.

mod activity;
mod arrays;
mod cells;
mod forward;
mod kernels;
mod memory;
mod partials;
mod prepare;
mod reverse;

use crate::Outcome;
use activity::Activity;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

struct Rules<'a> {
    of: &'a FxHashMap<FuncId, Rule>,
    funcs: &'a PrimaryMap<FuncId, Func>,
}

impl<'a> Rules<'a> {
    fn in_module(module: &'a Module) -> Rules<'a> {
        Rules { of: &module.rules, funcs: &module.funcs }
    }
}

pub fn differentiate(module: &mut Module) -> Outcome {
    if !module.derivatives.is_empty() {
        derive_all_under(module, Module::ENTRY)?;
    }
    module.derivatives.clear();
    module.rules.clear();
    Ok(())
}

/// From the innermost out.
fn derive_all_under(module: &mut Module, root: FuncId) -> Outcome {
    for id in module.reachable(&[root]) {
        if let Some(&Rule::Custom { backward, .. }) = module.rules.get(&id) {
            derive_all_under(module, backward)?;
        }
        if let Some(derivative) = module.derivatives.remove(&id) {
            derive_all_under(module, derivative.primal)?;
            module.funcs[id] = derive(module, derivative)?;
        }
    }
    Ok(())
}

fn derive(module: &mut Module, Derivative { mode, primal, variables, is_offloaded }: Derivative) -> Outcome<Func> {
    let mut func = prepare::prepare(module, primal, variables, is_offloaded)?;
    let variables_of = |func: &Func| floats(func, &func.params()[..variables]);
    let activity_of = |func: &Func| Activity::of(func, &Rules::in_module(module), mode, &variables_of(func));
    let mut activity = activity_of(&func);
    // Cells are slow, so they are only for a function that needs them.
    if activity.is_err()
        && !is_offloaded
        && let Some(moved) = cells::moved_to_cells(&func, primal)
    {
        (activity, func) = (activity_of(&moved), moved);
    }
    let (activity, variables) = (activity.map_err(|(span, error)| module.blame(span, error))?, variables_of(&func));
    let mut derived = match mode {
        Mode::Forward => forward::derive(&func, &activity, &variables),
        Mode::Reverse => reverse::derive(module, &func, &activity, &variables, is_offloaded),
    };
    crate::rewrite::prune::prune(&mut derived);
    Ok(if is_offloaded { kernels::request(&derived) } else { derived })
}

fn floats(func: &Func, values: &[Value]) -> Values {
    values.iter().copied().filter(|&value| func.lane(value).is_float()).collect()
}

/// What takes the values of a jump to an operation's region.
fn receivers<'a>(func: &'a Func, op: &'a Op) -> &'a [Value] {
    match op.kind {
        OpKind::Scope => &op.results,
        OpKind::For { .. } | OpKind::Loop => func.carried(op),
        _ => &[],
    }
}

/// What each jump to a region brings.
fn brought(func: &Func, label: RegionId) -> impl Iterator<Item = &Values> {
    func.jumps(label).filter(move |jump| jump.0 == label).map(|jump| jump.1)
}

/// Each value that enters or leaves an operation's region, with the value that it becomes.
fn crossings(func: &Func, op: &Op) -> Vec<(Value, Value)> {
    let receivers = receivers(func, op);
    let mut pairs: Vec<_> = op.inits().iter().copied().zip(receivers.iter().copied()).collect();
    if !receivers.is_empty() {
        brought(func, op.body()).for_each(|values| pairs.extend(values.iter().copied().zip(receivers.iter().copied())));
    }
    if matches!(op.kind, OpKind::For { .. }) {
        pairs.extend(receivers.iter().copied().zip(op.results.iter().copied()));
    }
    pairs
}

/// Whether a loop only ever adds to a value that it carries, itself or in the loops within it.
fn is_sum(func: &Func, op: &Op, position: usize) -> bool {
    brought(func, op.body()).all(|values| adds_to(func, op.body(), func.carried(op)[position], values[position]))
}

/// Whether `total` is `start` plus some terms, and nothing in the region sees it on the way.
fn adds_to(func: &Func, region: RegionId, start: Value, total: Value) -> bool {
    let mut uses = 0;
    func.each_use(region, &mut |used| uses += usize::from(used == total));
    let continues = |before| adds_to(func, region, start, before);
    uses == 1
        && (total == start
            || func.def_op(total).is_some_and(|op| match op.kind {
                OpKind::Binary(Binary::FAdd, _) => continues(op.lhs()) || continues(op.rhs()),
                OpKind::For { .. } => (op.results.iter().position(|&result| result == total))
                    .is_some_and(|at| !func.escapes(op.body()) && is_sum(func, op, at) && continues(op.inits()[at])),
                _ => false,
            }))
}

/// The schedule of the loop that stands for a `For` or a `Map`, if nothing new is carried but sums.
fn own_schedule(func: &Func, op: &Op) -> Schedule {
    match op.kind {
        OpKind::For { schedule, .. } => schedule,
        _ if func.effect(op.body()) == Effect::Writes => Schedule::Ordered,
        OpKind::Map { threads: true } => Schedule::Threads,
        _ => Schedule::Independent,
    }
}
