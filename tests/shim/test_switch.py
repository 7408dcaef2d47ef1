"""`oxjit.replace_numba()`, which switches without the launcher."""

import os
import sys

import pytest
from jupyter_client.manager import KernelManager
from test_shim import run

WHOSE = "numba.njit.__module__.partition('.')[0]"


def test_it_reaches_workers(tmp_path):
    (tmp_path / "work.py").write_text(f"import numba\ndef whose(_):\n    return {WHOSE}")
    program = """
import multiprocessing, joblib, oxjit
oxjit.replace_numba()
import work
oxjit.replace_numba()
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(work.whose(0), *pool.map(work.whose, [0]), *joblib.Parallel(2)(map(joblib.delayed(work.whose), [0])))
"""
    assert run(tmp_path, "-c", program) == (0, "oxjit oxjit oxjit\n", "")


@pytest.mark.parametrize("change", ["sys.path.insert(0, 'site')", "sys.path[:] = ['site', *sys.path[2:]]"])
@pytest.mark.parametrize("switch", ["launcher", "call"])
def test_a_numba_earlier_on_the_path_does_not_win(tmp_path, switch, change):
    (tmp_path / "site/numba").mkdir(parents=True)
    (tmp_path / "site/numba/__init__.py").write_text("raise SystemExit('the installed Numba')")
    program = f"import sys; {change}; import numba; print({WHOSE}, flush=True)"
    program = f"import subprocess; {program}; subprocess.run([sys.executable, '-c', {program!r}])"
    if switch == "launcher":
        outcome = run(tmp_path, "-m", "oxjit", "-c", program)
    else:
        outcome = run(tmp_path, "-c", f"import oxjit; oxjit.replace_numba(); {program}")
    assert outcome == (0, "oxjit\noxjit\n", "")


def test_the_programs_own_sitecustomize_runs(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("MARK = 'mine'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    program = "import sys; print(sys.modules['sitecustomize'].MARK)"
    assert run(tmp_path, "-m", "oxjit", "-c", program) == (0, "mine\n", "")


def test_it_says_when_it_is_too_late(tmp_path):
    (tmp_path / "early_bird.py").write_text("import numba")
    status, _, message = run(tmp_path, "-c", "import early_bird, oxjit; oxjit.replace_numba()")
    assert status == 1 and "too late to replace Numba, which has been imported by early_bird" in message


def test_in_a_jupyter_kernel(tmp_path):
    # The kernel's command is `python`, so this interpreter must come first.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "k"), connection_file=str(tmp_path / "kernel.json"))
    manager.start_kernel(env=os.environ | {"PATH": path, "IPYTHONDIR": str(tmp_path)})
    client, shown = manager.blocking_client(), []
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        for cell in ("import oxjit; oxjit.replace_numba()", "import numba", f"{WHOSE}, numba.njit(lambda x: 2 * x)(4)"):
            reply = client.execute_interactive(
                cell, timeout=120, output_hook=lambda each: shown.append(each["content"])
            )
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [each["data"]["text/plain"] for each in shown if "data" in each] == ["('oxjit', 8)"]
