"""The transformations, as the guide describes them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
import scipy.special

from oxjit import (
    TypingError,
    custom_vjp,
    grad,
    guvectorize,
    hessian,
    jacfwd,
    jacobian,
    jvp,
    njit,
    objmode,
    prange,
    stop_gradient,
    value_and_grad,
    vectorize,
    vjp,
)
from oxjit.lib.scipy._derivatives import DIFFERENTIABLE

RANDOM = np.random.default_rng(0)
VECTOR, WEIGHTS = RANDOM.uniform(0.5, 1.5, 6), RANDOM.normal(size=(5, 5))
MATRIX = RANDOM.normal(size=(5, 5)) + 4 * np.eye(5)


def differences(f, x, step=1e-6):
    x = np.asarray(x)
    steps = (step * np.eye(x.size)).reshape(x.size, *x.shape)
    slopes = np.stack([(np.asarray(f(x + each)) - f(x - each)) / (2 * step) for each in steps], axis=-1)
    return slopes.reshape(slopes.shape[:-1] + x.shape)


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def overwrites(x):
    x *= x
    x[::2] += x[1::2]
    x[1:] = x[:-1]
    return np.sum(x**3)


def swaps(x):
    u, w = x.copy(), np.ones_like(x)
    for _ in range(5):
        w[1:-1] = np.sin(u[:-2]) * u[2:]
        u, w = w, u
    return u.sum() + (w * w).sum()


def rebinds_a_global(x):
    u = VECTOR
    for _ in range(4):
        u = u + 0.1 * np.sin(u * x)
    return np.prod(u)


def returns_early(x):
    total = 1.0
    for i in range(len(x)):
        for j in range(i):
            if x[j] > 1.2:
                continue
            total *= x[i] + x[j]
            if total > 20:
                return total * x[0]
    return total


def newton(x):
    root = x
    while abs(root * root - x) > 1e-14:
        root = (root + x / root) / 2
    return root


def layers(a):
    h = a
    for _ in range(3):
        h = np.tanh(0.1 * h @ a)
    return (h * WEIGHTS).sum()


def masks(x):
    y = x.copy()
    y[y > 1] = 0.3
    y[x < 0.8] = x[x < 0.8] ** 2
    return (y * y).sum() + np.sin(x[x > 1]).sum() + (x[np.array([0, 0, 2])] ** 2).sum()


@njit(parallel=True)
def on_threads(x):
    total = 0.0
    for i in prange(len(x)):
        total += np.sin(x[i]) * x[0]
    return total


@vectorize
def cube(x):
    return x * x * x


@guvectorize(["(float64[:], float64[:])"], "(n)->()")
def row_product(row, out):
    out[0] = row.prod()


def indexes_by_a_wide_integer(x):
    state, total = 2**62 + 12345, 0.0
    for _ in range(9):
        state = (state * 3 + 1) % (2**61 - 1) if state < 2**61 else state // 3
        total += x[state % 6] ** 3 * (state & 3)
    return total


PROGRAMS = [
    *((f, VECTOR) for f in (overwrites, swaps, rebinds_a_global, returns_early, masks, on_threads)),
    (indexes_by_a_wide_integer, VECTOR),
    (newton, 2.0),
    (layers, MATRIX),
    (layers, np.asfortranarray(MATRIX)),
    (swaps, np.repeat(VECTOR, 2)[::2]),
    (lambda a: cube(a).sum() + row_product(a).sum(), MATRIX),
    (lambda x: (np.sort(x) ** 2 * VECTOR).sum() + np.median(x) ** 2 + np.quantile(x, 0.3), VECTOR),
    (lambda a: (np.linalg.solve(a, a[0] ** 2) ** 2).sum(), MATRIX),
    (lambda a: (np.linalg.inv(a) * WEIGHTS).sum(), MATRIX),
    (lambda a: np.linalg.det(a / 4) + np.linalg.slogdet(a)[1], MATRIX),
    (lambda a: (np.linalg.cholesky(a @ a.T) * WEIGHTS).sum(), MATRIX),
    (lambda x: np.where(x > 1, np.sqrt(x - 1), x * x).sum(), VECTOR),
    (lambda x: np.logaddexp(0, x).sum(), np.zeros(2)),
    (lambda x: math.fsum(x) ** 2, np.array([1.0, -1.0, 2.0])),
    (lambda x: (x[0] * x[1] - 1) ** 2, np.ones(2)),
    (lambda x: x[0] ** x[1] + (x[:1] ** x[2]).sum() + x[0] ** x[3] + x[0] ** x[4], np.array([1.5, 2, 0.5, 1, 0])),
    (lambda x: math.lgamma(x[0]) + math.gamma(x[1]), np.array([-1.3, 4.0])),
]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("f", "x"), PROGRAMS)
def test_first_and_second_derivatives_agree_with_differences(f, x):
    before, slope = np.copy(x), grad(f)
    assert_close(slope(x), differences(f, x))
    assert_close(jacfwd(f)(x), slope(x))
    assert_close(hessian(f)(x), differences(slope, x))
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_special_function(name):
    ufunc = getattr(scipy.special, name)
    f = (lambda x: ufunc(x[0])) if ufunc.nin == 1 else (lambda x: ufunc(x[0], x[1]))
    slope = grad(f)
    for x in np.array([[each, 0.7] for each in (-2.5, -0.5, 0, 0.25, 0.5, 1, 2, 3, 8)]):
        with np.errstate(all="ignore"):
            near, far = differences(f, x), differences(f, x, 1e-5)
        if np.isfinite([f(x), *near]).all() and np.allclose(near, far):
            assert_close(slope(x), near)


def test_the_gradient_of_a_prange_loop_runs_on_threads_and_loses_nothing():
    def energy(x, neighbours):
        total = 0.0
        for i in prange(len(x)):
            for j in neighbours[i]:
                total += np.sin(x[i] - x[j]) * x[0]
        return total

    x, neighbours = RANDOM.random(50_000), RANDOM.integers(0, 100, (50_000, 4))
    threaded = grad(njit(energy, parallel=True))
    np.testing.assert_allclose(threaded(x, neighbours), grad(energy)(x, neighbours), atol=1e-8)
    assert "each thread accumulates into its own copy" in str(threaded.explain(x, neighbours))


@pytest.mark.filterwarnings("error")
def test_a_sum_into_bins_is_no_race():
    @njit(parallel=True)
    def f(x, bins):
        totals = np.zeros(10)
        for i in prange(len(x)):
            totals[bins[i]] += x[i]
        return (totals * totals).sum()

    x, bins = RANDOM.random(50_000), RANDOM.integers(0, 10, 50_000)
    assert_close(grad(f)(x, bins), 2 * np.bincount(bins, x)[bins])


def test_reverse_mode_nests():
    assert grad(grad(grad(np.sin)))(0.3) == pytest.approx(-np.cos(0.3))
    assert_close(jacobian(grad(swaps))(VECTOR), hessian(swaps)(VECTOR))
    assert_close(jacobian(grad(layers))(MATRIX), hessian(layers)(MATRIX))


@dataclass
class Spring:
    stiffness: float
    power: int
    lengths: np.ndarray


class Line(NamedTuple):
    slope: float
    offset: float


def test_a_gradient_has_the_structure_of_its_variable():
    found = grad(lambda s: s.stiffness**s.power * s.lengths.sum())(Spring(2.0, 3, np.ones(2)))
    assert (found.stiffness, found.power, list(found.lengths)) == (24, None, [8, 8])
    both = value_and_grad(lambda line, x, by=1: (by * (line.slope * x + line.offset), "aux"), (0, -1), has_aux=True)
    assert both(Line(2.0, 1.0), 5.0, by=2) == ((22, "aux"), (Line(10, 2), 4))
    assert grad(swaps)(VECTOR.astype("f")).dtype == np.float32
    assert grad(lambda z: (z * z).real)(1 + 2j) == 2 - 4j


def test_products_with_the_jacobian():
    def f(x, y):
        return x * y, np.sin(x).sum()

    x = np.array([0.0, 2.0])
    assert_close(jvp(f, (x, 3.0), (np.ones(2), 1.0))[1][0], [3, 5])
    pull_back = vjp(f, x, 3.0)[1]
    x[:] = 9
    of_x, of_y = pull_back((np.ones(2), 1.0))
    assert_close([*of_x, of_y], [4, 3 + np.cos(2), 2])
    for transformation in jacobian, jacfwd:
        of_x, of_y = transformation(lambda x, y: x * y, (0, 1))(x, 3.0)
        assert (of_x.tolist(), of_y.tolist()) == ([[3, 0], [0, 3]], [9, 9])
    with pytest.raises(ValueError, match=r"a tangent has shape \(3,\), but must have \(2,\)"):
        jvp(f, (x, 3.0), (np.ones(3), 1.0))
    with pytest.raises(ValueError, match="a cotangent has shape"):
        pull_back((np.ones(1), 1.0))


def test_compiled_code_differentiates_a_closure():
    @njit
    def f(x, c):
        def g(y):
            return c * y**3

        return grad(g)(x), jvp(g, (x,), (2.0,))[1], vjp(g, x)[1](3.0)[0], hessian(g)(x), grad(lambda y: y * x)(x)

    assert f(2.0, 0.5) == (6, 12, 18, 6, 2)


@custom_vjp
def python_sine(x):
    return np.sin(x)


def sine_and_cosine(x):
    with objmode(y="float64[::1]"):
        y = np.array([math.sin(each) for each in x])
    return y, np.cos(x)


python_sine.defvjp(sine_and_cosine, lambda cosine, cotangent: (cosine * cotangent,))


def test_a_rule_takes_the_place_of_the_body():
    def f(x):
        for _ in range(3):
            x[:] = python_sine(x) * x
        return x.sum()

    assert_close(grad(f)(VECTOR), differences(f, VECTOR))
    assert_close(grad(lambda x: (x * stop_gradient(x)).sum())(VECTOR), VECTOR)


def test_stores_to_other_arguments_are_kept():
    def f(x, scratch, data):
        scratch[:] = x * data
        return (scratch * data).sum()

    scratch = np.zeros(2)
    assert (grad(f)(np.ones(2), scratch, np.full(2, 3.0)).tolist(), scratch.tolist()) == ([9, 9], [3, 3])
    with pytest.raises(ValueError, match="shares memory"):
        grad(f)(np.ones(2), scratch, scratch)


def test_the_values_at_kinks():
    assert (grad(abs)(0.0), grad(np.floor)(1.0), grad(math.sqrt)(0.0)) == (0, 0, np.inf)
    assert grad(lambda x, y: max(x, y) + np.minimum(x, y), (0, 1))(1.0, 1.0) == (2, 0)


def through_python(x):
    with objmode(y="float64"):  # here
        y = float(str(x))
    return x * y


def through_a_list(x):
    terms = [np.ones(2)]
    terms.append(np.full(2, x))  # here
    return terms[-1].sum()


def through_recursion(x, n=3):
    return 1.0 if n == 0 else x * through_recursion(x, n - 1)  # here


def through_bits(x):
    return (np.full(1, x).view(np.int64) + 1).view(np.float64)[0]  # here


def through_a_routine(x):
    return np.frombuffer((MATRIX * x).tobytes())[0]  # here


def through_a_special_function(x):
    return scipy.special.gammainc(x, 1.0)  # here


@pytest.mark.parametrize(
    "f",
    [through_python, through_a_list, through_recursion, through_bits, through_a_routine, through_a_special_function],
)
def test_what_has_no_rule_is_an_error_only_if_it_is_needed(f):
    for transformation in grad, jacfwd:
        with pytest.raises(TypingError, match=r"(?s)no-derivative.*# here.*custom_vjp"):
            transformation(f)(2.0)
    assert grad(lambda x: x * f(stop_gradient(x)))(2.0) == pytest.approx(f(2.0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grad(np.sin)(3), "with respect to floats"),
        (lambda: grad(np.sin)(VECTOR), "use `jacobian`"),
        (lambda: grad(np.sin, 1)(3.0), "`argnums` is 1"),
        (lambda: grad(np.sin, has_aux=True)(3.0), "returns a pair"),
        (lambda: grad(np.sum)(VECTOR.astype(np.float16)), "convert it to float32"),
        (lambda: jacfwd(python_sine)(VECTOR), "forward mode"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(TypingError, match=message):
        call()


def test_printing_what_varies_does_no_harm(capsys):
    def talkative(x):
        print(x, x.sum())
        return (x * x).sum()

    np.testing.assert_allclose(grad(talkative)(np.ones(2)), [2, 2])
    assert capsys.readouterr().out == "[1. 1.] 2.0\n"


def test_a_misuse_points_at_the_function():
    def square(x):
        return x * x

    with pytest.raises(TypingError, match=r"(?s)with respect to floats.*def square\(x\)"):
        grad(square)(3)
