"""Arrays of positions on an axis: checking them, and reading and writing through them."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import at, broadcast_to, independent, indices, put, refuse, select, tabulate
from oxjit.lib._arguments import as_operand, is_constant, kind_of
from oxjit.lib._index_loops import first_where, for_each, store_each
from oxjit.lib._shapes import mapped, may_overlap, tuple_of, unravelled


def as_index_array(value):
    """An array of integers or booleans. An empty sequence counts as one."""
    array = np.asarray(value)
    if array.dtype.kind in "biu":
        return array
    if kind_of(value) in ("tuple", "list") and (kind_of(value) == "list" or is_constant(value) and not value):
        if array.size:
            raise IndexError("arrays used as indices must be of integer (or boolean) type")
        return array.astype(np.int64)
    refuse("an index array must hold integers or booleans", "convert it with `.astype(np.int64)`", value)


def span(values):
    """The least and the greatest of 0 and these integers, with the greatest -1 if none is above that."""
    low, high = 0, -1
    for index in independent(values.shape):
        value = int(np.int64(at(values, index)))
        low, high = min(low, value), max(high, value)
    return low, high


def _margins(positions, index, extent):
    """Negative if the position at an index is past either end."""
    position = np.int64(at(positions, index))
    return (position + extent) | (extent - 1 - position)


def _complain(position, extent, axis):
    raise IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")


@operation("check_positions")
def check_positions(positions, extent, axis):
    """Checking in a loop of its own leaves the reads free to fuse and vectorise."""
    combined = np.int64(0)
    for index in independent(positions.shape):
        combined |= _margins(positions, index, extent)
    if combined < 0:
        for index in indices(positions.shape):
            if _margins(positions, index, extent) < 0:
                _complain(at(positions, index), extent, axis)


@check_positions.form(Placement.OFFLOADED)
def _check_in_any_order(positions, extent, axis):
    first = first_where(positions.shape, lambda index: _margins(positions, index, extent) < 0)
    if first >= 0:
        _complain(at(positions, unravelled(first, positions.shape)), extent, axis)


def from_start(position, extent):
    position = np.int64(position)
    return select(position < 0, position + extent, position)


def common_shape(shapes):
    """What the shapes of index arrays broadcast to."""
    if len(shapes) == 1:
        return shapes[0]
    ndim = max(mapped(len, shapes))
    common, fits = (1,) * ndim, True
    for shape in literal_unroll(shapes):
        padded = (1,) * (ndim - len(shape)) + shape
        for own, other in literal_unroll(zip(padded, common)):  # noqa: B905
            fits &= (own == other) | (own == 1) | (other == 1)
        common = _stretched(common, padded)
    if not fits:
        raise IndexError(f"shape mismatch: indexing arrays could not be broadcast together with shapes {shapes}")
    return common


def _stretched(shape, other):
    return tuple_of(len(shape), lambda axis: select(shape[axis] == 1, other[axis], shape[axis]))


def stretched(value, shape):
    """A scalar as it is, or an array broadcast to the shape, for `element`."""
    return value if kind_of(value) == "scalar" else broadcast_to(value, shape)


def element(value, index):
    return value if kind_of(value) == "scalar" else at(value, index)


def detached(value, target):
    """An operand that no store to the target can change."""
    value = as_operand(value)
    if value.ndim == 0:
        return value if kind_of(value) == "scalar" else value[()]
    # A copy of a constant size costs less than the test, and may be optimised away.
    return value.copy() if is_constant(value.shape) or may_overlap(value, target) else value


def _picked_shape(a, place, positions):
    return a.shape[:place] + positions[0].shape + a.shape[place + len(positions) :]


def _source(a, place, positions, index):
    end = place + positions[0].ndim
    picked = tuple_of(len(positions), lambda k: from_start(at(positions[k], index[place:end]), a.shape[place + k]))
    return index[:place] + picked + index[end:]


def gathered(a, place, positions):
    """The elements at checked positions, which are arrays of one shape, one for each axis from `place` on."""
    return tabulate(_picked_shape(a, place, positions), lambda index: at(a, _source(a, place, positions, index)))


def scatter(a, place, positions, values):
    """Stores where `gathered` reads, in order. The positions and values must not share the array's memory."""
    shape = _picked_shape(a, place, positions)
    values = stretched(values, shape)
    if kind_of(values) == "scalar":
        for_each(shape, lambda index: put(a, _source(a, place, positions, index), values))
    else:
        store_each(a, shape, lambda index: _source(a, place, positions, index), lambda index: at(values, index))
