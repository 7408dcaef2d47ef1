"""Eigenvectors and singular vectors are fixed only up to a sign, so those rows compare what they multiply out to."""

import numpy as np
from numpy import linalg as la
from table import Row

from samples import layouts, sample, unaligned, with_nan


def definite(a):
    return a @ a.conj().swapaxes(-1, -2) + np.eye(a.shape[-1], dtype=a.dtype)


def of_rank(rank, rows, columns, dtype=float):
    return sample((rows, rank), dtype) @ sample((rank, columns), dtype, seed=1)


def with_real_spectrum(n):
    return definite(sample((n, n))) @ definite(sample((n, n), seed=1))


SIZES = [sample((n, n)) for n in (0, 1, 3, 16, 17, 70)]
OTHERS = [sample((4, 4), "f"), sample((3, 3), int), sample((5, 5), complex), sample((20, 20), complex)]
OTHERS += [sample((2, 3, 4, 4)), sample((0, 2, 4, 4))]
SQUARES = SIZES + OTHERS + layouts(sample((5, 5)))[2:] + [unaligned(sample((3, 3)))]
SINGULAR = [np.zeros((2, 2)), np.array([[1.0, 2], [2, 4]]), np.ones((20, 20)), np.ones((2, 1, 3, 3))]
NOT_SQUARE = [sample((2, 3)), sample(3)]
NAN = [np.full((n, n), np.nan) for n in (3, 20)]
OBLONG = [sample(shape) for shape in ((5, 3), (3, 5), (90, 20), (20, 90), (0, 3), (3, 0), (1, 1), (2, 4, 3))]
OBLONG += [sample((5, 3), "f"), sample((5, 3), complex), sample((30, 40), complex), sample((3, 4), int)]
DEFICIENT = [of_rank(2, 6, 4), of_rank(3, 40, 50), of_rank(1, 4, 4, complex), np.zeros((3, 2))]
DEFINITE = [definite(a) for a in SIZES + OTHERS]
REAL_SPECTRA = [with_real_spectrum(n) for n in (0, 1, 4, 30)] + [np.triu(sample((5, 5))), np.eye(3), np.ones((4, 4))]
SYSTEMS = [(a, sample(len(a), seed=1)) for a in SIZES + OTHERS[:3] + SINGULAR[:3] + NAN]
SYSTEMS += [(sample((n, n)), sample((n, k), seed=1)) for n, k in ((3, 2), (40, 1), (150, 130), (20, 0))]
SYSTEMS += [(sample((2, 1, 3, 3)), sample(shape, complex)) for shape in ((4, 3, 2), (3,), (4, 2, 2), (2,))]
FITS = [(a, sample(len(a), seed=2)) for a in OBLONG[:7] + OBLONG[9:10] + DEFICIENT[:2]]
FITS += [(sample((6, 3), "f"), sample((6, 2), "f", seed=1)), (sample((6, 3)), sample(5))]
POINTS = [(sample(9), sample(9, seed=1), deg) for deg in (0, 3, -1)] + [(sample(9), sample(8), 1)]
POINTS += [(np.arange(9), sample((9, 2), seed=1), 2)]
VECTORS = [sample(7), sample(0), with_nan(sample(7)), sample(7, "f"), sample(7, "int8"), sample(7, complex)]
ORDERS = (2.0, 1.0, 0.0, -1.0, 3.0, -2.0, np.inf, -np.inf)


def from_eigh(a):
    result = la.eigh(a)
    w, v = result.eigenvalues, result.eigenvectors
    return w, (v * w[..., None, :]) @ np.conj(v).mT


def from_upper_eigh(a):
    w, v = la.eigh(a, "U")
    return (v * w) @ np.conj(v).T


def from_eig(a):
    w, v = la.eig(a)
    return np.abs(a @ v - v * w[..., None, :]).sum() <= 1e-11 * np.abs(a).sum(), la.norm(v, axis=-2), w.sum(-1) + 0j


def from_svd(a, full):
    u, s, vh = la.svd(a, full_matrices=full)
    size = s.shape[-1]
    whole = (u[..., :size] * s[..., None, :]) @ vh[..., :size, :]
    return s, whole + 1, np.conj(u).mT @ u + 1, vh @ np.conj(vh).mT + 1


def from_qr(a):
    q, r = la.qr(a, mode="complete")
    return q @ r + 1, np.conj(q).T @ q + 1, np.abs(r[1:, 0]).sum()


def moments_of_eigenvalues(a):
    values = la.eigvals(a)
    return values.sum() + 0j, (values * values).sum() + 0j, np.abs(values).max()


def polynomial_of_roots(p):
    found = np.roots(p)
    return len(found), complex((found + 1).prod()), complex((found - 7).prod())


ROWS = [
    Row(lambda a, b: la.solve(a, b), SYSTEMS, rtol=1e-6),
    Row(lambda a: la.inv(a), SQUARES + SINGULAR + NOT_SQUARE + NAN, rtol=1e-7, rejects={"argument-types": 1}),
    Row(
        lambda a: la.det(a),
        SQUARES + SINGULAR + NOT_SQUARE + NAN + [np.diag([1e200, 1e200, -1e-200])],
        rtol=1e-7,
        rejects={"argument-types": 1},
    ),
    Row(lambda a: la.slogdet(a), SIZES + OTHERS + SINGULAR + [np.eye(3) * 1e200], rtol=1e-7),
    Row(lambda a: la.cholesky(a), DEFINITE + [-np.eye(2), np.zeros((2, 2)), np.tril(DEFINITE[2])], rtol=1e-7),
    Row(lambda a: la.cholesky(a, upper=True), [np.triu(definite(OTHERS[2]))]),
    Row(lambda a: la.qr(a), OBLONG[:9] + [np.eye(3), np.triu(sample((3, 3))), sample((3, 3)) * 1e200], rtol=1e-7),
    Row(lambda a: la.qr(a, "r"), OBLONG[:2] + NAN[:1]),
    Row(from_qr, OBLONG[:4] + OBLONG[9:11] + DEFICIENT + [np.eye(4)[::-1, [0, 0, 1]].copy()], rtol=1e-9),
    Row(from_eigh, DEFINITE[:6] + DEFINITE[8:] + SIZES + SINGULAR[:3], rtol=1e-9),
    Row(from_upper_eigh, OTHERS[2:3], rtol=1e-9),
    Row(lambda a: la.eigvalsh(a), SIZES + OTHERS + NOT_SQUARE, rtol=1e-7, rejects={"argument-types": 1}),
    Row(from_eig, REAL_SPECTRA + OTHERS[2:4] + [sample((2, 3, 3), complex)] + NAN, rtol=1e-9),
    Row(moments_of_eigenvalues, REAL_SPECTRA[1:] + OTHERS[2:4] + [np.array([[1, 1e12], [1e-12, 3]])], rtol=1e-9),
    Row(from_svd, [(a, full) for a in OBLONG[:8] + OBLONG[9:11] + DEFICIENT for full in (True, False)], rtol=1e-9),
    Row(lambda a: (la.svd(a, compute_uv=False), la.svdvals(a), la.svd(a).S), OBLONG[8:] + NAN, rtol=1e-7),
    Row(lambda a: la.pinv(a), OBLONG + DEFICIENT[3:], rtol=1e-5),
    Row(lambda a: la.pinv(a, 1e-10), DEFICIENT, rtol=1e-9),
    Row(lambda a, b: la.lstsq(a, b), FITS, rtol=1e-7),
    Row(lambda a, b, rcond: la.lstsq(a, b, rcond=rcond), [(*FITS[0], -1.0), (*FITS[2], 0.6)], rtol=1e-9),
    Row(lambda a: la.matrix_rank(a), OBLONG[:4] + OBLONG[7:9] + DEFICIENT + [np.zeros(2), np.ones(2)]),
    Row(lambda a: (la.matrix_rank(a, 20.0), la.matrix_rank(a, rtol=0.6)), OBLONG[2:3]),
    Row(lambda x, y, deg: np.polyfit(x, y, deg), POINTS, rtol=1e-9),
    Row(lambda x, y: np.polyfit(x, y, 2, full=True, w=x * x), [POINTS[0][:2]], rtol=1e-9),
    Row(polynomial_of_roots, [np.array(p, float) for p in ([0, 1, -6, 11, -6, 0], [], [0, 0], [2], [3, 0], [2, 1])]),
    Row(polynomial_of_roots, [sample(6, complex), np.array([1, -3, 2])], rtol=1e-10),
    Row(lambda a: la.norm(a), VECTORS + layouts(sample((2, 3, 4)))[:3] + [(3.0,), ((3, 4),)]),
    Row(lambda a, order: la.norm(a, order), [(a, order) for a in VECTORS[:3] + VECTORS[5:] for order in ORDERS]),
    Row(lambda a, order: la.norm(a, order), [(a, order) for a in OBLONG[:2] + OBLONG[9:10] for order in ORDERS]),
    Row(lambda a: (la.norm(a, "fro"), la.norm(a, "nuc"), la.norm(a, 1, (1, 0), True)), OBLONG[:1] + OBLONG[8:9]),
    Row(lambda a: la.norm(a, "fro"), VECTORS[:1], raises=True, rejects={"argument-types": 1}),
    Row(lambda a, axis: la.norm(a, axis=axis, keepdims=True), [(sample((3, 4)), axis) for axis in (0, -1, 2)]),
    Row(lambda a: (la.norm(a, np.inf, (2, 0)), la.norm(a, 2, (0, 1)), la.norm(a, 1, 1)), [sample((2, 3, 4))]),
    Row(lambda a: (la.vector_norm(a, ord=1), la.vector_norm(a, axis=(0, 2)), la.matrix_norm(a)), [sample((2, 3, 4))]),
    Row(lambda a: la.cond(a), OBLONG[:2] + OBLONG[4:5] + OBLONG[7:10] + SINGULAR[:1]),
    Row(lambda a, p: la.cond(a, p), [(a, p) for a in SIZES[2:3] + SINGULAR[:1] + OBLONG[:1] for p in ORDERS]),
    Row(lambda a: la.cond(a, "fro"), [np.stack([sample((3, 3)), np.ones((3, 3))])]),
]
