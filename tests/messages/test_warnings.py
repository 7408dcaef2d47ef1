"""Programs that compile, but are probably not what was meant."""

import warnings

import numpy as np
import pytest

from oxjit import NumbaParallelSafetyWarning, NumbaTypeSafetyWarning, guvectorize, njit, prange, vectorize


def warned(*actions):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for action in actions:
            action()
    return caught


def test_a_shared_list_is_named_once_with_its_loop():
    @njit(parallel=True)
    def multiples(limit):
        found = [0]
        for n in prange(1, limit):
            if n % 3 == 0:
                found.append(n)
        return found

    (warning,) = warned(lambda: multiples(10), lambda: multiples(np.int32(10)))
    text = str(warning.message)
    assert warning.category is NumbaParallelSafetyWarning and warning.filename == __file__
    assert "`found`" in text and "for n in prange(1, limit):" in text
    assert multiples(3000) == list(range(0, 3000, 3))


def test_a_shared_element_is_reported_with_its_loop():
    @njit(parallel=True)
    def smooth(values, state):
        for i in prange(values.size):
            state[0] = 0.5 * state[0] + values[i]

    state = np.zeros(1)
    (warning,) = warned(lambda: smooth(np.ones(3), state))
    assert "warning[parallel-race]" in str(warning.message) and "for i in prange(values.size):" in str(warning.message)
    assert state[0] == 1.75


def looped(body):
    """The body on threads and in CPython: the warnings, and what each leaves in its arguments."""
    names = {"np": np, "prange": prange}
    exec(f"def loop(a, b, items, rows):\n    for i in prange(1, 2000):\n        {body}", names)

    def arguments():
        a, b = np.arange(4002.0), np.arange(6006.0).reshape(2002, 3)
        return a, b, [1] * 2001, [np.zeros(2), np.ones(2001)]

    ours, theirs = arguments(), arguments()
    caught = warned(lambda: njit(parallel=True)(names["loop"])(*ours))
    names["loop"](*theirs)
    for got, want in zip([*ours[:3], *ours[3]], [*theirs[:3], *theirs[3]], strict=True):
        np.testing.assert_array_equal(got, want)
    return [warning.category for warning in caught]


@pytest.mark.parametrize(
    "body",
    [
        "items[0] += i",
        "items[i % 5] += 1",
        "rows[0][1] = rows[0][1] / 2 + i",
        "rows[0] = rows[0] + i",
        "a[i] = a[i - 1] + 1",
        "a[i] += 1; a[i - 1] -= a[i]",
        "a[2 * i] = a[2 * i + 2]",
        "b[i, 0] = b[i + 1, 0]",
        "for j in range(2): b[i, j] = b[i - 1, j + 1]",
    ],
)
def test_passes_that_depend_on_each_other_are_reported_and_run_in_order(body):
    assert looped(body) == [NumbaParallelSafetyWarning]


@pytest.mark.parametrize(
    "body",
    [
        "items[i] += items[0]",
        "rows[1][i] += rows[0][0] + 1",
        "a[2 * i] = a[2 * i - 1] + a[2 * i + 1]",
        "a[i] = a[i + 2000]",
        "b[i, 0] = b[i - 1, 1]",
        "for j in range(1, 3): b[i, j] = b[i, j - 1]",
        "for j in range(i % 2, 3, 2): b[i, j] = b[i - 1, j] + b[i + 1, j]",
        "if i % 2: a[i] = a[i - 1]",
        "rows[0][1] += i",
    ],
)
def test_passes_that_keep_apart_are_not_reported(body):
    assert looped(body) == []


def test_loops_that_do_not_race_are_not_reported():
    @njit(parallel=True)
    def sound(labels, out):
        bins = np.zeros(3, np.int64)
        for i in prange(labels.size):
            own = [1]
            own.append(i)
            bins[labels[i]] += 1
            out[i] += len(own)
        return bins

    assert warned(lambda: sound(np.arange(9) % 3, np.zeros(9))) == []


@pytest.mark.parametrize(
    ("kernel", "function"),
    [
        (lambda left, right: np.corrcoef(left, right)[0, 1], "corrcoef"),
        (lambda left, right: right - left.mean(), "mean"),
        (lambda left, right: right / np.max(left), "max"),
    ],
)
def test_an_element_is_not_an_array(kernel, function):
    (warning,) = warned(lambda: vectorize(["f8(f8, f8)"])(kernel))
    assert f"`{function}` is meant for a whole array, but `left` is one element" in str(warning.message)
    assert "(n),(n)->()" in str(warning.message)


def test_elements_may_go_to_helpers_and_functions_of_numbers():
    helper = njit(lambda x: np.sum(x))
    assert warned(lambda: vectorize(["f8(f8, f8)"])(lambda x, y: max(x, y) + np.maximum(x, y) + helper(x))) == []


def test_a_truncated_argument_is_reported_once_at_its_parameter():
    @njit("int64(float64, int64)")
    def minutes(rate, hours):
        return rate * hours

    (warning,) = warned(lambda: minutes(60, 2.75), lambda: minutes(60, 3.5))
    source, caret = str(warning.message).splitlines()[3:5]
    assert warning.category is NumbaTypeSafetyWarning and source[caret.index("^") : caret.rindex("^") + 1] == "hours"


def test_an_output_that_is_read_first_starts_from_zero():
    @guvectorize(["(f8[:], f8[:])"], "(n)->(n)")
    def doubled(row, tally):
        tally += 2 * row

    np.full(40, 7.0)  # Leaves used memory for the output to land on.
    assert np.array_equal(doubled(np.arange(40.0)), 2 * np.arange(40.0))
