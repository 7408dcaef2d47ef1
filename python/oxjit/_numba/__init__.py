"""Stands in for Numba. `shim/` goes on the path, and the modules here are Numba's internals as it offers them."""
