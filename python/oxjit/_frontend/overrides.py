"""What a subclass of a built-in class, such as a named tuple or an enum, defines for itself.

Each `own_` function gives a body for the compiler to call, or None where the built-in behaviour stands.
"""

from __future__ import annotations

import enum
import operator
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any

from oxjit import types
from oxjit._frontend import registry
from oxjit.errors import TypingError, _Fault

Body = Callable[..., Any]

_STANDARD_MODULES = ("builtins", "collections", "_collections", "enum", "typing", "array", "numpy", "types", "argparse")
_SEQUENCE_METHODS = ("__iter__", "__len__", "__getitem__")
_ABSENT = object()


def _function_in(member: Any) -> Any:
    member = member.fget if isinstance(member, (property, enum.property)) else getattr(member, "__func__", member)
    return getattr(member, "py_func", member)


def unwrapped(member: Any) -> Any:
    """A dataclass's `__repr__` without its guard against recursion, which needs the interpreter."""
    file = getattr(getattr(member, "__code__", None), "co_filename", "")
    return getattr(member, "__wrapped__", member) if file.endswith(("/dataclasses.py", "/reprlib.py")) else member


def _own(cls: type, name: str) -> Any:
    """The member with this name, if the user wrote it."""
    base = next((base for base in cls.__mro__ if name in vars(base)), object)
    if base.__module__ in _STANDARD_MODULES:
        return _ABSENT
    member = unwrapped(vars(base)[name])
    function = _function_in(member)
    if isinstance(function, FunctionType):
        # `namedtuple` and `Enum` put functions of theirs in the user's class.
        return _ABSENT if function.__module__ in _STANDARD_MODULES else member
    return _ABSENT if type(member).__module__ in _STANDARD_MODULES and hasattr(member, "__get__") else member


def defines(cls: type, name: str) -> bool:
    return _own(cls, name) is not _ABSENT


def cannot_follow(cls: type, name: str, help: str) -> TypingError:
    message = f"`{cls.__name__}` has its own `{name}`, which compiled code cannot run"
    return TypingError(message, code="unsupported-call", help=help, fault=_Fault.UNSUPPORTED)


def own_method(cls: type, name: str) -> Body | None:
    member = _own(cls, name)
    if member is _ABSENT:
        return _derived(cls, name)
    if member is None:
        raise TypingError(f"`{cls.__name__}` has no `{name}`", code="argument-types", help="define it in the class")
    if not isinstance(getattr(member, "py_func", member), FunctionType):
        raise cannot_follow(cls, name, "write it as a plain method")
    body: Body = member
    return body


def _derived(cls: Any, name: str) -> Body | None:
    """What Python makes from another of the class's own methods."""
    if name == "__ne__" and cls.__ne__ is object.__ne__ and defines(cls, "__eq__"):
        return lambda self, other: not self == other
    if name == "__reversed__" and issubclass(cls, tuple) and any(defines(cls, each) for each in _SEQUENCE_METHODS):
        length = own_method(cls, "__len__") or (lambda self: len(self[:]))
        item = own_method(cls, "__getitem__") or (lambda self, position: self[:][position])
        return lambda self: (item(self, position) for position in range(length(self) - 1, -1, -1))
    if name == "__str__" and cls.__str__ is object.__str__:
        return own_method(cls, "__repr__")
    if name == "__format__" and own_method(cls, "__str__"):
        if cls.__format__ is int.__format__:
            return lambda self, spec: str(self) if spec == "" else format(self.value, spec)
        return lambda self, spec: format(str(self), spec)
    return None


def _may_cover(on: Any, cls: type) -> bool:
    """Whether an overload's type, or class of types, takes in this enum's members or this named tuple's instances."""
    if not isinstance(on, type):
        return on is None or getattr(on, "instance_class", None) is cls
    if issubclass(cls, enum.Enum):
        return issubclass(types.IntEnumMember if issubclass(cls, int) else types.EnumMember, on)
    return issubclass(types.NamedTuple, on) or issubclass(types.NamedUniTuple, on)


def own_attribute(cls: type, name: str) -> Body | None:
    """The body takes an instance, and gives the attribute or the bound method."""
    if defines(cls, "__getattribute__"):
        raise cannot_follow(cls, "__getattribute__", "use properties instead")
    member = _own(cls, name)
    overloads = (each for kind in ("method", "attribute") for each in registry.candidates((kind, name), library=False))
    is_overloaded = any(_may_cover(on, cls) for each in overloads for on in each.receivers)
    is_field = name in getattr(cls, "_fields", ())
    if member is _ABSENT or (is_overloaded and not is_field):
        return None
    function = getattr(member, "__func__", member)
    if isinstance(member, (property, enum.property)):
        return member.fget
    if isinstance(member, classmethod):
        return lambda self: lambda *args, **keywords: function(cls, *args, **keywords)
    if isinstance(member, staticmethod) or not hasattr(member, "__get__"):
        return lambda self: function
    if not isinstance(_function_in(member), FunctionType):
        raise cannot_follow(cls, name, "write it as a plain method or a property")
    return lambda self: lambda *args, **keywords: function(self, *args, **keywords)


_CONVERSIONS = (abs, round, hash, str, repr, format, divmod, int, float, complex, reversed, operator.index)


def own_conversion(cls: type, function: Any) -> Body | None:
    """For a builtin that calls the special method of its name."""
    if not any(function is each for each in _CONVERSIONS):
        return None
    body = own_method(cls, f"__{function.__name__}__")
    return (lambda self, spec="": body(self, spec)) if body and function is format else body


def own_builtin(cls: type, function: Any) -> Body | None:
    return own_method(cls, "__len__") if function is len else own_conversion(cls, function)


def vet_array_like(code: Any) -> None:
    """Raises if a type code holds a named tuple whose items are not its fields, which NumPy's bodies go through."""
    if code[0] == "named" and defines(code[2], "__iter__"):
        message = f"`{code[2].__name__}` has its own `__iter__`, which NumPy's functions do not use in compiled code"
        raise TypingError(message, code="argument-types", help="pass `list(...)` of it")
    for member in code[1] if code[0] in ("named", "tuple", "list_literal") else code[1:2] if code[0] == "list" else ():
        vet_array_like(member)


def vet_constructor(cls: type) -> None:
    """Raises if calling a named tuple's class does more than fill its fields."""
    for name in ("__new__", "__init__"):
        base = next(base for base in cls.__mro__ if name in vars(base))
        is_generated = name == "__new__" and "_fields" in vars(base) and tuple in base.__bases__
        if not is_generated and defines(cls, name):
            raise cannot_follow(cls, name, "make the instance in Python and pass it in, or do that work in a function")


_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()
_OPERATORS = [f"__{prefix}{name}__" for name in _ARITHMETIC for prefix in ("", "r", "i")]
_OPERATORS += [f"__{name}__" for name in "lt le gt ge eq ne neg pos abs invert bool len iter contains".split()]
_OPERATORS += ["__getitem__", "__setitem__", "__delitem__", "__missing__"]
_vetted: weakref.WeakSet[type] = weakref.WeakSet()


def vet_subclass(cls: type) -> None:
    """Raises if an instance would act otherwise than the built-in class as which it enters compiled code."""
    if cls in _vetted:
        return
    for name in _OPERATORS:
        if defines(cls, name):
            message = f"`{cls.__name__}` has its own `{name}`, which compiled code would not use"
            raise TypingError(message, code="unsupported-argument", help="convert it to its built-in base class")
    _vetted.add(cls)
