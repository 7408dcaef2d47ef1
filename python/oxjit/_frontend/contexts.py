"""The context managers that compiled code can use, as the interpreter runs them."""

import operator
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_settings = threading.local()


class _ObjectMode:
    """`with objmode(y="float64"):` has the interpreter run a block. Declare each variable that is used after it."""

    __name__ = __qualname__ = "objmode"

    def __call__(self, **types: Any) -> "_ObjectMode":
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def __reduce__(self) -> str:
        return "objmode"


objmode = _ObjectMode()


def get_parallel_chunksize() -> int:
    """What `set_parallel_chunksize` was last given on this thread, or 0."""
    return getattr(_settings, "chunksize", 0)


def set_parallel_chunksize(n: int) -> int:
    """Returns the previous size. It changes no schedule: the pool always balances uneven iterations itself."""
    if operator.index(n) < 0:
        raise ValueError("chunksize must be greater than or equal to zero")
    previous, _settings.chunksize = get_parallel_chunksize(), operator.index(n)
    return previous


@contextmanager
def parallel_chunksize(n: int) -> Iterator[None]:
    """`set_parallel_chunksize` for the length of a block."""
    previous = set_parallel_chunksize(n)
    try:
        yield
    finally:
        set_parallel_chunksize(previous)
