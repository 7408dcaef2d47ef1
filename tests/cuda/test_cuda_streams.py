"""Streams, events and devices."""

import asyncio
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oxjit import cuda

VALUES = np.arange(100.0)


def test_an_event_orders_two_streams():
    first, second, ready = cuda.stream(), cuda.stream(), cuda.event(timing=False)
    source, target = cuda.device_array(100, stream=first), cuda.device_array(100, stream=second)
    source.setitem(..., 0, second)
    second.synchronize()
    source.copy_to_device(VALUES, first)
    ready.record(first)
    ready.wait(second)
    target.copy_to_device(source, second)
    del source
    assert_array_equal(target.copy_to_host(), VALUES)
    assert ready.query() and second.query()


def test_events_measure_time():
    start, end = cuda.event(), cuda.event()
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    cuda.to_device(VALUES)
    end.record()
    end.synchronize()
    assert cuda.event_elapsed_time(start, end) == start.elapsed_time(end) >= 0
    untimed = cuda.event(timing=False)
    untimed.record()
    with pytest.raises(ValueError, match="timing"):
        start.elapsed_time(untimed)


def test_every_kind_of_stream_carries_copies():
    owner = cuda.stream()

    class Foreign:
        def __cuda_stream__(self):
            return 0, owner.handle.value

    named = [cuda.default_stream(), cuda.legacy_default_stream(), cuda.per_thread_default_stream()]
    for stream in [*named, cuda.external_stream(int(owner)), Foreign(), None]:
        assert_array_equal(cuda.to_device(VALUES, stream)[::3].copy_to_host(stream=stream), VALUES[::3])


def test_callbacks_come_in_order_after_the_work():
    stream, host, seen = cuda.stream(), cuda.pinned_array(100), []
    cuda.to_device(VALUES, stream).copy_to_host(host)
    for number in range(3):
        stream.add_callback(lambda on, status, arg: seen.append((on, status, host[arg])), number)
    stream.synchronize()
    assert seen == [(stream, 0, 0), (stream, 0, 1), (stream, 0, 2)]

    async def wait():
        return await stream.async_done()

    assert asyncio.run(wait()) is stream


@pytest.mark.parametrize("later", ["launch", "default launch", "copy", "synchronize"])
def test_later_work_waits_for_a_callback(later):
    @cuda.jit
    def take(source, target):
        target[0] = source[0]

    stream, source, target = cuda.stream(), cuda.to_device(np.zeros(1)), cuda.to_device(np.zeros(1))
    launch, released = take[1, 1, stream], threading.Event()
    launch(source, target)

    def store(*_):
        released.wait()
        source.setitem(0, 5, stream)
        stream.synchronize()

    stream.add_callback(store)
    assert not stream.query()
    threading.Timer(0.02, released.set).start()
    if later == "launch":
        launch(source, target)
    elif later == "default launch":
        take[1, 1](source, target)
    elif later == "copy":
        target.copy_to_device(source, stream)
    else:
        cuda.synchronize()
        assert released.is_set()
        return
    assert target.copy_to_host()[0] == 5


def test_each_device_holds_its_own_arrays():
    for device in cuda.gpus:
        with device:
            assert cuda.get_current_device() is device is cuda.current_context().device
            array = cuda.to_device(VALUES)
        assert cuda.get_current_device().id == 0
        assert_array_equal(array[::2].copy_to_host(), VALUES[::2])
    with pytest.raises(IndexError, match=f"the number of devices is {len(cuda.gpus)}"):
        cuda.select_device(len(cuda.gpus))


def test_a_selection_belongs_to_its_thread():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(cuda.select_device(len(cuda.gpus) - 1).id))
    thread.start()
    thread.join()
    assert (seen, cuda.get_current_device().id) == ([len(cuda.gpus) - 1], 0)


def test_a_device_describes_itself(capsys):
    device = cuda.get_current_device()
    assert (device.WARP_SIZE, device.MAX_THREADS_PER_BLOCK) == (32, 1024)
    assert device.compute_capability >= (7, 5) and device.MULTIPROCESSOR_COUNT >= 1
    assert device.uuid.startswith("GPU-") and not hasattr(device, "NO_SUCH_ATTRIBUTE")
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free <= total
    assert cuda.detect() == cuda.is_available() == (device.name != b"CPU")
    assert "CUDA device" in capsys.readouterr().out


def test_closing_loses_no_array():
    array = cuda.to_device(VALUES)
    with cuda.defer_cleanup():
        cuda.close()
    assert_array_equal(array.copy_to_host(), VALUES)
