"""Compiled functions in other processes."""

import copy
import pickle
import subprocess
import sys
import textwrap

import cloudpickle
import pytest

from oxjit import njit, vectorize

# As a notebook would hold them: in `__main__`, with no file.
DEFINITIONS = """
import collections, enum, numpy as np
from oxjit import guvectorize, njit, prange, vectorize

WEIGHTS = np.array([1.0, 2.0, 3.0])

def helper(x):
    return x * WEIGHTS[1]

@njit(parallel=True)
def total(n):
    result = 0.0
    for i in prange(n):
        result += helper(i)
    return result

@vectorize
def shifted(x):
    return helper(x) + 1

@guvectorize("f8[:], f8[:]", "(n)->()")
def weighed(x, out):
    out[0] = (x * WEIGHTS).sum()

JOBS = [(total, 1000), (shifted, 4), (weighed, np.ones(3))]
EXPECTED = [999000, 9, 6]
"""


def run(source, given=None):
    done = subprocess.run([sys.executable, "-c", source], input=given, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def define(source):
    scope = {"__name__": "__main__", "njit": njit}
    exec(textwrap.dedent(source), scope)
    return scope


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(method):
    use = f"""
import multiprocessing, warnings
warnings.simplefilter("ignore", DeprecationWarning)
assert total(10) == 90
with multiprocessing.get_context({method!r}).Pool(1) as pool:
    assert [pool.apply(function, (argument,)) for function, argument in JOBS] == EXPECTED
"""
    run(DEFINITIONS + use)


def test_joblib():
    use = """
from joblib import Parallel, delayed
assert Parallel(2)(delayed(function)(argument) for function, argument in JOBS) == EXPECTED
"""
    run(DEFINITIONS + use)


def test_cloudpickle_carries_classes_and_submodules():
    scope = define("""
        import collections, enum, wsgiref.handlers
        Point = collections.namedtuple("Point", "x y")
        class Side(enum.IntEnum):
            LEFT = -1
        @njit
        def place(x):
            return Point(x * Side.LEFT, wsgiref.handlers.BaseHandler.http_version)
        job = lambda x: place(x)
    """)
    reader = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(3))"
    assert run(reader, cloudpickle.dumps(scope["job"])) == b"Point(x=-3, y='1.0')\n"


@pytest.mark.filterwarnings("ignore:the global")
def test_a_worker_keeps_a_function_until_it_changes():
    scope = define("""
        import numpy as np
        SCALE, TABLE = 1, np.zeros(1)
        helper = njit(lambda x: x * SCALE)
        outer = njit(lambda x: helper(x) + TABLE[0])
    """)
    outer = scope["outer"]
    sent = [pickle.dumps(outer)]
    assert outer(1) == 1
    sent.append(pickle.dumps(outer))
    scope["SCALE"] = 10
    sent.append(pickle.dumps(outer))
    scope["TABLE"][0] = 0.5
    outer.recompile()
    sent.append(pickle.dumps(outer))
    assert sent[0] == sent[1]
    reader = """
import pickle, sys
functions = [pickle.loads(each) for each in pickle.load(sys.stdin.buffer)]
print([f(1) for f in functions], len(set(functions)))
"""
    assert run(reader, pickle.dumps(sent)) == b"[1.0, 1.0, 10.0, 10.5] 3\n"
    assert pickle.loads(sent[0])(1) == 1 and pickle.loads(sent[3]) is outer


def test_a_signature_added_later_is_sent():
    halve = vectorize("f4(f4)")(lambda x: x / 2)
    earlier = pickle.dumps(halve)
    halve.add("f8(f8)")
    reader = "import pickle, sys; pickle.load(sys.stdin.buffer); print(pickle.load(sys.stdin.buffer)([1.0]).dtype)"
    assert run(reader, earlier + pickle.dumps(halve)) == b"float64\n"


def test_a_copy_is_the_same_function():
    double = njit(lambda x: 2 * x)
    assert copy.deepcopy({"f": double})["f"] is copy.copy(double) is double


def test_threads_unpickle_one_function_at_once():
    reader = """
import pickle, sys
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(4) as pool:
    for sent in pickle.load(sys.stdin.buffer):
        print(*set(pool.map(lambda _: pickle.loads(sent)(1), range(4))))
"""
    sent = [pickle.dumps(njit("f8(f8)")(lambda x: x + 1)) for _ in range(20)]
    assert run(reader, pickle.dumps(sent)).split() == [b"2.0"] * 20


def test_what_cannot_be_pickled_is_named():
    lines = (line for line in "ab")
    with pytest.raises(TypeError, match="generator"):
        pickle.dumps(njit(lambda: lines))
