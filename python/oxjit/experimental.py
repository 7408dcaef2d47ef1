"""Features that Numba keeps under this name."""

from oxjit._jitclass import jitclass

__all__ = ["jitclass"]
