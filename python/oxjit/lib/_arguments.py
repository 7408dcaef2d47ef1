"""The arguments that many NumPy functions share: dtypes, shapes, array-likes, orders and `out`."""

from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.overrides import defines
from oxjit._frontend.primitives import constant, permuted, refuse, tabulate
from oxjit.errors import TypingError
from oxjit.types._typeof import dtype_kind, dtype_name, promote

SCALARS = (types.Number, types.Boolean)
NUMERIC = (types.Array, *SCALARS)
_SUPPORTED = frozenset("?bhilqBHILQefdFD")


def _dtype(spec: object) -> np.dtype:
    try:
        dtype = None if isinstance(spec, types.Type) else np.dtype(spec)  # type: ignore[call-overload]
    except TypeError:
        dtype = None
    if dtype is None or not dtype_name(dtype):
        raise _not_a_dtype(spec)
    return dtype


def _not_a_dtype(spec: object) -> TypingError:
    from oxjit.errors._suggestions import did_you_mean

    if _kind(spec) in ("scalar", "array"):
        help = "a shape or several values go in one tuple or list, as in `np.zeros((n, m))` or `np.array([1, 2])`"
        given = "a number" if _kind(spec) == "scalar" else "an array"
        return TypingError(f"{given} is given where the dtype belongs", code="bad-dtype", help=help)
    near = isinstance(spec, str) and did_you_mean(spec, [np.dtype(char).name for char in sorted(_SUPPORTED)])
    help = near or "use a bool, integer, float or complex type: `np.float64`"
    return TypingError(f"{spec} is not a dtype that compiled code supports", code="bad-dtype", help=help)


def _kind(value: object) -> str:
    """What a constant or a type is: "array", "scalar", "tuple", "list" or "other".

    A named tuple with its own `__iter__` is not a "tuple", since going through it does not give its fields.
    """
    if isinstance(value, types.Array):
        return "array"
    if isinstance(value, (*SCALARS, int, float, complex, np.number, np.bool_)):
        return "scalar"
    if isinstance(value, (tuple, types.BaseTuple)):
        cls = getattr(value, "instance_class", None) or type(value)
        return "other" if issubclass(cls, tuple) and defines(cls, "__iter__") else "tuple"
    return "list" if isinstance(value, types.List) else "other"


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else not isinstance(value, types.Type)


def _layout(array: types.Array) -> str:
    return array.layout


def _is_writable(array: types.Array) -> bool:
    return array.mutable


def _inexact(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float32)


def _promoted(*operands: Any) -> np.dtype:
    def described(operand: Any) -> tuple[np.dtype, bool]:
        if isinstance(operand, types.Array):
            return np.dtype(operand.dtype.name), False
        if isinstance(operand, SCALARS):
            return np.dtype(operand.name), operand._weak
        if isinstance(operand, np.generic):
            return operand.dtype, False
        is_number = isinstance(operand, (int, float, complex))
        return np.dtype(type(operand)) if is_number else _dtype(operand), is_number

    return promote(*map(described, operands))


def promoted(*operands):
    """NumPy's own `result_type`. Unlike in `common_dtype`, a Python int does not widen a narrow integer type."""
    return constant(_promoted, *operands)


def as_dtype(spec, default=None):
    """A dtype, a scalar class, a builtin such as `int`, or a name."""
    return constant(_dtype, default if spec is None else spec)


def kind_of(value):
    return constant(_kind, value)


def always_array(result):
    """For a function that gives a 0-d array, and not a scalar, where it is given scalars. It fuses into its readers."""
    return result if kind_of(result) == "array" else tabulate((), lambda _: result)


def is_constant(value):
    return constant(_is_constant, value)


def layout_of(array):
    """ "C", "F", or "A" if the strides could be anything."""
    return constant(_layout, array)


def is_writable(array):
    return constant(_is_writable, array)


def inexact(x):
    """A scalar as the smallest float or complex type that holds it, which is what NumPy's math functions take."""
    return x if x.dtype.kind in "fc" else constant(_inexact, x.dtype)(x)


def conjugated(x):
    """Unlike `np.conjugate`, this leaves a real scalar or array as it is."""
    return np.conjugate(x) if x.dtype.kind == "c" else x


def as_shape(shape):
    """A tuple of integers."""
    if kind_of(shape) == "scalar":
        return (shape,)
    if kind_of(shape) not in ("tuple", "list"):
        refuse("a shape must be an integer or a tuple of them", "write it as `(rows, columns)`", shape)
    return tuple(shape)


def as_operand(value):
    """An array or a scalar as it is, and anything else as an array."""
    return value if kind_of(value) in ("array", "scalar") else np.asarray(value)


def as_vector(value):
    """The elements in C order, for reading. A vector is not copied, whatever its stride."""
    array = np.asarray(value)
    return array if array.ndim == 1 else np.ravel(array)


def in_memory_order(array):
    """The array or its transpose, whichever is faster to go through, for work that does not care which."""
    return array.T if layout_of(array) == "F" else array


def axes_last(array, axes):
    """The view with these constant axes moved to the end."""
    return permuted(array, constant(_order_ending_with, array.ndim, axes))


def _order_ending_with(ndim: int, axes: tuple[int, ...]) -> tuple[int, ...]:
    return (*(axis for axis in range(ndim) if axis not in axes), *axes)


def takes_all(where):
    """Whether a `where=` is the default."""
    return is_constant(where) and kind_of(where) == "scalar" and bool(where)


def checked_out(out, dtype):
    """The array that an `out=` names, which must be able to hold this dtype."""
    if kind_of(out) == "tuple":
        return checked_out(out[0], dtype)
    if kind_of(out) != "array":
        refuse("`out` must be an array", "leave it out to get a new array", out)
    if not constant(_can_store, dtype, out.dtype):
        refuse(f"a {dtype} result needs an `out` that can hold it", "give `out` that dtype", out)
    return out


def deliver(result, out):
    """The result, stored in `out` if there is one."""
    if out is None:
        return result
    target = checked_out(out, result.dtype)
    target[...] = result
    return target


def _can_store(result: np.dtype, out: np.dtype) -> bool:
    return "biufc".index(dtype_kind(result).replace("u", "i")) <= "biufc".index(dtype_kind(out).replace("u", "i"))


def at_least_single(dtype):
    """Float32 for a 16-bit float, which long sums and the precompiled routines cannot work in."""
    return np.dtype(np.float32) if dtype.kind == "f" and dtype.itemsize == 2 else dtype
