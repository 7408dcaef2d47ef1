"""Banded systems."""

import numpy as np
import scipy.linalg
from numpy.linalg import LinAlgError

from oxjit.lib._arguments import conjugated
from oxjit.lib._register import implements
from oxjit.lib.scipy._matrices import matrix, right_side, size_for_pivoting, subtract_row, swap_rows


def _eliminate(x, row, factor, source):
    if x.ndim == 1:
        x[row] -= factor * x[source]
    else:
        subtract_row(x[row], factor, x[source])


def _solve_upper(rows, x):
    """`rows[i, k]` is the element k to the right of the diagonal."""
    for row in range(len(x) - 1, -1, -1):
        for k in range(1, min(rows.shape[1], len(x) - row)):
            _eliminate(x, row, rows[row, k], row + k)
        x[row] /= rows[row, 0]
    return x


@implements(scipy.linalg.solve_banded)
def solve_banded(l_and_u, ab, b, overwrite_ab=False, overwrite_b=False, check_finite=True):
    (below, above), bands = l_and_u, matrix(ab, check_finite)
    if below < 0 or above < 0 or below + above + 1 != len(bands):
        raise ValueError(f"{below} lower and {above} upper diagonals do not fit `ab`, whose shape is {bands.shape}")
    n, width = bands.shape[1], below + above + 1
    x = right_side(b, n, bands.dtype, check_finite)
    # Each row starts at its first element that has not been eliminated.
    rows = np.zeros((n, width), x.dtype)
    for row in range(n):
        first = max(row - below, 0)
        for column in range(first, min(row + above + 1, n)):
            rows[row, column - first] = bands[above + row - column, column]
    for k in range(n):
        best, stop = k, min(k + below + 1, n)
        for row in range(k + 1, stop):
            if size_for_pivoting(rows[row, 0]) > size_for_pivoting(rows[best, 0]):
                best = row
        if rows[best, 0] == 0:
            raise LinAlgError("singular matrix")
        if best != k:
            swap_rows(rows, k, best)
            swap_rows(x[:, None] if x.ndim == 1 else x, k, best)
        for row in range(k + 1, stop):
            factor = rows[row, 0] / rows[k, 0]
            for column in range(1, width):
                rows[row, column - 1] = rows[row, column] - factor * rows[k, column]
            rows[row, width - 1] = 0
            _eliminate(x, row, factor, k)
    return _solve_upper(rows, x)


@implements(scipy.linalg.solveh_banded)
def solveh_banded(ab, b, overwrite_ab=False, overwrite_b=False, lower=False, check_finite=True):
    bands = matrix(ab, check_finite)
    width, n = bands.shape
    x = right_side(b, n, bands.dtype, check_finite)
    rows = np.zeros((n, width), x.dtype)
    for row in range(n):
        for k in range(min(width, n - row)):
            rows[row, k] = conjugated(bands[k, row]) if lower else bands[width - 1 - k, row + k]
    for row in range(n):
        if not rows[row, 0].real > 0:
            raise LinAlgError(f"{row + 1}th leading minor not positive definite")
        for k in range(1, min(width, n - row)):
            factor = conjugated(rows[row, k]) / rows[row, 0].real
            subtract_row(rows[row + k, : width - k], factor, rows[row, k:])
            _eliminate(x, row + k, factor, row)
    return _solve_upper(rows, x)
