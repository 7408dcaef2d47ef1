"""The parts of `numba.extending` that `oxjit.extending` lacks."""

import abc
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from oxjit import types
from oxjit._numba.unavailable import refusal, unavailable
from oxjit.extending import overload

__all__ = ["WrapperAddressProtocol", "as_numba_type", "intrinsic", "lower_builtin", "type_callable"]


def as_numba_type(py_type: Any) -> types.Type:
    from oxjit._interop import fields

    return fields.as_numba_type(py_type)


# Without this, a class that a library registers has no type, and `as_numba_type` raises for it.
vars(as_numba_type)["register"] = unavailable("numba.extending.as_numba_type.register")


class WrapperAddressProtocol(abc.ABC):
    """An instance is a C function that compiled code can call."""

    @abc.abstractmethod
    def __wrapper_address__(self) -> int: ...

    @abc.abstractmethod
    def signature(self) -> types.Signature: ...


def _refuse_calls(function: Any, origin: str) -> None:
    @overload(function)
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise refusal(origin, function.__name__)


def intrinsic(function: Any = None, /, **options: Any) -> Any:
    if function is None:
        return intrinsic

    @functools.wraps(function)
    def emitted(*args: Any, **kwargs: Any) -> None:
        raise refusal("numba.extending.intrinsic", function.__name__)

    _refuse_calls(emitted, "numba.extending.intrinsic")
    return emitted


def _replacing(origin: str) -> Callable[..., Any]:
    """A decorator that gives a Python function another meaning in compiled code, so its own body must not be used."""

    def decorator(target: Any, *args: Any, **kwargs: Any) -> Callable[[Any], Any]:
        if isinstance(target, (FunctionType, type)) and target.__module__.partition(".")[0] not in _COMPILED_ANYWAY:
            _refuse_calls(target, origin)
        return lambda function: function

    return decorator


_COMPILED_ANYWAY = ("builtins", "numpy", "oxjit")
lower_builtin = _replacing("numba.extending.lower_builtin")
type_callable = _replacing("numba.extending.type_callable")
