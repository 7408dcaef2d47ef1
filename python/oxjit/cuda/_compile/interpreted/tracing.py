"""What a debugger sees of a kernel: its lines in every thread, and its frames after an exception."""

from __future__ import annotations

import sys
import threading
from types import FrameType
from typing import Any


class SharedTrace:
    """One trace function for the Python threads of a block.

    It goes with the turn, so a debugger that starts or stops in one thread does so in all, and has one prompt. A tool
    that has asked to trace every new thread, as coverage.py does, keeps a function of its own in each.
    """

    def __init__(self) -> None:
        self._function: Any = None
        self._is_passed = False

    def give(self) -> None:
        """Before the turn leaves this thread."""
        self._function = sys.gettrace()
        self._is_passed = threading.gettrace() is None or _is_debugger(self._function)
        if self._is_passed and self._function is not None:
            sys.settrace(None)

    def take(self) -> None:
        """Once the turn has come to this thread."""
        if not self._is_passed or self._function is None:
            return
        if _is_debugger(self._function):
            # A breakpoint may since have been set in a function that had already started here.
            frame: FrameType | None = sys._getframe(1)
            while frame is not None:
                if frame.f_trace is None and frame.f_globals.get("__package__") != __package__:
                    frame.f_trace = self._function
                frame = frame.f_back
        sys.settrace(self._function)


def _is_debugger(function: Any) -> bool:
    bdb = sys.modules.get("bdb")
    return bdb is not None and isinstance(getattr(function, "__self__", None), bdb.Bdb)


def end_at_the_users_line(error: BaseException) -> None:
    """Drops the frames of a barrier or an atomic that raised, so that a post-mortem starts in the kernel."""
    last, entry = None, error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] != "oxjit":
            last = entry
        entry = entry.tb_next
    if last is not None:
        last.tb_next = None
