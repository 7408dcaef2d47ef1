//! Reverse mode: runs the primal, recording what cannot be computed again, and then runs it backwards.
//!
//! The backward sweep asks for the values that it needs, and that decides what the forward sweep records. So both are
//! made again until the layout of the tape stops changing.
//!
//! The adjoint of a scalar is an SSA value. That of an array is a shadow, to which a load adds and from which a store
//! takes. A shadow lives only while its root's region is being reversed, unless its class crosses jumps: then it is a
//! part of one arena, and the forward sweep carries its offset wherever the array goes.
//!
//! Left out: checkpointing, and threads for array expressions and for loops that link their frames.

mod plan;
mod recall;
mod record;
mod sweep;
mod tape;

use super::{Activity, arrays};
use oxjit_ir::*;
use plan::Plan;

pub fn derive(module: &mut Module, func: &Func, activity: &Activity, variables: &[Value]) -> Func {
    let mut plan = Plan::of(func, activity);
    func.walk(func.body, &mut |id, op| {
        if let OpKind::Call(callee) = op.kind
            && let Some(&Rule::Custom { backward, outputs }) = module.rules.get(&callee)
            && op.results[..outputs].iter().any(|&output| activity.is_active(output))
        {
            // This derivative uses the rule up. One that is taken of it looks inside the call.
            let unruled = module.funcs.push(module.funcs[callee].clone());
            let cotangents = module.funcs[backward].results.clone();
            plan.custom.insert(id, plan::Custom { unruled, backward, outputs, cotangents });
        }
    });
    let gradients = variables.iter().map(|&variable| arrays::returned(func.ty(variable)));
    let tys: Vec<_> = func.results.iter().copied().chain(gradients).collect();
    loop {
        let mut b = Builder::new(&func.name);
        let layout = plan.layout.clone();
        if let Some((results, recorded)) = record::record(&mut b, &plan, variables) {
            let gradients = sweep::sweep(&mut b, &mut plan, recorded, variables);
            b.jump(b.func.body, &[results, gradients].concat());
        }
        if plan.layout == layout {
            return b.finish(tys);
        }
    }
}
