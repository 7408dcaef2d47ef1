"""The user's own, undecorated classes: which of them compiled code can take, and what they define."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any

from oxjit import _native
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.overrides import cannot_follow, unwrapped
from oxjit._frontend.primitives import field, has_field, refuse, set_field
from oxjit.errors import TypingError

_HEAP_TYPE = 1 << 9
_NAMESPACES = ("argparse.Namespace", "types.SimpleNamespace")
_BARE_BASES = ("abc", "collections.abc", "typing")
#: An object with one of these is more than its fields.
_OPAQUE = ("__array__", "__array_interface__", "__cuda_array_interface__", "__dlpack__", "__getattribute__")


def _is_plain_base(base: type) -> bool:
    if f"{base.__module__}.{base.__name__}" in (*_NAMESPACES, "argparse._AttributeHolder"):
        return True
    package = str(base.__module__).partition(".")[0]
    # `make_dataclass` and `exec` leave a class in a module that does not have it.
    is_foreign = package in ("numpy", "scipy", "oxjit") or (
        package in sys.stdlib_module_names and getattr(sys.modules.get(base.__module__), base.__name__, None) is base
    )
    is_written_in_python = base.__flags__ & _HEAP_TYPE and not isinstance(vars(base).get("__new__"), type(len))
    is_opaque = any(name in vars(base) for name in _OPAQUE)
    return bool(is_written_in_python) and not is_opaque and (not is_foreign or base.__module__ in _BARE_BASES)


def is_plain_class(cls: type) -> bool:
    """Whether an instance is nothing but its fields."""
    return cls is not object and not issubclass(cls, type) and all(map(_is_plain_base, cls.__mro__[:-1]))


def _slots(cls: type) -> list[str]:
    members = (item for base in reversed(cls.__mro__) for item in vars(base).items())
    return [sys.intern(name) for name, each in members if isinstance(each, MemberDescriptorType) and name != "__dict__"]


def plain_class(cls: type) -> _native.PlainClass:
    return _native.PlainClass(cls, _slots(cls), bool(cls.__dictoffset__))


def with_fields(instance: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which `change` has replaced each field's value. None of the class's code runs."""
    cls: Any = type(instance)
    copy = cls.__new__(cls)
    for name in _slots(cls):
        if hasattr(instance, name):
            object.__setattr__(copy, name, change(getattr(instance, name)))
    if cls.__dictoffset__:
        vars(copy).update((name, change(value)) for name, value in vars(instance).items())
    return copy


def describe_class(cls: type) -> tuple[str, bool]:
    """What an instance is, and whether it is frozen."""
    return f"an instance of `{cls.__name__}`", getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)


class Unreadable:
    """Stands for the value of a field that compiled code cannot take. There is one for each kind of value."""

    _known: dict[str, Unreadable] = {}
    _unreadable: str

    def __new__(cls, value: Any) -> Unreadable:
        from oxjit._diagnostics.messages import describe

        made = object.__new__(cls)
        made._unreadable = describe(value)
        return cls._known.setdefault(made._unreadable, made)

    def __str__(self) -> str:
        return self._unreadable

    def _as_compiled_value(self) -> Unreadable:
        return self


def vet_construction(cls: type) -> None:
    """Raises if calling the class does more than run `__init__` on a new instance."""
    if type(cls).__call__ is not type.__call__:
        raise cannot_follow(type(cls), "__call__", f"make the `{cls.__name__}` in Python, and pass it in")
    for name in ("__new__", "__del__"):
        if any(name in vars(base) for base in cls.__mro__[:-1] if base is not SimpleNamespace):
            raise cannot_follow(cls, name, "make the instance in Python, and pass it in")
    if abstract := sorted(getattr(cls, "__abstractmethods__", ())):
        message = f"`{cls.__name__}` is abstract, as nothing defines its `{abstract[0]}`"
        raise TypingError(message, code="unsupported-call", help="define it, or make an instance of a subclass")


def _fill_namespace(self, **fields):
    for name, value in literal_unroll(fields._pairs):  # type: ignore[attr-defined]
        set_field(self, name, value)


def _cached(name: str, compute: Any) -> FunctionType:
    def read(self):
        if not has_field(self, name):
            set_field(self, name, compute(self))
        return field(self, name)

    return read  # type: ignore[return-value]


def _refuse_frozen(self, name, value):
    refuse(f"the field `{name}` of a frozen dataclass cannot be assigned", "make a copy with `dataclasses.replace`")


def member_of(cls: type, name: str, after: type | None) -> tuple[str, Any, Any] | None:
    """What a class has under a name: its kind, and a function or two, or the class in which to read it.

    With `after`, only the bases that follow that one count.
    """
    bases = list(getattr(cls, "_source_class", cls).__mro__)
    base = next((base for base in bases[bases.index(after) + 1 if after else 0 :] if name in vars(base)), None)
    if base is None or isinstance(member := unwrapped(vars(base)[name]), MemberDescriptorType):
        return None
    if name == "__setattr__" and describe_class(base)[1] and "__dataclass_params__" in vars(base):
        return "method", _refuse_frozen, None
    if name == "__init__" and f"{base.__module__}.{base.__name__}" in _NAMESPACES:
        return "method", _fill_namespace, None
    if name in ("__init__", "__setattr__") and base.__module__ in ("builtins", "types", "typing"):
        return "method", vars(object)[name], None
    if isinstance(member, property):
        return "property", member.fget, member.fset
    if isinstance(member, functools.cached_property):
        return "property", _cached(name, member.func), lambda self, value: set_field(self, name, value)
    if isinstance(member, classmethod):
        return "classmethod", member.__func__, None
    if isinstance(getattr(member, "py_func", member), FunctionType):
        return "method", member, None
    if hasattr(type(member), "__get__") and not isinstance(member, staticmethod):
        raise cannot_follow(base, name, "write it as a plain method or a property")
    return "constant", base, None


def member_names(cls: type) -> tuple[str, ...]:
    return tuple(name for name in dir(cls) if not name.startswith("__"))
