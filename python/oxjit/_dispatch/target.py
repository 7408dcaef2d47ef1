"""Where a version of a function runs, and how it is compiled for there."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar

from oxjit import _native

if TYPE_CHECKING:
    from oxjit._dispatch.dispatcher import Dispatcher
    from oxjit.types._typeof import TypeCode

#: A globals dict or a closure cell, the variable's name, and the value that compiled code holds.
Watch = tuple[Any, str, Any]


class Target:
    """Part of a version's key, so targets that give the same code must be equal."""

    #: Set while the front end works for this kind of target.
    flag: ClassVar[ContextVar[bool] | None] = None

    @property
    def copies_globals(self) -> bool:
        """Whether the code has copies of global arrays, as it cannot read the host's memory."""
        return False

    @classmethod
    @contextlib.contextmanager
    def tracing(cls) -> Iterator[None]:
        token = cls.flag.set(True) if cls.flag else None
        try:
            yield
        finally:
            if token:
                token.var.reset(token)

    def compile(
        self, function: Dispatcher, params: Sequence[TypeCode], result: TypeCode | None, notes: Sequence[str] = ()
    ) -> tuple[_native.Compiled, list[Watch]]:
        """New code, and the variables that went into it. A compile error gains the `notes`."""
        callee = function._callee()
        destination = self._destination(function)
        with self.tracing():
            return _native.compile(callee, list(params), result, list(notes), function._own_name, destination)

    def _destination(self, function: Dispatcher) -> _native.Destination:
        raise NotImplementedError


class Cpu(Target):
    """With `elementwise`, the code is the inner loop of a ufunc whose kernel is the function."""

    def __init__(self, elementwise: bool) -> None:
        self._elementwise = elementwise

    def _destination(self, function: Dispatcher) -> _native.Destination:
        return _native.Destination.host(self._elementwise)


CPU = Cpu(elementwise=False)
UFUNC_LOOP = Cpu(elementwise=True)
