"""The median and the quantiles of a sorted vector, as `oxjit-sort` finds them by selection on the host."""

import numpy as np

from oxjit._frontend.primitives import at, select

#: In the order of `Method` in `oxjit-sort`. Those before "linear" give one of the elements.
METHODS = (
    *("inverted_cdf", "closest_observation", "lower", "higher", "nearest", "linear", "midpoint"),
    *("averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased", "normal_unbiased"),
)
_LINEAR = METHODS.index("linear")
#: Hyndman and Fan's alpha and beta, for the last five.
_PLOTTING = ((0.0, 1.0), (0.5, 0.5), (0.0, 0.0), (1 / 3, 1 / 3), (0.375, 0.375))


def _usable(ordered, skips_nan):
    """How many elements count: those before the NaNs, or none if one of those spoils the result."""
    low, high = 0, len(ordered)
    if ordered.dtype.kind not in "fc" or high == 0 or at(ordered, high - 1) == at(ordered, high - 1):
        return high
    while skips_nan and low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if at(ordered, middle) == at(ordered, middle) else (low, middle)
    return low


def median_of_sorted(ordered, skips_nan):
    dtype, count = ordered.dtype if ordered.dtype.kind in "fc" else np.float64, _usable(ordered, skips_nan)
    if count == 0:
        return dtype(at(ordered, len(ordered) - 1) if len(ordered) and not skips_nan else np.nan)
    low, high = dtype(at(ordered, (count - 1) // 2)), dtype(at(ordered, count // 2))
    return select(count % 2 == 1, low, dtype(np.divide(low + high, 2)))


def _position(method, q, n):
    name, linear = METHODS[method], (n - 1) * q
    if name in ("inverted_cdf", "closest_observation"):
        return np.ceil(n * q - 1) if name == "inverted_cdf" else np.rint(n * q) - 1
    if name in ("lower", "higher", "nearest"):
        return np.floor(linear) if name == "lower" else np.ceil(linear) if name == "higher" else np.rint(linear)
    if name in ("linear", "midpoint"):
        return linear if name == "linear" else 0.5 * (np.floor(linear) + np.ceil(linear))
    if name == "averaged_inverted_cdf":
        return n * q - 0.5 if np.floor(n * q) == n * q else np.floor(n * q)
    alpha, beta = _PLOTTING[method - len(METHODS)]
    return n * q + (alpha + q * (1 - alpha - beta)) - 1


def quantile_of_sorted(ordered, q, method, skips_nan):
    """A method that gives an element needs a vector that has some."""
    count = _usable(ordered, skips_nan)
    if count == 0:
        return at(ordered, len(ordered) - 1) if method < _LINEAR else np.float64(np.nan)
    position = _position(method, q, np.float64(count))
    rank = np.int64(np.floor(position))
    low, high = at(ordered, min(max(rank, 0), count - 1)), at(ordered, min(max(rank + 1, 0), count - 1))
    if method < _LINEAR:
        return low
    weight, distance = position - rank, np.float64(high) - np.float64(low)
    return low + distance * weight if weight < 0.5 else high - distance * (1 - weight)
