"""The types of C's pointers."""

from __future__ import annotations

from typing import Any

from oxjit import _hooks
from oxjit.types import _core as core

_interned: dict[core.Type | None, RawPointer] = {}


class RawPointer(core.Type):
    """The base of the pointer types. `dtype` is None for `voidptr`."""

    dtype: Any

    def __new__(cls, dtype: Any) -> Any:
        # The compiler tells objects apart by identity.
        dtype = None if dtype is None else core._checked(dtype)
        if dtype not in _interned:
            if dtype is not None and not isinstance(dtype, (core._Indexable, RawPointer)):
                raise TypeError(f"a pointer points to a scalar, a record or a pointer, not to {dtype}")
            made = _interned[dtype] = super().__new__(cls)
            made.dtype, made.name = dtype, "void*" if dtype is None else f"{dtype}*"
        return _interned[dtype]

    def __init__(self, dtype: Any) -> None:
        pass

    @property
    def _methods(self) -> type:  # type: ignore[override]
        return _hooks.pointer_struct

    @property
    def _code(self) -> tuple[Any, ...]:  # type: ignore[override]
        return "struct", (core.int64._code, ("object", self)), self._methods

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dtype,)


class CPointer(RawPointer):
    """A pointer to values of the type `dtype`."""


voidptr = RawPointer(None)
