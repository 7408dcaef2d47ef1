"""A scan on a GPU that reads and writes each element once, side by side with its neighbours.

Each block scans a tile in shared memory, and learns what comes before it from the totals that other blocks publish:
those of up to 31 tiles, of up to 31 groups of 32 tiles, and so on. So no block waits on a long chain of others, and
the order of the steps depends on the length alone.
"""

import numpy as np

from oxjit._frontend.primitives import allocate, at, device, put, select
from oxjit.lib._shapes import cell, tuple_of
from oxjit.lib._warps import LANE, THREAD, WARP_SIZE, from_words, scanned, shuffled, words_of

_THREADS = 256
_WARPS = _THREADS // WARP_SIZE
#: A published word has this bit beside 32 of the value's, so that one store says both what and when.
_READY = np.uint64(1 << 32)


def _per_thread(dtype):
    """An odd number, which puts the threads of a warp in different banks of shared memory."""
    return 15 if dtype.itemsize <= 4 else 9 if dtype.itemsize == 8 else 5


def _publish(board, place, value):
    words = words_of(value)
    if LANE == 0:
        tuple_of(len(words), lambda k: device("atomic", "exch", cell(board, (*place, k)), _READY | np.uint64(words[k])))


def _awaited(board, place, dtype):
    def published():
        return tuple_of(len(words_of(dtype(0))), lambda k: device("atomic", "load", cell(board, (*place, k))))

    words = published()
    while min(words) < _READY:
        words = published()
    return from_words(tuple_of(len(words), lambda k: np.uint32(words[k])), dtype)


def _look_back(board, run, tile, total, step):
    """For a whole warp: the total of the run's earlier tiles, if any. A group's last tile publishes the group's."""
    _publish(board, (0, run, tile), total)
    before, has_any, ends_group, group, level = total, False, True, tile, 0
    while group:
        place = group % WARP_SIZE
        ends_group &= place == WARP_SIZE - 1
        if place:
            sibling = _awaited(board, (level, run, group - place + min(LANE, place - 1)), total.dtype)
            earlier = shuffled(scanned(sibling, step), place - 1)
            before, has_any = select(has_any, step(earlier, before), earlier), True
        group, level = group // WARP_SIZE, level + 1
        if ends_group:
            _publish(board, (level, run, group), step(before, total))
    return before


def _running(items, step):
    earlier = _running(items[:-1], step) if len(items) > 1 else ()
    return (*earlier, step(earlier[-1], items[-1]) if earlier else items[0])


def scan_in_one_pass(runs, length, dtype, item, combine, deliver):
    """Calls `deliver(run, position, total, own)` with each `item(run, position)` and the running total up to it."""
    share = _per_thread(dtype)
    span = share * _THREADS
    tiles, levels = -(-length // span), 1
    while tiles >> 5 * (levels - 1):
        levels += 1
    board = allocate((levels, runs, tiles, len(words_of(dtype(0)))), np.uint64, True)
    # Tiles are handed out in the order in which blocks start, so none waits for one that cannot.
    tickets = allocate(1, np.int64, True)

    def step(x, y):
        return dtype(combine(x, y))

    def kernel():
        ticket = device("shared", (1,), tickets.dtype)
        staged = device("shared", (span,), dtype)
        totals = device("shared", (_WARPS + 1,), dtype)
        if THREAD == 0:
            put(ticket, 0, device("atomic", "add", cell(tickets, (0,)), 1))
        device("barrier")
        run, tile, warp = at(ticket, 0) // tiles, at(ticket, 0) % tiles, THREAD // WARP_SIZE
        first = tile * span + THREAD
        items = tuple_of(share, lambda k: dtype(item(run, min(first + k * _THREADS, length - 1))))
        tuple_of(share, lambda k: put(staged, THREAD + k * _THREADS, items[k]))
        device("barrier")
        own = _running(tuple_of(share, lambda k: at(staged, THREAD * share + k)), step)
        in_warp = scanned(own[-1], step)
        before = shuffled(in_warp, max(LANE - 1, 0))
        if LANE == WARP_SIZE - 1:
            put(totals, warp + 1, in_warp)
        device("barrier")
        if warp == 0:
            in_tile = scanned(at(totals, min(LANE + 1, _WARPS)), step)
            earlier = _look_back(board, run, tile, shuffled(in_tile, _WARPS - 1), step)
            if LANE < _WARPS:
                put(totals, LANE + 1, step(earlier, in_tile) if tile else in_tile)
            if LANE == 0:
                put(totals, 0, earlier)
        device("barrier")
        if tile or warp:
            before = step(at(totals, warp), before) if LANE else at(totals, warp)
        is_first = (tile == 0) & (THREAD == 0)
        tuple_of(share, lambda k: put(staged, THREAD * share + k, select(is_first, own[k], step(before, own[k]))))
        device("barrier")

        def finish(k):
            if first + k * _THREADS < length:
                deliver(run, first + k * _THREADS, at(staged, THREAD + k * _THREADS), items[k])

        tuple_of(share, finish)

    device("launch", runs * tiles, _THREADS, kernel)
