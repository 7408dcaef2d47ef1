"""Reads and assigns the attributes of a library's types."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from oxjit import types
from oxjit._frontend import registry
from oxjit._numba.bridge import hooks, models, templates
from oxjit._numba.bridge.families import BoundFunction
from oxjit._numba.bridge.lowering import body_for, implement, lowered_call
from oxjit.errors import TypingError, _Fault

__all__ = ["lower_getattr", "lower_getattr_generic", "lower_setattr", "lower_setattr_generic"]

_F = TypeVar("_F")
#: Each has a type or a class of types, the attribute's name or None for any, and the generator.
_getters: list[tuple[Any, str | None, Any]] = []
_setters: list[tuple[Any, str | None, Any]] = []


def _registrar(table: list[tuple[Any, str | None, Any]], ty: Any, attr: str | None = None) -> Callable[[_F], _F]:
    return lambda generator: table.append((ty, attr, generator)) or generator  # type: ignore[func-returns-value]


lower_getattr = lower_getattr_generic = functools.partial(_registrar, _getters)
lower_setattr = lower_setattr_generic = functools.partial(_registrar, _setters)


def _covers(pattern: Any, typ: types.Type) -> bool:
    return isinstance(typ, pattern) if isinstance(pattern, type) else bool(typ == pattern)


def _generator(table: list[tuple[Any, str | None, Any]], typ: types.Type, name: str) -> Any:
    for wanted in (name, None):
        for pattern, attr, generator in reversed(table):
            if attr == wanted and _covers(pattern, typ):
                return generator if attr else functools.wraps(generator)(lambda *args, g=generator: g(*args, name))
    raise TypingError(f"nothing lowers this use of the attribute `{name}` of {typ}", code="bad-extension")


def _declared_type(typ: types.Type, name: str) -> Any:
    found = (
        each(templates.TYPING).resolve(typ, name) for each in templates.attribute_templates if _covers(each.key, typ)
    )
    declared = next((each for each in found if each is not None), None)
    if declared is None:
        message, help = (
            f"{typ} has no attribute `{name}`",
            "check the spelling, or read it outside the compiled function",
        )
        raise TypingError(message, code="unknown-attribute", fault=_Fault.OPERAND, help=help)
    return declared


def _chosen_by(choose: Callable[..., Any]) -> Any:
    """A function whose body depends on the types that it is called with."""

    def function(*args: Any, **keywords: Any) -> None:
        raise NotImplementedError

    implement(function, choose)
    return function


def _method(bound: BoundFunction) -> Any:
    def choose(receiver: types.Type, *args: types.Type, **keywords: types.Type) -> Any:
        declared = bound.template(templates.TYPING).apply(args, keywords)
        signature = declared and types.Signature(declared.return_type, (receiver, *declared.args))
        return signature and lowered_call(bound.template.key, signature, (receiver, *args), keywords)

    call = _chosen_by(choose)
    return lambda receiver: lambda *args, **keywords: call(receiver, *args, **keywords)


@functools.cache
def reader(typ: types.Type, name: str) -> Any:
    overloads = [each for each in registry.candidates(("attribute", name), library=False) if each.receives(typ)]
    if chosen := registry.select(overloads, [typ], {}):
        return _chosen_by(lambda receiver: chosen[0])
    for cls, member in models.wrappers.get(name, ()):
        if isinstance(typ, cls):
            return hooks.member_reader(typ, member)
    declared = _declared_type(typ, name)
    if isinstance(declared, BoundFunction):
        return _method(declared)
    lower = _generator(_getters, typ, name)
    generator = functools.wraps(lower)(lambda context, builder, sig, args: lower(context, builder, typ, args[0]))
    return _chosen_by(lambda receiver: body_for(generator, declared(typ), [typ], {}))


@functools.cache
def writer(typ: types.Type, name: str) -> Any:
    if any(isinstance(typ, cls) for cls, _ in models.wrappers.get(name, ())):
        message = f"the attribute `{name}` of {typ} cannot be assigned"
        raise TypingError(message, code="bad-store", help="make a new value, or use a `structref`")
    signature, generator = types.none(typ, _declared_type(typ, name)), _generator(_setters, typ, name)
    return _chosen_by(lambda *args: body_for(generator, signature, args, {}))
