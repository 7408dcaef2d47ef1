"""Unsigned values past 2**63 keep their value in ranges, extremes and variables."""

import itertools
import math
import operator

import numpy as np
import pytest

from oxjit import njit, typed, types, vectorize

U = np.uint64
UNSIGNED = [0, 1, 7, 2**63 - 1, 2**63, 2**63 + 5, 2**64 - 1]
SIGNED = [-(2**63), -7, -1, 1, 6, 2**63 - 1]


def items(start, stop, step):
    return [x for x in range(start, stop, step)], len(range(start, stop, step))  # noqa: C416


@pytest.mark.parametrize(
    "bounds",
    [
        (U(2**63 - 2), U(2**63 + 2), U(1)),
        (U(2**63 + 2), U(2**63 - 2), -1),
        (U(0), U(2**64 - 1), U(2**61)),
        (U(2**64 - 1), U(3), -(2**62)),
        (U(2**63 + 2), U(5), 1),
        (2**63 + 1, 2**63 + 4, 2),
        (-3, U(2), 1),
        (U(3), -2, -1),
    ],
)
def test_ranges(bounds):
    assert njit(items)(*bounds) == items(*map(int, bounds))


def test_ranges_with_constant_bounds():
    def ranges(u):
        first = 0
        for first in range(u):
            if first == 3:
                break
        return first, list(range(0, u, 2**62)), list(range(u, u + 2)), list(range(u, -4)), u in range(1, u + 0)

    def members(low, high, x):
        return x in range(low, high, 3), list(reversed(range(low, high, 3)))

    assert njit(ranges)(U(2**63 - 1)) == ranges(2**63 - 1)
    for x in range(2**63 - 3, 2**63 + 6):
        assert njit(members)(U(2**63 - 2), U(2**63 + 4), U(x)) == members(2**63 - 2, 2**63 + 4, x)


def test_the_items_of_an_unsigned_range_subtract_as_ints():
    def differences(low, high):
        return [(i - j, -i, i - 5) for i in range(low, high) for j in range(low, high)]

    assert njit(differences)(U(1), U(3)) == differences(1, 3)


def test_a_range_that_no_integer_type_holds_raises():
    with pytest.raises(OverflowError, match="2\\*\\*63"):
        njit(items)(-1, U(2**63 + 1), 2**62)


@pytest.mark.parametrize("function", [max, min, operator.lt, operator.eq, operator.floordiv, operator.mod])
def test_with_a_signed_integer(function):
    compiled = njit(lambda a, b: function(a, b))
    for u, s in itertools.product(UNSIGNED, SIGNED):
        for exact, given in (((u, s), (U(u), s)), ((s, u), (s, U(u)))):
            if exact[1] and (function is max or -(2**63) <= function(*exact) < 2**63):
                assert compiled(*given) == function(*exact), exact


def searches(a):
    from_zero, from_below, chosen, listed = 0, -1, -1, [-1]
    for x in a:
        from_zero, from_below = max(from_zero, x), max(x, from_below)
        if x > chosen:
            chosen = x
        listed.append(x)
    return from_zero, from_below, chosen, listed, max(listed), max(a, default=-1), a[0] if len(a) else -5


@pytest.mark.parametrize("values", [[], [3], [7, 3 << 62, 9], UNSIGNED])
def test_a_variable_holds_either(values):
    assert njit(searches)(np.array(values, U)) == searches(values)


def test_a_ufunc_has_one_result_type():
    or_sentinel = vectorize(lambda x: x if x else -1)
    assert or_sentinel(np.array([0, 5], U)).tolist() == [-1, 5]
    with pytest.raises(OverflowError):
        or_sentinel(np.array([2**63], U))


def test_a_narrow_scalar_is_negated_in_its_own_type():
    assert njit(lambda a, b: (-a, -b))(np.uint8(3), np.int8(-128)) == (253, -128)


#: Each has the value of a uint64 as a Python int.
INTS = {
    "int": lambda u: (int(u), int(np.array(u)), operator.index(u), list(map(int, [u]))),
    "keys": lambda u: (max([u, u ^ u], key=int), sorted([u, u ^ u], key=int)),
    "bits": lambda u: (int(u) & 255, int(u) & ~7, int(u) & 2**64 - 1, int(u) >> 33, int(u) ^ 5, 1 | int(u)),
    "mixing": lambda u: ((int(u) ^ (int(u) & 255)) >> 3, (int(u) * 31 + 7) & 2**32 - 1, ~int(u) & 1023),
    "division": lambda u: (int(u) % 1000, int(u) % -7, int(u) // 3, int(u) // 1, divmod(int(u), 1), int(u) / 2),
    "sum": lambda u: (int(u) >> 1 << 1) + 1,
    "text": lambda u: (str(int(u)), f"{int(u):x}", hash(int(u))),
    "containers": lambda u: ([int(u), -1], {int(u): 1, -1: 2}[int(u)], int(u) in {0, int(u)}),
    "unsigned array": lambda u: (np.array([int(u), 1], U).tolist(), (np.ones(1, U) ^ int(u)).tolist()),
    "variable": lambda u: (int(u) if u % 2 else -1, max(int(u), -1), min(int(u), -1)),
    "slices": lambda u: (np.arange(3)[: u if u else -1].tolist(), np.arange(3)[np.array(u) :].tolist()),
}


@pytest.mark.parametrize("name", INTS)
def test_an_int_has_the_value(name):
    compiled = njit(INTS[name])
    for u in UNSIGNED:
        assert compiled(U(u)) == INTS[name](u)


def test_a_small_one_is_as_any_int():
    def uses(u, image):
        n, total = int(u), 0
        for i in range(n):
            total += n - i - 5
        arrays = np.array([n, 1]), np.arange(n), np.where(image > 2, n, -1), np.maximum(np.arange(5) - 9, n)
        return (n - 9, -n, ~n, total, image[n], image[n - 4], np.clip(n, -1, 2)), arrays, image - n, n - image[5]

    image = np.arange(8, dtype="u1")
    got, expected = njit(uses)(U(3), image), uses(3, image.astype(int))
    assert (got[0], got[2].tolist(), got[3]) == (expected[0], expected[2].tolist(), expected[3])
    for ours, theirs in zip(got[1], expected[1], strict=True):
        assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.tolist())


def test_a_quotient_by_one():
    assert njit(lambda u: (u // 1, divmod(u, 1)))(U(2**64 - 1)) == (2**64 - 1, (2**64 - 1, 0))
    quotient = njit(lambda u, divisor: u // divisor)
    assert quotient(U(2**63), -1) == -(2**63)
    for u, divisor in ((2**63, 1), (2**63 + 1, -1)):
        with pytest.raises(OverflowError):
            quotient(U(u), divisor)


def test_a_shape_does_not_turn_negative():
    with pytest.raises(OverflowError):
        njit(lambda u: np.arange(4).reshape(u))(U(2**64 - 1))


def test_a_string_is_parsed_exactly_or_not_at_all():
    parse = njit(lambda digits: int(digits))
    for number in (0, 2**63 - 1, -(2**63), -17):
        assert parse(str(number)) == number
    for number in (2**63, 2**63 + 5, -(2**63) - 1, 2**64, 2**64 + 3, 10**30):
        with pytest.raises(OverflowError):
            parse(str(number))


def in_typed_list(u):
    numbers = typed.List.empty_list(types.int64)
    numbers.append(int(u))
    return numbers[0]


#: Each needs an int64, and so cannot give 2**63 or more.
CONVERSIONS = {
    "array with an int": lambda u: np.array([int(u), 1]).tolist(),
    "signed array": lambda u: (np.zeros(2, np.int64) + int(u)).tolist(),
    "where": lambda u: np.where(np.arange(2) > 0, int(u), 0).tolist(),
    "typed list": in_typed_list,
    "enumerate": lambda u: list(enumerate("a", u)),
    "gcd": lambda u: math.gcd(u, 0),
    "lcm": lambda u: math.lcm(1, u),
    "comb": lambda u: math.comb(u, 1),
    "modulus": lambda u: pow(3, 50, max(u, 1)),
    "sum of a generator": lambda u: sum(x for x in [u]),
    "sum with ints": lambda u: sum((0, u, 0)),
    "sum from a uint64": lambda u: sum(np.zeros(2, np.int64), u),
    "product with ints": lambda u: math.prod((1, u, 1)),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_an_int_has_the_value_or_is_an_error(name):
    function = CONVERSIONS[name]
    compiled = njit(function)
    for u in UNSIGNED:
        if u < 2**63:
            assert compiled(U(u)) == function(u)
        else:
            with pytest.raises(OverflowError, match="2\\*\\*63"):
                compiled(U(u))


def totals(a):
    listed = list(a)
    return sum(a), sum(listed, 1), sum((a[0], a[1])), math.prod(a), math.prod(listed), pow(a[0], a[0], 1000)


@pytest.mark.parametrize("values", [[3, 4], [2**63 + 5, 1], [2**62, 3], [2**64 - 3, 1]])
def test_sums_and_products_stay_unsigned(values):
    assert njit(totals)(np.array(values, U)) == totals(values)


def test_a_negative_start():
    compiled = njit(lambda a, start: (sum(a, start), sum(list(a), start)))
    assert compiled(np.array([3, 4], U), -9) == (-2, -2)
    assert compiled(np.array([2**63], U), -1) == (2**63 - 1, 2**63 - 1)
    with pytest.raises(OverflowError):
        compiled(np.array([2**63 + 5], U), -1)
