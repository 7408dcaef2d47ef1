"""Runs a library's code generator against llvmlite's builder, and makes a Python body of what it built.

The front end traces that body like any other, so it inlines and vectorises. A `box` or an `unbox` is translated in the
same way, and then the interpreter runs it. What has no translation, such as a vector, is linked as LLVM text instead.

In a body, an integer is a signed NumPy scalar, an aggregate is a tuple, and a pointer is a *base* and a byte offset.
The base is the array that it points into, which it keeps alive, or None if the offset is an address. A value whose
layout libraries do not look into, such as a dict, travels as a base too.
"""
