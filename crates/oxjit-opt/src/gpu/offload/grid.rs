//! Spreads a parallel loop over a grid, as a grid-stride loop.
//!
//! ```text
//! %sum = for.threads (%i < %n, %sum = 0.0) {      for.grid (%blocks, 1, 1, 256, 1, 1) {
//!   yield (fadd %sum, %x)                           %own = loops over packets, then over the iterations left
//! }                                           =>    write %partials, %block, (the total of the block's %own)
//!                                                 }
//!                                                 for.grid (1, 1, 1, 256, 1, 1) { write %partials, 0, (their total) }
//!                                                 %sum = read %partials, 0      wherever it is needed
//! ```
//!
//! The iterations are independent, and each falls to one thread. `rules` has refused a loop that leaves, or that
//! carries more than reductions. The grid depends on the extents alone, and a thread's share on those and on whether
//! the packets fit, so the order is the same on every GPU. Memory that no store of a kernel may alias is read-only.
//!
//! Left out: selections, such as a least value with its position.

use super::block_reduction::{reduce_block, reduce_rows};
use super::interleave::{every_nth, most_iterations};
use super::packets::Packets;
use super::resident::Resident;
use super::{host, is_kernel};
use crate::analysis::{defined_in, may_alias, reductions};
use crate::parallel::partials::{identities, row_bytes};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::gpu;
use oxjit_ir::*;

pub fn spread_over_grids(func: &Func) -> Func {
    rebuild(func, &mut Spreader(Resident::default()))
}

struct Spreader(Resident);

impl Rewrite for Spreader {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        if !is_kernel(op) {
            if self.0.defers(b, op) {
                return true;
            }
            self.0.fetch(b, copier, &op.args);
            op.region.filter(|_| op.kind.is_loop()).into_iter().for_each(|body| self.0.fetch_for_loop(b, copier, body));
            return false;
        }
        self.0.fetch(b, copier, op.extents());
        if matches!(op.kind, OpKind::For { schedule: Schedule::Grid, .. }) {
            let shape = copier.get_all(b, op.extents());
            b.repeat(Schedule::Grid, &shape, &[], |b, index, _| {
                let mut inside = self.0.in_kernel(b, copier, op);
                promise_read_only(b, &mut inside, op);
                inside.iteration(b, &mut Plain, op, index, &[])
            });
        } else {
            self.spread(b, copier, id);
        }
        true
    }

    fn before_jump(&mut self, b: &mut Builder, copier: &mut Copier, _: RegionId, values: &[Value]) {
        self.0.fetch(b, copier, values);
    }
}

fn launch(b: &mut Builder, blocks: Value, thread: impl FnOnce(&mut Builder)) {
    let shape = [blocks, b.int(1), b.int(1), b.int(gpu::BLOCK_THREADS), b.int(1), b.int(1)];
    b.repeat(Schedule::Grid, &shape, &[], |b, _, _| {
        thread(b);
        Values::new()
    });
}

impl Spreader {
    fn spread(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) {
        let func = copier.source;
        let op = &func.ops[id];
        let combiners: Vec<_> = reductions(func, op).into_iter().flatten().map(|each| each.op).collect();
        let packets = Packets::of(func, op);
        let plain = most_iterations(func, op).min(gpu::INTERLEAVED_ITERATIONS);
        let per_block = gpu::BLOCK_THREADS * packets.as_ref().map_or(plain, Packets::iterations_per_thread);
        b.remark(RemarkKind::Gpu, "runs as a kernel");
        let extents = copier.get_all(b, op.extents());
        let size = b.product(&extents);
        let padded = b.binary_int(Binary::Add, size, per_block - 1);
        let needed = b.binary_int(Binary::LShr, padded, per_block.ilog2().into());
        if combiners.is_empty() {
            let blocks = b.binary_int(Binary::SMin, needed, gpu::MAX_BLOCKS);
            return launch(b, blocks, |b| _ = self.share(b, copier, op, packets, blocks, &[]));
        }
        let capped = b.binary_int(Binary::SMin, needed, gpu::MAX_REDUCING_BLOCKS);
        let blocks = b.binary_int(Binary::SMax, capped, 1);
        let bytes = b.binary_int(Binary::Mul, blocks, row_bytes(&combiners));
        let [_, partials] = host::allocate(b, bytes, false);
        launch(b, blocks, |b| {
            let own = self.share(b, copier, op, packets, blocks, &combiners);
            reduce_block(b, &combiners, own, partials);
        });
        let are_several = b.compare_int(Compare::Ne, blocks, 1);
        b.only_if(are_several, &[], |b| {
            let like: Values = op.results.iter().map(|&result| b.constant(func.ty(result), 0)).collect();
            let one = b.int(1);
            launch(b, one, |b| reduce_rows(b, &combiners, &like, partials, blocks));
            Values::new()
        });
        self.0.add_results(func, id, partials);
        // Nothing may go on with the result of a loop that has failed.
        if func.any_op(op.body(), |op| op.kind.effect() == Effect::Raises || matches!(op.kind, OpKind::Call(_))) {
            self.0.fetch(b, copier, &op.results);
        }
    }

    /// One thread's iterations. The first thread's reductions start from the loop's initial values.
    fn share(
        &self,
        b: &mut Builder,
        copier: &Copier,
        op: &Op,
        packets: Option<Packets>,
        blocks: Value,
        combiners: &[Binary],
    ) -> Values {
        let mut copier = self.0.in_kernel(b, copier, op);
        let packets = packets.map(|packets| (packets.fit(b, &copier), packets));
        promise_read_only(b, &mut copier, op);
        let [block, thread] = [Register::Block(0), Register::Thread(0)].map(|register| b.register(register));
        let [before, step] = [block, blocks].map(|count| b.binary_int(Binary::Mul, count, gpu::BLOCK_THREADS));
        let own = b.add(before, thread);
        let is_first = b.compare_int(Compare::Eq, own, 0);
        let inits = copier.get_all(b, op.inits());
        let neutral = identities(b, combiners, &inits);
        let starts: Values =
            inits.iter().zip(neutral).map(|(&init, neutral)| b.select(is_first, init, neutral)).collect();
        let (covered, carried) = match packets {
            Some((fit, packets)) => packets.run(b, &copier, fit, blocks, &starts),
            None => (b.int(0), starts),
        };
        let first = b.add(covered, own);
        every_nth(b, &copier, op, [first, step], &carried)
    }
}

fn promise_read_only(b: &mut Builder, copier: &mut Copier, kernel: &Op) {
    let func = copier.source;
    if func.any_op(kernel.body(), |op| matches!(op.kind, OpKind::Call(_))) {
        return;
    }
    let inside = defined_in(func, kernel.body());
    let (mut read, mut written) = (Vec::new(), Vec::new());
    func.walk(kernel.body(), &mut |_, op| match op.kind {
        OpKind::Read if !inside.contains(op.base()) && !read.contains(&op.base()) => read.push(op.base()),
        OpKind::Write | OpKind::Atomic(_) => written.push(op.base()),
        _ => {}
    });
    let is_constant =
        |&base: &Value| func.bits(base).is_none() && !written.iter().any(|&other| may_alias(func, base, other));
    for base in read.into_iter().filter(is_constant) {
        let pointer = copier.get(b, base);
        let promise = OpKind::Device(Device::Promise { alignment: 1, is_read_only: true });
        copier.bind(&[base], &[b.value(promise, &[pointer], Ty::PTR)]);
    }
}
