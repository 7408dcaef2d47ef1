"""What goes into a kernel that the interpreter runs, what comes out, and the types that compiling it would give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import types as ox
from oxjit._dispatch.base import mistake
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._ufuncs.interpreted.integers import as_declared, cast, plain


def checked_element(function: FunctionType, value: Any) -> Any:
    """What a kernel has returned, which must be one element."""
    if not isinstance(value, (int, float, complex, np.generic)):
        from oxjit._diagnostics.messages import describe

        message = f"`{function.__name__}` must return one element, not {describe(value)}"
        raise mistake(function, message, "kernel-result")
    return value


def common_dtype(results: Sequence[Any], otherwise: Any) -> np.dtype[Any]:
    """The dtype that holds what a kernel has returned."""
    dtypes = {np.asarray(plain(each)).dtype for each in results}
    return np.result_type(*dtypes) if dtypes else np.dtype(otherwise)


def with_types(function: FunctionType, params: Sequence[Any], result: ox.Type | None) -> Callable[..., Any]:
    """Calls the function with its numbers converted to `params`, and its value to `result` unless that is None."""

    def call(*args: Any) -> Any:
        value = function(*map(as_declared, args, params))
        if isinstance(result, ox._Indexable):
            return cast(checked_element(function, value), result.__numpy_dtype__)
        return None

    return call


def _ignore(*args, sep=None, end=None, flush=None):
    return None


def for_typing(function: FunctionType, options: dict[str, Any]) -> Dispatcher:
    """The function without its calls of `print` and `breakpoint`, so that adding one changes no result's dtype."""
    scope = {"print": _ignore, "breakpoint": _ignore, **function.__globals__}
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    return Dispatcher(copy, options)
