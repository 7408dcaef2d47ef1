"""Lets a library that also runs without a GPU find that it must."""

from typing import Any


def is_available() -> bool:
    return False


def __getattr__(name: str) -> Any:
    raise AttributeError(f"oxjit, which stands in for Numba here, has no `numba.cuda.{name}`: it compiles for the CPU")
