"""Each function of `scipy.special` that compiles: its error against mpmath, and its speed beside SciPy's.

Run it as `python benchmarks/special.py [NAME...]`. It prints the table of docs/reference/scipy.md.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import scipy.special

from oxjit import njit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/library"))
from special_references import FUNCTIONS, worst_error

SAMPLES, TIMED = 300, 20_000


def main(names: list[str]) -> None:
    print("| Function | Arguments | Error | SciPy's error | Speed over SciPy |\n|---|---|---|---|---|")
    for name in names or FUNCTIONS:
        theirs, case = getattr(scipy.special, name), FUNCTIONS[name]
        ours = njit(lambda *args, function=theirs: function(*args))
        args = case.sample(SAMPLES)
        errors = worst_error(case, args, ours(*args), theirs(*args))
        args = case.sample(TIMED)
        times = np.min(
            [[timeit.timeit(partial(side, *args), number=2) for side in (ours, theirs)] for _ in range(7)], 0
        )
        ranges = "; ".join(f"{low:g} to {high:g}" for low, high in case.ranges)
        mark = " †" * case.has_zeros
        print(
            f"| `{name}`{mark} | {ranges} | {errors[0]:.0e} | {errors[1]:.0e} | {times[1] / times[0]:.1f} |", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:])
