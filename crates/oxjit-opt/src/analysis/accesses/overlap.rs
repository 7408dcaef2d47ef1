//! Makes the tests at run time that show accesses to keep apart. They are in bytes, so they hold whatever the arrays'
//! dtypes, and whether or not the arrays are known to be views of each other.
//!
//! Each access is bounded by the span from its lowest address to its highest, and spans that do not meet share no byte.
//!
//! Left out: accesses that interleave within one span count as meeting, unless they move in step or at a constant
//! distance.

use super::{bounds, may_alias};
use crate::analysis::{Evolution, ScalarEvolution, accessed_ty, constant_difference, region_owners};
use crate::rewrite::copy::Copier;
use oxjit_ir::*;
use smallvec::smallvec;

/// The addresses from the first up to the second.
pub type Span = [Value; 2];

pub fn spans_meet(b: &mut Builder, one: Span, other: Span) -> Value {
    let starts_before = b.compare(Compare::SLt, other[0], one[1]);
    let ends_after = b.compare(Compare::SLt, one[0], other[1]);
    b.and(starts_before, ends_after)
}

pub fn array_span(b: &mut Builder, array: Value) -> Span {
    Sweep::whole(b, array).span(b)
}

/// Whether two elements of an array may share a byte, as a stride of zero lets them. `array` is of the source.
pub fn overlaps_itself(b: &mut Builder, copier: &Copier, array: Value) -> Value {
    if has_distinct_elements(copier.source, array) {
        return b.bool(false);
    }
    let array = copier.get(b, array);
    let Sweep { strides, extents, itemsize, .. } = Sweep::whole(b, array);
    let sizes: Values = strides
        .iter()
        .map(|&stride| {
            let backwards = b.neg(stride);
            b.binary(Binary::SMax, stride, backwards)
        })
        .collect();
    // None do if each axis steps over all that the axes with no longer strides cover.
    let mut any = b.bool(false);
    for axis in 0..sizes.len() {
        let mut covered = b.int(itemsize);
        for other in (0..sizes.len()).filter(|&other| other != axis) {
            let last = b.binary_int(Binary::Sub, extents[other], 1);
            let reach = b.mul(last, sizes[other]);
            let wider = b.add(covered, reach);
            let is_inner = b.compare(Compare::SLe, sizes[other], sizes[axis]);
            covered = b.select(is_inner, wider, covered);
        }
        let one = b.int(1);
        let has_steps = b.compare(Compare::SLt, one, extents[axis]);
        let falls_short = b.compare(Compare::SLt, sizes[axis], covered);
        let collides = b.and(has_steps, falls_short);
        any = b.or(any, collides);
    }
    any
}

/// Whether an array is contiguous, or a view of such an array in which each axis moves.
pub fn has_distinct_elements(func: &Func, array: Value) -> bool {
    let ty = func.array_ty(array);
    if ty.layout != Layout::Any {
        return true;
    }
    let Some(view @ Op { kind: OpKind::View(axes), .. }) = func.def_op(array) else { return false };
    let moves = |axis: u8| {
        let mut maps = axes.iter().zip(view.starts_and_steps());
        func.as_int(view.geometry()[usize::from(axis)]) == Some(1)
            || maps.any(|(&along, &[_, step])| along == Some(axis) && func.as_int(step).is_some_and(|step| step != 0))
    };
    (0..ty.ndim).all(moves) && has_distinct_elements(func, view.array())
}

/// The memory that a loop touches through one array: where it starts, and how each index moves it.
struct Sweep {
    start: Value,
    strides: Values,
    extents: Values,
    itemsize: i64,
}

impl Sweep {
    fn whole(b: &mut Builder, array: Value) -> Sweep {
        let data = b.data(array);
        Sweep {
            start: b.cast(Cast::Bits, data, Lane::I64),
            strides: b.strides(array),
            extents: b.shape(array),
            itemsize: b.func.array_ty(array).element.bytes(),
        }
    }

    fn span(&self, b: &mut Builder) -> Span {
        let mut low = self.start;
        let mut high = b.binary_int(Binary::Add, self.start, self.itemsize);
        for (&stride, &extent) in self.strides.iter().zip(&self.extents) {
            let last = b.binary_int(Binary::Sub, extent, 1);
            let reach = b.mul(last, stride);
            let back = b.binary_int(Binary::SMin, reach, 0);
            let forth = b.binary_int(Binary::SMax, reach, 0);
            (low, high) = (b.add(low, back), b.add(high, forth));
        }
        [low, high]
    }

    fn is_same(&self, b: &mut Builder, other: &Sweep) -> Value {
        let comparable = b.bool(self.itemsize == other.itemsize && self.extents == other.extents);
        let pairs = self.strides.iter().zip(&other.strides).chain([(&self.start, &other.start)]);
        pairs.fold(comparable, |all, (&x, &y)| {
            let equal = b.compare(Compare::Eq, x, y);
            b.and(all, equal)
        })
    }
}

/// The accesses of one counted loop, while it is being copied.
#[derive(Clone, Copy)]
pub struct Accesses<'a> {
    pub copier: &'a Copier<'a>,
    pub evolution: &'a ScalarEvolution<'a>,
}

impl Accesses<'_> {
    /// For a `Load` in a `Fill` of `target`: whether one iteration may read what another stores.
    pub fn is_overwritten(self, b: &mut Builder, load: &Op, target: Value) -> Value {
        let Accesses { copier, evolution } = self;
        if evolution.is_inside(load.array()) {
            return b.bool(true);
        } else if self.is_parallel_slice(b, target, load) {
            return b.bool(false);
        }
        let written = Sweep::whole(b, target);
        let array = copier.get(b, load.array());
        let index = copier.source.element_index(load);
        let mut read = Sweep::whole(b, array);
        let mut in_step = b.bool(false);
        if index.iter().all(|&position| evolution.is_affine(position)) {
            let origin: Values = smallvec![b.int(0); written.extents.len()];
            let first: Values = index.iter().map(|&position| evolution.at(b, copier, position, &origin)).collect();
            let mut stride = |axis: usize| {
                let steps: Values = index.iter().map(|&position| evolution.stride(b, copier, position, axis)).collect();
                b.element_offset(array, &steps)
            };
            let strides = (0..origin.len()).map(&mut stride).collect();
            let offset = b.element_offset(array, &first);
            read = Sweep { start: b.add(read.start, offset), strides, extents: written.extents.clone(), ..read };
            in_step = if self.is_same_element(b, target, load) { b.bool(true) } else { read.is_same(b, &written) };
        }
        let written = written.span(b);
        let read = read.span(b);
        let meet = spans_meet(b, written, read);
        let out_of_step = b.not(in_step);
        b.and(meet, out_of_step)
    }

    /// Whether a load takes the target's own subscripts on every axis that the target runs along, as `y[:, t - 1]` does
    /// for `y[:, t]`. In a contiguous array it then reads the element that is about to be stored, or none of the target.
    fn is_parallel_slice(self, b: &mut Builder, target: Value, load: &Op) -> bool {
        let Accesses { copier, evolution } = self;
        let array = copier.get(b, load.array());
        let subscripts = copier.source.element_index(load);
        let is_contiguous = b.func.array_ty(array).layout != Layout::Any;
        let Some((_, maps)) = b.as_view(target).filter(|view| view.0 == array && is_contiguous) else { return false };
        let origin: Values = smallvec![b.int(0); b.func.array_ty(target).ndim.into()];
        subscripts.iter().zip(maps).all(|(&subscript, map)| {
            let Some(moving) = map.axis.map(usize::from) else {
                return evolution.classify(subscript) == Evolution::Invariant;
            };
            evolution.is_affine(subscript)
                && evolution.at(b, copier, subscript, &origin) == map.start
                && (0..origin.len()).all(|axis| {
                    let expected = if axis == moving { map.step } else { origin[0] };
                    evolution.stride(b, copier, subscript, axis) == expected
                })
        })
    }

    /// Whether a load plainly reads the very element that the assignment is about to store.
    fn is_same_element(self, b: &mut Builder, target: Value, load: &Op) -> bool {
        let Accesses { copier, evolution } = self;
        let mark = b.mark();
        let extents = b.shape(target);
        let array = copier.get(b, load.array());
        let (_, index, _) = b.open_loop(&extents, &[]);
        let position = copier.source.element_index(load).iter();
        let position: Values = position.map(|&position| evolution.at(b, copier, position, &index)).collect();
        // The builder makes equal loads once.
        let is_same = b.load(target, &index) == b.load(array, &position);
        b.abandon(mark);
        is_same
    }

    /// For two of `Read` and `Write`: whether all that one can touch in the first `count` iterations lies to one side
    /// of all that the other can, once their checks have passed. None if that cannot be told before the loop.
    pub fn are_apart(self, b: &mut Builder, pair: [&Op; 2], count: Value) -> Option<Value> {
        let Accesses { copier, evolution } = self;
        let func = copier.source;
        let are_affine = pair.iter().all(|access| evolution.is_affine(access.offset()));
        let owners = if are_affine { SecondaryMap::new() } else { region_owners(func) };
        let mut leaf = |b: &mut Builder, value: Value| {
            let zero = b.int(0);
            if evolution.is_affine(value) {
                let last = b.binary_int(Binary::Sub, count, 1);
                let [one, other] = [zero, last].map(|index| evolution.at(b, copier, value, &[index]));
                return Some([b.binary(Binary::SMin, one, other), b.binary(Binary::SMax, one, other)]);
            }
            let checked = func.def_op(value).filter(|op| matches!(op.kind, OpKind::Index { check: Some(_), .. }))?;
            let extent =
                Some(checked.axis_extent()).filter(|&extent| evolution.classify(extent) == Evolution::Invariant)?;
            let extent = evolution.at(b, copier, extent, &[]);
            Some([zero, b.binary_int(Binary::Sub, extent, 1)])
        };
        let [one, other] = pair.map(|access| {
            let base = Some(access.base()).filter(|&base| !evolution.is_inside(base))?;
            let [least, greatest] = bounds(b, func, &owners, access.offset(), &mut leaf)?;
            let base = copier.get(b, base);
            let base = b.cast(Cast::Bits, base, Lane::I64);
            let end = b.binary_int(Binary::Add, greatest, size(func, access));
            Some([b.add(base, least), b.add(base, end)])
        });
        let (one, other) = (one?, other?);
        let (before, after) = (b.compare(Compare::SLe, one[1], other[0]), b.compare(Compare::SLe, other[1], one[0]));
        Some(b.or(before, after))
    }

    /// For two affine accesses with one stride: how many bytes the second is ahead of the first, in any iteration.
    pub fn distance(self, b: &mut Builder, pair: [&Op; 2]) -> Value {
        let Accesses { copier, evolution } = self;
        if let Some(known) = known_distance(copier.source, pair) {
            return b.int(known);
        }
        let zero = b.int(0);
        let [first, second] = pair.map(|access| {
            let base = copier.get(b, access.base());
            let offset = evolution.at(b, copier, access.offset(), &[zero]);
            let base = b.cast(Cast::Bits, base, Lane::I64);
            b.add(base, offset)
        });
        b.sub(second, first)
    }
}

fn size(func: &Func, access: &Op) -> i64 {
    accessed_ty(func, access).lane().bytes().into()
}

/// How many bytes the second of two accesses is ahead of the first, if that is a constant.
pub fn known_distance(func: &Func, [first, second]: [&Op; 2]) -> Option<i64> {
    constant_difference(func, second.offset(), first.offset()).filter(|_| first.base() == second.base())
}

/// Whether two scalar accesses may share a byte, within one iteration of any loop.
pub fn may_share_bytes(func: &Func, pair: [&Op; 2]) -> bool {
    let is_clear = |distance: i64| distance >= size(func, pair[0]) || distance <= -size(func, pair[1]);
    may_alias(func, pair[0].base(), pair[1].base()) && !known_distance(func, pair).is_some_and(is_clear)
}

/// Whether two accesses that move by this stride never meet, as with the halves of complex numbers.
pub fn are_interleaved(func: &Func, pair: [&Op; 2], stride: i64) -> bool {
    let widest = size(func, pair[0]).max(size(func, pair[1])).unsigned_abs();
    let apart = known_distance(func, pair).map(i64::unsigned_abs);
    apart.is_some_and(|apart| apart >= widest && apart.saturating_add(widest) <= stride.unsigned_abs())
}
