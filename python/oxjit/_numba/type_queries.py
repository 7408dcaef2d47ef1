"""What overloads ask of types."""

from typing import Any

import numpy as np

from oxjit import _hooks, types

__all__ = ["get_ufuncs", "is_nonelike", "signature", "type_can_asarray"]


def signature(return_type: Any, *args: Any, recvr: Any = None) -> types.Signature:
    return types.Signature(return_type, args, recvr)


def is_nonelike(typ: Any) -> bool:
    return typ is None or isinstance(typ, (types.NoneType, types.Omitted))


def type_can_asarray(typ: Any) -> bool:
    return isinstance(typ, (types.Array, types.BaseTuple, types.List, types._Scalar))


def get_ufuncs() -> list[np.ufunc]:
    """Those of NumPy's that compile."""
    keys = set(_hooks.library_keys())
    return [each for name, each in vars(np).items() if isinstance(each, np.ufunc) and f"numpy.{name}" in keys]
