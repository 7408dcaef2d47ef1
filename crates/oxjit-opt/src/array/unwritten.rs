//! For `OXJIT_DEBUG=1`: raises at a load that finds the mark of unwritten memory, unless the element is only copied.
//!
//! ```text
//! %x = load %a, 0      %x = load %a, 0
//! %y = fneg %x     =>  check (ne (bits %x), MARK)
//!                      %y = fneg %x
//! ```
//!
//! The front end fills `np.empty` memory with the mark. A copy keeps its bits, so the check at whichever load is at
//! last computed with, or returned, still finds it. Only checks are added, so a program that passes them does what it
//! did.
//!
//! Left out: types too narrow to spare a mark, and reads by routines. Data that equals the mark raises too.

use crate::analysis::region_owners;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

/// Takes the front end's IR, in which each array expression still has loads of its own.
pub fn check_unwritten(module: &mut Module) {
    for func in module.funcs.values_mut() {
        *func = rebuild(func, &mut Checker { needed: needed(func) });
    }
}

/// The values that may be computed with or returned, rather than just moved to other memory.
fn needed(func: &Func) -> EntitySet<Value> {
    let mut pending = Vec::<Value>::new();
    let owners = region_owners(func);
    // What each value may be a copy of.
    let mut sources = SecondaryMap::<Value, Vec<Value>>::new();
    let mut link = |copies: &[Value], originals: &[Value]| {
        copies.iter().zip(originals).for_each(|(&copy, &original)| sources[copy].push(original))
    };
    func.walk(func.body, &mut |_, op| {
        let computed_with = match op.kind {
            OpKind::Store => op.args.len() - func.stored_parts(op).len(),
            OpKind::Write => 2,
            OpKind::Select => {
                op.arms().into_iter().for_each(|arm| link(&op.results, &[arm]));
                1
            }
            OpKind::Loop | OpKind::For { .. } => {
                link(func.carried(op), op.inits());
                link(&op.results, func.carried(op));
                op.extents().len()
            }
            _ => op.args.len(),
        };
        pending.extend(&op.args[..computed_with]);
    });
    for (label, values) in func.jumps(func.body) {
        match owners[label].map(|id| &func.ops[id]) {
            Some(op) if op.kind == OpKind::Scope => link(&op.results, values),
            Some(op) => link(func.carried(op), values),
            None => pending.extend(values),
        }
    }
    let mut needed = EntitySet::new();
    while let Some(value) = pending.pop() {
        if needed.insert(value) {
            pending.extend(&sources[value]);
        }
    }
    needed
}

struct Checker {
    needed: EntitySet<Value>,
}

impl Rewrite for Checker {
    fn follow(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        let op = &copier.source.ops[id];
        for &part in op.results.iter().filter(|&&part| op.kind == OpKind::Load && self.needed.contains(part)) {
            let Some(mark) = copier.source.lane(part).unwritten() else { return };
            let part = copier.get(b, part);
            let bits = b.integer_bits(part);
            let is_written = b.compare_int(Compare::Ne, bits, mark as i64);
            let message =
                "this reads an element that was never written, of an array from `np.empty` or `np.empty_like`";
            b.check(is_written, Site::plain("RuntimeError", message), &[]);
        }
    }
}
