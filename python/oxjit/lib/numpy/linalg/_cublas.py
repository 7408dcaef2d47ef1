"""The product of large matrices by cuBLAS."""

import numpy as np

from oxjit.lib._shapes import product
from oxjit.lib.numpy import _nvidia

#: With fewer multiplications, our own kernel has finished before the library has been called.
_WORTH_A_CALL = 1 << 24


def _readable(a):
    """The matrices, whether they lie by columns, and the elements to the next row or column and to the next matrix."""
    (rows, columns), (down, across), size = a.shape[-2:], a.strides[-2:], a.itemsize
    by_rows = across == size and down >= columns * size and down % size == 0
    by_columns = down == size and across >= rows * size and across % size == 0
    apart = a.strides[-3] if a.ndim == 3 else 0
    if a.ndim > 3 or apart < 0 or apart % size or not (by_rows or by_columns) or max(down, across) >= size << 31:
        return a.copy(), False, columns, rows * columns
    return a, not by_rows, (down if by_rows else across) // size, apart // size


def library_product(a, b, out):
    """Whether the product was large, cuBLAS is installed, and so the new array `out` now gets it."""
    (m, k), n, count = a.shape[-2:], b.shape[-1], product(out.shape[:-2])
    if out.size * k < _WORTH_A_CALL or max(m, n, k, count) >= 1 << 31:
        return False
    left, right = _readable(np.asarray(a, out.dtype)), _readable(np.asarray(b, out.dtype))
    letter = "SD"[out.itemsize // 8] if out.dtype.kind == "f" else "CZ"[out.itemsize // 16]
    # It works by columns, and so is asked for the transpose: that of `b` times that of `a`.
    operands = right[0], *right[2:], left[0], *left[2:], out, n, m * n
    return _nvidia.queued(_nvidia.multiply, letter, right[1], left[1], n, m, k, *operands, count) != 0
