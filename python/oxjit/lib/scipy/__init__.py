"""SciPy. A topic here is imported only once a program has named one of its functions or classes."""
