"""Arrays of fixed-width strings: dtypes `U` and `S`. Each wraps bytes, with an axis that runs through a string."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.primitives import at, code_points, constant, read_only, refuse, restride, tabulate, text
from oxjit.lib._arguments import is_writable
from oxjit.lib.builtins.buffers import Buffer
from oxjit.lib.numpy.dtypes._wrapped import WrappedArray, as_bytes, index_for_bytes


def _units(strings):
    """The characters, along one more axis."""
    raw = strings._raw
    if strings._dtype.kind == "S":
        return raw
    return restride(raw, np.uint32, 0, (*raw.shape[:-1], strings._dtype.itemsize // 4), (*raw.strides[:-1], 4))


def _element(units, dtype):
    """The string without its padding. It is a copy, as the array may change."""
    length = len(units)
    while length and at(units, length - 1) == 0:
        length -= 1
    own = units[:length].copy()
    return text(own) if dtype.kind == "U" else Buffer(read_only(own), bytes)


def _is_like(value, dtype):
    return isinstance(value, str if dtype.kind == "U" else bytes)


def _operand(value, dtype):
    """The characters of a string or an array of them, or None for anything that is not of this kind."""
    if isinstance(value, TextArray):
        return _units(value) if value._dtype.kind == dtype.kind else None
    if not _is_like(value, dtype):
        return None
    return code_points(value) if dtype.kind == "U" else np.asarray(value)


def _padded(units, index, place):
    return at(units, (*index, place)) if place < units.shape[-1] else units.dtype(0)


def _comparison(holds: Callable[..., Any]) -> Callable[..., Any]:
    def compare(self, other):
        left, right = _units(self), _operand(other, self._dtype)
        if right is None:
            refuse(
                "an array of strings is compared with a string of its own kind", "use `.encode()` or `.decode()`", other
            )
        shape = np.broadcast_shapes(left.shape[:-1], right.shape[:-1])
        left, right = np.broadcast_to(left, (*shape, left.shape[-1])), np.broadcast_to(right, (*shape, right.shape[-1]))

        def element(index):
            for place in range(max(left.shape[-1], right.shape[-1])):
                if (a := _padded(left, index, place)) != (b := _padded(right, index, place)):
                    return holds(a, b)
            return holds(0, 0)

        return tabulate(shape, element)

    return compare


class TextArray(WrappedArray):
    _noun = "an array of strings"
    _python_class = np.ndarray

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        return as_bytes(value), value.dtype

    @classmethod
    def _to_python(cls, raw: Any, dtype: Any) -> Any:
        return raw.view(dtype)[..., 0]

    def __getitem__(self, index):
        part = TextArray(self._raw[index_for_bytes(index)], self._dtype)
        return part if part.ndim else _element(_units(part), self._dtype)

    def __setitem__(self, index, value):
        if not is_writable(self._raw):
            refuse("a read-only array cannot be changed", "work on a `.copy()`", self)
        self._raw[index_for_bytes(index)] = _fitted(value, self._dtype)._raw

    def astype(self, dtype):
        target = constant(np.dtype, dtype)
        if target.kind == self._dtype.kind:
            return _fitted(self, target)
        if self._dtype.kind != "U" or target.kind not in "iuf":
            refuse(f"compiled code cannot convert strings of {self._dtype} to {target}", "convert them in Python")
        parse = float if target.kind == "f" else int
        return np.array([parse(string) for string in self.ravel()], target).reshape(self.shape)

    def argsort(self):
        if self.ndim != 1:
            refuse("compiled code sorts only a vector of strings", "sort each row in turn", self)
        strings = list(self)
        return np.array(sorted(range(len(strings)), key=lambda position: strings[position]))

    def tolist(self):
        return [row.tolist() for row in self] if self.ndim > 1 else list(self)

    def __contains__(self, item):
        return bool((self == item).any())

    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))


def _fitted(value, dtype):
    """A new array of these strings, cut or padded to the dtype's width."""
    if isinstance(value, (list, tuple)):
        return np.array(value, dtype)
    source = _operand(value, dtype)
    if source is None:
        refuse(f"an array of {dtype} holds {'strings' if dtype.kind == 'U' else 'bytes'}", "convert it first", value)
    made = np.zeros(source.shape[:-1], dtype)
    width = min(source.shape[-1], _units(made).shape[-1])
    _units(made)[..., :width] = source[..., :width]
    return made


def _ranks(strings):
    """For each string, how many distinct ones are less, and the position of the first of each of those."""
    order = strings.argsort()
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = strings[order[1:]] != strings[order[:-1]]
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.cumsum(is_new) - 1
    return ranks, order[is_new]


@TextArray.overrides(np.unique)
def unique(ar, return_index=False, return_inverse=False, return_counts=False):
    strings = ar.ravel()
    ranks, firsts = _ranks(strings)
    results = (strings[firsts],)
    if return_index:
        results += (firsts,)
    if return_inverse:
        results += (ranks.reshape(ar.shape),)
    if return_counts:
        results += (np.bincount(ranks),)
    return results if len(results) > 1 else results[0]


@TextArray.overrides(np.isin)
def isin(element, test_elements):
    wanted = set(test_elements.ravel() if isinstance(test_elements, np.ndarray) else test_elements)
    return np.array([string in wanted for string in element.ravel()], np.bool_).reshape(element.shape)


TextArray.overrides(np.argsort)(lambda a, kind=None: a.argsort())
TextArray.overrides(np.sort)(lambda a, kind=None: a[a.argsort()])
