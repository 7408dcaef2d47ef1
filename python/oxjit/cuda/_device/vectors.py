"""CUDA's vector types, such as `float32x4`: named tuples of `x`, `y`, `z` and `w`, made of scalars or vectors."""

from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.primitives import refuse
from oxjit.lib._shapes import mapped

#: What C calls each element type.
_C_NAMES = {
    **{"char": "int8", "short": "int16", "int": "int32", "long": "int64", "longlong": "int64"},
    **{"uchar": "uint8", "ushort": "uint16", "uint": "uint32", "ulong": "uint64", "ulonglong": "uint64"},
    **{"float": "float32", "double": "float64"},
}


def _components(parts):
    if not parts:
        return ()
    return (tuple(parts[0]) if isinstance(parts[0], tuple) else (parts[0],)) + _components(parts[1:])


def _constructor(element: str, length: int) -> Callable[..., Any]:
    name, scalar = f"{element}x{length}", getattr(np, element)
    vector: Any = namedtuple(name, list("xyzw"[:length]))  # type: ignore[misc]
    miscounted = f"`{name}` takes {length} components in all"

    def construct(*parts):
        components = _components(parts)
        if len(components) != length:
            refuse(miscounted, "pass scalars, or shorter vectors")
        return vector(*mapped(scalar, components))

    construct.__name__ = construct.__qualname__ = name
    return construct


VECTOR_TYPES = {f"{each}x{length}": _constructor(each, length) for each in _C_NAMES.values() for length in range(1, 5)}
VECTOR_TYPES |= {f"{c}{n}": VECTOR_TYPES[f"{each}x{n}"] for c, each in _C_NAMES.items() for n in range(1, 5)}
