"""Numba's low-level extension API. The programs are in `extensions`, since they need oxjit in Numba's place."""

import shutil
from pathlib import Path

import pytest
from test_shim import run

FILES = sorted(Path(__file__).with_name("extensions").glob("*.py"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_programs_that_use_the_api(file):
    # An installed oxjit has the plugin as an entry point, and a checkout does not.
    options = "-q", "-p", "no:oxjit", "-p", "oxjit._numba.pytest_plugin", "--oxjit", "-p", "no:cacheprovider"
    status, output, _ = run(file.parent, "-m", "pytest", *options, file.name)
    assert status == 0 and " passed" in output, output


def test_an_installed_package_registers_before_the_first_compilation(tmp_path, tmp_path_factory):
    (tmp_path / "halves-1.dist-info").mkdir()
    (tmp_path / "halves-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: halves\nVersion: 1\n")
    (tmp_path / "halves-1.dist-info/entry_points.txt").write_text("[numba_extensions]\ninit = halves:init\n")
    (tmp_path / "halves.py").write_text(
        "def half(x): ...\ndef init():\n"
        "    from numba.extending import overload\n    overload(half)(lambda x: lambda x: x / 2)\n"
    )
    program = "import halves, oxjit; print(oxjit.njit(lambda x: halves.half(x))(5))"
    assert run(tmp_path, "-m", "oxjit", "-c", program) == (0, "2.5\n", "")
    assert run(tmp_path, "-c", program) == (0, "None\n", "")
    archive = shutil.make_archive(str(tmp_path_factory.mktemp("elsewhere") / "halves"), "zip", tmp_path)
    program = f"import sys; sys.path.append({archive!r}); {program}"
    assert run(Path(archive).parent, "-m", "oxjit", "-c", program) == (0, "2.5\n", "")


def test_without_such_a_package_no_metadata_is_loaded(tmp_path):
    program = "import sys, numba; print(numba.njit(lambda n: len(range(n)))(5), 'importlib.metadata' in sys.modules)"
    assert run(tmp_path, "-m", "oxjit", "-c", program) == (0, "5 False\n", "")
