"""`stencil`, as a loop in the interpreter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import _native
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit._ufuncs.interpreted.bodies import checked_element, common_dtype, for_typing
from oxjit._ufuncs.interpreted.integers import cast, plain, widened
from oxjit._ufuncs.stencil import StencilFunc
from oxjit.errors import NumbaValueError, TypingError
from oxjit.lib.api import stencils
from oxjit.types._signatures import parameter_names

Bounds = Sequence[tuple[int, int]]


class _PastTheEdge(BaseException):
    """Ends the kernel at an element that turns out to be in the border."""


class _Reach:
    """The least and the greatest relative index on each axis. Unless they are known, they grow with each index."""

    def __init__(self, shape: tuple[int, ...], known: Bounds | None) -> None:
        self._shape, self._grows = shape, known is None
        self._bounds = [(0, 0)] * len(shape) if known is None else list(known)

    def covers(self, centre: tuple[int, ...]) -> bool:
        places = zip(centre, self._bounds, self._shape, strict=True)
        return all(0 <= at + low and at + high < extent for at, (low, high), extent in places)

    def shifted(self, offset: Any, axis: int, centre: tuple[int, ...]) -> Any:
        if isinstance(offset, slice):
            if self._grows:
                message = "an index in this stencil's kernel is a slice, so its reach is not known"
                raise NumbaValueError(message, code="bad-stencil", help="give it, as in `neighborhood=((-2, 2),)`")
            return _moved(offset, centre[axis])
        offset, (low, high) = operator.index(offset), self._bounds[axis]
        if not low <= offset <= high:
            if not self._grows:
                raise IndexError(f"the relative index {offset} is outside the stencil's neighborhood of {low, high}")
            self._bounds[axis] = min(low, offset), max(high, offset)
            if not self.covers(centre):
                raise _PastTheEdge
        return centre[axis] + offset


def _moved(index: Any, distance: int) -> Any:
    if not isinstance(index, slice):
        return index + distance
    start, stop = (None if bound is None else bound + distance for bound in (index.start, index.stop))
    return slice(start, stop, index.step)


class Neighbours:
    """An array whose indices count from `centre`."""

    def __init__(self, array: Any, centre: tuple[int, ...], reach: _Reach, offsets: Sequence[int] | None) -> None:
        self.array, self.centre, self._reach, self._offsets = array, centre, reach, offsets
        self.shape, self.size, self.ndim, self.dtype = array.shape, array.size, array.ndim, array.dtype

    def __repr__(self) -> str:
        return f"<the neighbours of {self.centre} in an array of shape {self.shape}>"

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        given = index if isinstance(index, tuple) else (index,)
        if len(given) != self.ndim:
            raise TypingError(f"a stencil's kernel must give {self.ndim} indices", help="give one for each axis")
        moved = given if self._offsets is None else map(_moved, given, self._offsets)
        place = tuple(self._reach.shifted(each, axis, self.centre) for axis, each in enumerate(moved))
        return widened(self.array[place])


class InterpretedStencil(StencilFunc):
    """The front end finds its reach and its dtype. If it cannot type the kernel, running that shows them."""

    def __init__(self, py_func: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(py_func, options)
        self._caller = self._sweep  # type: ignore[assignment]
        self._offsets = options.get("index_offsets")
        self._surveys: dict[Any, tuple[Any, Bounds | None]] = {}

    def _sweep(self, out: Any, *args: Any) -> Any:
        args, names = plain(args), parameter_names(self.py_func)
        standard = self.options.get("standard_indexing") or ()
        standard = (standard,) if isinstance(standard, str) else standard
        relative = [at for at, name in enumerate(names[: len(args)]) if name not in standard]
        relative = [at for at in relative if isinstance(args[at], np.ndarray)]
        shape = self._shape_of(args, relative, out)
        dtype, bounds = self._surveyed(args, relative)
        reach, values = _Reach(shape, bounds), {}
        for centre in filter(reach.covers, np.ndindex(shape)):
            operands = list(map(widened, args))
            for at in relative:
                operands[at] = Neighbours(args[at], centre, reach, self._offsets)
            try:
                values[centre] = checked_element(self.py_func, self.py_func(*operands))
            except _PastTheEdge:
                continue
        values = {centre: value for centre, value in values.items() if reach.covers(centre)}
        if out is None:
            out = np.zeros(shape, dtype or common_dtype(list(values.values()), args[0].dtype))
        if (cval := self.options.get("cval")) is not None:
            out[tuple(map(slice, shape))] = cast(cval, out.dtype)
        for centre, value in values.items():
            out[centre] = cast(value, out.dtype)
        return out

    def _shape_of(self, args: tuple[Any, ...], relative: list[int], out: Any) -> tuple[int, ...]:
        """The first argument's, which the other operands must fit."""
        if 0 not in relative or args[0].ndim == 0:
            raise TypingError("the first argument of a stencil must be an array")
        shape: tuple[int, ...] = args[0].shape
        if self.neighborhood is not None and len(self.neighborhood) != len(shape):
            raise TypingError(f"this stencil's neighborhood is for {len(self.neighborhood)} dimensions")
        for role, array in [("each array", args[at]) for at in relative] + [("`out`", out)] * (out is not None):
            if np.ndim(array) != len(shape):
                message = f"{role} of this stencil must have {len(shape)} dimensions, as its first argument has"
                help = "an argument that is indexed in the usual way must be named in `standard_indexing`"
                raise TypingError(message, help=help)
            if any(map(operator.lt, array.shape, shape)):
                message = f"{role} of a stencil has shape {array.shape}, smaller than the first argument's {shape}"
                raise ValueError(message)
        return shape

    def _surveyed(self, args: tuple[Any, ...], relative: list[int]) -> tuple[Any, Bounds | None]:
        """The dtype and the reach. Each is None where the kernel cannot be typed."""
        try:
            codes = tuple(map(_native.type_code, args))
            if codes not in self._surveys:
                self._surveys[codes] = self._survey(codes, relative, args[0].ndim)
            return self._surveys[codes]
        except TypingError as error:
            if error._code == "bad-stencil":
                raise
            return None, self.neighborhood

    def _survey(self, codes: tuple[Any, ...], relative: list[int], ndim: int) -> tuple[Any, Bounds | None]:
        survey: Any = self.neighborhood or stencils._new_survey(ndim)
        names = [f"a{at}" for at in range(len(codes))]
        wrapped = f"lib.Neighbours({{}}, {(0,) * ndim}, survey)"
        wrapped = wrapped if self._offsets is None else f"lib.Moved({wrapped}, offsets)"
        passed = [wrapped.format(name) if at in relative else name for at, name in enumerate(names)]
        source = f"def call({', '.join(names)}):\n    return kernel({', '.join(passed)})"
        variables = {"kernel": for_typing(self.py_func, {}), "survey": survey, "offsets": self._offsets}
        probe = Dispatcher(generated(self.__name__, source, lib=stencils, **variables), {})
        return _native.type_kernel(probe._callee(), list(codes), False)[0].result, self.neighborhood or survey()
