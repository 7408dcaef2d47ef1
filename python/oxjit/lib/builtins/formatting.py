"""`str`, `repr`, `format`, `ord` and `chr`."""

import operator
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend import structs
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import allocate, ask_python, at, bitcast, code_points, constant, put, refuse, text
from oxjit.lib._arguments import is_constant, kind_of
from oxjit.lib._register import implements
from oxjit.lib.builtins._text import concatenated, converted, points_of, written

implements(method="__concatenated__")(concatenated)


def _has(value: Any, name: str) -> bool:
    return (isinstance(value, types._Instance) or isinstance(getattr(value, "_methods", None), type)) and bool(
        structs.method(value, name)
    )


def _field_names(value: Any) -> tuple[str, ...]:
    """What goes before each item of a tuple."""
    cls: Any = value.instance_class if isinstance(value, types.BaseTuple) else type(value)
    labels = [f"{name}=" for name in getattr(cls, "_fields", ())] or [""] * len(value)
    opening = f"{cls.__name__}(" if hasattr(cls, "_fields") else "("
    closing = ",)" if len(value) == 1 and opening == "(" else ")"
    return (*((", " if place else opening) + label for place, label in enumerate(labels)), closing if labels else "()")


def _half_text(number: float, dtype: np.dtype[Any]) -> str:
    return str(dtype.type(number))


def _number(number, spec):
    kind = "d" if number.dtype.kind == "f" else "u" if number.dtype == np.uint64 else "i"
    bits = bitcast(float(number), np.int64) if kind == "d" else np.int64(number)
    return written("oxjit_text_format_number", 0, ord(kind), bits, points_of(spec))


def _real(number, sign):
    if number.dtype.kind == "f" and number.dtype.itemsize == 2:
        return ask_python(_half_text, types.unicode_type, float(number), number.dtype)
    if number.dtype == np.float32:
        return written("oxjit_text_format_number", 0, ord("f"), int(bitcast(number, np.int32)), code_points(sign))
    return _number(number, sign)


def _complex(number):
    real, imag = _real(number.real, "").removesuffix(".0"), _real(number.imag, "+").removesuffix(".0")
    return imag.removeprefix("+") + "j" if real == "0" else concatenated(("(", real, imag, "j)"))


class _Held(structs.Struct):
    """Holding a list display makes it a list, where it would otherwise pass for a tuple."""

    value: Any


@implements(repr)
def representation(value):
    value = _Held(value).value
    if isinstance(value, str):
        return converted(value, "repr")
    if kind_of(value) == "scalar":
        if value.dtype.kind == "b":
            return "True" if value else "False"
        return _complex(value) if value.dtype.kind == "c" else _real(value, "")
    if isinstance(value, np.ndarray):
        return ask_python(repr, types.unicode_type, value)
    if constant(_has, value, "__repr__"):
        return value.__repr__()
    if isinstance(value, tuple):
        labels, parts = constant(_field_names, value), ()
        for place, item in enumerate(literal_unroll(value[:])):
            parts += (labels[place], repr(item))
        return concatenated((*parts, labels[-1]))
    if kind_of(value) == "list":
        return concatenated(("[", ", ".join([repr(item) for item in value]), "]"))
    if not is_constant(value):
        refuse("compiled code can write only numbers, strings and containers as text", "use `print`", value)
    return constant(repr, value)


@implements(str)
def string(object=""):
    if isinstance(object, str):
        return object
    if isinstance(object, np.ndarray):
        return ask_python(str, types.unicode_type, object)
    return object.__str__() if constant(_has, object, "__str__") else repr(object)


@implements(format)
def formatted(value, format_spec=""):
    if isinstance(value, str):
        if is_constant(format_spec) and format_spec == "":
            return value
        return written("oxjit_text_format", len(value), code_points(value), points_of(format_spec))
    if kind_of(value) == "scalar" and value.dtype.kind != "c":
        return str(value) if value.dtype.kind == "b" and not format_spec else _number(value, format_spec)
    if format_spec:
        raise TypeError("only real numbers and strings take a format specification")
    return str(value)


def _is_whole(value: types.Type) -> bool:
    return isinstance(value, (types.Integer, types.Boolean))


def _in_base(spec: str) -> Any:
    return lambda number: _number(number, spec)


@implements(ord)
def code_point(letter):
    if len(points_of(letter)) != 1:
        raise TypeError(f"ord() expected a character, but string of length {len(letter)} found")
    return int(at(code_points(letter), 0))


@implements(chr)
def letter_for(point):
    if not 0 <= operator.index(point) < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    out = allocate(1, np.uint32, False)
    put(out, 0, point)
    return text(out)


implements(bin, when=_is_whole)(_in_base("#b"))
implements(oct, when=_is_whole)(_in_base("#o"))
implements(hex, when=_is_whole)(_in_base("#x"))
