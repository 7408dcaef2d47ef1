"""Stable sorts along the last axis, for a GPU and for one of its threads.

Each block sorts a tile in shared memory, and then each pass merges pairs of runs. A merge is shared out by its path
(Green, McColl and Bader, 2012): one bisection finds where any stretch of the result starts in both runs.

What is sorted is `columns`: a tuple of arrays of one shape, of which the first has the keys.
"""

import numpy as np

from oxjit._frontend.primitives import allocate, at, constant, device, independent, put, select
from oxjit.lib._shapes import mapped, product, tuple_of
from oxjit.lib._warps import BLOCK, THREAD
from oxjit.lib.numpy.sorting._ordering import precedes

_THREADS = 256
#: Up to this length, a row is one thread's work.
_SHORT_ROW = 32


def _per_thread(*itemsizes: int) -> int:
    """As many as two tiles of them leave room for. An odd number puts a warp's threads in different banks."""
    return min(11, (32 << 10) // (2 * _THREADS * sum(itemsizes)) | 1)


def _item(columns, index):
    return mapped(lambda column: at(column, index), columns)


def _store(columns, index, item):
    tuple_of(len(columns), lambda k: put(columns[k], index, item[k]))


def _insert_each(columns, row, start, end, gap, comes_first):
    for position in range(start + gap, end):
        item, place = _item(columns, (*row, position)), position
        while place - gap >= start and comes_first(item, _item(columns, (*row, place - gap))):
            _store(columns, (*row, place), _item(columns, (*row, place - gap)))
            place -= gap
        _store(columns, (*row, place), item)


def _by_key(item, other):
    return precedes(item[0], other[0])


def sort_in_one_thread(columns, row, is_stable):
    """Shell's sort. A second column of positions settles ties; without one, only insertion keeps them in order."""

    def comes_first(item, other):
        return _by_key(item, other) | ((item[-1] < other[-1]) & (not _by_key(other, item)) if len(item) > 1 else False)

    length, gap = columns[0].shape[-1], 1
    while 9 * gap < length and not (is_stable and len(columns) == 1 and columns[0].dtype.kind in "fc"):
        gap = 3 * gap + 1
    while gap:
        _insert_each(columns, row, 0, length, gap, comes_first)
        gap //= 3


def _taken_from_left(keys, row, start, middle, end, count):
    """How many of the first `count` of the merge of two neighbouring runs come from the first."""
    low, high = max(count - (end - middle), 0), min(count, middle - start)
    while low < high:
        guess = (low + high) >> 1
        is_later = precedes(at(keys, (*row, middle + count - 1 - guess)), at(keys, (*row, start + guess)))
        low, high = select(is_later, low, guess + 1), select(is_later, guess, high)
    return low


def _merge_share(tiles, side, start, middle, end, share):
    """Writes this thread's stretch of the merge of two runs on one side of the tiles to their other side."""
    first = THREAD * share
    if first >= end:
        return
    left = start + _taken_from_left(tiles[0], (side,), start, middle, end, first - start)
    right = middle + first - left
    for position in range(first, min(first + share, end)):
        keys = at(tiles[0], (side, min(left, end - 1))), at(tiles[0], (side, min(right, end - 1)))
        takes_right = (right < end) & ((left >= middle) | precedes(keys[1], keys[0]))
        _store(tiles, (1 - side, position), _item(tiles, (side, select(takes_right, right, left))))
        left, right = left + int(not takes_right), right + int(takes_right)


def _shared_tiles(columns, span):
    keys = device("shared", (2, span), columns[0].dtype)
    return (keys, device("shared", (2, span), columns[1].dtype)) if len(columns) > 1 else (keys,)


def _load_tile(tiles, count, share, item):
    """The loads come first, so that all are in flight together."""
    items = tuple_of(share, lambda k: item(min(THREAD + k * _THREADS, count - 1)))
    tuple_of(share, lambda k: _store(tiles, (0, THREAD + k * _THREADS), items[k]))
    device("barrier")


def _store_tile(columns, row, first, count, tiles, side):
    device("barrier")
    for position in range(THREAD, count, _THREADS):
        _store(columns, (row, first + position), _item(tiles, (side, position)))


def _sort_tiles(source, target, share):
    (rows, length), span = source[0].shape, share * _THREADS
    across = -(-length // span)

    def kernel():
        tiles, row, first = _shared_tiles(source, span), BLOCK // across, BLOCK % across * span
        count, side, threads = min(span, length - first), 0, 1
        _load_tile(tiles, count, share, lambda position: _item(source, (row, first + position)))
        _insert_each(tiles, (0,), THREAD * share, min(THREAD * share + share, count), 1, _by_key)
        while threads * share < count:
            device("barrier")
            start, width = (THREAD & -2 * threads) * share, threads * share
            _merge_share(tiles, side, start, min(start + width, count), min(start + 2 * width, count), share)
            side, threads = 1 - side, 2 * threads
        _store_tile(target, row, first, count, tiles, side)

    device("launch", rows * across, _THREADS, kernel)


def _merge_runs(source, target, share, run_tiles, splits):
    length, span = source[0].shape[1], share * _THREADS

    def pair_of(tile):
        start, width = (tile & -2 * run_tiles) * span, run_tiles * span
        return start, min(start + width, length), min(start + 2 * width, length)

    for row, tile in independent(splits.shape):
        pair = pair_of(tile)
        put(splits, (row, tile), _taken_from_left(source[0], (row,), *pair, tile * span - pair[0]))

    def kernel():
        tiles, row, tile = _shared_tiles(source, span), BLOCK // splits.shape[1], BLOCK % splits.shape[1]
        (start, middle, end), first = pair_of(tile), tile * span
        count, left = min(span, length - first), start + at(splits, (row, tile))
        from_left = (start + at(splits, (row, tile + 1)) if first + span < end else middle) - left
        shift = middle + first - left - from_left
        _load_tile(tiles, count, share, lambda k: _item(source, (row, k + select(k < from_left, left, shift))))
        _merge_share(tiles, 0, 0, from_left, count, share)
        _store_tile(target, row, first, count, tiles, 1)

    device("launch", splits.size, _THREADS, kernel)


def sort_on_a_gpu(columns):
    """In place, for arrays in C order."""
    shape = product(columns[0].shape[:-1]), columns[0].shape[-1]
    ours = mapped(lambda column: column.reshape(shape), columns)
    if columns[0].ndim > 1 and shape[1] <= _SHORT_ROW:
        for row in independent(shape[0]):
            _insert_each(ours, row, 0, shape[1], 1, _by_key)
        return
    share = constant(_per_thread, *mapped(lambda column: column.itemsize, columns))
    tiles, passes = -(-shape[1] // (share * _THREADS)), 0
    while 1 << passes < tiles:
        passes += 1
    spare = mapped(lambda column: allocate((shape[0] * (passes > 0), shape[1]), column.dtype, False), columns)
    splits = allocate((shape[0], tiles), np.int64, False)
    # The last pass must end in our own arrays.
    source, target = (spare, ours) if passes % 2 else (ours, spare)
    _sort_tiles(ours, source, share)
    for level in range(passes):
        _merge_runs(source, target, share, 1 << level, splits)
        source, target = target, source
