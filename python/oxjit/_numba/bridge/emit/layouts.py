"""Where the parts of LLVM's types lie in memory, and the dtypes of its scalars."""

import itertools
from typing import Any

from llvmlite import ir

BIT, BYTE, INT32, WORD = map(ir.IntType, (1, 8, 32, 64))
OPAQUE = BYTE.as_pointer()
_FLOATS = {ir.HalfType: "float16", ir.FloatType: "float32", ir.DoubleType: "float64"}


class Untranslatable(Exception):
    """The code uses something that has no form in a body."""


def is_pointer(typ: ir.Type) -> bool:
    return isinstance(typ, ir.PointerType)


def is_aggregate(typ: ir.Type) -> bool:
    return isinstance(typ, ir.Aggregate)


def dtype_of(typ: ir.Type) -> str:
    if isinstance(typ, ir.IntType) and typ.width in (1, 8, 16, 32, 64):
        return "bool_" if typ.width == 1 else f"int{typ.width}"
    if type(typ) not in _FLOATS:
        raise Untranslatable(f"the type {typ}")
    return _FLOATS[type(typ)]


def members_of(typ: Any) -> list[ir.Type]:
    return [typ.element] * typ.count if isinstance(typ, ir.ArrayType) else list(typ.elements)


def alignment(typ: Any) -> int:
    if is_aggregate(typ):
        return 1 if getattr(typ, "packed", False) else max(map(alignment, members_of(typ)), default=1)
    return size(typ)


def offsets(typ: Any) -> list[int]:
    """Those of the members, and then the size."""
    found, end, is_packed = [], 0, getattr(typ, "packed", False)
    for member in members_of(typ):
        found.append(end + (0 if is_packed else -end % alignment(member)))
        end = found[-1] + size(member)
    return [*found, end + -end % alignment(typ)]


def size(typ: Any) -> int:
    if isinstance(typ, (ir.ArrayType, ir.VectorType)):
        return int(typ.count * size(typ.element))
    if is_aggregate(typ):
        return offsets(typ)[-1]
    if isinstance(typ, ir.IntType):
        return next(2**power for power in itertools.count() if 8 * 2**power >= typ.width)
    return 8 if is_pointer(typ) else int(dtype_of(typ).removeprefix("float")) // 8
