//! Makes a function of each task's body, for the thread pool to call.

use crate::analysis::defined_in;
use crate::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

pub fn outline(module: &mut Module) {
    for id in module.funcs.keys() {
        let func = &module.funcs[id];
        if func.any_op(func.body, |op| matches!(op.kind, OpKind::For { schedule: Schedule::Tasks, .. })) {
            let mut outliner = Outliner { first: module.funcs.len(), tasks: Vec::new() };
            module.funcs[id] = rebuild(func, &mut outliner);
            outliner.tasks.into_iter().for_each(|task| _ = module.funcs.push(task));
        }
    }
}

struct Outliner {
    /// The number that the first new function will have.
    first: usize,
    tasks: Vec<Func>,
}

/// What a task needs from outside. It captures words, so it makes the vectors that were hoisted out of it again.
struct Imports {
    seen: EntitySet<Value>,
    captured: Vec<Value>,
    remade: Vec<OpId>,
}

impl Imports {
    fn add(&mut self, func: &Func, value: Value) {
        match func.def(value) {
            Def::Const(_) => {}
            _ if !self.seen.insert(value) => {}
            Def::Result(op) if func.ty(value).is_vector() => {
                func.ops[op].args.iter().for_each(|&arg| self.add(func, arg));
                self.remade.push(op);
            }
            _ => self.captured.push(value),
        }
    }
}

impl Rewrite for Outliner {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        let OpKind::For { schedule: Schedule::Tasks, .. } = op.kind else { return false };
        let mut imports = Imports { seen: defined_in(func, op.body()), captured: Vec::new(), remade: Vec::new() };
        func.each_use(op.body(), &mut |value| imports.add(func, value));
        let Imports { captured, remade, .. } = imports;

        let (mut task, mut inner) = (Builder::new(&func.name), Copier::new(func));
        let number = task.param(Ty::I64);
        let params: Values = captured.iter().map(|&value| task.param(func.ty(value))).collect();
        inner.bind(&captured, &params);
        remade.into_iter().for_each(|vector| inner.op(&mut task, &mut Plain, vector));
        inner.inline(&mut task, &mut Plain, op.body(), &[number]);
        task.jump(task.func.body, &[]);

        let args = copier.get_all(b, &[&op.args[..], &captured].concat());
        b.op(OpKind::Launch(FuncId::new(self.first + self.tasks.len())), &args, &[]);
        self.tasks.push(task.finish(Vec::new()));
        true
    }
}
