from compare import INTS, SMALL, on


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
