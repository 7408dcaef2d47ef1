"""Small things that programs written for numba-cuda rely on."""

import math
import pickle
import traceback

import numpy as np
import pytest

import oxjit
from oxjit import cuda


@cuda.jit
def number(out):
    out[cuda.grid(1)] = cuda.grid(1)


def test_a_configured_kernel_pickles():
    out = np.zeros(6, cuda.int64.name)
    pickle.loads(pickle.dumps(number[2, 3]))(out)
    assert out.tolist() == list(range(6))
    with pytest.raises(TypeError, match="stream"):
        pickle.dumps(number[2, 3, cuda.stream()])


def test_types_and_decorators_are_also_in_cuda():
    assert (cuda.float32, cuda.void, cuda.vectorize) == (oxjit.float32, oxjit.void, oxjit.vectorize)


def test_a_handle_is_an_integer_too():
    stream = cuda.stream()
    assert int(stream.handle) == stream.handle.value == int(stream)
    assert int(cuda.default_stream().handle) == 0


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("index", [np.s_[::2, ::2], np.s_[::-1], np.s_[1:, :1], np.s_[:, ::-2]])
def test_an_array_like_a_view_has_numpys_order(order, index):
    made = cuda.device_array_like(cuda.device_array((4, 6), order=order)[index])
    expected = np.empty_like(np.empty((4, 6), order=order)[index])
    assert (made.is_c_contiguous(), made.is_f_contiguous()) == (
        expected.flags.c_contiguous,
        expected.flags.f_contiguous,
    )


def test_a_match_of_all_gives_the_lanes_that_exist():
    @cuda.jit
    def agreeing(out):
        out[cuda.threadIdx.x] = cuda.match_all_sync(0xFFFFFFFF, 1)[0]

    out = np.zeros(4, np.int64)
    agreeing[1, 4](out)
    assert out.tolist() == [0b1111] * 4


def test_approximate_functions_are_near():
    @cuda.jit(fastmath=True)
    def functions(x, out):
        i = cuda.grid(1)
        out[i] = math.sin(x[i]), math.cos(x[i]), math.exp(x[i]), math.log(x[i]), math.log10(x[i]), math.log2(x[i])

    x, out = np.linspace(0.1, 3, 32, dtype=np.float32), np.zeros((32, 6), np.float32)
    functions[1, 32](x, out)
    expected = np.transpose([function(x) for function in (np.sin, np.cos, np.exp, np.log, np.log10, np.log2)])
    np.testing.assert_allclose(out, expected, rtol=1e-5, atol=1e-6)


def test_a_local_array_of_records():
    hit = np.dtype([("index", "i4"), ("distance", "f8")], align=True)

    @cuda.jit
    def nearest(out):
        hits = cuda.local.array(3, hit)
        for k in range(len(out)):
            hits[k]["index"], hits[k].distance = k, 0.5 * k
        for k in range(len(out)):
            out[k] = hits[2 - k].index + hits[2 - k]["distance"]

    out = np.zeros(3)
    nearest[1, 1](out)
    assert out.tolist() == [3, 1.5, 0]


def test_a_gufunc_narrows_a_number_that_fits():
    @cuda.guvectorize(["void(int32[:], int32, int32[:])"], "(n),()->(n)", target="cuda")
    def shift(row, offset, out):
        for i in range(len(row)):
            out[i] = row[i] + offset

    row = np.array([1, 2], np.int32)
    assert shift(row, np.int64(10)).tolist() == [11, 12]
    with pytest.raises(OverflowError):
        shift(row, np.int64(2**40))
    with pytest.raises(TypeError, match="no loop"):
        shift(row, np.float64(0.5))


def test_a_product_less_itself_is_zero():
    @cuda.jit
    def cancel(x, out):
        i = cuda.grid(1)
        out[i] = x[i] * x[i] - x[i] * x[i]

    out = np.ones(32)
    cancel[1, 32](np.linspace(0.1, 7, 32), out)
    assert not out.any()


def test_a_pointer_parameter_takes_an_address():
    @cuda.jit(cuda.void(cuda.types.CPointer(cuda.float64)))
    def fill(pointer):
        pointer[cuda.grid(1)] = 2.5

    block = cuda.to_device(np.zeros(4))
    fill[1, 3](block.__cuda_array_interface__["data"][0] + 8)
    assert block.copy_to_host().tolist() == [0, 2.5, 2.5, 2.5]


def test_arrays_are_as_aligned_as_they_ask():
    @cuda.jit
    def places(out):
        arrays = (
            cuda.shared.array(3, np.int8),
            cuda.shared.array((3, 2), np.int8, 128),
            cuda.local.array(5, np.int8, 64),
        )
        dynamic = cuda.shared.array(0, np.int8, alignment=32)
        arrays[0][2], arrays[1][2, 1], arrays[2][4], dynamic[-1] = 1, 2, 3, 4
        out[:3] = arrays[1].ctypes.data % 128, arrays[2].ctypes.data % 64, dynamic.ctypes.data % 32
        out[3] = arrays[0][2] + arrays[1][2, 1] + arrays[2][4] + dynamic[-1]

    out = np.ones(4, np.int64)
    places[1, 1, 0, 64](out)
    assert out.tolist() == [0, 0, 0, 10]
    with pytest.raises(oxjit.TypingError, match="power of two"):
        cuda.jit(lambda: cuda.shared.array(3, np.int8, 24).fill(0))[1, 1]()


def test_cache_hints_and_vector_types():
    @cuda.jit
    def moved(x, small, out):
        low = cuda.float32x2(cuda.ldca(x, (0, 0)), cuda.ldcv(x, (0, 1)))
        whole = cuda.float4(low, cuda.ldcv(small, 0), cuda.uchar1(258).x)
        cuda.stcs(out, 0, whole.x + whole.y), cuda.stwt(out, 1, whole.z * whole.w)

    out = np.zeros(2)
    moved[1, 1](np.array([[0.1, 2]]), np.array([7], np.int8), out)
    assert out.tolist() == [np.float32(0.1) + np.float32(2), 14]
    with pytest.raises(oxjit.TypingError, match="takes 3 components"):
        cuda.jit(lambda: cuda.int3(1, 2).x and None)[1, 1]()


@pytest.mark.parametrize(
    "name, args, want",
    [
        ("rsqrtf", (2,), np.float32(1) / np.sqrt(np.float32(2))),
        ("round", (-2.5,), -3.0),
        ("sincospi", (2.5,), (1.0, 0.0)),
        ("fast_powf", (2, 3), np.float32(8)),
        ("normcdf", (0.0,), 0.5),
        ("frexpf", (12,), (0.75, 4)),
        ("modf", (-1.25,), (-0.25, -1.0)),
        ("fdim", (1, 3), 0.0),
        ("saturatef", (math.nan,), 0.0),
        ("float_as_int", (1.0,), 0x3F800000),
        ("clzll", (1,), 63),
        ("umin", (-1, 5), 5),
        ("mulhi", (-(2**30), 16), -4),
        ("isinff", (1e300,), 1),
    ],
)
def test_libdevice_by_name(name, args, want):
    function, out = getattr(cuda.libdevice, name), np.zeros(np.size(want))

    @cuda.jit
    def call(out, args):
        out[:] = function(*args)

    call[1, 1](out, args)
    assert out.tolist() == np.ravel(want).tolist()


@pytest.mark.parametrize(
    "use, words",
    [
        (lambda: cuda.cg.this_grid().sync(), "launch another"),
        (lambda: cuda.fp16.hadd(1, 2), "16-bit"),
        (lambda: cuda.libdevice.j0(1.0), "does not link libdevice"),
        (lambda: cuda.declare_device("f", "void()")(), "device=True"),
        (lambda: cuda.open_ipc_array(0, 1, "f4"), "pool"),
        (lambda: cuda.set_memory_manager(object), "pool"),
    ],
)
def test_what_is_not_supported_says_why(use, words):
    with pytest.raises(oxjit.TypingError, match=words):
        use()
    with pytest.raises(oxjit.TypingError, match=words):
        cuda.jit(use)[1, 1]()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: number[1, 5000](np.zeros(2)),
        lambda: number[1, 1]([1]),
        lambda: number[1, 1](1.5),
        lambda: number[1],
        lambda: number[1, 1, 3],
        lambda: number.forall(-1),
        lambda: number(np.zeros(2)),
        lambda: oxjit.njit(lambda a: a.nothing, target="cuda")(np.zeros(2)),
        lambda: oxjit.vectorize(["f4(f4)"], target="cuda")(lambda a: a)(cuda.device_array(2)),
    ],
)
def test_an_error_in_a_launch_has_none_of_our_frames(mistake):
    with pytest.raises((ValueError, TypeError, oxjit.TypingError)) as caught:
        mistake()
    assert {frame.filename for frame in traceback.extract_tb(caught.value.__traceback__)} == {__file__}
