"""The pytest plugin of tools/compat.py: picks the sample, logs each outcome at once, and resumes from that log."""

import hashlib
import json
import random
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import sitecustomize

SEED = 0
STARTED = time.monotonic()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--compat-log", type=Path, help="the file of outcomes")
    parser.addoption("--compat-compiler", help="whose `numba` the tests must have imported")
    parser.addoption("--compat-share", type=float, default=1.0, help="the share of the tests to run")
    parser.addoption("--compat-seconds", type=float, default=float("inf"), help="start no test after this long")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.compat_log:
        config.pluginmanager.register(Recorder(config.option))


def draw(test: str) -> float:
    """A number from 0 to 1 that depends on the name alone, so a test is picked whatever else could be collected."""
    return int.from_bytes(hashlib.sha256(f"{SEED}:{test}".encode()).digest()[:6]) / 2**48


def cause(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    text = crash.message if crash else str(report.longrepr)
    lines = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")] or text.strip().splitlines()
    return re.sub(r"\s+", " ", " ".join(lines[:2]))[:240]


class Recorder:
    def __init__(self, options: Any) -> None:
        self.log, self.share, self.seconds = options.compat_log, options.compat_share, options.compat_seconds
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        self.done = {json.loads(line).get("test") for line in lines}
        self.reports: list[Any] = []
        self.compiler = options.compat_compiler

    def write(self, **record: Any) -> None:
        with self.log.open("a") as file:
            print(json.dumps(record), file=file)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(module=report.nodeid, cause=cause(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.write(collected=len(items))
        items[:] = [item for item in items if item.nodeid not in self.done and draw(item.nodeid) < self.share]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Iterator[None]:
        import numpy as np

        # This stands unless the process lives to replace it.
        self.write(test=item.nodeid, outcome="failed", cause="the process crashed, or the test ran out of time")
        random.seed(SEED)
        np.random.seed(SEED)
        self.reports.clear()
        sitecustomize.refused.clear()
        result = yield
        if (numba := sys.modules.get("numba")) and not numba.njit.__module__.startswith(self.compiler):
            pytest.exit(f"this run is for {self.compiler}, but the tests imported {numba.__file__}")
        if failures := [report for report in self.reports if report.failed]:
            outcome = "network" if sitecustomize.refused else "failed"
            self.write(test=item.nodeid, outcome=outcome, cause=cause(failures[0]))
        else:
            # `xfail(raises=...)` is one way to test for an exception.
            raises = any("raises" in mark.kwargs for mark in item.iter_markers("xfail"))
            skipped = any(report.skipped and not (raises and hasattr(report, "wasxfail")) for report in self.reports)
            self.write(test=item.nodeid, outcome="skipped" if skipped else "passed")
        if nextitem and time.monotonic() - STARTED > self.seconds:
            item.session.shouldstop = "out of time"
        return result

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            self.write(finished=True)
