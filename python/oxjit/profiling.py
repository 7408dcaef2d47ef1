"""A sampling profiler of compiled code, by line."""

from __future__ import annotations

import bisect
import collections
import gc
import time
from typing import NamedTuple

from oxjit import _native
from oxjit._diagnostics.explain import Listing, Remark
from oxjit._diagnostics.messages import Place

__all__ = ["Line", "profile"]

_MICROSECONDS_BETWEEN_SAMPLES = 1000


class Line(NamedTuple):
    file: str
    number: int
    function: str
    #: Of processor time, on all threads, with the library routines that it calls.
    seconds: float


class profile:  # noqa: N801
    """Samples a `with` block. Print it afterwards, or show it in a notebook."""

    def __init__(self) -> None:
        #: The lines of compiled code that were sampled, the slowest first.
        self.lines: list[Line] = []
        #: The processor time of the whole block.
        self.seconds = 0.0
        self._listing = Listing("This profile has not ended.", "", [])

    def __enter__(self) -> profile:
        _native.start_sampling(_MICROSECONDS_BETWEEN_SAMPLES)
        self._start = time.process_time()
        return self

    def __exit__(self, *exception: object) -> None:
        self.seconds = time.process_time() - self._start
        samples = _native.stop_sampling()
        counts, remarks = _attributed(samples)
        self.lines = [
            Line(file, number, function, self.seconds * count / len(samples))
            for (file, function, number, _), count in counts.most_common()
        ]
        times = [
            ("time", f"{count / len(samples):.1%}, {line.seconds:.3g} s", [place])
            for line, (place, count) in zip(self.lines, counts.most_common(), strict=True)
        ]
        share = counts.total() / max(len(samples), 1)
        summary = f"{share:.0%} of {len(samples)} samples are in compiled lines"
        self._listing = Listing(f"{self.seconds:.3g} s of processor time", summary, [*times, *remarks])

    def __repr__(self) -> str:
        return repr(self._listing)

    def _repr_html_(self) -> str:
        return self._listing._repr_html_()


def _attributed(samples: list[tuple[int, int]]) -> tuple[collections.Counter[Place], list[Remark]]:
    """How many samples each line has, and what was remarked of the code that they are in."""
    addresses = sorted({address for sample in samples for address in sample})

    def within(start: int, end: int) -> list[int]:
        return addresses[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, end)]

    places: dict[int, Place] = {}
    remarks: list[Remark] = []
    for compiled in [each for each in gc.get_objects() if type(each) is _native.Compiled]:
        # Versions may share their machine code.
        sampled = [address for part in compiled.code_ranges() for address in within(*part) if address not in places]
        if not sampled or not (lines := {end: trace[0] for _, end, trace in compiled.source_lines() if trace}):
            continue
        remarks += [remark for remark in compiled.remarks(only_warnings=False) if remark[2]]
        ends = sorted(lines)
        for address in sampled:
            # An instruction with no line, such as one that saves a register, counts towards the next.
            places[address] = lines[ends[min(bisect.bisect(ends, address), len(ends) - 1)]]
    found = (places.get(own) or places.get(caller) for own, caller in samples)
    return collections.Counter(filter(None, found)), remarks
