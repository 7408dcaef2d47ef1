"""The kernels that stand in for special functions in code that is differentiated.

A kernel that takes `abs`, or has an exact value at some points, has the right value there but the wrong derivative.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.primitives import select


def _expit(x):
    small = np.exp(select(x < 0, x, -x))
    return select(x < 0, small, 1.0) / (1 + small)


def _betaln(a, b):
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _times(x, logarithm):
    return select((x == 0) & np.isinf(logarithm), 0.0, x * logarithm)


_FORMULAS: dict[str, Callable[..., Any]] = {
    "betaln": _betaln,
    "cbrt": lambda x: np.cbrt(x),
    "erf": lambda x: math.erf(x),
    "erfc": lambda x: math.erfc(x),
    "exp2": lambda x: np.exp2(x),
    "expit": _expit,
    "expm1": lambda x: np.expm1(x),
    "gamma": lambda x: math.gamma(x),
    "gammaln": lambda x: math.lgamma(x),
    "log1p": lambda x: np.log1p(x),
    "log_expit": lambda x: -np.logaddexp(0.0, -x),
    "logit": lambda x: np.log(x / (1 - x)),
    "ndtr": lambda x: math.erfc(-x * math.sqrt(0.5)) / 2,
    "xlog1py": lambda x, y: _times(x, np.log1p(y)),
    "xlogy": lambda x, y: _times(x, np.log(y)),
}
#: Those whose own kernels are smooth wherever the functions are.
_SMOOTH = "ellipe ellipk entr erfcinv erfinv exp1 expi k0 k1 ndtri psi y0 y1".split()
DIFFERENTIABLE = sorted([*_FORMULAS, *_SMOOTH])


def smooth_kernel(function: Any, own: Callable[..., Any]) -> Callable[..., Any] | None:
    return own if function.__name__ in _SMOOTH else _FORMULAS.get(function.__name__)
