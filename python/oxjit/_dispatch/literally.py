"""`literally`: has a function compiled again for each value of an argument."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from oxjit import _native, types
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend import registry
from oxjit._frontend.generated import generated
from oxjit.errors import TypingError, _Fault
from oxjit.types._signatures import parameter_names
from oxjit.types._typeof import is_constant

_T = TypeVar("_T")


def literally(obj: _T) -> _T:
    """Its argument. In compiled code, that must be a constant, or an integer or bool that Python passed in."""
    return obj


def _body(obj: types.Type) -> Any:
    is_display = getattr(obj, "initial_value", None) is not None
    if not (isinstance(obj, types.Literal) or is_constant(obj._code) or is_display):
        message = f"`literally` needs a value that is known when compiling, but this {obj} is computed at run time"
        raise TypingError(
            message,
            code="needs-literal",
            fault=_Fault.NEEDS_LITERAL,
            help="pass it from Python as an int, a bool or a string",
        )
    return lambda obj: obj


registry.register(literally, registry.Registration(_body, False))


def call_with_constants(function: Dispatcher, args: tuple[Any, ...], error: TypingError) -> Any:
    """Makes a call that failed for want of a constant. `args` has one value for each parameter."""
    codes = tuple(map(_native.type_code, args))
    if codes not in function._by_constants:
        function._by_constants[codes] = _needed_constants(function, args, error), {}
    positions, callers = function._by_constants[codes]
    key = tuple(args[position] for position in positions)
    if key not in callers:
        callers[key] = _caller(function, args, positions)
    return callers[key](*(arg for position, arg in enumerate(args) if position not in positions))


def _needed_constants(function: Dispatcher, args: tuple[Any, ...], error: TypingError) -> list[int]:
    def check(positions: list[int]) -> None:
        rest = (arg for position, arg in enumerate(args) if position not in positions)
        _caller(function, args, positions)._version_for(*rest)

    needed = [position for position, arg in enumerate(args) if isinstance(arg, (int, np.integer, np.bool_))]
    if not needed:
        raise error
    check(needed)
    for position in needed[:] if len(needed) > 1 else ():
        try:
            check([other for other in needed if other != position])
        except TypingError:
            continue
        needed.remove(position)
    return needed


def _caller(function: Dispatcher, args: tuple[Any, ...], positions: list[int]) -> Dispatcher:
    code, names = function.__code__, parameter_names(function.py_func)
    named = range(code.co_argcount, code.co_argcount + code.co_kwonlyargcount)
    passed = [f"{'*' * (at >= named.stop)}a{at}" for at in range(len(args)) if at not in named]
    passed += [f"{names[at]}=a{at}" for at in named]
    params = ", ".join(f"a{at}" for at in range(len(args)) if at not in positions)
    constants = {f"a{at}": args[at] for at in positions}
    source = f"def call({params}):\n    return function({', '.join(passed)})"
    body = generated(function.__name__, source, function=function, **constants)
    return Dispatcher(body, {"nogil": function.targetoptions.get("nogil", False)})
