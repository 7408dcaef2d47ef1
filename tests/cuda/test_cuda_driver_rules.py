"""What the driver's manual limits or forbids."""

import ctypes
import gc

import numpy as np
import pytest
import standin
from foreign import WithDLPack

from conftest import DEVICE
from oracle import assert_same
from oxjit import cuda, njit

on_a_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="it needs a driver")


def driver(function, *args):
    library = standin.load() if DEVICE == "standin" else ctypes.CDLL("libcuda.so.1")
    return getattr(library, function)(*(ctypes.c_uint64(arg) if isinstance(arg, int) else arg for arg in args))


def made_by(function, *args, first=()):
    made = ctypes.c_uint64()
    assert driver(function, *first, ctypes.byref(made), *args) == 0
    return made.value


@pytest.fixture
def context():
    """Another library has made the primary context current."""
    cuda.device_array(1)
    driver("cuCtxPushCurrent_v2", made_by("cuDevicePrimaryCtxRetain", 0))
    yield
    driver("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_uint64()))


@cuda.jit
def increment(values):
    values[cuda.grid(1)] += 1


@cuda.jit(device=True)
def depth(n, table):
    return 0 if n == 0 else table[depth(n - 1, table) % len(table)] + n - 1


def test_recursion_goes_deep_and_then_raises():
    @cuda.jit
    def descend(n, table, out):
        out[0] = depth(n, table)

    table, out = np.ones(3, np.int64), np.zeros(1, np.int64)
    descend[1, 1](50, table, out)
    with pytest.raises(RecursionError):
        descend[1, 1](10**9, table, out)
    descend[1, 1](51, table, out)
    assert out[0] == 51


def test_more_parameters_than_a_launch_holds():
    @cuda.jit
    def pick(values, flag, out):
        out[0] = values[0] + values[-1] if flag else np.float32(0)

    out = np.zeros(1)
    pick[1, 1](tuple(np.arange(1, 601, dtype=np.float32)), True, out)
    assert out[0] == 601


def test_an_array_may_change_as_soon_as_its_copy_is_queued():
    stream, host = cuda.stream(), np.zeros(300_000)
    copies = []
    for value in range(20):
        host[:] = value
        copies.append(cuda.to_device(host, stream))
    assert [set(copy.copy_to_host()[::1000]) for copy in copies] == [{value} for value in range(20)]


@on_a_gpu
def test_a_view_outlives_the_stream_that_its_library_named(context):
    class InCurrentStream:
        array, handle = cuda.to_device(np.zeros(4)), made_by("cuStreamCreate", 1)

        @property
        def __cuda_array_interface__(self):
            return self.array.__cuda_array_interface__ | {"stream": self.handle}

    foreign = InCurrentStream()
    cuda.synchronize()
    increment[1, 4, cuda.external_stream(foreign.handle)](foreign.array)
    view, doubled = cuda.as_cuda_array(foreign), njit(lambda a: a * 2, target="cuda")(foreign)
    driver("cuStreamDestroy_v2", foreign.handle)
    foreign.handle = 1
    increment[1, 4](view)
    assert_same((view.copy_to_host(), doubled.copy_to_host()), (np.full(4, 2.0), np.full(4, 2.0)))


@on_a_gpu
def test_launches_can_be_captured_in_a_graph(context):
    @njit(target="cuda")
    def thrice(a):
        for _ in range(3):
            a += 1

    class Tensor(WithDLPack):
        def __dlpack__(self, *, stream=None, **options):
            return super().__dlpack__(stream=-1, **options)

    stream = cuda.stream()
    lent, own = cuda.to_device(np.zeros(4)), cuda.to_device(np.zeros(4), stream)
    tensor = Tensor(lent)
    increment[1, 4, stream](tensor), thrice(own), thrice(own)
    cuda.synchronize(), gc.collect()
    assert driver("cuStreamBeginCapture_v2", int(stream), 0) == 0
    try:
        increment[1, 4, stream](tensor), thrice(own)
    finally:
        graph = made_by("cuStreamEndCapture", first=[int(stream)])
    executable = made_by("cuGraphInstantiateWithFlags", graph, 0)
    assert [driver("cuGraphLaunch", executable, int(stream)) for _ in range(2)] == [0, 0]
    stream.synchronize()
    assert_same((lent.copy_to_host(), own.copy_to_host()), (np.full(4, 3.0), np.full(4, 12.0)))
