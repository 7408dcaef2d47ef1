"""Draws as smooth functions of their parameters, for code that is differentiated. They use the stream as usual.

Each takes `draw(name, *parameters)`, whose parameters have no derivative, and then the distribution's parameters.
"""

import numpy as np

from oxjit._frontend.primitives import select
from oxjit.lib._changes import change, held


def _rescaled_logarithm(logarithm, a):
    """The change in a logarithm that is inversely proportional to `a`."""
    return select(np.isfinite(logarithm) & (a != 0), -logarithm * (change(a) / a), 0.0)


def root(x, a):
    """A variate that is another to the power `1 / a`, with its derivative in `a`."""
    return x * np.exp(_rescaled_logarithm(np.log(x), a))


def _pareto(draw, a):
    x = draw("pareto", held(a))
    return x + (1 + x) * np.expm1(_rescaled_logarithm(np.log1p(x), a)) if x < np.inf else x


def _triangular(draw, left, mode, right):
    u, width = draw("standard_uniform"), right - left
    if u <= (mode - left) / width:
        return left + np.sqrt(u * ((mode - left) * width))
    return right - np.sqrt((1 - u) * ((right - mode) * width))


def _shifted(name):
    return lambda draw, loc, scale: loc + scale * draw(name, np.float64(0), np.float64(1))


#: A distribution that is drawn by rejection has none for its shape, as the draw jumps when the shape moves.
FORMULAS = {
    **{name: _shifted(name) for name in ("gumbel", "laplace", "logistic", "normal", "uniform")},
    "gamma": lambda draw, shape, scale: scale * draw("standard_gamma", shape),
    "lognormal": lambda draw, mean, sigma: np.exp(mean + sigma * draw("standard_normal")),
    "pareto": _pareto,
    "power": lambda draw, a: root(draw("power", held(a)), a),
    "rayleigh": lambda draw, scale: scale * draw("rayleigh", np.float64(1)),
    "triangular": _triangular,
    "vonmises": lambda draw, mu, kappa: draw("vonmises", held(mu), kappa) + change(mu),
    "weibull": lambda draw, a: root(draw("weibull", held(a)), a),
}
