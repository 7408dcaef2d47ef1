"""Compiling for a device: a kernel, or a whole function whose parallel loops become kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from oxjit import _native, config
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.target import Target, Watch
from oxjit._frontend.registry import IN_KERNEL
from oxjit.cuda._runtime.errors import kernels
from oxjit.types._typeof import TypeCode

Capability = tuple[int, int]
#: The oldest compute capability that we support. Its PTX runs on every newer GPU.
PORTABLE = (7, 5)
#: Whether what is being compiled is a function with `target="cuda"`, into which any other such function is inlined.
FOR_DEVICE = ContextVar("FOR_DEVICE", default=False)


def capability_of(device: _native.CudaDevice) -> Capability | None:
    return device.compute_capability if device.is_gpu else None


def launch_bounds(options: Mapping[str, Any]) -> tuple[int | None, ...]:
    """The most threads in a block, the fewest blocks on a multiprocessor, and the most registers in a thread."""
    given, registers = options.get("launch_bounds"), options.get("max_registers")
    bounds = given if isinstance(given, tuple) else () if given is None else (given,)
    if len(bounds) > 3 or not all(isinstance(bound, Integral) and 1 <= int(bound) <= 1024 for bound in bounds):
        raise ValueError(
            "`launch_bounds` is the most threads in a block, from 1 to 1024, or a tuple of that and the fewest blocks "
            f"on a multiprocessor, not {given!r}"
        )
    if registers is not None and not (isinstance(registers, Integral) and 1 <= int(registers) <= 255):
        raise ValueError(f"`max_registers` is a number from 1 to 255, not {registers!r}")
    # A third bound is on clusters of blocks, which no launch here has.
    threads, blocks = (*bounds, None, None)[:2]
    return threads, blocks, options.get("max_registers")


class _DeviceTarget(Target):
    def compile(
        self, function: Dispatcher, params: Sequence[TypeCode], result: TypeCode | None, notes: Sequence[str] = ()
    ) -> tuple[_native.Compiled, list[Watch]]:
        compiled, reads = super().compile(function, params, result, notes)
        if number := compiled.fault_number():
            kernels[number] = compiled
        return compiled, reads


@dataclass(frozen=True)
class KernelTarget(_DeviceTarget):
    """A thread of a launch, on a GPU, or on the CPU without a `capability`."""

    capability: Capability | None
    is_device_function: bool
    flag = IN_KERNEL

    @property
    def copies_globals(self) -> bool:
        return self.capability is not None

    def _destination(self, function: Dispatcher) -> _native.Destination:
        options = function.targetoptions
        asked = options.get("boundscheck") if config.BOUNDSCHECK is None else config.BOUNDSCHECK
        checks_indices = bool(options.get("debug") if asked is None else asked)
        finds_races = bool(options.get("debug") or config.DEBUG_CHECKS)
        fastmath = options.get("fastmath")
        approximates = fastmath is True or bool(fastmath and {"afn", "fast"}.intersection(fastmath))
        bounds = launch_bounds(options)
        return _native.Destination.kernel(
            self.capability, checks_indices, finds_races, approximates, bounds, self.is_device_function
        )


@dataclass(frozen=True)
class OffloadTarget(_DeviceTarget):
    """The host, with the arrays and the parallel loops on a device."""

    device: _native.CudaDevice
    flag = FOR_DEVICE

    @property
    def copies_globals(self) -> bool:
        return self.device.is_gpu

    def _destination(self, function: Dispatcher) -> _native.Destination:
        return self.device.as_destination()


#: A device function for any GPU, for when only its types or its remarks are wanted.
DEVICE_FUNCTION = KernelTarget(PORTABLE, is_device_function=True)
