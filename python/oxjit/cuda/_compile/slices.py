"""Gives the whole GPU to each call of a generalised ufunc's kernel in turn, when the calls are few and large."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oxjit._dispatch.dispatcher import Dispatcher
from oxjit.cuda._compile.mapping import Operand
from oxjit.cuda._compile.offload import OffloadDispatcher
from oxjit.cuda._memory.arrays import DeviceNDArray
from oxjit.cuda._memory.geometry import Shape
from oxjit.cuda._runtime.streams import Stream
from oxjit.errors import TypingError

#: An estimate of how many elements one GPU thread goes through in the time that the host takes to make one call.
_ELEMENTS_PER_CALL = 4096


class Slices:
    """A kernel as an offloaded function."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._function = OffloadDispatcher(kernel.py_func, {**kernel.targetoptions, "target": "cuda"})
        self._is_refused = False

    def run(self, shape: Shape, operands: Sequence[Operand], stream: Stream) -> bool:
        """As `Mapping.run`. Does nothing, and gives False, if a thread for each call is better or is the only way."""
        arrays = [each for each in operands if isinstance(each.value, DeviceNDArray)]
        largest = max((math.prod(array.shape[array.ndim - core :]) for array, core, _ in arrays), default=0)
        if self._is_refused or not 0 < math.prod(shape) * _ELEMENTS_PER_CALL <= largest:
            return False
        calls = [tuple(_part(each, index, stream) for each in operands) for index in np.ndindex(shape)]
        try:
            self._function._compile_call(calls[0], stream)
        except TypingError:
            # Its loops must run in order. If it has a real mistake, compiling it for one thread reports that.
            self._is_refused = True
            return False
        for arguments in calls:
            self._function._run(arguments, stream)
        return True


def _part(operand: Operand, index: Shape, stream: Stream) -> Any:
    array, core, cast = operand
    if not isinstance(array, DeviceNDArray):
        return array
    outer = array.shape[: array.ndim - core]
    own = tuple(position % extent for position, extent in zip(index[len(index) - len(outer) :], outer, strict=True))
    return array[(*own, ...)] if core else np.dtype(cast).type(array.getitem(own, stream))
