"""The functions of `dataclasses`, and `copy.copy`."""

import copy
import dataclasses
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.generated import generated
from oxjit._frontend.overrides import defines
from oxjit._frontend.primitives import constant, with_fields
from oxjit.errors import TypingError
from oxjit.lib._register import implements


def _is_dataclass(value: Any) -> bool:
    return isinstance(value, types._Instance) and dataclasses.is_dataclass(value.instance_class)


def _fields(value: types._Instance) -> tuple[str, ...]:
    return tuple(each.name for each in dataclasses.fields(value.instance_class))


def _keyword_caller(names: tuple[str, ...], given: tuple[str, ...]) -> Any:
    """A body that calls `make` with a keyword for each name, whose value is `read(name)`, and then with `changes`."""
    passed = "".join(f"**{{names[{at}]: read(names[{at}])}}, " for at, name in enumerate(names) if name not in given)
    return generated("call", f"def call(make, read, **changes): return make({passed}**changes)", names=names)


def _parameters(value: types._Instance, changed: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(each.name for each in dataclasses.fields(value.instance_class) if each.init)
    for name in set(changed).intersection(_fields(value)).difference(names):
        message = f"the field `{name}` has `init=False`, so `replace` cannot set it"
        raise TypingError(message, code="argument-count", help="assign it afterwards")
    return names


@implements(dataclasses.replace, when=_is_dataclass)
def replace(obj, /, **changes):
    changed = tuple(name for name, _ in changes._pairs)
    call = constant(_keyword_caller, constant(_parameters, obj, changed), changed)
    return call(type(obj), lambda name: getattr(obj, name), **changes)


def _flattened(value):
    if constant(_is_dataclass, value):
        return astuple(value)
    if isinstance(value, list):
        return [_flattened(item) for item in value]
    return tuple(_flattened(item) for item in value) if type(value) is tuple else copy.copy(value)


@implements(dataclasses.astuple, when=_is_dataclass)
def astuple(obj):
    return tuple(_flattened(getattr(obj, name)) for name in constant(_fields, obj))


def _is_plain(value: Any) -> bool:
    return isinstance(value, types._Instance) and value.instance_class is not dict


def _has_own(value: Any, name: str) -> bool:
    return _is_plain(value) and defines(value.instance_class, name)


def _is_mutable(value):
    return not isinstance(value, (int, float, complex, np.generic, str, bytes, tuple)) and hasattr(value, "copy")


@implements(copy.copy)
def shallow_copy(x):
    if constant(_has_own, x, "__copy__"):
        return x.__copy__()
    if constant(_is_plain, x):
        return with_fields(x)
    return np.copy(x) if isinstance(x, np.ndarray) else x.copy() if _is_mutable(x) else x
