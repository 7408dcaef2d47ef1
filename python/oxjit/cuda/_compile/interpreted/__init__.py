"""Kernels that the interpreter runs. Only `DISABLE_JIT` imports these."""
