//! Combines what the threads of a grid have reduced: across each warp, each block, and then the blocks.
//!
//! Every thread must come here, with the identity if it had no iteration. The order depends on the grid alone.

use super::interleave::stepping;
use crate::parallel::partials::{combine_rows, identities, read_row, row_bytes, write_row};
use crate::tuning::gpu;
use oxjit_ir::*;

const WARPS: i64 = gpu::BLOCK_THREADS / Register::WARP_SIZE;

/// For a grid of one block: leaves the total of the rows of `partials` in the first. There is at least one.
pub fn reduce_rows(b: &mut Builder, combiners: &[Binary], like: &[Value], partials: Value, rows: Value) {
    let [zero, step] = [0, gpu::BLOCK_THREADS].map(|constant| b.int(constant));
    let thread = b.register(Register::Thread(0));
    let first = read_row(b, partials, zero, like);
    let starts = identities(b, combiners, &first);
    let (_, own) = stepping(b, [thread, step, rows], &starts, |b, row, totals| {
        let partial = read_row(b, partials, row, like);
        combiners.iter().zip(totals).zip(partial).map(|((&op, &total), partial)| b.binary(op, total, partial)).collect()
    });
    reduce_block(b, combiners, own, partials);
}

/// Leaves the block's totals in its row of `partials`.
pub fn reduce_block(b: &mut Builder, combiners: &[Binary], mut values: Values, partials: Value) {
    let [block, thread] = [Register::Block(0), Register::Thread(0)].map(|register| b.register(register));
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
