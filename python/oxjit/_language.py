"""What the compiler needs from Python to compile syntax. It asks here by name, for builtins too."""

import builtins
from types import FunctionType, ModuleType
from typing import Any

from oxjit.errors import TypingError


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(builtins, name)


def load(importer: FunctionType, name: str, names: tuple[str, ...] | None, level: int) -> ModuleType:
    """An `import` statement, which runs once, at compile time."""
    try:
        return __import__(name, importer.__globals__, None, names or (), level)
    except ImportError as error:
        raise TypingError(str(error), code="unknown-name", help="check its spelling, or install it") from None


def catches(classes: Any, raised: type[BaseException]) -> bool:
    """Whether `except classes` takes an instance of `raised`."""
    for each in classes if isinstance(classes, tuple) else (classes,):
        if not (isinstance(each, type) and issubclass(each, BaseException)):
            raise TypingError(
                "`except` needs an exception class or a tuple of them",
                code="not-an-exception",
                help="write `except ValueError:`",
            )
    return issubclass(raised, classes)
