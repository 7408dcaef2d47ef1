"""Runs the threads of one block, one at a time and in a fixed order.

They run in turn on the calling thread until one has to wait for others. That one keeps its stack, and so its Python
thread, and a new Python thread goes on with the next. Whichever runs holds the turn, and passes it when it stops.
"""

from __future__ import annotations

import contextvars
import functools
import itertools
import sys
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from oxjit.cuda._compile.interpreted.tracing import SharedTrace

Triple = tuple[int, int, int]
WARP = 32


class Meeting(NamedTuple):
    """What a thread waits at. Threads meet if their `key`s and `mask`s are equal."""

    #: "block": all its live threads. "warp": the live lanes of `mask`. "present": whichever lanes are there.
    scope: str
    key: Hashable
    mask: int = 0
    value: Any = None


def _closed_gate() -> threading.Lock:
    gate = threading.Lock()
    gate.acquire()
    return gate


class Thread:
    def __init__(self, block: Block, number: int, index: Triple) -> None:
        self.block, self.number, self.index, self.lane = block, number, index, number % WARP
        self.meeting: Meeting | None = None
        #: By number, the value of each thread that it last met.
        self.met: dict[int, Any] = {}
        #: How often it has slept, or read a place atomically and left it as it was.
        self.idle_steps = 0
        self.turn = _closed_gate()

    def __str__(self) -> str:
        return f"thread {self.index} of block {self.block.index}"


class _Running(threading.local):
    thread: Thread | None = None


running = _Running()


class _Abandoned(BaseException):
    """Unwinds a waiting thread once another has failed."""


def positions(extents: Triple) -> Iterator[Triple]:
    """With x the fastest."""
    return ((x, y, z) for z in range(extents[2]) for y in range(extents[1]) for x in range(extents[0]))


class Block:
    def __init__(self, body: Callable[[], None], index: Triple, size: Triple, grid: Triple, dynamic_bytes: int) -> None:
        self.index, self.size, self.grid, self.dynamic_bytes = index, size, grid, dynamic_bytes
        #: The bytes of each shared array, by the place that asks for it.
        self.shared: dict[Hashable, Any] = {}
        #: By `call_path`, the shape that the first thread asked for.
        self.shared_shapes: dict[Hashable, tuple[int, ...]] = {}
        self._body = body
        self._unstarted = deque(enumerate(positions(size)))
        #: Those that have started and not ended, in order.
        self._live: dict[int, Thread] = {}
        self._ready: deque[Thread] = deque()
        self._workers: list[threading.Thread] = []
        self._ended = _closed_gate()
        self._trace = SharedTrace()
        self._failure: BaseException | None = None
        #: The thread that is to raise the failure, so that the traceback has its barrier.
        self._stuck: Thread | None = None
        self._has_given_up = False

    def run(self) -> None:
        """Raises the first exception of any thread."""
        self._run_unstarted()
        if self._live and not self._has_given_up:
            self._wait(self._ended)
        for worker in () if self._has_given_up else self._workers:
            worker.join()
        if self._failure is not None:
            raise self._failure

    def meet(self, thread: Thread, meeting: Meeting) -> dict[int, Any]:
        """Waits for the others, and gives each one's value by its number."""
        if self._failure is None:
            thread.meeting = meeting
            self._wait(thread.turn)
        if self._failure is not None:
            raise self._failure if thread is self._stuck else _Abandoned
        return thread.met

    def _run_unstarted(self) -> None:
        outer = running.thread
        while self._unstarted and self._failure is None:
            thread = running.thread = Thread(self, *self._unstarted.popleft())
            self._live[thread.number] = thread
            try:
                self._body()
            except _Abandoned:
                pass
            except BaseException as error:
                if self._failure is None:
                    error.add_note(f"raised by {thread}")
                    self._failure = error
            finally:
                running.thread = outer
                del self._live[thread.number]

    def _work(self) -> None:
        self._trace.take()
        self._run_unstarted()
        self._trace.give()
        self._pass_turn()

    def _wait(self, turn: threading.Lock) -> None:
        self._trace.give()
        try:
            self._pass_turn()
            turn.acquire()
        except BaseException as interruption:
            # Another thread has the turn, and passes it on at its next stop. A second interruption leaves it running.
            self._failure = self._failure or interruption
            self._has_given_up = True
            turn.acquire()
            self._has_given_up = False
        finally:
            self._trace.take()

    def _pass_turn(self) -> None:
        if self._unstarted and self._failure is None:
            worker = threading.Thread(target=contextvars.copy_context().run, args=(self._work,), daemon=True)
            self._workers.append(worker)
            try:
                return worker.start()
            except RuntimeError as error:
                error.add_note("each thread of a block that waits at a barrier needs a thread of the system")
                self._workers.pop()
                self._failure = error
        if not self._ready and self._failure is None:
            self._release()
        if not self._live:
            self._ended.release()
        elif self._failure is None:
            self._ready.popleft().turn.release()
        else:
            next(iter(self._live.values())).turn.release()

    def _release(self) -> None:
        """Completes every meeting at which all have arrived. Each live thread is waiting."""
        groups: dict[Hashable, list[Thread]] = {}
        for thread in self._live.values():
            assert thread.meeting
            scope, key, mask, _ = thread.meeting
            groups.setdefault((scope, key, mask, scope == "block" or thread.number // WARP), []).append(thread)
        complete = [group for group in groups.values() if self._absent(group) is None]
        for group in complete:
            met = {thread.number: thread.meeting.value for thread in group if thread.meeting}
            for thread in group:
                thread.met = met
        self._ready.extend(sorted(itertools.chain(*complete), key=lambda thread: thread.number))
        if groups and not complete:
            first = next(iter(groups.values()))
            self._stuck = first[0]
            self._failure = RuntimeError(
                f"only some of the threads that must meet here arrive: {self._absent(first)} waits at another barrier"
            )
            self._failure.add_note(f"raised by {self._stuck}")

    def _absent(self, group: list[Thread]) -> Thread | None:
        """A live thread for which these must wait."""
        leader, present = group[0], set(group)
        assert leader.meeting
        if leader.meeting.scope == "block":
            expected = list(self._live)
        else:
            expected = [leader.number - leader.lane + lane for lane in range(WARP) if leader.meeting.mask >> lane & 1]
        return next((self._live[each] for each in expected if self._live.get(each, leader) not in present), None)


def call_path() -> tuple[Hashable, ...]:
    """Where the running thread is in the user's code, and then the calls that led there."""
    path, frame = [], sys._getframe(1)
    while frame.f_back is not None and frame.f_code is not Block._run_unstarted.__code__:
        if frame.f_globals.get("__package__") not in (__package__, "oxjit.cuda._device"):
            path.append((id(frame.f_code), _place(frame.f_code, frame.f_lasti)))
        frame = frame.f_back
    return tuple(path)


@functools.lru_cache(maxsize=4096)
def _place(code: CodeType, offset: int) -> Hashable:
    """One call in the source can be several in the bytecode, as a `while` loop's condition is."""
    position = next(itertools.islice(code.co_positions(), offset // 2, None))
    return offset if None in position else position
