"""Tests and times a prebuilt wheel on a machine with an NVIDIA GPU. It needs no network, and ends within 8 minutes.

The interpreter needs NumPy and pytest. CuPy, PyTorch and numba-cuda are compared with if they are installed.
Each file of tests has a process of its own, since a fault on a GPU spoils all later work in its process.
The logs and results.json end up in one archive.
The exit status is 1 if a test or a measurement fails; a missed target is only reported.
"""

import argparse
import json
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
TOTAL_SECONDS, GROUP_SECONDS, TIMING_SECONDS = 450, 60, 40
#: Timings begin by then, whatever tests are left.
TESTS_SECONDS = 270
#: If these fail, so will the rest. The other files follow in the order of their names.
FIRST_GROUPS = ("cuda_launches", "cuda_arrays", "cuda_arithmetic", "cuda_cooperation", "offload", "cuda_streams")

#: A measurement in gpu_timings.py, the module of its peer, and the least ratio of the peer's time to ours.
COMPARISONS = [
    ("elementwise", "copy", 0.85),
    ("elementwise", "cupy", None),
    ("elementwise", "numba_cuda", 1),
    ("stencil", "numba_cuda", 1),
    ("tiled_product", "numba_cuda", 1),
    ("histogram", "numba_cuda", 1),
    ("launch", "numba_cuda", 2),
    ("compile_ptx", "numba_cuda", 5),
    ("depth_map", "cupy", 2),
    ("batch_norm", "torch", 1),
]


class Run:
    def __init__(self, site: str, output: Path, small: bool) -> None:
        self.start, self.output, self.small = time.monotonic(), output, small
        path = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        self.environment = os.environ | {"PYTHONPATH": path, "OXJIT_DEVICE": "cuda"}
        self.environment.setdefault("OXJIT_TEST_DEVICE", "gpu")
        self.failures: list[str] = []
        self.seconds: dict[str, float | None] = {}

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

    def timing(self, name: str, side: str) -> float | None:
        key = f"{name}-{side}"
        if key not in self.seconds:
            answer = self.python(
                key, TIMING_SECONDS, ROOT / "tools/gpu_timings.py", name, side, *["small"] * self.small
            )
            self.seconds[key] = None if answer is None else float(answer)
        return self.seconds[key]

    def compare(self, name: str, peer: str, target: float | None) -> None:
        ours = self.timing(name, "oxjit")
        if ours is None:
            return
        line = f"{name:14} oxjit {ours * 1e6:10.1f} us   {peer:10}"
        if peer != "copy" and find_spec(peer) is None:
            print(f"{line} is not installed")
        elif theirs := self.timing(name, peer):
            verdict = "" if target is None else f"   target {target}: {'met' if theirs / ours >= target else 'MISSED'}"
            print(f"{line} {theirs * 1e6:10.1f} us   ratio {theirs / ours:6.2f}{verdict}")


def check(run: Run) -> dict[str, object]:
    device = run.python("device", 60, "-c", "from oxjit import cuda; print(cuda.get_current_device())")
    if device is None:
        return {}
    print(f"{device}, CPython {sys.version.split()[0]}", flush=True)
    run.python("record", 60, "tests/cuda/hardware_results.py", "record", run.output / "instructions.npz")
    tests = run.test()
    for library in ("cupy", "torch"):
        if find_spec(library) is None:
            print(f"the exchange tests for {library} did not run: it is not installed")
    for comparison in COMPARISONS:
        run.compare(*comparison)
    return {"device": device, "tests": tests, "seconds": run.seconds}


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
