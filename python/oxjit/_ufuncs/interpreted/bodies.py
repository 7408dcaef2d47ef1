"""What goes into a kernel that the interpreter runs, what comes out, and the types that compiling it would give."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import types as ox
from oxjit._dispatch.base import mistake
from oxjit._dispatch.dispatcher import Dispatcher

_FRAMES = "_kernel_frames"


class Widened(np.int64):
    """A narrow integer that computes in 64 bits, as it does in compiled code. Its `dtype` is the narrow one."""

    def narrow(self) -> Any:
        return self.dtype.type(int(self))

    def __repr__(self) -> str:
        return repr(self.narrow())


@functools.cache
def _widening(dtype: np.dtype[Any]) -> type[Widened]:
    return type(dtype.name, (Widened,), {"dtype": dtype, "itemsize": dtype.itemsize})


def plain(value: Any) -> Any:
    return value.narrow() if isinstance(value, Widened) else value


def cast(value: Any, dtype: np.dtype[Any]) -> Any:
    """A scalar of this dtype. An integer that does not fit wraps."""
    if dtype.kind in "iu" and isinstance(value, (int, np.integer)):
        span = 1 << 8 * dtype.itemsize
        least = -span // 2 if dtype.kind == "i" else 0
        return dtype.type((int(value) - least) % span + least)
    if dtype.kind in "bfc" and type(value) in (dtype.type, bool):
        return dtype.type(value)
    with np.errstate(all="ignore"):
        return np.asarray(value).astype(dtype)[()]


def as_declared(value: Any, typ: Any) -> Any:
    """A number as a kernel sees it where it has this type. Anything else is left alone."""
    if not isinstance(typ, ox._Scalar):
        return value
    dtype = typ.__numpy_dtype__
    number = cast(value, dtype)
    return _widening(dtype)(number) if dtype.kind in "iu" and dtype.itemsize < 8 else number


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
        try:
            value = function(*map(as_declared, args, params))
        except BaseException as error:
            vars(error)[_FRAMES] = error.__traceback__ and error.__traceback__.tb_next
            raise
        if isinstance(result, ox._Indexable):
            return cast(checked_element(function, value), result.__numpy_dtype__)
        return None

    return call


def with_kernel_frames(method: Callable[..., Any]) -> Callable[..., Any]:
    """An exception loses its traceback on the way through a compiled loop. This gives it back."""

    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = vars(error).pop(_FRAMES, None) or error.__traceback__
            raise

    return call


def _ignore(*args, sep=None, end=None, flush=None):
    return None


def for_typing(function: FunctionType, options: dict[str, Any]) -> Dispatcher:
    """The function without its calls of `print` and `breakpoint`, so that adding one changes no result's dtype."""
    scope = {"print": _ignore, "breakpoint": _ignore, **function.__globals__}
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    return Dispatcher(copy, options)
