import numpy as np
from numpy.polynomial import Polynomial, polynomial, polyutils
from table import Row

from samples import sample

V, M, WHOLE, Z = sample(6), sample((3, 4)), np.array([0, 2, -1, 0, 0]), sample(3, "c16")
PAIRS = [(V, V[:3]), (V[:2], V), (V, V), (V, V[:1]), (V, V[:0]), (V, V * 0), (WHOLE, Z), ((1, 2), 3), (M, V)]

ROWS = [
    Row(
        lambda a, b: (polynomial.polyadd(a, b), polynomial.polysub(a, b), polynomial.polymul(a, b)),
        PAIRS,
        rejects={"argument-types": 1},
    ),
    Row(lambda a, b: polynomial.polydiv(a, b), PAIRS, rejects={"argument-types": 1}),
    Row(lambda x, c: polynomial.polyval(x, c), [(V, V), (V, V[:0]), (2, WHOLE), (M, Z), (V, M), (0.5, M)]),
    Row(lambda x, c: polynomial.polyval(x, c, False), [(V[:4], M)]),
    Row(lambda c, m: polynomial.polyder(c, m), [(c, m) for c in (WHOLE, M) for m in (-1, 0, 2, 7)]),
    Row(lambda c, m: polynomial.polyint(c, m), [(c, m) for c in (WHOLE, WHOLE[:1], M) for m in (-1, 0, 2)]),
    Row(lambda c: (polynomial.polyint(c, 2, (3, 4), 1, 2, -1), polynomial.polyder(c, 1, 2, -1)), [M]),
    Row(lambda c: polyutils.trimseq(c), [WHOLE, WHOLE * 0, WHOLE[:0]]),
    Row(lambda a: polyutils.as_series(a)[1], [M, WHOLE, ((WHOLE, Z),)]),
    Row(lambda c, domain: Polynomial(c, domain), [(WHOLE, None), (Z, (0, 2)), (V, V), (V[:0], None)]),
    Row(lambda p: (p.coef, p.domain, p.window, p.degree(), len(p), p(V), p(2)), [Polynomial(V, (0, 4), (1, 2))]),
    Row(lambda p, x: np.polyval(p, x), [(V, M), (WHOLE, 2), ((1, 2), Z), (V[:0], V)]),
    Row(lambda a, b: (np.polyadd(a, b), np.polysub(a, b), np.polymul(a, b)), [*PAIRS[:2], (WHOLE, WHOLE[:2])]),
    Row(lambda p, m: (np.polyder(p, m), np.polyint(p, m), np.polyint(p, m, 3)), [(V, 2), (V, -1), (WHOLE, 1), (V, 8)]),
]
