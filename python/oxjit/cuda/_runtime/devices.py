"""Devices and their contexts."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from oxjit._native import CudaDevice
from oxjit.cuda._runtime.callbacks import wait_for_callbacks
from oxjit.cuda._runtime.errors import CudaDriverError, CudaSupportError
from oxjit.cuda._runtime.loans import end_finished_loans
from oxjit.errors import NumbaWarning

# The CPU keeps to the limits of compute capability 7.5.
_CPU_ATTRIBUTES = {
    "MAX_THREADS_PER_BLOCK": 1024,
    "MAX_BLOCK_DIM_X": 1024,
    "MAX_BLOCK_DIM_Y": 1024,
    "MAX_BLOCK_DIM_Z": 64,
    "MAX_GRID_DIM_X": 2**31 - 1,
    "MAX_GRID_DIM_Y": 65535,
    "MAX_GRID_DIM_Z": 65535,
    "MAX_SHARED_MEMORY_PER_BLOCK": 48 << 10,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 64 << 10,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 64 << 10,
    "MAX_THREADS_PER_MULTIPROCESSOR": 1024,
    "MAX_REGISTERS_PER_BLOCK": 64 << 10,
    "TOTAL_CONSTANT_MEMORY": 64 << 10,
    "WARP_SIZE": 32,
    "COMPUTE_CAPABILITY_MAJOR": 7,
    "COMPUTE_CAPABILITY_MINOR": 5,
    "CAN_MAP_HOST_MEMORY": 1,
    "MANAGED_MEMORY": 1,
    "UNIFIED_ADDRESSING": 1,
    "INTEGRATED": 1,
    "COOPERATIVE_LAUNCH": 0,
    "PCI_BUS_ID": 0,
    "PCI_DEVICE_ID": 0,
}
_UNANNOUNCED = [True]


def current() -> CudaDevice:
    """The device for new work. The first use of the CPU in a GPU's place is announced."""
    device = CudaDevice.current()
    if _UNANNOUNCED:
        _announce()
    return device


def _announce() -> None:
    try:
        _UNANNOUNCED.pop()
    except IndexError:  # Another thread came first.
        return
    if reason := CudaDevice.fallback_reason():
        from oxjit._diagnostics.warnings import warn_at_caller

        warn_at_caller(
            f"CUDA code is running on the CPU, because {reason}. "
            "Set OXJIT_DEVICE=cpu to silence this, or OXJIT_DEVICE=cuda to make it an error.",
            NumbaWarning,
        )


class _Entered(threading.local):
    """The devices that this thread's open `with` blocks go back to."""

    def __init__(self) -> None:
        self.earlier: list[CudaDevice] = []


_entered = _Entered()


class Device:
    """A GPU, or the CPU in the place of one. The driver's attributes, such as `WARP_SIZE`, are attributes of it.

    Inside `with device:` it is the calling thread's current device.
    """

    def __init__(self, native: CudaDevice) -> None:
        self._native = native
        self.id = native.ordinal
        self.name = native.name.encode()
        self.compute_capability = native.compute_capability
        self.MULTIPROCESSOR_COUNT = native.multiprocessors

    def __repr__(self) -> str:
        return f"<CUDA device {self.id} {self._native.name!r}>"

    def __getattr__(self, name: str) -> int:
        value = None
        if name.isupper():
            value = self._native.attribute(name) if self._native.is_gpu else _CPU_ATTRIBUTES.get(name)
        if value is None:
            raise AttributeError(f"the device has no attribute {name!r}")
        return value

    def __enter__(self) -> Device:
        _entered.earlier.append(current())
        self._native.select()
        return self

    def __exit__(self, *_: object) -> None:
        _entered.earlier.pop().select()

    @property
    def uuid(self) -> str:
        from uuid import UUID

        return f"GPU-{UUID(bytes=self._native.uuid())}"

    @property
    def supports_float16(self) -> bool:
        """Whether kernels can compute in half precision."""
        return True

    def get_primary_context(self) -> Context:
        return _context(self)

    def reset(self) -> None:
        """Waits for the device, and frees the memory that no array holds. Live arrays stay valid."""
        self._native.trim()


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Context:
    """A device's primary context, which oxjit shares with the other libraries in the process."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.deallocations = _Deallocations(device)

    def __repr__(self) -> str:
        return f"<CUDA context of device {self.device.id}>"

    def synchronize(self) -> None:
        self.device._native.synchronize()
        wait_for_callbacks(self.device._native)
        end_finished_loans()

    def get_memory_info(self) -> MemoryInfo:
        """Bytes of device memory. What the pool holds for reuse is not free."""
        return MemoryInfo(*self.device._native.memory_info())

    def reset(self) -> None:
        self.device.reset()


class _Deallocations:
    def __init__(self, device: Device) -> None:
        #: Gives the memory of dropped arrays back to the driver.
        self.clear = device.reset


@functools.cache
def _context(device: Device) -> Context:
    return Context(device)


@functools.cache
def _all() -> list[Device]:
    return list(map(Device, CudaDevice.all()))


class _Devices:
    """The devices that kernels can run on, which are looked for on first use."""

    def __len__(self) -> int:
        return len(_all())

    def __iter__(self) -> Iterator[Device]:
        return iter(_all())

    def __getitem__(self, number: int) -> Device:
        try:
            return _all()[number]
        except IndexError:
            raise IndexError(f"there is no device {number}: the number of devices is {len(self)}") from None

    def __repr__(self) -> str:
        return repr(_all())

    @property
    def lst(self) -> list[Device]:
        return list(self)

    @property
    def current(self) -> Device:
        return get_current_device()


gpus = _Devices()


def list_devices() -> _Devices:
    """The GPUs, or the CPU alone where it stands in for one."""
    return gpus


def get_current_device() -> Device:
    """The device that this thread's work goes to."""
    return gpus[current().ordinal]


def select_device(device_id: int) -> Device:
    """Sends this thread's later work to a device."""
    device = gpus[device_id]
    device._native.select()
    return device


def current_context(devnum: int | None = None) -> Context:
    """The context of the current device, or of the given one."""
    return _context(get_current_device() if devnum is None else gpus[devnum])


def require_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function itself: every call finds its own context."""
    return function


def synchronize() -> None:
    """Waits for all work on the current device."""
    current().synchronize()
    wait_for_callbacks(current())
    end_finished_loans()


def close() -> None:
    """Resets the current device, and makes the first device current again."""
    current().trim()
    select_device(0)


def cuda_error() -> str | None:
    """Why kernels do not run on a GPU, or None if they do."""
    try:
        on_gpu = CudaDevice.current().is_gpu
    except (CudaSupportError, CudaDriverError) as error:
        return str(error)
    return None if on_gpu else CudaDevice.fallback_reason() or "OXJIT_DEVICE=cpu asks for the CPU"


def is_available() -> bool:
    """Whether kernels run on a GPU. They also run where this is False, on the CPU."""
    return cuda_error() is None


def detect() -> bool:
    """Prints the GPUs, and returns whether there is one that oxjit supports."""
    if reason := cuda_error():
        print(f"Found 0 CUDA devices: {reason}")
        return False
    print(f"Found {len(gpus)} CUDA device{'s' * (len(gpus) != 1)}")
    supported = [device for device in gpus if device.compute_capability >= (7, 5)]
    for device in gpus:
        major, minor = device.compute_capability
        verdict = "supported" if device in supported else "not supported: 7.5 is the oldest"
        print(f"id {device.id}: {device._native.name}, compute capability {major}.{minor}, {verdict}")
    return bool(supported)


def describe_gpus() -> str:
    """For `python -m oxjit --info`."""
    if reason := cuda_error():
        return f"none: {reason}"
    capability = "{}.{}".format
    return "\n".join(
        f"{gpu.id}: {gpu._native.name}, compute capability {capability(*gpu.compute_capability)}" for gpu in gpus
    )


def profile_start() -> None:
    """Tells an attached profiler to start recording."""
    current().set_profiling(True)


def profile_stop() -> None:
    """Tells an attached profiler to stop recording."""
    current().set_profiling(False)


@contextlib.contextmanager
def profiling() -> Iterator[None]:
    """An attached profiler records the block."""
    profile_start()
    try:
        yield
    finally:
        profile_stop()


def defer_cleanup() -> contextlib.AbstractContextManager[None]:
    """Does nothing: freeing a device array is queued on its stream, and holds up no other work."""
    return contextlib.nullcontext()
