"""Seeded arrays of every dtype and layout."""

import numpy as np

INTEGERS = tuple(map(np.dtype, "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()))
FLOATS = (np.dtype("float32"), np.dtype("float64"))
COMPLEX = (np.dtype("complex64"), np.dtype("complex128"))
REAL = (np.dtype(bool), *INTEGERS, *FLOATS)
ALL = (*REAL, *COMPLEX)
#: One of each kind and both widths of float, for when every dtype would take too long to compile.
SOME_REAL = tuple(map(np.dtype, "bool uint8 int32 int64 float32 float64".split()))
SOME = (*SOME_REAL, np.dtype("complex128"))


def sample(shape, dtype=float, seed=0):
    """Small values of both signs, with repeats and zeros among the integers."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "biu":
        return np.asarray(rng.integers(-9 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 10, shape), dtype)
    values = rng.normal(size=shape) * 3
    return np.asarray(values + 1j * rng.normal(size=shape) if dtype.kind == "c" else values, dtype)


def with_nan(array):
    array = array.copy()
    array.flat[1::5] = np.nan
    return array


def unaligned(array):
    twin = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    twin[...] = array
    return twin


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def layouts(array):
    """The same values in C order, in Fortran order, spread out, and with negative strides."""
    spread = np.zeros([2 * extent for extent in array.shape], array.dtype)[(slice(None, None, 2),) * array.ndim]
    spread[...] = array
    return [array, np.asfortranarray(array), spread, np.flip(np.flip(array).copy())]


def arrays(*shapes, dtypes=SOME, empty=True, nan=True):
    """Each dtype in the first shape; then, in the last real dtype, each shape in each layout, empty, and with NaN."""
    main = [dtype for dtype in map(np.dtype, dtypes) if dtype.kind != "c"][-1:] or dtypes[-1:]
    found = [sample(shapes[0], dtype) for dtype in dtypes]
    for shape in shapes:
        array = sample(shape, main[0], seed=1)
        found += layouts(array) if array.ndim else [array]
        found += [array[:0]] if empty and array.ndim else []
        found += [with_nan(array)] if nan and array.dtype.kind in "fc" else []
    return found


def pairs(firsts):
    """Each array with another of its shape and dtype."""
    return [(first, sample(first.shape, first.dtype, seed=2)) for first in firsts]
