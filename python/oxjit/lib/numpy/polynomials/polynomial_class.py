"""`np.polynomial.Polynomial`, which can be made, passed, read and evaluated."""

import numpy as np

from oxjit._frontend.structs import Struct
from oxjit.lib._register import implements
from oxjit.lib.numpy.polynomials.coefficients import _series, _shared_type


class Series(Struct, stands_for=np.polynomial.Polynomial):
    coef: np.ndarray
    domain: np.ndarray
    window: np.ndarray

    _noun = "a Polynomial"

    @classmethod
    def _to_python(cls, coef, domain, window):
        return np.polynomial.Polynomial(coef, domain, window)

    def degree(self):
        return len(self.coef) - 1

    def __len__(self):
        return len(self.coef)

    def __call__(self, arg):
        old, new = self.domain, self.window
        width = old[1] - old[0]
        offset, scale = (old[1] * new[0] - old[0] * new[1]) / width, (new[1] - new[0]) / width
        return np.polynomial.polynomial.polyval(np.add(offset, np.multiply(scale, arg)), self.coef)


def _copied(values):
    return _series(values, _shared_type((values,)), False)


def _interval(ends, name):
    interval = _copied((-1.0, 1.0) if ends is None else ends)
    if len(interval) != 2:
        raise ValueError(f"the {name} must have two elements, not {len(interval)}")
    return interval


@implements(np.polynomial.Polynomial)
def new_polynomial(coef, domain=None, window=None):
    return Series(_copied(coef), _interval(domain, "domain"), _interval(window, "window"))
