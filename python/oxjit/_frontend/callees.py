"""How the compiler is told of a function to call, and of its options."""

from __future__ import annotations

from collections.abc import Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any

from oxjit import config, types

if TYPE_CHECKING:
    from oxjit.types._typeof import TypeCode

#: What a call means: a kind, such as "function" or "primitive", and then its details.
Resolution = tuple[Any, ...]
#: Parallel and allowed to race, bounds checked, division raises, the liberties of `fastmath`, always inline, and
#: declared locals.
CompiledOptions = tuple[tuple[bool, bool], bool, bool, tuple[bool, ...], bool, list[tuple[str, tuple[Any, ...]]]]
_FASTMATH = ("afn", "arcp", "contract", "fast", "ninf", "nnan", "nsz", "reassoc")


class Callee:
    """An object that says for itself what a call of it from compiled code means. It is a compile-time constant."""

    def _resolve(self, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
        raise NotImplementedError

    def _resolve_method(self, name: str) -> Resolution | None:
        return None


def call_of(function: Any, options: Mapping[str, Any] | None = None, is_overload: bool = False) -> Resolution:
    """The call of a plain function. Without options, it takes its caller's."""
    library = is_library(function)
    compiled = None if options is None else compiled_options(options)
    return "function", (function, function, compiled, library, library or is_overload), None


def is_library(function: FunctionType) -> bool:
    """Whether a function was defined anywhere in this package, and so is specialised on constants."""
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return package == "oxjit" and "_is_users" not in vars(function)


def mark_as_users(function: Any) -> None:
    """Has a function of this package compiled as a user's is."""
    function._is_users = True


def _fastmath(value: Any) -> set[str]:
    if isinstance(value, Mapping):
        flags = {flag for flag, on in value.items() if on}
    elif isinstance(value, (set, frozenset, list, tuple)):
        flags = set(value)
    elif value in (True, False, None):
        flags = {"fast"} if value else set()
    else:
        raise TypeError(f"fastmath is True, False or a set of flags such as {{'reassoc', 'contract'}}, not {value!r}")
    for flag in flags.difference(_FASTMATH):
        raise ValueError(f"fastmath has no flag {flag!r}; the flags are {', '.join(_FASTMATH)}")
    return set(_FASTMATH) if "fast" in flags else flags


def compiled_options(options: Mapping[str, Any]) -> CompiledOptions:
    flags = _fastmath(options.get("fastmath"))
    boundscheck = options.get("boundscheck") if config.BOUNDSCHECK is None else config.BOUNDSCHECK
    parallel = options.get("parallel")
    return (
        (isinstance(parallel, Mapping) or bool(parallel), bool(options.get("allow_races", config.ALLOW_RACES))),
        boundscheck is None or bool(boundscheck),
        options.get("error_model", "python") == "python",
        ("reassoc" in flags, "contract" in flags, "arcp" in flags, "nsz" in flags),
        options.get("inline") in ("always", True) or bool(options.get("forceinline")),
        [(name, types._checked(declared)._code) for name, declared in (options.get("locals") or {}).items()],
    )
