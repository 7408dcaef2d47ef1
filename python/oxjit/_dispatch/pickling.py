"""Pickles compiled functions and ufuncs: by name where another process can import them, and otherwise by value."""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import hashlib
import importlib
import io
import marshal
import operator
import os
import pickle
import sys
import weakref
from _thread import RLock
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from oxjit import typed
from oxjit._dispatch.base import Decorated

# A worker that is sent the same function with every task must not compile it for every task.
_by_token: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
_recent: collections.deque[Any] = collections.deque(maxlen=128)
# Another thread must not use a function that is half restored.
_restoring = [RLock()]
os.register_at_fork(after_in_child=lambda: _restoring.__setitem__(0, RLock()))


def reduce(compiled: Decorated) -> Any:
    if _is_importable(compiled):
        return compiled.__qualname__
    state = (_Function(compiled.py_func, {}), compiled._state())
    return _find, (type(compiled), _token(compiled)), state, None, None, _restore


def _token(compiled: Any) -> bytes:
    """It is new whenever the function may have changed, so that no worker goes on with an earlier copy."""
    now, earlier = list(_ingredients(compiled, set())), vars(compiled).get("_ingredients")
    changed = earlier is not None and (len(now) != len(earlier) or any(map(operator.is_not, now, earlier)))
    contents = _digest(now)
    changed = changed or vars(compiled).get("_contents", contents) != contents
    if changed or "_token" not in vars(compiled):
        compiled._token = os.urandom(16)
    compiled._ingredients, compiled._contents = now, contents
    _by_token[compiled._token] = compiled
    token: bytes = compiled._token
    return token


def _digest(values: list[Any]) -> bytes:
    """Of those that compiled code reads in place, and so can change without being rebound."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            digest.update(np.ascontiguousarray(value).view(np.uint8).data)
        elif isinstance(value, (typed.List, typed.Dict, bytearray)) or hasattr(type(value), "_jitclass_fields"):
            digest.update(_contents(value))
    return digest.digest()


def _contents(value: Any) -> bytes:
    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> Any:
            # These may be picklable only by value, and may lead back to the function.
            return id(part) if isinstance(part, type) or hasattr(part, "__code__") else None

    Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def _ingredients(value: Any, seen: set[int]) -> Iterator[Any]:
    """The objects that are sent by value with this one."""
    yield value
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: Iterable[Any] = ()
    if isinstance(value, Decorated) and "py_func" in vars(value) and not _is_importable(value):
        # `recompile` replaces the dict of versions.
        yield vars(value).get("_compiled")
        parts = [*value._state(), *_references(value.py_func)]
    elif isinstance(value, FunctionType) and not _is_importable(value):
        parts = _references(value)
    elif type(value) in (tuple, list, dict):
        parts = value.values() if isinstance(value, dict) else value
    for part in list(parts):
        yield from _ingredients(part, seen)


def _references(function: FunctionType) -> list[Any]:
    return [*_variables(function).values(), *_cells(function).values(), function.__defaults__, function.__kwdefaults__]


def _find(cls: Any, token: bytes) -> Any:
    compiled = _by_token.get(token)
    # The original may have changed since it was pickled.
    if compiled is None or ("_ingredients" in vars(compiled) and _token(compiled) != token):
        compiled = cls.__new__(cls)
        compiled._token = token
        _by_token[token] = compiled
        _recent.append(compiled)
    return compiled


def _restore(compiled: Any, state: tuple[FunctionType, tuple[Any, ...]]) -> None:
    with _restoring[0]:
        if "py_func" not in vars(compiled):
            compiled._restore(*state)


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and value.__module__ not in ("__main__", "__mp_main__")


class _Module:
    """Unpickles as a module, with those of its submodules imported that these attribute names could reach."""

    def __init__(self, module: ModuleType, attributes: frozenset[str]) -> None:
        self.names = [module.__name__]
        for parent in self.names:
            self.names += [name for each in sorted(attributes) if (name := f"{parent}.{each}") in sys.modules]

    def __reduce__(self) -> Any:
        return _import, tuple(self.names)


def _import(name: str, *submodules: str) -> ModuleType:
    module = importlib.import_module(name)
    for submodule in submodules:
        # The attribute may have been something else's, and the function then has no need of this.
        with contextlib.suppress(ImportError):
            importlib.import_module(submodule)
    return module


class _Function:
    """Unpickles as a copy of a function, with the globals and captured variables that it reads."""

    def __init__(self, function: FunctionType, seen: dict[FunctionType, _Function]) -> None:
        self.function, self.seen = function, seen
        seen[function] = self

    def portable(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return _Module(value, _names(self.function.__code__, "LOAD_ATTR", "LOAD_METHOD"))
        if isinstance(value, FunctionType) and not _is_importable(value):
            return self.seen.get(value) or _Function(value, self.seen)
        return tuple(map(self.portable, value)) if type(value) is tuple else value

    def __reduce__(self) -> Any:
        function = self.function
        cells = {index: self.portable(value) for index, value in _cells(function).items()}
        variables = {name: self.portable(value) for name, value in _variables(function).items()}
        attributes = {name: getattr(function, name) for name in ("__name__", "__qualname__", "__doc__")}
        attributes["__defaults__"] = self.portable(function.__defaults__)
        attributes["__kwdefaults__"] = {k: self.portable(v) for k, v in (function.__kwdefaults__ or {}).items()} or None
        outline = (marshal.dumps(function.__code__), function.__module__, sys.version_info[:2])
        return _outline, outline, (variables, cells, attributes), None, None, _fill


def _cells(function: FunctionType) -> dict[int, Any]:
    cells = {}
    for index, cell in enumerate(function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # An empty cell.
            cells[index] = cell.cell_contents
    return cells


def _variables(function: FunctionType) -> dict[str, Any]:
    scope = function.__globals__
    return {name: scope[name] for name in sorted(_names(function.__code__, "LOAD_GLOBAL")) if name in scope}


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType, *instructions: str) -> frozenset[str]:
    """The names that these instructions use, in inner functions too."""
    import dis

    inner = (_names(constant, *instructions) for constant in code.co_consts if isinstance(constant, CodeType))
    return frozenset(each.argval for each in dis.get_instructions(code) if each.opname in instructions).union(*inner)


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
