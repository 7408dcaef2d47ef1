"""What the library's table cannot show by comparing with NumPy."""

import gc

import numpy as np
import pytest
from numpy import linalg as la

from oxjit import _native, get_num_threads, njit, prange, set_num_threads
from samples import sample

svd, qr = njit(lambda a: la.svd(a)), njit(lambda a: la.qr(a))
eig, eigh = njit(lambda a: la.eig(a)), njit(lambda a: la.eigh(a))
eigvalsh = njit(lambda a: la.eigvalsh(a))


def awkward(n):
    rng, eye = np.random.default_rng(n), np.eye(n)
    yield from (eye * 0, eye, np.ones((n, n)), np.roll(eye, 1, 1), np.arange(n * n * 1.0).reshape(n, n))
    yield from (np.eye(n, k=1), np.eye(n, k=1) + np.diag(1 + np.arange(n) * 1e-15))
    yield from (rng.normal(size=(n, 2)) @ rng.normal(size=(2, n)), (rng.random((n, n)) < 1.5 / n) * 1.0)
    yield from (rng.normal(size=(n, n)) * scale for scale in (1e-300, 1e300))
    yield 1 / (np.arange(n)[:, None] + np.arange(n) + 1)


def assert_near(got, want):
    assert np.abs(got - want).max() <= 1e-11 * np.abs(want).max()


@pytest.mark.parametrize("n", [2, 5, 40])
@pytest.mark.parametrize("factor", [1, 1 + 0.5j])
def test_awkward_matrices_are_decomposed(n, factor):
    for a in (each * factor for each in awkward(n)):
        hermitian = a + a.conj().T
        (u, s, vh), (q, r), (w, v) = svd(a), qr(a), eigh(hermitian)
        assert_near(u * s @ vh, a)
        assert_near(q @ np.triu(r), a)
        assert_near(v * w @ v.conj().T, hermitian)
        for basis in (u, vh, q, v):
            assert_near(basis.conj().T @ basis, np.eye(n))
        general = a if np.iscomplexobj(a) else hermitian
        w, v = eig(general)
        assert np.abs(general @ v - v * w).max() <= 1e-11 * np.abs(general).max()
        assert_near(la.norm(v, axis=0), 1)


@pytest.mark.parametrize(
    ("function", "argument", "advice"),
    [
        (lambda a: la.eigvals(a), np.array([[0.0, 1], [-1, 0]]), "complex128"),
        (lambda p: np.roots(p), np.array([1.0, 0, 1]), "complex128"),
        (lambda a: la.matrix_power(a, a[0, 0]), np.array([[-1, 0], [0, 2]]), "float64"),
        (lambda a: np.cross(a, a), np.ones(2), "3 components"),
    ],
)
def test_a_result_whose_type_would_depend_on_values_is_an_error(function, argument, advice):
    with pytest.raises(ValueError, match=advice):
        njit(function)(argument)


@pytest.mark.parametrize(
    ("function", "value", "message"),
    [
        (lambda a: la.inv(a + 0), 1.0, "Singular"),
        (lambda a: la.solve(a, a + 1), 1.0, "Singular"),
        (lambda a: la.cholesky(-a), 1.0, "positive definite"),
        (lambda a: la.lstsq(a, a[0]), np.nan, "NaN"),
        (lambda a: la.norm(a[None], 2, (1, 2)), np.inf, "infs"),
    ],
)
def test_a_failure_leaks_nothing(function, value, message):
    compiled = njit(function)

    def live_after_failing():
        with pytest.raises(la.LinAlgError, match=message):
            compiled(np.full((30, 30), value, np.float32))
        gc.collect()
        return _native.statistics()[1]

    assert live_after_failing() == live_after_failing()


def test_named_results_pass_for_tuples():
    @njit("Tuple((f8[:], f8[:, :]))(f8[:, :])")
    def decomposed(a):
        if len(a) == 1:
            return a[0], np.ones((1, 1))
        return la.eigh(a)

    assert_near(decomposed(np.diag([3.0, 1.0]))[0], [1, 3])


def test_routines_run_inside_parallel_loops():
    def solved(a):
        out = np.empty_like(a)
        for k in prange(len(a)):
            out[k] = la.solve(a[k], a[k] @ a[k].T)
        return out

    a = sample((4, 130, 130)) + 100 * np.eye(130)
    assert_near(njit(parallel=True)(solved)(a), a.swapaxes(-1, -2))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, v: la.norm(a[0] - v),
        lambda a, v: (a @ v).sum(),
        lambda a, v: np.cross(a[0], v) @ v,
        lambda a, v: np.einsum("i,ij,j", v, a, v),
        lambda a, v: np.trace(a),
    ],
)
def test_small_operations_allocate_nothing(function):
    compiled, args = njit(function), (sample((3, 3)), sample(3, seed=1))
    compiled(*args)
    before = _native.statistics()
    assert compiled(*args) == pytest.approx(function(*args), abs=1e-12)
    assert _native.statistics() == before


@pytest.mark.parametrize("n", [1, 2, 3, 6, 13, 32, 33])
def test_eigenvalues_alone_are_numpys(n):
    rng, steps = np.random.default_rng(n), np.eye(n, k=1)
    graded = 10.0 ** -np.linspace(0, 150, n)
    others = [steps + np.diag(abs(np.arange(n) - n // 2)) / 2, np.eye(n) + steps * 1e-9, steps * graded]
    others += [rng.normal(size=(n, n)) * np.outer(weights, weights) for weights in (graded, graded[::-1])]
    others += [rng.integers(-1, 2, (n, n)) * (rng.random((n, n)) < 0.3) for _ in range(100)]
    others += [rng.normal(size=(n, n)) * 10.0 ** rng.integers(-200, 1, (n, n)) for _ in range(100)]
    for a in (*awkward(n), *others):
        # Only the lower triangle may be read.
        lower = np.tril(a + a.T) + np.triu(np.full((n, n), np.nan), 1)
        want = la.eigvalsh(a + a.T)
        assert np.abs(eigvalsh(lower) - want).max() <= 2e-14 * np.abs(want).max()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_large_products_with_a_vector_have_the_same_bits_at_any_thread_count(dtype):
    @njit
    def both_ways(a, x, y):
        return a @ x, y @ a

    rng, most = np.random.default_rng(0), get_num_threads()
    for shape in [(603, 491), (17, 20_003), (9001, 37), (130, 4200), (40, 30)]:
        whole = rng.normal(size=(shape[0] + 1, shape[1] + 2)).astype(dtype)
        x, y = (rng.normal(size=2 * n).astype(dtype)[::-2] for n in shape[::-1])
        for a in (whole[1:, 1:-1], np.asfortranarray(whole)[1:, 1:-1], whole[:0:-1, 2:]):
            found = np.hstack(both_ways(a, x, y))
            want = np.hstack((a @ x.astype(float), y.astype(float) @ a))
            assert np.abs(found - want).max() <= 100 * np.finfo(dtype).eps * np.abs(want).max()
            set_num_threads(1)
            try:
                np.testing.assert_array_equal(np.hstack(both_ways(a, x, y)), found)
            finally:
                set_num_threads(most)


@pytest.mark.parametrize("factor", [1, 1 + 0.5j])
def test_a_product_with_its_own_transpose_is_symmetric(factor):
    @njit
    def products(a):
        return a.T @ a, a @ a.T, a[1:] @ a[:-1].T, a[:-1] @ a.T

    for shape in [(32, 1), (33, 47), (301, 170), (49, 1000)]:
        a = np.random.default_rng(0).normal(size=shape) * factor
        found = products(a)
        for got, want in zip(found, products.py_func(a), strict=True):
            assert_near(got, want)
        np.testing.assert_array_equal(found[1], found[1].T)
