"""Where a condition holds: the positions, the elements there, and stores to them."""

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    at,
    common_dtype,
    constant,
    independent,
    indices,
    put,
    refuse,
    select,
    tabulate,
)
from oxjit.lib._arguments import NUMERIC, kind_of, layout_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import contiguous, flat_view, position_of, tuple_of, unravelled
from oxjit.lib.numpy.indexing._bit_masks import chosen_elements, chosen_positions, coordinates, each_chosen, packed
from oxjit.lib.numpy.indexing._positions import detached, element, scatter, stretched
from oxjit.lib.numpy.reductions._single_pass_scan import scan_in_one_pass
from oxjit.lib.numpy.shape.reshaping import at_least_1d, flattened

#: How many elements one thread packs.
_RUN = 32


def _count(mask):
    count = 0
    for index in independent(mask.shape):
        count += int(bool(at(mask, index)))
    return count


@operation("pack")
def _pack(mask, count, keep):
    """Calls `keep(slot, index)` for every index, and moves to the next slot where the mask holds.

    What is not wanted is overwritten, so the only branch is the one that ends the loop.
    """
    slot = 0
    for index in indices(mask.shape):
        if slot == count:
            return
        keep(slot, index)
        slot += int(bool(at(mask, index)))


@_pack.form(Placement.BESIDE_GPU)
def _pack_in_one_pass(mask, total, keep):
    def holds(run, position):
        return bool(at(mask, unravelled(position, mask.shape)))

    def deliver(run, position, count, own):
        if own:
            keep(count - 1, unravelled(position, mask.shape))

    scan_in_one_pass(1, mask.size, np.dtype(np.int64), holds, lambda x, y: x + y, deliver)


@_pack.form(Placement.BESIDE_CPU)
def _pack_runs(mask, total, keep):
    """A running total of the counts in short runs tells each run where its slots start."""

    def positions(run):
        return range(run * _RUN, min(run * _RUN + _RUN, mask.size))

    counts = allocate(-(-mask.size // _RUN), np.int64, False)
    for (run,) in independent(counts.shape):
        count = 0
        for position in positions(run):
            count += int(bool(at(mask, unravelled(position, mask.shape))))
        put(counts, run, count)
    ends = np.cumsum(counts)
    for (run,) in independent(counts.shape):
        slot = at(ends, run) - at(counts, run)
        for position in positions(run):
            index = unravelled(position, mask.shape)
            if at(mask, index):
                keep(slot, index)
                slot += 1


@operation("compact")
def compacted(a, mask):
    """The elements where a mask of the same shape holds."""
    count = _count(mask)
    result = allocate(count, a.dtype, False)
    _pack(mask, count, lambda slot, index: put(result, slot, at(a, index)))
    return result


@compacted.form(Placement.HOST)
def _compacted_by_bits(a, mask):
    return chosen_elements(a if a.ndim == 1 else contiguous(a), mask)


@compacted.differentiated
def _gathered(a, mask):
    columns = _coordinates(mask)
    return tabulate(columns[0].shape, lambda slot: at(a, tuple_of(a.ndim, lambda axis: at(columns[axis], slot))))


def _store_without_branching(a, mask, value):
    """Where the mask does not hold, this stores again at the first place where it does, and so needs no branch."""
    for first in indices(mask.shape):
        if at(mask, first):
            break
    else:
        return
    for index in indices(mask.shape):
        put(a, _either(at(mask, index), index, first), value)


@operation("masked_fill")
def _store_scalar(a, mask, value):
    _store_without_branching(a, mask, value)


@_store_scalar.form(Placement.HOST)
def _store_scalar_by_bits(a, mask, value):
    if a.ndim > 1 and layout_of(a) != "C":
        return _store_without_branching(a, mask, value)
    flat = flat_view(a)
    each_chosen(packed(mask)[0], lambda slot, position: put(flat, position, value))


@_store_scalar.form(Placement.OFFLOADED)
def _store_scalar_in_parallel(a, mask, value):
    _store_under(a, 0, mask, value)


def _either(condition, index, other):
    return tuple_of(len(index), lambda axis: select(condition, index[axis], other[axis]))


def store_where(a, place, mask, values):
    """Stores where a mask of the axes from `place` on holds. Other threads may be storing elsewhere meanwhile."""
    if kind_of(values) == "scalar" and mask.ndim == a.ndim:
        _store_scalar(a, mask, values)
    else:
        _store_under(a, place, mask, values)


@operation("masked_scatter")
def store_in_order(flat, mask, values):
    """Deals the values to the places of a vector where a mask holds, in C order."""
    scatter(flat, 0, (flatnonzero(mask),), values)


@store_in_order.form(Placement.HOST)
def _store_in_order_by_bits(flat, mask, values):
    words, count = packed(mask)
    dealt = stretched(values, (count,))
    each_chosen(words, lambda slot, position: put(flat, position, at(dealt, slot)))


def _store_under(a, place, mask, values):
    values = stretched(values, a.shape)
    if mask.size == 0:
        return
    for index in independent(a.shape):
        if at(mask, index[place : place + mask.ndim]):
            put(a, index, element(values, index))


def _fill_coordinates(mask, columns):
    def keep(slot, index):
        for axis in literal_unroll(range(mask.ndim)):
            put(columns[axis], slot, index[axis])

    _pack(mask, len(columns[0]), keep)


@operation("nonzero")
def _coordinates(mask):
    count = _count(mask)
    columns = tuple_of(mask.ndim, lambda _: allocate(count, np.int64, False))
    _fill_coordinates(mask, columns)
    return columns


@_coordinates.form(Placement.HOST)
def _coordinates_by_bits(mask):
    return coordinates(chosen_positions(mask), mask.shape)


@implements(np.nonzero, np.where, method="nonzero", on=NUMERIC, priority=1)
def nonzero(a, /):
    a = np.asarray(a)
    if a.ndim == 0:
        refuse("a single number has no positions to give", "use `np.atleast_1d` first", a)
    return _coordinates(a)


@implements(np.flatnonzero)
def flatnonzero(a):
    return nonzero(flattened(a))[0]


@implements(np.argwhere)
def argwhere(a):
    a = np.asarray(a)
    if a.ndim == 0:
        return allocate((_count(a), 0), np.int64, False)
    columns = _coordinates(a)
    result = allocate((len(columns[0]), a.ndim), np.int64, False)
    for (row,) in independent(len(result)):
        for axis in literal_unroll(range(a.ndim)):
            put(result, (row, axis), at(columns[axis], row))
    return result


@implements(np.compress)
def compress(condition, a, axis=None, out=None):
    if np.ndim(condition) != 1:
        refuse("the condition must have one dimension", "use `np.extract`, or index with the mask", condition)
    return np.take(a, flatnonzero(condition), axis, out)


@implements(method="compress", on=types.Array)
def compress_method(a, condition, axis=None, out=None):
    return compress(condition, a, axis, out)


@implements(np.extract)
def extract(condition, arr):
    return np.take(arr, flatnonzero(condition))


def _store_in_turn(a, mask, values, skips):
    """Repeats the values over the places where the mask holds, or with `skips` over all places."""
    if kind_of(a) != "array":
        refuse("only an array can be changed in place", "make one with `np.array`", a)
    mask, values = flattened(detached(mask, a)), at_least_1d(values).flatten()
    if len(mask) != a.size:
        raise ValueError(f"the mask has {len(mask)} elements, but the array has {a.size}")
    if len(values) == 0:
        if not skips and mask.any():
            raise ValueError("Cannot insert from an empty array!")
        return
    _deal(a, mask, values, skips)


@operation("masked_deal")
def _deal(a, mask, values, skips):
    position, turn = 0, 0
    for index in indices(a.shape):
        is_chosen = bool(at(mask, position))
        if is_chosen:
            put(a, index, at(values, turn))
        position, turn = position + 1, turn + int(skips or is_chosen)
        turn = 0 if turn == len(values) else turn


@_deal.form(Placement.HOST)
def _deal_by_bits(a, mask, values, skips):
    target = flat_view(a) if layout_of(a) == "C" else a
    turn, last = 0, 0
    for position in chosen_positions(mask):
        if skips:
            turn, last = turn + position - last, position
        if turn >= len(values):
            turn = 0 if len(values) == 1 else int(np.uint64(turn) % np.uint64(len(values)))
        put(target, unravelled(position, target.shape), at(values, turn))
        turn += int(not skips)


@_deal.form(Placement.OFFLOADED)
def _deal_by_scan(a, mask, values, skips):
    turns = np.arange(a.size) if skips else np.cumsum(mask != 0) - 1
    for index in independent(a.shape):
        position = position_of(index, a.shape)
        if at(mask, position):
            put(a, index, at(values, at(turns, position) % len(values)))


@implements(np.place)
def place(arr, mask, vals):
    _store_in_turn(arr, mask, vals, False)


@implements(np.putmask)
def putmask(a, mask, values):
    _store_in_turn(a, mask, values, True)


@implements(np.copyto)
def copyto(dst, src, casting="same_kind", where=None):
    if kind_of(dst) != "array":
        refuse("only an array can be copied to", "make one with `np.empty`", dst)
    src = src if kind_of(src) == "scalar" else np.asarray(src)
    own = common_dtype(dst, src) if kind_of(src) == "scalar" else src.dtype
    if not constant(np.can_cast, own, dst.dtype, casting):
        refuse(f"{src.dtype} cannot be copied to {dst.dtype} under the rule '{casting}'", "pass `casting='unsafe'`")
    if where is None:
        dst[...] = src
    else:
        store_where(dst, 0, np.broadcast_to(detached(where, dst), dst.shape), detached(src, dst))
