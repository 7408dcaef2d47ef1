"""Classes whose instances live in native memory, where Python and compiled code share them.

Such a class is its own struct, whose one field is the storage. Its methods are dispatchers, and its fields are
properties made of dispatchers, so Python and compiled code run the same bodies.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import weakref
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from oxjit import _native, config, types
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend import structs
from oxjit._frontend.callees import mark_as_users
from oxjit._frontend.overrides import unwrapped
from oxjit._frontend.primitives import constant, member, new_object, set_member
from oxjit._interop.fields import annotated_fields, layout_of
from oxjit.types._classes import ClassInstanceType, ClassType

_NOT_COPIED = (
    "__dict__",
    "__weakref__",
    "__slots__",
    "__init_subclass__",
    "__class_getitem__",
    "__annotate__",
    "_abc_impl",
    "__abstractmethods__",
)
#: So that an object that comes back from compiled code is the Python object that went in.
_instances: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    """Compiles a class. `spec` gives its fields' types, as pairs or a dict, and its annotations give any others."""
    if not isinstance(cls_or_spec, type):
        if isinstance(cls_or_spec, FunctionType):
            raise TypeError(f"`jitclass` takes a class, but `{cls_or_spec.__name__}` is a function; use `njit`")
        return functools.partial(jitclass, spec=spec if cls_or_spec is None else cls_or_spec)
    if config.DISABLE_JIT:
        return cls_or_spec
    source = cls_or_spec
    members: dict[str, Any] = {}
    for base in reversed(source.__mro__[:-1]):
        slots = vars(base).get("__slots__", ())
        members |= {name: value for name, value in vars(base).items() if name not in (*_NOT_COPIED, *slots)}
    # A dataclass keeps its defaults in `__init__` too.
    defaults = getattr(source, "__dataclass_fields__", ())
    members = {name: _compiled(unwrapped(value)) for name, value in members.items() if name not in defaults}
    members["_source_class"] = source
    members["__qualname__"] = source.__qualname__
    bases = _plain_bases(source)
    has_weak_references = any(base.__weakrefoffset__ for base in bases)
    members["__slots__"] = ("_jitclass_storage",) if has_weak_references else ("_jitclass_storage", "__weakref__")
    metaclass = _AbstractJitClass if any(isinstance(base, abc.ABCMeta) for base in bases) else JitClass
    made: Any = metaclass(source.__name__, (_Derived, *bases) if bases else (Instance,), members)
    fields = {_mangled(name, source): typ for name, typ in _declared_fields(spec).items()}
    fields |= annotated_fields(source, made, besides=fields)
    for name in fields:
        if name in members:
            raise TypeError(f"`{name}` is both a field of `{source.__name__}` and defined in its body; rename one")
        setattr(made, name, _field(name, f"the field `{name}` of this `{source.__name__}` has not been assigned"))
    made._jitclass_fields = fields
    # Code that is specialised on the class keeps it alive, so the class must be what keeps that code.
    made._jitclass_blank = staticmethod(_compiled(_blank))
    made._jitclass_constructor = staticmethod(_construct(made))
    return made


def _plain_bases(source: type) -> list[type]:
    """Those that Python lets the class keep, for `isinstance`. Others need a layout or a metaclass of their own."""
    bases = (base for base in source.__mro__[1:-1] if type(base) in (type, abc.ABCMeta))
    return [base for base in bases if all(each.__module__ != "builtins" for each in base.__mro__[:-1])]


def _declared_fields(spec: Any) -> dict[str, types.Type]:
    fields = {}
    for pair in spec.items() if isinstance(spec, Mapping) else spec or ():
        if not (isinstance(pair, (tuple, list)) and len(pair) == 2 and isinstance(pair[0], str)):
            raise TypeError(f"each field of a jitclass is a name and a type, such as `('x', float64)`, not {pair!r}")
        fields[pair[0]] = types._checked(pair[1])
    return fields


def _mangled(name: str, cls: type) -> str:
    """As Python renames a private name in the class's body."""
    return f"_{cls.__name__.lstrip('_')}{name}" if name.startswith("__") and not name.endswith("__") else name


def _compiled(value: Any) -> Any:
    if isinstance(value, FunctionType):
        return Dispatcher(value, {"nopython": True})
    if isinstance(value, (staticmethod, classmethod)):
        return type(value)(_compiled(value.__func__))
    if isinstance(value, property):
        return property(_compiled(value.fget), _compiled(value.fset), doc=value.__doc__)
    return value


def _layout(owner: Any) -> types.Type:
    return layout_of(getattr(owner, "instance_class", owner))


def _place(instance: ClassInstanceType, name: str) -> tuple[int, int | None]:
    return layout_of(instance.instance_class).places[name]


def _field(name: str, unassigned: str) -> property:
    def read(self):
        layout, (position, flag) = constant(_layout, self), constant(_place, self, name)
        if flag is not None and not member(layout, self._jitclass_storage, flag):
            raise AttributeError(unassigned)
        return member(layout, self._jitclass_storage, position)

    def write(self, value):
        layout, (position, flag) = constant(_layout, self), constant(_place, self, name)
        set_member(layout, self._jitclass_storage, position, value)
        if flag is not None:
            set_member(layout, self._jitclass_storage, flag, True)

    read.__name__ = write.__name__ = name
    return property(_compiled(read), _compiled(write))


def _blank(cls):
    return cls(_jitclass_storage=new_object(constant(_layout, cls)))


def _construct(cls: Any) -> FunctionType:
    initialise = vars(cls).get("__init__", lambda self: None)
    blank = cls._jitclass_blank

    def construct(*args, **kwargs):
        made = blank(cls)
        initialise(made, *args, **kwargs)
        return made

    # As the library's, it would be given a typed list's items in place of the list.
    mark_as_users(construct)
    return construct  # type: ignore[return-value]


_CLASS_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "_fields": lambda cls: ("_jitclass_storage",),
    "_noun": lambda cls: f"an instance of `{cls.__name__}`",
    "_unwraps": lambda cls: False,
    "_mirroring": lambda cls: None,
    "_calls_c": lambda cls: False,
    "_stored_types": lambda cls: cls._jitclass_fields.values(),
    "_overrides": lambda cls: {},
    "_type": lambda cls: lambda members: ClassInstanceType(cls),
    "_class_in_python": lambda cls: lambda typ: cls,
    "_from_python": lambda cls: lambda value: (value._jitclass_storage,),
    "_to_python": lambda cls: functools.partial(_instance_over, cls),
    "_constructor": lambda cls: cls._jitclass_constructor,
    "class_type": ClassType,
}


class JitClass(structs.OwnStruct):
    def __getattribute__(cls, name: str) -> Any:
        """What a struct's class must have comes first, so that a field may have any name."""
        return _CLASS_ATTRIBUTES[name](cls) if name in _CLASS_ATTRIBUTES else super().__getattribute__(name)


class _AbstractJitClass(JitClass, abc.ABCMeta):
    pass


def _instance_over(cls: Any, storage: _native.SharedList) -> Any:
    made = object.__new__(cls)
    object.__setattr__(made, "_jitclass_storage", storage)
    return _instances.setdefault(storage.identity, made)


class Instance:
    __slots__ = ()
    _jitclass_fields: dict[str, types.Type]

    def __init_subclass__(cls) -> None:
        if any(isinstance(base, JitClass) for base in cls.__bases__):
            raise TypeError(f"`{cls.__name__}` cannot inherit from a jitclass; have both inherit from a plain class")

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if (args or kwargs) and "__init__" not in vars(cls):
            raise TypeError(f"{cls.__name__}() takes no arguments")
        return cls._jitclass_blank(cls)  # type: ignore[attr-defined]

    @property
    def _numba_type_(self) -> ClassInstanceType:
        return ClassInstanceType(type(self))

    def __reduce__(self) -> Any:
        state = {}
        for name in self._jitclass_fields:
            with contextlib.suppress(AttributeError):  # It has not been assigned.
                state[name] = getattr(self, name)
        # The second state is assigned by name.
        return _unpickled, (type(self),), (None, state)


class _Derived(Instance):
    """Plain bases give an instance a `__dict__`, where compiled code would never see a misspelt field."""

    __slots__ = ()
    _is_interpreted = True

    def __setattr__(self, name: str, value: Any) -> None:
        if not isinstance(getattr(type(self), name, None), property):
            raise AttributeError(f"`{type(self).__name__}` has no field `{name}`")
        object.__setattr__(self, name, value)


def _unpickled(cls: Any) -> Any:
    return cls._jitclass_blank(cls)
