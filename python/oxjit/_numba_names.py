"""Helpers that libraries take from inside Numba. The shim offers each public name here in every internal module."""

import contextlib as _contextlib
import sys as _sys
import threading as _threading
import typing as _typing

import numpy as _np

from oxjit import _unavailable
from oxjit import types as _types

_Any = _typing.Any

PYVERSION = _sys.version_info[:2]
MACHINE_BITS = 64
numpy_version = tuple(map(int, _np.__version__.split(".")[:2]))

intrinsic, lower_builtin, type_callable = _unavailable.intrinsic, _unavailable.lower_builtin, _unavailable.type_callable


def signature(return_type: _Any, *args: _Any) -> _types.Signature:
    return _types.Signature(return_type, args)


def is_nonelike(typ: _Any) -> bool:
    return typ is None or isinstance(typ, (_types.NoneType, _types.Omitted))


def type_can_asarray(typ: _Any) -> bool:
    return isinstance(typ, (_types.Array, _types.BaseTuple, _types.List, _types._Scalar))


class _Lock(_contextlib.ContextDecorator):
    def __init__(self) -> None:
        lock = _threading.RLock()
        self.acquire, self.release = lock.acquire, lock.release

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()


#: It excludes its other holders. oxjit's compiler needs no such lock.
global_compiler_lock = _Lock()


def _raise_driver_not_found() -> _typing.NoReturn:
    from oxjit.cuda import CudaSupportError, cuda_error

    raise CudaSupportError(cuda_error() or "the CUDA driver was not found")


def cross2d(a, b):
    """The z component of the cross product of vectors in the plane."""
    a, b = _np.asarray(a), _np.asarray(b)
    if a.shape[-1] != 2 or b.shape[-1] != 2:
        raise ValueError(f"cross2d takes vectors of 2 components, not of {a.shape[-1]} and {b.shape[-1]}")
    return _np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _types_among(name: str, *classes: type) -> _Any:
    return _unavailable.unavailable(f"numba.types.{name}", lambda typ: isinstance(typ, classes))


# Overloads choose by these classes of types.
ArrayCompatible = _types_among("ArrayCompatible", _types.Array)
Buffer = _types_among("Buffer", _types.Array)
BaseAnonymousTuple = _types_among("BaseAnonymousTuple", _types.Tuple, _types.UniTuple)
Sequence = _types_among("Sequence", _types.List, _types.UniTuple, _types.NamedUniTuple)
MutableSequence = _types_among("MutableSequence", _types.List)
Hashable = _types_among("Hashable", _types._Scalar, _types.BaseTuple, _types.UnicodeType)
IterableType = _types_among(
    "IterableType",
    *(_types.Array, _types.List, _types.UniTuple, _types.NamedUniTuple, _types.RangeType, _types.UnicodeType),
    *(_types.DictType, _types.Set),
)
NumPyRandomGeneratorType = _unavailable.unavailable(
    "numba.types.NumPyRandomGeneratorType", lambda typ: isinstance(typ, _types.Type) and typ == _types.npy_rng
)
