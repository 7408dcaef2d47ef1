"""Launching kernels: configurations, arguments, signatures and mistakes."""

import collections
import contextlib
import enum
import math
import pickle
import traceback

import numpy as np
import pytest
from foreign import WithInterface
from numpy.testing import assert_array_equal

from oxjit import _native, cuda, float32, float64, int64, njit, vectorize, void
from oxjit.errors import NumbaTypeSafetyWarning, NumbaWarning, TypingError
from oxjit.extending import overload


@cuda.jit
def axpy(a, x, y):
    for i in range(cuda.grid(1), y.size, cuda.gridsize(1)):
        y[i] += a * x[i]


def test_every_register_in_three_dimensions():
    @cuda.jit
    def where(out, sizes):
        x, y, z = cuda.grid(3)
        thread, block = cuda.threadIdx, cuda.blockIdx
        out[x, y, z] = (thread.x, thread.y, thread.z, block.x, block.y, block.z, cuda.laneid)
        if x == y == z == 0:
            sizes[:] = (cuda.blockDim.y, cuda.gridDim.z, cuda.gridsize(2)[0], cuda.warpsize)

    out, sizes = np.zeros((10, 9, 8, 7), np.int64), np.zeros(4, np.int64)
    where[(2, 3, 2), [5, 3, np.int32(4)]](out, sizes)
    x, y, z = np.indices((10, 9, 8))
    lane = (x % 5 + y % 3 * 5 + z % 4 * 15) % 32
    assert_array_equal(out, np.stack([x % 5, y % 3, z % 4, x // 5, y // 3, z // 4, lane], -1))
    assert sizes.tolist() == [3, 2, 10, 32]


def test_arrays_of_every_kind_are_arguments():
    x, stream = np.arange(10.0), cuda.stream()
    mapped, managed, pinned = cuda.mapped_array(10), cuda.managed_array(10), cuda.pinned_array(10)
    mapped[:] = managed[:] = pinned[:] = 0
    foreign = WithInterface(cuda.to_device(np.zeros(10), cuda.stream()))
    for y in (np.zeros(10), np.zeros(20)[::-2], cuda.to_device(np.zeros(20))[::2], mapped, managed, pinned, foreign):
        axpy[2, 4, stream](2.0, x, y)
        if y is not foreign:
            stream.synchronize()
        assert_array_equal(np.asarray(getattr(y, "array", y)), 2 * x)


def test_a_launch_on_device_arrays_copies_nothing():
    x, y = cuda.to_device(np.ones(8)), cuda.to_device(np.ones(8))
    device = cuda.get_current_device()._native
    before = device.traffic()
    axpy.forall(8)(3.0, x, y)
    axpy.forall(0)(3.0, x, y)
    assert device.traffic() == before
    assert_array_equal(y.copy_to_host(), 4)


def test_memory_outlasts_the_work_on_another_stream():
    first, second = cuda.stream(), cuda.stream()
    y = cuda.to_device(np.zeros(8), second)
    x = cuda.to_device(np.ones(8), first)
    axpy[1, 8, second](1.0, x, y)
    del x
    cuda.to_device(np.full(8, 5.0), first)
    assert_array_equal(y.copy_to_host(), 1)


def test_host_arrays_that_share_memory():
    values = np.arange(8.0)
    axpy[1, 8](1.0, values, values)
    assert_array_equal(values, 2 * np.arange(8))
    axpy[1, 8](1.0, values[:-1], values[1:])
    assert values.tolist() == [0, 2, 6, 10, 14, 18, 22, 26]


def test_marked_and_read_only_host_arrays():
    @cuda.jit
    def move(source, target):
        target[0], source[0] = source[0], -1

    source, target = np.ones(1), np.zeros(1)
    move[1, 1](cuda.In(source), cuda.Out(target))
    assert (source[0], target[0]) == (1, 1)
    source.flags.writeable = False
    axpy[1, 1](1.0, source, target)
    assert target[0] == 2
    with pytest.raises(TypingError, match="read-only"):
        move[1, 1](source, target)


class Sign(enum.IntEnum):
    MINUS = -1


Pair = collections.namedtuple("Pair", "weights bias")


def test_scalars_tuples_defaults_and_functions_are_arguments():
    @cuda.jit
    def gather(out, flag, small, single, z, sign, pair, function, nothing=None, *rest):
        out[:6] = (flag, small, single, z.imag, sign, function(pair.weights[1]) + pair.bias)
        out[6] = nothing is None
        out[7] = rest[0][0] + rest[1][1]

    out, weights = np.zeros(8), np.array([1.0, 9.0])
    numbers = (True, np.int8(-3), np.float32(0.5), np.complex64(2j), Sign.MINUS)
    gather[1, 1](out, *numbers, Pair(cuda.to_device(weights), 10), math.sqrt, None, weights, (4, 5))
    assert out.tolist() == [1, -3, 0.5, 2, -1, 13, 1, 6]
    axpy[1, 2](y=weights, x=np.ones(2), a=2)
    assert weights.tolist() == [3, 11]


def test_every_kind_of_function_is_a_callee():
    @cuda.jit("UniTuple(int64, 2)(int32)", device=True)
    def halves(n):
        return n // 2, n - n // 2

    @cuda.jit(device=True, inline=True)
    def store(out, at, value):
        out[at] = value

    def plain(x):
        return x + 100

    compiled, ufunc = njit(lambda x: x * x), vectorize(["float64(float64)"])(lambda x: -x)

    @cuda.jit
    def kernel(out):
        low, high = halves(7)
        store(out, 0, plain(low))
        out[1], out[2] = compiled(high), ufunc(high)

    out = np.zeros(3)
    kernel[1, 1](out)
    assert out.tolist() == [103, 16, -4]
    with pytest.raises(TypeError, match="device function"):
        halves(7)
    with pytest.raises(TypeError, match="device function"):
        halves[1, 1]


def test_signatures_convert_or_refuse():
    @cuda.jit([void(float32[:], float32), "void(int64[:], int64)"])
    def fill(out, value):
        out[0] = value / 3

    assert fill.signatures == [(float32[:], float32), (int64[:], int64)]
    single, whole = np.zeros(1, np.float32), np.zeros(1, np.int64)
    fill[1, 1](single, 1)
    with pytest.warns(NumbaTypeSafetyWarning):
        fill[1, 1](whole, 9.9)
    assert (single[0], whole[0]) == (np.float32(1 / 3), 3)
    with pytest.raises(TypeError, match="No matching definition"):
        fill[1, 1](np.zeros(1), 1.0)


def test_specializing_and_pickling():
    x = np.ones(4)
    special = axpy.specialize(1.0, x, cuda.to_device(x))
    assert special.specialized and not axpy.specialized and special is axpy.specialize(2.0, x, x)
    assert special.signatures == [(float64, float64[::1], float64[::1])]
    assert special.get_max_threads_per_block() >= 256 and special.get_shared_mem_per_block() == 0
    pickle.loads(pickle.dumps(special))[1, 4](2, np.ones(4), x)
    assert_array_equal(x, 3)


def test_a_changed_global_is_reported_until_recompiled():
    scale = 2

    @cuda.jit
    def kernel(out):
        out[0] = scale

    out = np.zeros(1)
    kernel[1, 1](out)
    scale = 3
    with pytest.warns(NumbaWarning, match="`scale` has changed"):
        kernel[1, 1](out)
    kernel.recompile()
    kernel[1, 1](out)
    assert out[0] == 3


@pytest.mark.parametrize(
    "configuration, error, words",
    [
        ((0, 1), cuda.LaunchError, "grid has 0 blocks along x"),
        ((1, -4), cuda.LaunchError, "block has -4 threads"),
        ((1, 2048), cuda.LaunchError, "2048 threads along x.* limit is 1024"),
        ((1, (64, 32)), cuda.LaunchError, "2048 threads, and the limit is 1024"),
        (((1, 70000), 1), cuda.LaunchError, "70000 blocks along y.* limit is 65535"),
        ((1, 1, 0, 1 << 20), cuda.LaunchError, r"1048576 bytes of dynamic .* shared memory, and the limit .* \d+"),
        ((1, 1, 0, -1), ValueError, "-1 bytes"),
        ((1.5, 1), TypeError, "the grid is an integer.* not 1.5"),
        ((1, (1, 1, 1, 1)), ValueError, "one to three integers"),
        ((1, 1, 256), TypeError, "not a stream"),
        (4, ValueError, r"axpy\[blocks, threads_per_block\]"),
    ],
)
def test_an_impossible_launch_names_the_limit(configuration, error, words):
    y = np.ones(2)
    with pytest.raises(error, match=words):
        axpy[configuration](1.0, y, y)
    assert_array_equal(y, 1)


def test_mistakes_in_a_call():
    x = np.ones(2)
    with pytest.raises(ValueError, match=r"without a launch configuration; write `axpy\[blocks"):
        axpy(1.0, x, x)
    with pytest.raises(TypeError, match="missing a required argument: 'y'"):
        axpy[1, 1](1.0, x)
    with pytest.raises(TypingError, match="argument `x` .* cannot take a list"):
        axpy[1, 1](1.0, [1.0], x)
    with pytest.raises(TypingError, match="argument `y` .* dtype >f8"):
        axpy[1, 1](1.0, x, cuda.to_device(x.astype(">f8")))
    with pytest.raises(ValueError, match="misaligned"):
        axpy[1, 1](1.0, x, cuda.device_array(17, np.uint8)[1:].view(np.float64))
    with pytest.raises(TypingError, match="cannot return a value"):
        cuda.jit(lambda x: x[0])[1, 1](x)
    with pytest.raises(TypingError, match="cannot return a value"):
        cuda.jit("float64(float64[:])")(lambda x: x[0])
    with pytest.raises(TypeError, match="did you mean `fastmath`"):
        cuda.jit(fastmaths=True)


class Refused(Exception):
    pass


def line_of(error):
    return traceback.extract_tb(error.tb)[-1].line


def test_debug_raises_a_failed_check_at_the_call_with_its_line():
    @cuda.jit(debug=True, opt=False)
    def checked(out, divisor):
        i = cuda.grid(1)
        if divisor < 0:
            raise Refused("negative")
        out[i] = 8 // divisor

    out = cuda.device_array(4, np.int64)
    with pytest.raises(IndexError, match="index 4 is out of bounds") as error:
        checked[1, 5](out, 2)
    assert line_of(error) == "out[i] = 8 // divisor"
    with pytest.raises(ZeroDivisionError):
        checked[1, 4](out, 0)
    with pytest.raises(Refused, match="negative") as error:
        checked[1, 4](out, -1)
    assert line_of(error) == 'raise Refused("negative")'
    checked[1, 4](out, 2)
    assert_array_equal(out.copy_to_host(), 4)


def test_a_raise_arrives_by_the_next_synchronisation():
    @cuda.jit
    def kernel(x):
        if x[0] <= 0:
            raise ValueError("not positive")

    with pytest.raises(ValueError, match="not positive"):
        kernel[1, 1](cuda.to_device(np.zeros(1)))
        cuda.synchronize()


def test_each_device_runs_its_own_arrays():
    first = cuda.to_device(np.ones(2))
    for device in cuda.gpus:
        with device:
            y = cuda.to_device(np.ones(2))
            axpy[1, 2](1.0, y, y)
            assert_array_equal(y.copy_to_host(), 2)
            if device.id:
                with pytest.raises(ValueError, match=f"belongs to GPU 0 .* cannot be used on GPU {device.id}"):
                    axpy[1, 2](1.0, first, y)


@pytest.mark.parametrize("place", [np.array, cuda.to_device])
def test_arrays_of_records_and_of_times(place):
    @cuda.jit
    def advance(bodies, dates, step):
        i = cuda.grid(1)
        bodies[i].position += bodies[i]["speed"]
        dates[i] += step

    dtype = np.dtype([("speed", "i2"), ("position", "f8")], align=True)
    bodies, dates = place(np.array([(1, 0.5), (2, 0), (3, 1)], dtype)), place(np.array([0, 5], "M8[D]"))
    advance[1, 2](bodies[::2], dates, np.timedelta64(2, "D"))
    assert np.asarray(bodies).tolist() == [(1, 1.5), (2, 0), (3, 4)]
    assert np.asarray(dates).astype(int).tolist() == [2, 7]


def test_a_record_is_an_argument():
    @cuda.jit
    def grow(record):
        record.weight += record.tag

    fields = [("tag", "u1"), ("weight", "f8")]
    records = np.array([(1, 0.5), (2, 0.25)], np.dtype(fields, align=True))
    grow[1, 1](records[1])
    assert records.tolist() == [(1, 0.5), (2, 2.25)]
    with pytest.raises(TypingError, match="align=True") if cuda.is_available() else contextlib.nullcontext():
        grow[1, 1](np.zeros(1, fields)[0])


@cuda.jit
def add_one(source, target):
    target[cuda.grid(1)] = source[cuda.grid(1)] + 1


@pytest.mark.parametrize("marks", [(cuda.In, cuda.Out), (cuda.In, np.asarray), (cuda.Out, cuda.In)])
def test_an_array_under_two_marks_gets_both_copies(marks):
    values = np.arange(3.0)
    add_one[1, 3](*(mark(values) for mark in marks))
    assert_array_equal(values, [1, 2, 3])


def test_a_launch_has_read_its_host_arrays_on_return():
    pinned, out = cuda.pinned_array(4), cuda.device_array(4)
    pinned[:] = 1
    add_one[1, 4](cuda.In(np.frombuffer(pinned.data)), out)
    pinned[:] = 5
    assert_array_equal(out.copy_to_host(), [2] * 4)


def test_a_kernel_prints_more_values_than_one_printf_takes(capfd):
    cuda.jit(lambda values: print(values))[1, 1](tuple(range(40)))
    cuda.synchronize()
    assert capfd.readouterr().out == f"{tuple(range(40))}\n"


def test_a_kernel_prefers_an_overload_for_cuda():
    def where():
        return 0

    overload(where, target="cuda")(lambda: lambda: 1)
    overload(where)(lambda: lambda: 2)

    @cuda.jit
    def ask(out):
        out[0] = where()

    out = np.zeros(1)
    ask[1, 1](out)
    assert (out[0], njit(lambda: where())()) == (1, 2)


def test_a_kernel_is_explained_with_the_overloads_for_kernels():
    def third():
        return 0

    overload(third, target="cuda")(lambda: lambda: np.float32(1 / 3))

    @cuda.jit
    def ask(out):
        value = third()
        out[0] = value

    assert "value: float32" in str(ask.explain(np.zeros(1)))


def test_code_is_called_only_as_it_was_compiled_to_be():
    def nothing():
        pass

    function = njit(nothing)
    kernel = cuda.jit(nothing)
    for code in (kernel._version_for(), njit(nothing, target="cuda")._version_for()):
        with pytest.raises(TypeError, match="cannot be called in this way"):
            _native.compiled_address(code)
    with pytest.raises(TypeError, match="cannot be called in this way"):
        _native.run_offloaded(function._version_for(), function, [], None)
    kernel._code_for = lambda types, device: function._version_for()
    with pytest.raises(TypeError, match="cannot be called in this way"):
        kernel[1, 1]()
