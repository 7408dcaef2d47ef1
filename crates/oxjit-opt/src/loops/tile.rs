//! Cuts loops that stride across memory into tiles, so that a cache line is used up before it is evicted.
//!
//! A *sweep* is an ordered loop along rows whose every step visits all the rows, as in `y[:, t] += y[:, t - 1]`. It
//! runs to its end for a few rows, and then starts again for the next few:
//!
//! ```text
//! for (%t < %steps) {                  for (%tile < %tiles) {
//!   for (%i < %rows) {                   for (%t < %steps) {
//!     load %y, %i, %t          =>          for (%k < %height) {
//!     ...                                    load %y, %tile * %height + %k, %t
//! ```
//!
//! That needs the rows to be independent slices of the [`Nest`]. If its test fails, there is one tile as high as all
//! the rows, which is the original order.
//!
//! A *transposition* is an independent loop over several axes that goes along one array and across another, as in
//! `a + a.T`. Its last two axes are done in blocks. Its iterations may run in any order, so that needs no test.

use crate::analysis::{Nest, Provenance, Summaries, has_loop, indices_in, locality_gain};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning::{BLOCK_COLUMNS, BLOCK_ROWS, CACHE_LINE_BYTES, CACHED_BYTES, SWEEP_TILE_ELEMENTS};
use oxjit_ir::*;
use std::cell::LazyCell;

pub fn tile(func: &Func, summaries: &Summaries) -> Option<Func> {
    let provenance = LazyCell::new(|| Provenance::of(func, summaries));
    func.any_op(func.body, |op| sweep_steps(func, op).is_some() || crossed_axis(func, op).is_some())
        .then(|| rebuild(func, &mut Tiler { provenance: &provenance }))
}

/// What going along `outer` before `inner` would gain in a loop's body.
fn gain(func: &Func, body: RegionId, outer: Value, inner: Value) -> Vec<i32> {
    let mut gains = Vec::new();
    func.walk(body, &mut |_, op| gains.push(locality_gain(func, op, outer, inner)));
    gains
}

/// The loops that make up a step of a sweep.
fn sweep_steps<'a>(func: &'a Func, op: &Op) -> Option<Vec<&'a Op>> {
    if op.kind != (OpKind::For { rank: 1, schedule: Schedule::Ordered }) || !op.inits().is_empty() {
        return None;
    }
    let ops = func.regions[op.body()].ops.iter().map(|&id| &func.ops[id]);
    let loops: Vec<_> = ops.filter(|inner| inner.region.is_some()).collect();
    let is_over_rows = |inner: &&Op| {
        matches!(inner.kind, OpKind::For { rank: 1.., .. })
            && inner.inits().is_empty()
            && inner.extents().iter().all(|&extent| func.home(extent) < Some(op.body()))
            && !func.escapes(inner.body())
    };
    let across = |inner: &&Op| gain(func, inner.body(), func.indices(op)[0], func.indices(inner)[0]);
    (loops.iter().all(is_over_rows) && loops.iter().flat_map(across).sum::<i32>() > 0).then_some(loops)
}

/// The array that a transposition goes across, and the axis that its last index runs along.
fn crossed_axis(func: &Func, op: &Op) -> Option<(Value, usize)> {
    let OpKind::For { rank: 2.., schedule: Schedule::Independent | Schedule::Threads } = op.kind else { return None };
    let &[.., row, column] = func.indices(op) else { return None };
    let is_short = |&extent: &Value| func.as_int(extent).is_some_and(|known| known <= BLOCK_ROWS);
    let suits = op.inits().is_empty()
        && !op.extents().iter().rev().take(2).any(is_short)
        && !has_loop(func, op.body())
        && !func.escapes(op.body());
    let mut ops = func.regions[op.body()].ops.iter().map(|&id| &func.ops[id]);
    let access = ops.find(|access| suits && locality_gain(func, access, row, column) == 1)?;
    let axis = func.element_index(access).iter().position(|&at| !indices_in(func, at, &[column]).is_empty())?;
    (func.home(access.array()) < Some(op.body())).then_some((access.array(), axis))
}

struct Tiler<'a, F> {
    provenance: &'a LazyCell<Provenance<'a>, F>,
}

impl<'a, F: FnOnce() -> Provenance<'a>> Rewrite for Tiler<'a, F> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let (func, op) = (copier.source, &copier.source.ops[id]);
        if let Some((array, axis)) = crossed_axis(func, op) {
            let array = copier.get(b, array);
            let stride = b.strides(array)[axis];
            transpose_in_blocks(b, copier, op, stride);
            return true;
        }
        let Some(loops) = sweep_steps(func, op) else { return false };
        let Some(is_safe) = rows_are_independent(b, copier, op, &loops, self.provenance) else { return false };
        sweep_in_tiles(b, copier, op, &loops, is_safe);
        true
    }
}

fn rows_are_independent(
    b: &mut Builder,
    copier: &Copier,
    op: &Op,
    loops: &[&Op],
    provenance: &Provenance,
) -> Option<Value> {
    let func = copier.source;
    let nest = Nest::of(func, op)?;
    let row_of = |access: &Op| {
        let around = loops.iter().find(|inner| func.nest(inner.body()).contains(&access.parent))?;
        Some(func.indices(around)[0])
    };
    nest.test(b, copier, provenance, &nest.slicing(row_of)?)
}

fn sweep_in_tiles(b: &mut Builder, copier: &mut Copier, op: &Op, loops: &[&Op], is_safe: Value) {
    let mut rows = b.int(1);
    let mut row_elements = b.int(1);
    for inner in loops {
        let extents = copier.get_all(b, inner.extents());
        rows = b.binary(Binary::SMax, rows, extents[0]);
        let elements = b.product(&extents[1..]);
        row_elements = b.binary(Binary::SMax, row_elements, elements);
    }
    let wanted = b.int(SWEEP_TILE_ELEMENTS);
    let tile_rows = groups(b, wanted, row_elements);
    let height = b.select(is_safe, tile_rows, rows);
    let tiles = groups(b, rows, height);
    b.remark(RemarkKind::Reordered, "it runs for a few rows at a time, so as to stay in the cache");
    b.repeat(Schedule::Ordered, &[tiles], &[], |b, tile, _| {
        let first = b.mul(tile[0], height);
        copier.reschedule(b, &mut Rows { step: op.body(), first, height }, op, Schedule::Ordered);
        Values::new()
    });
}

/// How many groups of a positive size there are in a count.
fn groups(b: &mut Builder, count: Value, size: Value) -> Value {
    let spare = b.binary_int(Binary::Sub, size, 1);
    let padded = b.add(count, spare);
    b.integer_divmod(padded, size, false).0
}

/// The length of the part of an axis that starts at `first`.
fn part(b: &mut Builder, extent: Value, first: Value, size: Value) -> Value {
    let left = b.sub(extent, first);
    let length = b.binary(Binary::SMin, left, size);
    b.binary_int(Binary::SMax, length, 0)
}

/// Keeps the loops of a step to some of their rows.
struct Rows {
    step: RegionId,
    first: Value,
    height: Value,
}

impl Rewrite for Rows {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let (OpKind::For { schedule, .. }, true) = (&op.kind, op.parent == self.step) else { return false };
        let mut extents = copier.get_all(b, op.extents());
        extents[0] = part(b, extents[0], self.first, self.height);
        b.repeat(*schedule, &extents, &[], |b, index, _| {
            let mut index = Values::from(index);
            index[0] = b.add(index[0], self.first);
            copier.iteration(b, &mut Plain, op, &index, &[])
        });
        true
    }
}

/// Whether so many lines, this far apart, stay in the cache. A stride's factors of two leave some of its sets unused.
fn lines_stay_cached(b: &mut Builder, lines: Value, stride: Value) -> Value {
    let negated = b.neg(stride);
    let alignment = b.and(stride, negated);
    let each = b.binary_int(Binary::UMax, alignment, CACHE_LINE_BYTES);
    let bytes = b.binary(Binary::MulSaturating, lines, each);
    b.compare_int(Compare::ULe, bytes, CACHED_BYTES)
}

fn transpose_in_blocks(b: &mut Builder, copier: &mut Copier, op: &Op, stride: Value) {
    let OpKind::For { schedule, .. } = op.kind else { unreachable!("a transposition is a counted loop") };
    let extents = copier.get_all(b, op.extents());
    let (leading, plane) = extents.split_at(extents.len() - 2);
    let takes_whole_rows = lines_stay_cached(b, plane[1], stride);
    let whole_row = b.binary_int(Binary::SMax, plane[1], 1);
    let narrow = b.int(BLOCK_COLUMNS);
    let sizes = [b.int(BLOCK_ROWS), b.select(takes_whole_rows, whole_row, narrow)];
    let blocks = [0, 1].map(|axis| groups(b, plane[axis], sizes[axis]));
    b.remark(RemarkKind::Reordered, "it goes along one array and across another, so it runs in blocks");
    b.repeat(schedule, &[leading, &blocks[..1]].concat(), &[], |b, outer, _| {
        let (leading, band) = outer.split_at(leading.len());
        b.repeat(Schedule::Ordered, &blocks[1..], &[], |b, block, _| {
            let firsts = [b.mul(band[0], sizes[0]), b.mul(block[0], sizes[1])];
            let lengths = [0, 1].map(|axis| part(b, plane[axis], firsts[axis], sizes[axis]));
            let mut block = |b: &mut Builder, columns: Value| {
                b.repeat(Schedule::Independent, &[lengths[0]], &[], |b, row, _| {
                    b.repeat(Schedule::Independent, &[columns], &[], |b, column, _| {
                        let place = [b.add(row[0], firsts[0]), b.add(column[0], firsts[1])];
                        copier.iteration(b, &mut Plain, op, &[leading, &place].concat(), &[])
                    })
                })
            };
            // A row of a narrow block is too short to pay for setting a loop up.
            let is_narrow = b.compare(Compare::Eq, lengths[1], narrow);
            let is_other = b.not(is_narrow);
            b.only_if(is_narrow, &[], |b| block(b, narrow));
            b.only_if(is_other, &[], |b| block(b, lengths[1]))
        })
    });
}
