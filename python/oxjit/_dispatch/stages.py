"""For tests: runs a function in the IR's interpreter, as it is after each pass, so that a fault names its pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from oxjit import _native

if TYPE_CHECKING:
    from oxjit._dispatch.dispatcher import Dispatcher

_GENERATOR = 0x20


class InterpreterFault(BaseException):
    """The IR broke its contract. No program raises this, and `except Exception` does not take it for an outcome."""

    def __init__(self, stage: str, kind: str, message: str) -> None:
        super().__init__(stage, kind, message)
        self.stage = stage
        self.kind = kind

    def __str__(self) -> str:
        return f"after `{self.stage}`, {self.args[2]}"


class NotInterpretable(BaseException):
    """The interpreter cannot tell what the program does: it needs a device, or too much time or memory."""


class Stage:
    """Takes the function's arguments, and returns or raises as the function would if the optimiser had stopped here."""

    def __init__(self, function: Dispatcher, compiled: _native.Compiled, index: int) -> None:
        self._function = function
        self._compiled = compiled
        self._index = index

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._function._version_for(*args, **kwargs) is not self._compiled:
            raise TypeError("this stage was compiled for arguments of other types")
        result = self._interpreting(lambda: self._function(*args, **kwargs))
        return self._items(result) if self._function.__code__.co_flags & _GENERATOR else result

    def ir(self) -> str:
        return _native.stage_ir(self._compiled, self._index)

    def _interpreting(self, work: Callable[[], Any]) -> Any:
        return _native.at_stage(self._compiled, self._index, work)

    def _items(self, generator: Iterator[Any]) -> Iterator[Any]:
        end = object()
        while (item := self._interpreting(lambda: next(generator, end))) is not end:
            yield item


def stages(function: Dispatcher, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[tuple[str, Stage]]:
    """The front end and each pass that changed the IR. Calling `function` runs the machine code of the same compile."""

    def compile() -> _native.Compiled:
        if not _native.stage_names(function._version_for(*args, **kwargs)):
            function.recompile()
        return function._version_for(*args, **kwargs)

    compiled = _native.keeping_stages(compile)
    return [(name, Stage(function, compiled, index)) for index, name in enumerate(_native.stage_names(compiled))]
