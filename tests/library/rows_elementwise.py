import math
from itertools import product

import numpy as np
from rows_ufuncs import BOOLS, EDGES, GRID, REAL_PAIRS, WHOLE_PAIRS
from table import Row

from samples import sample, with_nan

V, M, BYTES = sample(9), sample((3, 4)), np.array([0, 7, 200, 255], "u1")
SINGLE, Z = V.astype("f4"), sample(9, "c16")
FLOATS = [EDGES, np.array([1e-42, -3.5, 3e38, np.inf], "f4"), sample(9, "i4"), 5e-324]
SHIFTS = np.array([0, 5, -5, 1023, 1030, 2000, -1023, -1074, -1075, -2090, 2**40, -(2**40)])
CLOSE = [GRID, (V, V * (1 + 9e-6)), (V, V + 1e-4), (SINGLE, 1), (Z, Z + 1e-9), (BYTES, BYTES[::-1]), (1.0, 1), (M, V)]
HARD_SUMS = [np.array([1e100, 1.0, -1e100, 1e-100]), np.array([2.0**53, 1.0, 2.0**-100]), np.full(10, 0.1), V[:0]]
HARD_SUMS += [np.array([np.inf, 1.0]), np.array([1e308, 1e308]), sample(300) ** 41, (1, 2.5)]
BOUNDS = [-3, 7], [-3, 7], [1, 3, -2]

ROWS = [
    Row(lambda c, x, y: np.where(c, x, y), [(V > 0, V, 0), (V, SINGLE, 0.5), (M, 1, M[0]), (V > 0, 1, 2j), (M, V, 1)]),
    Row(lambda c: (np.where(c, 1, 2.5), np.where(c, (1, 2), (3, 4))), [True, (0, 1)]),
    Row(lambda a, low, high: np.clip(a, low, high), [(EDGES, -1, 2), (BYTES, 5, 100), (BYTES, 0.5, 9), (V, 2, 1)]),
    Row(lambda a, low, high: a.clip(low, high), [(M, M[0], None), (SINGLE, None, 0.5), (V, np.nan, 1)]),
    Row(lambda a: (np.clip(a[0], 0, 1), np.clip(a, max=0), np.clip(a, -1, 1, a)), [V]),
    Row(lambda a: (np.round(a), np.around(a, 2), np.round(a, -1)), [EDGES, SINGLE, Z, BYTES[:3], 2.5, 25]),
    Row(lambda a, n: (np.fix(a), a.round(n, a)), [(V * 99, 1), (V * 99, -1), (V, 0.5)], rejects={"argument-types": 1}),
    Row(lambda a: (np.nan_to_num(a), np.nan_to_num(a, False, 7, 8, 9)), [*FLOATS[:-1], with_nan(Z)]),
    Row(lambda x: np.nan_to_num(x), [np.nan, -np.inf, 3, (1.5, np.nan)]),
    Row(lambda a, b: (np.isclose(a, b), np.allclose(a, b), np.isclose(a, b, 0.5, 1, True)), CLOSE),
    Row(lambda a, b: (np.array_equal(a, b), np.array_equiv(a, b)), [(V, V), (V, V[:3]), (M[:1], M[0]), (1, 1.0)]),
    Row(lambda a: (np.array_equal(a, a), np.array_equal(a, a, True)), [EDGES, V[:0]]),
    Row(lambda a, x: (x in a, x not in a[1:]), [(V, V[0]), (V, 9.5), (EDGES, np.nan), (M, M[2, 1]), (M, M[0])]),
    Row(lambda a, x: x in a, [(BYTES, 200), (BYTES, 456), (BYTES[:0], 0)], covers=("operator.contains",)),
    Row(lambda x, a, b, step: x in range(a, b, step), list(product([-3, 0, 3, 4, 7, 3.0, 3.5, np.nan], *BOUNDS))),
    Row(lambda a: (np.isposinf(a), np.isneginf(a)), [EDGES, BYTES, -np.inf, Z], rejects={"argument-types": 1}),
    Row(lambda a, b, out: np.divide(a, b, out, where=b != 0), [(V[:4], BYTES, V[4:8]), (M, BYTES, M), (M, 0, V)]),
    Row(lambda a, out: np.power(2, a, out=(out,), where=a >= 0), [(sample(9, "i8"), np.arange(9))]),
    Row(lambda a, m: np.sqrt(a, out=a, where=m), [(V, V > 0), (V, V)], rejects={"argument-types": 1}),
    Row(lambda a: np.log(a, out=None, where=a == a), [V]),
    Row(lambda x: (np.frexp(x), np.modf(x), np.spacing(x) / x), FLOATS),
    Row(lambda x, y: (np.modf(x, x, y), np.divmod(x, 0.3, out=(y, x))), [(V, V * 0)]),
    Row(
        lambda x, n: np.log2(abs(np.ldexp(x, n))),
        [(EDGES[:, None], SHIFTS), (SINGLE, 3), (3, 2), (V, V)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, b: (np.logaddexp(a, b), np.logaddexp2(a, b), np.heaviside(a, b)), [GRID, (SINGLE, 1), (1, 2)]),
    Row(lambda a, b: np.float_power(a, b), [GRID, (SINGLE, 2), (BYTES, -1), (Z, V)]),
    Row(lambda a, b: (np.fmin(a, b), np.fmax(a, b), np.fmod(a, b)), [*REAL_PAIRS, BOOLS]),
    Row(lambda a, b: np.divmod(a, b), REAL_PAIRS),
    Row(
        lambda a, b: (np.gcd(a, b), np.lcm(a, b), np.bitwise_count(a)),
        [*WHOLE_PAIRS, (2**62, 3 * 2**40), GRID],
        rejects={"argument-types": 1},
    ),
    Row(
        lambda x: (math.frexp(x), math.modf(x), math.ldexp(x, -3), math.ulp(x)),
        [*EDGES.tolist(), 1.7976931348623157e308],
    ),
    Row(lambda x, y: math.remainder(x, y), [(x / 2, y) for x in range(-9, 9) for y in (1.0, -1.5, math.inf)]),
    Row(lambda a: math.fsum(a), HARD_SUMS, rtol=1e-300),
    Row(lambda p, q: math.dist(p, q), [(V, -V), ((1, 2), (4, 6)), (V, V[1:])]),
    Row(lambda x: (math.hypot(x), math.hypot(x, 1, 2)), [-3.0]),
    Row(lambda a, b: math.isclose(a, b, abs_tol=1e-5), list(zip(*(each.tolist() for each in GRID), strict=True))),
    Row(
        lambda a, b: (math.gcd(a, b), math.lcm(a, b), math.gcd(a, b, 4)),
        [(12, -18), (0, 0), (0, 5), (1.5, 2)],
        rejects={"argument-types": 1},
    ),
    Row(lambda n: math.isqrt(n), [0, 15, 16, 2**63 - 1, (2**31 + 1) ** 2 - 1, -1]),
    Row(lambda n, k: (math.factorial(k), math.perm(n, k)), [(20, 20), (5, 0), (3, 5), (9, 2), (-1, 1), (1, -1)]),
    Row(lambda n, k: math.comb(n, k), [(66, 33), (5, 0), (3, 5), (10**9, 2), (-1, 1)]),
    Row(lambda a: (math.prod(a), math.prod(a, start=2)), [V, (2, 3.5), np.arange(0)]),
    Row(
        lambda a, b: (np.result_type(a, b) == np.float32, np.promote_types(a.dtype, "i2") == np.int16),
        [(SINGLE, 1.0), (BYTES, 1), (SINGLE, V)],
    ),
    Row(lambda a: (np.issubdtype(a.dtype, np.integer), np.can_cast(a.dtype, np.int64)), [V, BYTES]),
    Row(lambda a: (np.isscalar(a), np.isscalar("text")), [V, 1, np.float32(1), (1,), None]),
]
