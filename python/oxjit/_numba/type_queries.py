"""What overloads ask of types."""

from typing import Any

from oxjit import types
from oxjit._numba.unavailable import unavailable

__all__ = [
    "ArrayCompatible",
    "BaseAnonymousTuple",
    "Buffer",
    "ConstSized",
    "Container",
    "Dummy",
    "Hashable",
    "IterableType",
    "MutableSequence",
    "NumPyRandomGeneratorType",
    "Sequence",
    "Sized",
    "UnionType",
    "is_nonelike",
    "signature",
    "type_can_asarray",
]


def signature(return_type: Any, *args: Any) -> types.Signature:
    return types.Signature(return_type, args)


def is_nonelike(typ: Any) -> bool:
    return typ is None or isinstance(typ, (types.NoneType, types.Omitted))


def type_can_asarray(typ: Any) -> bool:
    return isinstance(typ, (types.Array, types.BaseTuple, types.List, types._Scalar))


def _types_among(name: str, *classes: type) -> Any:
    return unavailable(f"numba.types.{name}", lambda typ: isinstance(typ, classes))


# Overloads choose by these classes of types.
ArrayCompatible = _types_among("ArrayCompatible", types.Array)
Buffer = _types_among("Buffer", types.Array)
BaseAnonymousTuple = _types_among("BaseAnonymousTuple", types.Tuple, types.UniTuple)
Sequence = _types_among("Sequence", types.List, types.UniTuple, types.NamedUniTuple)
MutableSequence = _types_among("MutableSequence", types.List)
Container = _types_among("Container", types.List, types.UniTuple, types.NamedUniTuple, types.Set)
ConstSized = _types_among("ConstSized", types.BaseTuple)
Sized = _types_among("Sized", types.BaseTuple, types.List, types.Set)
Dummy = _types_among("Dummy", types.NoneType, types.DTypeSpec, types.Opaque)
UnionType = _types_among("UnionType", types._Union)
Hashable = _types_among("Hashable", types._Scalar, types.BaseTuple, types.UnicodeType)
IterableType = _types_among(
    "IterableType",
    *(types.Array, types.List, types.UniTuple, types.NamedUniTuple, types.RangeType, types.UnicodeType),
    *(types.DictType, types.Set),
)
NumPyRandomGeneratorType = unavailable(
    "numba.types.NumPyRandomGeneratorType", lambda typ: isinstance(typ, types.Type) and typ == types.npy_rng
)
