"""In an offloaded function, a library operation takes the form for the place in which it ends up."""

import numpy as np
import pytest

from oracle import assert_same
from oxjit import TypingError, cuda, njit, prange

offload = njit(target="cuda")
rng = np.random.default_rng(0)


def test_one_helper_serves_both_inside_a_kernel_and_outside():
    @njit
    def summary(row, table):
        return row.argmax() + np.searchsorted(table, row[0]) + np.cumsum(row)[-1] + (row > 0.9).any() + max(row)

    def both(a, table):
        out = np.empty(len(a))
        for i in prange(len(a)):
            out[i] = summary(a[i], table)
        return out + summary(a.ravel(), table)

    a, table = rng.random((5, 70)), np.linspace(0, 1, 9)
    assert_same(offload(both)(a, table), both(a, table))


def test_a_product_in_a_helper_does_not_launch_from_inside_a_kernel():
    trace = njit(lambda m: np.trace(m @ m))

    def traces(stack):
        out = np.empty(len(stack))
        for i in prange(len(stack)):
            out[i] = trace(stack[i])
        return out

    stack = rng.random((2, 32, 32))
    assert_same(offload(traces)(stack), traces(stack))


def test_a_helper_prints_from_the_kernel_that_calls_it(capfd):
    show = njit(lambda x: print("item", x))

    @offload
    def each(a):
        for i in prange(len(a)):
            show(a[i])

    each(np.array([7, 7]))
    cuda.synchronize()
    assert capfd.readouterr().out == "item 7\n" * 2


def test_an_operation_with_no_form_for_a_kernel_is_refused_at_its_line():
    @njit
    def show(i):
        print([i, i])

    def each(a):
        for i in prange(len(a)):
            show(i)

    with pytest.raises(TypingError) as caught:
        offload(each)(np.ones(3))
    assert all(part in str(caught.value) for part in ("no-device-form", "print([i, i])", "help"))


def test_a_handler_takes_what_either_form_raises():
    def guarded(a, positions):
        try:
            return a[positions].cumsum()
        except IndexError:
            return a

    a = rng.random(100)
    for positions in (np.array([3, -1, 99]), np.array([3, 100])):
        assert_same(offload(guarded)(a, positions), guarded(a, positions))
