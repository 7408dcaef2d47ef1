"""The disk cache. Whatever state it is in, a function gives the right answer."""

import contextlib
import gc
import json
import os
import random
import resource
import shutil
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import oxjit
from oxjit import config, cuda, njit

X = np.arange(5.0)


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    """The folder that holds the entries."""
    monkeypatch.setattr(config, "CACHE_DIR", tmp_path / "cache")
    monkeypatch.setenv("OXJIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "oxjit-code"


def files(folder):
    return sorted(path for path in folder.iterdir() if path.name != "tally")


def hits(scale=3.0):
    """Compiles a function afresh and checks its result. Returns whether LLVM was skipped."""
    function = njit(lambda x: x[1] * scale)
    assert function(X) == scale
    skipped = "llvm" not in dict(function._timings(X))
    # Or the next call would share this one's code in memory.
    function._compiled.clear()
    function.recompile()
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        # There a function keeps its old code, which another thread may be running.
        del function
        gc.collect()
    return skipped


PROGRAM = """
import numpy as np, oxjit
f = oxjit.njit(lambda x: (x * x).sum())
assert f(np.arange(5.0)) == 30
print("llvm" not in dict(f._timings(np.arange(5.0))))
"""


def child(program=PROGRAM, **variables):
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_a_later_process_reuses_the_code_for_the_same_target(entries):
    assert [child(OXJIT_CPU=name) for name in ("native", "native", "baseline")] == ["False", "True", "False"]
    assert len(files(entries)) == 2


def test_a_changed_constant_is_another_entry():
    assert [hits(3.0), hits(4.0), hits(3.0), hits(4.0)] == [False, False, True, True]


def test_a_global_array_is_not_part_of_the_entry(entries):
    def reader(table):
        return njit(lambda i: table[i])

    assert [reader(np.full(300, value))(7) for value in (1.0, 2.0)] == [1.0, 2.0]
    assert len(files(entries)) == 1


def test_a_reused_function_reports_its_own_line(entries):
    first = njit(lambda x: x[9])
    second = njit(lambda x: x[9])
    for function in (first, second):
        with pytest.raises(IndexError) as caught:
            function(X)
        assert caught.traceback[-1].lineno + 1 == function.py_func.__code__.co_firstlineno
    assert len(files(entries)) == 1


def test_another_build_shares_nothing(tmp_path):
    copy = tmp_path / "site" / "oxjit"
    shutil.copytree(Path(oxjit.__file__).parent, copy)
    assert [child(), child(PYTHONPATH=str(copy.parent))] == ["False", "True"]
    with (copy / Path(oxjit._native.__file__).name).open("r+b") as library:
        library.seek(library.read(1 << 16).index(b"\3\0\0\0GNU\0") + 8)
        library.write(b"rebuilt!")
    assert child(PYTHONPATH=str(copy.parent)) == "False"


def test_ptx_is_kept_for_each_capability(entries):
    def fill(x):
        x[cuda.grid(1)] = 7

    def ptx(capability):
        return cuda.compile_ptx(fill, "void(int64[::1])", cc=capability)[0]

    text = ptx((7, 5))
    (entry,) = files(entries)
    written = entry.stat().st_ino
    assert ptx((7, 5)) == text and entry.stat().st_ino == written and entry.read_bytes().startswith(text.encode())
    assert "sm_90" in ptx((9, 0)) and len(files(entries)) == 2
    entry.write_bytes(entry.read_bytes().replace(b"sm_75", b"sm_80"))
    assert ptx((7, 5)) == text


def test_the_folders_and_files_are_private(entries):
    earlier = os.umask(0)
    try:
        hits()
    finally:
        os.umask(earlier)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (entries.parent, entries, *entries.iterdir())]
    assert modes == [0o700, 0o700, 0o600, 0o600]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ["home/.cache/oxjit/oxjit-code"]),
        ({"XDG_CACHE_HOME": "{}/xdg"}, ["xdg/oxjit/oxjit-code"]),
        ({"NUMBA_CACHE_DIR": "{}/numba"}, ["numba/oxjit-code"]),
        ({"NUMBA_CACHE_DIR": "{}/numba", "OXJIT_CACHE_DIR": "{}/own"}, ["own/oxjit-code"]),
        ({"OXJIT_DISABLE_CACHE": "1"}, []),
        ({"OXJIT_CACHE_SIZE": "0"}, []),
    ],
)
def test_where_it_is(tmp_path, variables, expected):
    unset = dict.fromkeys(["OXJIT_CACHE_DIR", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"])
    given = {name: value.format(tmp_path) for name, value in variables.items()}
    child(HOME=str(tmp_path / "home"), **unset | given)
    assert [str(path.parent.relative_to(tmp_path)) for path in tmp_path.rglob("tally")] == expected


def test_damage_costs_one_recompile(entries):
    hits()
    (entry,) = files(entries)
    whole, rng = entry.read_bytes(), random.Random(6)
    for _ in range(8):
        at = rng.randrange(len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        for damaged in (flipped, whole[:at], whole + whole[at:], rng.randbytes(at % 20)):
            entry.write_bytes(damaged)
            assert [hits(), hits()] == [False, True] and entry.read_bytes() == whole


def test_another_functions_entry_is_not_run(entries):
    hits(3.0)
    (entry,) = files(entries)
    hits(4.0)
    (other,) = set(files(entries)) - {entry}
    other.replace(entry)
    assert not hits(3.0)


def huge(path):
    path.touch(0o600)
    os.truncate(path, 1 << 36)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("nowhere"), huge])
@pytest.mark.parametrize("name", ["entry", "tally"])
def test_something_else_in_a_files_place(entries, name, make):
    hits()
    (entry,) = files(entries)
    entry.unlink()
    (entries / "tally").unlink()
    make(entry if name == "entry" else entries / "tally")
    assert [hits(), hits()] == [False, make is not os.mkdir]
    assert files(entries) in ([], [entry])


def test_a_file_in_the_folders_place(entries):
    entries.parent.write_text("mine")
    assert [hits(), hits()] == [False, False] and entries.parent.read_text() == "mine"


@pytest.mark.parametrize("mode", [0o720, 0o702])
def test_what_others_can_write_is_not_read(entries, mode):
    hits()
    for path in (entries.parent, entries):
        path.chmod(mode)
        assert [hits(), hits(4.0)] == [False, False] and len(files(entries)) == 1
        path.chmod(0o700)
    assert hits()
    files(entries)[0].chmod(mode)
    assert [hits(), hits()] == [False, True]


def test_what_another_user_owns_is_not_read(entries, monkeypatch):
    hits()
    if os.geteuid() != 0:
        monkeypatch.setattr(config, "CACHE_DIR", "/")
        assert [hits(), hits()] == [False, False]
        return
    for path in (entries.parent, entries, *files(entries)):
        os.chown(path, 54321, -1)
        assert not hits()
        os.chown(path, 0, -1)
        assert hits()


@contextlib.contextmanager
def bound_by_permissions(folder):
    """Root may write anywhere, so it hands the folder to a user who may not, and acts as that user."""
    user, start = os.geteuid(), os.getcwd()
    os.chdir(folder)
    for path in (folder, *folder.rglob("*")):
        os.chown(path, user or 54321, -1)
    os.seteuid(user or 54321)
    try:
        yield
    finally:
        os.seteuid(user)
        os.chdir(start)


def test_a_read_only_cache_still_serves(entries, monkeypatch):
    hits()
    for path in (*entries.iterdir(), entries):
        path.chmod(0o500)
    monkeypatch.setattr(config, "CACHE_DIR", ".")
    with bound_by_permissions(entries.parent):
        assert [hits(), hits(4.0), hits(4.0)] == [True, False, False]
    entries.chmod(0o700)


def test_a_full_disk_leaves_nothing_behind(entries):
    full = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (100, 100))"
    assert child(full + PROGRAM) == "False" and files(entries) == []


def test_the_least_recently_used_entries_make_room(entries, monkeypatch):
    monkeypatch.setattr(config, "CACHE_SIZE", 1)
    hits(0.5)
    hits(1.5)
    (entries / "notes.txt").write_text("not an entry")
    for path in files(entries):
        os.utime(path, (0, 0))
    assert hits(0.5)
    # With the two real entries, these leave room for four more.
    for number in range(250):
        (entries / f"{number:032x}").write_bytes(b"old")
        os.utime(entries / f"{number:032x}", (1000, 1000))
    os.truncate(entries / "tally", 252)
    counts = []
    for scale in range(2, 8):
        hits(float(scale))
        counts.append(len(files(entries)) - 1)
    assert counts == [253, 254, 255, 256, 193, 194]
    assert hits(0.5) and not hits(1.5) and (entries / "notes.txt").exists()


RACE = """
import glob, os, random, shutil, numpy as np, oxjit
folder = os.environ["OXJIT_CACHE_DIR"]
oxjit.njit(lambda x: x)(0)
shutil.rmtree(folder)
for seed in range(6):
    if os.fork() == 0:
        rng = random.Random(seed)
        for scale in [*range(8), *rng.choices(range(8), k=16)]:
            assert oxjit.njit(lambda x: x * scale + 1)(3) == 3 * scale + 1
            if seed == 0 and scale == 4:
                shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)
print({os.wait()[1] for _ in range(6)}, glob.glob(folder + "/*/*.*"))
"""


def test_processes_race_while_one_deletes_the_cache():
    assert child(RACE) == "{0} []"


TEXTS = """
import json, numpy as np
from oxjit import njit, prange

TABLE = np.arange(300.0)

def varied(a, names):
    counts, seen, low, high = {}, set(), np.inf, 0.0
    for i in prange(len(a)):
        low, high = min(low, a[i, 0]), high + np.exp(a[i]).sum() * TABLE[i]
    for name in names:
        counts[name] = counts.get(name, 0) + (name in {"ab", "cd", "ef"})
        seen.add(len(name))
    return np.sort(a @ a.T, axis=0).mean() + low + high, len(counts), len(seen)

f = njit(parallel=True, fastmath={"reassoc", "contract", "arcp"})(varied)
f(np.ones((3, 3)), ["ab", "c"])
print(json.dumps(list(f.inspect_llvm().values())))
"""


def test_the_text_that_is_hashed_is_the_same_in_every_process():
    first, second = (json.loads(child(TEXTS, PYTHONHASHSEED=seed)) for seed in "12")
    assert first == second
