"""How Python's objects become values of a library's types, and come back."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from oxjit import _native, types
from oxjit._frontend import registry
from oxjit._numba.bridge import hooks
from oxjit._numba.bridge.failures import require_llvmlite
from oxjit._numba.bridge.models import Modelled, nearest
from oxjit.errors import TypingError
from oxjit.types._typeof import typeof as own_typeof

__all__ = ["NativeValue", "box", "lower_constant", "typeof_impl", "unbox", "unbox_array"]

_F = TypeVar("_F")
_boxers: dict[type, Any] = {}
_unboxers: dict[type, Any] = {}
_constants: dict[type, Any] = {}


class NativeValue(NamedTuple):
    value: Any
    is_error: Any = None
    cleanup: Any = None


def _registrar(table: dict[type, Any]) -> Callable[[Any], Callable[[_F], _F]]:
    return lambda cls: lambda function: table.__setitem__(cls, function) or function  # type: ignore[func-returns-value]


box, unbox, lower_constant = map(_registrar, (_boxers, _unboxers, _constants))


def unbox_array(typ: types.Type, obj: Any, c: Any) -> NativeValue:
    value: NativeValue = c.unbox(typ, obj)
    return value


@functools.singledispatch
def typeof_impl(val: Any, c: Any) -> Any:
    return _declared_type(val) or own_typeof(val)


def _register(cls: Any, *args: Any, register: Any = typeof_impl.register) -> Any:
    _native.forget_plain_classes()
    if not isinstance(cls, type) or issubclass(cls, (tuple, list, str)):
        _native.convert_sequences()
    return register(cls, *args)


vars(typeof_impl)["register"] = _register


def typeof(val: Any, purpose: Any = None) -> Any:
    registry.initialise()
    return typeof_impl(val, None)


def _declared_type(value: Any) -> Any:
    has_type = hasattr(type(value), "_numba_type_") or "_numba_type_" in getattr(value, "__dict__", ())
    return value._numba_type_ if has_type and not isinstance(value, type) else None


def _fields_of(value: Any) -> _native.Fields | None:
    """What stands for a value to which a library gives one of its own types."""
    chosen = typeof_impl.dispatch(type(value))
    typ = _declared_type(value) if chosen is typeof_impl.registry[object] else chosen(value, None)
    struct = getattr(typ, "_methods", None)
    if not (isinstance(struct, type) and issubclass(struct, Modelled)):
        return None
    return _native.Fields(struct, (unboxed(typ, value),))


registry.converters.append(_fields_of)


def unboxed(typ: types.Type, value: Any) -> Any:
    """The members of a Python object, as a struct keeps them."""
    return _unboxer(typ)(value)


def boxed(typ: types.Type, members: Any) -> Any:
    return _boxer(typ)(members)


@functools.cache
def _unboxer(typ: types.Type) -> Any:
    generator = nearest(_unboxers, typ)
    if generator is None and (lowering := nearest(_constants, typ)):
        require_llvmlite(lowering)
        return functools.partial(hooks.constant_maker, lowering, typ)
    if generator is None:
        message = f"nothing turns a Python object into a value of the type {typ}"
        raise TypingError(message, code="unsupported-argument", help="define that with `unbox`")
    require_llvmlite(generator)
    return hooks.unboxer(generator, typ)


@functools.cache
def _boxer(typ: types.Type) -> Any:
    generator = nearest(_boxers, typ)
    if generator is None:
        raise TypeError(f"nothing turns a value of the type {typ} into a Python object; define that with `box`")
    return hooks.boxer(generator, typ)
