"""The C expressions that turn Python's values into words and back, for an exported module."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oxjit import types
from oxjit.exporting._words import C_TYPES, COMPLEX, laid_out, parts, width
from oxjit.types._typeof import TypeCode, decode

_TEXT = ("array", "uint32", 1, "C", False)


def _converted(code: TypeCode) -> tuple[tuple[Any, ...], TypeCode] | None:
    """For a value that the module's Python half converts: how, as in `_support.CONVERSIONS`, and to what."""
    match code:
        case ("named", members, cls):
            return ("named", cls.__name__, cls._fields), ("tuple", members)
        case ("unicode",):
            return ("text",), _TEXT
        case ("str", text):
            return ("constant", text), ("none",)
        case ("struct", (("array", *_) as stored, ("object", np.dtype() as dtype)), _):
            if isinstance(array := decode(code), types.Array):
                return ("view", np.lib.format.dtype_to_descr(dtype), stored[1], stored[2] > array.ndim), stored
    return None


def crosses(code: TypeCode, is_result: bool) -> bool:
    if converted := _converted(code):
        return crosses(converted[1], is_result)
    match code:
        case ("scalar" | "array" as kind, dtype, *_):
            return dtype in C_TYPES or dtype in COMPLEX or (kind, dtype) == ("array", "float16")
        case ("tuple" | "union", members):
            return all(crosses(each, is_result) for each in members)
        case ("list", item):
            # A list that is passed would be a copy, and stores to it would be lost.
            return is_result and crosses(item, is_result)
    return bool(code == ("none",))


def references(code: TypeCode, at: int = 0) -> Iterator[int]:
    """The words that hold one."""
    if code[0] in ("array", "list", "unicode"):
        yield at
    for part in parts(code, at):
        yield from references(*part)


def generality(code: TypeCode) -> tuple[int, ...]:
    """An argument goes to the first type that takes it, so those that take least, and lose nothing, come first."""
    match code:
        case ("scalar", dtype, _):
            return "biufc".index(np.dtype(dtype).kind), -np.dtype(dtype).itemsize
        case ("array", _, _, layout, _):
            return 0, int(layout == "A")
    return tuple(rank for part, _ in parts(code) for rank in generality(part))


class Values:
    def __init__(self) -> None:
        self.conversions: list[tuple[Any, ...]] = []
        #: C functions that the expressions call.
        self.definitions: list[str] = []

    def _number(self, conversion: tuple[Any, ...]) -> int:
        if conversion not in self.conversions:
            self.conversions.append(conversion)
        return self.conversions.index(conversion)

    def taking(self, code: TypeCode, given: str, at: int, temporaries: list[str]) -> str:
        """The condition that an object fits, which puts it in the words. Each temporary is to hold a reference."""
        words = f"words + {at}"
        if converted := _converted(code):
            temporaries.append(plain := f"plain{len(temporaries)}")
            fits = self.taking(converted[1], plain, at, temporaries)
            return f"({plain} = take_converted({self._number(converted[0])}, {given})) && {fits}"
        match code:
            case ("array", dtype, ndim, layout, is_writable):
                return f"take_array({given}, {np.dtype(dtype).num}, {ndim}, '{layout}', {int(is_writable)}, {words})"
            case ("tuple", members):
                items = (
                    self.taking(each, f"PyTuple_GetItem({given}, {k})", start, temporaries)
                    for k, (each, start) in enumerate(parts(code, at))
                )
                return " && ".join([f"is_tuple({given}, {len(members)})", *items])
            case ("union", _):
                variants = sorted(enumerate(parts(code, at)), key=lambda each: generality(each[1][0]))
                attempts = (
                    f"(take_tag({tag}, {width(code)}, {words}) && {self.taking(each, given, start, temporaries)})"
                    for tag, (each, start) in variants
                )
                return f"({' || '.join(attempts)})"
            case ("scalar", "bool" | "uint64" as dtype, _):
                return f"take_{dtype}({given}, {words})"
            case ("scalar", dtype, _) if "int" in dtype:
                return f"take_int({given}, {np.iinfo(dtype).min + 1}LL - 1, {np.iinfo(dtype).max}LL, {words})"
            case ("scalar", dtype, _):
                kind = "complex" if dtype in COMPLEX else "float"
                return f"take_{kind}({given}, {int(COMPLEX.get(dtype, dtype) == 'float32')}, {words})"
        return f"{given} == Py_None"

    def giving(self, code: TypeCode, at: int = 0) -> str:
        """A new object for the words in `results`, which keep their references."""
        if converted := _converted(code):
            return f"give_converted({self._number(converted[0])}, {self.giving(converted[1], at)})"
        match code:
            case ("array", dtype, ndim, _, is_writable):
                return f"give_array({np.dtype(dtype).num}, {ndim}, {int(is_writable)}, results + {at})"
            case ("tuple", members):
                items = "".join(f", {self.giving(*each)}" for each in laid_out(members, at))
                return f'Py_BuildValue("({"N" * len(members)})"{items})'
            case ("union", _):
                variants = (f"results[{at}] == {k} ? {self.giving(*each)} : " for k, each in enumerate(parts(code, at)))
                return f"({''.join(variants)}NULL)"
            case ("list", item):
                body = self.giving(item)
                name = f"give_item{len(self.definitions)}"
                self.definitions.append(f"static PyObject *{name}(const uint64_t *results) {{ return {body}; }}")
                return f"give_list((void *)results[{at}], {name})"
            case ("scalar", dtype, _) if dtype in COMPLEX:
                part = C_TYPES[COMPLEX[dtype]]
                return f"PyComplex_FromDoubles(GET({part}, results[{at}]), GET({part}, results[{at + 1}]))"
            case ("scalar", dtype, _):
                makers = {"b": "PyBool_FromLong", "i": "PyLong_FromLongLong", "u": "PyLong_FromUnsignedLongLong"}
                return f"{makers.get(dtype[0], 'PyFloat_FromDouble')}(GET({C_TYPES[dtype]}, results[{at}]))"
        return "Py_NewRef(Py_None)"
