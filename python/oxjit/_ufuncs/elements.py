"""The elements of a ufunc's operands, and their types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oxjit import types as ox

#: Classes whose instances are data, and never take a call over through `__array_ufunc__`.
PLAIN = frozenset({np.ndarray, bool, int, float, complex, *(np.dtype(char).type for char in "?bhilqBHILQfdFD")})
PYTHON_NUMBERS = (bool, int, float, complex)


def element_of(typ: ox.Type) -> Any:
    return typ.dtype if isinstance(typ, ox.Array) else typ


def is_wrapped(typ: ox.Type | None) -> bool:
    """Whether it is a record or a time, or an array of them."""
    return (
        typ is not None and isinstance(element_of(typ), ox._Indexable) and not isinstance(element_of(typ), ox._Scalar)
    )


def has_wrapped(signature: ox.Signature) -> bool:
    return any(map(is_wrapped, (*signature.args, signature.return_type)))


def converts_safely(source: Any, target: Any) -> bool:
    """For elements of which one is a record or a time. A time may be given a finer unit."""
    given, wanted = source.__numpy_dtype__, target.__numpy_dtype__
    return bool(given == wanted or (given.kind == wanted.kind != "V" and np.can_cast(given, wanted)))


def with_functions(signature: ox.Signature, given: Sequence[ox.Type]) -> ox.Signature:
    """A declared signature, with the functions that a call passes."""
    pairs = zip(signature.args, [*given, *signature.args[len(given) :]], strict=True)
    return ox.Signature(signature.return_type, [mine if isinstance(mine, ox.Callable) else its for its, mine in pairs])
