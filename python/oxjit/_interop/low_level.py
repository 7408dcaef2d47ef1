"""Compiled functions that SciPy's own C code calls, with no Python in between."""

from __future__ import annotations

import ctypes
import math
import struct
from typing import TYPE_CHECKING, Any, Literal

from oxjit import _native, types
from oxjit._dispatch.base import plain_function, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit._interop.pointers import carray

if TYPE_CHECKING:
    from collections.abc import Callable

    from scipy import LowLevelCallable

_DOUBLES = types.CPointer(types.float64)
_C_DOUBLES = ctypes.POINTER(ctypes.c_double)
#: For each use: the body around the function, its types here and in C, and its result when there is an exception.
_USES = {
    "quad": (
        "def call(count, values):\n    return function(*carray(values, count))",
        types.float64(types.intc, _DOUBLES),
        ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, _C_DOUBLES),
        int.from_bytes(struct.pack("<d", math.nan), "little"),
    ),
    "generic_filter": (
        "def call(values, count, result, data):\n    result[0] = function(carray(values, count))\n    return 1",
        types.intc(_DOUBLES, types.intp, _DOUBLES, types.voidptr),
        ctypes.CFUNCTYPE(ctypes.c_int, _C_DOUBLES, ctypes.c_ssize_t, _C_DOUBLES, ctypes.c_void_p),
        0,
    ),
}


def low_level_callable(function: Callable[..., Any], use: Literal["quad", "generic_filter"]) -> LowLevelCallable:
    """A plain or compiled function as a `scipy.LowLevelCallable`.

    For "quad" and its kin, the function takes the variables and then any `args`, all as floats. For "generic_filter" it
    takes the vector of a window's values. An exception goes to `sys.unraisablehook`, and makes the integral NaN or the
    filter fail.
    """
    if use not in _USES:
        raise ValueError(f"use is {' or '.join(map(repr, _USES))}, not {use!r}")
    from scipy import LowLevelCallable

    source, signature, prototype, on_error = _USES[use]
    body = generated(plain_function("low_level_callable", function).__name__, source, function=function, carray=carray)
    caller = Dispatcher(body, {})
    return LowLevelCallable(
        prototype(_native.c_address(caller._version(*signature_codes(signature)), function, on_error))
    )
