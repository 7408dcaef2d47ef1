"""The means and spreads of `statistics`. Each gives a float, where Python may give an int for ints."""

import math
import statistics
from statistics import StatisticsError

from oxjit.lib._register import implements


def _floats(data, least=1):
    values = [float(value) for value in data]
    if len(values) < least:
        raise StatisticsError(f"this needs {least} or more data points")
    return values


def _weighted_mean(values, weights):
    if weights is None:
        return math.fsum(values) / len(values)
    weights = _floats(weights, 0)
    if len(weights) != len(values) or math.fsum(weights) == 0:
        raise StatisticsError("there must be a weight for each value, and their sum must not be zero")
    return math.fsum(value * weight for value, weight in zip(values, weights, strict=False)) / math.fsum(weights)


@implements(statistics.fmean)
def fmean(data, weights=None):
    return _weighted_mean(_floats(data), weights)


@implements(statistics.mean)
def mean(data):
    return fmean(data)


@implements(statistics.geometric_mean)
def geometric_mean(data):
    values = _floats(data)
    if min(values) < 0:
        raise StatisticsError("a geometric mean takes no negative values")
    return 0.0 if min(values) == 0 else math.exp(fmean(math.log(value) for value in values))


@implements(statistics.harmonic_mean)
def harmonic_mean(data, weights=None):
    values = _floats(data)
    if min(values) < 0:
        raise StatisticsError("a harmonic mean takes no negative values")
    counted = [1.0] * len(values) if weights is None else _floats(weights, 0)
    if any(value == 0 and weight != 0 for value, weight in zip(values, counted, strict=False)):
        return 0.0
    return 1 / _weighted_mean([1 / value if value else 0.0 for value in values], counted)


@implements(statistics.median)
def median(data):
    values = sorted(_floats(data))
    middle = len(values) // 2
    return values[middle] if len(values) % 2 else (values[middle - 1] + values[middle]) / 2


def _variance(data, centre, lost):
    values = _floats(data, 1 + lost)
    about = fmean(values) if centre is None else centre
    return math.fsum((value - about) ** 2 for value in values) / (len(values) - lost)


@implements(statistics.variance)
def variance(data, xbar=None):
    return _variance(data, xbar, 1)


@implements(statistics.pvariance)
def pvariance(data, mu=None):
    return _variance(data, mu, 0)


@implements(statistics.stdev)
def stdev(data, xbar=None):
    return math.sqrt(_variance(data, xbar, 1))


@implements(statistics.pstdev)
def pstdev(data, mu=None):
    return math.sqrt(_variance(data, mu, 0))
