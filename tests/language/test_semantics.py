"""Every row and rule of docs/reference/semantics.md."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from oracle import agrees, assert_same
from oxjit import NumbaWarning, njit, prange, vectorize

INF, NAN = math.inf, math.nan
BYTES = np.array([200, 100], np.uint8)
LARGE = np.array([2**63 + 1], np.uint64)
TENTHS = np.full(3, 0.1, np.float32)
TENTH = float(TENTHS[0])


def total_from_int(a):
    s = 0
    for i in range(a.size):
        s += a[i]
    return s


def total_from_float(a):
    s = 0.0
    for i in range(a.size):
        s += a[i]
    return s


def fnv_hash(data):
    h = 0x4BF29CE484222325
    for byte in data:
        h = (h ^ int(byte)) * 0x100000001B3
    return h


def wrapped(exact):
    return (exact + 2**63) % 2**64 - 2**63


def stored_in_a_byte(value):
    out = np.zeros(1, np.uint8)
    out[0] = value
    return out[0]


def int_or_float(flag):
    if flag:
        x = 1
    else:
        x = 2.5
    return x


def iterations(limit):
    count = 0
    for _ in range(limit):
        count += 1
    return count


FOLLOWS_NUMBA = {
    "a sum of bytes widens": (total_from_int, (BYTES,), 300),
    "a shifted byte widens": (lambda a: a[0] << 8, (BYTES,), 51200),
    "a product of int32 widens": (lambda a: a[0] * a[0], (np.array([2**20], np.int32),), 2**40),
    "unsigned minus unsigned is uint64": (lambda a: a[1] - a[0], (BYTES,), 2**64 - 100),
    "uint64 with a Python int is int64": (lambda a: a.sum() - 355, (BYTES,), -55),
    "uint64 with int64 is int64": (lambda u, i: u - i, (np.uint64(1), np.int64(3)), -2),
    "ints wrap at 64 bits": (lambda x: x * 2, (2**62,), -(2**63)),
    "a hash wraps": (fnv_hash, (BYTES,), wrapped(fnv_hash(BYTES))),
    "an integer array with a Python int": (lambda a: a + 100, (BYTES,), np.array([300, 200])),
    "float32 with a Python float": (total_from_float, (TENTHS,), TENTH + TENTH + TENTH),
    "math keeps float32": (lambda x: math.sqrt(x), (np.float32(2),), float(np.sqrt(np.float32(2)))),
    "scalars come back as Python's": (
        lambda a: (a[0], a[0] / 8, a[0] > 0, a[0] * 1j),
        (BYTES,),
        (200, 25.0, True, 200j),
    ),
    "sqrt out of its domain": (lambda x: math.sqrt(x), (-1,), NAN),
    "log at its pole": (lambda x: math.log(x), (0,), -INF),
    "exp past its range": (lambda x: math.exp(x), (1000,), INF),
    "a root of a negative": (lambda x: x ** (1 / 3), (-8.0,), NAN),
    "zero to a negative power": (lambda x, y: x**y, (0.0, -1.0), INF),
    "a store wraps": (stored_in_a_byte, (300,), 44),
    "a cast wraps": (lambda x: (np.uint8(x), np.uint8(300)), (300,), (44, 44)),
    "int or float is float64": (int_or_float, (True,), 1.0),
    "range truncates a float": (iterations, (2.5,), 2),
    "inverting a bool": (lambda x: ~x, (True,), False),
    "adding bools": (lambda x: x + x, (np.True_,), 2),
    "round scales": (lambda x: round(x, 2), (2.675,), 2.68),
}


@pytest.mark.parametrize("row", FOLLOWS_NUMBA)
def test_follows_numba(row):
    function, args, want = FOLLOWS_NUMBA[row]
    # The text shows the type, the dtype and every digit, and is equal for NaN.
    assert repr(njit(function)(*args)) == repr(want)


DIVISIONS = [lambda x, y: x / y, lambda x, y: x // y, lambda x, y: x % y]


@pytest.mark.parametrize("divide", DIVISIONS, ids=["/", "//", "%"])
@pytest.mark.parametrize("kind", [np.int64, np.float64])
def test_scalar_division_by_zero(divide, kind):
    with pytest.raises(ZeroDivisionError):
        njit(divide)(kind(1), kind(0))
    xs, zeros = np.array([1, 0, -1], kind), np.zeros(3, kind)
    with np.errstate(all="ignore"):
        want = divide(xs, zeros)
        assert_same(vectorize(divide)(xs, zeros), want)
    quiet = njit(error_model="numpy")(divide)
    assert_same(np.array([quiet(x, kind(0)) for x in xs]), want)


def test_division_by_zero_in_a_prange_body():
    @njit(parallel=True)
    def divide(xs, zero):
        out = np.empty((len(xs), 2))
        for i in prange(len(xs)):
            out[i, 0] = xs[i] / zero
            out[i, 1] = xs[i] // zero
        return out

    assert_same(divide(np.array([1.0, 0.0, -1.0]), 0), np.array([[INF, INF], [NAN, NAN], [-INF, -INF]]))
    with pytest.raises(ZeroDivisionError):
        divide(np.array([1, 0, -1]), 0)


def remainder(x, y):
    return x % y


@pytest.mark.parametrize("divide", [remainder, lambda x, y: divmod(x, y)[0]])
def test_a_plain_helper_divides_as_its_prange_body_does(divide):
    def total(xs, y):
        s = 0.0
        for i in prange(len(xs)):
            s += divide(xs[i], y)
        return s

    assert math.isnan(njit(parallel=True)(total)(np.zeros(3), 0.0))
    assert njit(parallel=True, error_model="numpy")(total)(np.ones(3, int), 0) == 0
    with pytest.raises(ZeroDivisionError):
        njit(parallel=True)(total)(np.ones(3, int), 0)


def test_an_unassigned_item_of_the_returned_tuple_is_none():
    def summary(a, wanted):
        if wanted:
            extra = a.max()
        for x in a:
            if x > 250:
                return x, last  # noqa: F821
            last = x  # noqa: F841
        return a.min(), extra, wanted

    def read(wanted):
        if wanted:
            extra = 1
        return 0, extra + 1

    compiled = njit(summary)
    assert (compiled(BYTES, True), compiled(BYTES, False)) == ((100, 200, True), (100, None, False))
    assert compiled(BYTES + 55, False) == (255, None)
    with pytest.raises(UnboundLocalError):
        njit(read)(False)


def test_a_callee_that_is_always_inlined_takes_its_callers_types():
    inlined, called = (njit("int64(int64)", inline=inline)(lambda x: x * 2) for inline in ("always", "never"))
    assert njit(lambda x: (inlined(x), called(x)))(1.25) == (2.5, 2)
    assert inlined(3) == 6


@pytest.mark.parametrize("value", [NAN, INF, -INF, 1e20, -1e20])
def test_an_int_out_of_range_is_the_same_folded_scalar_and_in_lanes(value):
    @njit
    def convert(values):
        out = np.empty(values.size, np.int64)
        for i in range(values.size):
            out[i] = int(values[i])
        return out, int(value)

    converted, folded = convert(np.full(131, value))
    assert set(converted) == {folded}


SCALE = 2


def test_globals_and_captured_variables_are_read_once(monkeypatch, recwarn):
    offset = 1
    scaled = njit(lambda x: x * SCALE + offset)
    assert scaled(10) == 21
    monkeypatch.setitem(globals(), "SCALE", 3)
    offset = 5
    assert [scaled(10), scaled(10)] == [21, 21]
    assert sorted(str(each.message).split("`")[1] for each in recwarn) == ["SCALE", "offset"]
    assert {each.category for each in recwarn} == {NumbaWarning}


@pytest.mark.parametrize("module", [np.random, random])
def test_random_numbers_have_a_state_of_their_own(module):
    seed, draw = njit(lambda value: module.seed(value)), njit(lambda: module.random())
    module.seed(1)
    stream = [module.random(), module.random()]
    seed(1)
    module.seed(2)
    assert draw() == stream[0]
    module.seed(1)
    seed(3)
    draw()
    assert module.random() == stream[0]


def maybe_assigned(flag):
    if flag:
        x = 1.5
    return x


def assigned_in_a_loop(n):
    for i in range(n):
        last = i
    return last


def signed_or_unsigned(a, flag):
    x = a[0] if flag else -1
    return x


def distances_from_the_middle(n):
    out = np.empty(n)
    for i in prange(n):
        out[i] = i - n // 2
    return out


def add_transpose(a):
    a += a.T


def subtract_previous(a):
    a[1:] -= a[:-1]


def raise_at(a):
    for i in prange(a.size):
        if a[i] < 0:
            raise ValueError("negative")


def zero_then_array(rows):
    total = 0
    for row in rows:
        total = total + row
    return total


def float64_or_float32(a, steps):
    result = np.zeros(3)
    for _ in range(steps):
        result = a * 0.5
    return result


FOLLOWS_PYTHON = {
    "a load past the end": (lambda a, i: a[i], (BYTES, 2)),
    "a load before the start": (lambda a, i: a[i], (BYTES, -3)),
    "a load past the end of a row": (lambda a, i: a[0, i], (np.ones((2, 2)), 2)),
    "a dict display keeps each value's type": (lambda n: {"n": n, "x": 0.5}["n"], (2**53 + 1,)),
    "unassigned on a branch": (maybe_assigned, (False,)),
    "assigned on a branch": (maybe_assigned, (True,)),
    "unassigned by an empty loop": (assigned_in_a_loop, (0,)),
    "int of a byte is signed": (lambda a: int(a[1]) - int(a[0]), (BYTES,)),
    "a uint64 array with a Python int": (lambda a: a + 1, (LARGE,)),
    "uint64 or int64 is an integer": (signed_or_unsigned, (np.array([2**62 + 1], np.uint64), True)),
    "a large uint64 or an int64 keeps its value": (signed_or_unsigned, (LARGE, True)),
    "int64 or uint64 is an integer": (signed_or_unsigned, (LARGE, False)),
    "the prange index is an int": (distances_from_the_middle, (5,)),
    "int against float": (lambda i, x: (i == x, i > x, x < i, i != x), (2**53 + 1, 2.0**53)),
    "int64 against uint64": (lambda i, u: (i == u, i > u, -i < u), (np.int64(2**53 + 1), np.uint64(2**53))),
    "a float32 array with a Python float": (lambda a, x: (a * 0.1, a + x), (TENTHS, 0.3)),
    "a float32 array with an int64 array": (lambda a, b: a * b, (TENTHS, np.arange(3))),
    "a negative constant exponent": (lambda x: (x**-1, x**-2), (2,)),
    "adding a transpose in place": (add_transpose, (np.arange(400.0).reshape(20, 20),)),
    "subtracting a shifted view in place": (subtract_previous, (np.arange(100.0) ** 2,)),
    "an exception in a worker": (raise_at, (np.arange(99_998.0, -2, -1),)),
    "float64 or float32 arrays": (float64_or_float32, (TENTHS, 1)),
    "zero and then an array": (zero_then_array, (np.arange(6.0).reshape(3, 2),)),
}


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("row", FOLLOWS_PYTHON)
def test_follows_python(row, parallel):
    function, args = FOLLOWS_PYTHON[row]
    compiled = njit(parallel=parallel)(function)
    # Every row compiles: its exception, if it has one, comes when it runs.
    compiled._plan(*args)
    agrees(function, *args, compiled=compiled)


def test_boundscheck_false_reads_past_a_view():
    assert njit(boundscheck=False)(lambda a, i: a[i])(np.arange(9)[:3], 5) == 5


def test_a_float32_result_is_cast_if_a_signature_or_an_assignment_asks():
    def assigned(a):
        result = np.zeros((1, 3))
        result[0] = a * 0.5
        return result[0]

    want = (TENTHS * 0.5).astype(np.float64)
    assert_same(njit("f8[:](f4[:])")(lambda a: a * 0.5)(TENTHS), want)
    assert_same(njit(assigned)(TENTHS), want)


@pytest.mark.parametrize("parallel", [False, True])
def test_float32_sums_are_as_accurate_as_pairwise(parallel):
    reduce = njit(parallel=parallel)(lambda a: (a.sum() / a.size, a.mean()))
    tenths = np.full(10**6, 0.1, np.float32)
    for view in (tenths, tenths[::-2], tenths.reshape(1000, 1000).T):
        assert reduce(view) == pytest.approx((TENTH, TENTH), rel=2e-7)


def test_only_nsz_lets_a_zero_change_its_sign():
    for flags, sign in (({"reassoc"}, 1.0), ({"nsz"}, -1.0)):
        assert math.copysign(1.0, njit(fastmath=flags)(lambda x: x + 0.0)(-0.0)) == sign


def test_fastmath_still_sees_nan_and_infinity():
    @njit(fastmath=True)
    def count(a):
        nans = infinities = 0
        for x in a:
            nans += math.isnan(x * 2)
            infinities += np.isinf(x * 2)
        return nans, infinities, np.isnan(a).sum(), np.isfinite(a).sum()

    assert count(np.tile([1.0, NAN, INF, -INF], 33)) == (33, 66, 33, 33)


HALF = 0.5
SCALINGS = {
    "a literal": lambda a, x, b: a * 0.5,
    "a Python argument": lambda a, x, b: a * x,
    "a global": lambda a, x, b: a * HALF,
    "a shape": lambda a, x, b: a * b.shape[0] / len(b),
    "int() and float()": lambda a, x, b: a * int(b[0]) + float(b[0]),
    "arithmetic among weak scalars": lambda a, x, b: a * (x * HALF + b.size / 2),
    "an element is strong": lambda a, x, b: a * b[0],
    "a NumPy scalar is strong": lambda a, x, b: a * np.float64(x),
    "arithmetic with a strong scalar": lambda a, x, b: a * (x + b[0]),
}


@pytest.mark.parametrize("row", SCALINGS)
def test_weak_and_strong_scalars_promote_as_in_numpy(row):
    compiled = njit(SCALINGS[row])
    for x in (0.5, np.float64(0.5)):
        assert agrees(SCALINGS[row], TENTHS, x, np.ones(2), compiled=compiled)


def test_strong_wins_where_paths_join():
    @njit
    def scaled(a, b, flag):
        factor = b[0] if flag else 0.5
        return (a * factor).copy()

    assert [scaled(TENTHS, np.ones(1), flag).dtype for flag in (True, False)] == [np.float64] * 2


def test_a_loop_is_never_reassociated():
    values = np.random.default_rng(0).normal(size=1001) * 10.0 ** (np.arange(1001) % 17)
    in_order = total_from_float(values)
    assert in_order != values.sum()
    assert njit(total_from_float)(values) == njit(parallel=True)(total_from_float)(values) == in_order


def test_a_product_and_a_sum_are_never_contracted():
    def in_a_loop(a, b, c):
        out = np.empty_like(a)
        for i in range(a.size):
            out[i] = a[i] * b[i] + c[i]
        return out

    a, b = np.random.default_rng(0).random((2, 131))
    assert Fraction(a[0]) * Fraction(b[0]) != Fraction(a[0] * b[0])
    for function in (in_a_loop, lambda a, b, c: a * b + c):
        assert not njit(function)(a, b, -(a * b)).any()
