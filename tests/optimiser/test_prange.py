"""What becomes of each kind of `prange` loop: threads with no warning, or order with one. Either way the answer is
the interpreter's, after every pass."""

import ctypes
import re
import runpy
import textwrap
import warnings

import numpy as np
import pytest

from oxjit import config, float64, get_num_threads, get_thread_id, int64, njit, objmode, prange, set_num_threads, typed
from oxjit.errors import NumbaParallelSafetyWarning
from oxjit.experimental import jitclass

N = 24


@jitclass([("value", float64), ("weight", float64), ("cells", float64[:]), ("width", int64)])
class Box:
    def __init__(self, cells):
        self.value, self.weight, self.cells, self.width = 0.0, 2.0, cells, 3


@njit
def add_to(array, at, amount):
    array[at] += amount


@njit
def total_from(array, at):
    return array[at] + total_from(array, at + 1) if at < len(array) else 0.0


@njit
def bump(array, at, depth):
    if depth:
        bump(array, at, depth - 1)
    else:
        array[at] += 1


def arguments():
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, N)
    return {
        "n": N,
        "w": 3,
        "x": rng.integers(-9, 9, N) * 1.0,
        "a": np.arange(4.0 * N),
        "single": np.zeros(N, np.float32),
        "small": np.zeros(N, np.int16),
        "m": np.arange(N * N * 1.0).reshape(N, N) % 7,
        "f": np.zeros((N, 3), order="F"),
        "z": np.zeros(N, complex),
        "labels": rng.integers(0, 5, N),
        "order": rng.permutation(N),
        "starts": np.concatenate([[0], np.cumsum(counts)]),
        "items": [1.0] * N,
        "rows": [np.arange(N * 1.0) + k for k in range(N)],
        "lists": [[k] for k in range(N)],
        "box": Box(np.zeros(4 * N)),
        "boxes": typed.List([Box(np.ones(2)) for _ in range(N)]),
        "records": np.ones(N, [("x", "f8"), ("v", "f8")]).view(np.recarray),
        "table": typed.Dict({k: np.full(2, k * 1.0) for k in range(5)}),
    }


def plain(value):
    if isinstance(value, Box):
        return [value.value, value.weight, value.cells.tolist()]
    if isinstance(value, (list, tuple, typed.List)):
        return [plain(item) for item in value]
    if isinstance(value, typed.Dict):
        return {key: plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def define(source):
    """A function of those of the usual arguments that its source names."""
    body = textwrap.indent(textwrap.dedent(source), "    ")
    names = [name for name in arguments() if re.search(rf"(?<![.\w]){name}\b", source)]
    scope = {**globals(), "get_thread_id": get_thread_id}
    exec(f"def loop({', '.join(names)}):\n{body}", scope)
    return scope["loop"], names


def outcome(function, names, change):
    given = arguments()
    change(given)
    args = [given[name] for name in names]
    return plain([function(*args), *args])


def run(source, change=lambda given: None, **options):
    """The warnings and the plan of a loop, whose results have been compared with the interpreter's."""
    function, names = define(source)
    compiled, expected = njit(parallel=True, **options)(function), outcome(function, names, change)
    given = arguments()
    change(given)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name, stage in compiled._stages(*[given[name] for name in names]):
            assert outcome(stage, names, change) == expected, name
        assert outcome(compiled, names, change) == expected
    assert all(warning.category is NumbaParallelSafetyWarning for warning in caught)
    return [str(warning.message) for warning in caught], compiled._plan(*[given[name] for name in names])


def each(body, bounds="n"):
    return f"for i in prange({bounds}):\n{textwrap.indent(textwrap.dedent(body), '    ')}"


INDEPENDENT = [
    each("a[i] = x[i]"),
    each("a[i] = 2 * x[i]", "w, n"),
    each("a[i] += 1; a[i] *= 2", "0, 4 * n, w"),
    each("a[i] = i", "n - 1, -1, -1"),
    each("a[-i - 1] = a[-i - 1] ** 2"),
    each("a[i - 1] = i"),
    each("x[(i + w) % n] = i"),
    each("a[i] = a[i + n]"),
    each("a[i] = a[i + 8 * w]"),
    each("a[i], a[n - 1 - i] = a[n - 1 - i], a[i]", "n // 2"),
    each("a[2 * i] = a[2 * i + 1]"),
    each("for j in range(w): a[i * w + j] = a[i * w + j] * j + 1"),
    each("a[i * w : (i + 1) * w] = x[i]"),
    each("for k in range(i * w, min((i + 1) * w, n)): x[k] = x[k] * x[k]", "(n + w - 1) // w"),
    each("k = i * w\nfor j in range(w):\n    a[k] = j\n    k += 1"),
    each("for j in range(i): a[i * (i - 1) // 2 + j] = j", "12"),
    each("m[i // w, i % w] = m[i // w, i % w] ** 2"),
    each("for j in range(i + 1, n): m[i, j] = m[j, i] = x[i] - x[j]"),
    each("for j in range(i, n): m[i, j], m[j, i] = m[j, i], m[i, j]"),
    each("j = i + 1\nwhile j < n:\n    m[i, j] = m[j, i] = j\n    j += 1"),
    each("for j in range(n):\n    if j > i:\n        m[j, i] = m[i, j]"),
    "for k in range(3):\n" + textwrap.indent(each("m[i, k:] -= m[i, k] * m[k, k:]", "k + 1, n"), "    "),
    each(
        "for j in range(1, n - 1):\n    if (i + j) % 2 == w - 2:\n        m[i, j] = m[i - 1, j] + m[i + 1, j]",
        "1, n - 1",
    ),
    each("for j in range(1 + (i + w) % 2, n - 1, 2): m[i, j] = m[i - 1, j] + m[i, j + 1]", "1, n - 1"),
    each("for j in range(1, n): m[j, i] += m[j - 1, i]"),
    each("m[i] = np.sort(m[i])"),
    each("m[:, i].sort()"),
    each("m[i].reshape(4, 6)[1] = 0"),
    each("for k in range(starts[i], starts[i + 1]): a[k] /= 3"),
    each("a[starts[i] : starts[i + 1]].sort()"),
    each("m[order[i]] = m[order[i]] ** 2"),
    each("row = np.zeros(n)\nfor j in range(n): row[labels[j]] += m[i, j]\nx[i] = row.max()"),
    each("p, q = m[i].copy(), np.empty(n)\nfor _ in range(w):\n    q[:] = p + 1\n    p, q = q, p\nx[i] = p[0]"),
    each("seen = {i: 1}\nfor j in range(n): seen[labels[j]] = j\nx[i] = len(seen)"),
    each("side = a if labels[i] > 2 else x\nside[i] = 5"),
    each("items[i] = items[i] * x[i]"),
    each("rows[i] = m[i] * 2"),
    each("rows[i][1:] = rows[i][0]"),
    each("for k in range(n): rows[k][i] = rows[k][i] * k"),
    each("x[i] = rows[labels[i]].sum()"),
    each("x[i] = table[labels[i]][1]"),
    each("lists[i].append(i); lists[i].append(len(lists[i]))"),
    each("lists[order[i]].append(i)"),
    each("box.cells[i] = box.weight * i"),
    each("for j in range(box.width): box.cells[i * box.width + j] = j"),
    each("boxes[i].value = boxes[n - 1 - i].weight + i"),
    each("boxes[i].cells[1] = boxes[i].cells[0] + i"),
    each("for j in range(n): records[i].v += records[j].x"),
    each("records.v[i] = records.x[n - 1 - i] + i"),
    each("x[i] = total_from(m[i], 0)"),
    each("bump(m[i], 3, 2)"),
    each("x[order[i]] = i"),
    each("items[order[i]] = 2.0 * i"),
    each("k = starts[i]\nfor j in range(starts[i + 1] - k):\n    if j != 1:\n        a[k] = i\n        k += 1"),
    each("if x[i] > 0: a[0] = 1.0"),
    each("for j in prange(n): m[i, j] += j"),
]

ACCUMULATING = [
    each("for j in range(i + 1, n):\n    d = x[j] - x[i]\n    a[i] += d\n    a[j] -= d"),
    each("for j in range(i + 1, n):\n    d = m[j, :3] - m[i, :3]\n    f[i] += d\n    f[j] -= d"),
    each("for j in range(i):\n    for k in range(3):\n        f[i, k] += m[j, k]\n        f[j, k] -= m[j, k]"),
    each("for k in range(w): a[i + k] += x[i]"),
    each("for k in range(4): a[labels[i] + k] += x[i]"),
    each("a[i : i + w] += x[i]"),
    each("for k in range(starts[i], starts[i + 1] + 1): a[k] += i"),
    each("x += m[i]"),
    each("single[labels[i]] += x[i]"),
    each("small[labels[i]] += order[i]"),
    each("z[labels[i]] += complex(i, 1)"),
    each("a[labels[i]] = max(a[labels[i]], x[i] * 3)"),
    each("order[labels[i]] |= 1 << i"),
    each("a[::2][labels[i]] += 1"),
    each("add_to(a, labels[i], x[i]); add_to(a, 0, 1.0)"),
    each("box.cells[labels[i]] += 1"),
    each("rows[0][labels[i]] += 1"),
    each("for j in prange(n): x[j] += m[i, j]"),
]

SELECTING = [
    "best, at = np.inf, -1\n" + each("if x[i] < best: best, at = x[i], i") + "\nreturn best, at",
    "best, at = -np.inf, -1\n" + each("if x[i] >= best: best, at = x[i], i") + "\nreturn best, at",
    "best, at = 99, -1\n" + each("if labels[i] <= best: best, at = labels[i], i") + "\nreturn best, at",
    "best, at = 99, -1\n" + each("if labels[i] >= best: continue\nbest, at = labels[i], i") + "\nreturn best, at",
    "best, tag = 0.0, 0\n" + each("if x[i] > best: best, tag = x[i], labels[i]") + "\nreturn best, tag",
    "best, at = np.inf, -1\n" + each("if i != w and x[i] < best: best, at = x[i], i") + "\nreturn best, at",
    "best, at = np.inf, -1\n" + each("if x[i] < best and labels[i] > 1: best, at = x[i], i") + "\nreturn best, at",
    "best, p, q, s = np.inf, 0, 0, 0.0\n"
    + each("for j in range(i):\n    d = abs(m[i, j] - 3.5)\n    s += d\n    if d < best: best, p, q = d, i, j")
    + "\nreturn best, p, q, s",
    "low, high, p, q = np.inf, -np.inf, 0, 0\n"
    + each("if x[i] < low: low, p = x[i], i\nif x[i] > high: high, q = x[i], i")
    + "\nreturn p, q",
]

DEPENDENT = [
    ("a", each("a[i] = a[i - 1] + 1", "1, n")),
    ("m", each("m[i] = m[i - 1] + 1", "1, n")),
    ("m", each("m[:, i] += m[:, i - 1]", "1, n")),
    ("m", each("for j in range(n): m[i, j] = m[j, i] + 1")),
    ("a", each("a[0] = i")),
    ("a", each("a[i // 2] = i")),
    ("a", each("a[i % w] = i")),
    ("a", each("for k in range(w): a[i + k] = i")),
    ("a", each("for k in range(w): a[labels[i] + k] = i")),
    ("a", each("for k in range(w + 1): a[i * w + k] = i")),
    ("a", each("a[i] = i", "-4 * n, n")),
    ("a", each("x[i] = a[labels[i]]; a[labels[i]] += 1")),
    ("a", each("a[labels[i]] = a[labels[i]] * 2 + 1")),
    ("a", each("a[labels[i]] /= 3")),
    ("a", each("a[i] += 1; a[::-1][i + 3 * n] *= 2")),
    ("a", each("a[:n] = m[i]; x[i] = a[:n].sum()")),
    ("a", each("a[:n] = m[i]; x[i] = np.median(a)")),
    ("a", each("bump(a, labels[i], 1)")),
    ("a", "bits = a.view(np.int64)\n" + each("a[i] = bits[i - 1] % 5", "1, n")),
    ("order", each("order[order[i]] = i")),
    ("items", each("items[i] = items[i - 1] + 1", "1, n")),
    ("items", each("items.append(x[i])")),
    ("rows", each("rows[labels[i]] = m[i] * 2")),
    ("rows", each("rows[i][0] = rows[i - 1][0] + 1", "1, n")),
    ("rows", each("rows[i] = a; rows[i][0] = rows[i][0] * 2 + i")),
    ("lists", each("lists[labels[i]].append(i)")),
    ("box", each("box.value = box.value / 2 + i")),
    ("boxes", each("boxes[i].value = boxes[i - 1].value + 1", "1, n")),
    ("records", each("records[i].x = records[i - 1].x + 1", "1, n")),
    ("table", each("table[i] = x")),
    ("s", "s = 0.0\n" + each("s = s / 2 + x[i]") + "\nreturn s"),
    ("s", "s = 0.0\n" + each("s += x[i]; a[i] = s")),
    ("best", "best, c = np.inf, 0\n" + each("if x[i] < best: best, c = x[i], c + 1") + "\nreturn c"),
    ("best", "best = np.inf\n" + each("if x[i] < best:\n    best = x[i]\n    a[i] = -1")),
    ("best", "best, at = np.inf, 0\n" + each("if x[i] < best: best, at = x[i] + 3, i") + "\nreturn at"),
    ("best", "best, at = np.inf, 0\n" + each("if x[i] < best: best = x[i]\nelse: at = i") + "\nreturn at"),
]


@pytest.mark.parametrize("source", INDEPENDENT + ACCUMULATING + SELECTING)
def test_it_runs_on_threads(source):
    told, plan = run(source)
    assert told == []
    assert plan.parallel_loops >= 1


@pytest.mark.parametrize(("variable", "source"), DEPENDENT)
def test_it_runs_in_order_and_names_the_variable(variable, source):
    (told,), _ = run(source)
    assert f"`{variable}`" in told.partition("\n")[0] or (variable == "best" and "`at`" in told or "`c`" in told)


def views(first, second):
    def change(given):
        whole = np.arange(8.0 * N)
        given["a"], given["x"] = first(whole), second(whole)

    return change


@pytest.mark.parametrize("body", ["a[i] = x[i] * 2", "for _ in range(w): a[i] += x[i]"])
@pytest.mark.parametrize(
    ("change", "races"),
    [
        (views(lambda v: v, lambda v: v), False),
        (views(lambda v: v[:N], lambda v: v[N:]), False),
        (views(lambda v: v[::2], lambda v: v[1::2]), False),
        (views(lambda v: v[1:], lambda v: v[:-1]), True),
        (views(lambda v: v[:N], lambda v: v[:N][::-1]), True),
        (views(lambda v: np.lib.stride_tricks.as_strided(v, (N,), (0,)), np.copy), True),
    ],
)
def test_arguments_that_overlap_are_found_in_the_call(body, change, races):
    told, _ = run(each(body), change)
    assert len(told) == races and all("`a`" in text for text in told)


@pytest.mark.parametrize(
    ("source", "change"),
    [
        (each("rows[i][0] = rows[i][0] * 2 + i"), lambda given: given["rows"].__setitem__(5, given["rows"][2])),
        (each("lists[i].append(i)"), lambda given: given["lists"].__setitem__(5, given["lists"][2])),
        (each("x[i] = rows[i].sum()"), lambda given: given["rows"].__setitem__(5, given["x"])),
        (each("a[labels[i]] += x[i]"), lambda given: given.update(x=given["a"][:N])),
        (
            each("for k in range(starts[i], starts[i + 1]): a[k] = a[k] * 2 + i"),
            lambda given: given["starts"].put(9, 0),
        ),
    ],
)
def test_sharing_through_data_is_found_in_the_call(source, change):
    assert len(run(source, change)[0]) == 1


def test_memory_reached_too_late_to_run_in_order_is_an_error():
    function, _ = define(each("x[i] = table[labels[i]][1]"))
    given = arguments()
    given["table"][1] = given["x"]
    with pytest.raises(RuntimeError, match="stores to `x`, and reads the same memory"):
        njit(parallel=True)(function)(N, given["x"], given["labels"], given["table"])


def test_each_thread_may_have_a_buffer():
    source = "own = np.zeros((get_num_threads(), n))\n" + each(
        "t = get_thread_id()\nown[t] = m[i]\nx[i] = own[t].sum()"
    )
    assert run(source)[0] == []


def test_races_can_be_allowed_on_numbers_only():
    function, names = define(each("a[labels[i]] = a[labels[i]] * 2 + 1"))
    args = [arguments()[name] for name in names]
    assert njit(parallel=True, allow_races=True)(function)._plan(*args).parallel_loops == 1
    assert len(run(each("rows[labels[i]] = m[i] * 2"), allow_races=True)[0]) == 1


@njit(parallel=True)
def pair_forces(x):
    force = np.zeros_like(x)
    for i in prange(len(x)):
        for j in range(i + 1, len(x)):
            pull = (x[j] - x[i]) / (1 + (x[j] - x[i]) ** 2)
            force[i] += pull
            force[j] -= pull
    return force


@njit(parallel=True)
def draws(seed, n):
    np.random.seed(seed)
    out = np.empty((n + 1, 2))
    for i in prange(n):
        out[i] = np.random.random(2)
    out[n] = np.random.random(2)
    return out


@pytest.mark.parametrize("call", [lambda: pair_forces(np.random.default_rng(1).random(900)), lambda: draws(5, 9000)])
def test_the_bits_are_the_same_at_any_thread_count(call):
    count, first = get_num_threads(), call()
    set_num_threads(1)
    try:
        np.testing.assert_array_equal(call(), first)
    finally:
        set_num_threads(count)
    np.testing.assert_array_equal(call(), first)


def test_tasks_and_seeds_have_streams_of_their_own():
    drawn = np.concatenate([draws(1, 20_000), draws(2, 20_000)])
    assert len(np.unique(drawn)) == drawn.size
    assert abs(drawn.mean() - 0.5) < 0.01


def test_what_was_accumulated_before_an_error_is_kept():
    function, _ = define(each("a[labels[i]] += 1", "len(labels)"))
    totals, labels = np.zeros(3), np.r_[np.arange(50_000) % 3, 9]
    with pytest.raises(IndexError):
        njit(parallel=True)(function)(totals, labels)
    np.testing.assert_array_equal(totals, np.bincount(labels[:-1]))


def test_the_setting_allows_races(monkeypatch):
    monkeypatch.setattr(config, "ALLOW_RACES", 1)
    function, names = define(each("a[labels[i]] = a[labels[i]] * 2 + 1"))
    assert njit(parallel=True)(function)._plan(*[arguments()[name] for name in names]).parallel_loops == 1


def test_debugging_reports_two_iterations_that_collide(monkeypatch):
    monkeypatch.setattr(config, "DEBUG_CHECKS", 1)
    scatter, out = njit(parallel=True)(define(each("x[order[i]] = i", "len(order)"))[0]), np.zeros(4)
    scatter(out, np.array([2, 0, 1, 3]))
    assert out.tolist() == [1, 2, 0, 3]
    with pytest.raises(RuntimeError, match="iterations 1 and 3 .* same element of `x`"):
        scatter(out, np.array([2, 0, 1, 0]))


def test_a_shared_generator_is_drawn_from_in_order():
    @njit(parallel=True)
    def fill(rng, out):
        for i in prange(len(out)):
            out[i] = rng.random()

    out = np.empty(20_000)
    with pytest.warns(NumbaParallelSafetyWarning, match="one generator, `rng`"):
        fill(np.random.default_rng(3), out)
    np.testing.assert_array_equal(out, np.random.default_rng(3).random(len(out)))


def test_python_and_c_are_called_in_order():
    seen = []
    note = ctypes.CFUNCTYPE(None, ctypes.c_int64)(seen.append)

    def remember(i):
        seen.append(i)

    def through_c(n):
        for i in prange(n):
            note(i)

    def through_objmode(n):
        for i in prange(n):
            with objmode():
                remember(i)

    for loop in (through_c, through_objmode):
        seen.clear()
        with pytest.warns(NumbaParallelSafetyWarning, match="calls Python or C"):
            njit(parallel=True)(loop)(500)
        assert seen == list(range(500))


def test_an_installed_package_is_warned_of_once_in_one_line(tmp_path):
    path = tmp_path / "site-packages" / "layouts" / "spread.py"
    path.parent.mkdir(parents=True)
    loop = "@njit(parallel=True)\ndef {}(a):\n    for i in prange(1, len(a)):\n        a[i] += a[i - 1]\n"
    path.write_text("from oxjit import njit, prange\n" + loop.format("first") + loop.format("second"))
    module, a = runpy.run_path(str(path)), np.ones(4)
    with pytest.warns(NumbaParallelSafetyWarning) as caught:
        module["first"](a)
        module["second"](a)
    (message,) = (str(warning.message) for warning in caught)
    assert "`layouts`" in message and "OXJIT_ALLOW_RACES" in message and "\n" not in message
    assert a.tolist() == [1, 3, 6, 10]
