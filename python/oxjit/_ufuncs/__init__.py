"""`vectorize`, `guvectorize` and `stencil`."""
