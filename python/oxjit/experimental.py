"""Features that Numba keeps under this name."""

from oxjit._interop.jitclass import jitclass

__all__ = ["jitclass"]
