"""Whose state a draw uses. The streams themselves are checked in rows_random.py."""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oxjit import njit, prange


@njit
def seed(value):
    np.random.seed(value)
    random.seed(value)


@njit(nogil=True)
def draw():
    return np.random.random(), random.random()


def first_draws(value):
    return np.random.RandomState(value).random(), random.Random(value).random()


def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_the_interpreter_has_its_own_state():
    seed(1)
    np.random.seed(2)
    random.seed(2)
    assert draw() == first_draws(1)
    assert (np.random.random(), random.random()) == first_draws(2)


def test_each_thread_has_its_own_state():
    seed(1)
    unseeded = [on_new_thread(draw), on_new_thread(draw)]
    assert on_new_thread(lambda: seed(2) or draw()) == first_draws(2)
    assert draw() == first_draws(1)
    assert len({*unseeded[0], *unseeded[1], *first_draws(1)}) == 6


def test_seeding_with_none_starts_an_unknown_stream():
    found = set()
    for value in (1, None, None):
        seed(1)
        seed(value)
        found.update(draw())
    assert len(found) == 6


def test_pool_threads_do_not_repeat_each_other():
    @njit(parallel=True)
    def fill(out):
        np.random.seed(0)
        for i in prange(len(out)):
            out[i] = np.random.random()
        return out

    assert len(np.unique(fill(np.zeros(200_000)))) == 200_000


def test_a_loop_that_seeds_each_iteration_is_repeatable():
    def fill(out):
        for i in prange(len(out)):
            np.random.seed(i)
            out[i] = np.random.normal()
        return out

    np.testing.assert_array_equal(njit(parallel=True)(fill)(np.zeros(3000)), fill(np.zeros(3000)))


def test_draws_are_neither_merged_nor_dropped_nor_reordered():
    def mixed(n):
        np.random.seed(3)
        np.random.rand(n)
        first, second = np.random.rand(n), np.random.rand(n)
        return (second - first + np.random.rand()).sum(), np.random.rand() - np.random.rand()

    np.testing.assert_allclose(njit(parallel=True)(mixed)(100_000), mixed(100_000), rtol=1e-9)


def test_forked_children_do_not_repeat_their_parent():
    seed(1)
    draw()
    reader, writer = os.pipe()
    for _ in range(2):
        child = os.fork()
        if child == 0:
            try:
                os.write(writer, np.array(draw()).tobytes())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert len({*np.frombuffer(pipe.read()), *draw()}) == 6


def test_a_generator_advances_whether_passed_or_captured():
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    found = [njit(lambda rng: rng.normal())(ours), njit(lambda: ours.normal())(), ours.normal()]
    assert found == list(theirs.normal(size=3))


def test_each_iteration_can_have_its_own_generator():
    def fill(generators):
        out = np.empty(len(generators))
        for i in prange(len(out)):
            out[i] = generators[i].random(1000)[-1]
        return out

    ours, theirs = (np.random.default_rng(1).spawn(8) for _ in range(2))
    np.testing.assert_array_equal(njit(parallel=True)(fill)(ours), fill(theirs))


def test_a_generator_is_not_kept_after_a_call():
    rng, function = np.random.default_rng(1), njit(lambda rng: rng.random())
    function(rng)
    before = sys.getrefcount(rng)
    function(rng)
    assert sys.getrefcount(rng) == before


def long_draws(rng, sizes):
    """Enough to reach every layer of the ziggurats and their tails. Odd counts of words fall between the arrays."""
    out = [rng.random(0)]
    for n in sizes:
        out.append(rng.normal(1.5, 2.0, n))
        out.append(rng.integers(-3, 1000, n) * 1.0)
        out.append(rng.exponential(0.5, (n, 2)).ravel())
        out.append(rng.uniform(-1.0, 3.0, n))
        out.append(rng.permutation(n) * 1.0)
        singles = np.empty(n)
        for i in range(n):
            singles[i] = rng.standard_normal() + rng.integers(1 + i**3) * rng.random() - rng.standard_exponential()
        out.append(singles + rng.gamma(2.0))
    return out


compiled_long_draws = njit(long_draws)


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_long_streams_of_a_generator_are_numpys(kind):
    ours, theirs = (np.random.Generator(getattr(np.random, kind)(7)) for _ in range(2))
    sizes = np.array([0, 1, 3, 30_001])
    np.testing.assert_array_equal(np.hstack(compiled_long_draws(ours, sizes)), np.hstack(long_draws(theirs, sizes)))
    np.testing.assert_equal(ours.bit_generator.state, theirs.bit_generator.state)


def test_arrays_of_any_length_leave_the_legacy_stream_where_numpy_does():
    def batches(sizes):
        np.random.seed(5)
        out = [np.random.rand(0)]
        for n in sizes:
            out.append(np.random.normal(1.0, 3.0, n))
            out.append(np.random.randint(0, 5, n % 4) * 1.0)
            out.append(np.random.uniform(2.0, 5.0, n))
            out.append(np.random.exponential(2.0, n))
            out.append(np.random.randn(n, 3).ravel())
        return out

    sizes = np.array([*range(40), 127, 128, 129, 311, 312, 313, 5001])
    np.testing.assert_array_equal(np.hstack(njit(batches)(sizes)), np.hstack(batches(sizes)))


def test_seeds_give_their_streams_in_whatever_order_they_come():
    def last_draws(seeds):
        out = np.empty(len(seeds))
        for i, value in enumerate(seeds):
            np.random.seed(value)
            out[i] = np.random.rand(1000)[-1]
        return out

    steps = [range(20), range(23, 40), [7] * 12, range(900, 0, -70), range(2**32 - 5, 2**32), range(6), [3, 9, 4, 4, 1]]
    seeds = np.concatenate(steps)
    np.testing.assert_array_equal(njit(last_draws)(seeds), last_draws(seeds))
