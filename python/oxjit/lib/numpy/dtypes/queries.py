"""Questions about types, which are all answered while compiling."""

import numpy as np

from oxjit import types
from oxjit._frontend.primitives import constant
from oxjit.errors import TypingError
from oxjit.lib._arguments import as_dtype, kind_of, promoted
from oxjit.lib._register import implements
from oxjit.types._typeof import float_info


def _dtype_of(value):
    return value.dtype if kind_of(value) in ("array", "scalar") else as_dtype(value)


def _limits(family: type, dtype: np.dtype) -> object:
    try:
        return float_info(dtype) if family is np.finfo else family(dtype)
    except ValueError:
        help = "use `np.iinfo` for integers and `np.finfo` for floats"
        raise TypingError(f"`np.{family.__name__}` cannot take {dtype}", code="bad-dtype", help=help) from None


@implements(np.iinfo)
def iinfo(int_type):
    return constant(_limits, np.iinfo, _dtype_of(int_type))


@implements(np.finfo)
def finfo(dtype):
    return constant(_limits, np.finfo, _dtype_of(dtype))


@implements(np.dtype)
def dtype(spec):
    return as_dtype(spec)


@implements(np.result_type)
def result_type(*arrays_and_dtypes):
    return promoted(*arrays_and_dtypes)


@implements(np.promote_types)
def promote_types(type1, type2):
    return promoted(as_dtype(type1), as_dtype(type2))


def _ask_numpy(name: str, *args: object) -> bool:
    try:
        return bool(getattr(np, name)(*args))
    except (TypeError, ValueError) as error:
        help = "pass dtypes, such as `a.dtype`"
        raise TypingError(f"`np.{name}` cannot take these arguments: {error}", code="bad-dtype", help=help) from None


@implements(np.issubdtype)
def issubdtype(arg1, arg2):
    return constant(_ask_numpy, "issubdtype", arg1, arg2)


@implements(np.can_cast)
def can_cast(from_, to, casting="safe"):
    return constant(_ask_numpy, "can_cast", _dtype_of(from_), as_dtype(to), casting)


def _is_scalar(value: object) -> bool:
    return isinstance(value, (types._Indexable, types.UnicodeType)) or np.isscalar(value)


@implements(np.isscalar)
def isscalar(element):
    return constant(_is_scalar, element)
