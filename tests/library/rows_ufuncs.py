import numpy as np
from table import Row

from samples import arrays, pairs, sample

EDGES = np.array([0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -3.75, 1e-310, 700.0, -1e300, np.inf, -np.inf, np.nan])
FLOATS = [EDGES, sample(9, "f4"), sample(9, "i4"), 0.25]
REALS = [EDGES, sample(9, "f4"), sample(9, "i1"), sample(9, "u8"), -3]
NUMBERS = [*REALS, sample(9, "c8"), np.array([0j, complex(np.inf, 1), complex(1, np.nan)])]
GRID = tuple(each.ravel() for each in np.meshgrid(EDGES, EDGES))
WHOLE_PAIRS = [*pairs([sample(20, "i1"), sample(20, "u8")]), (sample(20, "i4"), sample(20, "u1", 1)), (7, -2)]
REAL_PAIRS = [GRID, *WHOLE_PAIRS, (sample(9, "f4"), 2.5), (sample(9, "f4"), sample(9, "i8"))]
BOOLS = (sample(9, bool), sample(9, bool, 1))
M = sample((3, 4))

ROWS = [
    Row(lambda x: (np.exp(x), np.exp2(x), np.expm1(x), np.sqrt(x), np.cbrt(x)), FLOATS),
    Row(lambda x: (np.log(x), np.log2(x), np.log10(x), np.log1p(x)), FLOATS),
    Row(lambda x: (np.sin(x), np.cos(x), np.tan(x), np.arcsin(x), np.arccos(x), np.arctan(x)), FLOATS),
    Row(lambda x: (np.sinh(x), np.cosh(x), np.tanh(x), np.arcsinh(x), np.arccosh(x), np.arctanh(x)), FLOATS),
    Row(lambda x: (np.radians(x), np.deg2rad(x), np.degrees(x), np.rad2deg(x), np.fabs(x), np.signbit(x)), FLOATS),
    Row(lambda x: (np.floor(x), np.ceil(x), np.trunc(x)), [*REALS, 1j], rejects={"argument-types": 1}),
    Row(lambda x: (np.absolute(x), np.negative(x), np.positive(x), np.conjugate(x), np.rint(x)), NUMBERS),
    Row(lambda x: (np.sign(x), np.square(x)), NUMBERS),
    Row(lambda x: np.reciprocal(x), [EDGES, sample(9, "c8"), np.array([1, -1, 2, -5], "i2")]),
    Row(lambda x: (np.isnan(x), np.isinf(x), np.isfinite(x), np.logical_not(x)), [*NUMBERS, BOOLS[0]]),
    Row(lambda x: np.invert(x), [sample(9, "i2"), sample(9, "u1"), BOOLS[0], 5, EDGES], rejects={"argument-types": 1}),
    Row(lambda a, b: (np.add(a, b), np.subtract(a, b), np.multiply(a, b), np.divide(a, b)), [*REAL_PAIRS, (M, 1j)]),
    Row(lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)), REAL_PAIRS),
    Row(lambda a, b: (np.minimum(a, b), np.maximum(a, b)), [*REAL_PAIRS, BOOLS, *pairs([sample(9, "c16")])]),
    Row(lambda a, b: np.power(a, b), [GRID, *WHOLE_PAIRS, (sample(9, "f4"), 2), (2, np.arange(5))]),
    Row(lambda a, b: (np.less(a, b), np.less_equal(a, b), np.greater(a, b), np.greater_equal(a, b)), REAL_PAIRS),
    Row(lambda a, b: (np.equal(a, b), np.not_equal(a, b)), [GRID, BOOLS, (sample(9, "u8"), sample(9, "i8"))]),
    Row(
        lambda a, b: (np.bitwise_and(a, b), np.bitwise_or(a, b), np.bitwise_xor(a, b)),
        [*WHOLE_PAIRS, BOOLS, GRID],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, b: (np.left_shift(a, b), np.right_shift(a, b)), WHOLE_PAIRS),
    Row(lambda a, b: (np.logical_and(a, b), np.logical_or(a, b), np.logical_xor(a, b)), [GRID, BOOLS, (2, 0)]),
    Row(lambda a, b: (np.arctan2(a, b), np.hypot(a, b), np.copysign(a, b)), [GRID, (sample(9, "f4"), 2), (3, 4)]),
    Row(lambda a, b: np.nextafter(a, b) - a, [GRID, (sample(9, "f4"), 2)]),
    Row(lambda a, b: np.add(a, b), [*pairs(arrays((3, 4), dtypes=[float])), (M, M[:, :1]), (M, M.T), ((1, 2), (3, 4))]),
    Row(
        lambda a, out: np.multiply(a, 2.0, out),
        [(M, M * 0), (M[0], M.astype("f4")), (M, M.astype(int)), (M, M[:2])],
        rejects={"argument-types": 1},
    ),
    Row(lambda a: np.negative(a[1:], out=a[:-1]), [M]),
    Row(lambda a: (np.add(a, a, dtype=np.int64), np.sqrt(a, dtype="f8")), [np.array([200, 100], "u1")]),
]
