"""A library's own types. A value of one is a struct whose only field is the tuple of its model's members."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from oxjit import types
from oxjit._frontend.primitives import constant
from oxjit._frontend.structs import Struct
from oxjit._numba.bridge import hooks

__all__ = ["OpaqueModel", "StructModel", "make_attribute_wrapper", "register_default", "register_model"]

_M = TypeVar("_M")
_models: dict[type, Any] = {}
_structs: dict[types.Type, type[Struct]] = {}
#: By the attribute's name, the class of types and the member.
wrappers: dict[str, list[tuple[type, str]]] = {}


class StructModel:
    def __init__(self, dmm: Any, fe_type: types.Type, members: Iterable[tuple[str, types.Type]]) -> None:
        self.fe_type, self.members = fe_type, dict(members)

    def get_member_fe_type(self, name: str) -> types.Type:
        return self.members[name]

    def get_field_position(self, name: str) -> int:
        return list(self.members).index(name)


class OpaqueModel:
    """A value is one pointer."""

    def __init__(self, dmm: Any, fe_type: types.Type) -> None:
        self.fe_type = fe_type


def nearest(table: dict[type, _M], typ: types.Type) -> _M | None:
    """The entry for the most derived class of this type that has one."""
    return next((table[base] for base in type(typ).__mro__ if base in table), None)


def has_model(typ: types.Type) -> bool:
    return nearest(_models, typ) is not None


def model_of(typ: types.Type) -> Any:
    model: Any = nearest(_models, typ)
    return model(None, typ)


def make_concrete(cls: Any, code: Callable[[Any], Any], struct: Callable[[Any], Any]) -> None:
    """Gives a library's class of types what the compiler reads, in place of what `Type.__init__` assigns."""
    for name, getter in {"_code": code, "_methods": struct, "_open": lambda typ: False}.items():
        setattr(cls, name, property(getter, lambda typ, value: None))
    cls._identity = lambda typ: (type(typ), typ.key)


def _code(typ: types.Type) -> tuple[Any, ...]:
    return "struct", (hooks.form_of(typ).stored_code,), struct_for(typ)


def register_model(cls: type) -> Callable[[_M], _M]:
    def register(model: _M) -> _M:
        # oxjit's own types keep their own layouts.
        if not cls.__module__.startswith("oxjit."):
            _models[cls] = model
            make_concrete(cls, _code, struct_for)
        return model

    return register


register_default = register_model


def make_attribute_wrapper(typeclass: type, struct_attr: str, python_attr: str) -> None:
    wrappers.setdefault(python_attr, []).append((typeclass, struct_attr))


class OwnType(Struct):
    """The struct for one type of a library's. What compiled code sees is in other bases, so that any name is free."""

    _is_interpreted = True

    @classmethod
    def _type(cls, members: tuple[types.Type, ...]) -> types.Type:
        typ: types.Type = cls._oxjit_type  # type: ignore[attr-defined]
        return typ


def own_struct(typ: types.Type, base: type[OwnType], members: dict[str, Any]) -> type[Struct]:
    own = {"_oxjit_type": typ, "_noun": f"a value of the type {typ}", "_is_interpreted": True, "__annotations__": {}}
    return type(type(typ).__name__, (base, type("Members", (), members)), own)


class Modelled(OwnType):
    _is_interpreted = True
    _oxjit_members: Any

    @classmethod
    def _to_python(cls, *fields: Any) -> Any:
        return hooks.boxed(cls._type(()), fields[0])

    @classmethod
    def _fields_adopted(cls, value: Any) -> tuple[Any, ...]:
        return (hooks.unboxed(cls._type(()), value),)


def _read(self, name):
    return constant(_member_body, "reader", self, name)(self)


def _write(self, name, value):
    constant(_member_body, "writer", self, name)(self, value)


def _member_body(role: str, typ: types.Type, name: str) -> Any:
    return getattr(hooks, role)(typ, name)


def _wrapper(name: str) -> property:
    return property(lambda self: _read(self, name))


def struct_for(typ: types.Type) -> type[Struct]:
    if typ not in _structs:
        members: dict[str, Any] = {
            name: _wrapper(name) for name, each in wrappers.items() if any(isinstance(typ, cls) for cls, _ in each)
        }
        members |= {"__getattr__": _read, "__setattr__": _write, **hooks.methods_for(typ)}
        _structs.setdefault(typ, own_struct(typ, Modelled, members))
    return _structs[typ]
