//! Spreads a parallel loop over a grid, as a grid-stride loop.
//!
//! ```text
//! %sum = for.threads (%i < %n, %sum = 0.0) {      for.grid (%blocks, 1, 1, 256, 1, 1) {
//!   yield (fadd %sum, %x)                           %own = loop over %i = thread, thread + threads, ... below %n
//! }                                           =>    collective.shuffle ...; collective.barrier
//!                                                   if thread 0 of its block { write %partials, %block, %total }
//!                                                 }
//!                                                 extern "oxjit_device_read" %fetched, %partials
//!                                                 %sum = for.epilogue (%block < %blocks, %sum = 0.0) { ... }
//! ```
//!
//! The iterations are independent, and each falls to one thread. `rules` has refused a loop that leaves, or that
//! carries more than reductions. Those are combined across each warp, then across each block, and then on the host. A
//! thread with no iteration gives the identity, so all reach every collective. The grid depends on the extents alone,
//! so the order is the same on every GPU.
//!
//! Left out: selections, such as a least value with its position.

use super::split_reductions::every_nth;
use super::{EachKernel, host};
use crate::analysis::{has_loop, reductions};
use crate::parallel::partials::{combine_rows, identities, row_bytes, write_row};
use crate::rewrite::copy::{Copier, rebuild};
use crate::tuning::gpu;
use oxjit_ir::*;

const WARPS: i64 = gpu::BLOCK_THREADS / Register::WARP_SIZE;

pub fn spread_over_grids(func: &Func) -> Func {
    rebuild(func, &mut EachKernel(spread))
}

fn spread(b: &mut Builder, copier: &mut Copier, op: &Op) -> bool {
    let extents = copier.get_all(b, op.extents());
    let inits = copier.get_all(b, op.inits());
    let combiners: Vec<_> = reductions(copier.source, op).into_iter().flatten().map(|each| each.op).collect();
    let per_block =
        gpu::BLOCK_THREADS * if has_loop(copier.source, op.body()) { 1 } else { gpu::ITERATIONS_PER_THREAD };
    b.remark(RemarkKind::Gpu, "runs as a kernel");
    let size = b.product(&extents);
    let padded = b.binary_int(Binary::Add, size, per_block - 1);
    let needed = b.binary_int(Binary::LShr, padded, per_block.ilog2().into());
    let blocks =
        b.binary_int(Binary::SMin, needed, if inits.is_empty() { gpu::MAX_BLOCKS } else { gpu::MAX_REDUCING_BLOCKS });
    let row = row_bytes(&combiners);
    let bytes = b.binary_int(Binary::Mul, blocks, row);
    let partials = (row > 0).then(|| host::allocate(b, bytes, false)[1]);
    let shape = [blocks, b.int(1), b.int(1), b.int(gpu::BLOCK_THREADS), b.int(1), b.int(1)];
    b.repeat(Schedule::Grid, &shape, &[], |b, _, _| {
        let [block, thread] = [Register::Block(0), Register::Thread(0)].map(|register| b.register(register));
        let [before, step] = [block, blocks].map(|count| b.binary_int(Binary::Mul, count, gpu::BLOCK_THREADS));
        let starts = identities(b, &combiners, &inits);
        let first = b.add(before, thread);
        let own = every_nth(b, copier, op, [first, step], &starts);
        if let Some(partials) = partials {
            reduce_block(b, &combiners, own, [block, thread], partials);
        }
        Values::new()
    });
    if let Some(partials) = partials {
        let fetched = b.value(OpKind::Stack((row * gpu::MAX_REDUCING_BLOCKS) as u32), &[], Ty::PTR);
        host::call(b, &routines::DEVICE_READ, &[fetched, partials, bytes]);
        let totals = combine_rows(b, &combiners, fetched, blocks, &inits);
        copier.bind(&op.results, &totals);
    }
    true
}

fn reduce_block(
    b: &mut Builder,
    combiners: &[Binary],
    mut values: Values,
    [block, thread]: [Value; 2],
    partials: Value,
) {
    let lane = b.binary_int(Binary::And, thread, Register::WARP_SIZE - 1);
    let row = row_bytes(combiners);
    for distance in [16, 8, 4, 2, 1] {
        let partner = b.binary_int(Binary::Xor, lane, distance);
        for (value, &combiner) in values.iter_mut().zip(combiners) {
            let other = shuffle(b, *value, partner);
            *value = b.binary(combiner, *value, other);
        }
    }
    let shared = b.value(OpKind::Device(Device::Shared(0, (row * WARPS) as u32)), &[], Ty::PTR);
    let leads_warp = b.compare_int(Compare::Eq, lane, 0);
    let warp = b.binary_int(Binary::UDiv, thread, Register::WARP_SIZE);
    b.only_if(leads_warp, &[], |b| {
        write_row(b, shared, warp, &values);
        Values::new()
    });
    b.collective(Collective::Barrier, &[]);
    let leads_block = b.compare_int(Compare::Eq, thread, 0);
    b.only_if(leads_block, &[], |b| {
        let second = b.int(row);
        let others = b.int(WARPS - 1);
        let rest = b.offset(shared, second);
        let totals = combine_rows(b, combiners, rest, others, &values);
        write_row(b, partials, block, &totals);
        Values::new()
    });
}

/// Another lane's value, of any type.
fn shuffle(b: &mut Builder, value: Value, lane: Value) -> Value {
    let own = b.func.lane(value);
    let all = b.int(u32::MAX.into());
    let bits = b.integer_bits(value);
    let wide = b.resize(bits, Lane::I64, false);
    let mut moved = b.collective(Collective::Shuffle, &[all, wide, lane]);
    if own.bits() > 32 {
        let high = b.binary_int(Binary::LShr, wide, 32);
        let high = b.collective(Collective::Shuffle, &[all, high, lane]);
        let high = b.binary_int(Binary::Shl, high, 32);
        moved = b.or(moved, high);
    }
    let narrow = b.resize(moved, b.func.lane(bits), false);
    b.cast(Cast::Bits, narrow, own)
}
