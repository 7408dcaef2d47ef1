"""Scans for `target="cuda"`, by any associative step."""

from oxjit._frontend.primitives import allocate, at, independent, put
from oxjit.lib._arguments import as_vector
from oxjit.lib._shapes import replaced

#: With this many runs to scan, or with runs this short, one thread for each is enough for a GPU.
_MANY_RUNS, _SHORT_RUN = 1 << 15, 64


def scan_blocks(source, target, axis, step, levels=2):
    """Cuts the runs into blocks, scans the blocks' totals in the same way, and starts each block from those.

    The blocks depend on the shape alone, so the order of the steps is the same on every device.
    """
    extent, dtype = source.shape[axis], target.dtype
    length = max(extent, 1)
    if levels and extent > _SHORT_RUN and source.size < _MANY_RUNS * extent:
        length = int(extent ** (1 / (levels + 1))) + 1
    blocks = -(-extent // length)

    def item(index, position):
        return dtype(at(source, replaced(index, axis, position)))

    if levels:
        totals = allocate(replaced(source.shape, axis, max(blocks - 1, 0)), dtype, False)
        for index in independent(totals.shape):
            first = index[axis] * length
            running = item(index, first)
            for position in range(first + 1, first + length):
                running = dtype(step(running, item(index, position)))
            put(totals, index, running)
        before = allocate(totals.shape, dtype, False)
        scan_blocks(totals, before, axis, step, levels - 1)
    for index in independent(replaced(source.shape, axis, blocks)):
        first = index[axis] * length
        running = item(index, first)
        if levels and first:
            running = dtype(step(at(before, replaced(index, axis, index[axis] - 1)), running))
        put(target, replaced(index, axis, first), running)
        for position in range(first + 1, min(first + length, extent)):
            running = dtype(step(running, item(index, position)))
            put(target, replaced(index, axis, position), running)


def fold_by_scan(a, dtype, step):
    """All the elements combined, for a step that the optimiser does not know as a reduction. There must be some."""
    running = allocate(a.size, dtype, False)
    scan_blocks(as_vector(a), running, 0, step)
    return at(running, a.size - 1)
