"""Teach compiled code new functions, methods and attributes. oxjit's own NumPy library is written this way."""

import typing as _typing
from collections.abc import Callable
from typing import Any, TypeVar

from oxjit import _native
from oxjit._dispatch.options import check_options
from oxjit._frontend import registry

__all__ = [
    "get_cython_function_address",
    "is_jitted",
    "overload",
    "overload_attribute",
    "overload_method",
    "register_jitable",
    "stands_for",
]

_F = TypeVar("_F", bound=Callable[..., Any])


def overload(
    func: Any,
    jit_options: dict[str, Any] | None = None,
    strict: bool = True,
    inline: Any = "never",
    prefer_literal: bool = False,
    target: str = "cpu",
) -> Callable[[_F], _F]:
    """Implements `func` in compiled code.

    The decorated function receives the `oxjit.types` of the arguments. It returns the Python function to compile for
    them, or None to decline, or raises `TypingError` to say what is wrong. A constant always arrives as a `Literal`
    type, so `prefer_literal` changes nothing. Without `jit_options`, the implementation takes its caller's.
    With `target="cuda"` it is for kernels alone, which prefer it to the others.
    """
    return _registrar("overload", func, None, jit_options, inline, target)


def overload_method(
    typ: registry.Receiver,
    attr: str,
    jit_options: dict[str, Any] | None = None,
    strict: bool = True,
    inline: Any = "never",
    prefer_literal: bool = False,
    target: str = "cpu",
) -> Callable[[_F], _F]:
    """As `overload`, for the method `attr` of a class of types such as `types.Array`. The receiver comes first."""
    return _registrar("overload_method", ("method", attr), typ, jit_options, inline, target)


def overload_attribute(
    typ: registry.Receiver,
    attr: str,
    jit_options: dict[str, Any] | None = None,
    strict: bool = True,
    inline: Any = "never",
    prefer_literal: bool = False,
    target: str = "cpu",
) -> Callable[[_F], _F]:
    """As `overload_method`, for an attribute that is read."""
    return _registrar("overload_attribute", ("attribute", attr), typ, jit_options, inline, target)


def _registrar(
    decorator: str, key: Any, on: registry.Receiver, jit_options: dict[str, Any] | None, inline: Any, target: str
) -> Callable[[_F], _F]:
    # `inline` alone must not cut the implementation off from its caller's options.
    options = {"inline": inline, **jit_options} if jit_options else None
    check_options(decorator, options or {"inline": inline})

    def register(function: _F) -> _F:
        if target in ("cpu", "generic", "cuda", "gpu"):
            for_kernels = target in ("cuda", "gpu")
            registry.register(key, registry.Registration(function, False, on, None, options, for_kernels))
        return function

    return register


@_typing.overload
def register_jitable(function: None = None, /, **options: Any) -> Callable[[_F], _F]: ...
@_typing.overload
def register_jitable(function: _F, /, **options: Any) -> _F: ...
def register_jitable(function: Any = None, /, **options: Any) -> Any:
    """Leaves a function as it is for Python's callers, and gives it these options when compiled code calls it.

    Compiled code can call any plain function, so without options this changes nothing.
    """
    check_options("register_jitable", options)

    def register(plain: Any) -> Any:
        if options:
            registry.jitable[plain] = options
        return plain

    return register if function is None else register(function)


def stands_for(python_class: type) -> Callable[[type], Any]:
    """Makes the decorated class what compiled code has in place of an instance of `python_class`.

    Its annotations name its fields, which never change. On the way in they are the object's attributes of those names,
    or what its static method `from_python(value)` gives. On the way out they are passed to `python_class`, or to its
    static method `to_python`.
    """
    from oxjit._frontend.structs import Struct, taken_apart

    if not isinstance(python_class, type) or issubclass(python_class, (tuple, list, str)):
        raise TypeError(f"`stands_for` takes a class that is not a tuple, a list or a string, not {python_class!r}")

    def decorate(source: type) -> Any:
        members = {name: value for name, value in vars(source).items() if name not in ("__dict__", "__weakref__")}
        fields = tuple(source.__annotations__)
        take_apart = members.pop("from_python", lambda value: [getattr(value, name) for name in fields])
        members |= {"__annotations__": source.__annotations__, "_python_class": python_class}
        members |= {"_from_python": staticmethod(take_apart)}
        members |= {"_to_python": staticmethod(members.pop("to_python", python_class))}
        struct: Any = type(source.__name__, (Struct,), members)
        _native.forget_plain_classes()
        registry.converters.insert(0, lambda value: taken_apart(value, struct) if type(value) is python_class else None)
        return struct

    return decorate


def is_jitted(function: object) -> bool:
    """Whether `function` was made by `jit` or `njit`."""
    from oxjit._dispatch.dispatcher import Dispatcher

    return isinstance(function, Dispatcher)


def get_cython_function_address(module_name: str, function_name: str) -> int:
    """The address of a C function that a Cython module exports, for `ctypes.CFUNCTYPE`."""
    from oxjit._interop.foreign import cython_address

    return cython_address(module_name, function_name)
