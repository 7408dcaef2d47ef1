"""What overloads ask of types."""

from typing import Any

from oxjit import types

__all__ = ["is_nonelike", "signature", "type_can_asarray"]


def signature(return_type: Any, *args: Any, recvr: Any = None) -> types.Signature:
    return types.Signature(return_type, args, recvr)


def is_nonelike(typ: Any) -> bool:
    return typ is None or isinstance(typ, (types.NoneType, types.Omitted))


def type_can_asarray(typ: Any) -> bool:
    return isinstance(typ, (types.Array, types.BaseTuple, types.List, types._Scalar))
