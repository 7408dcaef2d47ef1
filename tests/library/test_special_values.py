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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [0.5, 1.5, 2.5, -0.5, -1.5])
def test_powers_that_become_roots_agree_with_pow(exponent, dtype):
    limits = np.finfo(dtype)
    sizes = np.geomspace(np.longdouble(limits.smallest_subnormal), np.longdouble(limits.max) / 2, 2000)
    x = np.array([0.0, -0.0, -1.0, np.inf, -np.inf, np.nan, *sizes], dtype)
    with np.errstate(all="ignore"):
        got, want = njit(lambda x: x**exponent)(x), np.power(x, np.full(x.shape, exponent, np.longdouble)).astype(dtype)
    np.testing.assert_allclose(got, want, rtol=2 * limits.eps, atol=2 * limits.smallest_subnormal)
    assert not np.signbit(got[:2]).any()
