"""The complex functions over the whole plane. Each part must be accurate by itself, and zeros must have their signs."""

import numpy as np
import pytest
from rows_complex import PLANE

from oxjit import njit


@pytest.mark.parametrize("name", "sqrt exp log sinh cosh tanh arcsin arccos arcsinh arccosh arctanh".split())
def test_complex_function_agrees_with_numpy(name):
    function = getattr(np, name)
    with np.errstate(all="ignore"):
        got, want = njit(lambda z: function(z))(PLANE), function(PLANE)
        for ours, theirs in ((got.real, want.real), (got.imag, want.imag)):
            # C leaves some signs open where a part is infinite or NaN.
            is_signed = np.isfinite(PLANE) & ~np.isnan(theirs)
            fits = np.isclose(abs(ours), abs(theirs), rtol=1e-13, atol=1e-300, equal_nan=True)
            fits &= ~is_signed | (np.signbit(ours) == np.signbit(theirs))
            assert [(z, a, b) for z, a, b in zip(PLANE[~fits], got[~fits], want[~fits], strict=True)] == []
