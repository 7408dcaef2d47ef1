"""The rules that the table's sweep does not reach: SciPy's, those of random draws, higher orders, and ties."""

import random

import mpmath as mp
import numpy as np
import pytest
from numpy import linalg as la
from scipy import linalg, special
from special_references import FUNCTIONS

from oxjit import TypingError, grad, jvp, njit, value_and_grad

STEP = 1e-5


def noise(shape, dtype=float, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return real + 1j * imaginary if dtype is complex else real


def difference(f, *args):
    """In the first argument, at 0."""
    return (f(STEP, *args) - f(-STEP, *args)) / (2 * STEP)


def forward(f):
    return njit(lambda t, *args: jvp(lambda t: f(t, *args), (t,), (1.0,))[1])


def score(a):
    """A number that depends on every element, and not linearly."""
    return np.sin((a.real + 0.5 * a.imag).ravel() + np.arange(a.size)).sum()


def check_orders(function, inputs, transformations):
    """Along a curve through each input, each derivative agrees with the differences of the one before."""

    @njit
    def along(t, a, direction):
        return function(a + np.sin(t + t * t) * direction)

    chain = [along]
    for transformation in transformations:
        chain.append(transformation(chain[-1]))
    for a in inputs:
        args = a, noise(a.shape, complex if np.iscomplexobj(a) else float, 1)
        for lower, higher in zip(chain, chain[1:], strict=False):
            assert higher(0.0, *args) == pytest.approx(difference(lower, *args), rel=2e-5, abs=1e-6)


def eigenvectors(a):
    w, v = la.eigh(a)
    return score((v * np.exp(w)[..., None, :]) @ np.conj(v).mT) + score(abs(v))


def general_eigenvectors(a):
    w, v = la.eig(a)
    return np.sin(w.real * w.imag + abs(v[0]) + 2 * abs(v[1]) * w.real).sum()


def singular_vectors(a):
    u, s, vh = la.svd(a)
    k = len(s)
    spaces = score(u[:, k:] @ np.conj(u[:, k:]).T) + score(np.conj(vh[k:]).T @ vh[k:])
    return score((u[:, :k] * s**2) @ vh[:k]) + spaces


def orthogonal_factors(a):
    q, r = la.qr(a, "complete")
    k = min(a.shape)
    return score(q[:, :k]) + score(r) + score(q[:, k:] @ np.conj(q[:, k:]).T)


def spectra(a):
    return score(np.fft.irfft(np.fft.rfft(a, axis=0) ** 2, 7, 0) / 9)


def oblong(dtype):
    return [noise(shape, dtype) for shape in ((5, 3), (2, 4), (3, 3))]


DECOMPOSITIONS = {
    "eigh": (eigenvectors, [noise((2, 3, 3), complex)]),
    "eig": (general_eigenvectors, [noise((3, 3), complex)]),
    "svd": (singular_vectors, oblong(complex)),
    "svdvals": (lambda a: score(la.svd(a, compute_uv=False)), oblong(float)),
    "qr": (orthogonal_factors, oblong(complex)),
    # It drops a value that is not small, and keeps equal ones.
    "pinv": (lambda a: score(la.pinv(a, 0.5)), [*oblong(complex), np.eye(3, 2) + 0j]),
    "det": (lambda a: la.det(a), [np.ones((3, 3)), np.arange(9.0).reshape(3, 3) / 7, noise((3, 3))]),
    "roots": (lambda a: score(np.sort(np.roots(a))), [np.array([1.0, -3, 2, 0])]),
    "fft": (spectra, [noise((n, 2)) for n in (1, 8, 13)]),
}


@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_second_derivatives(name):
    check_orders(*DECOMPOSITIONS[name], (grad, forward))


def test_third_derivatives():
    check_orders(eigenvectors, [noise((3, 3))], (forward, forward, forward))
    check_orders(lambda x: (special.j0(x) * special.rel_entr(x * x, 2 + x)).sum(), [noise((2,))], (grad, grad, grad))


def definite(a):
    return a @ a.T + np.eye(len(a))


SCIPY_ROUTINES = {
    "solve_triangular": lambda a: linalg.solve_triangular(a + 3 * np.eye(4), a[0], trans=1),
    "cho_solve": lambda a: linalg.cho_solve(linalg.cho_factor(definite(a)), a[0]),
    "lu_solve": lambda a: linalg.lu_solve(linalg.lu_factor(a), a[0] ** 2),
    "lu": lambda a: linalg.lu(a, True)[0],
    "solve_banded": lambda a: linalg.solve_banded((1, 1), a[:3], a[3]),
    "solveh_banded": lambda a: linalg.solveh_banded(a[:2] + np.array([[0.0], [9.0]]), a[3]),
    "expm": lambda a: linalg.expm(a),
    "eigvalsh": lambda a: linalg.eigvalsh(a, definite(a.T)),
    "toeplitz, block_diag": lambda a: linalg.block_diag(linalg.toeplitz(a[0], a[1]), a),
    "softmax": lambda a: special.softmax(a, 0) + special.log_softmax(a) + special.logsumexp(a, 1, a * a),
}


@pytest.mark.parametrize("name", SCIPY_ROUTINES)
def test_routines_of_scipy(name):
    routine = SCIPY_ROUTINES[name]
    for transformation in grad, forward:
        check_orders(lambda a: score(routine(a)), [noise((4, 4))], (transformation,))


def test_a_weight_of_zero_has_a_derivative():
    slopes = grad(lambda b: special.logsumexp(np.array([0.0, 1.0]), b=b))(np.array([1.0, 0.0]))
    np.testing.assert_allclose(slopes, [1, np.e])


def test_where_a_decomposition_has_no_derivative_its_value_is_right_and_its_slope_is_not_finite():
    for f, a in [
        (lambda a: la.eigh(a)[1][0, 1], np.eye(2)),
        (lambda a: la.svd(a)[0][0, 1], np.eye(2)),
        (lambda a: la.qr(a)[0][0, 1], np.zeros((2, 2))),
        (lambda a: la.qr(a)[0][0, 1], np.outer(noise((3,)), noise((2,)))),
    ]:
        value, slopes = value_and_grad(f)(a)
        assert value == njit(f)(a) and not np.isfinite(slopes).all()


def test_a_tie_does_no_harm_to_the_other_vectors():
    check_orders(lambda a: score(la.eigh(a)[1][:, -1] ** 2), [np.diag([1.0, 1, 2])], (grad,))


#: These have no closed form for the slope in their first arguments, or those are whole numbers.
FIXED_PARAMETERS = {
    **dict.fromkeys("chdtr chdtrc gammainc gammaincc iv ive jv kv kve polygamma stdtr yv".split(), 1),
    **{name: 1 for name in FUNCTIONS if name.startswith("eval_")},
    "betainc": 2,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_special_function_has_the_slope_that_mpmath_gives(name):
    function, case, fixed = getattr(special, name), FUNCTIONS[name], FIXED_PARAMETERS.get(name, 0)
    slopes = grad(lambda *args: function(*args), tuple(range(fixed, len(case.ranges))))
    for row in zip(*case.sample(4), strict=True):
        args = [x.item() if k < fixed else float(x) for k, x in enumerate(row)]
        if name == "comb":
            args.sort(reverse=True)
        for k, got in enumerate(slopes(*args), fixed):
            with mp.workdps(30):
                want = mp.re(mp.diff(case.reference, args, tuple(int(j == k) for j in range(len(args)))))
            assert got == pytest.approx(float(want), rel=1e-10, abs=1e-25)
    # SciPy's `eval_hermite` takes no float for its degree.
    for k in range(0 if name == "eval_hermite" else fixed):
        with pytest.raises(TypingError, match="no-derivative"):
            grad(lambda *args: function(*args), k)(*map(float, args))


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda x: special.zeta(x), -2.0, float(mp.zeta(-2, derivative=1))),
        (lambda x: special.rgamma(x), -3.0, -6.0),
        (lambda x: special.binom(x, 2.0), 0.0, -0.5),
        (lambda x: special.exprel(x), 0.0, 0.5),
        (lambda x: special.boxcox(np.e, x), 0.0, 0.5),
        (lambda x: special.j1(x) + special.i1(x), 0.0, 1.0),
        (lambda x: special.erfcx(x), 1e8, -1e-16 / np.sqrt(np.pi)),
        (lambda x: special.log_ndtr(x), -1e8, 1e8),
        (lambda x: special.gammainc(1.0, x), 0.0, 1.0),
        (lambda x: special.gammainc(0.5, x), 0.0, np.inf),
        (lambda x: special.stdtr(1.0, x), 0.0, 1 / np.pi),
    ],
)
def test_slopes_where_a_kernel_has_a_special_case(f, x, slope):
    assert value_and_grad(f)(x) == pytest.approx((f(x), slope), rel=1e-12, abs=0)


def draws(rng, a, b):
    shifted = rng.normal(a, b) + rng.uniform(a, b) + rng.gumbel(a, b) + rng.laplace(a, b) + rng.logistic(a, b)
    scaled = rng.exponential(b) + rng.rayleigh(b) + rng.gamma(2.5, b) + rng.lognormal(a, b)
    shaped = rng.weibull(b) + rng.pareto(b) + rng.power(b) + rng.triangular(a, b, 2 * b) + rng.vonmises(a, 2.0)
    return shifted + scaled + shaped + score(rng.normal(a, b, 3)) + score(rng.laplace(a * np.arange(3), b, (2, 3)))


def legacy_draws(t, seed):
    np.random.seed(seed)
    return draws(np.random, 0.5 + t, 1.5 + 2 * t)


def generator_draws(t, seed):
    return draws(np.random.default_rng(seed), 0.5 + t, 1.5 + 2 * t)


def python_draws(t, seed):
    random.seed(seed)
    a, b = 0.5 + t, 1.5 + 2 * t
    shifted = random.gauss(a, b) + random.normalvariate(a, b) + random.uniform(a, b) + random.vonmisesvariate(a, 2.0)
    scaled = random.expovariate(b) + random.gammavariate(2.5, b) + random.lognormvariate(a, b)
    return shifted + scaled + random.paretovariate(b) + random.weibullvariate(a, b) + random.triangular(a, 2 * b, b)


@pytest.mark.parametrize("f", [legacy_draws, generator_draws, python_draws])
def test_draws_are_the_same_and_move_with_their_parameters(f):
    both, slope = value_and_grad(f), grad(f)
    curvature = forward(slope)
    for seed in range(4):
        assert both(0.0, seed)[0] == pytest.approx(f(0.0, seed), rel=1e-14)
        assert slope(0.0, seed) == pytest.approx(difference(f, seed), rel=1e-6)
        assert curvature(0.0, seed) == pytest.approx(difference(slope, seed), rel=1e-5)


@pytest.mark.parametrize(
    "f", [lambda a: np.random.gamma(a), lambda a: np.random.beta(a, 2.0), lambda a: np.random.vonmises(0.0, a)]
)
def test_the_shape_of_a_draw_by_rejection_has_no_derivative(f):
    with pytest.raises(TypingError, match="no-derivative"):
        grad(f)(1.5)
