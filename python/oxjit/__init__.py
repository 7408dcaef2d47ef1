"""oxjit compiles numerical Python to native code. It takes programs written for Numba, unchanged."""

import sys as _sys

from oxjit._hooks import HOOKS as _HOOKS  # noqa: F401  (the native module reads it here)

# Names load on first use. `python -m oxjit` runs this file too, and must start neither NumPy nor the compiler.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import typing

    from oxjit import config as config
    from oxjit import cuda as cuda
    from oxjit import errors as errors
    from oxjit import experimental as experimental
    from oxjit import extending as extending
    from oxjit import nn as nn
    from oxjit import typed as typed
    from oxjit import types as types
    from oxjit._cfunc import cfunc as cfunc
    from oxjit._class_types import deferred_type as deferred_type
    from oxjit._contexts import get_parallel_chunksize as get_parallel_chunksize
    from oxjit._contexts import objmode as objmode
    from oxjit._contexts import parallel_chunksize as parallel_chunksize
    from oxjit._contexts import set_parallel_chunksize as set_parallel_chunksize
    from oxjit._decorators import jit as jit
    from oxjit._decorators import jit_module as jit_module
    from oxjit._decorators import njit as njit
    from oxjit._gufunc import guvectorize as guvectorize
    from oxjit._literally import literally as literally
    from oxjit._loops import literal_unroll as literal_unroll
    from oxjit._loops import pndindex as pndindex
    from oxjit._loops import prange as prange
    from oxjit._pointers import carray as carray
    from oxjit._pointers import farray as farray
    from oxjit._stencil import stencil as stencil
    from oxjit._threads import get_num_threads as get_num_threads
    from oxjit._threads import get_thread_id as get_thread_id
    from oxjit._threads import set_num_threads as set_num_threads
    from oxjit._threads import threading_layer as threading_layer
    from oxjit._typeof import from_dtype as from_dtype
    from oxjit._typeof import typeof as typeof
    from oxjit._ufunc import vectorize as vectorize
    from oxjit.errors import *  # noqa: F403
    from oxjit.types import *  # noqa: F403

__version__ = "0.1.0"

# The compiler reads bytecode, which every version of CPython changes.
if _sys.implementation.name != "cpython" or not (3, 11) <= _sys.version_info[:2] <= (3, 15):
    raise ImportError(
        f"oxjit {__version__} supports CPython 3.11 to 3.15, but this is {_sys.implementation.name} "
        f"{_sys.version_info[0]}.{_sys.version_info[1]}; use one of those versions, or look for a newer oxjit"
    )

_SUBMODULES = ("config", "cuda", "errors", "experimental", "extending", "nn", "typed", "types")
_EXPORTS = {
    "_cfunc": "cfunc",
    "_class_types": "deferred_type",
    "_contexts": "get_parallel_chunksize objmode parallel_chunksize set_parallel_chunksize",
    "_decorators": "jit jit_module njit",
    "_gufunc": "guvectorize",
    "_literally": "literally",
    "_loops": "literal_unroll pndindex prange",
    "_pointers": "carray farray",
    "_stencil": "stencil",
    "_threads": "get_num_threads get_thread_id set_num_threads threading_layer",
    "_typeof": "from_dtype typeof",
    "_ufunc": "vectorize",
    "errors": """
        InternalError LoweringError NumbaDeprecationWarning NumbaError NumbaExperimentalFeatureWarning
        NumbaInvalidConfigWarning NumbaNotImplementedError NumbaParallelSafetyWarning NumbaPendingDeprecationWarning
        NumbaPerformanceWarning NumbaTypeError NumbaTypeSafetyWarning NumbaValueError NumbaWarning TypingError
        UnsupportedError
    """,
    "types": """
        b1 bool bool_ boolean byte c8 c16 char complex64 complex128 double f4 f8 float32 float64 i1 i2 i4 i8 int8 int16
        int32 int64 int_ intc intp long_ longlong none optional short size_t ssize_t u1 u2 u4 u8 uchar uint uint8
        uint16 uint32 uint64 uintc uintp ulong ulonglong ushort void
    """,
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

# A star import must not hide the builtin `bool`.
__all__ = [name for name in _HOMES if name != "bool"]


def __getattr__(name: str) -> "typing.Any":
    if name not in _HOMES and name not in _SUBMODULES:
        raise AttributeError(f"module 'oxjit' has no attribute {name!r}")
    module = __import__(f"oxjit.{_HOMES.get(name, name)}", fromlist=["__name__"])
    value = globals()[name] = getattr(module, name) if name in _HOMES else module
    return value


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
