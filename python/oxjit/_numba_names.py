"""Helpers that libraries take from inside Numba. The shim offers each public name here in every internal module."""

import abc as _abc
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


def _solve_in_place(kind, n, columns, a, a_stride, pivots, b, b_stride):
    """LAPACK's `gesv`, given the `ctypes` of contiguous arrays: `a` becomes its LU factors, and `b` the solution."""
    a, pivots, b = _memory(a.array), _memory(pivots.array), _memory(b.array)
    singular = 0
    for k in range(n):
        column = a[k * a_stride : k * a_stride + n]
        p = k + _np.argmax(_np.abs(column[k:].real) + _np.abs(column[k:].imag))
        pivots[k] = p + 1
        if column[p] == 0:
            singular = singular or k + 1
            continue
        for start in range(0, n * a_stride, a_stride):
            a[start + k], a[start + p] = a[start + p], a[start + k]
        for i in range(k + 1, n):
            column[i] /= column[k]
        for start in range((k + 1) * a_stride, n * a_stride, a_stride):
            for i in range(k + 1, n):
                a[start + i] -= column[i] * a[start + k]
    if singular:
        return singular
    for start in range(0, columns * b_stride, b_stride):
        x = b[start : start + n]
        for k in range(n):
            x[k], x[pivots[k] - 1] = x[pivots[k] - 1], x[k]
        for k in range(n):
            for i in range(k + 1, n):
                x[i] -= a[k * a_stride + i] * x[k]
        for k in range(n - 1, -1, -1):
            x[k] /= a[k * a_stride + k]
            for i in range(k):
                x[i] -= a[k * a_stride + i] * x[k]
    return 0


def _memory(array):
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise ValueError("LAPACK takes contiguous arrays")
    return array.ravel() if array.flags.c_contiguous else array.T.ravel()


class _LAPACK:
    """Numba's private access to LAPACK, of which the linear solver is here."""

    def numba_xgesv(self, dtype: _Any) -> _Any:
        return _solve_in_place

    def __getattr__(self, name: str) -> _Any:
        return getattr(_unavailable.unavailable("numba.np.linalg._LAPACK"), name)


class WrapperAddressProtocol(_abc.ABC):
    """An instance is a C function that compiled code can call."""

    @_abc.abstractmethod
    def __wrapper_address__(self) -> int: ...

    @_abc.abstractmethod
    def signature(self) -> _types.Signature: ...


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
