"""The examples, the README's program and the benchmark driver run as a user would run them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(ROOT.glob("examples/[!_]*.py"))


def run(*arguments, status=0):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_without_a_warning(example, monkeypatch):
    # Otherwise a machine with no GPU is told so.
    monkeypatch.setenv("OXJIT_DEVICE", "cpu")
    done = run(example)
    assert done.stdout and not done.stderr


def test_depth_images_stretches_a_folder(tmp_path):
    ramp = np.arange(40, 104).reshape(8, 8)
    Image.fromarray((ramp * 500).astype(np.uint16)).save(tmp_path / "ramp.png")
    Image.fromarray(np.full((8, 8, 3), 90, np.uint8)).save(tmp_path / "ramp.JPG")
    (tmp_path / "notes.txt").write_text("not an image")
    run(ROOT / "examples/depth_images.py", tmp_path)
    results = {path.name: np.asarray(Image.open(path)).tolist() for path in (tmp_path / "normalised").iterdir()}
    assert results == {"ramp.png.png": np.round((ramp - 40) * 255 / 63).tolist(), "ramp.JPG.png": [[0] * 8] * 8}


def test_depth_images_names_what_it_cannot_read(tmp_path):
    assert "no PNG or JPEG files" in run(ROOT / "examples/depth_images.py", tmp_path, status=2).stderr
    (tmp_path / "broken.png").write_text("not an image")
    assert "broken.png" in run(ROOT / "examples/depth_images.py", tmp_path, status=2).stderr


def test_the_readme_example_prints_what_it_says():
    program = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert run("-c", program).stdout.splitlines() == re.findall(r"^print.*  # (.*)", program, re.MULTILINE)


def test_the_benchmark_driver_compares_with_numpy(tmp_path):
    run(ROOT / "benchmarks/run.py", "--rounds", "1", "--json", tmp_path / "figures", "examples/bright_pixels")
    figures = json.loads((tmp_path / "figures").read_text())
    assert list(figures) == ["examples/bright_pixels"]
    assert set(figures["examples/bright_pixels"]["run"]) == {"peer", "oxjit"}
    assert "no benchmark" in run(ROOT / "benchmarks/run.py", "brihgt", status=2).stderr


def test_every_function_of_the_library_has_a_call_to_time(tmp_path):
    """The driver fails for any function that has none, whichever it is asked for."""
    run(ROOT / "benchmarks/run.py", "--rounds", "1", "--json", tmp_path / "figures", "flatnonzero")
    assert list(json.loads((tmp_path / "figures").read_text())["numpy/flatnonzero"]) == ["small", "large"]
