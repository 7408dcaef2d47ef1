"""The class that a value has in Python, for `isinstance` and `type`."""

import typing
from collections import abc
from types import FunctionType, GeneratorType, MethodType, NoneType, UnionType

import numpy as np

from oxjit import typed, types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import SCALARS
from oxjit.lib._register import implements

_BY_KIND = {
    types.Array: np.ndarray,
    types.List: list,
    types.RangeType: range,
    types.SliceType: slice,
    types.UnicodeType: str,
    types.NoneType: NoneType,
}
#: For the values that exist only in compiled code.
_BY_NAME = {
    "closure": FunctionType,
    "method": MethodType,
    "keywords": dict,
    "text": str,
    "generator": abc.Iterator,
    "iterator": abc.Iterator,
}


def python_class(value: object) -> type:
    """The class that a constant has, or that a value of a type has in Python."""
    if isinstance(value, SCALARS):
        dtype = np.dtype(value.name)
        return type(dtype.type().item()) if value._weak else dtype.type
    if isinstance(value, types.BaseTuple):
        return value.instance_class or tuple
    if isinstance(value, types._Instance):
        return value.instance_class
    if isinstance(value, types._Inner):
        return _BY_NAME.get(value.name, object)
    if isinstance(value, types.Type) and isinstance(value._methods, type):
        return value._methods._class_in_python(value)  # type: ignore[attr-defined]
    return next((cls for kind, cls in _BY_KIND.items() if isinstance(value, kind)), type(value))


def _is_instance(value: object, classes: object) -> bool:
    own = python_class(value)
    if isinstance(value, types.Type) and value._methods is classes:
        return True
    if isinstance(classes, (tuple, UnionType)):
        return any(_is_instance(value, each) for each in typing.get_args(classes) or classes)  # type: ignore[union-attr]
    if isinstance(classes, np.dtype):
        return isinstance(value, (*SCALARS, int, float, complex, np.generic)) and np.dtype(own) == classes
    if not isinstance(classes, type):
        message = f"the second argument of `isinstance` must be a class, not {classes}"
        raise TypingError(message, code="argument-types", help="use a class such as `int` or `np.ndarray`")
    if own is abc.Iterator and classes in (zip, map, filter, enumerate, reversed, GeneratorType, abc.Generator):
        message = f"compiled code does not keep which class an iterator has, so cannot test for `{classes.__name__}`"
        help = "test for `collections.abc.Iterator`"
        raise TypingError(message, code="unsupported-call", help=help, fault=_Fault.UNSUPPORTED)
    # As under Numba, a NumPy scalar of the size of a Python number is one, and every dict is a typed dict.
    return issubclass(own, classes) or (own, classes) in ((np.int64, int), (np.bool_, bool), (dict, typed.Dict))


@implements(method="__isinstance__")
def is_instance(value, classes):
    return constant(_is_instance, value, classes)


@implements(attribute="__class__")
def class_attribute(value):
    return list if isinstance(value, list) else constant(python_class, value)


def _matched_names(cls: object, count: int, names: tuple[str, ...]) -> tuple[str | None, ...]:
    """The attributes that a class pattern reads. None stands for the subject itself, as in `case float(x)`."""
    positional = getattr(cls, "__match_args__", (None,) if getattr(cls, "__module__", "builtins") == "builtins" else ())
    if count > len(positional):
        message = f"this pattern has {count} positional parts, but its class takes {len(positional)}"
        raise TypingError(message, code="argument-count", help="name the attributes, as in `case Point(x=0)`")
    return (*positional[:count], *names)


@implements(method="__match__")
def match_class(subject, cls, count, names):
    if not isinstance(subject, cls):
        return None
    parts = ()
    for name in literal_unroll(constant(_matched_names, cls, count, names)):
        parts += (subject if name is None else getattr(subject, name),)
    return parts
