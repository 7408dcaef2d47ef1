"""Functions that are compiled for a device: kernels, offloaded functions, ufuncs and reductions."""
