//! Makes a function of each task's body, for the thread pool to call, or of each grid's, for a GPU to run.
//!
//! ```text
//! %wide: f64x4 = splat %x                 launch @f.1 2, %x, %memory
//! for.tasks (%task < 2) {             =>  func @f.1(%task: i64, %x: f64, %memory: ptr) {
//!   write %memory, %task * 32, %wide        write %memory, %task * 32, (splat %x)
//! }                                       }
//! ```
//!
//! Such a loop carries nothing and cannot be left, so its body is a function of its index and of the values that it
//! uses from outside, which become parameters. A launch returns only when its tasks have ended, so what they borrow is
//! still alive. A vector from outside was hoisted from the body, and so is pure and can be made again.
//!
//! Left out: parameters may alias each other, so what was known of distinct arrays is lost. That is why this comes
//! late.

use crate::analysis::defined_in;
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use oxjit_ir::*;

/// `schedule` is `Tasks` or `Grid`.
pub fn outline(module: &mut Module, schedule: Schedule) {
    for id in module.funcs.keys() {
        let func = &module.funcs[id];
        if func.any_op(func.body, |op| is_scheduled(op, schedule)) {
            let mut outliner = Outliner { schedule, first: module.funcs.len(), tasks: Vec::new() };
            module.funcs[id] = rebuild(func, &mut outliner);
            outliner.tasks.into_iter().for_each(|task| _ = module.funcs.push(task));
        }
    }
}

fn is_scheduled(op: &Op, wanted: Schedule) -> bool {
    matches!(op.kind, OpKind::For { schedule, .. } if schedule == wanted)
}

struct Outliner {
    schedule: Schedule,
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
        let func = copier.source;
        let op = &copier.source.ops[id];
        if !is_scheduled(op, self.schedule) {
            return false;
        }
        let mut imports = Imports { seen: defined_in(func, op.body()), captured: Vec::new(), remade: Vec::new() };
        func.each_use(op.body(), &mut |value| imports.add(func, value));
        let Imports { captured, remade, .. } = imports;

        let mut task = Builder::new(&func.name);
        let mut inner = Copier::new(func);
        let number: Values = (self.schedule == Schedule::Tasks).then(|| task.param(Ty::I64)).into_iter().collect();
        let params: Values = captured.iter().map(|&value| task.param(func.ty(value))).collect();
        for (&value, &param) in captured.iter().zip(&params).filter(|pair| func.ty(*pair.0) == Ty::I64) {
            let value = copier.get(b, value);
            task.assume_range(param, b.range(value));
        }
        inner.bind(&captured, &params);
        remade.into_iter().for_each(|vector| inner.op(&mut task, &mut Plain, vector));
        inner.inline(&mut task, &mut Plain, op.body(), &number);
        task.jump(task.func.body, &[]);

        let args = copier.get_all(b, &[&op.args[..], &captured].concat());
        let outlined = FuncId::new(self.first + self.tasks.len());
        if self.schedule == Schedule::Tasks {
            b.op(OpKind::Launch(outlined), &args, &[]);
        } else {
            let outcome = b.value(OpKind::Kernel(outlined), &args, Ty::I64);
            crate::gpu::offload::require(b, outcome);
        }
        self.tasks.push(task.finish(Vec::new()));
        true
    }
}
