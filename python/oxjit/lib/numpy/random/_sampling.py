"""Uniform integers, shuffles and choices, for `np.random` and for a `Generator`. See `_variates` for a `source`."""

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import allocate, apply, at, constant, indices, put, refuse, restride, tabulate
from oxjit.lib._arguments import as_dtype, as_operand, is_writable, kind_of
from oxjit.lib._axes import with_axes
from oxjit.lib._shapes import checked_shape, product, replaced
from oxjit.lib.numpy.random._variates import call, draw, fill_with_draws, flat, is_single, sampled


def up_to(source, most):
    """A uint64 from 0 to `most`."""
    if source is None:
        return call(None, "interval", np.uint64, np.uint64(most), apply("leading_zeros", np.uint64(most)))
    return call(source, "integer", np.uint64, np.uint64(most))


def _limits(dtype: np.dtype) -> tuple[np.int64, np.uint64, int]:
    """The least and greatest values, and the number of bits."""
    if dtype.kind == "b":
        return np.int64(0), np.uint64(1), 1
    return np.int64(np.iinfo(dtype).min), np.uint64(np.iinfo(dtype).max), 8 * dtype.itemsize


def _whole(x):
    return x if x.dtype == np.uint64 else np.int64(x)


@operation("random_integers")
def _fill_with_integers(source, out, span, bits):
    call(source, "integers", None, *span, bits, out)


@_fill_with_integers.form(Placement.KERNEL | Placement.OFFLOADED)
def _fill_one_by_one(source, out, span, bits):
    fill_with_draws(out, lambda index: span[0] + up_to(source, span[1]))


def integers(source, low, high, size, dtype, endpoint):
    if high is None:
        return integers(source, 0, low, size, dtype, endpoint)
    result = as_dtype(dtype, np.int64)
    if result.kind not in "biu":
        refuse(f"random integers cannot be {result}", "use an integer dtype, and then `.astype`")
    least, greatest, bits = constant(_limits, result)

    def prepare(bounds):
        """The first value and the distance to the last, which wrap as uint64."""
        start, stop = _whole(bounds[0]), _whole(bounds[1])
        if start > stop or (start == stop and not endpoint):
            raise ValueError(f"there are no integers from low={start} to high={stop}")
        last = np.uint64(stop) - np.uint64(not endpoint)
        if start < least or (stop > 0 and last > greatest):
            raise ValueError(f"low={start} or high={stop} is out of bounds for {result}")
        return np.uint64(start), last - np.uint64(start)

    def fill(out, span):
        _fill_with_integers(source, out, span, bits)
        return out

    def one(span):
        if bits < 32:
            return at(fill(allocate(1, result, False), span), 0)
        value = result(span[0] + up_to(source, span[1]))
        return int(value) if dtype is None else value

    bounds = (as_operand(low), as_operand(high))
    has_arrays = not (is_single(bounds[0]) and is_single(bounds[1]))
    if has_arrays and bits < 32:
        refuse(f"random {result} values cannot have arrays as bounds", "draw them as int64, and then use `.astype`")
    if size is None or has_arrays:
        return sampled(size, result, bounds, prepare, one)
    out = allocate(checked_shape(size), result, False)
    if out.size:
        fill(flat(out), sampled(None, result, bounds, prepare, lambda span: span))
    return out


def shuffle_by(x, pick, last_fixed=0):
    """Fisher and Yates, from the end. `pick(most)` gives a position from 0 to `most`."""
    is_array = kind_of(x) == "array"
    if (x.ndim == 0 or not is_writable(x)) if is_array else kind_of(x) != "list":
        refuse("only a list, or a writable array with a dimension, can be shuffled", "shuffle a copy", x)
    for position in range(len(x) - 1, last_fixed, -1):
        other = int(pick(position))
        if is_array:
            for index in indices(x.shape[1:]):
                held = at(x, (position, *index))
                put(x, (position, *index), at(x, (other, *index)))
                put(x, (other, *index), held)
        else:
            x[position], x[other] = x[other], x[position]


@operation("shuffle")
def shuffle(source, x, axis):
    def pick(most):
        return up_to(None, most) if source is None else call(source, "position", np.uint64, np.uint64(most))

    if kind_of(x) == "array" and x.ndim:
        with_axes(axis, x.ndim, lambda axes: shuffle_by(np.swapaxes(x, 0, axes[0]), pick) if x.size else None)
    else:
        with_axes(axis, 1, lambda axes: shuffle_by(x, pick))


@shuffle.form(Placement.OFFLOADED)
def _shuffle_by_sorting(source, x, axis):
    if kind_of(x) != "array" or x.ndim == 0 or not is_writable(x):
        return shuffle_by(x, lambda most: up_to(source, most))
    keys = allocate(x.shape[axis], np.uint64, False)
    fill_with_draws(keys, lambda index: up_to(source, ~np.uint64(0)))
    x[...] = np.take(x, np.argsort(keys), axis)


def permutation(source, x, axis):
    if kind_of(x) == "scalar" and x.dtype.kind not in "iu":
        refuse("a permutation needs an integer or a sequence", "convert it with `int(...)`", x)
    result = np.arange(x) if kind_of(x) == "scalar" else np.array(x)
    shuffle(source, result, axis)
    return result


def _chances(p, count):
    chances = np.asarray(p)
    if chances.ndim != 1:
        refuse("`p` must have one dimension", "flatten it with `.ravel()`", p)
    if len(chances) != count:
        raise ValueError(f"there are {count} items to choose from, but {len(chances)} probabilities")
    total, is_negative = chances.sum(dtype=np.float64), np.any(chances < 0)
    # The square root of the precision, as in NumPy.
    if is_negative or not abs(total - 1.0) <= (2.0**-11.5 if chances.dtype == np.float32 else 2.0**-26):
        raise ValueError(f"probabilities must not be negative, and must sum to 1; their sum is {total}")
    return chances


def _cumulative(chances):
    sums = np.cumsum(chances, dtype=np.float64)
    return sums / sums[-1] if len(sums) else sums


def _weighted(source, sums):
    return np.searchsorted(sums, draw(source, "standard_uniform"), "right")


def _weighted_distinct(source, chances, wanted):
    """Draws as many as are missing, keeps the new ones, and repeats without them."""
    left, chosen, found = np.array(chances, np.float64), allocate(wanted, np.int64, False), 0
    if (left > 0).sum() < wanted:
        raise ValueError(f"fewer than {wanted} probabilities are above zero")
    while found < wanted:
        sums = _cumulative(left)
        for _ in range(wanted - found):
            position = _weighted(source, sums)
            if left[position] > 0:
                left[position], chosen[found] = 0.0, position
                found += 1
    return chosen


def _distinct(source, count, wanted, shuffles):
    """A Generator shuffles the tail of a large population for a large sample, and otherwise uses Floyd's algorithm."""
    if source is None:
        return permutation(None, count, 0)[:wanted].copy()
    if count > 10_000 and wanted > count // (50 if shuffles else 20):
        population = np.arange(count)
        shuffle_by(population, lambda most: up_to(source, most), max(count - wanted, 1) - 1)
        return population[count - wanted :].copy()
    chosen = allocate(wanted, np.int64, False)
    # An open hash table, with one more than each position that has been chosen.
    table = allocate(2 * wanted + 1, np.int64, True)

    def is_new(position):
        slot = position % len(table)
        while table[slot] != 0 and table[slot] != position + 1:
            slot = (slot + 1) % len(table)
        was_free, table[slot] = table[slot] == 0, position + 1
        return was_free

    for found in range(wanted):
        position = int(up_to(source, count - wanted + found))
        while not is_new(position):
            position = count - wanted + found
        put(chosen, found, position)
    if shuffles:
        shuffle_by(chosen, lambda most: up_to(source, most))
    return chosen


def _chosen_positions(source, count, size, replace, p, shuffles):
    shape = () if size is None else checked_shape(size)
    wanted = product(shape)
    if count <= 0 and wanted:
        raise ValueError(f"cannot choose from {count} items")
    chances = None if p is None else _chances(p, count)
    if replace:
        if p is None:
            return integers(source, 0, count, size, None, False)
        sums = _cumulative(chances)
        return sampled(size, np.int64, (), lambda values: values, lambda _: int(_weighted(source, sums)))
    if wanted > max(count, 0):
        raise ValueError(f"cannot choose {wanted} of {count} items when replace=False")
    chosen = _distinct(source, count, wanted, shuffles) if p is None else _weighted_distinct(source, chances, wanted)
    return int(at(chosen, 0)) if size is None else restride(chosen, np.int64, 0, shape, "C")


def choice(source, a, size, replace, p, axis, shuffles):
    if kind_of(a) == "scalar":
        if a.dtype.kind not in "iu":
            refuse("a choice needs an integer or a sequence", "convert it with `int(...)`", a)
        return _chosen_positions(source, int(a), size, replace, p, shuffles)
    items = np.asarray(a)
    if items.ndim == 0:
        return choice(source, items[()], size, replace, p, axis, shuffles)
    if source is None and items.ndim > 1:
        refuse("`np.random.choice` takes a vector", "choose positions with `np.random.choice(len(a))`", a)

    def along(axes):
        (axis,) = axes
        chosen = _chosen_positions(source, items.shape[axis], size, replace, p, shuffles)
        if size is None and items.ndim == 1:
            return at(items, chosen)
        if size is None:
            return items[replaced((slice(None),) * items.ndim, axis, chosen)].copy()
        end = axis + chosen.ndim
        shape = (*items.shape[:axis], *chosen.shape, *items.shape[axis + 1 :])
        return tabulate(shape, lambda index: at(items, (*index[:axis], at(chosen, index[axis:end]), *index[end:])))

    return with_axes(axis, items.ndim, along)
