"""Running sums and products."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import (
    allocate,
    apply,
    at,
    differentiation,
    independent,
    map_elements,
    put,
    refuse,
    select,
    with_rule,
)
from oxjit.lib._arguments import NUMERIC, as_vector, axes_last, deliver
from oxjit.lib._axes import with_axes
from oxjit.lib._register import implements
from oxjit.lib._shapes import product, unravelled
from oxjit.lib.numpy.reductions._blocked_scan import scan_blocks
from oxjit.lib.numpy.reductions._single_pass_scan import scan_in_one_pass
from oxjit.lib.numpy.reductions.basic import total_type

#: A row this long is worth a block of a GPU's threads.
_LONG_ROW = 256


def _scan_rows(source, target, step):
    if source.shape[-1] == 0:
        return
    for row in independent(source.shape[:-1]) if source.ndim > 1 else ((),):
        running = target.dtype(at(source, (*row, 0)))
        put(target, (*row, 0), running)
        for position in range(1, source.shape[-1]):
            running = target.dtype(step(running, target.dtype(at(source, (*row, position)))))
            put(target, (*row, position), running)


def _scan_slabs(source, target, step):
    """One step of every run at a time, which goes through memory in order where the runs do not."""
    for position in range(source.shape[-1]):
        for row in independent(source.shape[:-1]):
            item = target.dtype(at(source, (*row, position)))
            put(target, (*row, position), step(at(target, (*row, position - 1)), item) if position else item)


def _scan_in_order(a, axis, dtype, step):
    result = allocate(a.shape, dtype, False)
    scan = _scan_rows if axis == a.ndim - 1 else _scan_slabs
    scan(axes_last(a, (axis,)), axes_last(result, (axis,)), step)
    return result


@operation("scan")
def _scan(a, axis, dtype, step, is_associative):
    return _scan_in_order(a, axis, dtype, step)


@_scan.form(Placement.BESIDE_CPU)
def _scan_by_blocks(a, axis, dtype, step, is_associative):
    if not is_associative and a.ndim == 1:
        return _scan_in_order(a, axis, dtype, step)
    result = allocate(a.shape, dtype, False)
    scan_blocks(a, result, axis, step, 2 if is_associative else 0)
    return result


@_scan.form(Placement.BESIDE_GPU)
def _scan_on_a_gpu(a, axis, dtype, step, is_associative):
    if not is_associative or axis != a.ndim - 1:
        return _scan_by_blocks(a, axis, dtype, step, is_associative)
    result, outer = allocate(a.shape, dtype, False), a.shape[:-1]
    if a.ndim > 1 and a.shape[-1] < _LONG_ROW:
        scan_blocks(a, result, axis, step, 0)
        return result

    def index(run, position):
        return (*(unravelled(run, outer) if outer else ()), position)

    def store(run, position, total, own):
        put(result, index(run, position), total)

    scan_in_one_pass(product(outer), a.shape[-1], dtype, lambda *place: at(a, index(*place)), step, store)
    return result


def scan_along(a, axis, dtype, step, is_associative=True):
    """The array in which each element is `step(the result before it, its own)`. With no axis it is flat."""
    a = np.asarray(a)
    if a.ndim == 0 or (axis is None and a.ndim > 1):
        return scan_along(as_vector(a), axis, dtype, step, is_associative)

    def along(axes):
        if len(axes) != 1:
            refuse("a running total goes along one axis", "give `axis=` one integer", axis)
        return _scan(a, axes[0], dtype, step, is_associative)

    return with_axes(axis, a.ndim, along)


def _ruled_sums(a, axis):
    """Both directions are whole scans, which a GPU can share out."""
    return with_rule(
        lambda given: (cumsum(given[0], axis), None),
        lambda _, cotangent: (np.flip(cumsum(np.flip(cotangent, axis), axis), axis),),
        (a,),
    )


def _running(combiner, a, axis, dtype):
    a = np.asarray(a)
    if differentiation() == "r" and combiner == "add" and a.dtype.kind == "f" and a.ndim and dtype is None:
        return (
            with_axes(axis, a.ndim, lambda axes: _ruled_sums(a, axes[0]))
            if axis is not None
            else _ruled_sums(as_vector(a), 0)
        )
    return scan_along(a, axis, total_type(a, dtype), lambda total, item: apply(combiner, total, item))


@implements(np.cumsum, method="cumsum", on=NUMERIC)
def cumsum(a, axis=None, dtype=None, out=None):
    return deliver(_running("add", a, axis, dtype), out)


@implements(np.cumprod, method="cumprod", on=NUMERIC)
def cumprod(a, axis=None, dtype=None, out=None):
    return deliver(_running("mul", a, axis, dtype), out)


def without_nan(a, neutral):
    return map_elements(lambda x: select(x != x, x.dtype(neutral), x), np.asarray(a))


@implements(np.nancumsum)
def nancumsum(a, axis=None, dtype=None, out=None):
    return cumsum(without_nan(a, 0), axis, dtype, out)


@implements(np.nancumprod)
def nancumprod(a, axis=None, dtype=None, out=None):
    return cumprod(without_nan(a, 1), axis, dtype, out)
