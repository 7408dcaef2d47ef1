"""Operands that a `guvectorize` kernel or a stencil cannot use in place: cast, read-only, overlapping or kept."""

import gc

import numpy as np
import pytest

from oxjit import cuda, guvectorize, njit, objmode, prange, stencil, typed, types

TARGETS = pytest.mark.parametrize("target", ["cpu", "parallel", "cuda"])
pytestmark = pytest.mark.filterwarnings("ignore:.*GPU")


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def halve(row):
    for i in range(len(row)):
        row[i] /= 2


def largest_after_zeroing(row, out):
    out[0] = row.max()
    row[0] = 0


def reverse(row, out):
    for i in range(len(row)):
        out[i] = row[len(row) - 1 - i]


def mark_positive(row, out):
    for i in range(len(row)):
        if row[i] > 0:
            out[i] = row[i]


@TARGETS
@pytest.mark.parametrize("compiled", [False, True])
def test_stores_to_a_cast_input(target, compiled):
    gufunc = guvectorize("f8[:]", "(n)", target=target)(halve)
    call = njit(lambda rows: gufunc(rows)) if compiled else gufunc
    for dtype in ("f8", "f4", "i2"):
        rows = np.array([[2, 4], [6, 0]], dtype)
        call(rows[::-1])
        same(rows, np.array([[1, 2], [3, 0]], dtype))
    for odd in (np.array([3, 4]), np.array([2**60 + 2])):
        with pytest.raises(ValueError, match="`halve` stores to its input `row`.*int64, which cannot hold"):
            call(odd)


@TARGETS
def test_inputs_that_cannot_take_a_store(target, tmp_path):
    gufunc = guvectorize("f8[:], f8[:]", "(n)->()", target=target)(largest_after_zeroing)
    np.save(tmp_path / "rows.npy", np.array([[0.0, 5.0], [7.0, 1.0]]))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    with pytest.raises(ValueError, match="`row`, but that is read-only"):
        gufunc(rows)
    with pytest.raises(ValueError, match="`row`, but that is a list"):
        gufunc([1.0, 2.0])
    assert gufunc(rows[0]) == gufunc([0, 5]) == gufunc((1.0, 5.0)) == 5


@pytest.mark.parametrize("dtype", [">f8", "misaligned"])
def test_inputs_that_numpy_would_copy(dtype):
    rows = np.zeros(33, np.uint8)[1:].view("f8") if dtype == "misaligned" else np.zeros(4, dtype)
    rows[:] = 6
    guvectorize("f8[:]", "(n)")(halve)(rows)
    assert rows.tolist() == [3] * 4


def test_the_numpy_ufunc_knows_of_stores():
    ufunc = guvectorize("f8[:]", "(n)")(halve).ufunc
    with pytest.raises(ValueError, match="read-only"):
        ufunc(np.broadcast_to(1.0, 3))


def test_threads_do_not_share_an_input_that_is_stored_to():
    @guvectorize("i8[:], i8[:]", "(n),(n)", target="parallel")
    def tally(row, total):
        for i in range(len(row)):
            total[i] += row[i]

    total = np.zeros(3, int)
    tally(np.ones((200_000, 3), int), total)
    assert total.tolist() == [200_000] * 3


@TARGETS
@pytest.mark.parametrize(
    ("loop", "given", "rest"),
    [("f8", "f4", 9), ("f4", "f8", 0.1), ("f4", "f8", 1e-300), ("i4", "f8", np.nan), ("i4", "f8", 1.5),
     ("i4", "i8", 2**40 + 1), ("f8", "c16", 2 + 1j), ("i1", "i8", -1), ("b1", "f8", 0.5)],
)  # fmt: skip
def test_a_cast_output_keeps_the_rest(target, loop, given, rest):
    gufunc = guvectorize(f"f8[:], {loop}[:]", "(n)->(n)", target=target)(mark_positive)
    out = np.full((2, 2), rest, given)
    assert gufunc(np.array([[1.0, -1.0], [-1.0, 1.0]]), out=out) is out
    same(out, np.array([[1, rest], [rest, 1]], given))


def test_device_arrays_that_are_cast():
    rows, out = cuda.to_device(np.array([2, 4], "f4")), cuda.to_device(np.full(2, 0.1))
    guvectorize("f4[:], f4[:]", "(n)->(n)", target="cuda")(mark_positive)(np.array([3, -3], "f4"), out)
    guvectorize("f8[:]", "(n)", target="cuda")(halve)(rows)
    assert (rows.copy_to_host().tolist(), out.copy_to_host().tolist()) == ([1, 2], [3, 0.1])


def test_numpys_keywords_with_copies():
    @guvectorize(["f4[:], f4[:], f4[:]", "f8[:], f8[:], f8[:]"], "(n)->(),()")
    def ends(row, first, last):
        first[0] += row[0]
        last[0] = row[-1]

    table, first = np.arange(6.0).reshape(2, 3), np.full((1, 3), 10, "f4")
    got = ends(table, out=(first, None), axis=0, keepdims=True)
    assert got[0] is first
    assert (first.tolist(), got[1].tolist()) == ([[10, 11, 12]], [[3, 4, 5]])
    with pytest.raises(TypeError, match="[Cc]annot cast"):
        ends(table, np.zeros(2, int), np.zeros(2))


@TARGETS
@pytest.mark.parametrize("compiled", [False, True])
def test_an_output_that_overlaps_an_input(target, compiled):
    reversing = guvectorize("f8[:], f8[:]", "(n)->(n)", target=target)(reverse)
    marking = guvectorize("f8[:], f8[:]", "(n)->(n)", target=target)(mark_positive)
    for gufunc in (reversing, marking):
        call = njit(lambda a, b: gufunc(a, b)) if compiled else gufunc  # noqa: B023
        for source, place in [(np.s_[:], np.s_[:]), (np.s_[:-1], np.s_[1:]), (np.s_[:, ::-1], np.s_[:])]:
            table = np.arange(12.0).reshape(4, 3) * [1, -1, 1]
            want = table.copy()
            gufunc(table[source].copy(), want[place])
            call(table[source], table[place])
            same(table, want)


def test_an_earlier_call_does_not_excuse_a_copy():
    gufunc, values = guvectorize("f8[:], f8[:]", "(n)->(n)")(reverse), np.arange(3.0)
    gufunc(values, np.empty(3))
    assert gufunc(values, values).tolist() == [2, 1, 0]
    halving = guvectorize("f8[:]", "(n)")(halve)
    halving(values)
    values.flags.writeable = False
    pytest.raises(ValueError, halving, values)


def test_calls_in_a_threaded_loop_and_in_a_kernel():
    gufunc = guvectorize("f8[:], f8[:]", "(n)->(n)")(reverse)

    @njit(parallel=True)
    def on_threads(table, out):
        for i in prange(len(table)):
            gufunc(table[i], out[i])

    @cuda.jit
    def in_kernel(table, out):
        gufunc(table[cuda.grid(1)], out[cuda.grid(1)])

    table = np.arange(6.0).reshape(2, 3)
    for call in (on_threads, in_kernel[1, 2]):
        out = np.zeros((2, 3))
        call(table, out)
        same(out, table[:, ::-1])
    assert on_threads._plan(table, out).parallel_loops == 1


def test_a_stencil_whose_output_is_its_input():
    mean = stencil(lambda a: (a[-1] + a[1]) / 2)
    for call in (mean, njit(parallel=True)(lambda a, out: mean(a, out=out))):
        values = np.arange(9.0) ** 2
        want = mean(values, out=values.copy())
        call(values, out=values)
        same(values, want)


@pytest.mark.parametrize("target", ["cpu", "parallel"])
def test_operands_that_python_keeps(target):
    kept = []

    def keep(*arrays):
        kept.append(arrays)
        arrays[-1][:] = arrays[0] + arrays[1]

    @guvectorize("f8[:], f8[:], f8[:]", "(n),()->(n)", target=target)
    def shift(row, by, out):
        with objmode():
            keep(row, by, out)

    same(shift(np.arange(6).reshape(3, 2).T, 10), np.array([[10.0, 12, 14], [11, 13, 15]]))
    gc.collect()
    _ = [np.full(size, -1.0) for size in (1, 3, 6) for _ in range(50)]
    assert sorted([each.tolist() for each in arrays] for arrays in kept) == [
        [[0, 2, 4], [10], [10, 12, 14]],
        [[1, 3, 5], [10], [11, 13, 15]],
    ]


def test_operands_that_a_container_keeps():
    kept = typed.List.empty_list(types.float64[:])

    @guvectorize("f8[:], f8[:], f8[:]", "(n),()->()")
    def total(row, start, out):
        out[0] = start[0] + row.sum()
        kept.append(row)
        kept.append(start)
        kept.append(out)

    for call in (total, njit(lambda rows, start: total(rows, start))):
        kept.clear()
        assert call(np.arange(4).reshape(2, 2), 10.0).tolist() == [11, 15]
        _ = [np.full(size, -1.0) for size in (1, 2, 4) for _ in range(50)]
        assert [each.tolist() for each in kept] == [[0, 1], [10], [11], [2, 3], [10], [15]]


@pytest.mark.parametrize("loop", ["u1", "i1", "i2"])
def test_a_narrow_output_keeps_the_rest_whatever_is_stored(loop):
    def every_other(row, out, count):
        out[::2] = row[::2]
        row[0] += 1
        count[0] += 1

    def drawing(row, out, count):
        out[::2] = np.random.randint(2)

    signature, values = f"{loop}[:], {loop}[:], i8[:]", np.arange(2**16).astype(loop).repeat(2)
    row, out, count = values.copy(), np.full(len(values), 10**6), np.zeros((), int)
    guvectorize(signature, "(n)->(n),()")(every_other)(row, out, count)
    assert (out[::2] == values[::2]).all() and (out[1::2] == 10**6).all() and count == row[0] == 1
    with pytest.raises(ValueError, match="which elements it has left alone"):
        guvectorize(signature, "(n)->(n),()")(drawing)(row, out, count)
