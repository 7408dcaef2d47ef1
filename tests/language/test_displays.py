import numpy as np
import pytest
from compare import INTS, SMALL, on

from oxjit import TypingError, njit


@on(*SMALL)
def test_dicts(n):
    fixed, computed = {"a": n, "b": 2}, {n: 0.5, n * n: 1.5}
    table = {i % 3: i for i in range(n) if i != 2}
    nested = {i: {j: i * j for j in range(i) for _ in range(2)} for i in range(4)}
    merged = {0: -1, **table, 9: 9}
    return fixed["a"], len(computed), computed[n], list(table.items()), nested[3][2], list(merged.values())


@on(*SMALL)
def test_sets(n):
    return sorted({1, 2, 3}), sorted({n, 2, *INTS[:2]}), sorted({x % 3 for x in range(n)}), n in {1, 5}


def test_a_display_is_a_list():
    def classes(x):
        return isinstance([x], list), isinstance([x], tuple), isinstance([], (int, list)), isinstance((x,), list)

    assert njit(classes)(1) == classes(1)


def test_dict_takes_keywords():
    assert njit(lambda x: dict([("a", 0.5), ("c", 1.5)], a=x, b=2.0))(3.0) == {"a": 3.0, "c": 1.5, "b": 2.0}  # noqa: C406


def test_a_list_of_unknown_length_is_no_shape():
    def grown(n):
        shape = [1]
        for _ in range(n):
            shape.append(2)
        return np.zeros(shape)

    lengthen = njit(lambda items: items.append(2))

    def grown_elsewhere():
        shape = [1]
        lengthen(shape)
        return np.zeros(shape)

    with pytest.raises(TypingError, match="length must be known"):
        njit(grown)(2)
    with pytest.raises(ValueError, match="must have one length"):
        njit(grown_elsewhere)()
