"""Runs the suite on the devices other than the CPU."""

import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import standin
from assembler import assemble

import oxjit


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


def test_the_hardware_script_runs_whole_on_the_stand_in_driver(tmp_path):
    package = Path(oxjit.__file__).parent
    with zipfile.ZipFile(tmp_path / "oxjit.whl", "w") as wheel:
        for file in package.rglob("*"):
            wheel.write(file, file.relative_to(package.parent))
    command = [sys.executable, standin.ROOT / "tools/gpu_run.py", wheel.filename, "--small", "--output", tmp_path]
    environment = standin.environment(devices=2) | {"OXJIT_TEST_DEVICE": "standin"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(tmp_path / "gpu-run.zip") as archive:
        results = json.loads(archive.read("results.json"))
        assert {"instructions.npz", "cuda_launches.log"} <= set(archive.namelist())
    assert next(iter(results["tests"])) == "cuda_launches" and "passed" in results["tests"]["cuda_ufuncs"]
    assert results["seconds"]["oxjit"]["depth_map"] > 0


if os.path.exists("/dev/nvidiactl"):

    def test_the_suite_on_the_gpu():
        run_suite(os.environ, "gpu")
