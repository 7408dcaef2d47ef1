"""Derivatives through the numbers in a function's own lists, dicts and instances."""

import functools
import heapq
from dataclasses import dataclass

import numpy as np
import pytest
from test_gradients import VECTOR, assert_close, differences

from oxjit import TypingError, grad, hessian, jacfwd, njit, prange, stop_gradient, typed, value_and_grad

SHARED = [1.0, 2.0]


@dataclass
class Body:
    place: float
    speed: float


def growing(p):
    levels = [p[0] / 2]
    while len(levels) < 100:
        levels.append(p[1] * levels[-1] * (1 - levels[-1]))
    return sum(levels)


def comprehended(p):
    return np.array([[p[i] * np.sin(p[j]) for j in range(3)] for i in range(3)]).prod()


def by_name(p):
    rates = {"birth": p[0], "death": p[1]}
    rates["net"] = rates["birth"] - rates["death"] ** 2
    return rates["net"] ** 2


def stepped(p):
    bodies = [Body(each, 0.0) for each in p]
    for _ in range(9):
        for body in bodies:
            body.speed -= 0.1 * body.place * bodies[0].place
            body.place += 0.1 * body.speed
    return bodies[-1].place


def queued(p):
    queue = [(np.cos(3 * each), at) for at, each in enumerate(p)]
    heapq.heapify(queue)
    return heapq.heappop(queue)[0] * heapq.heappop(queue)[0]


def of_complex(p):
    return abs(sum([np.exp(1j * each) * each for each in p]))


def beside_a_global(p):
    return sum([each * weight for each in p for weight in SHARED]) ** 2


def nested(p):
    outer = [each * each for each in p]
    return grad(lambda x: sum(x**3 * each for each in outer))(p[0])


@pytest.mark.parametrize("f", [growing, comprehended, by_name, stepped, queued, of_complex, beside_a_global, nested])
def test_both_modes_and_the_second_order(f):
    value, slopes = value_and_grad(f)(VECTOR)
    assert_close(value, njit(f)(VECTOR))
    assert_close(slopes, differences(njit(f), VECTOR))
    assert_close(jacfwd(f)(VECTOR), slopes)
    assert_close(hessian(f)(VECTOR), differences(grad(f), VECTOR))


def test_single_precision():
    assert_close(grad(lambda p: sum([each * each for each in p]))(VECTOR.astype("f4")), 2 * VECTOR)


def test_from_compiled_code_that_has_containers_of_its_own():
    @njit
    def descend(x):
        body, weights = Body(x, 0.0), [1.0, 2.0]
        for _ in range(9):
            body.speed = grad(lambda x: sum([(x - body.place / 2) ** 2 * each for each in weights]))(body.place)
            body.place -= body.speed / 6
        return body.place

    assert_close(descend(8.0), 8 / 2**9)


def stores_to_an_argument(x, log):
    own = [x]
    log.append(stop_gradient(own[0]) * 2)
    return own[0] * own[0], 0


def test_a_number_that_leaves_is_the_number():
    log = typed.List([0.5])
    assert grad(stores_to_an_argument, has_aux=True)(3.0, log)[0] == 6 and list(log) == [0.5, 6]


def returns_its_list(x, log):
    own = [x, x]
    return own[0] * own[len(log)], own


def keeps_its_list(x, log):
    own = [x, x]
    log.append(own)
    return own[0] * own[1], 0


@njit(parallel=True)
def on_threads(x, log):
    total = 0.0
    for i in prange(9):
        total += sum([x * k for k in range(i)])
    return total, 0


@pytest.mark.parametrize("f", [returns_its_list, keeps_its_list, on_threads])
def test_a_container_that_other_code_could_see_is_refused(f):
    with pytest.raises(TypingError, match="no-derivative"):
        grad(f, has_aux=True)(3.0, [[1.0]])


def test_a_method_or_a_callable_instance_reads_its_fields_at_each_call():
    class Fit:
        def __init__(self, target):
            self.target = target

        def __call__(self, x):
            return ((x - self.target) ** 2).sum()

    fit = Fit(np.ones(2))
    for slopes in map(grad, (fit, fit.__call__, functools.partial(Fit.__call__, fit))):
        for fit.target in (np.ones(2), np.zeros(2)):
            assert_close(slopes(np.zeros(2)), -2 * fit.target)
