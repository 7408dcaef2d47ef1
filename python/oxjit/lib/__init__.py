"""NumPy and the standard library for compiled code, one topic a module. A topic is imported when it is needed."""
