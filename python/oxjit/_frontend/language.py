"""What the compiler needs from Python to compile syntax. It asks here by name, for builtins too."""

import builtins
import enum
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

from numpy import dtype

from oxjit import _hooks, types
from oxjit._frontend.callees import mark_as_users
from oxjit._frontend.overrides import own_attribute as own_attribute
from oxjit._frontend.overrides import own_builtin as own_builtin
from oxjit._frontend.overrides import own_conversion as own_conversion
from oxjit._frontend.overrides import own_method as own_method
from oxjit._frontend.primitives import advance
from oxjit._native import itself as itself
from oxjit._native import join as join
from oxjit._native import throw as throw
from oxjit.errors import TypingError, _Fault


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(builtins, name)


def load(importer: FunctionType, name: str, names: tuple[str, ...] | None, level: int) -> ModuleType:
    """An `import` statement, which runs once, at compile time."""
    try:
        return __import__(name, importer.__globals__, None, names or (), level)
    except ImportError as error:
        raise TypingError(
            str(error), code="unknown-name", fault=_Fault.UNSUPPORTED, help="check its spelling, or install it"
        ) from None


def catches(classes: Any, raised: Any) -> bool | Callable[[int], bool]:
    """Whether `except classes` takes an instance of `raised`. If that is a callback, a function of its token."""
    for each in classes if isinstance(classes, tuple) else (classes,):
        if not (isinstance(each, type) and issubclass(each, BaseException)):
            raise TypingError(
                "`except` needs an exception class or a tuple of them",
                code="not-an-exception",
                help="write `except ValueError:`",
            )
    return is_subclass(classes, raised)


def is_subclass(classes: Any, raised: Any) -> bool | Callable[[int], bool]:
    """As `catches`, for `isinstance`, which takes any classes. NumPy's scalar classes come as dtypes."""
    classes = tuple(
        each for each in (classes if isinstance(classes, tuple) else (classes,)) if not isinstance(each, dtype)
    )
    return issubclass(raised, classes) if isinstance(raised, type) else MethodType(raised.is_caught_by, classes)


def do_nothing(*_: object) -> None:
    pass


def tuple_type(*members: object) -> types.Type:
    from oxjit.types._signatures import as_type

    return types.Tuple(tuple(map(as_type, members)))


def interpreted_block(*description: Any) -> Callable[..., tuple[Any, ...]]:
    from oxjit._frontend import blocks

    return blocks.interpreted_block(*description)


def member_of(cls: type, name: str, after: type | None) -> Any:
    from oxjit._frontend import instances

    return instances.member_of(cls, name, after)


def member_names(cls: type) -> tuple[str, ...]:
    from oxjit._frontend import instances

    return instances.member_names(cls)


def table_type() -> types.Type:
    """A dict whose keys and values the compiler fills in."""
    table: types.Type = types.DictType(types.none, types.none)
    return table


def advance_apart(state):
    return advance(state)


# So it is a function of its own, and not traced in place.
mark_as_users(advance_apart)


def raise_again() -> None:
    raise  # noqa: PLE0704


def class_subscript(cls: Any) -> Callable[..., Any] | None:
    """The body for `cls[...]`."""
    if isinstance(cls, enum.EnumType):
        return _hooks.enum_member_with_name
    return (lambda cls, _: cls) if isinstance(cls, type) and hasattr(cls, "__class_getitem__") else None


def class_items(cls: Any) -> tuple[Any, ...] | None:
    """What a loop over a class goes through."""
    return tuple(cls) if isinstance(cls, enum.EnumType) else None
