"""Runs a seeded sample of published libraries' own tests under Numba and under oxjit, and compares the outcomes.

Numba's outcomes are kept and reused. Everything lives in ~/.cache/oxjit-compat, or in $OXJIT_COMPAT_DIR.
"""

import argparse
import collections
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TOOLS = Path(__file__).resolve().parent
HOME = Path(os.environ.get("OXJIT_COMPAT_DIR") or Path.home() / ".cache" / "oxjit-compat").resolve()
PYTHON = str(HOME / "venv" / "bin" / "python")
TEST_SECONDS = os.environ.get("OXJIT_COMPAT_TIMEOUT", "600")
GOAL = 0.98


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    #: What pytest is given, from the top of the source distribution.
    arguments: str
    #: The share of its tests that the sample holds: all, unless that takes Numba over 20 minutes.
    share: float
    needs: str = ""
    #: The recordings that its tests read and its source distribution lacks, with their sample rates.
    recordings: tuple[tuple[str, int], ...] = ()
    #: It refuses this Numba, under which it runs all the same. So it is installed alone, and `needs` has all it needs.
    caps_numba: bool = False
    #: The package in its source distribution, if that must not hide the installed one, which has been built.
    unbuilt: str = ""

    @property
    def source(self) -> Path:
        return HOME / "src" / f"{self.name}-{self.version}"


LIBRARIES = [
    Library(
        "numbagg",
        "0.10.0",
        "numbagg --benchmark-disable --doctest-modules --ignore-glob=*benchmark.py",
        0.08,
        "bottleneck hypothesis pytest-benchmark tabulate",
    ),
    Library("quantecon", "0.11.4", "quantecon", 1),
    Library(
        "librosa",
        "0.11.0",
        "tests",
        0.03,
        "matplotlib pytest-mpl resampy samplerate",
        (
            ("tests/data/test1_22050.wav", 22050),
            ("tests/data/test1_44100.wav", 44100),
            ("tests/data/test2_8000.wav", 8000),
        ),
    ),
    Library("stumpy", "1.14.1", "tests", 0.03, "dask[distributed] polars"),
    Library(
        "datashader",
        "0.19.1",
        "datashader --benchmark-disable --ignore=datashader/tests/benchmarks -Wignore::pytest.PytestWarning",
        0.05,
        "dask[dataframe] geopandas matplotlib netcdf4 pytest-benchmark spatialpandas",
    ),
    Library("pynndescent", "0.8.2", "pynndescent/tests", 0.02),
    Library("umap_learn", "0.5.12", "umap/tests", 0.1, "pandas"),
    Library(
        "pytensor",
        "3.0.7",
        "pytensor_graphs pytensor.tensor --pyargs --doctest-modules",
        1,
        "cons etuples filelock logical-unification miniKanren setuptools",
        caps_numba=True,
        unbuilt="pytensor",
    ),
    Library("awkward", "2.15.1", "tests -k numba", 1, "pyarrow"),
]


def install() -> None:
    """One environment holds all the libraries, so that the outcomes do not depend on which were asked for."""
    wanted = ["numba==0.68.1", "numpy==2.4.6", "pytest>=9"]
    for library in LIBRARIES:
        wanted += [f"{library.name}=={library.version}"] * (not library.caps_numba) + library.needs.split()
    pip, stamp = [sys.executable, "-m", "pip", "--quiet", "--python", PYTHON], HOME / "installed"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", HOME / "venv"], check=True)
        subprocess.run([*pip, "install", "--no-compile", *wanted], check=True)
        alone = [f"{library.name}=={library.version}" for library in LIBRARIES if library.caps_numba]
        subprocess.run([*pip, "install", "--no-compile", "--no-deps", *alone], check=True)
        stamp.write_text("\n".join(wanted))
    for library in LIBRARIES:
        if not library.source.exists():
            download = ["download", "--no-deps", "--no-binary", library.name, "--dest", str(HOME / "src")]
            subprocess.run([*pip, *download, f"{library.name}=={library.version}"], check=True)
            with tarfile.open(f"{library.source}.tar.gz") as archive:
                archive.extractall(HOME / "src", filter="data")
            if library.unbuilt:
                shutil.rmtree(library.source / library.unbuilt)
        for name, rate in library.recordings:
            if not (library.source / name).exists():
                synthesise(library.source / name, rate)


def synthesise(path: Path, rate: int) -> None:
    """Five seconds of plucked notes, two a second, with a chord's other note in the right channel."""
    at, noise = np.arange(5 * rate)[:, None] / rate, np.random.default_rng(0).normal(0, 0.002, (5 * rate, 2))
    pitch = 220 * 2 ** (((2 * at).astype(int) * 5 % 12 + [0, 7]) / 12)
    sound = sum(np.sin(2 * np.pi * k * pitch * at) / k for k in range(1, 5)) * np.exp(-8 * (at % 0.5)) / 3 + noise
    path.parent.mkdir(exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, rate, 0, "NONE", ""))
        file.writeframes((sound * 2**15).astype("<i2").tobytes())


class Run:
    """One library's sample under one compiler. Its log survives a crash, and a later process goes on from there."""

    def __init__(self, library: Library, compiler: str, share: float) -> None:
        self.library, self.compiler, self.share = library, compiler, share
        self.folder = HOME / "runs" / f"{library.source.name}-{share:g}-{compiler}"
        self.log = self.folder / "outcomes.jsonl"

    def records(self, having: str) -> list[dict]:
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [record for record in map(json.loads, lines) if having in record]

    def outcomes(self) -> dict[str, dict]:
        return {record["test"]: record for record in self.records("test")}

    def pytest(self, arguments: list[str], **options) -> int:
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment |= {
            "PYTHONPATH": os.pathsep.join([str(TOOLS / "compat_site"), str(TOOLS.parent / "python")]),
            "PYTHONHASHSEED": "0",
            "MPLBACKEND": "agg",
            "PYTENSOR_FLAGS": f"cxx=,base_compiledir={self.folder / 'cache'}",
            f"{self.compiler.upper()}_CACHE_DIR": str(self.folder / "cache"),
        }
        command = [PYTHON, *(["-m", "oxjit"] if self.compiler == "oxjit" else []), "-m", "pytest", "-q", "--tb=short"]
        command += ["-p", "compat_plugin", "-p", "no:cacheprovider", "-o", "addopts=", "--hypothesis-seed=0"]
        command += ["-o", f"faulthandler_timeout={TEST_SECONDS}", "-o", "faulthandler_exit_on_timeout=true"]
        return subprocess.run([*command, *arguments], cwd=self.library.source, env=environment, **options).returncode

    def advance(self, deadline: float, paths: list[str]) -> None:
        """Runs the tests that have no outcome yet."""
        self.folder.mkdir(parents=True, exist_ok=True)
        target, *flags = self.library.arguments.split()
        flags += [f"--compat-log={self.log}", f"--compat-share={self.share}", "--continue-on-collection-errors"]
        flags.append(f"--compat-compiler={self.compiler}")
        while not self.records("finished") and time.monotonic() < deadline:
            known, before = len(self.outcomes()), os.times()
            with (self.folder / "output.txt").open("a") as output:
                limit = f"--compat-seconds={deadline - time.monotonic()}"
                self.pytest([*(paths or [target]), *flags, limit], stdout=output, stderr=output)
            after = os.times()
            with self.log.open("a") as log:
                spent = {"wall": after.elapsed - before.elapsed, "cpu": sum(after[2:4]) - sum(before[2:4])}
                print(json.dumps(spent), file=log)
            if len(self.outcomes()) == known and not self.records("finished"):
                sys.exit(f"pytest stopped before it ran a test: see {self.folder / 'output.txt'}")

    def forget_failures(self) -> list[str]:
        """Returns the files that they are in, unless the run has yet to reach the others."""
        outcomes, finished = self.outcomes().values(), self.records("finished")
        files = {each["test"].partition("::")[0] for each in outcomes if each["outcome"] == "failed"}
        files |= {each["module"] for each in self.records("module")}
        kept = [*self.records("collected"), *(each for each in outcomes if each["outcome"] != "failed")]
        self.log.write_text("".join(f"{json.dumps(each)}\n" for each in kept))
        (self.folder / "output.txt").unlink(missing_ok=True)
        return sorted(files) if finished else []

    def summary(self) -> str:
        counts = collections.Counter(record["outcome"] for record in self.outcomes().values())
        times, collected = (
            self.records("wall"),
            max((each["collected"] for each in self.records("collected")), default=0),
        )
        wall, cpu = (sum(record[kind] for record in times) for kind in ("wall", "cpu"))
        return (
            f"{self.compiler}: {counts.total()} of {collected} tests{'' if self.records('finished') else ' so far'}: "
            f"{counts['passed']} pass, {counts['failed']} fail, {counts['skipped']} skip, {counts['network']} need "
            f"the network; {wall:.0f} s wall and {cpu:.0f} s CPU in {len(times)} process(es)"
        )


def report(numba: Run, oxjit: Run) -> bool:
    """Prints the counts, and oxjit's failures that are not Numba's too. Returns whether the goal is met."""
    theirs, ours = numba.outcomes(), oxjit.outcomes()
    print(f"\n{numba.library.source.name}\n  {numba.summary()}\n  {oxjit.summary()}")
    passing = {test for test, record in theirs.items() if record["outcome"] == "passed"}
    failures = {each["module"]: each["cause"] for each in oxjit.records("module")}
    for each in numba.records("module"):
        failures.pop(each["module"], None)
    for test, record in ours.items():
        if record["outcome"] != "passed" and (
            test in passing or (record["outcome"] == "failed" and test not in theirs)
        ):
            failures[test] = record.get("cause", "skipped")
    if oxjit.records("finished"):
        failures |= dict.fromkeys(passing.difference(ours), "not collected")
    kept = sum(ours[test]["outcome"] == "passed" for test in passing.intersection(ours))
    if passing:
        print(f"  {kept} of the {len(passing)} that pass under Numba pass under oxjit ({kept / len(passing):.1%})")
    causes = collections.defaultdict(list)
    for test, cause in failures.items():
        causes[re.sub(r"0x\w+|\b\d[\d.e+-]*\b", "N", cause)].append(test)
    for tests in sorted(causes.values(), key=len, reverse=True):
        print(f"  {len(tests):4} {failures[tests[0]]}\n         such as {tests[0]}")
    if causes:
        print(f"  the tracebacks are in {oxjit.folder / 'output.txt'}")
    return bool(passing and numba.records("finished")) and kept >= GOAL * len(passing)


def main() -> None:
    by_name = {library.name: library for library in LIBRARIES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", help=f"any of {', '.join(by_name)} (default: all)")
    parser.add_argument("--share", type=float, help="the share of each suite to run, up to 1")
    parser.add_argument("--only", choices=["numba", "oxjit"], help="run under this compiler alone")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no test after this long")
    parser.add_argument("--resume", action="store_true", help="go on with oxjit's last run, not from a cold cache")
    parser.add_argument("--failed", action="store_true", help="as --resume, but run its failures again")
    parser.add_argument("--pytest", nargs=argparse.REMAINDER, help="just run pytest, on the first library named")
    options = parser.parse_args()
    for name in set(options.libraries).difference(by_name):
        parser.error(f"there is no library {name!r}; choose from {', '.join(by_name)}")
    install()
    deadline, met = time.monotonic() + options.seconds, True
    for library in [by_name[name] for name in options.libraries] or LIBRARIES:
        numba, oxjit = (Run(library, compiler, options.share or library.share) for compiler in ("numba", "oxjit"))
        target = library.arguments.split()[0]
        if "--pyargs" not in library.arguments and not (library.source / target).exists():
            print(f"\n{library.source.name} is published without tests: put them in {library.source / target}")
            continue
        if options.pytest:
            sys.exit((numba if options.only == "numba" else oxjit).pytest(options.pytest))
        if options.only != "oxjit":
            numba.advance(deadline, [])
        if options.only != "numba":
            if not (options.resume or options.failed):
                shutil.rmtree(oxjit.folder, ignore_errors=True)
            oxjit.advance(deadline, oxjit.forget_failures() if options.failed and oxjit.log.exists() else [])
        met &= report(numba, oxjit)
    sys.exit(0 if met or options.only else 1)


if __name__ == "__main__":
    main()
