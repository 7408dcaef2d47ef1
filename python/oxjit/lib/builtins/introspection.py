"""`type`, `hasattr`, `getattr` and `callable`, which are answered while compiling."""

import functools
from types import FunctionType, MemberDescriptorType
from typing import Any

from oxjit import types
from oxjit._frontend import registry, structs
from oxjit._frontend.primitives import constant, has_field
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import SCALARS
from oxjit.lib._register import implements
from oxjit.lib.builtins.classes import python_class


def _checked(name: Any) -> str:
    if not isinstance(name, str):
        raise TypingError(
            "an attribute's name must be a constant",
            code="needs-constant",
            fault=_Fault.NEEDS_CONSTANT,
            help="write it in quotes",
        )
    return name


def _has(value: Any, name: Any) -> bool:
    name = _checked(name)
    if not isinstance(value, types.Type):
        return hasattr(value, name)
    if isinstance(value, types._Instance):
        return hasattr(value.instance_class, name) and not isinstance(
            getattr(value.instance_class, name), MemberDescriptorType
        )
    element = value.dtype if isinstance(value, types.Array) else value
    if isinstance(element, types.Record) and name in element.fields:
        return True
    cls = structs.class_of(value)
    if hasattr(python_class(value), name) or (not name.startswith("_") and name in getattr(cls, "_fields", ())):
        return True
    found = registry.candidates(("method", name), library=False) + registry.candidates(
        ("attribute", name), library=False
    )
    return any(registration.receives(value) for registration in found)


@functools.cache
def _reader_of(name: str) -> FunctionType:
    return FunctionType((lambda value: value.name).__code__.replace(co_names=(name,)), globals())


def _reader(name: Any) -> FunctionType:
    return _reader_of(_checked(name))


def _has_fields(value: Any) -> bool:
    return isinstance(value, types._Instance) and value.instance_class is not dict


@implements(hasattr)
def has_attribute(value, name):
    if constant(_has_fields, value):
        return constant(_has, value, name) or has_field(value, name)
    return hasattr(list, name) if isinstance(value, list) else constant(_has, value, name)


@implements(getattr)
def attribute(value, name, *default):
    if default and not hasattr(value, name):
        return default[0]
    return constant(_reader, name)(value)


def _is_callable(value: Any) -> bool:
    if not isinstance(value, types.Type):
        return callable(value)
    return (
        isinstance(value, types.Callable)
        or value.name in ("closure", "method")
        or bool(structs.method(value, "__call__"))
    )


@implements(callable)
def is_callable(value):
    return constant(_is_callable, value)


@implements(type, when=lambda value: isinstance(value, SCALARS))
def scalar_type(value):
    return value.dtype


@implements(type)
def class_of(value):
    return list if isinstance(value, list) else constant(python_class, value)
