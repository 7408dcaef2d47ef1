"""The Pearson correlation of every pair in a dict of named series, with the same code under oxjit and under NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np
from _timing import print_times

from oxjit import njit, prange

Correlations = dict[tuple[str, str], float]


@njit(parallel=True)
def all_pairs(rows: np.ndarray) -> np.ndarray:
    table = np.eye(len(rows))
    for i in prange(len(rows)):
        for j in range(i):
            table[i, j] = table[j, i] = np.corrcoef(rows[i], rows[j])[0, 1]
    return table


def correlations(series: dict[str, np.ndarray], tabulate: Callable[[np.ndarray], np.ndarray]) -> Correlations:
    names, table = list(series), tabulate(np.stack(list(series.values())))
    return {(names[j], names[i]): table[i, j] for i in range(len(names)) for j in range(i)}


def made_up_series(count: int, days: int) -> dict[str, np.ndarray]:
    """Daily readings of sensors, each of which follows one of four hidden signals through its own noise."""
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(4, days))
    return {f"sensor {k}": signals[k % 4] + rng.normal(0, rng.uniform(0.3, 2), days) for k in range(count)}


def main() -> None:
    series = made_up_series(60, 2000)
    with_numpy, with_oxjit = partial(correlations, series, all_pairs.py_func), partial(correlations, series, all_pairs)
    found = with_oxjit()
    np.testing.assert_allclose(list(found.values()), list(with_numpy().values()), atol=1e-12)
    for (first, second), r in sorted(found.items(), key=lambda item: -abs(item[1]))[:3]:
        print(f"{first} and {second}: r = {r:.3f}")
    print_times(f"{len(found):,} pairs", with_numpy, with_oxjit)


if __name__ == "__main__":
    main()
