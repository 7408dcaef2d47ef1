//! Reverse mode: runs the primal, recording what cannot be computed again, and then runs it backwards.
//!
//! The backward sweep asks for the values that it needs, and that decides what the forward sweep records. So both are
//! made again until the layout of the tape stops changing.
//!
//! The adjoint of a scalar is an SSA value. That of an array is a shadow, to which a load adds and from which a store
//! takes. A shadow lives only while its root's region is being reversed, unless its class crosses jumps: then it is a
//! part of one arena, and the forward sweep carries its offset wherever the array goes.
//!
//! Left out: threads for loops that link their frames, and on the CPU for array expressions that broadcast or gather.

mod checkpoint;
mod plan;
mod recall;
mod record;
mod reshape;
mod rule;
mod segments;
mod snapshot;
mod sweep;
mod tape;

use super::{Activity, Rules, arrays};
use oxjit_ir::*;
use plan::Plan;
pub use plan::accumulations;

pub fn derive(module: &mut Module, func: &Func, activity: &Activity, variables: &[Value], is_offloaded: bool) -> Func {
    let mut plan = Plan::of(func, activity, &Rules::in_module(module), is_offloaded);
    func.walk(func.body, &mut |id, op| {
        plan.custom.extend(rule::fit(module, func, activity, op).map(|custom| (id, custom)));
    });
    let gradients = variables.iter().map(|&variable| arrays::returned(func.ty(variable)));
    let tys: Vec<_> = func.results.iter().copied().chain(gradients).collect();
    loop {
        let mut b = Builder::new(&func.name);
        let layout = plan.layout.clone();
        let mut reversed = reshape::Reversed::default();
        if let Some((results, recorded)) = record::record(&mut b, &plan, variables) {
            let gradients = sweep::sweep(&mut b, &mut plan, recorded, variables, &mut reversed);
            b.jump(b.func.body, &[results, gradients].concat());
        }
        if plan.layout == layout {
            return reshape::reshape(&b.finish(tys), &reversed, is_offloaded);
        }
    }
}
