"""What rules for derivatives are made of: terms that are zero, but whose derivatives are not.

A rule adds such terms to a routine's answer. It also runs on whatever does not vary, so they must be zero everywhere.
"""

import numpy as np

from oxjit._frontend.primitives import constant, differentiation, held_constant, map_elements, select


def order():
    """How many derivatives are being taken."""
    return constant(len, differentiation())


def held(x):
    return held_constant(lambda x: x, x)


def change(x):
    """Zero, with the derivatives of a number or an array."""
    return map_elements(lambda x, fixed: x.dtype(select(np.isinf(fixed), 0, x - fixed)), x, held(x))


def steep(zero):
    """The same number, with an infinite derivative. It marks a point at which there is none."""
    return complex(np.cbrt(zero.real), np.cbrt(zero.imag)) if zero.dtype.kind == "c" else np.cbrt(zero)
