"""Bodies for square matrices that can be differentiated, though the routines cannot.

Each takes the routine's answer as a constant, and corrects it by Newton steps with a constant inverse. A step changes
no value beyond rounding, and makes one more order of derivative exact. So there is one for each derivative being taken.
"""

import numpy as np

from oxjit._frontend.primitives import at, held_constant, select, tabulate
from oxjit.lib._arguments import conjugated
from oxjit.lib._changes import change, order


def _steps():
    return range(order())


def fixed_inverse(a):
    return held_constant(lambda a: np.linalg.inv(a), a)


def _times(a, x, is_vector):
    return (a @ x[..., None])[..., 0] if is_vector and a.ndim > 2 else a @ x


def solution(a, right):
    fixed = held_constant(lambda a, b: np.linalg.solve(a, b), a, right)
    inverse, is_vector = fixed_inverse(a), right.ndim == 1
    moved, pushed = change(a), change(right)
    x = fixed + _times(inverse, pushed - _times(moved, fixed, is_vector), is_vector)
    for _ in _steps()[1:]:
        x = fixed + _times(inverse, pushed - _times(moved, x, is_vector), is_vector)
    return x


def inverse(a):
    fixed = fixed_inverse(a)
    relative = fixed @ change(a)
    x = fixed - relative @ fixed
    for _ in _steps()[1:]:
        x = fixed - relative @ x
    return x


def _trace_of_product(a, b):
    return (a * b.mT).sum(axis=(-2, -1))


def change_of_log_determinant(a, fixed):
    """By the series for the trace of `log(1 + E)`. `fixed` is the inverse, as a constant."""
    moved = change(a)
    total = _trace_of_product(fixed, moved)
    if order() > 1:
        power = fixed.copy()
        for step in _steps()[1:]:
            power = -(power @ moved @ fixed)
            total = total + _trace_of_product(power, moved) / (step + 1)
    return total


def _lower_half(a):
    def element(index):
        return a.dtype(select(index[-2] < index[-1], 0, at(a, index) * select(index[-2] == index[-1], 0.5, 1.0)))

    return tabulate(a.shape, element)


def cholesky_of_near_identity(relative):
    """The `M` for which `1 + M` is the lower factor of `1 + relative`, so that `M + M* + M M*` is `relative`."""
    m = _lower_half(relative)
    for _ in _steps()[1:]:
        m = _lower_half(relative - m @ conjugated(m).mT)
    return m


def lower_factor(a):
    """The change in `a`, seen through the inverse of the factor, is a change in the identity."""
    fixed = held_constant(lambda a: np.linalg.cholesky(a), a)
    inverse, lower = fixed_inverse(fixed), _lower_half(change(a))
    relative = inverse @ (lower + conjugated(lower).mT) @ conjugated(inverse).mT
    return fixed + fixed @ cholesky_of_near_identity(relative)
