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


@on(3, 2**60 + 1)
def test_each_value_of_a_dict_display_keeps_its_type(n):
    row = {"price": 9.5, "time": n, "open": True, "size": (1, 2), "scale": (0.5, 2)}
    flat = {"time": n, "price": 9.5}
    return row["time"], row["time"] + 1, str(row["open"]), row["size"], row["scale"], list(flat.items())


@on(3, 2**60 + 1)
def test_a_dict_made_from_another_keeps_each_type(n):
    row, updated, merged = {"time": n, "price": 9.5}, {"time": n}, {"price": 9.5}
    updated.update({"price": 9.5})
    merged |= {"time": n}
    copies = dict(row), dict(row.items()), {key: value for key, value in row.items()}  # noqa: C416
    others = dict(time=n, price=9.5), dict({"time": n}, price=9.5), {"time": n} | {"price": 9.5}, {**row}  # noqa: C408
    return [repr(each) for each in (*copies, *others, updated, merged)]


@on(3, 2**60 + 1)
def test_pairs_and_sets_keep_each_type(n):
    row = dict([("time", n), ("price", 9.5)])  # noqa: C406
    return repr(row), n in set(row.values()), n + 1 in set(row.values()), repr(max(set(row.values())))


@on(*SMALL)
def test_a_mixed_dict_display_can_change(n):
    stats = {"count": 0, "total": 0, "scale": 0.5}
    for i in range(n):
        stats["count"] += 1
        stats["total"] += i * stats["scale"]
    stats["new"] = 2
    return stats["count"], stats["total"], np.ones(stats["count"]) * stats["scale"], np.array(list(stats.values()))


def test_a_long_mixed_dict_display():
    display = ", ".join(f"'k{k}': n + {k if k < 17 else k + 0.5}" for k in range(36))
    function = eval(f"lambda n: list({{{display}}}.values())")
    assert repr(njit(function)(2**60)) == repr(function(2**60))


@on(*SMALL)
def test_displays_of_several_kinds_in_one_list(n):
    plan = {"steps": [n, "fast", {"seed": 4}, {"name": "x", "grid": np.ones(2)}], "runs": n, "taps": [0.5j]}
    return plan["runs"], len(plan["steps"]), plan["steps"][0], plan["steps"][2]["seed"], len(plan["steps"][3])
