"""`np.pad`. The margins are filled an axis at a time, so the corners come from the margins of earlier axes."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import allocate, at, independent, put, refuse, select
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import along, replaced, tuple_of

_COPYING = ("edge", "reflect", "symmetric", "wrap")
_STATISTICS = ("maximum", "mean", "median", "minimum")
_MODES = ("constant", "empty", "linear_ramp", *_COPYING, *_STATISTICS)


def _one_of(values, position, count):
    if len(values) == 1:
        return values[0]
    if len(values) != count:
        raise ValueError(f"`np.pad` was given {len(values)} values where it needs 1 or {count}")
    return values[position]


def _setting(values, ndim, axis, side):
    """The value for one side of an axis, from one value, one pair, or one of either for each axis."""
    if kind_of(values) == "scalar":
        return values
    if np.ndim(values) > 2:
        refuse("`np.pad` takes a number, a pair, or a pair for each axis", "write `((1, 2), (0, 0))`", values)
    if np.ndim(values) == 0:
        return values[()]
    return _one_of(_one_of(values, axis, ndim) if np.ndim(values) == 2 else values, side, 2)


def _width(pad_width, ndim, axis, side):
    width = _setting(pad_width, ndim, axis, side)
    if width.dtype.kind not in "iu":
        refuse("`pad_width` must be made of integers", "convert it with `int(...)`", pad_width)
    if not 0 <= width < 2**61:
        raise ValueError(f"an array cannot be padded by {width}")
    return int(width)


def _continued(core, axis, index, mode, is_odd):
    """The element at an index that is beyond an end of the axis."""
    extent, position = core.shape[axis], index[axis]

    def source(position):
        return at(core, replaced(index, axis, position))

    if mode == "edge":
        return source(select(position < 0, 0, extent - 1))
    if mode == "wrap":
        return source(position % extent)
    period = 2 * extent if mode == "symmetric" else max(2 * extent - 2, 1)
    phase = position % period
    value = source(select(phase < extent, phase, period - phase - (mode == "symmetric")))
    if not is_odd:
        return value
    first, last = source(0), source(extent - 1)
    return select(phase < extent, value, last + last - value) + 2 * (position // period) * (last - first)


def _copy_into(margin, start, core, axis, mode, is_odd):
    for index in independent(margin.shape):
        put(margin, index, _continued(core, axis, replaced(index, axis, index[axis] + start), mode, is_odd))


def _ramp_into(margin, side, core, axis, end):
    outwards = slice(None, None, -1 if side else 1)
    edge = core[along(axis, -side)]
    ramp = np.linspace(end, edge, margin.shape[axis], False, dtype=core.dtype, axis=axis)
    margin[along(axis, outwards)] = ramp


def _statistic(core, side, axis, mode, length):
    if length is not None:
        length = min(_width(length, core.ndim, axis, side), core.shape[axis])
        core = core[along(axis, slice(core.shape[axis] - length, None) if side else slice(length))]
    function = (
        np.max if mode == "maximum" else np.min if mode == "minimum" else np.mean if mode == "mean" else np.median
    )
    value = function(core, axis=axis, keepdims=True)
    return np.rint(value) if core.dtype.kind in "iu" and value.dtype.kind == "f" else value


@implements(np.pad)
def pad(
    array, pad_width, mode="constant", *, constant_values=None, end_values=None, reflect_type=None, stat_length=None
):
    a = np.asarray(array)
    if mode not in _MODES:
        refuse(f"`mode` must be one of {_MODES}", "leave it out to pad with zeros")
    for name, value, modes in (
        ("constant_values", constant_values, ("constant",)),
        ("end_values", end_values, ("linear_ramp",)),
        ("reflect_type", reflect_type, ("reflect", "symmetric")),
        ("stat_length", stat_length, _STATISTICS),
    ):
        if value is not None and mode not in modes:
            refuse(f"the mode '{mode}' does not take `{name}`", "leave it out")
    before = tuple_of(a.ndim, lambda axis: _width(pad_width, a.ndim, axis, 0))
    shape = tuple_of(a.ndim, lambda axis: before[axis] + a.shape[axis] + _width(pad_width, a.ndim, axis, 1))
    inside = tuple_of(a.ndim, lambda axis: slice(before[axis], before[axis] + a.shape[axis]))
    result = allocate(shape, a.dtype, False)
    result[(*inside, ...)] = a

    def fill(axis, side):
        band = result[(..., *inside[axis + 1 :])]
        core = band[along(axis, inside[axis])]
        margin = band[along(axis, slice(inside[axis].stop, None) if side else slice(before[axis]))]
        if mode == "constant":
            margin[...] = 0 if constant_values is None else _setting(constant_values, a.ndim, axis, side)
        elif a.size == 0:
            if a.shape[axis] == 0 and margin.shape[axis]:
                raise ValueError(f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'")
        elif mode in _COPYING:
            _copy_into(margin, a.shape[axis] if side else -before[axis], core, axis, mode, reflect_type == "odd")
        elif mode == "linear_ramp":
            _ramp_into(margin, side, core, axis, 0 if end_values is None else _setting(end_values, a.ndim, axis, side))
        else:
            margin[...] = _statistic(core, side, axis, mode, stat_length)

    if mode != "empty":
        for axis in literal_unroll(range(a.ndim)):
            fill(axis, 0)
            fill(axis, 1)
    return result
