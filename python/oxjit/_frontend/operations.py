"""Operations of the library that stay whole in the IR until it is known where they run."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, TypeVar

from oxjit._frontend.callees import Callee, Resolution, call_of
from oxjit._frontend.primitives import differentiation, library_operation

_F = TypeVar("_F", bound=Callable[..., Any])


class Placement(enum.Flag):
    """Where code runs. The names are those of `oxjit_ir::Placement`."""

    #: On the host, with its heap and its precompiled routines.
    HOST = enum.auto()
    #: In one thread of a kernel, which has neither.
    KERNEL = enum.auto()
    #: In an offloaded function, outside its parallel loops. Only those may go through an array's elements.
    BESIDE_GPU = enum.auto()
    #: The same, with the CPU in the GPU's place.
    BESIDE_CPU = enum.auto()
    OFFLOADED = BESIDE_GPU | BESIDE_CPU


#: By name, which is how a pass knows one.
operations: dict[str, Operation] = {}


class Operation(Callee):
    """A general body, and other forms for the placements that need one. Compiled code calls it by position.

    Every form must give the same types and values, but for the order of rounding. An argument may be an inner function
    that reads the variables around it, but not one that assigns them.
    """

    def __init__(self, name: str, general: Callable[..., Any]) -> None:
        if operations.setdefault(name, self) is not self:
            raise ValueError(f"there is already an operation called {name!r}")
        self.name, self.general = name, general
        self.forms: dict[Placement, Callable[..., Any]] = {}

        def body_for(placement: str) -> Callable[..., Any]:
            return self.forms.get(Placement[placement.upper()], general)

        #: What a call resolves to.
        self.caller = lambda *args: library_operation(name, body_for, *args)

    def __call__(self, *args: Any) -> Any:
        return self.caller(*args)

    def _resolve(self, args: list[Any], keywords: list[tuple[str, Any]]) -> Resolution:
        return call_of(self.caller)

    def differentiated(self, body: _F) -> _F:
        """Makes the decorated body stand in for the operation in code of which a derivative is taken."""
        whole = self.caller
        self.caller = lambda *args: whole(*args) if differentiation() == "" else body(*args)
        return body

    def form(self, placements: Placement) -> Callable[[_F], _F]:
        """Makes the decorated body the form for these placements."""

        def decorate(body: _F) -> _F:
            for placement in placements:
                if self.forms.setdefault(placement, body) is not body:
                    raise ValueError(f"{self.name!r} already has a form for {placement}")
            return body

        return decorate


def operation(name: str) -> Callable[[Callable[..., Any]], Operation]:
    """Makes an operation of the decorated body, which serves wherever there is no other form."""
    return lambda general: Operation(name, general)
