"""Whose state a draw uses. The streams themselves are checked in rows_random.py."""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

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
