"""The methods of a `vectorize` ufunc give the same in compiled code as they do from Python."""

import numpy as np
import pytest

from oracle import agrees
from oxjit import TypingError, njit, vectorize
from samples import sample

M = sample((3, 4))


@vectorize
def decayed(total, item):
    return total / 2 + item


@vectorize(["f8(f8, f8)"], identity=0)
def plus(a, b):
    return a + b


@vectorize
def halved(x):
    return x / 2


@pytest.mark.parametrize(
    "function",
    [
        lambda a: (
            decayed.reduce(a),
            decayed.reduce(a, axis=1, initial=3.0),
            plus.reduce(a, (0, 1)),
            plus.reduce(a[:0]),
        ),
        lambda a: (decayed.accumulate(a, 1), decayed.reduceat(a, np.array([0, 2]), 1), decayed.outer(a, a[0])),
        lambda a: (decayed.at(a[0], np.array([1, 1]), 5.0), halved.at(a, np.array([2, 2]))),
    ],
)
def test_methods_agree_with_the_interpreter(function):
    assert agrees(function, M)


def test_a_ufunc_of_one_input_cannot_reduce():
    with pytest.raises(TypingError, match="`halved.reduce` cannot be called"):
        njit(lambda a: halved.reduce(a))(M)
