"""`jit` and `njit`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

from oxjit import _hooks, config
from oxjit._dispatch.base import plain_function
from oxjit._dispatch.dispatcher import Dispatcher, Interpreted
from oxjit._dispatch.options import check_options

if TYPE_CHECKING:
    from oxjit._dispatch.decorated import JitDecorator, Jitted, P, R, Signatures


@overload
def jit(signature_or_function: Signatures = None, **options: Any) -> JitDecorator: ...
@overload
def jit(signature_or_function: Callable[P, R], **options: Any) -> Jitted[P, R]: ...
def jit(signature_or_function: Any = None, **options: Any) -> Any:
    """Compiles a function to native code: at once for the given signatures, or else for the types of each call.

    parallel: run `prange` loops and array expressions on several threads.
    target: "cuda" keeps the arrays on a GPU, and runs array expressions, reductions and `prange` loops there.
    fastmath: True, or a set of flags; allows float arithmetic to be regrouped.
    boundscheck: False leaves indices unchecked.
    error_model: "numpy" makes scalar division by zero give inf or nan, and not raise.
    nogil: release the GIL while the function runs.
    locals: a dict that declares the types of variables.
    inline: "always" inlines the function into its compiled callers.
    forceobj: run the function in the interpreter.
    """
    return _decorate("jit", signature_or_function, options)


@overload
def njit(signature_or_function: Signatures = None, **options: Any) -> JitDecorator: ...
@overload
def njit(signature_or_function: Callable[P, R], **options: Any) -> Jitted[P, R]: ...
def njit(signature_or_function: Any = None, **options: Any) -> Any:
    """The same as `jit`."""
    return _decorate("njit", signature_or_function, options)


def jit_module(**options: Any) -> None:
    """Applies `jit` to each plain function that the calling module has defined so far."""
    decorate = _decorate("jit_module", None, options)
    variables = sys._getframe(1).f_globals
    for name, value in list(variables.items()):
        if isinstance(value, FunctionType) and value.__module__ == variables.get("__name__"):
            variables[name] = decorate(value)


def _dispatcher_class(options: dict[str, Any]) -> type[Dispatcher]:
    target = options.get("target", "cpu")
    if target == "cpu":
        return Dispatcher
    if target != "cuda":
        raise ValueError(f"target is 'cpu' or 'cuda', not {target!r}; `parallel=True` uses every core of the CPU")
    if options.get("forceobj"):
        raise ValueError("forceobj=True runs the function in the interpreter, which target='cuda' forbids")
    return _hooks.cuda_dispatcher


def _decorate(decorator: str, first: Any, options: dict[str, Any]) -> Any:
    options.setdefault("nopython", not options.get("forceobj"))
    check_options(decorator, options, ("target",))
    kind = _dispatcher_class(options)
    signatures = None
    bare = isinstance(first, FunctionType)
    if not bare and first is not None:
        from oxjit.types._signatures import is_signature, parse_all

        bare = not is_signature(first)
        signatures = None if bare else parse_all(first)

    def decorate(function: Any) -> Any:
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(decorate(function.__func__))
        plain = plain_function(decorator, function)
        if config.DISABLE_JIT:
            return function
        if options.get("forceobj"):
            return Interpreted(plain, dict(options))
        dispatcher = kind(plain, dict(options))
        if signatures:
            dispatcher._declare(signatures)
        return dispatcher

    return decorate(first) if bare else decorate
