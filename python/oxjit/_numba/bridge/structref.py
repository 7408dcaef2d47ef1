"""Mutable structs that Python and compiled code share. One is a struct whose only field is its storage."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from oxjit import _native, types
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend import registry
from oxjit._frontend.callees import mark_as_users
from oxjit._frontend.generated import generated, with_parameter_names
from oxjit._frontend.primitives import constant, member, new_object, set_member
from oxjit._frontend.structs import Struct
from oxjit._interop.fields import Layout
from oxjit._numba.bridge.lowering import implement, plain
from oxjit._numba.bridge.models import OwnType, make_concrete, nearest, own_struct
from oxjit.errors import TypingError, _Fault
from oxjit.types._classes import STORAGE
from oxjit.types._typeof import decode

__all__ = (
    "StructRef StructRefProxy define_attributes define_boxing define_constructor define_proxy new register".split()
)

_T = TypeVar("_T")
_proxies: dict[type, Any] = {}


class StructRef(types.Type):
    def __init__(self, fields: Iterable[tuple[str, types.Type]]) -> None:
        self._fields = tuple((name, types._checked(typ)) for name, typ in self.preprocess_fields(fields))
        super().__init__(f"numba.{type(self).__name__}{self._fields}")

    def preprocess_fields(self, fields: Any) -> Any:
        return fields

    @property
    def field_dict(self) -> dict[str, types.Type]:
        return dict(self._fields)

    @property
    def key(self) -> Any:
        return self._fields


class _Shared(OwnType):
    _is_interpreted = True
    _oxjit_storage: Any

    @classmethod
    def _to_python(cls, *fields: Any) -> Any:
        typ = cls._type(())
        if (proxy := nearest(_proxies, typ)) is None:
            raise TypeError(f"{typ} has no class in Python; give it one with `define_boxing`")
        return proxy._numba_box_(typ, fields[0])


def _assign(self, name, value):
    layout, position, flag = constant(_place, self, name)
    set_member(layout, self._oxjit_storage, position, value)
    if flag is not None:
        set_member(layout, self._oxjit_storage, flag, True)


def _strong(typ: types.Type) -> types.Type:
    if isinstance(typ, types.BaseTuple):
        return types.BaseTuple.from_types(map(_strong, typ.types), typ.instance_class)
    return types._SCALARS[typ.name] if isinstance(typ, types._Scalar) else plain(typ)


@functools.cache
def _layout(typ: StructRef) -> Layout:
    return Layout(_struct_for(typ), {name: _strong(each) for name, each in typ._fields})


def _place(typ: StructRef, name: str) -> tuple[Any, ...]:
    if name not in (layout := _layout(typ)).places:
        message, help = f"`{type(typ).__name__}` has no field `{name}`", f"its fields are {', '.join(layout.places)}"
        raise TypingError(message, code="unknown-attribute", fault=_Fault.OPERAND, help=help)
    return layout, *layout.places[name]


def _field(name: str) -> property:
    unassigned = f"the field `{name}` has not been assigned"

    def read(self):
        layout, position, flag = constant(_place, self, name)
        if flag is not None and not member(layout, self._oxjit_storage, flag):
            raise AttributeError(unassigned)
        return member(layout, self._oxjit_storage, position)

    return property(read)


@functools.cache
def _struct_for(typ: StructRef) -> type[Struct]:
    members = {"__setattr__": _assign, "_stored_types": tuple(typ.field_dict.values())}
    return own_struct(typ, _Shared, members | {name: _field(name) for name in typ.field_dict})


make_concrete(StructRef, lambda typ: ("struct", (STORAGE._code,), _struct_for(typ)), _struct_for)


def register(struct_type: _T) -> _T:
    """Every class of such types has its model and attributes already."""
    return struct_type


define_attributes = register


def new(struct_type: StructRef) -> Any:
    raise NotImplementedError("only compiled code can call `structref.new`")


def _blank(struct_type: Any) -> Any:
    struct, layout = _struct_for(struct_type.instance_type), _layout(struct_type.instance_type)
    return lambda struct_type: struct(new_object(layout))


implement(new, _blank)


def define_boxing(struct_type: type, obj_class: type) -> None:
    _proxies[struct_type] = obj_class


def define_constructor(py_class: type, struct_typeclass: Any, fields: Sequence[str]) -> None:
    params = [f"a{at}" for at in range(len(fields))]
    stores = "".join(f"    made.__setattr__(names[{at}], a{at})\n" for at in range(len(fields)))
    source = f"def call({', '.join(params)}):\n    made = new(typ)\n{stores}    return made"

    @functools.cache
    def constructor(*codes: Any) -> Any:
        typ = struct_typeclass(list(zip(fields, map(decode, codes), strict=True)))
        body = generated(py_class.__name__, source, new=new, typ=typ, names=tuple(fields))
        mark_as_users(body)
        return with_parameter_names(body, fields)

    def choose(*args: types.Type, **keywords: types.Type) -> Any:
        given = dict(zip(fields, args, strict=False)) | keywords
        if len(args) + len(keywords) != len(fields) or given.keys() != set(fields):
            raise TypingError(f"`{py_class.__name__}` takes its fields: {', '.join(fields)}", code="argument-count")
        return constructor(*(_strong(given[name])._code for name in fields))

    implement(py_class, choose)


def define_proxy(py_class: type, struct_typeclass: type, fields: Sequence[str]) -> None:
    define_constructor(py_class, struct_typeclass, fields)
    define_boxing(struct_typeclass, py_class)


@functools.cache
def _maker(cls: Any) -> Dispatcher:
    body = generated(cls.__name__, "def call(*args):\n    return cls(*args)", cls=cls)
    mark_as_users(body)
    return Dispatcher(body, {})


class StructRefProxy:
    __slots__ = ("_meminfo", "_type")
    _meminfo: Any
    _type: StructRef

    def __new__(cls, *args: Any) -> Any:
        return _maker(cls)(*args)  # type: ignore[arg-type]

    @classmethod
    def _numba_box_(cls, ty: StructRef, mi: Any) -> Any:
        made = object.__new__(cls)
        made._type, made._meminfo = ty, mi
        return made

    @property
    def _numba_type_(self) -> StructRef:
        return self._type


def _fields_of(value: Any) -> Any:
    return _native.Fields(_struct_for(value._type), (value._meminfo,)) if isinstance(value, StructRefProxy) else None


registry.converters.append(_fields_of)
