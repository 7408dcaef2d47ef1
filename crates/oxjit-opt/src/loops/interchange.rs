//! Loop interchange, with tiling and distribution. It turns a nest inside out where its inner loop strides across the
//! memory that its outer loop runs along, as in `a.sum(axis=0)` and `vector @ matrix`.
//!
//! ```text
//! for.independent (%j < %columns) {             for.independent (%tile < %tiles) {
//!   %sum = for (%i < %rows, %sum = 0.0) {         for.independent (%j in %tile) { sums[%j] = 0.0 }
//!     yield (fadd %sum, (load %a, %i, %j))  =>    for (%i < %rows) {
//!   }                                               for.independent (%j in %tile) { sums[%j] += load %a, %i, %j }
//!   store %out, %j, %sum                          }
//! }                                               for.independent (%j in %tile) { store %out, %j, sums[%j] }
//!                                               }
//! ```
//!
//! The outer loop is cut into tiles. Each stage of its body then runs for a whole tile, and hands its values to the
//! next in small arrays (scalar expansion). Distribution alone pays where expensive arithmetic follows an inner loop,
//! as in `np.exp(matrix @ vector)`, since a stage with no loop in it can be vectorised.
//!
//! The outer loop's iterations are established as independent and cannot end early, so they may be interleaved in any
//! way. Each still does its own operations in their order, so every result has the same bits. If the loop is a
//! reduction, only its last stage may use what it carries, and that stage runs the iterations in their order.
//!
//! Left out: ordered loops, bodies that call or make arrays, and inner loops whose extent differs between outer
//! iterations.

use crate::analysis::{continues_early, defined_in, each_use, has_call, has_loop, is_addressing, locality_gain};
use crate::rewrite::copy::{Copier, Plain, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub fn interchange(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| choose(func, op).is_some()).then(|| rebuild(func, &mut Interchanger))
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Interchange,
    /// Only cuts the body after each inner loop.
    Distribute,
}

fn choose(func: &Func, outer: &Op) -> Option<Change> {
    let OpKind::For { rank: 1.., schedule: schedule @ (Schedule::Independent | Schedule::Threads) } = outer.kind else {
        return None;
    };
    let body = outer.body();
    if !has_loop(func, body) || continues_early(func, body) || func.escapes(body) {
        return None;
    }
    let inside = defined_in(func, body);
    let index = func.regions[body].params[outer.extents().len() - 1];
    let is_short = func
        .as_int(outer.extents()[outer.extents().len() - 1])
        .is_some_and(|extent| extent < tuning::MIN_OUTER_ITERATIONS);
    let mut gain = 0;
    let mut is_even = true;
    let mut ends_expensively = false;
    for op in func.regions[body].ops.iter().map(|&id| &func.ops[id]) {
        if op.results.iter().any(|&result| func.ty(result).as_array().is_some() || func.lane(result).is_pointer()) {
            return None;
        }
        let Some(inner) = op.region.filter(|_| is_stage(func, op)) else {
            ends_expensively |= matches!(op.kind, OpKind::Math(_));
            continue;
        };
        is_even &= !op.extents().iter().any(|&extent| inside.contains(extent));
        let fastest = func.regions[inner].params[op.extents().len() - 1];
        func.walk(inner, &mut |_, op| gain += locality_gain(func, op, index, fastest));
        ends_expensively = false;
    }
    if is_short || has_call(func, body) {
        return None;
    }
    // Tiles would leave a few long iterations to one thread.
    let pays_to_distribute = ends_expensively && schedule != Schedule::Threads;
    let can_carry = outer.inits().is_empty() || (pays_to_distribute && carries_last(func, outer));
    if !can_carry {
        return None;
    }
    if gain > 0 && is_even {
        return Some(Change::Interchange);
    }
    pays_to_distribute.then_some(Change::Distribute)
}

/// The operations up to the last inner loop, and those after it.
fn around_last_stage(func: &Func, body: RegionId) -> (&[OpId], &[OpId]) {
    let ops = &func.regions[body].ops;
    ops.split_at(ops.iter().rposition(|&id| is_stage(func, &func.ops[id])).map_or(0, |last| last + 1))
}

/// Whether what a loop carries is used only after its last inner loop.
fn carries_last(func: &Func, outer: &Op) -> bool {
    let mut is_used = false;
    for &id in around_last_stage(func, outer.body()).0 {
        each_use(func, &func.ops[id], &mut |value| is_used |= func.carried(outer).contains(&value));
    }
    !is_used
}

fn is_stage(func: &Func, op: &Op) -> bool {
    matches!(op.kind, OpKind::For { rank: 1.., .. }) && !has_loop(func, op.body())
}

struct Interchanger;

impl Rewrite for Interchanger {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let func = copier.source;
        let outer = &copier.source.ops[id];
        let OpKind::For { schedule, .. } = outer.kind else { return false };
        let Some(change) = choose(func, outer) else { return false };
        let width = if schedule == Schedule::Threads { tuning::THREADED_TILE_WIDTH } else { tuning::TILE_WIDTH };
        let mut extents = copier.get_all(b, outer.extents());
        b.remark(
            RemarkKind::Reordered,
            match change {
                Change::Interchange => "its loops are interchanged, so as to go along memory",
                Change::Distribute => "what follows its inner loop has a loop of its own, so as to be vectorised",
            },
        );
        let last = extents.len() - 1;
        let count = extents[last];
        let padded = b.binary_int(Binary::Add, extents[last], width - 1);
        extents[last] = b.binary_int(Binary::LShr, padded, width.ilog2().into());
        let inits = copier.get_all(b, outer.inits());
        let schedule = if inits.is_empty() { schedule } else { Schedule::Ordered };
        let results = b.repeat(schedule, &extents, &inits, |b, index, carried| {
            let params = &func.regions[outer.body()].params;
            copier.bind(&params[..last], index);
            let first = b.binary_int(Binary::Mul, index[last], width);
            let left = b.sub(count, first);
            let length = b.binary_int(Binary::SMin, left, width);
            let arrays = FxHashMap::default();
            let repeated = Vec::new();
            let yielded = match &func.regions[outer.body()].end {
                End::Jump(_, values) => &values[..],
                _ => &[],
            };
            let mut tile = Tile { func, index: params[last], first, length, width, arrays, repeated, yielded };
            tile.run(b, copier, outer, change, carried)
        });
        copier.bind(&outer.results, &results);
        true
    }
}

struct Tile<'a> {
    func: &'a Func,
    index: Value,
    first: Value,
    length: Value,
    width: i64,
    /// Where the values of earlier stages are.
    arrays: FxHashMap<Value, Value>,
    /// The earlier operations that make positions from the index. Each stage repeats them, so that they stay affine.
    repeated: Vec<OpId>,
    yielded: &'a [Value],
}

impl Tile<'_> {
    /// Gives what the outer loop carries on.
    fn run(&mut self, b: &mut Builder, copier: &mut Copier, outer: &Op, change: Change, carried: &[Value]) -> Values {
        let func = self.func;
        let (looping, after) = around_last_stage(func, outer.body());
        if change == Change::Distribute {
            self.plain_stage(b, copier, looping, None, after);
        } else {
            let mut rest = &func.regions[outer.body()].ops[..];
            while let Some(at) = rest.iter().position(|&id| is_stage(func, &func.ops[id])) {
                let inner = &func.ops[rest[at]];
                self.plain_stage(b, copier, &rest[..at], Some(inner), &rest[at..]);
                self.loop_stage(b, copier, inner);
                rest = &rest[at + 1..];
            }
        }
        b.repeat(Schedule::Independent, &[self.length], carried, |b, at, carried| {
            copier.bind(func.carried(outer), carried);
            self.enter(b, copier, at[0]);
            self.copy(b, copier, after);
            if b.is_ended() { carried.into() } else { copier.get_all(b, self.yielded) }
        })
    }

    /// Puts the values of earlier stages at hand.
    fn enter(&self, b: &mut Builder, copier: &mut Copier, at: Value) {
        copier.bind(&[self.index], &[b.add(self.first, at)]);
        let mut earlier: Vec<_> = self.arrays.keys().copied().collect();
        earlier.sort_unstable();
        for value in earlier {
            let (array, offset) = self.place(b, value, at);
            copier.bind(&[value], &[b.read(array, offset, self.func.ty(value))]);
        }
        self.repeated.iter().for_each(|&op| copier.op(b, &mut Plain, op));
    }

    fn copy(&self, b: &mut Builder, copier: &mut Copier, ops: &[OpId]) {
        for &id in ops {
            b.span = self.func.ops[id].span;
            if !b.is_ended() {
                copier.op(b, &mut Plain, id);
            }
        }
    }

    /// Runs `code` for each iteration of the tile.
    fn each(&self, b: &mut Builder, copier: &mut Copier, code: impl FnOnce(&mut Builder, &mut Copier, Value)) {
        b.repeat(Schedule::Independent, &[self.length], &[], |b, at, _| {
            self.enter(b, copier, at[0]);
            code(b, copier, at[0]);
            Values::new()
        });
    }

    fn place(&self, b: &mut Builder, value: Value, at: Value) -> (Value, Value) {
        (self.arrays[&value], b.binary_int(Binary::Mul, at, self.func.lane(value).bytes().into()))
    }

    /// Runs operations as they are, and starts what the loop after them carries.
    fn plain_stage(&mut self, b: &mut Builder, copier: &mut Copier, ops: &[OpId], next: Option<&Op>, later: &[OpId]) {
        let func = self.func;
        let mut used = EntitySet::new();
        self.yielded.iter().for_each(|&value| _ = used.insert(value));
        later.iter().for_each(|&op| each_use(func, &func.ops[op], &mut |value| _ = used.insert(value)));
        let mut repeated = self.repeated.clone();
        let mut handed_on = Vec::new();
        for &id in ops {
            let op = &func.ops[id];
            let is_at_hand = |&arg: &Value| match func.def(arg) {
                Def::Result(source) if func.ops[source].parent == op.parent => repeated.contains(&source),
                _ => true,
            };
            if is_addressing(op) && op.args.iter().all(is_at_hand) {
                repeated.push(id);
            } else {
                handed_on.extend(op.results.iter().filter(|&&result| used.contains(result)).map(|&own| (own, own)));
            }
        }
        handed_on.extend(next.into_iter().flat_map(|op| op.results.iter().copied().zip(op.inits().iter().copied())));
        let mut array = |value| b.value(OpKind::Stack(func.lane(value).bytes() * self.width as u32), &[], Ty::PTR);
        let arrays: Values = handed_on.iter().map(|pair| array(pair.0)).collect();
        self.each(b, copier, |b, copier, at| {
            self.copy(b, copier, ops);
            for (&(_, source), &array) in handed_on.iter().zip(&arrays).filter(|_| !b.is_ended()).collect::<Vec<_>>() {
                let value = copier.get(b, source);
                let offset = b.binary_int(Binary::Mul, at, func.lane(source).bytes().into());
                b.write(array, offset, value);
            }
        });
        self.arrays.extend(handed_on.iter().map(|pair| pair.0).zip(arrays));
        self.repeated = repeated;
    }

    fn loop_stage(&self, b: &mut Builder, copier: &mut Copier, inner: &Op) {
        let extents = copier.get_all(b, inner.extents());
        let zero = b.int(0);
        let (&count, leading) = extents.split_last().expect("a stage has an extent");
        let jammed = if self.func.cost(inner.body()) <= tuning::MAX_TILE_UNROLLED_COST && !inner.inits().is_empty() {
            tuning::TILE_UNROLL_FACTOR
        } else {
            1
        };
        let groups = b.binary_int(Binary::LShr, count, jammed.ilog2().into());
        let done = b.binary_int(Binary::Mul, groups, jammed);
        let left = b.binary_int(Binary::And, count, jammed - 1);
        b.repeat(Schedule::Ordered, leading, &[], |b, leading, _| {
            for (trips, start, each_trip) in [(groups, zero, jammed), (left, done, 1)] {
                b.repeat(Schedule::Ordered, &[trips], &[], |b, trip, _| {
                    let along = b.binary_int(Binary::Mul, trip[0], each_trip);
                    let first = b.add(start, along);
                    self.each(b, copier, |b, copier, at| {
                        let mut carried = copier.get_all(b, &inner.results);
                        for step in 0..each_trip {
                            let index = [leading, &[b.binary_int(Binary::Add, first, step)]].concat();
                            carried = copier.iteration(b, &mut Plain, inner, &index, &carried);
                        }
                        for (&result, value) in inner.results.iter().zip(carried) {
                            let (array, offset) = self.place(b, result, at);
                            b.write(array, offset, value);
                        }
                    });
                    Values::new()
                });
            }
            Values::new()
        });
    }
}
