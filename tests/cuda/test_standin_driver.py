"""The stand-in driver's limits, and its checks of the order between streams."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
import standin
from standin_client import Client, DriverError, kernel

FILL_ALTERNATE = kernel("mad.lo.s64 %rd9, %rd0, 8, %rd1; st.global.b32 [%rd9], %i;")
BLOCKING, NON_BLOCKING = 0, 1


def fails(pattern):
    return pytest.raises(DriverError, match=f"^{pattern}")


def test_a_child_loads_it_as_libcuda():
    script = "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 100"
    subprocess.run([sys.executable, "-c", script], env=standin.environment(devices=0), check=True)


def test_copies_and_counters():
    client, values = Client(), np.arange(12, dtype=np.uint32)
    address = client.upload(values)
    client.MemsetD32_v2(address + 4, 7, 1)
    column = np.zeros(3, np.uint32)
    client.Memcpy2D_v2(np.array([4, 0, 2, 0, address, 0, 16, 0, 0, 1, column.ctypes.data, 0, 0, 4, 4, 3], np.uint64))
    assert column.tolist() == [7, 5, 9]
    with fails("1:"):
        client.download(address + 4, 12)
    assert [client.counter(name) for name in ("htod_bytes", "dtoh_bytes", "live_allocations")] == [48, 12, 1]
    client.MemFree_v2(address)
    assert client.counter("live_allocations") == 0
    with fails("1:"):
        client.MemFree_v2(address)


def test_pointer_attributes_and_host_memory_in_kernels():
    client, host = Client(), np.zeros(4, np.uint32)
    client.MemHostRegister_v2(host, host.nbytes, 2)
    with fails("712"):
        client.MemHostRegister_v2(host[1:], 4, 2)
    mapped, managed = client.get("MemHostGetDevicePointer_v2", host, 0), client.get("MemAllocManaged", 16, 1)
    for address in (mapped, managed):
        client.launch(client.function(FILL_ALTERNATE), 1, 2, address)
    client.CtxSynchronize()
    assert host[2] == ctypes.c_uint32.from_address(managed + 8).value == 1
    memory_type, is_managed, start = 2, 8, 11
    for address, expected in [(mapped, [1, 0]), (managed, [2, 1]), (client.upload(np.zeros(2)), [2, 0])]:
        got = [client.get("PointerGetAttribute", which, address + 4) for which in (memory_type, is_managed, start)]
        assert got == [*expected, address]
    client.MemHostUnregister(host)
    with fails("1:"):
        client.get("PointerGetAttribute", memory_type, mapped)


def test_elapsed_time_needs_a_wait():
    client = Client()
    start, end = (client.get("EventCreate", 0) for _ in range(2))
    with fails("400"):
        client.get("EventElapsedTime", start, end)
    client.EventRecord(start, 0)
    client.EventRecord(end, 0)
    with fails("600"):
        client.get("EventElapsedTime", start, end)
    client.EventSynchronize(end)
    assert np.uint32(client.get("EventElapsedTime", start, end)).view(np.float32) >= 0


def test_pool_memory_belongs_to_its_stream_until_a_wait():
    client = Client()
    client.MemsetD8Async(client.get("MemAllocAsync", 8, client.get("StreamCreate", NON_BLOCKING)), 0, 8, 0)
    with fails("719: missing stream wait: a fill .* after the allocation"):
        client.CtxSynchronize()


def test_limits():
    client = Client(memory=1000)
    client.get("MemAlloc_v2", 600)
    with fails("2:"):
        client.get("MemAlloc_v2", 600)
    function = client.function(kernel(""))
    for blocks, threads, shared in [(0, 1, 0), (1, 1025, 0), (1 << 31, 1, 0), (1, 1, 49153)]:
        with fails("1:"):
            client.launch(function, blocks, threads, shared=shared)
    client.FuncSetAttribute(function, 8, 100_000)
    client.launch(function, 1, 1, shared=100_000)
    assert client.get("OccupancyMaxActiveBlocksPerMultiprocessor", function, 32, 100_000) == 2
    with fails("222: Unsupported .version 7.8; current version is 7.4"):
        Client(driver_version=11040).function(kernel(""))
    with fails("218: sm_90 is higher"):
        Client(capability=75).function(kernel("", target=90))


def test_the_log_and_saved_modules(tmp_path):
    client, log = Client(save_modules=tmp_path), ctypes.create_string_buffer(200)
    options, values = np.array([6, 5], np.uint32), np.array([200, ctypes.addressof(log)], np.uint64)
    with fails("218"):
        client.get("ModuleLoadDataEx", kernel("bra nowhere;").encode(), 2, options, values)
    assert log.value.endswith(b"unknown label `nowhere`") and values[0] == len(log.value)
    client.function(FILL_ALTERNATE)
    assert [path.read_text() for path in tmp_path.iterdir()] == [FILL_ALTERNATE]


def test_parameters_in_one_buffer():
    client = Client()
    parameters, size = np.array([client.get("MemAlloc_v2", 16), 0, 0, 0], np.uint64), np.array([32], np.uint64)
    extra = np.array([1, parameters.ctypes.data, 2, size.ctypes.data, 0], np.uint64)
    client.LaunchKernel(client.function(FILL_ALTERNATE), 1, 1, 1, 2, 1, 1, 0, 0, 0, extra)
    assert client.download(int(parameters[0]), 4).tolist() == [0, 0xCDCDCDCD, 1, 0xCDCDCDCD]


def test_a_fault_comes_late_and_sticks_until_a_reset():
    client, host = Client(), np.zeros(2, np.uint32)
    client.launch(client.function(FILL_ALTERNATE), 1, 1, host.ctypes.data)
    for call in (client.CtxSynchronize, lambda: client.upload(host)):
        with fails("700: access through a host pointer"):
            call()
    client.DevicePrimaryCtxReset_v2(0)
    assert client.download(client.upload(host + 3), 2).tolist() == [3, 3]


def test_another_device_needs_peer_access():
    for enabled in (True, False):
        client = Client(devices=2)
        first, address = client.get("CtxGetCurrent"), client.get("MemAlloc_v2", 8)
        client.CtxPushCurrent_v2(client.get("DevicePrimaryCtxRetain", 1))
        if enabled:
            client.CtxEnablePeerAccess(first, 0)
        client.launch(client.function(FILL_ALTERNATE), 1, 1, address)
        if enabled:
            assert client.download(address, 1) == 0
        else:
            with fails("700: access to another device's memory"):
                client.CtxSynchronize()


@pytest.mark.parametrize("second", ["launch", "copy", "free"])
@pytest.mark.parametrize("order", ["none", "stale event", "event", "synchronize", "legacy"])
def test_stream_order(second, order):
    client = Client()
    fill, address = client.function(FILL_ALTERNATE), client.get("MemAlloc_v2", 256)
    one, two = (client.get("StreamCreate", BLOCKING) for _ in range(2))
    event = client.get("EventCreate", 0)
    client.EventRecord(event, one)
    client.launch(fill, 1, 32, address, stream=one)
    if order == "event":
        client.EventRecord(event, one)
    if order == "synchronize":
        client.StreamSynchronize(one)
    if order == "legacy":
        two = 0
    if "event" in order:
        client.StreamWaitEvent(two, event, 0)
    if second == "launch":
        client.launch(fill, 1, 32, address, stream=two)
    elif second == "copy":
        client.MemcpyDtoDAsync_v2(client.get("MemAlloc_v2", 4), address + 8, 4, two)
    else:
        client.MemFreeAsync(address, two)
    if order in ("none", "stale event"):
        with fails("719: missing stream wait: .* is not ordered after kernel k"):
            client.CtxSynchronize()
    else:
        client.CtxSynchronize()


def test_streams_may_share_an_allocation_but_not_race_with_the_default_stream():
    client = Client()
    fill, address = client.function(FILL_ALTERNATE), client.get("MemAlloc_v2", 256)
    streams = [client.get("StreamCreate", NON_BLOCKING) for _ in range(2)]
    for index, stream in enumerate(streams):
        client.launch(fill, 1, 32, address + 4 * index, stream=stream)
    client.CtxSynchronize()
    assert np.array_equal(client.download(address, 64), np.arange(64) // 2)
    client.launch(fill, 1, 32, address, stream=streams[0])
    with fails("719: missing stream wait"):
        client.download(address, 64)


def test_pinned_memory_is_stale_until_the_host_waits():
    client = Client()
    pinned, stream = client.get("MemHostAlloc", 4, 0), client.get("StreamCreate", BLOCKING)
    value, seen = ctypes.c_uint32.from_address(pinned), []
    client.MemcpyDtoHAsync_v2(pinned, client.upload(np.array([5], np.uint32)), 4, stream)
    with fails("600"):
        client.StreamQuery(stream)
    assert value.value == 0xCDCDCDCD
    client.LaunchHostFunc(stream, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(value.value)), 0)
    client.StreamQuery(stream)
    assert seen == [5]
