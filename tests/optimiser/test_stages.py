"""The IR's interpreter runs a function as it is after each pass, and gives what the machine code gives."""

import ctypes
import ctypes.util
import gc
import math

import numpy as np
import pytest

import oxjit
from oracle import assert_same, clone
from oxjit import _native, njit, objmode, prange
from oxjit._dispatch.stages import InterpreterFault, NotInterpretable
from oxjit.experimental import jitclass
from oxjit.typed import List

RANDOM = np.random.default_rng(7)
VECTOR = RANDOM.normal(size=53)
MATRIX = RANDOM.normal(size=(9, 21))
INTEGERS = RANDOM.integers(-40, 40, 70)
TABLE = np.arange(8.0)

PROGRAMS = []


def program(*args, **options):
    def register(function):
        PROGRAMS.append(pytest.param(function, args, options, id=function.__name__))
        return function

    return register


@program(VECTOR, VECTOR[::-1])
def expressions(a, b):
    return np.where(a > 0, np.exp(a), np.sin(b * 1e9)) + np.maximum(a, b), (a > b).sum(), a.argmin()


@program(VECTOR.astype(np.float32))
def single_precision(a):
    return np.tanh(a) / (np.abs(a) + np.float32(1)), np.sqrt(a * a).astype(np.int16)


@program(INTEGERS, 7)
def integer_arithmetic(a, n):
    return a // n, a % -n, a << 3, (a >> 1).astype(np.uint8) * np.uint8(9), a.max(), TABLE[a % 8]


@program(MATRIX, MATRIX.T)
def axes_and_products(a, b):
    return a.sum(axis=0), a.max(axis=1), a @ b, np.cumsum(a[1:, ::2]), np.sort(a[2]), a.T.copy()


@program(VECTOR + 1j * VECTOR[::-1])
def complex_numbers(z):
    return z * z.conjugate() + np.abs(z), z.real.copy()


@program(VECTOR)
def overlapping_assignment(a):
    a[1:] = a[:-1] * 2
    a[::-1] += a
    return a


@program(MATRIX)
def stencil(a):
    out = np.zeros_like(a)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = a[i, (j + 1) % a.shape[1]] + (a[i, j - 1] if j > 0 else 0.0)
    return out


@program(VECTOR)
def small_arrays_in_a_loop(a):
    total = np.zeros(3)
    for i in range(len(a) - 3):
        step = np.empty(3)
        step[:] = a[i : i + 3]
        total = total + step * step
    return total


@program(VECTOR)
def partly_written(a):
    found, count = np.empty(len(a)), 0
    for x in a:
        if x > 0:
            found[count] = x
            count += 1
    return found.copy()[:count]


@program([3, 1, 2], VECTOR)
def lists(given, a):
    rows = [[i] * i for i in range(20)]
    arrays = [a[:i] + i for i in range(1, 6)]
    first = arrays[0]
    arrays[0] = arrays.pop()
    del rows[3:9]
    given.extend(rows[-1])
    given.sort()
    return rows, arrays, first


@program(INTEGERS)
def tables(a):
    groups = {}
    for x in a:
        groups.setdefault(x % 11, [0]).append(x)
    del groups[3]
    return [(key, sum(groups[key])) for key in sorted(groups)], len({x % 9 for x in a})


@program("a few short words", 2.5)
def strings(text, x):
    words = [word.upper() for word in text.split()]
    return "-".join(words) + f" {x:.2f}", text.find("short"), float("1.5")


@program(MATRIX, INTEGERS, parallel=True)
def parallel_loops(a, positions):
    out, counts, total = np.empty(len(a)), np.zeros_like(positions), 0
    for i in prange(len(a)):
        row = np.sort(a[i])
        out[i] = row[1] - row[0]
    for i in prange(len(positions)):
        counts[positions[i] % 3] += 1
        total += positions[i]
    return out, counts, total, a * 2 + 1


@program(VECTOR, parallel=True)
def scratch_for_each_thread(a):
    scratch, out = np.zeros(64), np.empty(len(a))
    for i in prange(len(a)):
        scratch[oxjit.get_thread_id()] = a[i]
        out[i] = scratch[oxjit.get_thread_id()] * 2
    return out


KEPT = []


@program(VECTOR)
def callbacks(a):
    total = 0.0
    for i in range(3):
        scaled = a * i
        with objmode(part="float64[:]"):
            KEPT[:] = [scaled]
            part = np.percentile(scaled, [10, 90])
        total += part[1]
    return total


LDEXP = ctypes.CDLL(ctypes.util.find_library("m")).ldexpf
LDEXP.argtypes, LDEXP.restype = [ctypes.c_float, ctypes.c_int], ctypes.c_float


@program(1.5)
def foreign_code(x):
    return LDEXP(x, -3) + math.gamma(x)


@program(VECTOR, 60)
def caught(a, n):
    total = 0.0
    for i in range(n):
        try:
            total += (a + 1)[i] / (i % 7)
        except IndexError:
            total += 1
        except ZeroDivisionError:
            total -= 1
    return total


@program(VECTOR, 60)
def raises_half_way(a, n):
    held = [a + 1]
    for i in range(n):
        a[i] = held[0][i] + i


@program(VECTOR)
def generator(a):
    previous = a[:2] * 1
    for i in range(4):
        previous = previous + a[i]
        yield previous


@njit
def halves(a):
    if len(a) < 2:
        return a.copy()
    return np.concatenate((halves(a[len(a) // 2 :]), halves(a[: len(a) // 2])))


@program(INTEGERS)
def recursion(a):
    return halves(a)


@jitclass([("values", oxjit.float64[:])])
class Window:
    def __init__(self, values):
        self.values = values

    def advance(self):
        old = self.values
        self.values = old[1:] + old[:-1]
        return old[0]


@program(VECTOR)
def objects(a):
    window = Window(a)
    return [window.advance() for _ in range(4)]


def outcome(function, args):
    args = clone(args)
    try:
        result = function(*args)
        return list(result) if hasattr(result, "__next__") else result, args
    except Exception as error:
        return (type(error), str(error)), args


def live_objects():
    KEPT.clear()
    gc.collect()
    return _native.statistics()[1]


@pytest.mark.parametrize(("function", "args", "options"), PROGRAMS)
def test_every_stage_agrees_with_the_machine_code(function, args, options):
    compiled = njit(**options)(function)
    stages = compiled._stages(*args)
    assert stages[0][0] == "front end" and "flatten" in dict(stages)
    want = outcome(compiled, args)
    before = live_objects()
    for _, stage in stages:
        assert_same(outcome(stage, args), want)
    assert live_objects() == before
    np.testing.assert_equal(outcome(stages[-1][1], args), want)


def test_a_stage_runs_its_own_order_of_addition():
    total = njit(lambda a: a.sum())
    a = np.array([1e16] + [1.0] * 127)
    stages = dict(total._stages(a))
    assert stages["front end"](a) == 1e16
    assert stages["vectorise"](a) == total(a) > 1e16


def test_a_typed_list_keeps_what_a_stage_puts_in_it():
    @njit
    def rotate(arrays):
        arrays.append(arrays.pop(0) + 1)

    arrays = List([np.zeros(2), np.zeros(3)])
    stages = rotate._stages(arrays)
    for _, stage in stages:
        stage(arrays)
    assert sum(array[0] for array in arrays) == len(stages)


def test_a_function_that_was_compiled_before_has_stages_for_those_types_alone():
    double = njit(lambda x: x * 2)
    double(1)
    stage = double._stages(1)[0][1]
    assert stage(4) == 8
    with pytest.raises(TypeError, match="other types"):
        stage(1.5)


def unchecked(a, i):
    return a[i]


def decides_by_unwritten(a, i):
    if np.empty(len(a))[i] > 0:
        a[i] = 0


@pytest.mark.parametrize(
    ("function", "at", "kind"), [(unchecked, len(VECTOR), "out of range"), (decides_by_unwritten, 0, "unwritten")]
)
def test_a_fault_names_its_stage_and_its_line(function, at, kind):
    for name, stage in njit(boundscheck=False)(function)._stages(VECTOR, at):
        with pytest.raises(InterpreterFault, match=f"after `{name}`, {kind}: (.|\n)*test_stages.py") as raised:
            stage(VECTOR, at)
        assert (raised.value.stage, raised.value.kind) == (name, kind)


def test_endless_recursion_raises():
    @njit
    def endless(n):
        return endless(n + 1) * 3 if n >= 0 else 0

    with pytest.raises(RecursionError):
        endless._stages(0)[-1][1](0)


def test_a_run_that_needs_too_much_memory_is_given_up():
    @njit
    def hoard(n):
        return sum([np.zeros(n)[i] for i in range(8)])

    with pytest.raises(NotInterpretable, match="allocates more than"):
        hoard._stages(1)[0][1](1 << 26)
