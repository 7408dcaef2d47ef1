"""Ufuncs and stencils whose kernels the interpreter runs. Only `DISABLE_JIT` imports these."""
