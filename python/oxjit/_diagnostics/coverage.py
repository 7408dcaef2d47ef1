"""Shows coverage.py the lines that compiled code has run, by having the interpreter pass through the same lines."""

import ast
import sys
import threading
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType

_lock = threading.Lock()
_numbers: dict[tuple[str, tuple[int, ...], int | None], int] = {}
_replays: list[Callable[[], None]] = []


def is_covering() -> bool:
    measurer = getattr(sys.modules["coverage"], "Coverage", None)
    return measurer is not None and measurer.current() is not None


def mark(function: FunctionType, lines: list[int], returns_from: int | None) -> int:
    """The number for a run of lines. If they end a function, `returns_from` is its first line."""
    key = function.__code__.co_filename, tuple(lines), returns_from
    with _lock:
        if key not in _numbers:
            _numbers[key] = len(_replays)
            # A tracer may choose its files by their modules' names.
            module = {name: function.__globals__.get(name) for name in ("__name__", "__file__", "__spec__")}
            _replays.append(FunctionType(_passing_through(*key), module))
        return _numbers[key]


def _passing_through(file: str, lines: tuple[int, ...], returns_from: int | None) -> CodeType:
    tree = ast.parse("def compiled(): pass")
    definition = tree.body[0]
    assert isinstance(definition, ast.FunctionDef)
    # A tracer sees a step from the last line to this one. Unless that is a return, it must be one that cannot happen.
    # CPython 3.15 cannot trace a line above the definition.
    definition.lineno = definition.end_lineno = returns_from or min(lines, default=1)
    # Not `pass`, which would be dropped on the definition's line.
    definition.body = [ast.increment_lineno(ast.parse("_ = 0").body[0], line - 1) for line in lines] or definition.body
    return next(each for each in compile(tree, file, "exec").co_consts if isinstance(each, CodeType))


def replay(marks: Iterable[int]) -> None:
    for number in marks:
        _replays[number]()
