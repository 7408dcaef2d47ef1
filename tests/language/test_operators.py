"""Scalar operators on every dtype. Integers widen to 64 bits, and then follow NumPy."""

import itertools

import numpy as np
import pytest

from oracle import as_in_numpy_2, assert_same
from oxjit import njit
from samples import ALL


def arithmetic(a, b):
    return a + b, a - b, a * b, a / b, +a, abs(a), a == b, a != b, not a


def ordering(a, b):
    return a // b, a % b, divmod(a, b), a < b, a <= b, a > b, a >= b, min(a, b), max(a, b)


def bitwise(a, b):
    return a & b, a | b, a ^ b, a << (b & 7), a >> (b & 7)


def in_place(a, b):
    a += b
    a *= b
    a -= 1
    a /= b
    return a


def values(dtype):
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [1, 7, 100, limits.max // 3] + [-5, limits.min // 2] * (dtype.kind == "i")
    return {"f": [1.0, -2.5, 7.25, 1e10, np.inf, np.nan], "c": [1, 2 - 3j, -0.5j]}[dtype.kind]


def widened(x):
    return {"i": np.int64, "u": np.uint64}.get(x.dtype.kind, x.dtype.type)(x)


@pytest.mark.parametrize("dtype", ALL[1:], ids=str)
def test_operators(dtype):
    groups = [arithmetic] + [ordering] * (dtype.kind != "c") + [bitwise] * (dtype.kind in "iu")
    for function in groups + [in_place] * (dtype.kind != "u"):
        compiled = njit(function)
        for a, b in itertools.product(np.array(values(dtype), dtype), repeat=2):
            with np.errstate(all="ignore"), as_in_numpy_2():
                want = function(widened(a), widened(b))
            assert_same(compiled(a, b), want)


@pytest.mark.parametrize("dtype", ALL[1:], ids=str)
def test_negation_comes_before_widening(dtype):
    negate = njit(lambda a: -a)
    for a in np.array(values(dtype), dtype):
        with np.errstate(all="ignore"):
            assert_same(negate(a), widened(-a))


@pytest.mark.parametrize("function", [arithmetic, ordering, in_place, lambda a, b: -a])
def test_python_numbers_mix(function):
    compiled = njit(function)
    for a, b in itertools.product([3, -7, 2.5, -0.75], [True, 3, -7, 2.5]):
        assert compiled(a, b) == function(a, b)


@pytest.mark.parametrize("function", [lambda a, b: a / b, lambda a, b: a // b, lambda a, b: a % b])
@pytest.mark.parametrize("zero", [0, 0.0, np.uint8(0)], ids=repr)
def test_division_by_zero_raises(function, zero):
    with pytest.raises(ZeroDivisionError):
        njit(function)(1, zero)


def test_divmod_by_zero_follows_the_error_model():
    assert njit(error_model="numpy")(lambda x, y: divmod(x, y))(7, 0) == (0, 0)
    with pytest.raises(ZeroDivisionError):
        njit(lambda x, y: divmod(x, y))(7, 0)
