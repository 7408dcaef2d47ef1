"""What a user probably meant by a name that compiled code does not know."""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from oxjit import _hooks, types
from oxjit._diagnostics.messages import describe, public_name
from oxjit.errors import TypingError, _Fault
from oxjit.errors._suggestions import closest, did_you_mean

#: Gives the names in the library's index that follow a prefix.
KnownNames = Callable[[str], Iterable[str]]

_ALIASES = {"np": "numpy", "nb": "numba"}
_GROWING = ("add", "append", "extend", "insert", "pop", "push", "remove")
_PANDAS = ("columns", "iloc", "index", "loc", "to_numpy", "values")
_LENGTH = ("count", "len", "length")


def unknown_name(function: FunctionType, name: str) -> TypingError:
    return TypingError(
        f"the name `{name}` is not defined",
        code="unknown-name",
        fault=_Fault.UNSUPPORTED,
        help=_for_name(function, name),
    )


def _for_name(function: FunctionType, name: str) -> str:
    scope, code = function.__globals__, function.__code__
    modules = {value.__name__: key for key, value in list(scope.items()) if isinstance(value, ModuleType)}
    if name in modules:
        return f"it is imported as `{modules[name]}`"
    if name in _ALIASES:
        return f"add `import {_ALIASES[name]} as {name}`"
    if name == "numpy" or name in sys.stdlib_module_names:
        return f"add `import {name}`"
    if name in _hooks.public_names:
        return f"add `from oxjit import {name}`"
    for module in (np, math):
        if name in vars(module) and not name.startswith("_"):
            prefix = modules.get(module.__name__)
            return f"did you mean `{prefix}.{name}`?" if prefix else f"add `from {module.__name__} import {name}`"
    known = [*code.co_varnames, *code.co_cellvars, *code.co_freevars, *scope, *vars(builtins)]
    return (
        did_you_mean(name, [each for each in known if isinstance(each, str)])
        or "check its spelling, or define or import it before the function is first called"
    )


def for_function(target: Any, key: str, known_names: KnownNames) -> str | None:
    """For a function that is not supported: one that is, and is spelt much like it. `key` is its name in the index."""
    package, _, name = key.partition(".")
    if key in ("builtins.breakpoint", "pdb.set_trace"):
        return "set `OXJIT_DISABLE_JIT=1` to run it in the interpreter, or call the function's `.py_func`"
    ours = package in ("numpy", "scipy") or package in sys.stdlib_module_names
    if not ours and not isinstance(target, (FunctionType, BuiltinFunctionType, type)):
        raise TypingError(
            f"compiled code cannot call {describe(target)}",
            code="unsupported-call",
            fault=_Fault.UNSUPPORTED,
            help="call a plain function, and pass it the values that it needs as arguments",
        )
    match = closest(name, known_names(f"{package}."))
    prefix, dot, _ = public_name(target).rpartition(".")
    home = sys.modules.get("numpy" if prefix == "np" else prefix.replace("np.", "numpy.") or "builtins")
    return f"did you mean `{prefix}{dot}{match}`?" if match and hasattr(home, match) else None


def for_member(receiver: types.Type, name: str, known_names: KnownNames) -> str | None:
    """For an attribute or method that a value does not have."""
    if isinstance(receiver, types.Array):
        return _for_array(name, known_names)
    if isinstance(receiver, types.BaseNamedTuple):
        known = [each for each in dir(receiver.instance_class) if not each.startswith("_")]
        return did_you_mean(name, known) or f"its fields are {', '.join(receiver.fields)}"
    kinds = {types.List: list, types.BaseTuple: tuple, types.UnicodeType: str, types.StringLiteral: str}
    plain = next((plain for kind, plain in kinds.items() if isinstance(receiver, kind)), None)
    if plain is None or hasattr(plain, name):
        return None
    if hasattr(np.ndarray, name):
        return "pass an array" if plain is str else f"only arrays have `{name}`; make one with `np.array(...)`"
    return "use `len(...)`" if name in _LENGTH or closest(name, _LENGTH) else did_you_mean(name, dir(plain))


def _for_array(name: str, known_names: KnownNames) -> str | None:
    if name in _GROWING:
        return "an array's size is fixed; make it at its full size and assign to its elements, or collect into a list"
    if name in _PANDAS:
        return f"`{name}` belongs to pandas; this is a NumPy array, so index it directly"
    if name in _LENGTH or closest(name, _LENGTH):
        return "use `len(...)` for the first axis, or `.size` for all the elements"
    if hasattr(np.ndarray, name):
        return None
    if name in known_names("numpy."):
        return f"it is a function, not a method: write `np.{name}(...)`"
    known = [*known_names("method:"), *known_names("attribute:"), "shape", "ndim", "size", "dtype"]
    return did_you_mean(name, [member for member in known if hasattr(np.ndarray, member)])
