"""Values a book of options three ways: by formula, on a grid and by simulation."""

import bisect
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import ndtr, ndtri

from oxjit import njit


class Curve:
    """Forward rates that are flat between their dates."""

    def __init__(self, dates, rates):
        self._dates = [0.0, *dates]
        self._rates = list(rates)
        spans = (end - start for start, end in pairwise(self._dates))
        self._areas = list(accumulate((span * rate for span, rate in zip(spans, rates, strict=True)), initial=0.0))

    @classmethod
    def flat(cls, rate):
        return cls([100.0], [rate])

    def zero_rate(self, time):
        k = min(bisect.bisect_right(self._dates, time), len(self._rates)) - 1
        return (self._areas[k] + self._rates[k] * (time - self._dates[k])) / time


@dataclass(frozen=True)
class Market:
    spot: float
    volatility: float
    curve: Curve


@dataclass(frozen=True)
class Option(ABC):
    strike: float
    expiry: float

    @abstractmethod
    def payoff(self, spot): ...

    def by_formula(self, market):
        rate, spread = market.curve.zero_rate(self.expiry), market.volatility * math.sqrt(self.expiry)
        forward = market.spot * math.exp(rate * self.expiry)
        high = math.log(forward / self.strike) / spread + spread / 2
        value = forward * ndtr(self.SIGN * high) - self.strike * ndtr(self.SIGN * (high - spread))
        return self.SIGN * value * math.exp(-rate * self.expiry)


class Call(Option):
    SIGN = 1

    def payoff(self, spot):
        return np.maximum(spot - self.strike, 0)


class Put(Option):
    SIGN = -1

    def payoff(self, spot):
        return np.maximum(self.strike - spot, 0)


def on_a_grid(option, market, *, points=201, steps=100, early=False):
    rate, dt = market.curve.zero_rate(option.expiry), option.expiry / steps
    logs, dx = np.linspace(-2, 2, points, retstep=True)
    spots = market.spot * np.exp(logs)
    diffusion, drift = market.volatility**2 / (2 * dx**2), (rate - market.volatility**2 / 2) / (2 * dx)
    bands = np.outer(
        [-dt * (diffusion + drift), 1 + dt * (2 * diffusion + rate), -dt * (diffusion - drift)], np.ones(points)
    )
    bands[1, [0, -1]], bands[0, 1], bands[2, -2] = 1, 0, 0
    values = exercised = option.payoff(spots)
    for _ in range(steps):
        values = solve_banded((1, 1), bands, values)
        if early:
            values = np.maximum(values, exercised)
    return values[points // 2]


def by_simulation(option, market, paths=2000):
    rate = market.curve.zero_rate(option.expiry)
    normals = ndtri((np.arange(paths) + 0.5) / paths)
    growth = (rate - market.volatility**2 / 2) * option.expiry + market.volatility * option.expiry**0.5 * normals
    return option.payoff(market.spot * np.exp(growth)).mean() * math.exp(-rate * option.expiry)


def root(function, low, high, tolerance=1e-10):
    if function(low) * function(high) > 0:
        raise ValueError("the ends do not bracket a root")
    while high - low > tolerance:
        middle = (low + high) / 2
        low, high = (middle, high) if function(low) * function(middle) > 0 else (low, middle)
    return low


def implied_volatility(option, market, price):
    return root(lambda volatility: option.by_formula(replace(market, volatility=volatility)) - price, 0.01, 2)


@njit
def value(book, market, **grid):
    methods = [lambda option, market: option.by_formula(market), partial(on_a_grid, **grid), by_simulation]
    prices = np.array([[method(option, market) for method in methods] for option in book])
    american = [on_a_grid(option, market, early=True, **grid) for option in book if isinstance(option, Put)]
    flat = replace(market, curve=Curve.flat(0.03))
    smile = {
        option.strike: implied_volatility(option, flat, price) for option, price in zip(book, prices[:, 0], strict=True)
    }
    return prices, american, smile


def arguments():
    return [Call(100, 1.0), Put(95.0, 0.5), Put(110.0, 2.0)], Market(
        100.0, 0.25, Curve([0.5, 1, 5], [0.02, 0.03, 0.04])
    )
