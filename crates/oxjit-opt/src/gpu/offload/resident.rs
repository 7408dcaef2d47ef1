//! Keeps the results of reductions on the GPU until the host needs them, as it never does in `x / x.sum()`.
//!
//! What is computed from such a result by pure operations waits too. A kernel that uses it reads the result and repeats
//! those operations, and the host does the same, after a fetch, at its first use. The memory is never written again.

use super::{host, is_kernel};
use crate::analysis::each_use;
use crate::parallel::partials::read_row;
use crate::rewrite::copy::{Copier, Plain};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// Whether a value is a kernel's result, or a pure function of one.
pub fn comes_from_a_kernel(func: &Func, value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], EntitySet::new());
    while let Some(value) = pending.pop() {
        match func.def_op(value).filter(|_| seen.insert(value)) {
            Some(op) if is_kernel(op) => return true,
            Some(op) if op.kind.effect() == Effect::Pure => pending.extend(&op.args),
            _ => {}
        }
    }
    false
}

/// Brings rows of these sizes to the host, end to end. Several are gathered by a kernel, so that the host waits once.
fn download(b: &mut Builder, rows: &[(Value, i64)]) -> Value {
    let total: i64 = rows.iter().map(|row| row.1).sum();
    let (bytes, one, mut source) = (b.int(total), b.int(1), rows[0].0);
    if rows.len() > 1 {
        [_, source] = host::allocate(b, bytes, false);
        b.repeat(Schedule::Grid, &[one; 6], &[], |b, _, _| {
            let words = rows.iter().flat_map(|&(row, size)| (0..size).step_by(8).map(move |offset| (row, offset)));
            for (place, (row, offset)) in words.enumerate() {
                let [from, to] = [offset, 8 * place as i64].map(|offset| b.int(offset));
                let word = b.read(row, from, Ty::I64);
                b.write(source, to, word);
            }
            Values::new()
        });
    }
    let fetched = b.value(OpKind::Stack(total as u32), &[], Ty::PTR);
    b.remark(RemarkKind::Host, "the host waits for the GPU, and fetches the result of a reduction");
    host::call(b, &routines::DEVICE_READ, &[fetched, source, bytes]);
    fetched
}

/// All by the source's values and operations.
#[derive(Default)]
pub struct Resident {
    /// Where each kernel has left a word for each of its results.
    rows: FxHashMap<OpId, Value>,
    /// The values that have waited, each with its copy if the host has since made one.
    waiting: FxHashMap<Value, Option<Value>>,
}

impl Resident {
    pub fn add_results(&mut self, func: &Func, kernel: OpId, row: Value) {
        self.rows.insert(kernel, row);
        self.waiting.extend(func.ops[kernel].results.iter().map(|&result| (result, None)));
    }

    fn is_waiting(&self, b: &Builder, value: Value) -> bool {
        self.waiting.get(&value).is_some_and(|copy| !copy.is_some_and(|copy| b.is_visible(copy)))
    }

    /// Whether an operation of the host is left for later.
    pub fn defers(&mut self, b: &Builder, op: &Op) -> bool {
        let waits = op.kind.effect() == Effect::Pure && op.args.iter().any(|&arg| self.is_waiting(b, arg));
        if waits {
            self.waiting.extend(op.results.iter().map(|&result| (result, None)));
        }
        waits
    }

    /// The operations that give those of these values that are waiting, each after those that it needs.
    fn needed(&self, b: &Builder, func: &Func, values: &[Value]) -> Vec<OpId> {
        fn visit(resident: &Resident, b: &Builder, func: &Func, value: Value, order: &mut Vec<OpId>) {
            let Def::Result(id) = func.def(value) else { return };
            if resident.is_waiting(b, value) && !order.contains(&id) {
                let operands = if resident.rows.contains_key(&id) { &[][..] } else { &func.ops[id].args };
                operands.iter().for_each(|&operand| visit(resident, b, func, operand, order));
                order.push(id);
            }
        }
        let mut order = Vec::new();
        values.iter().for_each(|&value| visit(self, b, func, value, &mut order));
        order
    }

    /// Makes the operations, with each kernel's results read from where `reach` says that its row is.
    fn remake(
        &self,
        b: &mut Builder,
        copier: &mut Copier,
        ops: &[OpId],
        mut reach: impl FnMut(&mut Builder, Value, i64) -> Value,
    ) {
        for &id in ops {
            let Some(&row) = self.rows.get(&id) else {
                copier.op(b, &mut Plain, id);
                continue;
            };
            let results = &copier.source.ops[id].results;
            let like: Values = results.iter().map(|&result| b.constant(copier.source.ty(result), 0)).collect();
            let [row, first] = [reach(b, row, 8 * like.len() as i64), b.int(0)];
            copier.bind(results, &read_row(b, row, first, &like));
        }
    }

    /// Gives the host these values.
    pub fn fetch(&mut self, b: &mut Builder, copier: &mut Copier, values: &[Value]) {
        let ops = self.needed(b, copier.source, values);
        let size = |id: OpId| 8 * copier.source.ops[id].results.len() as i64;
        let rows: Vec<_> = ops.iter().filter_map(|&id| Some((*self.rows.get(&id)?, size(id)))).collect();
        if rows.is_empty() {
            self.remake(b, copier, &ops, |_, row, _| row);
        } else {
            let (fetched, mut before) = (download(b, &rows), 0);
            self.remake(b, copier, &ops, |b, _, bytes| {
                let offset = b.int(before);
                before += bytes;
                b.offset(fetched, offset)
            });
        }
        for &result in ops.iter().flat_map(|&id| &copier.source.ops[id].results) {
            self.waiting.insert(result, Some(copier.get(b, result)));
        }
    }

    /// Before a loop of the host, fetches what its iterations would each have to.
    pub fn fetch_for_loop(&mut self, b: &mut Builder, copier: &mut Copier, region: RegionId) {
        let func = copier.source;
        for op in func.regions[region].ops.iter().map(|&id| &func.ops[id]) {
            self.fetch(b, copier, if is_kernel(op) { op.extents() } else { &op.args });
            op.region.filter(|_| !is_kernel(op)).into_iter().for_each(|body| self.fetch_for_loop(b, copier, body));
        }
    }

    /// At the top of a kernel: a copier that has all that the kernel uses.
    pub fn in_kernel<'a>(&self, b: &mut Builder, copier: &Copier<'a>, kernel: &Op) -> Copier<'a> {
        let mut used = Vec::new();
        each_use(copier.source, kernel, &mut |value| used.push(value));
        let mut inside = copier.clone();
        self.remake(b, &mut inside, &self.needed(b, copier.source, &used), |_, row, _| row);
        inside
    }
}
