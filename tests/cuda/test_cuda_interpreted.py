"""Kernels under `DISABLE_JIT`, compared with the compiled ones."""

import os
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oxjit import config, cuda, guvectorize, vectorize
from oxjit.cuda import blockIdx, syncthreads, threadIdx
from oxjit.errors import TypingError

FULL = 0xFFFFFFFF


def interpreted(function, decorator=cuda.jit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "DISABLE_JIT", 1)
        return decorator(function)


def agree(function, configuration, *arrays):
    """The kernel is compiled last, and so after the interpreter has had the names in `cuda`."""
    ours, theirs = ([cuda.to_device(each) for each in arrays] for _ in range(2))
    interpreted(function)[configuration](*ours)
    cuda.jit(function)[configuration](*theirs)
    for got, want in zip(ours, theirs, strict=True):
        assert_array_equal(got.copy_to_host(), want.copy_to_host())
    assert not np.array_equal(ours[-1].copy_to_host(), arrays[-1])


def run_python(source, tmp_path, typed="", **settings):
    (tmp_path / "program.py").write_text(source)
    command, environment = [sys.executable, tmp_path / "program.py"], os.environ | settings
    done = subprocess.run(command, input=typed, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_positions():
    def kernel(out):
        (x, y, z), (bx, by, _) = cuda.grid(3), blockIdx
        out[x, y, z] = (threadIdx.x, cuda.threadIdx[1], bx, by, cuda.blockDim.z, cuda.gridDim.y, cuda.laneid)
        out[x, y, z, 0] += 100 * cuda.gridsize(2)[1] + cuda.warpsize

    agree(kernel, ((2, 3), (5, 4, 2)), np.zeros((10, 12, 2, 7), np.int64))


def test_shared_memory_and_barriers_in_a_helper():
    def mirrored(value):
        tile = cuda.shared.array(40, np.float32)
        tile[threadIdx.x] = value
        syncthreads()
        value = tile[39 - threadIdx.x]
        syncthreads()
        return value

    def kernel(values, out):
        i, own, dynamic = cuda.grid(1), cuda.local.array(2, cuda.float32), cuda.shared.array(0, np.int32)
        own[0], own[1], dynamic[threadIdx.x] = mirrored(values[i]), mirrored(-values[i]), i
        votes = cuda.syncthreads_count(i % 3 == 0), cuda.syncthreads_and(i < 50), cuda.syncthreads_or(i == 50)
        if threadIdx.x >= 30:
            return
        cuda.syncthreads()
        out[i] = (own[0], own[1], dynamic[-1], *votes)

    agree(kernel, (2, 40, 0, 160), np.arange(80, dtype=np.float32), np.zeros((80, 6)))


def test_warps():
    def kernel(values, out):
        i, lane = threadIdx.x, cuda.laneid
        mask = FULL if i < 32 else 0xFF
        out[i, 0], out[i, 1] = cuda.shfl_up_sync(mask, values[i], 3), cuda.shfl_xor_sync(mask, values[i], 6)
        out[i, 2], out[i, 3] = cuda.ballot_sync(mask, lane % 3), cuda.match_any_sync(mask, values[i] // 4)
        out[i, 4:7] = cuda.all_sync(mask, lane < 8), cuda.any_sync(mask, lane > 8), cuda.eq_sync(mask, lane > 8)
        out[i, 7], out[i, 8] = cuda.match_all_sync(mask, lane > 8)
        cuda.syncwarp(mask)
        if lane < 4:
            out[i, 9] = cuda.shfl_sync(0xF, cuda.lanemask_lt(), 3) + (cuda.activemask() >> lane & 1)

    agree(kernel, (1, 40), np.arange(40.0), np.zeros((40, 10)))


def test_atomics_bits_libdevice_vectors_and_random_numbers():
    def kernel(states, values, cells, out):
        i = cuda.grid(1)
        cuda.atomic.add(cells, (0, 0), values[i]), cuda.atomic.max(cells, (0, 1), values[i])
        cuda.atomic.inc(cells[1], 0, 9), cuda.atomic.sub(cells[1], idx=1, val=1)
        out[i, 0], out[i, 1], out[i, 2] = cuda.clz(values[i]), cuda.brev(values[i]), cuda.libdevice.popc(-i)
        out[i, 3], out[i, 4] = cuda.libdevice.frexpf(i / 7)
        out[i, 5] = cuda.libdevice.float_as_int(cuda.float32x2(i, 0.1).y)
        out[i, 6] = cuda.random.xoroshiro128p_uniform_float32(states, i)

    states = cuda.random.create_xoroshiro128p_states(24, seed=1).copy_to_host()
    agree(kernel, (2, 12), states, np.arange(24, dtype=np.uint32), np.zeros((2, 2), np.uint32), np.zeros((24, 7)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "u4"])
def test_narrow_integers_widen_and_wrap(dtype):
    def kernel(pixels, out):
        i, total = cuda.grid(1), 0
        for channel in pixels[i]:
            total += channel
        out[i, 0], out[i, 1] = total // 3, pixels[i, 0] * 300 - pixels[i, 1]
        out[i, 2], out[i, 3] = pixels[i].max() + pixels[i].min(), pixels[i].sum()
        out[i, 4] = np.uint64(2**30 + 1) * np.uint64(pixels[i, 0]) >> np.uint64(30)
        out[i, 5] = np.float32(0.5) * (pixels[i, 1] >> 8) + cuda.clz(pixels[i, 2])
        pixels[i, 0] += pixels[i, 1]
        row = pixels[i, 1:]
        row ^= pixels[i, 0]
        row[:] = row[0] * 3, -row[1]

    most = np.iinfo(dtype).max
    agree(kernel, (1, 4), np.random.default_rng(0).integers(most // 2, most, (4, 3), dtype), np.zeros((4, 6)))


def test_signatures_records_and_views_of_one_array():
    third = interpreted(lambda x: x / 3, cuda.jit("i4(f4)", device=True))

    def kernel(count, left, right):
        left[1] = third(count)
        right[1] = right[0] + count

    whole = cuda.to_device(np.zeros(4))
    interpreted(kernel, cuda.jit("void(u1, f8[:], f8[:])"))[1, 1](200, whole[:2], right=whole[1:])
    assert whole.copy_to_host().tolist() == [0, 66, 266, 0]
    with pytest.raises(TypeError, match="signature"):
        interpreted(kernel, cuda.jit("void(u1, f8[:], f8[:])"))[1, 1](1, np.zeros(2, int), whole)

    def age(people, eldest):
        people[cuda.grid(1)].age += 1
        eldest.age = 99

    people, other = np.zeros(3, [("age", "i4")]), np.zeros(2, [("age", "i4")])
    interpreted(age).forall(3, tpb=1)(people, other[1])
    assert (people["age"].tolist(), other["age"].tolist()) == ([1, 1, 1], [0, 99])


def test_threads_run_in_order_and_without_a_barrier_on_the_calling_thread():
    events = []

    def kernel(waits):
        events.append((cuda.grid(1), threading.get_ident()))
        if waits:
            cuda.syncthreads()
            events.append((-cuda.grid(1), None))

    interpreted(kernel)[2, 3](False)
    assert events == [(i, threading.get_ident()) for i in range(6)]
    events.clear()
    interpreted(kernel)[2, 3](True)
    assert [i for i, _ in events] == [0, 1, 2, 0, -1, -2, 3, 4, 5, -3, -4, -5]


def test_a_thread_may_wait_for_a_later_one():
    def last_first(turn, order):
        own = cuda.blockDim.x - 1 - threadIdx.x
        while cuda.atomic.add(turn, 0, 0) != own:
            pass
        order[own] = threadIdx.x
        cuda.atomic.add(turn, 0, 1)

    order = np.zeros(5, int)
    interpreted(last_first)[1, 5](np.zeros(1, np.int32), order)
    assert order.tolist() == [4, 3, 2, 1, 0]


@pytest.mark.parametrize("barriers", [0, 1, 2])
def test_an_exception_names_its_thread_and_leaves_none_running(barriers):
    def kernel(out):
        for _ in range(barriers):
            cuda.syncthreads()
        out[cuda.grid(1)] = 1
        cuda.syncthreads()

    before = threading.active_count()
    with pytest.raises(IndexError) as error:
        interpreted(kernel)[2, 8](np.zeros(13))
    assert error.value.__notes__ == ["raised by thread (5, 0, 0) of block (1, 0, 0)"]
    assert traceback.extract_tb(error.tb)[-1].line == "out[cuda.grid(1)] = 1"
    assert threading.active_count() == before


@pytest.mark.parametrize("wait", [lambda: cuda.syncthreads(), lambda: cuda.syncwarp(FULL)])
def test_a_barrier_that_only_some_threads_reach(wait):
    def divergent():
        if cuda.grid(1) == 13:
            wait()
        cuda.syncthreads()

    with pytest.raises(RuntimeError, match=r"thread \(5, 0, 0\) of block \(1, 0, 0\) waits at another") as error:
        interpreted(divergent)[2, 8]()
    assert traceback.extract_tb(error.tb)[-1].line == "cuda.syncthreads()"


def test_mistakes():
    with pytest.raises(cuda.LaunchError, match="2000 threads"):
        interpreted(lambda: None)[1, 2000]()
    with pytest.raises(ValueError, match="without a launch configuration"):
        interpreted(lambda: None)()
    with pytest.raises(TypingError, match="cannot return a value"):
        interpreted(lambda: 1)[1, 1]()
    with pytest.raises(TypingError, match="must be a constant"):
        interpreted(lambda: cuda.shared.array(threadIdx.x + 1, np.int8).fill(0))[1, 2]()
    with pytest.raises(TypeError, match="only in a kernel"):
        cuda.grid(1)


def test_reductions_and_ufuncs():
    seen = []

    def add(a, b):
        seen.append(a)
        return a + b

    def extremes(row, low, high):
        seen.append(row)
        low[0], high[0] = row.min(), row.max()

    values = np.arange(300.0)
    assert interpreted(add, cuda.reduce)(cuda.to_device(values), init=1) == values.sum() + 1
    assert len(seen) == 300
    for signatures in ((), ["f8(f8, f8)"]):
        result = interpreted(add, vectorize(signatures, target="cuda"))(cuda.to_device(values[:3, None]), values[:2])
        assert result.copy_to_host().tolist() == [[0, 1], [1, 2], [2, 3]]
    assert interpreted(add, vectorize("i8(u1, u1)", target="cuda")).reduce(np.arange(4, dtype=np.uint8)) == 6
    gufunc = interpreted(extremes, guvectorize("f4[:], f4[:], f4[:]", "(n)->(),()", target="cuda"))
    assert_array_equal(gufunc(np.arange(6, dtype=np.int16).reshape(2, 3)), [[0, 3], [2, 5]])
    assert len(seen) == 300 + 12 + 3 + 2


@pytest.mark.parametrize("each_thread_has_its_own", [False, True])
def test_a_trace_function_sees_every_thread(each_thread_has_its_own):
    def kernel():
        cuda.syncthreads()
        return

    def tracer(owner):
        def trace(frame, event, _):
            if frame.f_code is kernel.__code__ and event == "line":
                assert not each_thread_has_its_own or owner == threading.get_ident()
                lines.append((threadIdx.x, frame.f_lineno - frame.f_code.co_firstlineno))
            return trace

        return trace

    lines, earlier, launch = [], (sys.gettrace(), threading.gettrace()), interpreted(kernel)[1, 3]
    threading.settrace((lambda *_: sys.settrace(tracer(threading.get_ident()))) if each_thread_has_its_own else None)
    sys.settrace(mine := tracer(threading.get_ident()))
    try:
        launch()
        assert sys.gettrace() is mine
    finally:
        sys.settrace(earlier[0]), threading.settrace(earlier[1])
    assert lines == [(0, 1), (1, 1), (2, 1), (0, 2), (1, 2), (2, 2)]


PROGRAM = """import numpy as np
from oxjit import cuda
@cuda.jit
def reverse(a):
    tile, i = cuda.shared.array(4, a.dtype), cuda.threadIdx.x
    if i == 2:
        breakpoint()
    tile[i] = a[i]
    cuda.syncthreads()
    a[i] = tile[3 - i]
a = np.arange(4)
reverse[1, 4](a)
print("result", a)
"""


def test_pdb_steps_over_a_barrier_and_stops_in_other_threads(tmp_path):
    show = "print('at', cuda.threadIdx.x, tile)"
    commands = ["break 10, i == 1", "next", "next", show, "clear 1", "break 10, i == 2", "continue", show, "continue"]
    # From 3.13 on, pdb stops at `breakpoint()` and not after it.
    commands = ["next"] * (sys.version_info >= (3, 13)) + commands
    printed = run_python(PROGRAM, tmp_path, "\n".join(commands), NUMBA_DISABLE_JIT="1", PYTHONBREAKPOINT="")
    reports = [line.removeprefix("(Pdb) ") for line in printed.splitlines() if line.endswith("]") and "->" not in line]
    # From 3.14 on, it keeps to the thread in which it has stopped.
    stops = [2] if sys.version_info >= (3, 14) else [1, 2]
    assert reports == [*(f"at {thread} [0 1 2 3]" for thread in stops), "result [3 2 1 0]"]


def test_nothing_of_it_is_imported_without_the_setting(tmp_path):
    source = """import sys
from oxjit import cuda, stencil, vectorize
cuda.jit(lambda: None)[1, 1](), cuda.reduce(lambda a, b: a), vectorize(lambda x: x)(1), stencil(lambda a: a[0])
print([name for name in sys.modules if name.startswith("oxjit") and ".interpreted" in name])
"""
    assert run_python(source, tmp_path) == "[]\n"
