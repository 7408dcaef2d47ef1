"""Elementwise functions, and the methods of ufuncs."""
