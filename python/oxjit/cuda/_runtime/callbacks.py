"""The threads on which streams' callbacks run, and the waits that keep later work after them."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import Any

from oxjit._native import CudaDevice, CudaEvent, CudaStream, Launch
from oxjit.cuda._runtime.errors import CudaAPIError

#: The callbacks that later work must wait for, each with the device and the handle of its stream.
_unfinished: dict[threading.Thread, tuple[CudaDevice, int]] = {}


class Callback(threading.Thread):
    """Runs `action(status)` after an `earlier` callback and the work that is now queued on a stream."""

    def __init__(
        self, stream: CudaStream, earlier: threading.Thread | None, action: Callable[[int], object], holds_back: bool
    ) -> None:
        super().__init__()
        mark = CudaEvent(stream._device, False)
        mark.record(stream)
        self._work: tuple[Any, ...] = (earlier, mark, action)
        self._is_counted = threading.Event()
        self.start()
        if holds_back:
            _unfinished[self] = stream._device, stream._handle
            Launch._count_callbacks(1)
        self._is_counted.set()

    def run(self) -> None:
        # A finished thread must not keep the whole chain before it alive.
        (earlier, mark, action), self._work = self._work, ()
        self._is_counted.wait()
        if earlier:
            earlier.join()
        status = 0
        try:
            mark.finish()
        except CudaAPIError as error:
            status = error.code
        try:
            action(status)
        except Exception as error:
            warnings.warn(f"a stream's callback raised {error!r}", stacklevel=1)
        finally:
            if _unfinished.pop(self, None):
                Launch._count_callbacks(-1)


def wait_for_callbacks(device: CudaDevice, handle: int = 0) -> None:
    """Those of one stream and of the default stream, or for the default stream, all those of the device."""
    if _unfinished and not isinstance(threading.current_thread(), Callback):
        for thread, (its_device, its_handle) in list(_unfinished.items()):
            if its_device == device and (handle == 0 or its_handle in (0, handle)):
                thread.join()
