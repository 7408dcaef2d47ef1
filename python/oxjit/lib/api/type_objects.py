"""Writing types in compiled code, as in `Dict.empty(types.UniTuple(types.int64, 2), types.float64[:])`."""

from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant
from oxjit.types._typeof import from_dtype


def _array_type(dtype: np.dtype[Any], steps: tuple[int | None, ...]) -> types.Type:
    element: Any = from_dtype(dtype)
    made: types.Type = element[tuple(slice(None, None, step) for step in steps)]
    return made


def _is_same(dtype: np.dtype[Any], other: Any) -> Any:
    return NotImplemented if isinstance(other, types.Type) else dtype == other


class DTypeMethods:
    def __getitem__(self, axes):
        steps = ()
        for axis in literal_unroll(axes if isinstance(axes, tuple) else (axes,)):
            steps += (axis.step,)
        return constant(_array_type, self, steps)

    def __eq__(self, other):
        return constant(_is_same, self, other)
