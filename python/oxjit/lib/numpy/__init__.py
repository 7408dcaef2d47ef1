"""NumPy's functions, and the methods and attributes of its arrays."""
