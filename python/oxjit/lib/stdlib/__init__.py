"""The standard library, one module for each of its own."""
