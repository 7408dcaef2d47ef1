import cmath

import numpy as np
from table import Row

from samples import layouts, sample

PARTS = [0.0, 1e-320, 1e-200, 1e-9, 0.3, 1.0, 1.5, 30.0, 710.0, 1e200, 1.7e308, np.inf]
AXIS = [*PARTS, *(-part for part in PARTS), np.nan]
PLANE = np.array([complex(x, y) for x in AXIS for y in AXIS])
Z, V = sample((3, 4), "c16"), sample(5)
POINTS = [0.3 - 2j, -4.0, 2, complex(-2, -0.0)]

ROWS = [
    Row(lambda z: (np.exp2(z), np.expm1(z), np.log2(z), np.log10(z), np.log1p(z)), [Z, Z.astype("c8"), 1j]),
    Row(lambda z: (np.sin(z), np.cos(z), np.tan(z), np.arcsin(z), np.arccos(z), np.arctan(z)), [Z]),
    Row(lambda a, b: (a**b, np.power(b, a)), [(Z, Z[::-1]), (Z.astype("c8"), 0.5), (Z, np.arange(-2, 2)), (2, 1j)]),
    Row(lambda a, b: np.power(a, b), [(0j, 0j), (0j, 2.5 + 0j), (0j, -1 + 0j), (1j, 99 + 0j), (1j, 101 + 0j)]),
    Row(lambda z: (z.real, z.imag, np.real(z), np.imag(z), z.conjugate()), [*layouts(Z), Z.astype("c8"), V, 1j, 2]),
    Row(lambda z: (z.conj(), np.add(z.real, 1, z.imag)), [Z, V], rejects={"bad-store": 1}),
    Row(lambda z: (np.angle(z), np.angle(z, True), np.isreal(z), np.iscomplex(z)), [PLANE, Z.astype("c8"), V, -1]),
    Row(lambda z: (np.isrealobj(z), np.iscomplexobj(z)), [Z, V, 1j, (1, 2j)]),
    Row(lambda z: (cmath.sqrt(z), cmath.exp(z), cmath.log(z), cmath.log(z, 2j), cmath.log10(z)), POINTS),
    Row(lambda z: (cmath.sin(z), cmath.cos(z), cmath.tan(z), cmath.asin(z), cmath.acos(z), cmath.atan(z)), POINTS[::3]),
    Row(lambda z: (cmath.sinh(z), cmath.cosh(z), cmath.tanh(z)), POINTS[::3]),
    Row(lambda z: (cmath.asinh(z), cmath.acosh(z), cmath.atanh(z)), POINTS[::3]),
    Row(lambda z: (cmath.phase(z), cmath.polar(z), cmath.isclose(z, 0.3 - 2j + 1e-12)), POINTS),
    Row(
        lambda z: (cmath.isnan(z), cmath.isinf(z), cmath.isfinite(z)),
        [*PLANE[::23].tolist(), V],
        rejects={"argument-types": 1},
    ),
    Row(
        lambda r, phi: cmath.rect(r, phi), [(2.0, 1.0), (np.inf, 0.0), (0.0, np.inf), (np.inf, np.nan), (-np.inf, 2.0)]
    ),
]
