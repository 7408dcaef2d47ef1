"""The parts of `numba.extending` that `oxjit.extending` lacks, and that emit no code."""

import abc
from typing import Any

from oxjit import types
from oxjit._interop import fields

__all__ = ["WrapperAddressProtocol", "as_numba_type"]


class _Annotations:
    """Gives the type that an annotation stands for."""

    def __call__(self, py_type: Any) -> types.Type:
        return fields.as_numba_type(py_type)

    def register(self, func_or_py_type: Any, numba_type: types.Type | None = None) -> Any:
        """Takes an annotation and its type, or a function that gives a type or None for any annotation."""
        if numba_type is None:
            fields.annotation_hooks.append(func_or_py_type)
        else:
            fields.annotation_hooks.append(lambda given: numba_type if given == func_or_py_type else None)
        return func_or_py_type


as_numba_type = _Annotations()


class WrapperAddressProtocol(abc.ABC):
    """An instance is a C function that compiled code can call."""

    @abc.abstractmethod
    def __wrapper_address__(self) -> int: ...

    @abc.abstractmethod
    def signature(self) -> types.Signature: ...
