"""Functions that are divided, so that their parts compile on separate threads."""

import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest

import oxjit
from oxjit import njit

_spec = importlib.util.spec_from_file_location("long", Path(__file__).parents[2] / "benchmarks/long_functions.py")
long_functions = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(long_functions)


def definitions(function):
    return function.inspect_llvm(function.signatures[0]).count("define ")


def arguments():
    return np.linspace(0, 1, 45), np.linspace(1, 0, 45), 0.5, 0.25


@pytest.mark.parametrize(
    ("kind", "length"), [("scalars", 400), ("branches", 900), ("loops", 40), ("arrays", 20), ("containers", 40)]
)
def test_pieces_give_the_bits_of_the_whole(kind, length, monkeypatch):
    names = {"np": np, "math": math}
    exec(long_functions.source(kind, length).replace("return y", "y += 1"), names)
    split, whole = njit(names["long"]), njit(names["long"])
    result = split(*arguments())
    monkeypatch.setenv("OXJIT_OMIT", "split_functions")
    assert result == whole(*arguments()) == pytest.approx(names["long"](*arguments()))
    assert definitions(split) > definitions(whole)


def two_sums(a, picks):
    first = (a * a).sum() + (a + 1).max()
    for i in range(len(picks)):
        first += a[picks[i]]
    return first + (a[1:] * a[:-1]).sum()


@pytest.mark.parametrize("threads", [1, oxjit.config.NUM_THREADS])
def test_a_piece_raises_from_its_own_line(threads, monkeypatch):
    monkeypatch.setattr(oxjit.config, "DISABLE_CACHE", 1)
    compiled, a, before = njit(two_sums), np.arange(40.0), oxjit.get_num_threads()
    oxjit.set_num_threads(threads)
    try:
        assert compiled(a, np.array([1, -2])) == two_sums(a, np.array([1, -2]))
    finally:
        oxjit.set_num_threads(before)
    assert definitions(compiled) > 1
    with pytest.raises(IndexError, match="40") as raised:
        compiled(a, np.array([1, 40]))
    assert raised.traceback[-1].lineno + 1 == two_sums.__code__.co_firstlineno + 3


def sums_in_a_box(a, given=None):
    box = np.zeros(2) if given is None else given
    for i in range(len(a)):
        box[0] += a[i] * a[i]
    for i in range(len(a)):
        box[1] = max(box[1], a[i] + box[0])
    for i in range(len(a)):
        box[0] -= a[i] / box[1]
    return box[0] + box[1]


def test_loops_that_share_a_small_array_stay_together():
    own, lent, a = njit(sums_in_a_box), njit(sums_in_a_box), np.arange(20.0)
    assert own(a) == lent(a, np.zeros(2)) == sums_in_a_box(a)
    assert definitions(own) == 1 < definitions(lent)
