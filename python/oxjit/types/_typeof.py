"""Types from values, from dtypes, and from the compiler's codes."""

import functools
import sys
from typing import Any

import numpy as np

from oxjit import _native
from oxjit.errors import NumbaNotImplementedError
from oxjit.types import _core as core

TypeCode = core._TypeCode
_NEEDS_INTERPRETER = True

_WEAK = {name: type(scalar)(name, True) for name, scalar in core._SCALARS.items()}
_LITERALS = {"b": core.BooleanLiteral, "i": core.IntegerLiteral, "u": core.IntegerLiteral, "f": core.FloatLiteral}
_arrays: dict[TypeCode, core.Array] = {}


def typeof(val: object) -> core.Type:
    """The type that a value has when it is passed to compiled code."""
    return decode(_native.type_code(val._phantom if isinstance(val, _native.DeviceArray) else val))


def from_dtype(dtype: Any) -> core.Type:
    """The scalar type of a NumPy dtype."""
    dtype = np.dtype(dtype)
    name = dtype_name(dtype)
    if name is None:
        from oxjit.types._library import element_type

        if element := element_type(dtype):
            return element
        message, help = (
            f"compiled code does not support the dtype {dtype}",
            "use a dtype of numbers, times, strings or records",
        )
        raise NumbaNotImplementedError(message, code="unsupported-dtype", help=help)
    return core._SCALARS[name]


def as_dtype(nbtype: core.Type) -> np.dtype[Any]:
    """The NumPy dtype of a scalar type, or the dtype that a dtype's type stands for."""
    scalar = nbtype.dtype if isinstance(nbtype, core.DTypeSpec) else nbtype
    if not isinstance(scalar, core._Indexable):
        raise NumbaNotImplementedError(f"{nbtype} has no NumPy dtype", code="unsupported-dtype")
    dtype: np.dtype[Any] = scalar.__numpy_dtype__
    return dtype


_NAMES = {np.dtype(name): name for name in core._SCALARS if name != "bfloat16"}


def dtype_name(dtype: np.dtype[Any]) -> str | None:
    """The name of a dtype that compiled code supports."""
    return _NAMES.get(dtype) or ("bfloat16" if dtype.num > 255 and dtype.name == "bfloat16" else None)


def dtype_kind(dtype: np.dtype[Any]) -> str:
    """`dtype.kind`, but for bfloat16, which NumPy takes for opaque bytes."""
    return "f" if dtype_name(dtype) == "bfloat16" else dtype.kind


def float_info(dtype: np.dtype[Any]) -> "np.finfo[Any]":
    """`np.finfo`, for bfloat16 too. The package that defines that dtype knows its limits."""
    info: np.finfo[Any] = (sys.modules[dtype.type.__module__] if dtype_kind(dtype) != dtype.kind else np).finfo(dtype)
    return info


def is_described(dtype: np.dtype[Any]) -> bool:
    """Whether it is a dtype of records, times or strings that compiled code supports."""
    return bool(dtype.itemsize and not dtype.hasobject and (dtype.names or (dtype.kind in "mMUS" and dtype.isnative)))


#: What a subclass may define for its own bookkeeping, without changing what an expression computes.
_BOOKKEEPING = frozenset(
    f"__{name}__"
    for name in """array_finalize array_priority array_wrap class_getitem copy deepcopy delattr dir doc format
    getattribute getstate hash init init_subclass module new reduce reduce_ex repr setattr setstate sizeof
    str""".split()
)


@functools.lru_cache(maxsize=64)
def _overrides(cls: Any) -> bool:
    own = [base for base in cls.__mro__ if base not in (np.ndarray, np.memmap, np.recarray, object)]
    defined = (name for base in own for name, member in vars(base).items() if member is not None)
    return any(name in vars(np.ndarray) and name not in _BOOKKEEPING for name in defined)


def is_plain(value: Any) -> bool:
    """False for an array whose class has changed operators or methods, which compiled code would not follow."""
    cls: Any = type(value)
    return not (isinstance(value, np.ndarray) and _overrides(cls))


def promote(*operands: tuple[np.dtype[Any], bool]) -> np.dtype[Any]:
    """The common dtype by NumPy 2's rules, whichever NumPy is installed. Each operand says whether it is weak."""
    if any(dtype.name == "bfloat16" for dtype, _ in operands):
        # It promotes as float16 does, but the two together need float32.
        others = promote(*((np.dtype("e"), False) if each[0].name == "bfloat16" else each for each in operands))
        has_both = any(dtype == np.float16 for dtype, _ in operands)
        return others if others != np.float16 else np.dtype("float32" if has_both else "bfloat16")
    if all(is_weak for _, is_weak in operands):
        common = np.result_type(*(dtype for dtype, _ in operands))
        are_ints = all(dtype.kind in "biu" for dtype, _ in operands)
        return np.dtype(np.int64) if are_ints and common.kind == "f" else common
    result = np.result_type(*(dtype for dtype, is_weak in operands if not is_weak))
    for dtype, is_weak in operands:
        if is_weak and "bifc".index(dtype.kind.replace("u", "i")) > "bifc".index(result.kind.replace("u", "i")):
            result = np.promote_types(result, np.complex64 if result.kind == "f" else dtype)
    return result


def decode(code: TypeCode) -> core.Type:
    match code:
        case ("scalar", name, weak):
            return (_WEAK if weak else core._SCALARS)[name]
        case ("array", name, ndim, layout, writable):
            if code not in _arrays:
                _arrays[code] = core.Array(core._SCALARS[name], ndim, layout, not writable)
            return _arrays[code]
        case ("literal", name, weak, value):
            return _LITERALS["f" if "float" in name else name[0]](value, name, weak)
        case ("none",):
            return core.none
        case ("ellipsis",):
            return core.ellipsis
        case ("str", text):
            return core.StringLiteral(text)
        case ("dtype", name):
            return core.NumberClass(core._SCALARS[name])
        case ("object", value):
            if isinstance(value, np.dtype) and is_described(value):
                return core.DType(from_dtype(value))
            if isinstance(value, _native.Dispatcher):
                return core.Dispatcher(value)
            if isinstance(value, core.Type):
                return core.TypeRef(value)
            return core.Function(value) if callable(value) else core.Opaque(value)
        case ("tuple" | "list_literal", members):
            return core.BaseTuple.from_types(map(decode, members))
        case ("named", members, cls):
            return core.BaseTuple.from_types(map(decode, members), cls)
        case ("slice", members):
            return core.SliceType("slice", tuple(map(decode, members)))
        case ("range" | "prange" as name, members):
            return core.RangeType(name, tuple(map(decode, members)))
        case ("union", (one, ("none",)) | (("none",), one)):
            optional = core.Optional(decode(one))
            optional._code = code
            return optional
        case ("union", members):
            return core._Union(tuple(map(decode, members)))
        case ("list", item):
            return core.List(decode(item))
        case ("struct", members, cls):
            made: core.Type = cls._type(tuple(map(decode, members)))
            return made
        case ("instance", members, *_):
            return core._Instance(code, tuple(map(decode, members)))
        case ("graph", members):
            graph = core._Group("graph", tuple(map(decode, members)))
            graph.name = graph._members[0].name
            return graph
        case ("unicode",):
            return core.unicode_type
        case ("unbound",):
            return core.undefined
        case _:
            return core._Inner(code[0])


def value_or_type(code: TypeCode) -> Any:
    """A constant as itself, and anything else as its type."""
    return _constant(code) if is_constant(code) else decode(code)


def is_constant(code: TypeCode) -> bool:
    if code[0] in ("tuple", "list_literal", "named"):
        return all(map(is_constant, code[1]))
    return code[0] in ("literal", "none", "ellipsis", "str", "dtype", "object")


def _constant(code: TypeCode) -> Any:
    match code:
        case ("literal", name, weak, value):
            return value if weak else np.dtype(name).type(value)
        case ("dtype", name):
            return np.dtype(name)
        case ("str" | "object", value):
            return value
        case ("tuple" | "list_literal", members):
            return tuple(map(_constant, members))
        case ("named", members, cls):
            return tuple.__new__(cls, map(_constant, members))
        case _:
            return ... if code == ("ellipsis",) else None
