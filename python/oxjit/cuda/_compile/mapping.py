"""Runs a function once for each element of broadcast arrays, as a kernel: the engine of both kinds of CUDA ufunc."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit._frontend.primitives import at, put
from oxjit.cuda._compile.kernel import CUDADispatcher
from oxjit.cuda._device import intrinsics
from oxjit.cuda._memory.arrays import DeviceNDArray
from oxjit.cuda._memory.geometry import Shape
from oxjit.cuda._runtime.streams import Stream

# A GPU reaches its memory's bandwidth only if each thread has several loads in flight.
_LOADS_IN_FLIGHT = 4
_GPU_THREADS, _CPU_THREADS = 256, 1024
# Each call of a generalised ufunc's kernel may be long, so its blocks are small until there are this many of them.
_BLOCKS_PER_MULTIPROCESSOR = 4
_CORE_THREADS = 128


class Operand(NamedTuple):
    """A device array, a NumPy scalar or a function. The kernel takes views of the last `core` axes, or elements."""

    value: Any
    core: int = 0
    #: The name of the dtype to which elements are converted.
    cast: str | None = None


class Mapping:
    """The kernels that apply one function. With `returns`, the last operand receives its results.

    An `owner` watches the variables that they read, and gives their warnings, in its own name.
    """

    def __init__(
        self, function: Dispatcher, returns: bool, notes: Sequence[str] = (), owner: Dispatcher | None = None
    ) -> None:
        self._function, self._returns, self._notes = function, returns, list(notes)
        self._owner = owner
        self._kernels: dict[Any, CUDADispatcher] = {}

    def run(self, shape: Shape, operands: Sequence[Operand], stream: Stream) -> None:
        """Queues the calls. `shape` is what the operands' other axes broadcast to."""
        count, device = math.prod(shape), stream._device
        if count == 0:
            return
        rank, values = _merged(shape, operands)
        batch = _LOADS_IN_FLIGHT if self._returns and device.is_gpu and rank == 1 else 1
        if self._returns:
            threads = _GPU_THREADS if device.is_gpu else _CPU_THREADS
        else:
            threads = min(_CORE_THREADS, -(-count // (device.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR)))
        roles = tuple((each.core if isinstance(each.value, DeviceNDArray) else None, each.cast) for each in operands)
        if (rank, batch, roles) not in self._kernels:
            self._kernels[rank, batch, roles] = self._write(rank, batch, roles)
        self._kernels[rank, batch, roles][-(-count // (threads * batch)), threads, stream](count, *values)

    def _write(self, rank: int, batch: int, roles: Sequence[tuple[int | None, str | None]]) -> CUDADispatcher:
        """The operands are `a0`, `a1`, ...; a thread's indices `i0`, ...; and what it passes `x0_0`, ..."""
        model = next(f"a{place}" for place, (core, _) in enumerate(roles) if core is not None)
        inputs = roles[: len(roles) - self._returns]
        loads, calls = [], []
        for step in range(batch):
            flat = f"(cuda.blockIdx.x * {batch} + {step}) * cuda.blockDim.x + cuda.threadIdx.x"
            loads.append(f"n{step} = i{step} = {flat if batch > 1 else 'cuda.grid(1)'}")
            calls.append(f"if n{step} < count:")
            for axis in reversed(range(1, rank)):
                calls.append(f"    j{axis} = i{step} % {model}.shape[{axis}]; i{step} //= {model}.shape[{axis}]")
            index = ", ".join([f"i{step}", *(f"j{axis}" for axis in range(1, rank))])
            arguments = []
            for place, (core, cast) in enumerate(inputs):
                read = f"a{place}" if core is None else f"a{place}[{index}]" if core else f"at(a{place}, ({index},))"
                if batch > 1 and core is not None:
                    loads.append(f"x{step}_{place} = {read} if n{step} < count else a{place}.dtype.type(0)")
                    read = f"x{step}_{place}"
                arguments.append(f"np.{cast}({read})" if cast else read)
            call = f"function({', '.join(arguments)})"
            calls.append(f"    put(a{len(inputs)}, ({index},), {call})" if self._returns else f"    {call}")
        header = f"def call(count, {', '.join(f'a{place}' for place in range(len(roles)))}):"
        variables = {"cuda": intrinsics, "at": at, "put": put, "function": self._function}
        body = generated(self._function.__name__, "\n    ".join([header, *loads, *calls]), **variables)
        checked = self._function.targetoptions.get("boundscheck") is not False
        kernel = CUDADispatcher(body, {"error_model": "numpy", "boundscheck": checked})
        kernel._notes = self._notes
        if self._owner:
            kernel._adopt = self._owner._adopt  # type: ignore[method-assign]
        return kernel


def _merged(shape: Shape, operands: Sequence[Operand]) -> tuple[int, list[Any]]:
    """The operands, stretched over as few outer axes as their strides allow, and the number of those axes."""
    arrays = {place: each for place, each in enumerate(operands) if isinstance(each.value, DeviceNDArray)}
    if len(shape) == 1 and all(array.shape == shape and not core for array, core, _ in arrays.values()):
        return 1, [each.value for each in operands]
    stretched = []
    for array, core, _ in arrays.values():
        outer = array.ndim - core
        own = [stride * (extent != 1) for extent, stride in zip(array.shape[:outer], array.strides, strict=False)]
        stretched.append([0] * (len(shape) - outer) + own)
    axes = [(extent, [strides[axis] for strides in stretched]) for axis, extent in enumerate(shape) if extent != 1]
    # Neighbouring threads then write neighbouring elements of the last operand.
    axes.sort(key=lambda axis: -abs(axis[1][-1]))
    merged: list[tuple[int, list[int]]] = []
    for extent, strides in axes or [(1, [0] * len(arrays))]:
        if merged and merged[-1][1] == [stride * extent for stride in strides]:
            extent *= merged.pop()[0]
        merged.append((extent, strides))
    values = [each.value for each in operands]
    for number, (place, (array, core, _)) in enumerate(arrays.items()):
        outer = array.ndim - core
        geometry = (
            (*(extent for extent, _ in merged), *array.shape[outer:]),
            (*(strides[number] for _, strides in merged), *array.strides[outer:]),
        )
        values[place] = array if geometry == (array.shape, array.strides) else array._restrided(*geometry)
    return len(merged), values


def _same(x):
    return x


_conversion = Mapping(Dispatcher(_same, {}), returns=True)  # type: ignore[arg-type]


def convert(target: DeviceNDArray, source: DeviceNDArray, stream: Stream) -> None:
    """Queues a copy between arrays of different dtypes."""
    _conversion.run(target.shape, [Operand(source, 0, np.dtype(target.dtype).name), Operand(target)], stream)
