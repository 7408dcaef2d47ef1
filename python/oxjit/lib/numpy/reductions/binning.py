"""Counting values by bin, and looking them up in a table."""

import math
import operator

import numpy as np

from oxjit._frontend.primitives import allocate, at, independent, map_elements, refuse, select, tabulate
from oxjit.lib._arguments import as_dtype, as_operand, kind_of, promoted
from oxjit.lib._index_loops import map_lookups
from oxjit.lib._register import implements
from oxjit.lib.numpy.reductions._tallies import tally


def _count_while(count, holds):
    """How many positions from 0 satisfy a condition that never holds again once it has failed."""
    low = 0
    while count > 1:
        half = count >> 1
        low, count = low + (half & -int(holds(low + half - 1))), count - half
    return low + int(count > 0 and holds(low))


def _vector(values, name):
    vector = np.asarray(values)
    if vector.ndim != 1:
        refuse(f"`{name}` must have one dimension", "flatten it with `.ravel()`", values)
    return vector


def _real(values, name):
    if values.dtype.kind == "c":
        refuse(f"`{name}` cannot be complex", "take `.real` or `abs(...)` first", values)
    return values


@implements(np.bincount)
def bincount(x, weights=None, minlength=0):
    x = _vector(x, "x")
    if x.dtype.kind not in "biu":
        refuse("`np.bincount` counts integers", "convert with `.astype(int)`", x)
    if minlength < 0:
        raise ValueError("'minlength' must not be negative")
    x = x.astype(np.int64)
    lowest, highest = x.min(initial=0), x.max(initial=-1)
    if lowest < 0:
        raise ValueError(f"`np.bincount` cannot count the negative value {lowest}")
    if weights is not None:
        weights = _real(_vector(weights, "weights"), "weights")
        if len(weights) != len(x):
            raise ValueError(f"there are {len(weights)} weights for {len(x)} values")
    if highest + 1 < 0:
        raise ValueError("array is too big")
    counts = allocate(max(highest + 1, operator.index(minlength)), np.int64 if weights is None else np.float64, True)
    tally(counts, (x,), weights, lambda value: (value,))
    return counts


@implements(np.digitize)
def digitize(x, bins, right=False):
    x, bins = _real(as_operand(x), "x"), _real(_vector(bins, "bins"), "bins")
    rises = falls = False
    first_change = len(bins)
    for (position,) in independent(max(len(bins) - 1, 0)):
        earlier, later = at(bins, position), at(bins, position + 1)
        rises, falls = rises | (earlier < later), falls | (later < earlier)
        first_change = min(first_change, select(earlier != later, position, len(bins)))
    # As in NumPy, the first two edges that differ give the direction, and NaN among them makes it downward.
    descends = first_change < len(bins) and not bins[first_change] < bins[first_change + 1]
    if rises if descends else falls:
        raise ValueError("bins must be monotonically increasing or decreasing")
    ordered = bins[:: -1 if descends else 1]
    places = np.searchsorted(ordered, x, "left") if right else np.searchsorted(ordered, x, "right")
    return map_elements(lambda place: select(descends, len(bins) - place, place), places)


def _outer_edges(a, limits):
    if limits is not None:
        low, high = limits[0], limits[1]
        if low > high:
            raise ValueError("max must be larger than min in range parameter.")
    elif a.size == 0:
        low, high = a.dtype(0), a.dtype(1)
    else:
        low, high = a.min(), a.max()
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"the range of [{low}, {high}] is not finite")
    dtype = promoted(low, high, 1.0)
    widening = select(low == high, 0.5, 0.0)
    return dtype(low - widening), dtype(high + widening)


def _even_edges(a, count, limits):
    count = operator.index(count)
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    low, high = _outer_edges(a, limits)
    dtype = promoted(a, 1.0) if limits is None else promoted(a, limits[0], limits[1], 1.0)
    own = low.dtype
    step = own(own(high - low) / count)

    def edge(position):
        return dtype(select(position == count, high, own(own(position * step) + low)))

    edges = tabulate(count + 1, lambda index: edge(index[0]))
    # Rounding can make two edges equal only if the step is near the precision. On a GPU, looking costs a wait.
    coarsest = np.finfo(own if own.itemsize < dtype.itemsize else dtype)
    is_ample = coarsest.tiny < step < coarsest.max and step > 16 * coarsest.eps * max(abs(low), abs(high))
    if not (is_ample and max(abs(low), abs(high)) < coarsest.max) and np.any(edges[:-1] >= edges[1:]):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges, edge(0), edge(count)


def _edges(a, bins, range):
    """The edges, the first and the last."""
    a = _real(np.asarray(a), "a")
    if kind_of(bins) == "scalar":
        return _even_edges(a, bins, range)
    if kind_of(bins) == "other":
        refuse("`bins` must be a count or a vector of edges", "work out the number of bins, and pass that", bins)
    edges = _vector(bins, "bins")
    if np.any(edges[:-1] > edges[1:]):
        raise ValueError("`bins` must increase monotonically, when an array")
    return (edges, edges[0], edges[-1]) if len(edges) > 1 else (edges, edges.dtype(1), edges.dtype(0))


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a, bins=10, range=None, weights=None):
    return _edges(a, bins, range)[0]


def _binned(a, bins, range):
    """The edges, and a function from a value to its bin or to -1. The last bin includes its upper edge."""
    edges, low, high = _edges(a, bins, range)
    count, is_even = len(edges) - 1, kind_of(bins) == "scalar"
    scale = count / (float(high) - float(low))

    def find(value):
        if not low <= value <= high:
            return -1
        if not is_even:
            return _count_while(count, lambda position: at(edges, position) <= value) - 1
        # The edges were rounded, so they have the last word.
        found = int(min(float(count - 1), (float(value) - float(low)) * scale))
        while value < at(edges, found):
            found -= 1
        while found + 1 < count and value >= at(edges, found + 1):
            found += 1
        return found

    return edges, find


def _weights_like(weights, shape):
    if weights is None:
        return None
    weights = np.asarray(weights)
    if weights.ndim != len(shape) or weights.shape != shape:
        raise ValueError(f"the weights have shape {weights.shape}, but the values have shape {shape}")
    return weights


@implements(np.histogram)
def histogram(a, bins=10, range=None, density=None, weights=None):
    a = np.asarray(a)
    weights, (edges, find) = _weights_like(weights, a.shape), _binned(a, bins, range)
    dtype = as_dtype(int if weights is None else weights.dtype)
    totals = allocate(max(len(edges) - 1, 0), promoted(dtype, np.float64) if dtype.kind in "fc" else dtype, True)
    tally(totals, (a,), weights, lambda value: (find(value),))
    if density:
        return totals / np.diff(edges.astype(np.float64)) / totals.sum(), edges
    return np.asarray(totals, dtype), edges


@implements(np.histogram2d)
def histogram2d(x, y, bins=10, range=None, density=None, weights=None):
    x, y = _vector(x, "x"), _vector(y, "y")
    if len(x) != len(y):
        raise ValueError(f"x and y must have the same length, not {len(x)} and {len(y)}")
    is_each = kind_of(bins) == "tuple" and len(bins) == 2
    if kind_of(bins) in ("array", "list") and len(bins) == 2:
        raise ValueError("give the bins of the two axes as a tuple: `bins=(x_bins, y_bins)`")
    x_bins, y_bins = bins if is_each else (bins, bins)
    x_edges, find_row = _binned(x, x_bins, None if range is None else range[0])
    y_edges, find_column = _binned(y, y_bins, None if range is None else range[1])
    weights, totals = _weights_like(weights, x.shape), np.zeros((len(x_edges) - 1, len(y_edges) - 1))
    tally(totals, (x, y), weights, lambda across, down: (find_row(across), find_column(down)))
    if density:
        totals /= np.diff(x_edges)[:, None] * np.diff(y_edges) * totals.sum()
    return totals, x_edges, y_edges


def _between(x, x0, x1, y0, y1):
    if y0.dtype.kind == "c":
        return complex(_between(x, x0, x1, y0.real, y1.real), _between(x, x0, x1, y0.imag, y1.imag))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    if y != y:
        # An infinite value at one end gives NaN from that end only.
        y = y0 if y0 == y1 else slope * (x - x1) + y1
    return y


def _periodic(xp, fp, period):
    """The table brought within one period, with one more point on each side."""
    xp = xp.astype(np.float64) % period
    order = np.argsort(xp)
    xp, fp = xp[order], fp[order]
    return np.concatenate((xp[-1:] - period, xp, xp[:1] + period)), np.concatenate((fp[-1:], fp, fp[:1]))


@implements(np.interp)
def interp(x, xp, fp, left=None, right=None, period=None):
    x, xp, fp = _real(as_operand(x), "x"), _real(_vector(xp, "xp"), "xp"), _vector(fp, "fp")
    count, dtype = len(xp), promoted(fp, np.float64)
    if count != len(fp):
        raise ValueError(f"fp and xp are not of the same length: {len(fp)} and {count}")
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        return interp(np.float64(x) % abs(period), *_periodic(xp, fp, abs(period)))
    if count == 0 and x.size > 0:
        raise ValueError("array of sample points is empty")
    density = (count - 1) / (float(xp[-1]) - float(xp[0])) if count > 1 else 0.0

    def look_up(value):
        value = float(value)
        if value != value and count > 1:
            return dtype(value)
        if value < at(xp, 0):
            return dtype(at(fp, 0) if left is None else left)
        if value > at(xp, count - 1):
            return dtype(at(fp, count - 1) if right is None else right)
        # The first guess is right if the table is evenly spaced.
        below = max(int(min(count - 2.0, (value - float(at(xp, 0))) * density)), 0)
        if count < 2 or not at(xp, below) <= value < at(xp, below + 1):
            below = _count_while(count - 1, lambda position: at(xp, position + 1) <= value)
        x0, y0 = float(at(xp, below)), dtype(at(fp, below))
        if below == count - 1 or x0 == value:
            return y0
        return dtype(_between(value, x0, float(at(xp, below + 1)), y0, dtype(at(fp, below + 1))))

    return map_lookups(look_up, x, dtype)
