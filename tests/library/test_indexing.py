"""Advanced indexing in random combinations, and the shape of the code that it makes."""

import random
import re
from collections import namedtuple

import numpy as np
import pytest

from oracle import agrees, assert_same
from oxjit import literal_unroll, njit, pndindex, prange
from samples import sample

OPERANDS = {
    "a": np.arange(81.0).reshape(3, 3, 3, 3),
    "row": np.array([0, -1]),
    "column": np.array([[1], [2]]),
    "mask": np.array([True, False, True]),
    "plane": np.diag([True, False, True])[::-1],
    "number": 1,
    "cell": np.array(1),
    "flag": True,
}
ITEMS = [*list(OPERANDS)[1:], ":", "1:", "::-1", "None", "...", "0", "[0, 1]", "(2, 1)"]
AXES_TAKEN = {"plane": 2, "flag": 0, "None": 0, "...": 0}
X, K = sample(1000), np.arange(1000)[::-1].copy()


@pytest.mark.parametrize("statement", ["return a[{}]", "a[{}] = -1", "a[{}] *= -1"])
def test_random_indices_agree_with_numpy(statement):
    choose, results = random.Random(statement), 0
    for _ in range(12):
        items = choose.choices(ITEMS, k=choose.randint(1, 5))
        index, scope = ", ".join(items), {}
        exec(f"def f({', '.join(OPERANDS)}):\n    {statement.format(index)}", scope)
        print(index)
        axes = sum(AXES_TAKEN.get(item, 1) for item in items)
        results += agrees(scope["f"], *OPERANDS.values(), rejected="too-many-indices" if axes > 4 else None)
    assert results > 6


def test_a_namedtuple_is_an_index_for_each_axis():
    assert agrees(lambda a, index: a[index], sample((3, 3)), namedtuple("Cells", "rows columns")(K[-2:], K[-2:]))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a[:, np.array([0, 3])], "index 3 is out of bounds for axis 1 with size 3"),
        (lambda a: a[a[0] > 0], "along axis 0; size of axis is 2 but size of corresponding boolean axis is 3"),
        (lambda a: a[[0, 1], [0, 1, 2]], "with shapes ((2,), (3,))"),
    ],
)
def test_an_error_says_what_is_at_fault(function, message):
    with pytest.raises(IndexError, match=re.escape(message)):
        njit(function)(sample((2, 3)))


def test_a_bad_position_stores_nothing():
    def store(a, k):
        a[k] = 1

    a = np.zeros(3)
    with pytest.raises(IndexError):
        njit(store)(a, np.array([0, 3]))
    assert not a.any()


@pytest.mark.parametrize(
    ("function", "allocations"),
    [
        (lambda x, k: (x[k] * x).sum(), 0),
        (lambda x, k: x[x > 0.3], 3),  # The mask, its bits and the result.
        (lambda x, k: np.linspace(0, 1, len(x)) * x, 1),
    ],
)
def test_temporaries_need_no_memory(function, allocations):
    compiled = njit(function)
    assert agrees(function, X, K, compiled=compiled)
    assert compiled._plan(X, K).allocations == allocations


@pytest.mark.parametrize("shape", [(0,), (0, 4), (3, 0), (0, 5)])
def test_an_empty_axis_of_a_mask_fits_any_length(shape):
    def read_and_store(a, mask):
        a[mask] = 1
        a[mask] = np.array(2.0)
        return a[mask]

    assert agrees(read_and_store, np.zeros((3, 4)), np.zeros(shape, bool)) == (shape != (0, 5))


def test_threads_store_through_disjoint_masks():
    @njit(parallel=True)
    def paint(labels):
        out = np.zeros(len(labels))
        for k in prange(8):
            out[labels == k] = k + 1
        return out

    labels = np.arange(200_000) % 8
    assert_same(paint(labels), labels + 1.0)


def test_pndindex_uses_threads_and_reduces():
    def squares(a):
        out, total = np.empty_like(a), 0.0
        for index in pndindex(a.shape):
            out[index] = a[index] ** 2
            total += out[index]
        return out, total

    compiled, a = njit(parallel=True)(squares), sample((70, 30, 4))
    assert agrees(squares, a, compiled=compiled)
    assert compiled._plan(a).parallel_loops == 1


def test_small_arrays_keep_constant_extents():
    def lengths(x):
        pair, square = np.array([x, 2]), np.array([[x, 1], [2, x]])
        made = (pair, square[0], np.concatenate((pair, pair)), np.eye(3)[1], square.ravel(), pair[[1, 0, 1]])
        more = (np.roll(pair, 1), np.tile(pair, 2), np.linspace(0, x, 3), np.diag(square), np.append(pair, x))
        # A tuple can be made only of something whose length is a constant.
        return np.array([len(tuple(each)) for each in literal_unroll(made + more)])

    assert agrees(lengths, 1.5)


EXTREMES = [-(2**63), 1 - 2**63, -5, -1, 0, 2, 5, 2**63 - 1]


def test_slices_and_ranges_with_extreme_bounds():
    def sliced(a, start, stop):
        return a[start:stop], a[start:-5], a[5:stop], a[start:stop:-1], a[start:stop:2]

    def walked(start, stop):
        iterations = 0
        for _ in range(start, stop):
            iterations += 1
            if iterations == 3:
                break
        for _ in range(start, stop, -1):
            iterations += 10
            if iterations >= 30:
                break
        return iterations

    slices, ranges = njit(sliced), njit(walked)
    for start in EXTREMES:
        for stop in EXTREMES:
            assert agrees(sliced, np.arange(3), start, stop, compiled=slices)
            assert agrees(walked, start, stop, compiled=ranges)
    assert agrees(lambda a, far: (a[far:], a[:far]), np.arange(3), np.uint64(2**64 - 1))
