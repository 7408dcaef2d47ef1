"""Python's builtin functions, strings and buffers."""
