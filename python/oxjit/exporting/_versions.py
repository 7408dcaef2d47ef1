"""Compiles what is to be exported, and writes the C and the objects that a module and a library both need."""

from __future__ import annotations

import inspect
import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oxjit import _native, types
from oxjit._dispatch.base import mistake, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit.errors import TypingError
from oxjit.types._signatures import parameter_names, spell
from oxjit.types._typeof import TypeCode, decode

#: A routine is called through a table, which is filled in when the code is loaded.
_JUMPS = {
    "x86_64": "jmp *oxjit_routines+{0}(%rip)",
    "aarch64": "adrp x16, oxjit_routines+{0}\nldr x16, [x16, :lo12:oxjit_routines+{0}]\nbr x16",
}


def c_string(text: str) -> str:
    plain = frozenset(b" _.,:;()[]{}<>=+-*/'`!#&|%")
    encoded = text.encode(errors="backslashreplace")
    return (
        '"'
        + "".join(chr(byte) if byte in plain or bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in encoded)
        + '"'
    )


def _with_any_strings(code: TypeCode) -> TypeCode:
    if code[0] in ("tuple", "named"):
        return (code[0], tuple(map(_with_any_strings, code[1])), *code[2:])
    return ("unicode",) if code[0] == "str" else code


def _signature(params: TypeCode) -> types.Signature:
    return types.Signature(None, map(decode, params[1]))


def _positional(function: Dispatcher, signature: types.Signature) -> tuple[Dispatcher, types.Signature]:
    """For a function with `*args` or `**kwargs`: one that has a parameter for each argument of this call."""
    code, params = function.py_func.__code__, list(signature.args)
    _, _, _, keywords, _ = params.pop()._code if code.co_flags & inspect.CO_VARKEYWORDS else [()] * 5
    if keywords or code.co_kwonlyargcount:
        message = "a function with `*args` or `**kwargs` is exported only for calls without keywords"
        raise mistake(function.py_func, message, "not-exportable", "name each parameter")
    if code.co_flags & inspect.CO_VARARGS:
        params += map(decode, params.pop()._code[1])
    names = ", ".join(f"argument{at}" for at in range(len(params)))
    caller = generated(function.__name__, f"def call({names}):\n return function({names})", function=function)
    return Dispatcher(caller, {}), types.Signature(signature.return_type, params)


def _is_starred(function: Dispatcher) -> bool:
    return bool(function.py_func.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))


@dataclass(frozen=True)
class Version:
    #: Of its `version_t`.
    symbol: str
    names: tuple[str, ...]
    params: tuple[TypeCode, ...]
    result: TypeCode


@dataclass
class Build:
    """It fills a folder with the files to link."""

    folder: Path
    #: Whether a type can be a parameter, or else a result; and the advice for one that cannot.
    crosses: Callable[[TypeCode, bool], bool]
    advice: str
    objects: list[Path] = field(default_factory=list)
    #: As `_support.SITES`.
    sites: list[tuple[str, str, list[Any], list[tuple[str, str, int]]]] = field(default_factory=list)
    _routines: dict[str, str] = field(default_factory=dict)
    _definitions: list[str] = field(default_factory=list)
    _assembly: list[str] = field(default_factory=list)

    def versions(self, function: Dispatcher) -> list[Version]:
        """For the signatures that were declared, or else for those that it has been called with."""
        if function._declared:
            return [self.version(function, signature) for signature in function._declared]
        calls: dict[TypeCode, list[TypeCode]] = {}
        for params, *_ in list(function._compiled):
            calls.setdefault(_with_any_strings(("tuple", params)), []).append(("tuple", params))
        if not calls:
            message = f"`{function.__name__}` has no signature to export"
            raise mistake(function.py_func, message, "not-exportable", "give its decorator one, or call it first")
        versions = []
        for general, exact in calls.items():
            try:
                versions.append(self.version(function, _signature(general)))
            except TypingError:
                # It may need its strings as constants. Any other error comes again.
                versions += [self.version(function, _signature(each)) for each in exact]
        return versions

    def version(self, function: Dispatcher, signature: types.Signature) -> Version:
        caller, signature = _positional(function, signature) if _is_starred(function) else (function, signature)
        names, (params, declared) = parameter_names(caller.py_func), signature_codes(signature)
        for name, code in zip(names, params, strict=True):
            self._check(function, name, code)
        symbol = f"oxjit_version{len(self._definitions)}"
        result, levels, routines, constants, owners = _native.export(caller._callee(), params, declared, f"{symbol}_")
        self._check(function, None, result)
        self._routines |= routines
        entries, first_sites = [f"{symbol}_entry{level}" for level in range(len(levels))], []
        for entry, (code, sites) in zip(entries, levels, strict=True):
            self.objects.append(self.folder / f"{entry}.o")
            self.objects[-1].write_bytes(code)
            first_sites.append(str(len(self.sites)))
            for kind, arguments, trace in sites:
                base = next(each for each in kind.__mro__ if each.__module__ == "builtins")
                places = [(Path(file).name, name, line) for file, name, line, _ in trace]
                self.sites.append((kind.__name__, base.__name__, arguments, places))
        declarations = "".join(f"uint32_t {entry}(void *, const uint64_t *, uint64_t *);\n" for entry in entries)
        tables = f"{{{', '.join(entries)}}}, {{{', '.join(first_sites)}}}"
        self._definitions.append(f"{declarations}static const version_t {symbol} = {{{tables}}};")
        for name, data, start in constants:
            (self.folder / f"{name}.bin").write_bytes(data)
            self._assembly.append(f'.data\n.balign 64\n{name}_start:\n.incbin "{name}.bin"')
            self._define(name, f"{name}_start + {start}")
        for name in owners:
            self._define(name, "oxjit_constants + 1")
        return Version(symbol, names, params, result)

    def _check(self, function: Dispatcher, parameter: str | None, code: TypeCode) -> None:
        if not self.crosses(code, parameter is None):
            what, verb = (f"`{parameter}`", "take") if parameter else ("the result", "give")
            message = f"{what} is {spell(decode(code))}, which an exported function cannot {verb}"
            raise mistake(function.py_func, message, "not-exportable", self.advice)

    def _define(self, name: str, place: str) -> None:
        self._assembly.append(f".globl {name}\n.hidden {name}\n.set {name}, {place}")

    def c_source(self) -> str:
        """The versions, and `load`, which must run before any of them."""
        assembly, finds = list(self._assembly), []
        for at, (name, crate) in enumerate(self._routines.items()):
            jump = _JUMPS[platform.machine()].format(8 * at)
            assembly.append(f".text\n.globl {name}\n.hidden {name}\n.type {name}, @function\n{name}:\n{jump}")
            finds.append(f'    oxjit_routines[{at}] = oxjit_export_{crate}("{name}");')
        sections = "\n".join([".pushsection .text", *assembly, ".popsection"])
        return "\n".join(
            [
                f"__asm__({c_string(sections)});",
                *self._definitions,
                *(f"size_t oxjit_export_{crate}(const char *);" for crate in sorted(set(self._routines.values()))),
                f'__attribute__((visibility("hidden"), used)) size_t oxjit_routines[{len(finds) + 1}];',
                "static void load(void) {\n    level = oxjit_export_level();",
                *finds,
                "}\n",
            ]
        )
