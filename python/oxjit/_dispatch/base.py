"""What the objects that the decorators return have in common: signatures, compiled versions and pickling."""

from __future__ import annotations

import functools
import os
from _thread import RLock
from collections.abc import Callable, Hashable, Iterable
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from oxjit import types
from oxjit._frontend.callees import Callee
from oxjit.errors import TypingError, _Fault

if TYPE_CHECKING:
    from oxjit.types._typeof import TypeCode

_T = TypeVar("_T")

# The lock only saves threads from compiling the same thing. So rather than deadlock, they go ahead.
_PATIENCE_SECONDS = 10


class Decorated(Callee):
    """A Python function with its options, and the versions of it that have been compiled."""

    __name__: str
    __qualname__: str
    py_func: Any  # A checker would take `FunctionType`, here, for a method.

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        functools.update_wrapper(self, py_func, updated=())  # type: ignore[arg-type]
        self.py_func = py_func
        self.targetoptions = targetoptions
        self._declared: list[types.Signature] = []
        #: Calls are converted to the declared signatures, and no other is compiled. Libraries set it on ufuncs.
        self._frozen = False
        self._compiled: dict[Any, Any] = {}
        #: By process, as a forked child lacks the thread that may hold its parent's.
        self._locks: dict[int, RLock] = {}

    def recompile(self) -> None:
        """Reads globals and captured variables afresh at the next call."""
        self._restore(self.py_func, self._state())

    def _cached(self, key: Hashable, compile: Callable[[], _T]) -> _T:
        """The version with this key. Threads that want a new one wait for the first of them to compile it."""
        versions: dict[Hashable, _T] = self._compiled
        if key not in versions:
            lock = self._locks.setdefault(os.getpid(), RLock())
            locked = lock.acquire(timeout=_PATIENCE_SECONDS)
            try:
                if key not in versions:
                    versions.setdefault(key, compile())
            finally:
                if locked:
                    lock.release()
        return versions[key]

    def _fitted(self, sig: Any) -> types.Signature:
        """A signature in any spelling, with one type for each parameter."""
        from oxjit.types._signatures import fitted, parse

        return fitted(parse(sig), self.py_func)

    def _declare(self, signatures: Iterable[types.Signature]) -> None:
        """Compiles a decorator's signatures. If there are any, no other is compiled later."""
        self._declared = list(map(self._fitted, signatures))
        self._frozen = bool(self._declared)
        for signature in self._declared:
            self._compile_if_available(signature)

    def _compile_if_available(self, signature: types.Signature) -> None:
        """A library loads even if a function needs Numba's internals. That raises again when it is called."""
        try:
            self._compile_if_definite(signature)
        except TypingError as error:
            if error._fault != _Fault.UNAVAILABLE:
                raise

    def _compile_if_definite(self, signature: types.Signature) -> None:
        """A type that stands for many waits for a call."""
        if not any(param._open for param in signature.args):
            self._compile_declared(signature)

    def _compile_declared(self, signature: types.Signature) -> None:
        raise NotImplementedError

    def _freeze(self, undeclared: Iterable[types.Signature]) -> None:
        """Declares these signatures, which have been compiled, and compiles no more."""
        self._declared += list(undeclared)
        if not self._declared:
            raise RuntimeError(f"`{self.__name__}` has not been compiled for any signature yet")
        self._frozen = True

    def __reduce__(self) -> Any:
        from oxjit._dispatch.pickling import reduce

        return reduce(self)

    def __deepcopy__(self, memo: object = None) -> Any:
        return self

    __copy__ = __deepcopy__

    def _init_arguments(self) -> tuple[Any, ...]:
        """What the constructor takes after the function."""
        return (self.targetoptions,)

    def _state(self) -> tuple[Any, ...]:
        return *self._init_arguments(), self._declared, self._frozen

    def _restore(self, py_func: FunctionType, state: tuple[Any, ...]) -> None:
        *arguments, declared, frozen = state
        type(self).__init__(self, py_func, *arguments)
        self._declared, self._frozen = declared, frozen


def plain_function(decorator: str, function: Any) -> FunctionType:
    """The Python function that a decorator was given, which may have been decorated before."""
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, FunctionType):
        from oxjit._diagnostics.messages import describe

        raise TypeError(f"`{decorator}` takes a function made by `def` or `lambda`, but this is {describe(function)}")
    return plain


def signature_codes(signature: types.Signature) -> tuple[tuple[TypeCode, ...], TypeCode | None]:
    result = signature.return_type
    return tuple(param._code for param in signature.args), None if result is None or result._open else result._code


def mistake(function: FunctionType, message: str, code: str, advice: str | None = None) -> TypingError:
    """An error in how a function is declared, which points at its definition."""
    from oxjit._diagnostics.messages import definition, error_at
    from oxjit.types._signatures import parameter_names

    named = [name for name in parameter_names(function) if f"`{name}`" in message]
    return error_at(definition(function, named[0] if len(named) == 1 else None), code, message, advice)
