"""Compares compiled code with the same function run by CPython and NumPy."""

import contextlib
import copy
import warnings

import numpy as np
import pytest

from oxjit import TypingError, njit

IS_NUMPY_1 = np.lib.NumpyVersion(np.__version__) < "2.0.0"


@contextlib.contextmanager
def as_in_numpy_2():
    """Compiled code has NumPy 2's rules of promotion, which 1.26 follows if it is asked."""
    if IS_NUMPY_1:
        np._set_promotion_state("weak")
    try:
        yield
    finally:
        if IS_NUMPY_1:
            np._set_promotion_state("legacy")


def clone(value):
    """A copy that keeps an array's strides, alignment and writability."""
    if not isinstance(value, np.ndarray):
        return tuple(map(clone, value)) if type(value) is tuple else copy.deepcopy(value)
    if value.size == 0:
        return value
    low, high = getattr(np.lib, "array_utils", np).byte_bounds(value)
    memory = np.zeros(high - low + 128, np.uint8)
    start = (low - memory.ctypes.data) % 64 + value.ctypes.data - low
    twin = np.ndarray(value.shape, value.dtype, memory, start, value.strides)
    twin[...] = value
    twin.flags.writeable = value.flags.writeable
    return twin


def assert_same(got, want, rtol=None, dtypes=True):
    """Equal in value, shape and dtype. A scalar comes back as a Python number, so only its kind must match."""
    if IS_NUMPY_1 and type(want) is list and type(got) is tuple:
        want = tuple(want)  # NumPy 2 gives several arrays as a tuple.
    if isinstance(want, (tuple, list)):
        assert isinstance(got, tuple if isinstance(want, tuple) else list) and len(got) == len(want), (got, want)
        for each_got, each_want in zip(got, want, strict=True):
            assert_same(each_got, each_want, rtol, dtypes)
        return
    if not isinstance(want, (np.ndarray, np.generic, int, float, complex)):
        assert got == want
        return
    is_scalar = not isinstance(got, np.ndarray)
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape, (got, want)
    if dtypes and is_scalar:
        assert got.dtype.kind.replace("u", "i") == want.dtype.kind.replace("u", "i"), (got.dtype, want.dtype)
    elif dtypes:
        # Compiled code has no float16, and uses float32 where NumPy would use that.
        assert got.dtype == (np.float32 if want.dtype == np.float16 else want.dtype)
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want)
        return
    rtol = rtol or {2: 2e-3, 4: 2e-5, 8: 1e-12}[want.real.dtype.itemsize]
    # Cancellation leaves errors in proportion to the largest element, but one huge element must not excuse the rest.
    sizes = np.abs(want[np.abs(want) < 1e6])
    np.testing.assert_allclose(got, want, rtol=rtol, atol=rtol * 1e-2 * float(sizes.max(initial=0)))


def assert_same_arguments(ours, theirs, rtol):
    for left, expected in zip(ours, theirs, strict=True):
        if type(left) is tuple:
            assert_same_arguments(left, expected, rtol)
        elif isinstance(left, (np.ndarray, list, set)):
            assert_same(left, expected, rtol)


def agrees(function, *args, compiled=None, rtol=None, dtypes=True, rejected=None, **options):
    """The result, any exception's class and what is left in the arguments must all be as under CPython.

    Where a mistake shows in the types, `rejected` is the code of the compile error that takes the exception's place.
    Gives whether there was a result.
    """
    compiled = compiled or njit(**options)(function)
    ours, theirs = clone(args), clone(args)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"), as_in_numpy_2():
            warnings.simplefilter("ignore")
            want = function(*theirs)
    except Exception as error:
        family = next(cls for cls in type(error).__mro__ if not cls.__name__.startswith("_"))
        expected = pytest.raises(TypingError, match=rf"^error\[{rejected}\]") if rejected else pytest.raises(family)
        with expected:
            compiled(*ours)
        if not rejected:
            assert_same_arguments(ours, theirs, rtol)
        return False
    assert not rejected, "CPython gives a result, so a compile error does not agree with it"
    assert_same(compiled(*ours), want, rtol, dtypes)
    assert_same_arguments(ours, theirs, rtol)
    return True
