"""The types of values in compiled code: what signatures are made of, and what overloads receive.

A type crosses to and from the compiler as its *code*, a nested tuple. Codes also tell apart what `==` does not: a
Python number from a NumPy scalar, and one constant from another.
"""

import typing as _typing

from oxjit.types._core import *  # noqa: F403
from oxjit.types._core import _SCALARS as _SCALARS
from oxjit.types._core import _checked as _checked
from oxjit.types._core import _Group as _Group
from oxjit.types._core import _Indexable as _Indexable
from oxjit.types._core import _Inner as _Inner
from oxjit.types._core import _Instance as _Instance
from oxjit.types._core import _Scalar as _Scalar
from oxjit.types._core import _Struct as _Struct
from oxjit.types._core import _Union as _Union

_LIBRARY: tuple[str, ...] = (
    "DictType",
    "EnumMember",
    "IntEnumMember",
    "ListType",
    "NPDatetime",
    "NPTimedelta",
    "Record",
    "Set",
)
_LIBRARY += ("CharSeq", "SetType", "UnicodeCharSeq")
_POINTERS = ("CPointer", "RawPointer", "voidptr")
_CLASSES = ("ClassInstanceType", "ClassType", "DeferredType", "deferred_type")
#: These load on first use.
_LAZY = (*_LIBRARY, "npy_rng", *_POINTERS, *_CLASSES)


def __getattr__(name: str) -> _typing.Any:
    if name in _LIBRARY:
        import oxjit.types._library as library

        return getattr(library, name)
    if name in _POINTERS:
        import oxjit.types._pointers as pointers

        return getattr(pointers, name)
    if name in _CLASSES:
        import oxjit.types._classes as classes

        return getattr(classes, name)
    if name == "npy_rng":
        import numpy as np

        from oxjit.types._typeof import typeof

        return typeof(np.random.default_rng(0))
    raise AttributeError(f"module 'oxjit.types' has no attribute {name!r}")
