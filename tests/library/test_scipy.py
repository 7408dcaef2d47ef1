"""What compiles of SciPy, beside SciPy itself and mpmath."""

import itertools
import math
import sys
import warnings

import numpy as np
import pytest
import scipy.integrate
import scipy.ndimage
from scipy import linalg, sparse, special
from special_references import FUNCTIONS, worst_error

from oracle import agrees, assert_same
from oxjit import TypingError, low_level_callable, njit

RNG = np.random.default_rng(0)


def compiled(name):
    function = getattr(special, name)
    return njit(lambda *args: function(*args))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_functions_are_accurate(name):
    args = FUNCTIONS[name].sample(20)
    assert worst_error(FUNCTIONS[name], args, compiled(name)(*args))[0] < 1e-13


#: Limits that mpmath cannot take, and for which SciPy gives no number.
RIGHT_AT_ZERO = {("yv", -0.5, 0.0): 0.0}
EDGES = [0.0, 1e-300, 1e-9, 0.01, 0.5, 1.0, 1.5, 2.0, 7.0, 26.5, 150.0, 400.25, -1e-9, -0.5, -1.0, -2.0, -7.3, np.nan]
#: SciPy's own answers for the rest depend on its version, or come from a function of another kind.
WITHOUT_EDGES = ("comb", "factorial", "polygamma", "eval_")


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if not name.startswith(WITHOUT_EDGES)])
def test_special_functions_at_their_edges(name):
    count = len(FUNCTIONS[name].ranges)
    values = [*EDGES, 1e5, 1e300, np.inf, -np.inf] if count == 1 else EDGES
    args = np.array(list(itertools.product(values, repeat=count))).T
    got, want = compiled(name)(*args), getattr(special, name)(*args)
    is_close = np.isclose(got, want, rtol=1e-9, atol=1e-13 if FUNCTIONS[name].has_zeros else 1e-290, equal_nan=True)
    # Where they differ, mpmath decides.
    for row, ours, theirs in zip(args.T[~is_close], got[~is_close], want[~is_close], strict=True):
        if np.isnan(row).any():
            assert np.isnan(ours), (row, ours, theirs)
        elif not np.isfinite(theirs) and not np.isfinite(ours) and (row <= 0).any():
            continue  # At a pole, the sign of the infinity depends on the side that it is approached from.
        elif (name, *row) in RIGHT_AT_ZERO:
            assert ours == RIGHT_AT_ZERO[name, *row]
        else:
            assert worst_error(FUNCTIONS[name], row[:, None], [ours])[0] < 1e-9, (row, ours, theirs)


def test_special_functions_take_what_ufuncs_take():
    def mixed(x, out):
        special.ndtr(x, out=out)
        return (
            special.expit(x),
            special.xlogy(x[:, None], x),
            special.gammainc(2, x),
            special.erf(1),
            special.zeta(x + 1),
        )

    for dtype in (np.float32, np.int64):
        agrees(mixed, np.arange(1, 4, dtype=dtype), np.zeros(3))
    agrees(lambda n: (special.comb(n, 3, exact=True), special.comb(n, 2, repetition=True), special.factorial(n)), 9)
    agrees(lambda n: (special.gamma(n), special.kn(n, 1.5), special.yn(n, 1.5), special.jn(n, 1.5)), 5)
    assert compiled("gamma")(np.arange(1.0, 20)).tolist() == [math.factorial(n) for n in range(19)]
    with pytest.raises(TypingError, match="only real numbers"):
        compiled("erf")(1j)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_sums_of_exponentials(axis):
    def sums(a, b):
        weighted = special.logsumexp(a, axis, b, keepdims=True)
        return special.logsumexp(a, axis), weighted, special.softmax(a[1:], axis), special.log_softmax(a[1:], axis)

    a = np.array([[-np.inf] * 3, [1000.0, 1001.0, -5.0], [-np.inf, 0.0, 2.0]])
    agrees(sums, a, np.array([2.0, 0.5, 1.0]))


def matrix(shape, dtype):
    made = RNG.normal(size=shape) + 1j * RNG.normal(size=shape)
    return (made if np.dtype(dtype).kind == "c" else 4 * made.real).astype(dtype)


def each_kind(function, rtol=1e-8):
    def test():
        ours = njit(function)
        for dtype, n in itertools.product([np.float64, np.complex128], [1, 5, 70]):
            agrees(
                function, matrix((n, n), dtype), matrix(n, np.float64), matrix((n, 3), dtype), compiled=ours, rtol=rtol
            )

    return test


@each_kind
def test_triangular_systems(a, v, m):
    a = a + 30 * np.eye(len(a))
    solved = linalg.solve_triangular(a, v), linalg.solve_triangular(a, m, lower=True, trans="C")
    return *solved, linalg.solve_triangular(a / 100, m, 1, unit_diagonal=True)


@each_kind
def test_cholesky(a, v, m):
    s = a @ a.conj().T + np.eye(len(a))
    solved = linalg.cho_solve(linalg.cho_factor(s), v), linalg.cho_solve((linalg.cholesky(s, lower=True), True), m)
    return *solved, linalg.cholesky(np.triu(s)), linalg.solve(s, v, assume_a="pos"), linalg.eigh(a + a.conj().T, s)[0]


@each_kind
def test_lu(a, v, m):
    factors = linalg.lu_factor(a)
    return factors, linalg.lu_solve(factors, v), linalg.lu_solve(factors, m, 2), linalg.lu(m), linalg.lu(m.T, True)


@each_kind
def test_banded_systems(a, v, m):
    bands = np.vstack((a[0], a[-1] + 1, a[:, 0], a[:, -1]))
    dominant = np.vstack((a[0], a[-1], 100 + 0 * a[0]))
    hermitian = linalg.solveh_banded(dominant, m), linalg.solveh_banded(dominant[::-1], v, lower=True)
    return linalg.solve_banded((1, 2), bands, v + 0 * a[0]), linalg.solve_banded((1, 1), bands[:3], m), hermitian


@each_kind
def test_the_exponential(a, v, m):
    return linalg.expm(a), linalg.expm(a / 1000), linalg.expm(0 * a)


@each_kind
def test_what_numpy_has_too(a, v, m):
    built = linalg.toeplitz(m[:, 0]), linalg.toeplitz(v, v[:2]), linalg.block_diag(m, 2.0, a)
    measures = (
        linalg.det(a),
        linalg.norm(a, 1),
        linalg.svdvals(m),
        linalg.svd(m, False)[1],
        linalg.eigvalsh(a + a.conj().T),
    )
    return built, measures, linalg.solve(a, m), linalg.inv(a), linalg.pinv(m)


def test_bad_systems_raise():
    assert not agrees(lambda a: linalg.solve_triangular(a, a[0]), np.zeros((2, 2)))
    assert not agrees(lambda a: linalg.solve_banded((1, 1), a, a[0]), np.zeros((3, 3)))
    assert not agrees(lambda a: linalg.solveh_banded(a, a[0]), -np.ones((3, 3)))
    assert not agrees(lambda a: linalg.cho_factor(a), np.full((2, 2), np.nan))
    with pytest.warns(linalg.LinAlgWarning):
        njit(lambda a: linalg.lu_factor(a))(np.ones((2, 2)))


@pytest.mark.parametrize("cls", [sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix])
def test_sparse_matrices(cls):
    def use(a, x, m):
        products = a @ x, a.dot(m), a.T @ (a @ x), (a @ m).T @ a, (-a * 2).toarray()
        a.data[0] = 9.0
        return products, a.shape, a.nnz, a.diagonal(), a.sum(), a[1, -2], a.indices[a.indptr[1]], sparse.issparse(a)

    dense = np.array([[1.0, 0, 0, 2], [0, 0, 3, 0], [4, 5, 6, 0]])
    agrees(use, cls(dense), np.arange(4.0), matrix((4, 2), np.float64))
    given = cls(dense)
    halved = njit(lambda a: a.T / 2)(given)
    assert type(halved) is type(given.T)
    assert_same(halved.toarray(), dense.T / 2)
    given.indices[0] = 99
    with pytest.raises(IndexError):
        njit(lambda a: a @ np.ones(4))(given)


def test_quad_calls_compiled_code():
    integrand = low_level_callable(lambda x, rate=1.0: math.exp(-rate * x), "quad")
    assert scipy.integrate.quad(integrand, 0, np.inf)[0] == pytest.approx(1)
    assert scipy.integrate.quad(integrand, 0, np.inf, args=(4,))[0] == pytest.approx(0.25)
    area = low_level_callable(njit(lambda y, x: x * y**2), "quad")
    assert scipy.integrate.dblquad(area, 0, 2, 0, 1)[0] == pytest.approx(2 / 3)


def test_generic_filter_calls_compiled_code():
    image = RNG.normal(size=(6, 7))
    spread = low_level_callable(lambda window: window.max() - np.median(window), "generic_filter")
    want = scipy.ndimage.generic_filter(image, lambda window: window.max() - np.median(window), 3)
    assert_same(scipy.ndimage.generic_filter(image, spread, 3), want)


def test_an_exception_spoils_the_result(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    with warnings.catch_warnings(action="ignore"):
        assert math.isnan(scipy.integrate.quad(low_level_callable(lambda x: 1 / x, "quad"), -1, 1)[0])
    with pytest.raises(RuntimeError):
        scipy.ndimage.generic_filter(np.ones(3), low_level_callable(lambda window: window[5], "generic_filter"), 3)
    assert set(reported) == {ZeroDivisionError, IndexError}
