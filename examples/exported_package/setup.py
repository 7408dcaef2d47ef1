"""`pip wheel --no-deps .` builds a wheel that needs only NumPy."""

import numpy as np
from setuptools import setup

from oxjit import njit
from oxjit.exporting import extension


@njit(["f4[:, :](f4[:, :])", "f8[:, :](f8[:, :])"])
def stretch(depths):
    """Scales a depth image to lie between 0 and 1."""
    nearest = np.nanmin(depths)
    return (depths - nearest) / (np.nanmax(depths) - nearest)


setup(
    packages=["depth"],
    ext_modules=[extension("depth._compiled", [stretch])],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
