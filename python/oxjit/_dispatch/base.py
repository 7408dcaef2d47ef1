"""What the compiler knows of a ufunc or a stencil. It is apart from them so that it loads without them."""

from __future__ import annotations

from types import FunctionType
from typing import Any

from oxjit import types


class Universal:
    """The base of ufuncs and stencils, which compiled code calls through a function that they write."""

    py_func: Any  # A checker would take `FunctionType`, here, for a method.

    def __reduce__(self) -> Any:
        from oxjit._pickling import reduce

        return reduce(self)

    def __deepcopy__(self, memo: object = None) -> Any:
        return self

    __copy__ = __deepcopy__

    def recompile(self) -> None:
        """Reads globals and captured variables afresh at the next call."""
        self._restore(self.py_func, self._state())

    def _state(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _restore(self, py_func: FunctionType, state: tuple[Any, ...]) -> None:
        raise NotImplementedError

    def _body_for(self, args: list[types.Type], keywords: dict[str, types.Type]) -> FunctionType:
        """The function that stands for a call from compiled code."""
        raise NotImplementedError
