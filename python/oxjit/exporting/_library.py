"""The C source and the header of a shared library."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from oxjit._dispatch.dispatcher import Dispatcher
from oxjit.exporting._versions import Build, Version, c_string
from oxjit.exporting._words import C_TYPES, COMPLEX, laid_out, parts, width
from oxjit.types._typeof import TypeCode

_CONVERSIONS = {"int": ("%lld", "(long long){}"), "uint": ("%llu", "(unsigned long long){}")}
_CONVERSIONS |= {"float": ("%.17g", "GET(double, {})"), "bool": ("%s", '{} ? "True" : "False"')}


def _pieces(part: Any) -> Iterator[Any]:
    """Text and values, in order. An f-string's specifications give their values, to be passed over."""
    match part:
        case ("message", pieces):
            for piece in pieces:
                yield from _pieces(piece)
        case ("formatted", parts):
            for shown, spec in parts:
                yield from _pieces(shown)
                yield from (None for each in _pieces(spec) if not isinstance(each, str))
        case ("shape", ndim):
            yield from ["(", *[("int",), ", "] * (ndim - 1), *[("int",)] * (ndim > 0), ",)" if ndim == 1 else ")"]
        case _:
            yield part


def _message(number: int, site: tuple[str, str, list[Any], list[tuple[str, str, int]]]) -> str:
    name, _, arguments, trace = site
    pieces = [name, *(piece for at, each in enumerate(arguments) for piece in (", " if at else ": ", *_pieces(each)))]
    pieces += [f" (in `{function}`, at line {line} of {file})" for file, function, line in trace[:1]]
    template, values, word = "", "", 0
    for piece in pieces:
        if isinstance(piece, str):
            template += piece.replace("%", "%%").replace("\0", " ")
            continue
        word += 1
        if piece is not None:
            conversion, value = _CONVERSIONS[piece[0]]
            template, values = template + conversion, f"{values}, {value.format(f'failure[{word}]')}"
    return f"    case {number}: snprintf(message, sizeof message, {c_string(template)}{values}); break;"


def _leaves(code: TypeCode, name: str, at: int) -> Iterator[tuple[TypeCode, str, int]]:
    """A tuple becomes a parameter for each of its items."""
    if code[0] in ("tuple", "named"):
        for position, (member, start) in enumerate(parts(code, at)):
            yield from _leaves(member, f"{name}_{position}", start)
    elif code[0] != "none":
        yield code, name, at


def _crosses(code: TypeCode, is_result: bool) -> bool:
    leaves = (leaf for leaf, _, _ in _leaves(code, "", 0))
    return all(leaf[0] in ("scalar", "array") and leaf[1] in C_TYPES | COMPLEX for leaf in leaves)


def new_build(folder: Path) -> Build:
    return Build(folder, _crosses, "a library for C has numbers, arrays and tuples of them")


class Library:
    def __init__(self, name: str) -> None:
        self._name = name
        self._structs: dict[str, str] = {}
        self._declarations: list[str] = []
        self._definitions: list[str] = []

    def _c_type(self, code: TypeCode) -> str:
        dtype = code[1]
        if code[0] == "array":
            name, element = f"{self._name}_{dtype}_{code[2]}d", self._c_type(("scalar", dtype))
            geometry = f" int64_t shape[{code[2]}]; int64_t strides[{code[2]}];" * (code[2] > 0)
            self._structs[name] = f"typedef struct {{ void *owner; {element} *data;{geometry} }} {name};"
            return name
        if dtype in COMPLEX:
            name = f"{self._name}_{dtype}"
            self._structs.setdefault(name, f"typedef struct {{ {C_TYPES[COMPLEX[dtype]]} real, imag; }} {name};")
            return name
        return C_TYPES[dtype]

    @staticmethod
    def _numbers(code: TypeCode, value: str, at: int) -> list[tuple[str, str, int]]:
        if code[1] in COMPLEX:
            return [(C_TYPES[COMPLEX[code[1]]], f"({value}).{part}", at + k) for k, part in enumerate(("real", "imag"))]
        return [(C_TYPES[code[1]], value, at)]

    def add(self, name: str, version: Version) -> None:
        params, before, after = [], [], []
        for position, (spelt, (whole, start)) in enumerate(zip(version.names, laid_out(version.params), strict=True)):
            # The position keeps it apart from C's keywords, and from every other name.
            for code, given, at in _leaves(whole, f"{spelt if spelt.isascii() else 'argument'}_{position}", start):
                if code[0] != "array":
                    params.append(f"{self._c_type(code)} {given}")
                    before += [
                        f"PUT(words[{at}], {kind}, {value});" for kind, value, at in self._numbers(code, given, at)
                    ]
                    continue
                params.append(f"const {self._c_type(code)} *{given}")
                wrong = c_string(f"TypeError: `{spelt}` must be contiguous, in {code[3]} order")
                before.append(f"memcpy(words + {at}, {given}, sizeof *{given});\n    words[{at}] = 1;")
                layout = f"(int64_t *)words + {at + 2}, {code[2]}, {np.dtype(code[1]).itemsize}, '{code[3]}'"
                before.append(f"if (!has_layout({layout})) return strcpy(message, {wrong}), 1;")
        for code, given, at in _leaves(version.result, "result", 0):
            given = given.replace("_", "Part")
            params.append(f"{self._c_type(code)} *{given}")
            if code[0] == "array":
                after.append(f"memcpy({given}, results + {at}, sizeof *{given});")
            else:
                after += [
                    f"{value} = GET({kind}, results[{at}]);" for kind, value, at in self._numbers(code, f"*{given}", at)
                ]
        heading = f"int {self._name}_{name}({', '.join(params) or 'void'})"
        self._declarations.append(f"{heading};")
        words = f"uint64_t words[{sum(map(width, version.params)) + 1}], results[{width(version.result) + 1}];"
        call = f"if (!run(&{version.symbol}, words, results, failure)) return explain(failure), 1;"
        body = "\n    ".join([words, "failure_t failure;", *before, call, *after, "return 0;"])
        self._definitions.append(f"{heading} {{\n    {body}\n}}")

    def header(self) -> str:
        name = self._name
        return "\n".join(
            [
                "/* Made by oxjit. A function returns 0, or 1 if it has failed. Its results come last.",
                " * An array's strides are in bytes. An argument's owner is ignored. */",
                "#pragma once\n#include <stdbool.h>\n#include <stdint.h>\n",
                '#ifdef __cplusplus\nextern "C" {\n#endif\n',
                *self._structs.values(),
                f"\n/* Why this thread's latest failure happened. */\nconst char *{name}_error(void);",
                "/* Call it once with the owner of each array that a function gives. */",
                f"void {name}_release(void *owner);\n",
                *self._declarations,
                "\n#ifdef __cplusplus\n}\n#endif\n",
            ]
        )

    def c_source(self, build: Build) -> str:
        return "\n".join(
            [
                '#include <stdio.h>\n#include "core.h"',
                build.c_source(),
                "#pragma GCC visibility push(default)",
                self.header().replace("#pragma once", ""),
                "static _Thread_local char message[1024];",
                "static void explain(const failure_t failure) {\n    switch (failure[0]) {",
                *(_message(*each) for each in enumerate(build.sites)),
                "    }\n}",
                "__attribute__((constructor)) static void start(void) { load(), oxjit_export_start(NULL); }",
                f"const char *{self._name}_error(void) {{ return message; }}",
                f"void {self._name}_release(void *owner) {{ oxjit_export_release(owner); }}",
                *self._definitions,
            ]
        )


def sources(build: Build, name: str, exports: Mapping[str, Dispatcher]) -> tuple[str, str]:
    """The C source and the header. A function with several signatures has a number after its name for each."""
    library = Library(name)
    for exported, function in exports.items():
        versions = build.versions(function)
        for number, version in enumerate(versions):
            library.add(exported if len(versions) == 1 else f"{exported}_{number}", version)
    return library.c_source(build), library.header()
