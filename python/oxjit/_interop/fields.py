"""The fields of a jitclass: their types from its annotations, and where an instance keeps them."""

from __future__ import annotations

import gc
import typing
from collections.abc import Callable, Container
from types import NoneType, UnionType
from typing import Any

from oxjit import _native, types
from oxjit._frontend import structs
from oxjit.errors import TypingError
from oxjit.types._classes import ClassInstanceType, DeferredType

_OLDEST_GENERATION = 2
#: Each gives the type for an annotation, or None.
annotation_hooks: list[Callable[[Any], types.Type | None]] = []


def _resolved(code: Any, field: str) -> Any:
    if not isinstance(code, tuple):
        return code
    if code[:1] == ("open",):
        raise TypingError(f"{field} is declared as {code[1]}, but needs one definite type")
    if code[:1] != ("deferred",):
        return tuple(_resolved(part, field) for part in code)
    if code[1]._defined is None:
        raise TypingError(f"{field} has a deferred type that is not defined yet", help="call its `define` first")
    return _resolved(code[1]._code, field)


def _may_reach(cls: type, code: Any) -> bool:
    """Whether a value of this type may lead to an instance of the class, by way of each class's `_stored_types`."""
    pending, seen = [code], set()
    while pending:
        code = pending.pop()
        if code is cls or (isinstance(code, DeferredType) and code._defined is None):
            return True
        if isinstance(code, tuple):
            pending += code
        elif isinstance(code, DeferredType):
            pending.append(code._code)
        elif isinstance(code, type) and code not in seen:
            seen.add(code)
            pending += [typ._code for typ in getattr(code, "_stored_types", ())]
    return False


def _collect_cycles(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"] == _OLDEST_GENERATION:
        _native.collect_cycles()


class Layout(types.Type):
    """The members of an instance's storage, which starts as zeros."""

    def __init__(self, cls: type, fields: dict[str, types.Type]) -> None:
        owner = cls.__name__
        codes: list[Any] = []
        #: For each field, its position, and that of the flag that says it was assigned unless zeros are a value.
        self.places: dict[str, tuple[int, int | None]] = {}
        for name, typ in fields.items():
            code = _resolved(typ._code, f"the field `{name}` of `{owner}`")
            if isinstance(typ, types.Optional):
                code = ("union", (types.none._code, *(each for each in code[1] if each != types.none._code)))
            needs_flag = not isinstance(typ, (types.Optional, types._Scalar))
            self.places[name] = len(codes), len(codes) + 1 if needs_flag else None
            codes += [code, types.boolean._code] if needs_flag else [code]
        self.name, self._code = f"layout({owner})", ("tuple", tuple(codes))
        #: Whether instances may form a cycle.
        self.is_recursive = _may_reach(cls, self._code)
        if self.is_recursive and _collect_cycles not in gc.callbacks:
            gc.callbacks.append(_collect_cycles)


def layout_of(cls: Any) -> Layout:
    """The class keeps it, so that nothing else keeps the class."""
    if "_jitclass_layout" not in vars(cls):
        cls._jitclass_layout = Layout(cls, cls._jitclass_fields)
    layout: Layout = cls._jitclass_layout
    return layout


def annotated_fields(source: type, made: type, besides: Container[str]) -> dict[str, types.Type]:
    """The fields that a class and its bases annotate. An annotation may name the class itself."""
    fields = {}
    for base in reversed(source.__mro__):
        wanted = {name: hint for name, hint in getattr(base, "__annotations__", {}).items() if name not in besides}
        holder = type("holder", (), {"__annotations__": wanted, "__module__": base.__module__})
        for name, hint in typing.get_type_hints(holder, localns={source.__name__: made}).items():
            if typing.ClassVar not in (hint, typing.get_origin(hint)):
                try:
                    fields[name] = as_numba_type(hint)
                except TypeError as error:
                    message = f"the field `{name}` of `{source.__name__}`: {error}"
                    raise TypingError(message, help=f"give its type in the spec, as `[({name!r}, ...)]`") from None
    return fields


def as_numba_type(py_type: Any) -> types.Type:
    """The type for an annotation such as `int` or `list[float]`."""
    for infer in reversed(annotation_hooks):
        if (registered := infer(py_type)) is not None:
            return registered
    origin, args = typing.get_origin(py_type), typing.get_args(py_type)
    if isinstance(py_type, structs.OwnStruct):
        return ClassInstanceType(py_type)
    if origin in (typing.Union, UnionType) and len(args) == 2 and NoneType in args:
        return types.Optional(as_numba_type(args[args[0] is NoneType]))
    if origin is tuple and ... not in args:
        return types.Tuple(map(as_numba_type, args))
    if origin in (list, dict, set) and args:
        made: types.Type = {list: types.ListType, dict: types.DictType, set: types.Set}[origin](
            *map(as_numba_type, args)
        )
        return made
    return types._checked(None if py_type is NoneType else py_type)
