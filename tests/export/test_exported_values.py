"""What an exported module takes and gives beyond numbers and arrays of them, beside the same code at run time."""

import importlib
import pickle
import sys
import sysconfig
from collections import namedtuple

import numpy as np
import pytest

from oxjit import export, grad, guvectorize, njit, vectorize

pytestmark = pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="it has no stable ABI")

Range = namedtuple("Range", "low high")
A = np.random.default_rng(0).random((4, 6))
PEOPLE = np.array([(3.5, 1, "Ann"), (1.5, 2, "Bo"), (9, 3, "é")], np.dtype("f8, i1, U3", align=True))
DAYS = np.array([["2020-01-01", "2020-03-01"], ["NaT", "2021-01-01"]], "M8[D]")


@njit
def first_above(a, limit):
    for i, value in enumerate(a):
        if value > limit:
            return i, a[i:] * 2
    return None


@njit("f8(f8[:], optional(f8[:]))")
def total(a, weights=None):
    return a.sum() if weights is None else (a * weights).sum()


@njit
def widened(within, a):
    return Range(min(within.low, a.min()), max(within.high, a.max()))


@njit
def labelled(name, n):
    return f"{name.upper()}-{n}", name, "odd" if n % 2 else "even"


@njit
def pieces(a):
    return [(len(row), row, [value for value in row * 2 if value > 1]) for row in a]


@njit
def promoted(people):
    people["f1"] += 1
    return people[people["f0"] > 2], people["f2"]


CALLS = {
    "first_above": (first_above, (A[0], 0.7), (A[0], 2.0)),
    "total": (total, (A[0],), (A[0], A[1]), (A[0], None)),
    "widened": (widened, (Range(0.5, 2.0), A)),
    "labelled": (labelled, ("né\U0001f600", 3), ("", 2)),
    "zeros": (njit(lambda dtype: np.zeros(2, dtype)), ("f4",), ("i2",)),
    "pieces": (pieces, (A,), (A[:0],)),
    "later": (njit(lambda days: (days + np.timedelta64(1, "D"), days[1] - days[0])), (DAYS,), (DAYS.T,)),
    "halved": (njit(lambda a: a / 2), (A.astype("f2"),)),
    "slope": (grad(lambda x, power: (x**power).sum()), (A, 3)),
    "summed": (njit(lambda first, *rest: first + sum(rest)), (1, 2), (1, 2.5, 3.5)),
}


@guvectorize(["f4[:], f4[:, :], f4, f4[:], i8[:]", "f8[:], f8[:, :], f8, f8[:], i8[:]"], "(n),(n,m),()->(m),()")
def project(v, matrix, scale, out, count):
    for j in range(len(out)):
        out[j] += scale * (v * matrix[:, j]).sum()
        count[0] += 1


@guvectorize("f8[:], f8[:]", "(n)->(n)", target="parallel")
def backwards(row, out):
    for i in range(len(row)):
        out[i] = row[-1 - i]


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder, doubled = tmp_path_factory.mktemp("values"), vectorize(lambda x: x + x)
    for function, *calls in [*CALLS.values(), (promoted, (PEOPLE.copy()[::-1],)), (doubled, (A,), (np.arange(2),))]:
        for args in calls:
            function(*args)
    others = {"promoted": promoted, "project": project, "backwards": backwards, "doubled": doubled}
    export("values", {name: each[0] for name, each in CALLS.items()} | others, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("values")


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_what_it_does_at_run_time(module, name):
    function, *calls = CALLS[name]
    for args in calls:
        counts = [sys.getrefcount(each) for each in args if isinstance(each, np.ndarray)]
        assert repr(getattr(module, name)(*args)) == repr(function(*args))
        assert [sys.getrefcount(each) for each in args if isinstance(each, np.ndarray)] == counts


def test_a_string_need_not_be_one_that_it_was_called_with(module):
    assert module.labelled("new", 1) == ("NEW-1", "new", "odd")


def test_stores_reach_an_array_of_records(module):
    mine, theirs = PEOPLE.copy(), PEOPLE.copy()
    assert repr(module.promoted(mine[::-1])[1]) == repr(promoted(theirs[::-1])[1])
    assert module.promoted(mine)[0].tolist() == promoted(theirs)[0].tolist()
    assert mine["f1"].tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("promoted", (np.zeros(3, "f8, i1, U3"),)),
        ("later", (DAYS.astype("M8[s]"),)),
        ("labelled", (b"a", 1)),
        ("zeros", ("f8",)),
        ("total", (A[0], 1.0)),
        ("widened", (namedtuple("Range", "high low")(1.0, 2.0), A)),
        ("summed", (1,)),
    ],
)
def test_a_value_of_another_type_is_refused(module, name, args):
    with pytest.raises(TypeError, match=rf"^{name}\(\) "):
        getattr(module, name)(*args)


def test_a_gufunc_broadcasts_and_its_outputs_start_from_zero(module):
    for args in [(A, A.T, 2), (A[0].astype("f4"), A.T.astype("f4"), np.ones(3, "f4")), (A[:, None], [A.T, A.T], 1)]:
        for got, want in zip(module.project(*args), project(*args), strict=True):
            assert got.dtype == want.dtype
            np.testing.assert_allclose(got, want, 1e-6)
    out, count = np.ones(4, "f4"), np.ones((), int)
    module.project(A[0], A.T, 1, out=(out, count))
    np.testing.assert_allclose(out, 1 + A @ A[0], 1e-6)
    assert count == 5
    with pytest.raises(TypeError, match="all 2 of its outputs, or none"):
        module.project(A[0], A.T, 1, out)


def test_a_gufunc_reads_an_input_as_it_was(module):
    a = A.copy()
    assert module.backwards(a, a) is a and a.tolist() == A[:, ::-1].tolist()
    assert module.backwards(A, axis=0).tolist() == A[::-1].tolist()


def test_a_ufunc_without_signatures_takes_its_narrowest_loop(module):
    assert module.doubled(np.arange(3)).dtype == np.int64


def test_workers_can_be_sent_its_functions(module):
    for each in (module.total, module.backwards, module.doubled, module.widened(Range(0.0, 1.0), A)):
        assert pickle.loads(pickle.dumps(each)) == each
