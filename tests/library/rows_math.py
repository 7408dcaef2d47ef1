import math

import numpy as np
from table import Row

from samples import sample

#: test_thread_settings.py has these.
TESTED_ELSEWHERE = (
    "oxjit.get_num_threads",
    "oxjit.set_num_threads",
    "oxjit.get_thread_id",
    "oxjit.objmode",
    "oxjit.parallel_chunksize",
    "oxjit.get_parallel_chunksize",
    "oxjit.set_parallel_chunksize",
)

SPECIAL = [0.0, -2.5, math.inf, -math.inf, math.nan, 3]
V = sample(5)

ROWS = [
    Row(lambda x: (math.sqrt(x), math.cbrt(x), math.exp(x), math.exp2(x), math.expm1(x)), [0.3, 7, True]),
    Row(lambda x: (math.log(x), math.log(x, 3), math.log2(x), math.log10(x), math.log1p(x)), [0.3, 7]),
    Row(lambda x: (math.sin(x), math.cos(x), math.tan(x), math.asin(x), math.acos(x), math.atan(x)), [-0.3, 1]),
    Row(lambda x: (math.sinh(x), math.cosh(x), math.tanh(x), math.asinh(x), math.acosh(1 + x), math.atanh(x)), [0.3]),
    Row(lambda x: (math.erf(x), math.erfc(x), math.gamma(x), math.lgamma(x)), [0.3, -2.5, 7]),
    Row(lambda x: (math.floor(x), math.ceil(x), math.trunc(x)), [2.5, -2.5, 2**62 + 1, np.float64(0.5)]),
    Row(lambda x: (math.isnan(x), math.isinf(x), math.isfinite(x), math.fabs(x)), SPECIAL),
    Row(lambda x: (math.radians(x), math.degrees(x)), SPECIAL),
    Row(lambda x, y: (math.atan2(x, y), math.hypot(x, y), math.copysign(x, y), math.fmod(x, y)), [(7.5, -2), (-3, 4)]),
    Row(lambda x, y: (math.nextafter(x, y) - x, math.pow(x, y)), [(2.0, 0.5), (-2, 3), (2, -2), (1.5, 40)]),
    Row(lambda x: math.sqrt(x), [V, 1j], raises=True, rejects={"argument-types": 2}),
    Row(lambda x: abs(x), [-2.5, -3, 3 + 4j, V, sample(5, "i1"), (1, 2)]),
    Row(lambda a, b: (min(a, b), max(a, b), max(a, b, a)), [(1, 2), (2.5, -1.0), (math.nan, 1.0), (1.0, math.nan)]),
    Row(
        lambda a: (min(a), max(a)),
        [
            V,
            V[:0],
            (3, 1, 2),
        ],
    ),
    Row(lambda a: (min(a, key=abs), max(a, key=lambda x: -x), max(a, default=0.5)), [V, V[:0]]),
    Row(lambda a: min(a, default=0.5), [V[:0]]),
    Row(lambda x: round(x), [0.5, 1.5, -2.5, 2.6, 7, np.float32(3.5), 1j], rejects={"argument-types": 1}),
    Row(lambda x, n: round(x, n), [(2.345678, 3), (1250.0, -2), (1e300, 20), (math.inf, 2), (1350, -2), (17, 1)]),
    Row(lambda x: (pow(x, 2), divmod(x, 3)), [-7, 7.5, V]),
    Row(
        lambda a, b, m: pow(a, b, m), [(3, 200, 1000), (-7, 5, -11), (2**62, 2**40, 2**63 - 25), (3, -1, 7), (5, 0, 1)]
    ),
    Row(lambda a, b, m: pow(a, b, m), [(2, -1, 4), (2, 1, 0), (2.0, 1, 3)], raises=True, rejects={"argument-types": 1}),
    Row(lambda a, b: divmod(a, b), [(7, -2), (7, 0), (7.5, 0.0), (-7.5, 2)]),
    Row(lambda n: (n.bit_length(), n.bit_count()), [0, 1, -255, 2**62, -(2**63)]),
    Row(lambda x: x.is_integer(), SPECIAL[:-1]),
    Row(
        lambda a: (np.iinfo(a.dtype).max, np.iinfo(a[0]).min, np.iinfo(np.int8).bits),
        [sample(1, "i2"), V],
        rejects={"bad-dtype": 1},
    ),
    Row(lambda a: (np.finfo(a.dtype).eps, np.finfo(a[0]).max, np.finfo(float).tiny), [V, sample(1, "f4")]),
    Row(lambda a: (a.astype(np.dtype("int16")), a.dtype == np.dtype(float), type(a[0])(2)), [V, sample(2, "i4")]),
    Row(
        lambda x: (
            isinstance(x, int),
            isinstance(x, (float, complex)),
            isinstance(x, np.ndarray),
            isinstance(x, tuple),
        ),
        [1, True, 1.5, np.float32(1), V, (1, 2)],
    ),
]
