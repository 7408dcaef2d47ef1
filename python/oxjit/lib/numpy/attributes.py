"""An array's attributes that are objects in their own right: `flat`, `flags`, `ctypes`, and its bytes."""

from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import address, at, constant, indices, keep, put, read_only, refuse
from oxjit._frontend.structs import Struct
from oxjit.lib._arguments import NUMERIC, kind_of, layout_of
from oxjit.lib._register import implements
from oxjit.lib._shapes import flat_index, is_contiguous
from oxjit.lib.numpy.shape.reshaping import flattened


def _elements(a):
    for index in indices(a.shape):
        yield at(a, index)


class Flat(Struct):
    """The elements in C order, whatever the layout."""

    _noun = "an array's `flat`"
    _python_class = np.flatiter
    base: Any
    #: A list of the next position, if it may be used more than once.
    _position: Any = None

    def _positioned(self):
        return Flat(self.base, [0])

    def __len__(self):
        return self.base.size

    def __iter__(self):
        if self._position is not None:
            return self._rest()
        return flattened(self.base) if self._is_vector() else _elements(self.base)

    def _rest(self):
        while (position := self._position[0]) < len(self):
            self._position[0] += 1
            yield at(self.base, flat_index(position, self.base.shape))

    def __next__(self, *default):
        return next(iter(self), *default)

    def _rewind(self):
        """As in NumPy, indexing starts the iteration again."""
        if self._position is not None:
            self._position[0] = 0

    def __getitem__(self, index):
        self._rewind()
        if kind_of(index) != "scalar":
            return flattened(self.base)[index].copy()
        return flattened(self.base)[index] if self._is_vector() else at(self.base, flat_index(index, self.base.shape))

    def __setitem__(self, index, value):
        self._rewind()
        if kind_of(index) != "scalar":
            np.put(self.base, np.arange(self.base.size)[index], value)
        elif self._is_vector():
            flattened(self.base)[index] = value
        else:
            put(self.base, flat_index(index, self.base.shape), value)

    def copy(self):
        return self.base.flatten()

    def __array__(self, dtype=None):
        return np.asarray(flattened(self.base), dtype)

    def _is_vector(self):
        return self.base.ndim == 1 or layout_of(self.base) == "C"


def _is_mutable(array: types.Array) -> bool:
    return array.mutable


class Flags(Struct):
    _noun = "an array's `flags`"
    c_contiguous: bool
    f_contiguous: bool
    writeable: bool

    @property
    def contiguous(self):
        return self.c_contiguous

    @property
    def fortran(self):
        return self.f_contiguous

    def __getitem__(self, key):
        if key in ("C", "C_CONTIGUOUS", "CONTIGUOUS"):
            return self.c_contiguous
        if key in ("F", "F_CONTIGUOUS", "FORTRAN"):
            return self.f_contiguous
        if key not in ("W", "WRITEABLE"):
            refuse("compiled code knows the flags 'C_CONTIGUOUS', 'F_CONTIGUOUS' and 'WRITEABLE'", "use one of those")
        return self.writeable


class Ctypes(Struct):
    _noun = "an array's `ctypes`"
    array: Any

    @property
    def data(self):
        keep(self.array)
        return address(self.array)


class Bytes(Struct):
    """It is a vector of bytes to the library, and `bytes` to Python."""

    _noun = "bytes"
    _unwraps = True
    _python_class = bytes
    data: Any

    @classmethod
    def _to_python(cls, *fields: Any) -> bytes:
        return bytes(fields[0])

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return Bytes(self.data[index]) if isinstance(index, slice) else int(self.data[index])

    def __array__(self, dtype=None):
        return np.asarray(self.data, dtype)

    def __eq__(self, other):
        if not isinstance(other, (bytes, np.ndarray)):
            return NotImplemented
        return bool(np.array_equal(self, other))


@implements(method="tobytes", on=NUMERIC)
def tobytes(a, order="C"):
    return Bytes(read_only(np.asarray(a).flatten(order).view(np.uint8)))


@implements(attribute="flat", on=types.Array)
def flat(a):
    return Flat(a)


@implements(attribute="flags", on=types.Array)
def flags(a):
    return Flags(is_contiguous(a), is_contiguous(a.T), constant(_is_mutable, a))


@implements(attribute="ctypes", on=types.Array)
def ctypes(a):
    return Ctypes(a)
