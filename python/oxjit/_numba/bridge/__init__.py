"""Numba's low-level extension API, on oxjit's structs and primitives. The core knows nothing of it.

This package has the declarations, which libraries make as they load. `emit` runs their code generators, and is the only
part that needs llvmlite.
"""
