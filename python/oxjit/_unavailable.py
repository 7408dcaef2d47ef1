"""What the shim gives for the parts of Numba and llvmlite that are tied to Numba's code generator.

Libraries use those parts while they load, often for one feature among many. So anything may be done with such a name,
and whatever is made from it is as unavailable as it is. The error comes when compiled code reaches one.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from oxjit import types
from oxjit.errors import TypingError, _Fault


def refusal(origin: str, user: str = "") -> TypingError:
    what = f"`{user}` is defined through `{origin}`, which" if user else f"`{origin}`"
    return TypingError(
        f"{what} is tied to Numba's own code generator, so oxjit cannot run it",
        code="numba-internals",
        fault=_Fault.UNAVAILABLE,
        help="write that part in Python, as a plain function or with `overload`",
    )


@contextlib.contextmanager
def postponing_numbas_internals() -> Iterator[None]:
    """A declared signature is compiled as its library loads. Left uncompiled, it raises again when it is called."""
    try:
        yield
    except TypingError as error:
        if error._fault != _Fault.UNAVAILABLE:
            raise


class Unavailable(types.Type):
    """It is a type, so that it can stand in a signature."""

    _origin: str
    #: The name of the function that it decorated.
    _user = ""
    #: Set where it stands for a class of types that oxjit's own types belong to.
    _includes: Callable[[Any], bool] | None = None
    _open = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Takes whatever a library's subclass passes to the base that it named."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ("name", "_code"):
            return self._origin if name == "name" else ("open", self._origin)
        return unavailable(f"{self._origin}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        decorated = args[0] if len(args) == 1 and isinstance(args[0], (FunctionType, type)) else None
        if self._user and decorated is None:
            raise self._refusal()
        made = unavailable(self._origin)
        if isinstance(decorated, FunctionType):
            made._user = decorated.__name__
        return made

    def __getitem__(self, key: Any) -> Unavailable:
        return self

    # Without this, `__getitem__` would make it an endless sequence.
    __iter__ = None

    def __bool__(self) -> bool:
        """A test for a feature finds none."""
        return False

    def __instancecheck__(self, instance: object) -> bool:
        return bool(self._includes and self._includes(instance))

    def __subclasscheck__(self, cls: type) -> bool:
        return False

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (type(self._origin.rpartition(".")[2], (Unavailable,), {"_origin": self._origin}),)

    def __reduce__(self) -> tuple[Any, ...]:
        return unavailable, (self._origin,)

    def _refusal(self) -> TypingError:
        return refusal(self._origin, self._user)


def unavailable(origin: str, includes: Callable[[Any], bool] | None = None) -> Unavailable:
    made = Unavailable()
    made._origin, made._includes = origin, includes
    return made


def _refuse_calls(function: Any, origin: str) -> None:
    from oxjit.extending import overload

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
