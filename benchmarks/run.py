"""Times oxjit beside its peers. A ratio is the peer's figure over oxjit's, so above 1 oxjit is better.

Except in the suite `numpy`, every measurement is a fresh process with an empty cache. The sides take turns,
their results must agree, and each side's best round counts. Times are in milliseconds unless a table says otherwise.
"""

import argparse
import ast
import difflib
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from chart import ratio_chart
from function_calls import calls
from functions import run_functions
from jobs import INPUTS, PEERS
from measure import BESIDE_NUMBA, EXAMPLES, OTHER_COMPILERS, SETS

import gradients

HERE = Path(__file__).parent
#: The sets whose programs are also timed beside Pythran and JAX.
ARRAY_SETS = ("workloads", "kernels")
HEADINGS = {
    **{
        suite: f"{suite.title():22}{'run: Numba':>16}{'oxjit':>10}{'ratio':>8}{'compile: Numba':>16}{'oxjit':>10}"
        f"{'ratio':>8}"
        for suite in BESIDE_NUMBA
    },
    "gradients": f"{'Gradients':22}"
    + "".join(f"{f'{figure}: JAX':>16}{'oxjit':>10}{'ratio':>8}" for figure in ("run", "compile", "function")),
    "examples": f"{'Examples':22}{'run: NumPy':>16}{'oxjit':>10}{'ratio':>8}",
    "startup": f"{'Start-up':22}{'Numba':>16}{'oxjit':>10}{'ratio':>8}",
}

#: For each figure, each side's value.
Row = dict[str, dict[str, float]]


def programs(module: str) -> dict[str, str]:
    """Each one's source. They are listed without importing them, which would need Numba."""
    tree = ast.parse((HERE / f"{module}.py").read_text())
    return {
        node.name: ast.unparse(node) for node in tree.body if isinstance(node, ast.FunctionDef) and node.decorator_list
    }


def benchmarks() -> dict[str, set[str]]:
    """Each as SUITE/NAME, with the words that choose it."""
    suites = {suite: list(programs(suite)) for suite in BESIDE_NUMBA}
    suites["peers"] = [name for suite in ARRAY_SETS for name in suites[suite]]
    suites |= {"numpy": list(calls()), "examples": list(EXAMPLES), "jobs": list(INPUTS), "startup": ["costs"]}
    suites["gradients"] = list(gradients.INPUTS)
    words = {}
    for suite, names in suites.items():
        for name in names:
            groups = ["numba"] if suite in SETS else [f"numpy/{name.rpartition('.')[0]}"] if "." in name else []
            # A bare name does not start Pythran's long builds.
            words[f"{suite}/{name}"] = {suite, f"{suite}/{name}", *groups, *[name] * (suite != "peers")}
    return words


def measure(suite: str, name: str, side: str, cores: set[int] | None = None) -> tuple[dict[str, float], Any]:
    launcher = ["-m", "oxjit"] if suite in BESIDE_NUMBA and side == "oxjit" else []
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "figures")
        command = [sys.executable, *launcher, str(HERE / "measure.py"), suite, name, side, str(output)]
        environment = dict(os.environ, NUMBA_CACHE_DIR=scratch, OXJIT_CACHE_DIR=scratch)
        confine = None if cores is None else partial(os.sched_setaffinity, 0, cores)
        done = subprocess.run(command, env=environment, capture_output=True, text=True, preexec_fn=confine)
        if done.returncode:
            raise RuntimeError(f"{side} ended with status {done.returncode}\n{done.stderr[-1000:]}")
        return pickle.loads(output.read_bytes())


def agree(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape or theirs.dtype.kind in "biu":
        return np.array_equal(ours, theirs)
    tolerance = 1e-3 if np.float32 in (ours.dtype, theirs.dtype) else 1e-8
    return np.allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).max())


def compare(suite: str, name: str, rounds: int) -> Row:
    row: Row = {}
    # JAX would use every core, and these programs ask for no threads.
    cores = {max(os.sched_getaffinity(0))} if suite == "gradients" else None
    for _ in range(rounds):
        sides = {side: measure(suite, name, side, cores) for side in ("oxjit", "peer")}
        if not agree(sides["oxjit"][1], sides["peer"][1]):
            raise RuntimeError("the results differ")
        for side, (figures, _) in sides.items():
            for figure, value in figures.items():
                best = row.setdefault(figure, {})
                best[side] = min(value, best.get(side, value))
    return row


def ratio(sides: dict[str, float]) -> float:
    return sides["peer"] / sides["oxjit"]


def columns(sides: dict[str, float]) -> str:
    return f"{sides['peer']:16.3f}{sides['oxjit']:10.3f}{ratio(sides):8.2f}"


def run_suite(suite: str, names: list[str], rounds: int) -> dict[str, Row]:
    """Prints the suite's table, and gives the rows that did not fail."""
    print(HEADINGS[suite])
    rows = {}
    for name in names:
        try:
            row = rows[f"{suite}/{name}"] = compare(suite, name, rounds)
        except RuntimeError as error:
            print(f"{name:22}failed: {error}", flush=True)
            continue
        if suite == "startup":
            print(*(f"{figure:22}{columns(sides)}" for figure, sides in row.items()), sep="\n")
        else:
            print(f"{name:22}{''.join(map(columns, row.values()))}", flush=True)
    if len(rows) > 1:
        print_means("geometric mean", list(rows.values()))
    if suite == "gradients" and rows:
        costs = [row["run"]["oxjit"] / row["function"]["oxjit"] for row in rows.values()]
        print(
            f"a gradient takes {statistics.geometric_mean(costs):.2f} times its function, and at most {max(costs):.2f}"
        )
    print()
    return rows


def print_means(label: str, rows: list[Row]) -> None:
    means = (statistics.geometric_mean(ratio(row[figure]) for row in rows) for figure in rows[0])
    print(f"{label:22}{''.join(f'{mean:34.2f}' for mean in means)}")


def among_peers(name: str, rounds: int) -> dict[str, float]:
    """Each side's best run time. All have one core, or every core if the program asks for threads."""
    suite = next(suite for suite in ARRAY_SETS if name in programs(suite))
    cores = os.sched_getaffinity(0)
    cores = cores if "parallel" in programs(suite)[name] else {max(cores)}
    best: dict[str, float] = {}
    for _ in range(rounds):
        runs = {side: measure(suite, name, side, cores) for side in ("oxjit", "peer", *OTHER_COMPILERS)}
        if not agree(runs["oxjit"][1], runs["peer"][1]):
            raise RuntimeError("the results differ")
        for side, (figures, result) in runs.items():
            if figures and agree(result, runs["peer"][1]):
                best[side] = min(figures["run"], best.get(side, figures["run"]))
    return best


def run_peers(names: list[str], rounds: int) -> dict[str, Row]:
    """As `run_suite`. A dash is for a peer that cannot express or compile a program, or that gives another result."""
    titles, rows = {"oxjit": "oxjit", "peer": "Numba", "pythran": "Pythran", "jax": "jax.jit"}, {}
    print(f"{'Peers':22}{''.join(f'{title:>10}' for title in titles.values())}{'best peer / oxjit':>19}")
    leads = []
    for name in names:
        try:
            best = among_peers(name, rounds)
        except RuntimeError as error:
            print(f"{name:22}failed: {error}", flush=True)
            continue
        rows[f"peers/{name}"] = {"run": best}
        leads.append(min(time for side, time in best.items() if side != "oxjit") / best["oxjit"])
        times = (f"{best[side]:10.3f}" if side in best else f"{'-':>10}" for side in titles)
        print(f"{name:22}{''.join(times)}{leads[-1]:19.2f}", flush=True)
    print(f"oxjit is the fastest of all on {sum(lead > 1 for lead in leads)} of {len(leads)}\n")
    return rows


def run_jobs(names: list[str], rounds: int, sizes: list[int]) -> dict[str, Row]:
    """As `run_suite`, for the founding jobs beside several peers and at several sizes."""
    sides, rows = ("oxjit", *PEERS, "memory"), {}
    print(f"{'Founding jobs':22}{''.join(f'{side:>10}' for side in sides)}{'best peer / oxjit':>19}{'peak, MB':>10}")
    for name in names:
        for sized in (f"{name}*{size}" for size in sizes):
            try:
                runs = [{side: measure("jobs", sized, side) for side in sides} for _ in range(rounds)]
                if not all(agree(run[peer][1], run["oxjit"][1]) for run in runs for peer in PEERS):
                    raise RuntimeError("the results differ")
            except RuntimeError as error:
                print(f"{sized:22}failed: {error}", flush=True)
                rows.pop(f"jobs/{name}", None)
                break
            best = {side: min(run[side][0]["run"] for run in runs) for side in sides}
            rows.setdefault(f"jobs/{name}", {})[sized] = best
            lead, peak = min(map(best.__getitem__, PEERS)) / best["oxjit"], runs[0]["oxjit"][0]["peak"]
            print(f"{sized:22}{''.join(f'{best[side]:10.3f}' for side in sides)}{lead:19.2f}{peak:10.0f}", flush=True)
    print()
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    suites = ", ".join((*BESIDE_NUMBA, "peers, numpy, examples, gradients, jobs, startup"))
    parser.add_argument(
        "names", nargs="*", help=f"a suite ({suites}), numba for the first four, a benchmark, or SUITE/BENCHMARK"
    )
    parser.add_argument("--rounds", type=int, default=3, help="processes for each side (default: 3)")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 10, 100], help="multiples of the jobs' usual size")
    parser.add_argument("--chart", type=Path, help="draw the four sets' run ratios in this SVG file")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    spellings = benchmarks()
    for name in set(options.names).difference(*spellings.values()):
        near = difflib.get_close_matches(name, set().union(*spellings.values()), 5)
        parser.error(f"there is no benchmark {name!r}; choose from {', '.join(near) or suites}")
    chosen = [each.split("/") for each in spellings if not options.names or spellings[each] & set(options.names)]

    rows: dict[str, Row] = {}
    for suite in dict(chosen):
        names = [name for each, name in chosen if each == suite]
        if suite == "numpy":
            lists_all = bool(options.names) and "numpy" not in options.names
            rows |= run_functions(
                {name: call for name, call in calls().items() if name in names}, options.rounds, lists_all
            )
        elif suite == "jobs":
            rows |= run_jobs(names, options.rounds, options.sizes)
        elif suite == "peers":
            rows |= run_peers(names, options.rounds)
        else:
            rows |= run_suite(suite, names, options.rounds)
    in_sets = {key: row for key, row in rows.items() if key.partition("/")[0] in SETS}
    if len({key.partition("/")[0] for key in in_sets}) > 1:
        print(f"{'':22}{'run':>34}{'compile':>34}")
        print_means(f"mean of all {len(in_sets)}", list(in_sets.values()))
    ratios = {key.partition("/")[2]: ratio(row["run"]) for key, row in in_sets.items()}
    if options.chart and ratios:
        options.chart.write_text(ratio_chart(ratios))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    return 0 if len(rows) == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
