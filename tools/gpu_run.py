"""Tests and times a prebuilt wheel on a machine with an NVIDIA GPU. It needs no network, and ends within 8 minutes.

The interpreter needs NumPy and pytest. CuPy, PyTorch and numba-cuda are compared with if they are installed.
Each file of tests has a process of its own, since a fault on a GPU spoils all later work in its process.
The logs and results.json end up in one archive.
The exit status is 1 if a test or a measurement fails; a missed target is only reported.
"""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOTAL_SECONDS, GROUP_SECONDS, TIMING_SECONDS = 450, 90, 120
#: Timings begin by then, whatever tests are left.
TESTS_SECONDS = 200
#: If these fail, so will the rest. The other files follow in the order of their names.
FIRST_GROUPS = ("cuda_launches", "cuda_arrays", "cuda_arithmetic", "cuda_cooperation", "offload", "cuda_streams")

PEERS = ("cupy", "torch", "numba_cuda")
#: The least ratio of the peer's time to ours, by measurement in gpu_timings.py.
TARGETS = {"depth_map": 2, "batch_norm": 1}
#: The bytes that a measurement moves, as a share of those that "copy" does. It should get 90% of that bandwidth.
TRAFFIC = {"elementwise": 1, "ufunc": 1, "sum": 0.5}
LAUNCH_SECONDS = 3e-6


class Run:
    def __init__(self, site: str, output: Path, small: bool) -> None:
        self.start, self.output, self.small = time.monotonic(), output, small
        path = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        self.environment = os.environ | {"PYTHONPATH": path, "OXJIT_DEVICE": "cuda"}
        self.environment.setdefault("OXJIT_TEST_DEVICE", "gpu")
        self.failures: list[str] = []

    def seconds_until(self, mark: float) -> float:
        return self.start + mark - time.monotonic()

    def test(self) -> dict[str, str | None]:
        """Each file's summary. The suite itself says which files apply to a GPU."""
        pytest = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
        if self.python("collect", GROUP_SECONDS, *pytest, "--collect-only", "tests/cuda") is None:
            return {}
        listing = (self.output / "collect.log").read_text()
        groups = set(re.findall(r"(?m)^tests/cuda/test_(\w+)\.py::", listing))
        order = (*FIRST_GROUPS, *sorted(groups.difference(FIRST_GROUPS)))

        def outcome(group: str) -> str | None:
            limit = min(GROUP_SECONDS, self.seconds_until(TESTS_SECONDS))
            if summary := self.python(group, limit, *pytest, f"tests/cuda/test_{group}.py"):
                print(f"{group}: {summary}", flush=True)
            return summary

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(order, pool.map(outcome, order), strict=True))

    def python(self, name: str, limit: float, *arguments: str | Path) -> str | None:
        """The last line that a child prints, or None if it fails. All that it prints goes to a log."""
        log, limit = self.output / f"{name}.log", max(min(limit, self.seconds_until(TOTAL_SECONDS)), 0.01)
        with log.open("w") as file:
            try:
                command = [sys.executable, *arguments]
                done = subprocess.run(command, env=self.environment, stdout=file, stderr=file, timeout=limit, cwd=ROOT)
                cause = done.returncode and f"exit status {done.returncode}"
            except subprocess.TimeoutExpired:
                cause = f"no answer in {limit:.0f} s"
        last = log.read_text(errors="replace").strip().rpartition("\n")[2]
        if not cause:
            return last
        self.failures.append(name)
        print(f"FAILED {name}: {cause}: {last} (see {log.name})")
        return None

    def timings(self, side: str) -> dict[str, float]:
        launcher = ("-m", "oxjit") if side == "oxjit" else ()
        self.python(side, TIMING_SECONDS, *launcher, ROOT / "tools/gpu_timings.py", side, *["--small"] * self.small)
        lines = re.findall(r"(?m)^seconds (\w+) (\S+)$", (self.output / f"{side}.log").read_text(errors="replace"))
        for name, value in lines:
            if math.isnan(float(value)):
                self.failures.append(f"{side} {name}")
                print(f"FAILED {name} (see {side}.log)")
        return {name: float(value) for name, value in lines if not math.isnan(float(value))}


def report(seconds: dict[str, dict[str, float]]) -> None:
    def verdict(target: str, is_met: bool) -> str:
        return f"   target {target}: {'met' if is_met else 'MISSED'}"

    for name, ours in seconds["oxjit"].items():
        line = f"{name:16} oxjit {ours * 1e6:9.1f} us"
        for peer in PEERS:
            if theirs := seconds.get(peer, {}).get(name):
                line += f"   {peer:10} {theirs * 1e6:9.1f} us   ratio {theirs / ours:6.2f}"
                if name in TARGETS:
                    line += verdict(str(TARGETS[name]), theirs / ours >= TARGETS[name])
        if name in TRAFFIC and (copy := seconds["oxjit"].get("copy")):
            share = TRAFFIC[name] * copy / ours
            line += f"   {share:.0%} of a copy's bandwidth" + verdict("90%", share >= 0.9)
        if name == "launch":
            line += verdict(f"{LAUNCH_SECONDS * 1e6:g} us", ours <= LAUNCH_SECONDS)
        print(line)


def check(run: Run) -> dict[str, object]:
    device = run.python("device", 60, "-c", "from oxjit import cuda; print(cuda.get_current_device())")
    if device is None:
        return {}
    print(f"{device}, CPython {sys.version.split()[0]}", flush=True)
    run.python("record", 60, "tests/cuda/hardware_results.py", "record", run.output / "instructions.npz")
    tests = run.test()
    peers = [peer for peer in PEERS if find_spec(peer)]
    for missing in sorted(set(PEERS).difference(peers)):
        print(f"nothing was tested or timed beside {missing}: it is not installed")
    seconds = {side: run.timings(side) for side in ("oxjit", *peers)}
    report(seconds)
    return {"device": device, "tests": tests, "seconds": seconds}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="an oxjit wheel, from `pip wheel --no-deps .`")
    parser.add_argument("--output", type=Path, default=ROOT / "target", help="the folder for gpu-run.zip")
    parser.add_argument("--small", action="store_true", help="tiny inputs, to rehearse on the stand-in driver")
    options = parser.parse_args()
    if not zipfile.is_zipfile(options.wheel):
        parser.error(f"{options.wheel} is not a wheel")
    with tempfile.TemporaryDirectory() as site, tempfile.TemporaryDirectory() as logs:
        shutil.unpack_archive(options.wheel, site, "zip")
        run = Run(site, Path(logs), options.small)
        try:
            results = check(run) | {"failures": run.failures}
            (run.output / "results.json").write_text(json.dumps(results, indent=2))
        finally:
            print(f"results: {shutil.make_archive(str(options.output / 'gpu-run'), 'zip', logs)}")
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
