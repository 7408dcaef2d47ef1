"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, for NumPy's ufuncs and for those that `vectorize` makes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import at, constant, independent, indices, put, refuse, tabulate
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import as_dtype, as_operand, deliver, kind_of, takes_all
from oxjit.lib._axes import reduce_along, with_axes
from oxjit.lib._index_loops import update_each
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped, tuple_of
from oxjit.lib.numpy.indexing._positions import check_positions, span
from oxjit.lib.numpy.reductions._blocked_scan import fold_by_scan
from oxjit.lib.numpy.reductions.basic import masked, total_type
from oxjit.lib.numpy.reductions.scans import scan_along

#: These have an identity or can be taken in any order, so they reduce several axes at once.
_REORDERABLE = (
    "add multiply minimum maximum fmin fmax bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor "
    "gcd hypot logaddexp logaddexp2"
).split()
_ORDERED = (
    "subtract divide floor_divide remainder fmod power float_power left_shift right_shift lcm arctan2 copysign "
    "nextafter heaviside ldexp less less_equal equal not_equal greater greater_equal"
).split()
_UNARY = (
    "negative positive absolute sign square reciprocal invert logical_not conjugate rint floor ceil trunc sqrt exp log "
    "sin cos tan tanh"
).split()


#: Takes a ufunc, and gives the body for one of its methods.
BodyMaker = Callable[[Any], Callable[..., Any]]
METHODS: dict[str, BodyMaker] = {}


def implements_for_every_ufunc(method: Any) -> Callable[[BodyMaker], BodyMaker]:
    def decorate(body_for: BodyMaker) -> BodyMaker:
        METHODS[method.__name__] = body_for
        for name in (*_REORDERABLE, *_ORDERED, *(_UNARY if method is np.ufunc.at else ())):
            ufunc = getattr(np, name)
            implements(getattr(ufunc, method.__name__))(body_for(ufunc))
        return body_for

    return decorate


def _is_reorderable(ufunc: Any) -> bool:
    if isinstance(ufunc, np.ufunc):
        return ufunc.__name__ in _REORDERABLE
    return ufunc.targetoptions.get("identity") is not None


def _running_type(ufunc, a, dtype):
    if dtype is not None or ufunc is np.add or ufunc is np.multiply:
        return total_type(a, dtype)
    one = a.dtype(1)
    result = ufunc(one, one).dtype
    if result.kind == "b" and a.dtype.kind != "b" and not constant(_is_reorderable, ufunc):
        refuse(f"`{ufunc.__name__}` gives bools, so it can reduce only bools", "compare the array first", a)
    return result


def _lacks_loop(ufunc: Any, dtype: np.dtype[Any]) -> bool:
    """Whether it has declared loops, of which none holds this dtype."""
    loops = ufunc._declared if getattr(ufunc, "_frozen", False) else ()
    return bool(loops) and not any(np.can_cast(dtype, loop.args[0].__numpy_dtype__) for loop in loops)


def _is_foldable(ufunc: Any) -> bool:
    """Whether a loop that applies it is a reduction that the optimiser can share out."""
    return isinstance(ufunc, np.ufunc) and ufunc.__name__.startswith(("bitwise_", "logical_"))


def _folded(ufunc, part, running):
    for index in independent(part.shape):
        running = running.dtype(ufunc(running, running.dtype(at(part, index))))
    return running


def _reduced(ufunc, a, axis, dtype, keepdims, initial, where):
    start = ufunc.identity if initial is None else initial
    if not takes_all(where):
        if ufunc.identity is None:
            refuse(f"`where=` needs an identity, which `{ufunc.__name__}` lacks", "select the elements by indexing")
        a = masked(a.astype(dtype), where, ufunc.identity)
    if a.ndim > 1 and not constant(_is_reorderable, ufunc):
        if axis is None or (kind_of(axis) == "tuple" and len(axis) > 1):
            refuse(f"`{ufunc.__name__}` is not reorderable, so it reduces one axis at a time", "give one `axis=`")
    reduce = _reduce_reorderable if constant(_is_reorderable, ufunc) else _reduce_in_order
    return reduce(ufunc, a, axis, dtype, keepdims, start)


def _reduce_by(kernel, ufunc, a, axis, keepdims, start):
    error = f"zero-size array to reduction operation {ufunc.__name__} which has no identity" if start is None else None
    return reduce_along(a, None if a.ndim == 0 else axis, keepdims, kernel, error)


def _reduce_in_order(ufunc, a, axis, dtype, keepdims, start):
    def kernel(part):
        running, is_first = dtype(0 if start is None else start), start is None
        for index in indices(part.shape):
            item = dtype(at(part, index))
            running, is_first = item if is_first else dtype(ufunc(running, item)), False
        return running

    return _reduce_by(kernel, ufunc, a, axis, keepdims, start)


@operation("reduce")
def _reduce_reorderable(ufunc, a, axis, dtype, keepdims, start):
    return _reduce_in_order(ufunc, a, axis, dtype, keepdims, start)


@_reduce_reorderable.form(Placement.OFFLOADED)
def _reduce_in_any_order(ufunc, a, axis, dtype, keepdims, start):
    def kernel(part):
        running = dtype(0 if start is None else start)
        if constant(_is_foldable, ufunc):
            return _folded(ufunc, part, running)
        if part.size == 0:
            return running
        last = fold_by_scan(part, dtype, ufunc)
        return last if start is None else dtype(ufunc(running, last))

    return _reduce_by(kernel, ufunc, a, axis, keepdims, start)


@implements_for_every_ufunc(np.ufunc.reduce)
def _reduce(ufunc: Any) -> Callable[..., Any]:
    def reduce(array, axis=0, dtype=None, out=None, keepdims=False, initial=None, where=True):
        a = np.asarray(array)
        axis = None if a.ndim == 0 else axis
        if ufunc is np.add:
            return np.sum(a, axis, dtype, out, keepdims, initial, where)
        if ufunc is np.multiply:
            return np.prod(a, axis, dtype, out, keepdims, 1 if initial is None else initial, where)
        if ufunc is np.minimum or ufunc is np.maximum:
            extreme = np.min if ufunc is np.minimum else np.max
            return extreme(np.asarray(a, dtype), axis, out, keepdims, initial, where)
        if dtype is not None and constant(_lacks_loop, ufunc, as_dtype(dtype)):
            return deliver(as_dtype(dtype)(reduce(a, axis, None, None, keepdims, initial, where)), out)
        return deliver(_reduced(ufunc, a, axis, _running_type(ufunc, a, dtype), keepdims, initial, where), out)

    return reduce


def _with_an_axis(name, array, axis):
    a = np.asarray(array)
    if a.ndim == 0 or (a.ndim > 1 and axis is None) or (kind_of(axis) == "tuple" and len(axis) != 1):
        refuse(f"`{name}` goes along one axis of an array", "pass an array, and one integer as `axis=`", array)
    return a


@implements_for_every_ufunc(np.ufunc.accumulate)
def _accumulate(ufunc: Any) -> Callable[..., Any]:
    def accumulate(array, axis=0, dtype=None, out=None):
        a = _with_an_axis("accumulate", array, axis)
        return deliver(
            scan_along(a, axis, _running_type(ufunc, a, dtype), ufunc, constant(_is_reorderable, ufunc)), out
        )

    return accumulate


def _reduce_segments(ufunc, a, starts, axis, dtype):
    extent = a.shape[axis]
    low, high = span(starts)
    if low < 0 or high >= extent:
        raise IndexError(f"index {low if low < 0 else high} out-of-bounds in {ufunc.__name__}.reduceat [0, {extent})")

    def segment(index):
        before, which, after = index[:axis], index[axis], index[axis + 1 :]
        start = int(at(starts, which))
        running = dtype(at(a, (*before, start, *after)))
        for position in range(start + 1, int(at(starts, which + 1)) if which + 1 < len(starts) else extent):
            running = dtype(ufunc(running, dtype(at(a, (*before, position, *after)))))
        return running

    return tabulate((*a.shape[:axis], len(starts), *a.shape[axis + 1 :]), segment)


@implements_for_every_ufunc(np.ufunc.reduceat)
def _reduceat(ufunc: Any) -> Callable[..., Any]:
    def reduceat(array, indices, axis=0, dtype=None, out=None):
        a, starts = _with_an_axis("reduceat", array, axis), np.asarray(indices)
        if starts.ndim != 1 or starts.dtype.kind not in "biu":
            refuse("`reduceat` takes a vector of integers as its indices", "convert with `.astype(int)`", indices)
        dtype = _running_type(ufunc, a, dtype)
        return deliver(with_axes(axis, a.ndim, lambda axes: _reduce_segments(ufunc, a, starts, axes[0], dtype)), out)

    return reduceat


@implements_for_every_ufunc(np.ufunc.outer)
def _outer(ufunc: Any) -> Callable[..., Any]:
    def outer(A, B, out=None):
        first, second = np.asarray(A), np.asarray(B)
        return deliver(ufunc(first[(..., *(None,) * second.ndim)], second), out)

    return outer


def _update_each(a, subscript, values, update):
    """`a[i] = update(a[i], value)` for each `i` in turn, so that a repeated index counts each time."""
    if kind_of(a) != "array" or a.ndim == 0:
        refuse("`at` changes an array", "pass an array of at least one dimension", a)
    chosen = tuple_of(a.ndim, lambda axis: np.asarray(_positions_on(a, axis)[subscript]))
    values = np.broadcast_to(values, chosen[0].shape).copy()

    def visit(index):
        place = mapped(lambda positions: at(positions, index), chosen)
        put(a, place, update(at(a, place), at(values, index)))

    update_each(values.shape, visit)


def _positions_on(a, axis):
    """Each element's position on an axis. Indexing this resolves any subscript, and checks it before any store."""
    positions = tabulate(a.shape[axis], lambda index: index[0])
    return np.broadcast_to(positions[(slice(None), *(None,) * (a.ndim - 1 - axis))], a.shape)


def _update_vector(a, positions, values, update):
    """The same for a vector and an array of positions, which needs no temporary as long as the vector."""
    extent = len(a)
    check_positions(positions, extent, 0)
    # These are copied because they may overlap what is being changed.
    positions, values = positions.astype(np.int64), np.broadcast_to(values, positions.shape).copy()

    def visit(index):
        position = at(positions, index)
        position = position + extent if position < 0 else position
        put(a, position, update(at(a, position), at(values, index)))

    update_each(positions.shape, visit)


@implements_for_every_ufunc(np.ufunc.at)
def _at(ufunc: Any) -> Callable[..., Any]:
    def at(a, indices, b=None):
        if (b is None) != (ufunc.nin == 1):
            refuse(
                f"`{ufunc.__name__}.at` takes {ufunc.nin + 1} arguments", "pass the array, the indices and any operand"
            )
        is_plain = kind_of(a) == "array" and a.ndim == 1 and kind_of(indices) == "array" and indices.dtype.kind in "iu"
        update = _update_vector if is_plain and indices.ndim > 0 else _update_each
        if b is None:
            update(a, indices, False, lambda old, _: ufunc(old))
        else:
            update(a, indices, as_operand(b), ufunc)

    return at


def method_of(ufunc: Any, name: str) -> Callable[..., Any]:
    """The body for a method of one of oxjit's own ufuncs."""
    if name not in METHODS or ufunc.signature is not None or ufunc.nin not in ((1, 2) if name == "at" else (2,)):
        message = f"`{ufunc.__name__}.{name}` cannot be called from compiled code"
        help = "a ufunc of two inputs has reduce, accumulate, reduceat, outer and at"
        raise TypingError(message, code="unsupported-call", fault=_Fault.UNSUPPORTED, help=help)
    return METHODS[name](ufunc)
