"""Keeps another library's tensor until our work on it is done: DLPack lets its memory be reused once we let go."""

import contextlib

from oxjit._native import CudaEvent, CudaStream

#: Tensors that no array views any more, each with a mark after the last work on it.
_ending: list[tuple[CudaEvent, object]] = []


class Loan:
    """Owns a tensor, all work on which `stream` waits for."""

    def __init__(self, tensor: object, stream: CudaStream) -> None:
        self._tensor, self._stream = tensor, stream

    def __del__(self) -> None:
        # The driver refuses after a fork or a crashed kernel, and then no work is left to wait for.
        with contextlib.suppress(Exception):
            if self._stream._is_capturing():
                return  # Nothing has been queued. Whoever launches the graph must keep its tensors.
            mark = CudaEvent(self._stream._device, False)
            mark.record(self._stream)
            _ending.append((mark, self._tensor))
            end_finished_loans()


def end_finished_loans() -> None:
    """Lets go of the oldest tensors, up to the first that still has work queued."""
    # Another thread, or the collector, may be doing the same.
    with contextlib.suppress(IndexError):
        while True:
            oldest = _ending.pop(0)
            if not oldest[0].is_reached():
                _ending.insert(0, oldest)
                return
