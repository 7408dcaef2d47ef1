"""Sorts, order statistics, scans, histograms and random numbers under `target="cuda"`."""

import random

import numpy as np
import pytest
from scipy import stats

from conftest import DEVICE
from oracle import agrees, assert_same
from oxjit import cuda, njit, prange
from oxjit.lib.numpy.reductions._order_statistics import METHODS

offload = njit(target="cuda")
rng = np.random.default_rng(0)
#: The interpreter of the stand-in driver is slow.
SCALE = 300 if DEVICE == "gpu" else 1


def with_ties(shape, dtype):
    values = rng.integers(-99, 99, shape).astype(dtype)
    if values.dtype.kind == "c":
        values.imag = rng.integers(0, 3, shape)
    if values.dtype.kind in "fc":
        values[rng.random(shape) < 0.05] = np.nan
    return values


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f4", "f8", "c16"])
def test_sorts_are_numpys_stable_ones(dtype):
    both = offload(lambda a: (np.sort(a), np.argsort(a)))
    for shape in [0, 1, 12, 300, 2817, 6001 * SCALE, (40, 7), (3, 33), (2, 3100), (0, 50), (3, 0)]:
        a = with_ties(shape, dtype)
        assert_same(both(a), (np.sort(a), np.argsort(a, kind="stable")))


def sorts_in_place(a):
    a[::2, ::-1].sort()
    a.sort(0)
    return np.sort(a, None), np.lexsort((a[0], a[1])), np.partition(a, 3)[:, 3], a[0][np.argpartition(a[0], 5)[5]]


def sets(a, b):
    found = np.unique(a, return_index=True, return_inverse=True, return_counts=True)
    return *found, np.unique(b), np.isin(a, b), np.union1d(a, b), np.intersect1d(a, b), np.setdiff1d(a, b)


def medians(a):
    return np.median(a), np.nanmedian(a), np.nanmedian(a, 0), np.median(a, -1, keepdims=True), np.median(a[:1])


def percentiles(a, q):
    return np.percentile(a, 30), np.nanpercentile(a, q), np.nanquantile(a, [0.1, 1], 0), np.percentile(a, q, -1)


@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_what_is_built_on_sorting(dtype):
    a = with_ties((9, 70), dtype)
    assert agrees(sorts_in_place, a, target="cuda")
    assert agrees(sets, a, with_ties(50, dtype), target="cuda")
    assert agrees(medians, a, target="cuda")
    assert agrees(percentiles, a, np.array([0, 12.5, 100]), target="cuda")
    with pytest.raises(ValueError, match="range"):
        offload(percentiles)(a, np.array([101.0]))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_of_quantiles(method):
    assert agrees(lambda a, q: np.quantile(a, q, method=method), rng.random(20), np.linspace(0, 1, 41), target="cuda")


def test_a_thread_sorts_its_own_arrays():
    @cuda.jit
    def median_filter(image, out):
        y, x = cuda.grid(2)
        window = cuda.local.array(9, np.float64)
        for k in range(9):
            window[k] = image[y + k // 3, x + k % 3]
        out[y, x] = np.median(window)

    def by_rows(a):
        out = np.empty(a.shape)
        for i in prange(len(a)):
            out[i] = np.sort(a[i]) + np.argsort(a[i], kind="stable") + np.percentile(a[i], 20)
        return out

    image, out = rng.random((6, 7)), np.zeros((4, 5))
    median_filter[1, (4, 5)](image, out)
    assert_same(out, np.median(np.lib.stride_tricks.sliding_window_view(image, (3, 3)), (2, 3)))
    assert agrees(by_rows, rng.integers(0, 20, (5, 130)), target="cuda")


@pytest.mark.parametrize("dtype", ["i1", "f4", "i8", "c16"])
def test_scans_of_many_tiles(dtype):
    scan = offload(lambda a: np.cumsum(a, -1, a.dtype))
    # Past 32 tiles there is a second level of totals, and past 1,024 a third.
    for shape in [3841, (3, 5000), *[45_000 * SCALE] * (dtype == "c16" or DEVICE != "standin")]:
        a = rng.integers(-3, 4, shape).astype(dtype)
        assert_same(scan(a), np.cumsum(a, -1, dtype))


def test_a_scan_of_floats_has_the_same_bits_in_every_run():
    scan, a = offload(lambda a: a.cumsum()), cuda.to_device(rng.random(20_000 * SCALE, np.float32))
    assert len({scan(a).copy_to_host().tobytes() for _ in range(3)}) == 1


def histograms(x, y, count):
    weighted = np.histogram(x, count, (-1, 1), weights=y)
    return *np.histogram(x, count), *weighted, *np.histogram2d(x, y, 5), np.bincount((x * x * count).astype(np.int64))


@pytest.mark.parametrize("count", [7, 9000])
def test_histograms_whether_or_not_the_bins_fit_in_shared_memory(count):
    assert agrees(histograms, *rng.normal(size=(2, 5000 * SCALE)), count, target="cuda", rtol=1e-6)


DISTRIBUTIONS = {
    "random": ((), stats.uniform()),
    "normal": ((2, 3), stats.norm(2, 3)),
    "exponential": ((2,), stats.expon(0, 2)),
    "gamma": ((0.4, 2), stats.gamma(0.4, 0, 2)),
    "beta": ((0.3, 5), stats.beta(0.3, 5)),
    "f": ((3, 9), stats.f(3, 9)),
    "gumbel": ((1, 2), stats.gumbel_r(1, 2)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "logistic": ((1, 2), stats.logistic(1, 2)),
    "lognormal": ((0, 0.5), stats.lognorm(0.5)),
    "noncentral_f": ((3, 8, 2), stats.ncf(3, 8, 2)),
    "pareto": ((3,), stats.lomax(3)),
    "power": ((3,), stats.powerlaw(3)),
    "rayleigh": ((2,), stats.rayleigh(0, 2)),
    "standard_cauchy": ((), stats.cauchy()),
    "standard_t": ((4,), stats.t(4)),
    "triangular": ((0, 1, 4), stats.triang(0.25, 0, 4)),
    "wald": ((2, 3), stats.invgauss(2 / 3, 0, 3)),
    "weibull": ((1.5,), stats.weibull_min(1.5)),
    "randint": ((-3, 9), stats.randint(-3, 9)),
    "binomial": ((100, 0.3), stats.binom(100, 0.3)),
    "geometric": ((0.2,), stats.geom(0.2)),
    "negative_binomial": ((3, 0.4), stats.nbinom(3, 0.4)),
    "poisson": ((40,), stats.poisson(40)),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_draws_follow_their_distribution(name):
    (parameters, expected), draw, count = DISTRIBUTIONS[name], getattr(np.random, name), 2000 * SCALE

    @offload
    def sample(count):
        np.random.seed(1)
        return draw(*parameters, count)

    points = expected.ppf(np.linspace(0.02, 0.98, 25))
    below = (sample(count)[:, None] <= points).mean(0)
    # Kolmogorov's bound, which one sample in 10,000 would pass by chance.
    assert np.abs(below - expected.cdf(points)).max() < 2.23 / count**0.5


def test_a_seed_fixes_the_draws_and_no_two_launches_repeat_them():
    @offload
    def walks(seed, steps):
        np.random.seed(seed)
        random.seed(seed)
        ends = np.zeros((2, 300))
        for turn in range(2):
            for i in prange(300):
                for _ in range(steps):
                    ends[turn, i] += np.random.randn() + random.random() - 0.5
        return ends

    first = walks(3, 4)
    assert_same(walks(3, 4), first)
    assert len(np.unique([first, walks(4, 4)])) == 1200 and 1.8 < first.std() < 2.4


def test_shuffles_and_choices():
    @offload
    def picks(a, p):
        return np.random.permutation(a), np.random.choice(a, 50, False), np.random.choice(3, 2000, p=p)

    a = np.arange(500) * 2
    shuffled, distinct, weighted = picks(a, np.array([0.25, 0, 0.75]))
    assert sorted(shuffled) == list(a) != list(shuffled) and len(set(distinct) & set(a)) == 50
    assert set(weighted) == {0, 2} and 0.68 < (weighted == 2).mean() < 0.82
