"""Times each function of the library beside NumPy's own, in one process. Both are called from Python."""

import ast
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from function_calls import MODULES, SIZES, arguments

#: A function is listed if its ratio is under this at either size.
LEVEL = 0.9
_BATCH_SECONDS = 1e-3
_TURNS_IN_A_ROUND = 3


def _seconds(function: Callable[..., Any], args: list[Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        function(*args)
    return (time.perf_counter() - start) / count


def _best_times(sides: dict[str, Callable[..., Any]], args: list[Any], turns: int) -> dict[str, float]:
    """In microseconds. The sides take turns at batches of calls, and each one's best batch counts."""
    for function in sides.values():
        function(*args)
    counts = {side: int(_BATCH_SECONDS / _seconds(function, args, 1)) + 1 for side, function in sides.items()}
    times = [{side: _seconds(sides[side], args, count) for side, count in counts.items()} for _ in range(turns)]
    return {side: min(turn[side] for turn in times) * 1e6 for side in sides}


def _ratio(sides: dict[str, float]) -> float:
    return sides["peer"] / sides["oxjit"]


def _compare(call: str, inputs: dict[str, dict[str, Any]], turns: int) -> dict[str, dict[str, float]]:
    from oxjit import njit

    used = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
    names = sorted(used & inputs["small"].keys())
    function = eval(f"lambda {', '.join(names)}: {call}", dict(MODULES))
    sides, row = {"peer": function, "oxjit": njit(function)}, {}
    for size, given in inputs.items():
        args = [given[name].copy() if isinstance(given[name], np.ndarray) else given[name] for name in names]
        row[size] = _best_times(sides, args, turns)
        if _ratio(row[size]) < LEVEL:
            row[size] = _best_times(sides, args, 3 * turns)
    return row


def run_functions(calls: dict[str, str], rounds: int, lists_all: bool) -> dict[str, dict[str, dict[str, float]]]:
    """Prints the functions that are behind, the worst first, and gives the figures of all that did not fail."""
    inputs, rows = {size: arguments(size) for size in SIZES}, {}
    for name, call in calls.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                rows[name] = _compare(call, inputs, rounds * _TURNS_IN_A_ROUND)
        except Exception as error:
            print(f"{name:34}failed: {call}: {error}", flush=True)
    worst = {name: min(map(_ratio, row.values())) for name, row in rows.items()}
    print(
        f"{'Beside NumPy, in microseconds':34}", *(f"{size + ': NumPy':>13}{'oxjit':>10}{'ratio':>8}" for size in SIZES)
    )
    for name in sorted(rows, key=worst.__getitem__):
        if lists_all or worst[name] < LEVEL:
            figures = (
                f"{sides['peer']:13.2f}{sides['oxjit']:10.2f}{_ratio(sides):8.2f}" for sides in rows[name].values()
            )
            print(f"{name:34}", *figures)
    if rows:
        ratios = [[_ratio(row[size]) for row in rows.values()] for size in SIZES]
        print(f"{'geometric mean':34}", *(f"{statistics.geometric_mean(each):31.2f}" for each in ratios))
        print(f"{f'under {LEVEL}':34}", *(f"{sum(ratio < LEVEL for ratio in each):31}" for each in ratios))
        print(f"{sum(ratio < LEVEL for ratio in worst.values())} of {len(rows)} are under {LEVEL} at either size\n")
    return {f"numpy/{name}": row for name, row in rows.items()}
