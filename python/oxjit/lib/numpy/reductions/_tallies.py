"""Adding up by bin."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, at, device, independent, indices, put
from oxjit.lib._shapes import cell, mapped, position_of, tuple_of, unravelled
from oxjit.lib._warps import BLOCK, THREAD

_THREADS, _LOADS_IN_FLIGHT, _MOST_BLOCKS = 512, 4, 1024
#: For a block's own bins. Four such blocks fit on a multiprocessor.
_SHARED_BYTES = 32 << 10


def _entry(sources, weights, index):
    return mapped(lambda source: at(source, index), sources), 1 if weights is None else at(weights, index)


@operation("tally")
def tally(totals, sources, weights, place_of):
    """Adds each weight, or else 1, at the place for the sources' elements there. A place with a -1 is left out."""
    for index in indices(sources[0].shape):
        values, amount = _entry(sources, weights, index)
        place = place_of(*values)
        if min(place) >= 0:
            put(totals, place, at(totals, place) + amount)


@tally.form(Placement.BESIDE_CPU)
def _tally_atomically(totals, sources, weights, place_of):
    if totals.itemsize < 4:
        wide = allocate(totals.shape, np.int64, True)
        _tally_atomically(wide, sources, weights, place_of)
        totals[...] = wide
        return
    for index in independent(sources[0].shape):
        values, amount = _entry(sources, weights, index)
        place = place_of(*values)
        if min(place) < 0:
            continue
        if totals.dtype.kind == "c":
            device("atomic", "add", cell(totals.real, place), amount.real)
            device("atomic", "add", cell(totals.imag, place), amount.imag)
        else:
            device("atomic", "add", cell(totals, place), amount)


@tally.form(Placement.BESIDE_GPU)
def _tally_by_blocks(totals, sources, weights, place_of):
    """Each block has its own bins in shared memory, if they fit. A block never counts as many as 2**32."""
    dtype, shape, size = np.dtype(np.uint32) if weights is None else totals.dtype, sources[0].shape, sources[0].size
    if totals.itemsize < 4 or totals.dtype.kind == "c" or totals.size * dtype.itemsize > _SHARED_BYTES:
        return _tally_atomically(totals, sources, weights, place_of)
    span = _THREADS * _LOADS_IN_FLIGHT
    blocks = min(-(-size // max(span, 4 * totals.size)), _MOST_BLOCKS)

    def kernel():
        bins = device("shared", (_SHARED_BYTES // dtype.itemsize,), dtype)
        for position in range(THREAD, totals.size, _THREADS):
            put(bins, position, 0)
        device("barrier")
        for first in range(BLOCK * span + THREAD, size, blocks * span):
            positions = tuple_of(_LOADS_IN_FLIGHT, lambda k, first=first: first + k * _THREADS)
            entries = mapped(lambda each: _entry(sources, weights, unravelled(min(each, size - 1), shape)), positions)
            for k in literal_unroll(range(_LOADS_IN_FLIGHT)):
                place = place_of(*entries[k][0])
                if (positions[k] < size) & (min(place) >= 0):
                    device("atomic", "add", cell(bins, (position_of(place, totals.shape),)), entries[k][1])
        device("barrier")
        for position in range(THREAD, totals.size, _THREADS):
            if at(bins, position) != 0:
                device("atomic", "add", cell(totals, unravelled(position, totals.shape)), at(bins, position))

    device("launch", blocks, _THREADS, kernel)
