"""Square brackets with arrays, lists and masks. The front end itself handles integers, slices, `None` and `...`."""

import operator
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import broadcast_to, constant, permuted, slice_positions
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import SCALARS, kind_of, layout_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import flat_view, mapped, product
from oxjit.lib.numpy.indexing._positions import (
    as_index_array,
    check_positions,
    common_shape,
    detached,
    gathered,
    scatter,
)
from oxjit.lib.numpy.indexing.masks import compacted, nonzero, store_in_order, store_where

_SEQUENCES = (tuple, types.BaseTuple, types.List, types.RangeType)
_ALL = "an index is made of integers, slices, `None`, `...`, and arrays or lists of integers or booleans"


def _role(item: Any) -> str:
    """What an item of an index is: "new", "ellipsis", "slice", "integer", "mask", "positions" or "sequence"."""
    if item is None or isinstance(item, types.NoneType):
        return "new"
    if item is ... or isinstance(item, types.EllipsisType):
        return "ellipsis"
    if isinstance(item, types.SliceType):
        return "slice"
    if isinstance(item, _SEQUENCES):
        return "sequence"
    scalar = item.dtype if isinstance(item, types.Array) else item
    if isinstance(scalar, (bool, np.bool_, types.Boolean)):
        return "mask"
    if isinstance(scalar, (int, np.integer, types.Integer)):
        return "positions" if getattr(item, "ndim", 0) else "integer"
    help = "convert it with `.astype(np.int64)`" if isinstance(item, types.Array) else "use an integer"
    raise TypingError(f"{_ALL}, not {item}", code="not-an-integer", fault=_Fault.INTEGER, help=help)


def _plan(ndim: int, items: Any) -> tuple[tuple[tuple[int, int], ...], tuple[int, ...], int]:
    """How the items apply to the view that the basic ones select, in which each array stands for whole axes.

    Gives each array's place among the items with the first axis that it indexes; the order of the view's axes that
    brings the indexed ones together where NumPy puts their result; and the first of them in that order.
    """
    roles = [_role(item) for item in items]
    ranks = [getattr(item, "ndim", 0) for item in items]
    taken = [
        rank if role == "mask" else role not in ("new", "ellipsis") for role, rank in zip(roles, ranks, strict=True)
    ]
    if roles.count("ellipsis") > 1:
        raise TypingError(
            "an index can have only one `...`",
            code="too-many-indices",
            fault=_Fault.OPERAND,
            help="write the others as `:`",
        )
    if sum(taken) > ndim:
        message = f"the array has {ndim} dimensions, but it is given {sum(taken)} indices"
        raise TypingError(
            message, code="too-many-indices", fault=_Fault.OPERAND, help="a mask takes one axis for each of its own"
        )
    indexed: list[int] = []
    others: list[int] = []
    together = [place for place, role in enumerate(roles) if role in ("integer", "mask", "positions")]
    arrays, before, axis = [], 0, 0
    for place, role in enumerate(roles if "ellipsis" in roles else [*roles, "ellipsis"]):
        used = ndim - sum(taken) if role == "ellipsis" else taken[place]
        made = len(indexed) + len(others)
        if role in ("mask", "positions"):
            arrays.append((place, axis))
            indexed += range(made, made + max(used, 1))
        elif role != "integer":
            others += range(made, made + used + (role == "new"))
        if together and place == together[0] and together[-1] - place < len(together):
            before = len(others)
        axis += used
    return tuple(arrays), (*others[:before], *indexed, *others[before:]), before


def _is_named(index: object) -> bool:
    return isinstance(index, types.BaseNamedTuple) or hasattr(index, "_fields")


def _items(index):
    """The items of an index, with its sequences as arrays."""
    # A list display has the type of a tuple, but is not the same object as one.
    is_tuple = kind_of(index) == "tuple" and (index is tuple(index) or constant(_is_named, index))
    items = tuple(index) if is_tuple else (index,)
    return mapped(lambda item: as_index_array(item) if constant(_role, item) == "sequence" else item, items)


def _basic_view(a, items):
    subscripts, has_ellipsis = (), False
    for item in literal_unroll(items):
        role = constant(_role, item)
        if role == "mask":
            subscripts += (slice(None),) * item.ndim or (None,)
        else:
            subscripts += (slice(None) if role == "positions" else item,)
        has_ellipsis |= role == "ellipsis"
    return a[subscripts if has_ellipsis else (*subscripts, ...)]


def _checked_mask(mask, a, first):
    if mask.ndim == 0:
        return np.asarray(mask)[None]
    for own in literal_unroll(range(mask.ndim)):
        # NumPy lets an empty axis of a mask stand for any length.
        if mask.shape[own] != a.shape[first + own] and mask.shape[own] != 0:
            raise IndexError(
                f"boolean index did not match indexed array along axis {first + own}; size of axis is "
                f"{a.shape[first + own]} but size of corresponding boolean axis is {mask.shape[own]}"
            )
    return mask


def _sole_mask(a, items, arrays):
    """The only array of an index, if that is a mask."""
    if len(arrays) == 1 and items[arrays[0][0]].dtype.kind == "b":
        return _checked_mask(items[arrays[0][0]], a, arrays[0][1])
    return None


def _checked_positions(a, items, arrays, hold):
    """An array of positions for each indexed axis, all of one shape. `hold` is applied to the caller's arrays."""
    found, given = (), ()
    for place, axis in literal_unroll(arrays):
        if items[place].dtype.kind == "b":
            found += nonzero(_checked_mask(items[place], a, axis))
        else:
            found += (hold(items[place]),)
            given += ((found[-1], axis),)
    shape = common_shape(mapped(np.shape, found))
    if len(found) == 1 or product(shape):
        for positions, axis in literal_unroll(given):
            check_positions(positions, a.shape[axis], axis)
    return mapped(lambda positions: broadcast_to(positions, shape), found)


def _is_array(container: types.Type) -> bool:
    return isinstance(container, types.Array)


def _adds_axes_to_scalar(x: types.Type, index: types.Type) -> bool:
    items = index if isinstance(index, types.BaseTuple) else (index,)
    return isinstance(x, SCALARS) and all(item in (types.none, types.ellipsis) for item in items)


@implements(operator.getitem, when=_adds_axes_to_scalar)
def scalar_item(x, index):
    return np.asarray(x)[index]


@implements(
    operator.getitem,
    when=lambda items, index: isinstance(items, types.RangeType) and isinstance(index, types.SliceType),
)
def range_slice(items, bounds):
    first, step, count = slice_positions(bounds, len(items))
    start = items.start + first * items.step
    return range(start, start + count * step * items.step, step * items.step)


@implements(operator.getitem, when=_is_array)
def getitem(a, index):
    items = _items(index)
    arrays, order, place = constant(_plan, a.ndim, items)
    view = permuted(_basic_view(a, items), order)
    if not arrays:
        return a[items]
    mask = _sole_mask(a, items, arrays)
    if mask is not None and mask.ndim == view.ndim:
        return compacted(view, mask)
    return gathered(view, place, _checked_positions(a, items, arrays, lambda positions: positions))


@implements(operator.setitem, when=_is_array)
def setitem(a, index, value):
    items = _items(index)
    arrays, order, place = constant(_plan, a.ndim, items)
    value = value if kind_of(value) in ("array", "scalar") else np.asarray(value, a.dtype)
    if not arrays:
        a[items] = value
        return
    view, mask = permuted(_basic_view(a, items), order), _sole_mask(a, items, arrays)
    if mask is not None and value.ndim <= view.ndim - place - mask.ndim:
        # Only an array of bytes is likely to share its memory with a mask.
        store_where(view, place, mask.copy() if a.itemsize == 1 else mask, detached(value, a))
    elif mask is not None and mask.ndim == view.ndim and (view.ndim == 1 or layout_of(view) == "C"):
        store_in_order(flat_view(view), mask, detached(value, a))
    else:
        scatter(view, place, _checked_positions(a, items, arrays, lambda held: detached(held, a)), detached(value, a))
