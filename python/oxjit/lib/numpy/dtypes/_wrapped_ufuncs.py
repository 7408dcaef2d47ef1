"""`vectorize` over records and times, which `map_elements` cannot take or give."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oxjit._frontend.primitives import broadcast_shapes, independent
from oxjit.lib._shapes import mapped, tuple_of


def _shape(operand):
    return operand.shape if isinstance(operand, np.ndarray) else ()


def _item(operand, index):
    if not isinstance(operand, np.ndarray):
        return operand
    own = index[len(index) - operand.ndim :]
    return operand[tuple_of(operand.ndim, lambda axis: 0 if operand.shape[axis] == 1 else own[axis])]


def mapping(kernel: Any, units: Sequence[Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    """A body that applies the kernel. `units` has the dtype that each time is converted to, and None for the rest."""
    units = tuple(units)

    def element(operands, index):
        def argument(place):
            item = _item(operands[place], index)
            return item if units[place] is None else item.astype(units[place])

        return kernel(*tuple_of(len(operands), argument))

    def apply_to(*operands):
        shape = broadcast_shapes(*mapped(_shape, operands))
        result = np.empty(shape, dtype)
        for index in independent(shape):
            result[index] = element(operands, index)
        return result if shape else result[()]

    return apply_to
