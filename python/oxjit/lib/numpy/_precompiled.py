"""Calls to the routines of `oxjit-linalg`, which take stacks of matrices in double precision."""

import numpy as np
from numpy.linalg import LinAlgError

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, constant, refuse, runtime, select, tabulate
from oxjit.lib._arguments import conjugated
from oxjit.lib.numpy._failures import checked
from oxjit.lib.numpy.linalg._cusolver import in_place_of
from oxjit.types._typeof import dtype_kind, promote


def call(routine, failures, *args):
    return checked(runtime(routine, np.int64, *args), failures)


def on_stacks(routine, failures, a, *others):
    return _on_stacks(routine, failures, a, others)


@operation("matrix_routine")
def _on_stacks(routine, failures, a, others):
    return call(routine, failures, int(a.dtype.kind == "c"), a.ndim, a, *others)


@_on_stacks.form(Placement.BESIDE_GPU)
def _by_cusolver(routine, failures, a, others):
    own = constant(in_place_of, routine) if a.ndim == 2 else None
    if own is None:
        return call(routine, failures, int(a.dtype.kind == "c"), a.ndim, a, *others)
    return checked(np.int64(own(a, *others)), failures)


@operation("large_product")
def precompiled_product(a, b):
    """The products of two stacks of one shape and one float or complex dtype."""
    out = allocate((*a.shape[:-1], b.shape[-1]), a.dtype, False)
    on_stacks("oxjit_matrix_product", (), a, b, out, a.itemsize)
    return out


@precompiled_product.form(Placement.BESIDE_GPU)
def _product_on_a_gpu(a, b):
    return a @ b


precompiled_product.differentiated(lambda a, b: a @ b)


def precompiled_vector_product(a, vector):
    """The product of a float matrix that is not empty and a vector of its dtype."""
    out = allocate(len(a), a.dtype, False)
    call("oxjit_vector_product", (), a, vector[:, None], out, a.itemsize)
    return out


def _result_dtype(*dtypes: np.dtype) -> np.dtype:
    return promote(*((dtype if dtype_kind(dtype) in "fc" else np.dtype(float), False) for dtype in dtypes))


def result_dtype(*dtypes):
    """Single precision only if all of these are."""
    return constant(_result_dtype, *dtypes)


def real_dtype(dtype):
    return result_dtype(dtype)(0).real.dtype


def in_double(a, dtype=None):
    """The array as float64, or as complex128 if it or `dtype` is complex."""
    return np.asarray(a, result_dtype(a.dtype if dtype is None else dtype, np.dtype(np.float64)))


def narrowed(result, dtype):
    """A result in double precision, brought to the precision that inputs of this dtype call for."""
    wanted = real_dtype(dtype) if result.dtype.kind == "f" else result_dtype(dtype, np.dtype(np.complex64))
    return result if result.dtype == wanted else result.astype(wanted)


def matrices(value):
    a = np.asarray(value)
    if a.ndim < 2:
        refuse("this function takes an array of at least 2 dimensions", "add an axis with `[:, None]`", value)
    return a


def square_matrices(value):
    a = matrices(value)
    if a.shape[-2] != a.shape[-1]:
        raise LinAlgError(f"Last 2 dimensions of the array must be square, but its shape is {a.shape}")
    return a


def adjoint(a):
    return conjugated(a).mT


def as_promised(a, hermitian):
    """The matrices, of which NumPy reads only the lower triangle if it is told that they are Hermitian."""
    if not hermitian:
        return a
    a = square_matrices(a)

    def element(index):
        stack, (row, column) = index[:-2], index[-2:]
        lower = at(a, (*stack, max(row, column), min(row, column)))
        return a.dtype(select(row == column, lower.real, select(row > column, lower, lower.conjugate())))

    return tabulate(a.shape, element)
