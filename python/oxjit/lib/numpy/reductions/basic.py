"""Sums, products, means, extremes and truth tests."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    apply,
    at,
    constant,
    differentiation,
    independent,
    indices,
    is_expression,
    map_elements,
    refuse,
    select,
)
from oxjit.lib._arguments import (
    NUMERIC,
    as_dtype,
    as_operand,
    deliver,
    in_memory_order,
    is_constant,
    kind_of,
    layout_of,
    takes_all,
)
from oxjit.lib._axes import reduce_along
from oxjit.lib._index_loops import first_where
from oxjit.lib._register import implements
from oxjit.lib._shapes import flat_view, position_of, unravelled
from oxjit.lib.numpy.reductions._blocked_scan import fold_by_scan
from oxjit.types._typeof import dtype_kind

#: A search for an extreme goes by blocks of this size, through rows at least this long.
_BLOCK, _LONG_ROW = 1024, 96
#: A test of truth goes by blocks that grow between these sizes.
_FIRST_BLOCK, _LAST_BLOCK = 64, 4096


def _total_type(dtype: np.dtype) -> np.dtype:
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


def _widest(dtype: np.dtype) -> np.dtype:
    """Accumulating in double precision is at least as accurate as NumPy's pairwise sum in single."""
    return np.promote_types(dtype, np.float64) if dtype_kind(dtype) in "fc" else dtype


def _bound(dtype: np.dtype, upper: bool) -> object:
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if upper else np.iinfo(dtype).min)
    infinity = np.inf if upper else -np.inf
    return dtype.type(upper if dtype.kind == "b" else complex(infinity, infinity) if dtype.kind == "c" else infinity)


def fold(a, combiner, start, cast):
    """Combines `start` with every element, in any order, by an associative operation of `apply`."""
    a = in_memory_order(a)
    if start.dtype.kind == "c" and combiner != "add" and a.ndim:
        return _fold_complex(a, combiner, start, cast)
    if differentiation() != "" and combiner in ("minimum", "maximum") and start.dtype.kind == "f" and a.ndim:
        return _extreme_element(a, combiner, start, cast)
    return _fold_in_a_loop(a, combiner, start, cast)


def _extreme_element(a, combiner, start, cast):
    """A derivative passes through one element, and need not keep a running extreme."""
    best = _fold_in_a_loop(a, combiner, start, cast)
    position = first_where(a.shape, lambda index: _is_extreme(start.dtype(cast(at(a, index))), best))
    if position < 0 and not _is_extreme(start, best):
        raise RuntimeError("under `fastmath` an element rounded in two ways; store the array before taking its extreme")
    return start if position < 0 else start.dtype(cast(at(a, unravelled(position, a.shape))))


def _fold_in_a_loop(a, combiner, start, cast):
    for index in independent(a.shape):
        start = apply(combiner, start, start.dtype(cast(at(a, index))))
    return start


@operation("complex_fold")
def _fold_complex(a, combiner, start, cast):
    return _fold_in_a_loop(a, combiner, start, cast)


@_fold_complex.form(Placement.OFFLOADED)
def _fold_complex_by_scan(a, combiner, start, cast):
    """The two parts depend on each other, so the optimiser does not know the loop as a reduction."""
    if a.size == 0:
        return start
    return apply(combiner, start, fold_by_scan(map_elements(cast, a), start.dtype, lambda x, y: apply(combiner, x, y)))


def total(a, dtype):
    """The sum of the elements as `dtype`, in its widest precision."""
    return fold(a, "add", constant(_widest, dtype)(0), dtype)


def total_type(a, dtype):
    return as_dtype(dtype, constant(_total_type, a.dtype))


def mean_type(a, dtype):
    return as_dtype(dtype, a.dtype if a.dtype.kind in "fc" else np.float64)


def masked(a, where, neutral):
    """The array with `neutral` in place of the elements that a reduction's `where=` leaves out."""
    if takes_all(where):
        return a
    a = np.asarray(a)
    return map_elements(lambda x, counts: select(counts, x, x.dtype(neutral)), a, np.broadcast_to(where, a.shape))


def count_where(a, where, axis, keepdims):
    return sum(np.broadcast_to(where, np.shape(a)), axis, keepdims=keepdims)


@implements(np.sum, method="sum", on=NUMERIC)
def sum(a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True):
    def kernel(part):
        result = total_type(part, dtype)
        return result(total(part, result) if initial is None else total(part, result) + result(initial))

    return deliver(reduce_along(masked(a, where, 0), axis, keepdims, kernel), out)


@implements(np.prod, method="prod", on=NUMERIC)
def prod(a, axis=None, dtype=None, out=None, keepdims=False, initial=1, where=True):
    def kernel(part):
        result = total_type(part, dtype)
        return fold(part, "mul", result(initial), result)

    return deliver(reduce_along(masked(a, where, 1), axis, keepdims, kernel), out)


@implements(np.mean, method="mean", on=NUMERIC)
def mean(a, axis=None, dtype=None, out=None, keepdims=False, *, where=True):
    a = as_operand(a)
    result = mean_type(a, dtype)
    if takes_all(where):
        return deliver(reduce_along(a, axis, keepdims, lambda part: result(total(part, result) / part.size)), out)
    totals, counts = sum(a, axis, result, None, keepdims, None, where), count_where(a, where, axis, keepdims)
    return deliver(map_elements(lambda total, count: result(total / count), totals, counts), out)


def _extreme(a, combiner, axis, keepdims, initial, where):
    def kernel(part):
        start = constant(_bound, part.dtype, combiner == "minimum") if initial is None else part.dtype(initial)
        return fold(part, combiner, start, part.dtype)

    if kind_of(axis) == "array" or (kind_of(axis) == "scalar" and axis.dtype.kind == "f"):
        help = f"for the {combiner} of two operands, element by element, write `np.{combiner}(a, b)`"
        refuse("the second argument is the axis, which must be an integer", help, axis)
    if initial is None and not takes_all(where):
        refuse(f"a {combiner} with `where=` needs `initial=`", "give the result for when nothing is chosen")
    error = f"zero-size array to reduction operation {combiner} which has no identity" if initial is None else None
    return reduce_along(masked(a, where, initial), axis, keepdims, kernel, error)


@implements(np.min, np.amin, method="min", on=NUMERIC)
def min(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return deliver(_extreme(a, "minimum", axis, keepdims, initial, where), out)


@implements(np.max, np.amax, method="max", on=NUMERIC)
def max(a, axis=None, out=None, keepdims=False, initial=None, where=True):
    return deliver(_extreme(a, "maximum", axis, keepdims, initial, where), out)


@implements(np.ptp)
def ptp(a, axis=None, out=None, keepdims=False):
    def kernel(part):
        highest = fold(part, "maximum", constant(_bound, part.dtype, False), part.dtype)
        return apply("sub", highest, fold(part, "minimum", constant(_bound, part.dtype, True), part.dtype))

    error = "zero-size array to reduction operation maximum which has no identity"
    return deliver(reduce_along(a, axis, keepdims, kernel, error), out)


@implements(np.count_nonzero)
def count_nonzero(a, axis=None, *, keepdims=False):
    return reduce_along(a, axis, keepdims, lambda part: fold(part, "add", np.int64(0), bool))


def _position_of(a, relation):
    """The first NaN if there is one, as in NumPy."""
    best, found, position = constant(_bound, a.dtype, relation == "lt"), 0, 0
    for index in indices(a.shape):
        item = at(a, index)
        if item != item:
            return np.int64(position)
        if apply(relation, item, best):
            best, found = item, position
        position += 1
    return np.int64(found)


def _position_by_blocks(a, relation):
    """Finds the first block with the best extreme, which vectorises, and then searches that block alone."""
    bound, width = constant(_bound, a.dtype, relation == "lt"), a.shape[-1]
    if width < _LONG_ROW:
        return _position_of(a, relation)
    best, chosen = bound, (0,) * a.ndim
    for block in indices((*a.shape[:-1], -(-width // _BLOCK))):
        row, start, extreme = block[:-1], block[-1] * _BLOCK, bound
        for (step,) in independent(apply("min", _BLOCK, width - start)):
            extreme = apply("minimum" if relation == "lt" else "maximum", extreme, at(a, (*row, start + step)))
        if extreme != extreme or apply(relation, extreme, best):
            best, chosen = extreme, (*row, start)
            if extreme != extreme:
                break
    row, column = chosen[:-1], chosen[-1]
    while column + 1 < width and not _is_extreme(at(a, (*row, column)), best):
        column += 1
    return np.int64(position_of((*row, column), a.shape))


def _is_extreme(item, extreme):
    """If any element is NaN, so is the extreme."""
    return (item == extreme) | (item != item)


def _position_in_any_order(a, relation):
    best = fold(a, "minimum" if relation == "lt" else "maximum", constant(_bound, a.dtype, relation == "lt"), a.dtype)
    return np.int64(first_where(a.shape, lambda index: _is_extreme(at(a, index), best)))


def _positions_by(find, a, relation, axis, keepdims, error):
    return reduce_along(a, axis, keepdims, lambda part: find(part, relation), error)


@operation("position_of_extreme")
def _real_positions(a, relation, axis, keepdims, error, is_stored):
    return _positions_by(_position_of, a, relation, axis, keepdims, error)


@_real_positions.form(Placement.HOST)
def _positions_by_blocks(a, relation, axis, keepdims, error, is_stored):
    """That reads some elements twice, which would keep an expression from fusing."""
    find = _position_by_blocks if is_stored and a.ndim else _position_of
    return _positions_by(find, a, relation, axis, keepdims, error)


@_real_positions.form(Placement.OFFLOADED)
def _positions_in_any_order(a, relation, axis, keepdims, error, is_stored):
    return _positions_by(_position_in_any_order, a, relation, axis, keepdims, error)


def _positions(a, relation, axis, keepdims, error):
    a = np.asarray(a)
    if a.dtype.kind == "c":
        return _positions_by(_position_of, a, relation, axis, keepdims, error)
    return _real_positions(a, relation, axis, keepdims, error, not is_expression(a))


@implements(np.argmin, method="argmin", on=NUMERIC)
def argmin(a, axis=None, out=None, *, keepdims=False):
    return deliver(_positions(a, "lt", axis, keepdims, "attempt to get argmin of an empty sequence"), out)


@implements(np.argmax, method="argmax", on=NUMERIC)
def argmax(a, axis=None, out=None, *, keepdims=False):
    return deliver(_positions(a, "gt", axis, keepdims, "attempt to get argmax of an empty sequence"), out)


def _has(a, truth):
    a = in_memory_order(a)
    for index in indices(a.shape):
        if bool(at(a, index)) == truth:
            return np.True_
    return np.False_


def _has_by_blocks(a, truth):
    """Each block is tested whole, which vectorises. They start small, in case the answer is near."""
    a = in_memory_order(a)
    if layout_of(a) != "C":
        return _has(a, truth)
    flat, start = flat_view(a), 0
    while start < len(flat):
        found = np.uint8(0)
        width = apply("min", apply("min", start + _FIRST_BLOCK, _LAST_BLOCK), len(flat) - start)
        for (step,) in independent(width):
            found = apply("or_", found, np.uint8(bool(at(flat, start + step)) == truth))
        if found:
            return np.True_
        start += width
    return np.False_


def _has_in_any_order(a, truth):
    return fold(a, "or_", np.False_, lambda x: bool(x) == truth)


def _truths_by(has, a, needs_all, axis, keepdims):
    return reduce_along(a, axis, keepdims, lambda part: ~has(part, False) if needs_all else has(part, True))


@operation("truth_test")
def _truths(a, needs_all, axis, keepdims, is_stored):
    return _truths_by(_has, a, needs_all, axis, keepdims)


@_truths.form(Placement.HOST)
def _truths_by_blocks(a, needs_all, axis, keepdims, is_stored):
    """Blocks would keep an expression from fusing, and along an axis they are often too short to pay."""
    return _truths_by(_has_by_blocks if is_stored and axis is None else _has, a, needs_all, axis, keepdims)


@_truths.form(Placement.OFFLOADED)
def _truths_in_any_order(a, needs_all, axis, keepdims, is_stored):
    return _truths_by(_has_in_any_order, a, needs_all, axis, keepdims)


def _tested(a, needs_all, axis, keepdims):
    a = np.asarray(a)
    return _truths(a, needs_all, axis, keepdims, a.ndim > 0 and not is_constant(a.shape) and not is_expression(a))


@implements(np.any, method="any", on=NUMERIC)
def any(a, axis=None, out=None, keepdims=False, *, where=True):
    return deliver(_tested(masked(a, where, 0), False, axis, keepdims), out)


@implements(np.all, method="all", on=NUMERIC)
def all(a, axis=None, out=None, keepdims=False, *, where=True):
    return deliver(_tested(masked(a, where, 1), True, axis, keepdims), out)
