"""The objects that NumPy indexes instead of calling: `r_`, `c_`, `mgrid`, `ogrid` and `s_`."""

import operator
from collections.abc import Callable

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import common_dtype, refuse
from oxjit.lib._arguments import as_operand, kind_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import mapped
from oxjit.lib.numpy.shape.reshaping import at_least_1d


def _is(target: object) -> Callable[[types.Type], bool]:
    return lambda container: isinstance(container, types.Opaque) and container.value is target


def _items(key):
    # A list display has the type of a tuple, but is not the same object as one.
    return key if kind_of(key) == "tuple" and key is tuple(key) else (key,)


def _numbers(item):
    """What a slice stands for. An imaginary step is the number of points, and then the stop is one of them."""
    if isinstance(item, str):
        refuse("compiled code takes no directive such as '-1'", "use `np.concatenate` with `axis=`")
    if not isinstance(item, slice):
        return as_operand(item)
    start, step = 0 if item.start is None else item.start, 1 if item.step is None else item.step
    if step.dtype.kind == "c":
        return np.linspace(start, item.stop, int(abs(step)))
    return np.arange(start, item.stop, step)


def _parts(key):
    parts = mapped(_numbers, _items(key))
    dtype = common_dtype(*parts)
    return mapped(lambda part: at_least_1d(np.asarray(part, dtype)), parts)


@implements(operator.getitem, when=_is(np.r_), priority=1)
def joined_rows(_, key):
    return np.concatenate(_parts(key))


@implements(operator.getitem, when=_is(np.c_), priority=1)
def joined_columns(_, key):
    return np.concatenate(mapped(lambda part: part[:, None] if part.ndim == 1 else part, _parts(key)), -1)


@implements(operator.getitem, when=_is(np.mgrid), priority=1)
def dense_grid(_, key):
    return _numbers(key) if isinstance(key, slice) else np.stack(np.meshgrid(*_parts(key), indexing="ij", copy=False))


@implements(operator.getitem, when=_is(np.ogrid), priority=1)
def open_grid(_, key):
    return _numbers(key) if isinstance(key, slice) else np.meshgrid(*_parts(key), indexing="ij", sparse=True)


@implements(operator.getitem, when=_is(np.s_), priority=1)
def index_expression(_, key):
    return key
