"""Helpers that libraries take from inside Numba. The shim offers each public name here in every internal module."""

import abc as _abc
import contextlib as _contextlib
import os as _os
import sys as _sys
import threading as _threading
import typing as _typing

import numpy as _np

import oxjit as _oxjit
from oxjit import _unavailable
from oxjit import config as _config
from oxjit import types as _types

_Any = _typing.Any

PYVERSION = _sys.version_info[:2]
MACHINE_BITS = 64
numpy_version = tuple(map(int, _np.__version__.split(".")[:2]))

intrinsic, lower_builtin, type_callable = _unavailable.intrinsic, _unavailable.lower_builtin, _unavailable.type_callable


def signature(return_type: _Any, *args: _Any) -> _types.Signature:
    return _types.Signature(return_type, args)


def as_numba_type(py_type: _Any) -> _types.Type:
    from oxjit import _class_types

    return _class_types.as_numba_type(py_type)


# Without this, a class that a library registers has no type, and `as_numba_type` raises for it.
vars(as_numba_type)["register"] = _unavailable.unavailable("numba.extending.as_numba_type.register")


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


def reload_config() -> None:
    """Reads again each setting that has an environment variable. The number of threads cannot change."""
    import runpy

    for name, value in runpy.run_path(_config.__file__).items():
        variable = name.removesuffix("_CHECKS")
        if name.isupper() and (f"OXJIT_{variable}" in _os.environ or f"NUMBA_{variable}" in _os.environ):
            setattr(_config, name, value)


class _UfuncBuilder:
    """Collects signatures for a ufunc."""

    def __init__(self, ufunc: _Any) -> None:
        self._ufunc = ufunc
        self.py_func = ufunc.py_func

    def add(self, sig: _Any = None) -> None:
        self._ufunc.add(sig)

    def build_ufunc(self) -> _Any:
        self._ufunc.disable_compile()
        return self._ufunc


def _ufunc_options(identity: _Any, cache: bool, targetoptions: _Any, **others: _Any) -> dict[str, _Any]:
    return {"identity": identity, "cache": cache, **(targetoptions or {}), **others}


class Vectorize(_UfuncBuilder):
    """`vectorize`, in steps: `add` each signature, and then `build_ufunc`."""

    def __init__(
        self, func: _Any, identity: _Any = None, cache: bool = False, targetoptions: _Any = None, **options: _Any
    ) -> None:
        super().__init__(_oxjit.vectorize(**_ufunc_options(identity, cache, targetoptions, **options))(func))


class GUVectorize(_UfuncBuilder):
    """`guvectorize`, in steps: `add` each signature, and then `build_ufunc`."""

    def __init__(
        self,
        func: _Any,
        signature: str,
        identity: _Any = None,
        cache: bool = False,
        targetoptions: _Any = None,
        **options: _Any,
    ) -> None:
        options = _ufunc_options(identity, cache, targetoptions, **options)
        super().__init__(_oxjit.guvectorize(signature, **options)(func))


class CC:
    """`numba.pycc`'s compiler. A build script can declare its functions, and is told when it comes to build them."""

    def __init__(self, extension_name: str, source_module: _Any = None) -> None:
        self.name = extension_name
        self.output_dir = self.output_file = self.target_cpu = ""
        self.verbose, self.use_nrt = False, True

    def export(self, exported_name: str, sig: _Any) -> _Any:
        return lambda function: function

    def compile(self, *args: _Any, **kwargs: _Any) -> _typing.NoReturn:
        raise NotImplementedError(
            f"oxjit cannot compile ahead of time, so `numba.pycc` has not built the module `{self.name}`; "
            "decorate its functions with `njit`, whose code is cached on disk"
        )

    distutils_extension = compile


def _transpose(a: _Any, b: _Any = None) -> _Any:
    """`numba.cuda.kernels.transpose`: stores the transpose of a device matrix in `b`, or in a new one."""
    if a.ndim != 2:
        raise ValueError(f"`transpose` takes a matrix, not an array of shape {a.shape}")
    if b is None:
        b = _oxjit.cuda.device_array(a.shape[::-1], a.dtype, stream=a.stream)
    b.copy_to_device(a._view(a._phantom.T), a.stream)
    return b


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
Container = _types_among("Container", _types.List, _types.UniTuple, _types.NamedUniTuple, _types.Set)
ConstSized = _types_among("ConstSized", _types.BaseTuple)
Sized = _types_among("Sized", _types.BaseTuple, _types.List, _types.Set)
Dummy = _types_among("Dummy", _types.NoneType, _types.DTypeSpec, _types.Opaque)
UnionType = _types_among("UnionType", _types._Union)
Hashable = _types_among("Hashable", _types._Scalar, _types.BaseTuple, _types.UnicodeType)
IterableType = _types_among(
    "IterableType",
    *(_types.Array, _types.List, _types.UniTuple, _types.NamedUniTuple, _types.RangeType, _types.UnicodeType),
    *(_types.DictType, _types.Set),
)
NumPyRandomGeneratorType = _unavailable.unavailable(
    "numba.types.NumPyRandomGeneratorType", lambda typ: isinstance(typ, _types.Type) and typ == _types.npy_rng
)
