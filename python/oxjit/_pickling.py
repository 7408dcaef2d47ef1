"""Pickles compiled functions and ufuncs: by name where another process can import them, and otherwise by value."""

from __future__ import annotations

import builtins
import collections
import contextlib
import importlib
import marshal
import os
import sys
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

# A worker that is sent the same function with every task must not compile it for every task.
_by_token: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
_recent: collections.deque[Any] = collections.deque(maxlen=128)


def reduce(compiled: Any) -> Any:
    if _is_importable(compiled):
        return compiled.__qualname__
    token = vars(compiled).setdefault("_token", os.urandom(16))
    _by_token[token] = compiled
    return _find, (type(compiled), token), (_Function(compiled.py_func, {}), compiled._state()), None, None, _restore


def _find(cls: Any, token: bytes) -> Any:
    compiled = _by_token.get(token)
    if compiled is None:
        compiled = _by_token[token] = cls.__new__(cls)
        compiled._token = token
        _recent.append(compiled)
    return compiled


def _restore(compiled: Any, state: tuple[FunctionType, tuple[Any, ...]]) -> None:
    if "py_func" not in vars(compiled):
        compiled._restore(*state)


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and value.__module__ not in ("__main__", "__mp_main__")


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self.name = module.__name__

    def __reduce__(self) -> Any:
        return importlib.import_module, (self.name,)


class _Function:
    """Unpickles as a copy of a function, with the globals and captured variables that it reads."""

    def __init__(self, function: FunctionType, seen: dict[FunctionType, _Function]) -> None:
        self.function, self.seen = function, seen
        seen[function] = self

    def portable(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return _Module(value)
        if isinstance(value, FunctionType) and not _is_importable(value):
            return self.seen.get(value) or _Function(value, self.seen)
        return tuple(map(self.portable, value)) if type(value) is tuple else value

    def __reduce__(self) -> Any:
        function, cells = self.function, {}
        for index, cell in enumerate(function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # An empty cell.
                cells[index] = self.portable(cell.cell_contents)
        names = set(_global_names(function.__code__)) & function.__globals__.keys()
        variables = {name: self.portable(function.__globals__[name]) for name in sorted(names)}
        attributes = {name: getattr(function, name) for name in ("__name__", "__qualname__", "__doc__")}
        attributes["__defaults__"] = self.portable(function.__defaults__)
        attributes["__kwdefaults__"] = {k: self.portable(v) for k, v in (function.__kwdefaults__ or {}).items()} or None
        outline = (marshal.dumps(function.__code__), function.__module__, sys.version_info[:2])
        return _outline, outline, (variables, cells, attributes), None, None, _fill


def _global_names(code: CodeType) -> Iterator[str]:
    import dis

    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _outline(code: bytes, module: str, version: tuple[int, int]) -> FunctionType:
    """The function without its variables, which may refer back to it."""
    if version != sys.version_info[:2]:
        raise ValueError(
            f"this function was pickled as bytecode of Python {version[0]}.{version[1]}, and needs that version"
        )
    loaded = marshal.loads(code)
    scope = {"__name__": module, "__builtins__": builtins}
    return FunctionType(loaded, scope, closure=tuple(CellType() for _ in loaded.co_freevars))


def _fill(function: FunctionType, state: tuple[dict[str, Any], dict[int, Any], dict[str, Any]]) -> None:
    variables, cells, attributes = state
    function.__globals__.update(variables)
    for index, cell in enumerate(function.__closure__ or ()):
        if index in cells:
            cell.cell_contents = cells[index]
    for name, value in attributes.items():
        setattr(function, name, value)
