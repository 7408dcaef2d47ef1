"""The names of `numba.cuda` that oxjit cannot give. Each says why when it is used, in Python or in a kernel."""

from __future__ import annotations

from typing import Any, NoReturn

from oxjit._frontend.callees import Callee
from oxjit.errors import TypingError


class Unsupported(Callee):
    """Stands for a function, or for a namespace of them."""

    def __init__(self, name: str, reason: str, help: str) -> None:
        self._name, self._reason, self._help = name, reason, help

    def __repr__(self) -> str:
        return f"<{self._name}, which oxjit does not support>"

    def __getattr__(self, name: str) -> Unsupported:
        if name.startswith("_"):
            raise AttributeError(name)
        return Unsupported(f"{self._name}.{name}", self._reason, self._help)

    def __call__(self, *args: Any, **kwargs: Any) -> Unsupported:
        """A declaration is harmless until a kernel uses it."""
        if self._name.removeprefix("cuda.") not in _DECLARATIONS.split():
            self._resolve([], [])
        return Unsupported(f"{self._name}(...)", self._reason, self._help)

    def _resolve(self, args: list[Any], keywords: list[tuple[str, Any]]) -> NoReturn:
        raise TypingError(f"`{self._name}` is not supported: {self._reason}", code="unsupported-call", help=self._help)


_DECLARATIONS = "declare_device Archive CUSource Cubin Fatbin LTOIR LinkableCode Object PTXSource"
_REASONS = {
    "cg grid_group GridGroup": (
        "a barrier for the whole grid needs all its blocks alive at once, which the CPU cannot stand in for",
        "end the kernel there, and launch another: a launch waits for the one before it on its stream",
    ),
    "fp16 bf16 bfloat16": (
        "16-bit floats have no functions of their own",
        "use the ordinary operators and functions on `np.float16` or `ml_dtypes.bfloat16` values",
    ),
    _DECLARATIONS: (
        "kernels are compiled from Python alone, so that they also run on the CPU",
        "write the function in Python, with `cuda.jit(device=True)`",
    ),
    "open_ipc_array": (
        "arrays come from the driver's stream-ordered pool, whose memory has no such handles",
        "share a CuPy or PyTorch array, and pass that to the kernel",
    ),
    "set_memory_manager": (
        "arrays come from the driver's stream-ordered pool, which is not pluggable",
        "allocate with the other library, and pass its arrays to the kernel",
    ),
}
UNSUPPORTED = {name: Unsupported(f"cuda.{name}", *why) for names, why in _REASONS.items() for name in names.split()}


def is_float16_supported() -> bool:
    return True


def is_bfloat16_supported() -> bool:
    return True


def is_fp8_supported() -> bool:
    return False
