"""What the compiler needs from Python to compile syntax. It asks here by name, for builtins too."""

import builtins
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from numpy import dtype

from oxjit import types
from oxjit._overrides import own_attribute as own_attribute
from oxjit._overrides import own_builtin as own_builtin
from oxjit._overrides import own_conversion as own_conversion
from oxjit._overrides import own_method as own_method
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


def catches(classes: Any, raised: Any) -> bool | Callable[[], bool]:
    """Whether `except classes` takes an instance of `raised`. If that is a callback, a function to ask at run time."""
    for each in classes if isinstance(classes, tuple) else (classes,):
        if not (isinstance(each, type) and issubclass(each, BaseException)):
            raise TypingError(
                "`except` needs an exception class or a tuple of them",
                code="not-an-exception",
                help="write `except ValueError:`",
            )
    return is_subclass(classes, raised)


def is_subclass(classes: Any, raised: Any) -> bool | Callable[[], bool]:
    """As `catches`, for `isinstance`, which takes any classes. NumPy's scalar classes come as dtypes."""
    classes = tuple(
        each for each in (classes if isinstance(classes, tuple) else (classes,)) if not isinstance(each, dtype)
    )
    return issubclass(raised, classes) if isinstance(raised, type) else lambda: raised.is_caught_by(classes)


def throw(cls: type[BaseException], *expressions: tuple[Any, ...]) -> NoReturn:
    """Raises. Each expression is a value alone in a tuple, or a function and the expressions of its operands."""
    raise cls(*map(_evaluate, expressions))


def _evaluate(expression: tuple[Any, ...]) -> Any:
    first, *operands = expression
    return first(*map(_evaluate, operands)) if operands else first


def join(*parts: object) -> str:
    return "".join(map(format, parts))


def itself(value: object) -> object:
    return value


def do_nothing(*_: object) -> None:
    pass


def tuple_type(*members: object) -> types.Type:
    from oxjit._signatures import as_type

    return types.Tuple(tuple(map(as_type, members)))


def interpreted_block(*description: Any) -> Callable[..., tuple[Any, ...]]:
    from oxjit import _blocks

    return _blocks.interpreted_block(*description)
