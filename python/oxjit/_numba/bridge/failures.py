"""Errors in a library's code generator, reported at the library's own line."""

import contextlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from oxjit.errors import TypingError, _Fault

_MACHINERY = ("oxjit", "numba", "llvmlite", "contextlib", "functools", "importlib", "inspect")
_HELP = "the fault is in the code that this line emits, or in oxjit's form of Numba's extension API; report it to both"


def library_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of these that is a library's, as `file:line`."""
    own = (each for each in frames if str(each[0].f_globals.get("__name__")).partition(".")[0] not in _MACHINERY)
    return next((f"{frame.f_code.co_filename}:{line}" for frame, line in own), "")


def defined_at(function: Any) -> str:
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def failure(place: str, problem: str) -> TypingError:
    return TypingError(f"{place}: {problem}", code="bad-extension", fault=_Fault.UNAVAILABLE, help=_HELP)


@contextlib.contextmanager
def blaming(generator: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, TypingError) and error._code not in ("numba-internals", "type-mismatch"):
            raise
        place = library_line(reversed(list(traceback.walk_tb(error.__traceback__)))) or defined_at(generator)
        problem = error._message if isinstance(error, TypingError) else f"{type(error).__name__}: {error}"
        raise failure(place, problem) from error


def has_llvmlite() -> bool:
    try:
        import llvmlite  # noqa: F401
    except ImportError:
        return False
    return "_is_placeholder" not in vars(sys.modules["llvmlite"])


def require_llvmlite(generator: Any) -> None:
    if not has_llvmlite():
        message = f"{defined_at(generator)} emits its code through llvmlite, which is not installed"
        raise TypingError(message, code="bad-extension", fault=_Fault.UNAVAILABLE, help="run `pip install llvmlite`")
