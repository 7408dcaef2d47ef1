"""Streams and events."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import operator
import threading
from collections.abc import Callable, Iterator
from typing import Any

from oxjit._native import CudaDevice, CudaEvent, CudaStream
from oxjit.cuda._runtime.callbacks import Callback, wait_for_callbacks
from oxjit.cuda._runtime.devices import current
from oxjit.cuda._runtime.errors import CudaAPIError
from oxjit.cuda._runtime.loans import end_finished_loans

#: The handles of the default streams in the exchange protocols. The driver also knows the first as 0.
LEGACY, PER_THREAD = 1, 2


class _Handle(ctypes.c_void_p):
    def __int__(self) -> int:
        return self.value or 0


class Stream(CudaStream):
    """A queue of copies and kernels that run in order."""

    #: Another library's object for this stream, kept alive.
    _owner: object = None
    #: The thread of the latest callback, which waits for those before it.
    _callback: threading.Thread | None = None

    def __repr__(self) -> str:
        name = {0: "default", PER_THREAD: "per-thread default"}.get(self._handle, hex(self._handle))
        return f"<CUDA stream {name} on {self._device}>"

    def __int__(self) -> int:
        return self._handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle

    @property
    def handle(self) -> Any:
        """The driver's handle, as a `ctypes.c_void_p` that `int` also takes."""
        return _Handle(self._handle)

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        self._synchronize()
        end_finished_loans()
        wait_for_callbacks(self._device, self._handle)

    def query(self) -> bool:
        """Whether the work queued so far is done."""
        return self._query() and not (self._callback and self._callback.is_alive())

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        """Synchronises at the end of a `with` block."""
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        """Calls `callback(stream, status, arg)` on another thread, once the work queued so far is done.

        Callbacks run in order, and a call that queues later work on the stream first waits for them.
        """
        self._callback = Callback(self, self._callback, lambda status: callback(self, status, arg), holds_back=True)

    def async_done(self) -> Any:
        """An awaitable that gives this stream once the work queued so far is done."""
        import asyncio
        from concurrent.futures import Future

        done: Future[Stream] = Future()

        def finish(status: int) -> None:
            if not done.set_running_or_notify_cancel():
                return
            if status:
                done.set_exception(CudaAPIError(status, f"work on the stream failed with the driver's error {status}"))
            else:
                done.set_result(self)

        Callback(self, self._callback, finish, holds_back=False)
        return asyncio.wrap_future(done)


@functools.cache
def default_of(device: CudaDevice) -> Stream:
    return Stream(device, CudaDevice.implied_stream())


def resolve(stream: Any, default: Any = None) -> Stream:
    """The stream that an argument names. 0 and None name `default`, or else the current device's default stream.

    Work is about to be queued on it, so this waits for its callbacks.
    """
    named = _named(stream, default)
    wait_for_callbacks(named._device, named._handle)
    return named


def _named(stream: Any, default: Any) -> Stream:
    if isinstance(stream, Stream):
        return stream
    if stream is None or (isinstance(stream, int) and stream == 0):
        return default or default_of(current())
    if hasattr(stream, "__cuda_stream__"):
        foreign = Stream(default._device if default else current(), stream.__cuda_stream__()[1])
        foreign._owner = stream
        return foreign
    raise TypeError(
        f"{stream!r} is not a stream; pass one from `cuda.stream()` or `cuda.external_stream(handle)`, "
        "or 0 for the default stream"
    )


def stream() -> Stream:
    """A new stream on the current device. It runs beside other streams, but in order with the default stream."""
    return Stream(current())


def default_stream() -> Stream:
    """The stream that is used where none is given."""
    return default_of(current())


def legacy_default_stream() -> Stream:
    """The default stream that all threads share, whatever `NUMBA_CUDA_PER_THREAD_DEFAULT_STREAM` says."""
    return Stream(current(), 0) if CudaDevice.implied_stream() else default_stream()


def per_thread_default_stream() -> Stream:
    """The driver's default stream for whichever thread uses it."""
    return Stream(current(), PER_THREAD)


def external_stream(ptr: int) -> Stream:
    """The stream with this handle, which its owner must keep alive."""
    return Stream(current(), operator.index(ptr))


class Event:
    """A mark in a stream, to wait for or to time."""

    def __init__(self, timing: bool = True) -> None:
        self._device = current()
        self._native = CudaEvent(self._device, bool(timing))

    def record(self, stream: Any = 0) -> None:
        """Puts the mark after the work queued so far."""
        self._native.record(resolve(stream, default_of(self._device)))

    def wait(self, stream: Any = 0) -> None:
        """Makes later work on a stream wait for the mark."""
        self._native.hold_back(resolve(stream))

    def synchronize(self) -> None:
        """Waits for the work before the mark."""
        self._native.synchronize()

    def query(self) -> bool:
        """Whether the work before the mark is done."""
        return self._native.query()

    def elapsed_time(self, evtend: Event) -> float:
        """The milliseconds from this mark to another."""
        return self._native.milliseconds_until(evtend._native)


def event(timing: bool = True) -> Event:
    """A new event on the current device."""
    return Event(timing)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    """The milliseconds between two events."""
    return evtstart.elapsed_time(evtend)
