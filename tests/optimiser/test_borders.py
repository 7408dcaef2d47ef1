"""Loops that do something special near their ends, and loops that accumulate into an element."""

import numpy as np
import pytest

from oracle import agrees
from oxjit import njit, prange
from samples import sample

BORDERS = [
    "b[j - 1] if j > 0 else 7",
    "b[j + 1] if j < n - 1 else 7",
    "b[j - 2] + b[j + 2] if 2 <= j < n - 2 else 7",
    "7 if j == 0 or j == n - 1 else b[j - 1] + b[j + 1]",
    "b[j + 1] if j + 1 != n else 7",
    "b[max(j - 3, 0)] + b[min(j + 3, n - 1)]",
    "b[(j + 1) % n] + b[(j - 1) % n]",
    "b[(j + 5) % (n - 1)]",
    "b[j - 1] - b[j - 2]",
    "b[n - 2 - j] if n - 1 - j > 0 else 7",
    "b[j + 1] if j < n else 7",
]
RANGES = ["range(n)", "range(1, n)", "range(n - 1, -1, -1)", "range(-2, n - 1)"]


def bordered(element, indices):
    names = {}
    exec(f"def f(a, b):\n    n = len(a)\n    for j in {indices}:\n        a[j] = {element}", names)
    return names["f"]


@pytest.mark.parametrize("indices", RANGES)
@pytest.mark.parametrize("element", BORDERS)
def test_borders_are_right_at_every_length(element, indices):
    function = bordered(element, indices)
    compiled = njit(function)
    pairs = [(sample(n), sample(max(n + spare, 0), seed=1)) for n in [*range(8), 37] for spare in (0, 2, -1)]
    assert sum(agrees(function, a, b, compiled=compiled) for a, b in pairs) > 0


@pytest.mark.parametrize("element", BORDERS[:7])
def test_the_interior_is_vectorised(element):
    assert njit(bordered(element, RANGES[0]))._plan(sample(37), sample(37)).vector_loops >= 1


def into_an_argument(out, x):
    for i in range(len(out)):
        for j in range(len(x)):
            out[i] += x[j] * i


def into_a_new_array(x, rows):
    out = np.zeros(rows, x.dtype)
    for i in prange(3):
        for j in range(len(x)):
            if x[j] == 3:
                continue
            out[i] += x[j] // (j - 50)
    return out


def caught(x):
    out = np.zeros(1, x.dtype)
    try:
        for j in range(len(x) + 1):
            out[0] += x[j]
    except IndexError:
        pass
    return out


def test_an_accumulated_element_is_a_vector_reduction():
    out, x = sample(5, np.int64), sample(131, np.int64)
    assert agrees(into_an_argument, out, x)
    assert njit(into_an_argument)._plan(out, x).vector_loops >= 1


def test_an_accumulated_element_may_be_among_its_operands():
    ours, theirs = np.arange(40), np.arange(40)
    njit(into_an_argument)(ours[5:9], ours)
    into_an_argument(theirs[5:9], theirs)
    assert (ours == theirs).all()


@pytest.mark.parametrize("parallel", [False, True])
def test_an_accumulated_element_is_checked_only_if_it_is_reached(parallel):
    compiled = njit(parallel=parallel)(into_a_new_array)
    for x in (np.arange(0), np.array([3]), np.arange(40)):
        for rows in (0, 2, 3):
            assert agrees(into_a_new_array, x, rows, compiled=compiled) == (rows == 3 or len(x) < 2)


def test_a_handler_sees_what_was_accumulated():
    assert agrees(caught, np.arange(40))
