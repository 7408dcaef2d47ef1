"""Library functions that must need no temporary array."""

import numpy as np
import pytest

from oxjit import njit
from samples import sample


@pytest.mark.parametrize(
    ("function", "loops"),
    [
        (lambda x, y: np.corrcoef(x, y)[0, 1], 2),
        (lambda x, y: np.cov(x, y)[0, 1], 2),
        (lambda x, y: x.std(), 2),
        (lambda x, y: np.nanmean(np.where(x > 0, np.clip(x, 0, 1), np.round(x, 2))), 1),
        (lambda x, y: np.abs(np.diff(x)).max(), 1),
    ],
)
def test_allocates_nothing(function, loops):
    plan = njit(function)._plan(sample(50), sample(50, seed=1))
    assert (plan.allocations, plan.loops) == (0, loops)
