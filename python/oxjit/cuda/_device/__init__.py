"""What runs inside a kernel. It is compiled, never called."""
