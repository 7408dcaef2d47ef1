//! Fits a custom rule to one call of it.

use crate::derivative::memory::{is_confined_op, viewed};
use crate::derivative::{Activity, Rules, brought, floats};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::{analysis::use_counts, rewrite::prune::prune};
use oxjit_ir::*;

/// A call whose rule is needed.
pub struct Custom {
    /// This derivative uses the rule up. One that is taken of it looks inside the call.
    pub unruled: FuncId,
    /// It gives only the cotangents of `inputs`.
    pub backward: FuncId,
    pub inputs: Values,
    pub cotangents: Vec<Ty>,
    pub outputs: usize,
    /// The residuals that are the call's own operands, with those.
    pub passed: Vec<(Value, Value)>,
}

pub fn fit(module: &mut Module, func: &Func, activity: &Activity, op: &Op) -> Option<Custom> {
    let OpKind::Call(callee) = op.kind else { return None };
    let Some(&Rule::Custom { backward, outputs }) = module.rules.get(&callee) else { return None };
    op.results[..outputs].iter().find(|&&output| activity.is_active(output))?;
    let forward = module.funcs[callee].clone();
    let operand = |at: usize| {
        let is_given = |param: &Value| brought(&forward, forward.body).all(|values| values[at] == *param);
        forward.params().iter().position(is_given).map(|position| (op.results[at], op.args[position]))
    };
    let passed = (outputs..op.results.len()).filter_map(operand).collect();
    let (wanted, inputs): (Vec<_>, Values) =
        floats(func, &op.args).into_iter().enumerate().filter(|input| activity.is_active(input.1)).unzip();
    let backward = giving_only(&module.funcs[backward], &wanted, &Rules::in_module(module));
    let (cotangents, backward) = (backward.results.clone(), module.funcs.push(backward));
    Some(Custom { unruled: module.funcs.push(forward), backward, inputs, cotangents, outputs, passed })
}

fn giving_only(func: &Func, wanted: &[usize], rules: &Rules) -> Func {
    let mut func = func.clone();
    func.results = wanted.iter().map(|&at| func.results[at]).collect();
    for region in func.nest(func.body) {
        match &mut func.regions[region].end {
            End::Jump(label, values) if *label == func.body => *values = wanted.iter().map(|&at| values[at]).collect(),
            _ => {}
        }
    }
    prune(&mut func);
    rebuild(&func, &mut Unwanted { uses: use_counts(&func, func.body), rules })
}

/// Drops a library operation that only makes an unwanted cotangent. A rule cannot store to its arguments.
struct Unwanted<'a> {
    uses: SecondaryMap<Value, u32>,
    rules: &'a Rules<'a>,
}

impl Rewrite for Unwanted<'_> {
    fn replace(&mut self, _b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let is_read_only =
            |&arg: &Value| func.ty(arg).as_array().is_none() || func.params().contains(&viewed(func, arg));
        matches!(op.kind, OpKind::Library(_))
            && !op.results.is_empty()
            && op.results.iter().all(|&result| self.uses[result] == 0)
            && op.args.iter().all(is_read_only)
            && is_confined_op(op, self.rules)
    }
}
