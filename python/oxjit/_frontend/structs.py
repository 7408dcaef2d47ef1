"""Classes of values for compiled code, written in Python.

    class Interval(Struct):
        low: float
        high: float = 1.0

        @property
        def width(self):
            return self.high - self.low

        def __contains__(self, x):
            return self.low <= x < self.high

Compiled code makes one as it would a namedtuple. A field takes the type of what it is given, whatever its annotation,
and can be a constant such as a string, a dtype or a function. Fields never change: keep mutable state in a list or an
array. Methods, properties, property setters, class constants and special methods work as in Python, and an operator
can return `NotImplemented`. `implements(..., on=Interval)` adds methods from elsewhere.

A loop goes through what `__iter__` returns, which may be a generator. Without one, it goes through the positions below
`len(self)`, taking each item from `_item(self, position)`, or else from `__getitem__`.

To and from Python, an instance crosses as an instance of the class. To cross as another class instead, say
`class Interval(Struct, stands_for=Other)` and define `_from_python` and `_to_python`.

Where a struct's type is declared, `_adopted(self, value)` converts any other value in compiled code, and the class
method `_fields_adopted(value)` gives the fields for one in Python.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any, TypeVar

from oxjit import _hooks, _native, types
from oxjit._frontend import overrides, registry
from oxjit._frontend.primitives import constant, refuse
from oxjit.errors import TypingError, _Fault

_F = TypeVar("_F", bound=Callable[..., Any])
Body = Callable[..., Any]


class Struct:
    _fields: tuple[str, ...] = ()
    #: What an instance is, in messages.
    _noun = ""
    #: An instance stands for its first field in the library's functions, and in arithmetic if that is a number.
    _unwraps = False
    #: The class that `isinstance` sees.
    _python_class: type
    #: "always" if an instance is a copy of a Python object, kept in step with it, and "sometimes" if only some are. Its
    #: fields are then lists or constants. The class method `_copy_to_python(*fields)` makes such an object from Python
    #: lists, `_write_back(value, before, after)` changes one, and any `_view(*fields)` shares the lists in its place.
    _mirroring: str | None = None
    #: Calling an instance runs C code.
    _calls_c = False
    _overrides: dict[Any, Body] = {}

    def __init_subclass__(cls, stands_for: type | tuple[type, ...] = ()) -> None:
        cls._fields += tuple(name for name in cls.__annotations__ if name not in cls._fields)
        cls._noun = vars(cls).get("_noun", f"an instance of `{cls.__name__}`")
        cls._overrides = dict(cls._overrides)
        classes = stands_for if isinstance(stands_for, tuple) else (stands_for,)
        cls._python_class = vars(cls).get("_python_class", classes[0] if classes else cls)
        for python_class in classes:
            registry.register(("class", python_class), registry.Registration(cls, True))

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(zip(self._fields, values, strict=False), **named)

    @classmethod
    def _from_python(cls, value: Any) -> Sequence[Any]:
        """The fields of a Python object. A `SharedList` among them is passed by reference."""
        return [getattr(value, name) for name in cls._fields]

    @classmethod
    def _to_python(cls, *fields: Any) -> Any:
        """The Python object with these fields. Each list among them is a `SharedList`."""
        return cls(*fields)

    @classmethod
    def _type(cls, members: tuple[types.Type, ...]) -> types.Type:
        """The type that overloads see for an instance whose fields have these types."""
        return types._Struct(cls, members)

    @classmethod
    def _class_in_python(cls, typ: Any) -> type:
        return cls._python_class

    @classmethod
    def overrides(cls, *functions: Any) -> Callable[[_F], _F]:
        """Makes the decorated body the implementation of these functions, or of other types' methods with these
        names, wherever an argument is an instance or a sequence of them.
        """

        def decorate(body: _F) -> _F:
            cls._overrides.update(dict.fromkeys(functions, body))
            return body

        return decorate


class OwnStruct(type):
    """The metaclass of classes that have a struct's class attributes. Calling one runs its `_constructor`, unless the
    call gives just its fields, by name.
    """

    _fields: Any
    _constructor: Any


def taken_apart(value: Any, cls: type[Struct]) -> _native.Fields:
    if cls._mirroring and not hasattr(value, "_columns"):
        # Another thread may change it at any moment, so its items are read once.
        copy = frozenset(value) if isinstance(value, (set, frozenset)) else value.copy()
        return _native.Fields(cls, tuple(cls._from_python(copy)), (value, _native.frozen(copy)))
    return _native.Fields(cls, tuple(cls._from_python(value)))


def standing_for(python_class: type) -> type[Struct] | None:
    """The struct as which instances of a Python class enter compiled code."""
    if issubclass(python_class, Struct) or isinstance(python_class, OwnStruct):
        return python_class  # type: ignore[return-value]
    for base in python_class.__mro__[:-1]:
        for registration in registry.candidates(("class", base)):
            found: type[Struct] = registration.function
            return found
    return None


def class_of(typ: types.Type) -> Any:
    """The class that has the methods of a type's values, if there is one."""
    cls = typ._methods
    return getattr(_hooks, cls) if isinstance(cls, str) else cls


def _is_compiled(cls: type) -> bool:
    return cls is not Struct and cls.__module__ != "builtins" and "_is_interpreted" not in vars(cls)


def _member(typ: types.Type, name: str) -> Any:
    cls = class_of(typ)
    if isinstance(typ, types._Instance) and name.startswith("__") and overrides.defines(typ.instance_class, name):
        return overrides.own_method(typ.instance_class, name)
    bases = () if cls is None else filter(_is_compiled, cls.__mro__)
    return next((vars(base)[name] for base in bases if name in vars(base)), None)


def method(typ: types.Type, name: str) -> Body | None:
    """The body of a method, which takes the receiver first."""
    member = _member(typ, name)
    if name in ("__setattr__", "_set_plainly") and member is None and typ._methods is not None:
        return _set_property
    if isinstance(member, staticmethod):
        function = member.__func__
        return lambda self, *args: function(*args)
    return member if isinstance(getattr(member, "py_func", member), FunctionType) else None


def has_property(typ: types.Type, name: str) -> bool:
    return isinstance(_member(typ, name), property)


def attribute(typ: types.Type, name: str) -> Body | None:
    """The body that reads a property or a class constant."""
    member = _member(typ, name)
    if isinstance(member, property):
        return member.fget
    if member is not None:
        return lambda self: member
    fallback = _member(typ, "__getattr__")
    return fallback and (lambda self: fallback(self, name))


def _setter(typ: types.Type, name: str) -> Body | None:
    member = _member(typ, name)
    return member.fset if isinstance(member, property) else None


def _assignment_help(typ: types.Type, name: str) -> str:
    from oxjit.errors._suggestions import did_you_mean

    if not isinstance(cls := class_of(typ), OwnStruct):
        return "check its spelling, or make a new object"
    declare = f"declare it in the spec, as `({name!r}, float64)`, or annotate it in the class, as `{name}: float`"
    return did_you_mean(name, dir(cls)) or declare


def _set_property(self, name, value):
    setter = constant(_setter, self, name)
    if setter is None:
        refuse(f"the attribute `{name}` cannot be assigned", constant(_assignment_help, self, name), self)
    setter(self, value)


_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul".split()
_SYMBOLS = dict(zip(_ARITHMETIC, "+ - * / // % ** << >> & | ^ @".split(), strict=True))
_SYMBOLS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_REFLECTED = {name: f"r{name}" for name in _ARITHMETIC}
_REFLECTED |= {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


def _declines(a, b):
    return NotImplemented


def _binary(typ: types.Type, name: str) -> Body:
    own, equal = method(typ, f"__{name}__"), method(typ, "__eq__")
    if own or name != "ne" or not equal:
        return own or _declines

    def differs(a, b):
        same = equal(a, b)
        return same if same is NotImplemented else not same

    return differs


def _reject_operands(message: str) -> None:
    help = "convert the operands to types that this operator takes"
    raise TypingError(message, code="argument-types", help=help, fault=_Fault.OPERATOR)


def operator_body(name: str, args: Sequence[types.Type]) -> Body | None:
    """The body for one of the `operator` module's functions, found as Python would find it."""
    name = name.rstrip("_")
    plain = name[1:] if name[0] == "i" and name[1:] in _ARITHMETIC else name
    if plain not in _SYMBOLS:
        return method(args[0], f"__{name}__")
    if all(arg._methods is None or isinstance(arg, types.List) for arg in args) and any(
        isinstance(arg, types.Array) for arg in args
    ):
        return None
    in_place = _binary(args[0], name) if name != plain else _declines
    forward, backward = _binary(args[0], plain), _binary(args[1], _REFLECTED[plain])
    has_array = any(isinstance(arg, types.Array) for arg in args)
    by_identity = plain in ("eq", "ne") and not has_array
    if in_place is forward is backward is _declines and not (by_identity and any(arg._methods for arg in args)):
        return None
    message = f"`{_SYMBOLS[plain]}` cannot take {args[0]} and {args[1]}"

    def operate(a, b):
        result = in_place(a, b)
        if result is NotImplemented:
            result = forward(a, b)
        if result is NotImplemented:
            result = backward(b, a)
        if result is not NotImplemented:
            return result
        if by_identity:
            return (a is b) == (plain == "eq")
        return constant(_reject_operands, message)

    return operate


_SPECIAL_METHODS = {id(abs): "__abs__", id(round): "__round__", id(hash): "__hash__", id(divmod): "__divmod__"}


def function_body(target: Any, classes: Sequence[type[Struct]], first: types.Type | None) -> Body | None:
    """What the structs among the arguments have for a function or a method's name, in place of the library's body."""
    if not isinstance(target, Hashable) or (isinstance(target, str) and first and method(first, target)):
        return None
    for cls in classes:
        if body := cls._overrides.get(target):
            return body
    name = _SPECIAL_METHODS.get(id(target))
    return method(first, name) if name and first else None
