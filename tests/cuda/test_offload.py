"""`njit(target="cuda")`: what is copied, what comes back, and what is refused."""

import collections
import functools
import gc
import pickle
import traceback

import numpy as np
import pytest

from conftest import DEVICE
from oracle import agrees, assert_same
from oxjit import TypingError, cuda, guvectorize, njit, objmode, prange

offload = njit(target="cuda")
rng = np.random.default_rng(0)
TABLE = np.arange(10.0)[::-2]
Pair = collections.namedtuple("Pair", "values scale")


def traffic(work):
    """The uploads and downloads that some work takes."""
    device = cuda.default_stream()._device
    before = device.traffic()
    work()
    return tuple(now - then for now, then in zip(device.traffic(), before, strict=True))


def on_gpu(*counts):
    return (0,) * len(counts) if DEVICE == "cpu" else counts


def line_of(error, function):
    """The line at which an exception was raised, counted from the function's first."""
    frame = [each for each in traceback.extract_tb(error.__traceback__) if each.name == function.__name__][-1]
    return frame.lineno - function.__code__.co_firstlineno


@offload
def stretch(bgr):
    grey = 0.114 * bgr[:, :, 0] + 0.587 * bgr[:, :, 1] + 0.299 * bgr[:, :, 2]
    near, far = grey.min(), grey.max()
    return np.round(255 * (grey - near) / (far - near)).astype(np.uint8)


def test_the_depth_map_moves_each_image_once_and_nothing_else():
    bgr = rng.integers(3, 250, (30, 50, 3), np.uint8)
    on_device = cuda.to_device(bgr)
    assert_same(stretch(bgr), stretch.py_func(bgr))
    assert_same(stretch(on_device).copy_to_host(), stretch.py_func(bgr))
    assert traffic(lambda: stretch(bgr)) == on_gpu(1, 1)
    assert traffic(lambda: stretch(on_device)) == (0, 0)
    if DEVICE != "cpu":
        assert stretch._plan(bgr).kernels == 4
        assert all(".entry" in ptx for ptx in stretch.inspect_asm().values())


def add_into(out, x, y):
    out += x * y


def test_only_what_is_written_comes_back():
    out, x, y = rng.random((3, 40))
    assert agrees(add_into, out, x, y, compiled=(compiled := offload(add_into)))
    assert traffic(lambda: compiled(out, x, y)) == on_gpu(3, 1)


@pytest.mark.parametrize(
    "view",
    [lambda a: a.T, lambda a: a[::-1, 1::2], lambda a: a[:, 3:4], lambda a: a[:0], lambda a: a[2:3, ::-1]],
)
def test_any_strides_and_nothing_between_them_changes(view):
    ours = rng.random((6, 20))
    theirs = ours.copy()
    offload(add_into)(view(ours), view(ours + 1), 2.0)
    add_into(view(theirs), view(theirs + 1), 2.0)
    assert_same(ours, theirs)


def test_arguments_that_overlap_still_alias():
    def chain(first, second, bits):
        first[:] = 1.5
        second += 1
        return first.sum(), bits.sum()

    def run(function, part):
        a = np.arange(200.0)
        return function(a[part][:5], a[part][3:], a.view(np.uint8)[::-97]), a

    for part in (slice(None), slice(None, None, 25)):
        assert_same(run(offload(chain), part), run(chain, part))


def test_misaligned_read_only_and_broadcast_arguments():
    out = np.zeros(81, np.uint8)[1:].view(np.float64)
    x = np.broadcast_to(np.arange(1.0, 2.0), (10,))
    offload(add_into)(out, x, np.arange(10.0))
    assert_same(out, np.arange(10.0))
    with pytest.raises(TypingError, match="read-only"):
        offload(add_into)(x, x, x)


def test_views_of_arguments_are_returned_as_views():
    @offload
    def parts(a):
        a[0] = -1
        made = a * 2
        return a, a[::-2], made, made

    a = np.arange(7)
    whole, part, made, again = parts(a)
    assert whole is a and a[0] == -1 and np.shares_memory(part, a) and np.shares_memory(made, again)
    assert_same((part, made), (a[::-2], a * 2))
    on_device = cuda.to_device(a)
    whole, part, made, _ = parts(on_device)
    part[0] = 50
    assert whole is on_device and on_device[6] == 50
    del whole, on_device
    gc.collect()
    assert_same((part.copy_to_host(), made.copy_to_host()), (np.array([50, 4, 2, -1]), a * 2))


def test_tuples_keywords_none_and_globals():
    def mixed(pair, extra=None, *rest, shift=1):
        scaled = pair.values * pair.scale + TABLE + shift
        rest[1][:] = scaled
        return Pair(scaled, scaled.sum()), None if extra is None else extra + 1, [scaled[:2] + rest[0]], TABLE[1:]

    compiled = offload(mixed)
    for extra in (None, np.ones(2, np.complex64)):
        assert agrees(mixed, Pair(np.arange(5.0), np.float32(2)), extra, 3, np.zeros(5), compiled=compiled)
    result = compiled(Pair(cuda.to_device(np.ones(5)), 2), None, 3, np.zeros(5), shift=0)
    assert type(result[0]) is Pair
    assert_same(
        [each.copy_to_host() for each in (result[0].values, result[2][0], result[3])],
        [TABLE + 2, TABLE[:2] + 5, TABLE[1:]],
    )


def test_signatures_convert_numbers_and_refuse_other_arrays():
    scale = njit("float32[:](float32[:], optional(float32[:]), float32)", target="cuda")(
        lambda x, unused, factor: x * factor
    )
    assert_same(scale(np.ones(3, np.float32), None, 2), np.full(3, 2, np.float32))
    with pytest.raises(TypeError):
        scale(np.ones(3), None, 2)
    assert len(scale.signatures) == 1


def test_a_foreign_array_gives_a_device_array_on_its_stream():
    class Foreign:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    stream = cuda.stream()
    ours = cuda.to_device(np.arange(5.0), stream)
    double = offload(lambda x: x * 2)
    assert double(ours).stream is stream
    for foreign in (Foreign(ours), cuda.from_dlpack(ours)):
        assert_same(double(foreign).copy_to_host(), np.arange(5.0) * 2)


def test_it_survives_pickling_and_recompiling():
    bgr = rng.integers(0, 255, (2, 3, 3), np.uint8)
    stretch.recompile()
    assert_same(pickle.loads(pickle.dumps(stretch))(bgr), stretch.py_func(bgr))


def test_prange_loops_are_kernels_and_other_loops_stay_on_the_host():
    def relax(a, labels, steps):
        bins, total = np.zeros(4, np.int64), 0.0
        for _ in range(steps):
            a[1:-1] = (a[:-2] + a[2:]) / 2
            if a.max() < a[0]:
                break
        for i in prange(len(a)):
            total += a[i]
            bins[labels[i]] += 2
        return total, bins

    assert agrees(relax, rng.random(300), rng.integers(0, 4, 300), 3, target="cuda")


def test_a_loop_that_only_counts_is_a_kernel_and_shared_floats_are_added_atomically():
    def count(a, labels):
        bright, totals = 0, np.zeros((4, 2))
        for y in range(a.shape[0]):
            for x in range(a.shape[1]):
                bright += a[y, x] > 0.5
        for i in prange(len(a)):
            totals[labels[i], 0] += a[i, 0]
            totals[labels[i], 1] -= 1
        return bright, totals

    compiled, args = offload(count), (rng.random((300, 5)), rng.integers(0, 4, 300))
    assert agrees(count, *args, compiled=compiled)
    assert DEVICE == "cpu" or compiled._plan(*args).kernels == 3


def test_loops_of_one_iteration():
    def single(a):
        out = np.zeros((1, 1))
        for i in prange(1):
            out[i, 0] = a[0, 0]
        return out, np.ones((1, 1)) + a[0, 0], np.full((), a.max()), a.mean(keepdims=True), a.argmax(keepdims=True)

    assert agrees(single, rng.random((3, 4)), target="cuda")


def test_a_misaligned_view_is_an_error_and_not_a_fault():
    words = offload(lambda a, start: a[start : start + 8].view(np.int32).copy())
    assert_same(words(np.zeros(16, np.uint8), 4), np.zeros(2, np.int32))
    with pytest.raises(ValueError, match="misaligned"):
        words(np.zeros(16, np.uint8), 1)


def test_a_generalised_ufunc_gives_few_large_slices_the_whole_device():
    @guvectorize(["(f4[:, :], f4[:, :], f4, i8[:])"], "(n,m),(n,m),()->()", target="cuda")
    def brighter(first, second, level, out):
        out[0] = (first > level).sum() - (second > level).sum()

    @guvectorize(["(f4[:], f4[:])"], "(n)->(n)", target="cuda")
    def running_peak(x, out):
        out[0] = x[0]
        for i in range(1, len(x)):
            out[i] = max(out[i - 1], x[i])

    images, levels = rng.random((3, 100, 100), np.float32), np.array([0.25, 0.5], np.float32)
    for first, second, calls in ((images[:2], images[2], 2), (images[:2, :9], images[2, :9], 0)):
        want = (first > levels[:, None, None]).sum((1, 2)) - (second > levels[:, None, None]).sum((1, 2))
        assert_same(brighter(first, second, levels), want)
        # Each slice fetches its level.
        downloads = traffic(functools.partial(brighter, first, second, levels))[1]
        assert DEVICE == "cpu" or downloads == 1 + calls
    assert_same(running_peak(images[0].ravel()), np.maximum.accumulate(images[0].ravel()))


def test_an_offloaded_function_is_inlined_into_another_and_refused_elsewhere():
    centre = offload(lambda x: x - x.mean())
    plain = njit(lambda x: np.cumsum(x))
    outer, x = offload(lambda x: plain(centre(x)) * 2), np.arange(9.0)
    assert_same(outer(x), np.cumsum(x - 4) * 2)
    assert traffic(lambda: outer(x)) == on_gpu(1, 1)
    with pytest.raises(TypingError, match="give the caller"):
        njit(lambda x: centre(x))(x)


class Negative(Exception):
    pass


def test_a_failure_in_a_kernel_is_raised_with_its_line():
    def roots(x, out):
        out[0] = 7
        for i in prange(1, len(x)):
            if x[i] < 0:
                raise Negative("no root")
            out[i] = x[i + (x[i] > 50) * 100] ** 0.5

    compiled = offload(roots)
    for value, kind, line in ((-1, Negative, 4), (99, IndexError, 5)):
        out = np.zeros(3)
        with pytest.raises(kind) as caught:
            compiled(np.array([1.0, value, 4]), out)
        assert line_of(caught.value, roots) == line and out[0] == 7
    assert agrees(roots, np.arange(3.0), out, compiled=compiled)
    with pytest.raises(ValueError, match="broadcast"):
        offload(add_into)(np.ones(3), np.ones(4), 1.0)


def in_order(a):
    for i in range(1, len(a)):
        a[i] += a[i - 1]


def racing(a):
    for i in prange(len(a)):
        a[0] = a[0] * 2 + i


@njit
def halves(a):
    return a[0] if len(a) == 1 else halves(a[: len(a) // 2]) + halves(a[len(a) // 2 :])


def transforming(a):
    out = np.empty(len(a))
    for i in prange(len(a)):
        out[i] = np.fft.rfft(a)[0].real
    return out


def printing(a):
    print(a)


def interpreting(a):
    with objmode(b="float64[:]"):
        b = np.ones(3)
    return a + b


@pytest.mark.parametrize(
    "function, code, text",
    [
        (in_order, "transfer-per-element", "a[i] += a[i - 1]"),
        (racing, "transfer-per-element", "a[0] = a[0] * 2 + i"),
        (lambda a: halves(a), "transfer-per-element", "return a[0] if"),
        (transforming, "no-device-form", "np.fft.rfft(a)"),
        (printing, "no-device-form", "print(a)"),
        (interpreting, "no-device-form", "objmode"),
    ],
)
def test_what_has_no_device_form_is_refused_at_its_line(function, code, text):
    with pytest.raises(TypingError) as caught:
        offload(function)(np.ones(3))
    assert all(part in str(caught.value) for part in (code, text, "help"))


def test_bad_options_and_arguments():
    with pytest.raises(ValueError, match="'cpu' or 'cuda'"):
        njit(target="gpu")
    with pytest.raises(TypeError, match="generator"):
        offload(lambda a: (yield a))
    for bad in ([1.0], {1: 2}, np.ones(2, object), np.zeros(2, [("x", float)])):
        with pytest.raises(TypingError, match="`a`"):
            offload(lambda a: 1)(bad)


LONG = rng.normal(size=5000)
GRID = rng.integers(-9, 9, (70, 3, 67))
HOLES = np.where(rng.random((5, 300)) < 0.1, np.nan, rng.integers(0, 9, (5, 300)))
PICKS = rng.integers(-50, 50, 700)


def scatter(a, positions):
    a[positions] = np.arange(len(positions))
    np.add.at(a, positions, 1)
    a[a > 690] = -1
    a[a < 0] = np.arange((a < 0).sum())


#: Each input is long enough to take several blocks.
FORMS = [
    (lambda a: (a.argmin(), a.argmax(), a.argmax(0), a.argmin(-1)), GRID, HOLES, GRID[:0]),
    (lambda a: (np.nanargmin(a), np.nanargmax(a, 1), np.nanmean(a), np.nanstd(a, 1), np.nanmax(a)), HOLES),
    (lambda a: ((a > 7).any(), 8 in a, 9 in a, a.all(), a.any(0), np.logical_xor.reduce(a > 0)), GRID),
    (lambda a: (a.cumsum(), np.cumprod(1 + a / 99), np.maximum.accumulate(a)), LONG, LONG[:65], LONG[:1], LONG[:0]),
    (lambda a: (a.cumsum(0), a.cumsum(1), a.cumsum(2), np.subtract.accumulate(a)), GRID),
    (lambda a: (a[a > 5], np.nonzero(a < -7), a[a[:, 0, 0] > 0]), GRID, GRID[:0]),
    (lambda a, i: (a[i], np.take(a, i, mode="clip"), np.repeat(i, abs(i) // 20)), (LONG, PICKS), (LONG[:9], PICKS)),
    (lambda a: (sum(a), min(a), any(a > 9), np.fmin.reduce(a), np.polyval(a[:20], a[:9]), np.trim_zeros(a > 1)), LONG),
    (lambda a, x: (np.searchsorted(a, x), np.interp(x, a, -a), np.polyval(a, x)), (np.arange(40.0), 0.75)),
    (lambda a: (a.max(), a.prod(), a.min(0)), np.exp(1j * LONG[:400].reshape(4, -1))),
    (scatter, (np.zeros(50), PICKS)),
    (lambda i, w: (np.bincount(abs(i)), np.bincount(abs(i), w), np.histogram(w, 7)), (PICKS, LONG[:700])),
    (lambda a: (np.concatenate((a, a[:5])), np.stack((a, -a), 1), a.var(), a.std(0)), HOLES[:, :40], LONG),
    (lambda a: (np.convolve(a, a[:5]), np.searchsorted(np.arange(3.0), a), np.digitize(a, [0, 1])), LONG[:300]),
    (
        lambda a, b: a @ b,
        (GRID[:, 0, :19] / 2, GRID[:19, 1] / 4),
        (GRID[:3, 0] / 2, GRID[:67, 1, :2] / 4),
        (GRID[:33, :2, :3].transpose(1, 0, 2), GRID[:3, 0, :32]),
    ),
]


@pytest.mark.parametrize("function, inputs", [(row[0], row[1:]) for row in FORMS])
def test_the_parallel_forms_agree_with_numpy(function, inputs):
    compiled = offload(function)
    calls = [args if type(args) is tuple else (args,) for args in inputs]
    assert sum(agrees(function, *args, compiled=compiled, rtol=1e-9) for args in calls)


def test_a_misaligned_array_that_is_passed_twice_is_one_array():
    @njit(target="cuda")
    def fill_and_sum(a, b):
        a[:] = 1
        return b.sum()

    misaligned = np.zeros(41, np.uint8)[1:].view(np.float64)
    assert fill_and_sum(misaligned, misaligned) == misaligned.sum() == 5
