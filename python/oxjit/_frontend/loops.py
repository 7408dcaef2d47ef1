"""What the loop helpers of compiled code do when the interpreter runs them."""

from collections.abc import Iterable
from typing import Any


def prange(*args: int) -> range:
    """A `range` whose iterations may run on several threads, in a function compiled with `parallel=True`."""
    return range(*args)


def pndindex(*shape: Any) -> Iterable[tuple[int, ...]]:
    """`np.ndindex`, whose iterations may run on several threads, in a function compiled with `parallel=True`."""
    import numpy as np

    return np.ndindex(*shape)


def literal_unroll(container: Any) -> Any:
    """Marks a loop over a tuple whose members differ in type. oxjit compiles such loops with or without it."""
    return container
