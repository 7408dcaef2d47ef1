"""Calling compiled functions: how arguments go in, results come out, and versions are kept."""

import collections
import copy
import enum
import gc
import importlib.util
import inspect
import io
import math
import pickle
import subprocess
import sys
import threading
import time
import traceback
import types
import warnings
import weakref

import numpy as np
import pytest

import oxjit
from oxjit import TypingError, _native, config, jit, njit
from oxjit.extending import overload

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128".split()
Point = collections.namedtuple("Point", "x y", defaults=[7])


class Colour(enum.Enum):
    RED = 3
    BLUE = 5


@njit
def same(value):
    return value


@njit
def total(values):
    s = 0.0
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            s += values[i, j] * (i + 2 * j + 1)
    return s


def define(source, **variables):
    """The namespace of a module with this source, whose globals a test may rebind."""
    scope = {"njit": njit, "np": np, "__name__": "user", **variables}
    exec(source, scope)
    return scope


@pytest.mark.parametrize(
    "value",
    [True, -3, 2**63 - 1, -(2**63), 2**64 - 1, 0.1, -math.inf, 1.5 - 2j, None, "naïve text", ..., ()]
    + [(1, (2.5, None), "s"), Point(1, 2.5), slice(1, None, -2), range(2, 9, 3), math.sin, np.exp, np.dtype("f4")],
    ids=repr,
)
def test_python_values_come_back_as_they_went(value):
    assert same(value) == value
    assert type(same(value)) is type(value)


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_scalars_come_back_as_python_numbers(dtype):
    value = np.array([-100.25 + 3j if dtype[0] == "c" else -100]).astype(dtype)[0]
    assert same(value) == value.item()
    assert type(same(value)) is type(value.item())


def test_an_enum_member_comes_back_as_itself():
    assert same(Colour.BLUE) is Colour.BLUE
    assert njit(lambda colour: colour == Colour.RED)(Colour.RED)
    assert njit(lambda colour: colour.value + Colour.RED.value)(Colour.BLUE) == 8


def test_every_layout_is_read_in_place():
    base = np.arange(48.0).reshape(6, 8)
    unaligned = np.frombuffer(b"x" + base.tobytes(), offset=1).reshape(6, 8)
    views = [base, base.T, base[::-2, 1::3], base[:0], np.broadcast_to(base[0], (3, 8)), unaligned]
    for view in [*views, base.view(np.recarray)]:
        assert total(view) == total.py_func(view)
        assert same(view) is view
    assert njit(lambda a: a[()] + 1)(np.array(2.0)) == 3.0


def test_a_version_is_compiled_for_each_kind_of_argument():
    function = njit(lambda a: 0)
    grid = np.ones((3, 3))
    arguments = [grid, grid.T, grid[::2], grid[0], grid.astype("f4"), np.broadcast_to(grid, (3, 3)), 1, np.int64(1)]
    arguments += ["a", "b", (1, 2), Point(1, 2), ((1,), 2), math.sin, math.cos]
    for argument in arguments * 2:
        function(argument)
    function(np.ones((5, 2)))
    function("".join(["a", ""]))
    assert len(function._compiled) == len(arguments)


def test_python_numbers_are_weak_and_numpy_scalars_are_not():
    scaled = njit(lambda a, by: a * by)
    values = np.ones(3, np.float32)
    assert scaled(values, 2.0).dtype == np.float32
    assert scaled(values, np.float64(2)).dtype == np.float64


def test_many_arguments():
    names = ", ".join(f"a{i}" for i in range(60))
    function = define(f"f = njit(lambda {names}: (a0[1, 1] + a59[0, 1], ({names})))")["f"]
    arrays = [np.full((2, 2), float(i)) for i in range(60)]
    answer, returned = function(*arrays)
    assert answer == 59
    assert all(got is given for got, given in zip(returned, arrays, strict=True))


def test_keywords_defaults_and_star_args():
    def plain(a, /, b, c=3, *rest, d, e=0.5):
        return a, b, c, rest, d, e

    compiled = njit(plain)
    calls = [((1, 2), {"d": 4}), ((1,), {"d": 4, "b": 2, "e": None}), ((1, 2, 3, 4, 5.5), {"d": "x"})]
    for args, keywords in calls:
        assert compiled(*args, **keywords) == plain(*args, **keywords)
        assert type(compiled).__call__(compiled, *args, **keywords) == plain(*args, **keywords)


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        ((), {}, "missing a required argument: 'a'"),
        ((1, 2, 3), {}, "takes 2 positional arguments but 3 were given"),
        ((1, 2), {"b": 2}, "multiple values for argument 'b'"),
        ((1,), {"z": 2}, "unexpected keyword argument 'z'"),
        ((), {"a": 2}, "unexpected keyword argument 'a'"),
    ],
)
def test_a_call_that_does_not_fit(args, keywords, message):
    with pytest.raises(TypeError, match=message):
        njit(lambda a, /, b=1: a + b)(*args, **keywords)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ones(2, np.longdouble), "float128.*astype"),
        (np.array([None]), "dtype object"),
        (np.ma.ones(2), "mask"),
        (2**64, "64 bits"),
        (threading.Event(), "an instance of `Event`"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_unsupported_argument_is_named(value, message):
    with pytest.raises(TypingError, match=f"(?s)argument `value` of `same`.*{message}"):
        same(value)


def test_endlessly_nested_tuples_are_refused():
    nested = ()
    for _ in range(5000):
        nested = (nested,)
    with pytest.raises(RecursionError):
        same(nested)


def test_a_view_keeps_its_argument_alive():
    values = np.arange(6.0)
    alive = weakref.ref(values)
    view = njit(lambda a: a[1::2])(values)
    view[0] = -1
    assert values[1] == -1
    del values
    assert alive() is not None
    del view
    assert alive() is None


def test_a_view_of_a_read_only_array_is_read_only():
    assert not njit(lambda a: a[1:])(np.broadcast_to(1.0, 4)).flags.writeable


def test_a_new_array_is_freed_with_its_last_view():
    @njit
    def twice(a):
        doubled = a * 2
        return doubled, doubled[1:]

    twice(np.ones(1))
    live = _native.statistics()[1]
    whole, part = twice(np.arange(1000.0))
    del whole
    assert _native.statistics()[1] == live + 1
    part.flags.writeable = False
    part.flags.writeable = True
    assert part[-1] == 1998
    del part
    assert _native.statistics()[1] == live


def test_a_result_of_either_type():
    maybe = njit(lambda a, keep: a + 1 if keep else None)
    assert maybe(np.ones(2), False) is None
    assert maybe(np.ones(2), True).tolist() == [2, 2]


def test_calls_leak_no_references():
    values, text = np.ones((2, 2)), "some text"
    passing = njit(lambda a, b=None, *c: (a, a[1:], b))
    passing(values, text, values)
    before = sys.getrefcount(values), sys.getrefcount(text)
    for _ in range(10):
        passing(values, text, values)
        passing(b=text, a=values)
    assert (sys.getrefcount(values), sys.getrefcount(text)) == before


def test_a_dispatcher_in_a_cycle_is_collected():
    scope = define("GAIN = 2\n@njit\ndef f(n):\n    return GAIN if n == 0 else f(n - 1)")
    assert scope["f"](3) == 2
    alive = weakref.ref(scope["f"])
    del scope
    gc.collect()
    assert alive() is None


def test_an_exception_has_the_frames_of_compiled_code():
    class Refused(Exception):
        pass

    @njit
    def inner(n):
        raise Refused("too many", n)

    @njit
    def outer(n):
        return inner(n + 1)

    with pytest.raises(Refused) as caught:
        outer(4)
    assert caught.value.args == ("too many", 5)
    frames = traceback.extract_tb(caught.tb)[-2:]
    assert [(frame.name, frame.line) for frame in frames] == [
        ("outer", "return inner(n + 1)"),
        ("inner", 'raise Refused("too many", n)'),
    ]


def test_a_compile_error_shows_the_line():
    @njit
    def misspelt(x):
        return x + nowhere  # noqa: F821

    with pytest.raises(TypingError, match=r"(?s)nowhere.*test_dispatch.py.*return x \+ nowhere.*\^{7}"):
        misspelt(1)


def test_a_rebound_global_warns_once():
    scope = define("GAIN = 2.0\n@njit\ndef helper(x):\n    return GAIN * x\nf = njit(lambda x: helper(x))")
    assert scope["f"](1) == 2
    scope["GAIN"] = 10.0
    with pytest.warns(oxjit.NumbaWarning, match="global `GAIN`") as caught:
        assert scope["f"](1) == scope["f"](1) == scope["f"](2) / 2 == 2
    assert [each.filename for each in caught] == [__file__]
    scope["f"].recompile()
    assert scope["f"](1) == 10


def test_a_rebound_captured_variable_warns():
    offset = 1
    shifted = njit(lambda x: x + offset)
    assert shifted(1) == 2
    offset = 5
    with pytest.warns(oxjit.NumbaWarning, match="captured variable `offset`"):
        assert shifted(1) == 2


def test_rebinding_to_an_equal_value_is_silent():
    scope = define("A, B, C = 1e300, (1000, 'x'), np.array([1.0, np.nan])\nf = njit(lambda: A + B[0] + C[0])")
    scope["f"]()
    scope.update(A=float("1e300"), B=(int("1000"), "x"), C=scope["C"][:])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scope["f"]()


def test_a_global_array_is_read_in_place():
    scope = define("TABLE = np.arange(4.0)\nf = njit(lambda: TABLE[1:])")
    scope["f"]()
    scope["TABLE"][:] = -1
    assert scope["f"]().tolist() == [-1, -1, -1]
    assert not scope["f"]().flags.writeable


def test_attributes_of_fixed_objects():
    settings = types.ModuleType("settings")
    settings.LIMIT = 4

    class Constants:
        scale = 0.5

    single = np.dtype("f4")
    function = njit(lambda: (settings.LIMIT * Constants.scale, single.itemsize, single.type(0.1), np.add.nin))
    assert function() == (2.0, 4, float(np.float32(0.1)), 2)
    with pytest.raises(TypingError, match="(?s)`np` has no attribute `sqrtt`.*did you mean `sqrt`"):
        njit(lambda x: np.sqrtt(x))(1.0)


def test_calls_that_cannot_be_compiled():
    event = threading.Event()
    method = event.is_set
    with pytest.raises(TypingError, match="attribute `is_set` of an instance of `Event`"):
        njit(lambda: event.is_set())()
    with pytest.raises(TypingError, match="the method `Event.is_set`"):
        njit(lambda: method())()
    with pytest.raises(TypingError, match="np.savetxt"):
        njit(lambda a: np.savetxt("out", a))(np.ones(1))
    with pytest.raises(TypingError, match="copy.deepcopy"):
        njit(lambda a: copy.deepcopy(a))(1)


def test_namedtuples_are_made_with_their_defaults():
    assert njit(lambda x: Point(x))(1.5) == Point(1.5, 7)


def test_it_looks_like_the_function():
    def documented(x, y=2):
        """Words."""

    documented.marker = "kept"
    compiled = njit(documented)
    assert (compiled.__name__, compiled.__doc__, compiled.__module__) == ("documented", "Words.", __name__)
    assert (compiled.py_func, compiled.marker) == (documented, "kept")
    assert inspect.signature(compiled) == inspect.signature(documented)
    assert njit(compiled).py_func is documented


def test_it_binds_as_a_method():
    class Pair(Point):
        @njit
        def product(self):
            return self.x * self.y

        @staticmethod
        @njit
        def double(x):
            return 2 * x

    assert (Pair(3, 4).product(), Pair.product(Point(2, 5)), Pair(0, 0).double(4)) == (12, 10, 8)


def test_inspection():
    function = njit(lambda x: x * 3)
    function(1.5)
    assert function.signatures == [(oxjit.float64,)]
    assert function.nopython_signatures == [oxjit.float64(oxjit.float64)]
    assert function.overloads[(oxjit.float64,)].signature.return_type == oxjit.float64
    assert "fmul" in function.inspect_llvm(function.signatures[0])
    assert "mul" in function.inspect_asm()[function.signatures[0]]
    function.inspect_types(file=(listing := io.StringIO()))
    assert "return: float" in listing.getvalue() and "mul" in function._ir(1.5).lower()
    assert (function._plan(1.5).loops, total._plan(np.ones((1, 1))).allocations) == (0, 0)
    assert function._timings(1.5)[0][0] == "front end"


def test_options():
    with pytest.raises(TypeError, match="no option `paralel`; did you mean `parallel`"):
        njit(paralel=True)
    with pytest.raises(ValueError, match="no flag 'quick'"):
        njit(fastmath={"quick"})
    with pytest.raises(ValueError, match="'python' or 'numpy'"):
        njit(error_model="c")
    with pytest.raises(TypeError, match="the class `int`"):
        njit(int)
    assert njit(error_model="numpy", cache=True, fastmath={"reassoc"})(lambda x: 1 / x)(0.0) == math.inf
    assert jit(forceobj=True)(lambda table: table["a"])({"a": 1}) == 1

    @njit(locals={"narrow": oxjit.float32})
    def rounded(x):
        narrow = x
        return narrow

    assert rounded(0.1) == float(np.float32(0.1))


def test_bounds_are_checked_unless_that_is_turned_off(monkeypatch):
    def element(a, i):
        return a[i]

    values = np.arange(8.0)[:4]
    with pytest.raises(IndexError):
        njit(element)(values, 5)
    assert njit(element, boundscheck=False)(values, 5) == 5
    monkeypatch.setattr(config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        njit(element, boundscheck=False)(values, 5)


def test_disabling_the_compiler(monkeypatch):
    monkeypatch.setattr(config, "DISABLE_JIT", 1)
    assert njit("f8(f8)")(define) is define


def test_nogil_lets_python_threads_run():
    @njit(nogil=True)
    def count_up(counter, steps):
        for i in range(steps):
            counter[i & 1] += math.sqrt(counter[1 - (i & 1)] + 1.0)

    counter, seen = np.zeros(2), set()
    count_up(counter, 0)
    worker = threading.Thread(target=count_up, args=(counter, 20_000_000))
    worker.start()
    while worker.is_alive():
        seen.add(float(counter[0]))
    assert seen - {0.0, float(counter[0])}


def test_threads_compile_each_version_once():
    function, barrier, answers = njit(lambda x: x + x), threading.Barrier(6), {}

    def work(index):
        barrier.wait()
        answers[index] = function(index if index % 2 else float(index))

    workers = [threading.Thread(target=work, args=(index,)) for index in range(6)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert answers == {index: 2 * index for index in range(6)}
    assert len(function.signatures) == 2


@pytest.mark.filterwarnings("ignore:CUDA code is running on the CPU")
@pytest.mark.parametrize("kind", ["njit", "offload", "kernel", "vectorize", "guvectorize"])
def test_a_thread_waits_for_a_version_that_another_is_compiling(kind):
    compilers, barrier, results = set(), threading.Barrier(3), []

    def slow():
        pass

    @overload(slow)
    def note_the_thread():
        compilers.add(threading.get_ident())
        time.sleep(0.1)  # The other threads arrive meanwhile.
        return lambda: 7.0

    def store(x, out):
        out[0] = x[0] + slow()

    call = {
        "njit": lambda: njit(store),
        "offload": lambda: njit(store, target="cuda"),
        "kernel": lambda: oxjit.cuda.jit(store)[1, 1],
        "vectorize": lambda: oxjit.vectorize(lambda x: x + slow()),
        "guvectorize": lambda: oxjit.guvectorize("(n)->(n)")(store),
    }[kind]()

    def work():
        out = np.zeros(1)
        barrier.wait()
        call(np.ones(1), out)
        results.append(out[0])

    workers = [threading.Thread(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert (results, len(compilers)) == ([8, 8, 8], 1)


def test_thread_counts():
    most = config.NUMBA_NUM_THREADS
    try:
        oxjit.set_num_threads(1)
        assert oxjit.get_num_threads() == 1
    finally:
        oxjit.set_num_threads(most)
    for count in (0, -1, most + 1):
        with pytest.raises(ValueError, match=f"between 1 and {most}"):
            oxjit.set_num_threads(count)


def test_pickling():
    assert pickle.loads(pickle.dumps(same)) is same
    source = """
import math
SCALE = 3
def helper(x):
    return SCALE * x
@njit
def fall(n):
    return 0 if n == 0 else helper(n) + fall(n - 1)
def make(offset):
    return njit("f8(i8)")(lambda n: fall(n) + offset)
"""
    sent = pickle.dumps(define(source)["make"](0.5))
    reader = "import pickle, sys; f = pickle.load(sys.stdin.buffer); print(f(4), f(True))"
    assert subprocess.check_output([sys.executable, "-c", reader], input=sent).split() == [b"30.5", b"3.5"]


def test_a_first_result_imports_little():
    probe = """
import sys, numpy
before = set(sys.modules)
import oxjit
assert oxjit.njit(lambda a: a[0] + 1)(numpy.ones(1)) == 2
print(*set(sys.modules) - before)
"""
    imported = set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())
    assert {name for name in imported if not name.startswith("oxjit")} <= {"__future__"}
    lazy = {"oxjit._diagnostics.messages", "oxjit.types._signatures", "oxjit._ufuncs.ufunc"}
    assert all(map(importlib.util.find_spec, lazy))
    assert not imported & lazy
