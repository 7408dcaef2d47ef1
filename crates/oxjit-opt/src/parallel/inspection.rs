//! An inspector: a test before a loop that its iterations touch different stretches of one place, where no proof was
//! found.
//!
//! Along some axis, each access covers a stretch in each iteration, whose ends can be computed without running the
//! loop: `i * width` up to `i * width + width`, or `indptr[i]` up to `indptr[i + 1]`. If the stretches only slide with
//! the index, one calculation settles it. Otherwise they are listed for every iteration, and compared.

use crate::analysis::{Access, Iteration, Subscript, Variation, as_division, bounds, has_call, has_loop, incoming};
use crate::rewrite::copy::Copier;
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// Whether each is a store is a bit of a word.
const MAX_LISTED: usize = 32;

pub struct Inspection<'a> {
    /// A store, and an access that must keep off it.
    pairs: Vec<[&'a Access; 2]>,
    accesses: Vec<&'a Access>,
    /// Several count as one, in C order.
    axes: std::ops::Range<usize>,
    slides: bool,
}

/// A subscript without what may fold it back into its axis.
struct Unfolded {
    subscript: Subscript,
    /// The extent that a negative index has added, or the divisor of a remainder.
    modulus: Option<Value>,
    is_remainder: bool,
}

impl<'a> Inspection<'a> {
    pub fn plan(iteration: &Iteration, pairs: &[[&'a Access; 2]]) -> Option<Inspection<'a>> {
        let func = iteration.func;
        let mut accesses: Vec<&Access> = Vec::new();
        for &access in pairs.iter().flatten() {
            if !accesses.iter().any(|&known| std::ptr::eq(known, access)) {
                accesses.push(access);
            }
        }
        let index = func.indices(iteration.op)[0];
        let moves = |axis: usize| {
            let follows_index =
                |access: &&Access| iteration.sources(access.subscripts[axis].values().to_vec()).contains(index);
            accesses.iter().filter(|access| access.is_write).all(follows_index)
        };
        let is_bounded = |axis: usize| accesses.iter().all(|access| has_bounds(iteration, access.subscripts[axis]));
        let usable: Vec<_> =
            (0..accesses[0].subscripts.len()).filter(|&axis| moves(axis) && is_bounded(axis)).collect();
        let slides = |&&axis: &&usize| {
            pairs.iter().all(|pair| {
                let [one, other] = pair.map(|access| unfold(iteration, access.subscripts[axis]));
                let is_alike =
                    one.is_remainder == other.is_remainder && (!one.is_remainder || one.modulus == other.modulus);
                is_alike && [one, other].iter().all(|each| is_sliding(iteration, each.subscript))
            })
        };
        if let Some(&axis) = usable.iter().find(slides) {
            return Some(Inspection { pairs: pairs.to_vec(), accesses, axes: axis..axis + 1, slides: true });
        }
        let body = iteration.op.body();
        let pays = has_loop(func, body) || has_call(func, body) || func.cost(body) >= tuning::MIN_COST_TO_INSPECT;
        let first = *usable.first().filter(|_| pays && accesses.len() <= MAX_LISTED)?;
        let has_extents = |access: &&Access| {
            let rank = func.ty(access.via).as_array().map(|ty| usize::from(ty.ndim));
            iteration.variation(access.via) == Variation::Invariant && rank == Some(access.subscripts.len())
        };
        let count = if accesses.iter().all(has_extents) {
            (first..).take_while(|axis| usable.contains(axis)).count()
        } else {
            1
        };
        Some(Inspection { pairs: pairs.to_vec(), accesses, axes: first..first + count, slides: false })
    }

    pub fn covers(&self, access: &Access) -> bool {
        self.accesses.iter().any(|&own| std::ptr::eq(own, access))
    }

    /// The inner loops that the subscripts run with.
    fn inner_loops<'i>(&self, iteration: &Iteration<'i>) -> (Vec<&'i Op>, bool) {
        let func = iteration.func;
        let values = self
            .accesses
            .iter()
            .flat_map(|access| &access.subscripts[self.axes.clone()])
            .flat_map(|each| each.values());
        let sources = iteration.sources(values.collect());
        let mut loops = Vec::new();
        let mut has_counter = false;
        func.walk(iteration.op.body(), &mut |_, op| {
            if op.kind.is_loop() {
                if func.indices(op).iter().any(|&index| sources.contains(index)) {
                    loops.push(op);
                }
                has_counter |= func.carried(op).iter().any(|&carried| sources.contains(carried));
            }
        });
        (loops, has_counter)
    }

    /// Whether it costs little beside the loop, and is likely to pass.
    pub fn is_cheap(&self, iteration: &Iteration) -> bool {
        let is_ragged = |op: &&Op| op.extents().iter().any(|&extent| iteration.variation(extent) == Variation::Indexed);
        self.slides || self.inner_loops(iteration).0.iter().any(is_ragged)
    }

    /// Whether the stretches are runs of which every element is touched, so that it fails only on a real collision.
    pub fn is_exact(&self, iteration: &Iteration) -> bool {
        let func = iteration.func;
        let (loops, has_counter) = self.inner_loops(iteration);
        let is_unit = |access: &&Access| match access.subscripts[self.axes.start] {
            Subscript::Sweep { step, .. } => func.as_int(step) == Some(1),
            _ => !loops.is_empty(),
        };
        let has_branch = func.any_op(iteration.op.body(), |op| op.kind == OpKind::If);
        !has_counter && !has_branch && self.axes.len() == 1 && self.accesses.iter().all(is_unit)
    }

    /// Whether the iterations keep apart. `on_device` leaves the arrays' elements to a kernel.
    pub fn test(&self, b: &mut Builder, copier: &Copier, iteration: &Iteration, on_device: bool) -> Value {
        let count = copier.get(b, iteration.op.count());
        let ends = Ends { copier, iteration };
        if self.slides {
            return self.pairs.iter().fold(b.bool(true), |all, pair| {
                let apart = self.slide_apart(b, ends, *pair, count);
                b.and(all, apart)
            });
        }
        if on_device { self.ascend(b, ends, count) } else { self.list(b, ends, count) }
    }

    fn slide_apart(&self, b: &mut Builder, ends: Ends, pair: [&Access; 2], count: Value) -> Value {
        let unfolded = pair.map(|access| unfold(ends.iteration, access.subscripts[self.axes.start]));
        let mut words = Values::new();
        for each in &unfolded {
            let [first, second] = [0, 1].map(|index| {
                let index = b.int(index);
                ends.of(b, each.subscript, index)
            });
            words.extend([first[0], first[1], b.sub(second[0], first[0])]);
        }
        let zero = b.int(0);
        let modulus = unfolded[0].modulus.or(unfolded[1].modulus);
        words.extend([count, modulus.map_or(zero, |modulus| ends.iteration.evaluate(b, ends.copier, modulus, zero))]);
        words.push(b.int(unfolded[0].is_remainder.into()));
        let words = b.spill(&words);
        let answer = b.call(&routines::STRETCHES_SLIDE_APART, &[words])[0];
        b.compare_int(Compare::Ne, answer, 0)
    }

    fn stretch(&self, b: &mut Builder, ends: Ends, access: &Access, index: Value) -> [Value; 2] {
        let mut stretch = ends.of(b, access.subscripts[self.axes.start], index);
        for axis in self.axes.clone().skip(1) {
            let array = ends.iteration.evaluate(b, ends.copier, access.via, index);
            let extent = b.dim(array, axis);
            let inner = ends.of(b, access.subscripts[axis], index);
            // Only what is within its axis is ever touched.
            let last = b.binary_int(Binary::Sub, extent, 1);
            let inner = [b.binary_int(Binary::SMax, inner[0], 0), b.binary(Binary::SMin, inner[1], last)];
            let size = b.dim(array, axis - 1);
            let bounded = if axis == self.axes.start + 1 {
                [b.binary_int(Binary::SMax, stretch[0], 0), b.binary(Binary::SMin, stretch[1], size)]
            } else {
                stretch
            };
            stretch = [0, 1].map(|end| {
                let rows = b.mul(bounded[end], extent);
                b.add(rows, inner[end])
            });
        }
        stretch
    }

    fn list(&self, b: &mut Builder, ends: Ends, count: Value) -> Value {
        let ty = ArrayTy { element: Element { lane: Lane::I64, parts: 2 }, ndim: 2, layout: Layout::C };
        let width = b.int(self.accesses.len() as i64);
        let table = b.value(OpKind::Alloc { zeroed: false }, &[count, width], Ty::Array(ty));
        b.repeat(Schedule::Epilogue, &[count], &[], |b, index, _| {
            for (column, access) in (0..).zip(&self.accesses) {
                let stretch = self.stretch(b, ends, access, index[0]);
                let column = b.int(column);
                b.store(table, &[index[0], column], &stretch);
            }
            Values::new()
        });
        let stores = self.accesses.iter().rev().fold(0, |bits, access| bits << 1 | i64::from(access.is_write));
        let stores = b.int(stores);
        let answer = b.call(&routines::STRETCHES_ARE_APART, &[table, stores])[0];
        b.compare_int(Compare::Ne, answer, 0)
    }

    /// Whether each iteration's stretches lie before the next one's, which a GPU can tell with no list.
    fn ascend(&self, b: &mut Builder, ends: Ends, count: Value) -> Value {
        let hull = |b: &mut Builder, index: Value| {
            let all: Vec<_> = self.accesses.iter().map(|access| self.stretch(b, ends, access, index)).collect();
            let join =
                |x: [Value; 2], y: [Value; 2]| [b.binary(Binary::SMin, x[0], y[0]), b.binary(Binary::SMax, x[1], y[1])];
            all.into_iter().reduce(join).expect("there is an access")
        };
        let last = b.binary_int(Binary::Sub, count, 1);
        let neighbours = b.binary_int(Binary::SMax, last, 0);
        let none = b.int(0);
        let faults = b.repeat(Schedule::Threads, &[neighbours], &[none], |b, index, faults| {
            let following = b.binary_int(Binary::Add, index[0], 1);
            let own = hull(b, index[0]);
            let next = hull(b, following);
            let ends_before = b.compare(Compare::SLt, own[1], next[0]);
            let starts_before = b.compare(Compare::SLe, own[0], next[0]);
            let ascends = b.and(ends_before, starts_before);
            let fails = b.not(ascends);
            let fault = b.cast(Cast::ZeroExtend, fails, Lane::I64);
            [b.or(faults[0], fault)][..].into()
        });
        b.compare_int(Compare::Eq, faults[0], 0)
    }
}

#[derive(Clone, Copy)]
struct Ends<'a> {
    copier: &'a Copier<'a>,
    iteration: &'a Iteration<'a>,
}

impl Ends<'_> {
    /// The first and the last position that a subscript can have in the iteration with this index.
    fn of(self, b: &mut Builder, subscript: Subscript, index: Value) -> [Value; 2] {
        let iteration = self.iteration;
        let mut done = FxHashMap::from_iter([(iteration.func.indices(iteration.op)[0], index)]);
        let mut evaluate = |b: &mut Builder, value| iteration.evaluate_with(b, self.copier, value, &mut done);
        subscript_ends(b, iteration, subscript, &mut evaluate).expect("the plan found its bounds")
    }
}

fn subscript_ends(
    b: &mut Builder,
    iteration: &Iteration,
    subscript: Subscript,
    evaluate: &mut dyn FnMut(&mut Builder, Value) -> Value,
) -> Option<[Value; 2]> {
    let mut leaf =
        |b: &mut Builder, value| (iteration.variation(value) < Variation::Varying).then(|| [evaluate(b, value); 2]);
    let mut ends = |b: &mut Builder, value| bounds(b, iteration.func, iteration.owners, value, &mut leaf);
    match subscript {
        Subscript::At(position) => ends(b, position),
        Subscript::Sweep { start, step, extent } => {
            let start = ends(b, start)?;
            let step = ends(b, step).filter(|step| step[0] == step[1])?[0];
            let extent = ends(b, extent)?[1];
            let last = b.binary_int(Binary::Sub, extent, 1);
            let reach = b.mul(last, step);
            let zero = b.int(0);
            let is_reversed = b.compare_int(Compare::SLt, step, 0);
            let back = b.select(is_reversed, reach, zero);
            let forth = b.select(is_reversed, zero, reach);
            Some([b.add(start[0], back), b.add(start[1], forth)])
        }
        Subscript::Bytes(start, end) => Some([b.int(start), b.int(end - 1)]),
        Subscript::Any => None,
    }
}

fn has_bounds(iteration: &Iteration, subscript: Subscript) -> bool {
    let mut trial = Builder::new("");
    subscript_ends(&mut trial, iteration, subscript, &mut |b, value| b.param(iteration.func.ty(value))).is_some()
}

fn unfold(iteration: &Iteration, subscript: Subscript) -> Unfolded {
    let func = iteration.func;
    let mut unfolded = Unfolded { subscript, modulus: None, is_remainder: false };
    let Subscript::At(mut position) = subscript else { return unfolded };
    let invariant =
        |value: Value| Some(iteration.canonical(value)).filter(|&v| iteration.variation(v) == Variation::Invariant);
    if let Some(index) = func.def_op(position).filter(|op| matches!(op.kind, OpKind::Index { .. })) {
        position = index.position();
        unfolded.modulus = invariant(index.axis_extent());
    }
    let remainder = as_division(func, position)
        .filter(|division| division.gives_remainder && iteration.variation(position) != Variation::Invariant);
    if let Some((dividend, divisor)) = remainder.and_then(|each| Some((each.dividend, invariant(each.by?)?))) {
        (position, unfolded.modulus, unfolded.is_remainder) = (dividend, Some(divisor), true);
    }
    Unfolded { subscript: Subscript::At(position), ..unfolded }
}

/// Whether its ends are the index times an invariant, plus invariants.
fn is_sliding(iteration: &Iteration, subscript: Subscript) -> bool {
    let is_invariant = |value| iteration.variation(value) == Variation::Invariant;
    match subscript {
        Subscript::At(position) => slides(iteration, position, 12),
        Subscript::Sweep { start, step, extent } => {
            slides(iteration, start, 12) && is_invariant(step) && is_invariant(extent)
        }
        Subscript::Bytes(..) => true,
        Subscript::Any => false,
    }
}

fn slides(iteration: &Iteration, value: Value, depth: u32) -> bool {
    let func = iteration.func;
    let is_invariant = |value| iteration.variation(value) == Variation::Invariant;
    let both = |x, y| depth > 0 && slides(iteration, x, depth - 1) && slides(iteration, y, depth - 1);
    match (func.def(value), func.as_binary(value)) {
        _ if is_invariant(value) => true,
        (_, Some((Binary::Add | Binary::Sub, x, y))) => both(x, y),
        (_, Some((Binary::Mul, x, y))) => (is_invariant(x) || is_invariant(y)) && both(x, y),
        (Def::Param(region), _) if incoming(func, iteration.owners, value).is_none() => {
            iteration.owners[region].is_some_and(|id| func.ops[id].extents().iter().all(|&extent| is_invariant(extent)))
        }
        _ => false,
    }
}
