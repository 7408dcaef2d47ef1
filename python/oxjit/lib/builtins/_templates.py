"""`str.format` and `%`. The template is a constant, and is taken apart while compiling."""

import re
import string
from typing import Any

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant, refuse
from oxjit.errors import TypingError, _Fault
from oxjit.lib._arguments import kind_of
from oxjit.lib.builtins._text import concatenated

#: The text before a field, its argument's position (None if there is no field), its conversion and its specification.
_Part = tuple[str, int | None, str | None, str]
_PERCENT = re.compile(r"([^%]*)(?:%([-+ #0]*)(\d*)(\.\d*)?(.?)|\Z)", re.DOTALL)


def _mistake(message: str) -> TypingError:
    return TypingError(message, code="argument-types", help="write it as an f-string")


def _checked(template: Any) -> str:
    if not isinstance(template, str):
        raise TypingError(
            "a format string must be a constant",
            code="needs-constant",
            fault=_Fault.NEEDS_CONSTANT,
            help="write it as an f-string",
        )
    return template


def _brace_parts(template: Any, count: int, names: tuple[str, ...]) -> tuple[_Part, ...]:
    """The arguments are `count` positional ones, and then those with these names."""
    try:
        fields = list(string.Formatter().parse(_checked(template)))
    except ValueError as error:
        raise _mistake(f"the format string is malformed: {error}") from None
    places = {str(place): place for place in range(count)} | {name: place for place, name in enumerate(names, count)}
    parts: list[_Part] = []
    automatic = iter(range(len(fields)))
    for text, field, spec, conversion in fields:
        name = str(next(automatic)) if field == "" else field
        if name is not None and name not in places:
            raise _mistake(f"no argument has the name or position `{name}`")
        if "{" in (spec or "") or conversion not in (None, "r", "s"):
            raise _mistake("compiled code cannot format nested fields, or conversions other than `!r` and `!s`")
        parts.append((text, None if name is None else places[name], conversion, spec or ""))
    return tuple(parts)


def _percent_parts(template: Any, count: int) -> tuple[_Part, ...]:
    parts: list[_Part] = []
    used = 0
    for match in _PERCENT.finditer(_checked(template)):
        text, flags, width, precision, kind = match.groups()
        if kind in (None, "%"):
            parts.append((text + (kind or ""), None, None, ""))
            continue
        if not kind or kind not in "srdiuxXoeEfFgG" or (precision and kind in "diuxXo"):
            raise _mistake(f"compiled code cannot format `{match[0].removeprefix(text)}`")
        align, precision = "<" if "-" in flags else "", ".0" if precision == "." else precision or ""
        if kind in "sr":
            parts.append((text, used, kind, f"{align or '>'}{width}{precision}"))
        else:
            sign = "+" if "+" in flags else " " * (" " in flags)
            options = f"{align}{sign}{'#' * ('#' in flags)}{'0' * ('0' in flags and not align)}{width}{precision}"
            conversion = "int" if kind in "diu" else "float" if kind in "eEfFgG" else None
            parts.append((text, used, conversion, options + ("d" if kind in "diu" else kind)))
        used += 1
    if used != count:
        raise _mistake(f"the format string has {used} fields, but is given {count} values")
    return tuple(parts)


def _converted(value, conversion):
    if conversion in ("int", "float"):
        if kind_of(value) != "scalar":
            refuse("this field of the format string takes a number", "use `%s`", value)
        return float(value) if conversion == "float" else value if value.dtype.kind in "iu" else int(value)
    return value if conversion is None else repr(value) if conversion == "r" else str(value)


def _filled(parts, values):
    pieces = ("",)
    for text, place, conversion, spec in literal_unroll(parts):
        pieces += (text,) if place is None else (text, format(_converted(values[place], conversion), spec))
    return concatenated(pieces)


def with_braces(template, args, pairs):
    names, values = (), args
    for name, value in literal_unroll(pairs):
        names, values = (*names, name), (*values, value)
    return _filled(constant(_brace_parts, template, len(args), names), values)


def with_percents(template, values):
    values = values if isinstance(values, tuple) else (values,)
    return _filled(constant(_percent_parts, template, len(values)), values)
