"""Runs the suite on the devices other than the CPU."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import standin
from assembler import assemble


def run_suite(environment, device):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", Path(__file__).parent]
    done = subprocess.run(command, env={**environment, "OXJIT_TEST_DEVICE": device}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("capability, architectures", [(75, ["sm_75", "sm_90"]), (90, ["sm_90"])])
def test_the_suite_on_the_stand_in_driver_and_its_modules_under_ptxas(tmp_path, capability, architectures):
    run_suite(standin.environment(devices=2, capability=capability, seed=capability, save_modules=tmp_path), "standin")
    modules = {file.read_text() for file in tmp_path.iterdir()}
    assert modules
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda ptx: assemble(ptx, architectures), modules))


if os.path.exists("/dev/nvidiactl"):

    def test_the_suite_on_the_gpu():
        run_suite(os.environ, "gpu")
