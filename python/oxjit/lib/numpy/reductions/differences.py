"""Differences, derivatives and integrals of sampled values."""

import operator

import numpy as np

from oxjit._frontend.primitives import apply, at, refuse, select, tabulate
from oxjit.lib._arguments import as_operand, as_vector, is_constant, kind_of, promoted
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import along, integers, replaced, tuple_of
from oxjit.lib.numpy._versions import numpy_function


def _on_one_axis(name, a, axis, action):
    if a.ndim == 0 or kind_of(axis) != "scalar":
        refuse(f"`np.{name}` goes along one axis of an array", "pass an array, and one integer as `axis=`", a)
    return with_axes(axis, a.ndim, lambda axes: action(axes[0]))


def _neighbours(a, axis, combine):
    """`combine(earlier, later)` for each two neighbours on a constant axis."""
    shape = replaced(a.shape, axis, max(a.shape[axis] - 1, 0))
    return tabulate(shape, lambda index: combine(at(a, index), at(a, replaced(index, axis, index[axis] + 1))))


def _step(earlier, later):
    return apply("ne" if later.dtype.kind == "b" else "sub", later, earlier)


def _edge(values, a, axis):
    if values is None:
        return ()
    values = np.asarray(values)
    return (values if values.ndim else np.broadcast_to(values, replaced(a.shape, axis, 1)),)


@implements(np.diff)
def diff(a, n=1, axis=-1, prepend=None, append=None):
    a, n = np.asarray(a), operator.index(n)
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")

    def differences(axis):
        whole = a
        if (prepend is not None or append is not None) and n > 0:
            whole = np.concatenate((*_edge(prepend, a, axis), a, *_edge(append, a, axis)), axis)
        if is_constant(n) and n == 1:
            return _neighbours(whole, axis, _step)
        for _ in range(min(n, whole.shape[axis])):
            whole = _neighbours(whole, axis, _step)
        return whole

    return _on_one_axis("diff", a, axis, differences)


def _end(values, dtype, name):
    if values is None:
        return ()
    values = as_vector(values)
    if not np.can_cast(values.dtype, dtype, "same_kind"):
        refuse(f"`{name}` must fit the array's dtype, {dtype}", "convert the array to floats first", values)
    return (values.astype(dtype),)


@implements(np.ediff1d)
def ediff1d(ary, to_end=None, to_begin=None):
    steps = _neighbours(as_vector(ary), 0, lambda earlier, later: apply("sub", later, earlier))
    if to_end is None and to_begin is None:
        return steps
    return np.concatenate((*_end(to_begin, steps.dtype, "to_begin"), steps, *_end(to_end, steps.dtype, "to_end")))


def _parabola_slope(values, before, after, place):
    """The slope of the parabola through three values at these two spacings, at its point 0, 1 or 2."""
    early, late = (values[1] - values[0]) / before, (values[2] - values[1]) / after
    offset = select(place == 0, -before, select(place == 1, before, before + 2 * after))
    return early + (late - early) * offset / (before + after)


def _derivative(f, axis, spacing, edge_order):
    extent, dtype = f.shape[axis], f.dtype if f.dtype.kind in "fc" else np.float64
    double, spacing = promoted(dtype, np.float64), as_operand(spacing)
    if spacing.ndim > 1:
        refuse("a spacing must be a number or a vector of coordinates", "pass one for each axis", spacing)
    if spacing.ndim == 1 and len(spacing) != extent:
        raise ValueError(f"there are {len(spacing)} coordinates for an axis of length {extent}")
    if extent <= edge_order:
        raise ValueError(f"a gradient needs at least {edge_order + 1} elements on axis {axis}, not {extent}")

    def gap(position):
        if spacing.ndim == 0:
            return float(spacing)
        return float(at(spacing, position + 1)) - float(at(spacing, position))

    def element(index):
        def value(position):
            return double(at(f, replaced(index, axis, position)))

        position = index[axis]
        is_inner = 0 < position < extent - 1
        if edge_order == 1 and not is_inner:
            first = min(position, extent - 2)
            return dtype((value(first + 1) - value(first)) / gap(first))
        first = min(max(position - 1, 0), extent - 3)
        before, after = gap(first), gap(first + 1)
        if is_inner and (spacing.ndim == 0 or before == after):
            return dtype((value(first + 2) - value(first)) / (2 * before))
        values = value(first), value(first + 1), value(first + 2)
        return dtype(_parabola_slope(values, before, after, position - first))

    return tabulate(f.shape, element)


@implements(np.gradient)
def gradient(f, *varargs, axis=None, edge_order=1):
    f = np.asarray(f)
    axes = tuple(range(f.ndim)) if axis is None else integers(axis)
    is_shared = len(varargs) == 1 and np.ndim(varargs[0]) == 0
    spacings = varargs * len(axes) if is_shared else varargs or (1.0,) * len(axes)
    if len(spacings) != len(axes):
        refuse(f"a gradient along {len(axes)} axes takes as many spacings, or one number", "give one for each axis")
    if edge_order != 1 and edge_order != 2:
        raise ValueError(f"'edge_order' must be 1 or 2, not {edge_order}")

    def slopes(which):
        return _on_one_axis("gradient", f, axes[which], lambda k: _derivative(f, k, spacings[which], edge_order))

    return slopes(0) if len(axes) == 1 else tuple_of(len(axes), slopes)


# NumPy 2.4 removed the old name.
@implements(numpy_function("trapezoid"), numpy_function("trapz"))
def trapezoid(y, x=None, dx=1.0, axis=-1):
    y = np.asarray(y)

    def widths(position):
        if x is None:
            return as_operand(dx)
        if np.ndim(x) == 1:
            return diff(x)[(slice(None), *(None,) * (y.ndim - 1 - position))]
        return diff(x, 1, axis)

    def area(position):
        heights = _neighbours(y, position, lambda earlier, later: apply("add", earlier, later))
        return np.sum(widths(position) * heights / 2.0, axis)

    return _on_one_axis("trapezoid", y, axis, area)


@implements(np.unwrap)
def unwrap(p, discont=None, axis=-1, *, period=2 * np.pi):
    p = np.asarray(p)
    dtype = promoted(p, period)
    is_whole = dtype.kind in "iu"
    half, turn = dtype(period // 2 if is_whole else period / 2), dtype(period)
    threshold = period / 2 if discont is None else discont

    def correction(earlier, later):
        step = dtype(_step(earlier, later))
        wrapped = dtype(apply("mod", dtype(step + half), turn) - half)
        is_tie = (wrapped == -half) & (step > 0) & (not is_whole or period % 2 == 0)
        return select(abs(step) < threshold, dtype(0), dtype(select(is_tie, half, wrapped) - step))

    def unwrapped(axis):
        result = p.astype(dtype)
        result[along(axis, slice(1, None))] += np.cumsum(_neighbours(p, axis, correction), axis, dtype)
        return result

    return _on_one_axis("unwrap", p, axis, unwrapped)
