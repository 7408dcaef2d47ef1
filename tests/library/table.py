"""A row of the library's table: a function written with NumPy, and the inputs to try it on."""

import linecache
from dataclasses import dataclass, field


@dataclass
class Row:
    function: object
    #: Each is one argument, or a tuple of them.
    inputs: list
    rtol: float | None = None
    #: False only where the manual documents a dtype that differs from NumPy's.
    dtypes: bool = True
    #: The row is about mistakes, so no input need give a result.
    raises: bool = False
    #: For each code of a compile error, how many inputs get it in place of NumPy's exception.
    rejects: dict = field(default_factory=dict)
    #: What it covers without naming it, such as "operator.matmul" for `@`.
    covers: tuple = ()

    def __str__(self):
        code = self.function.__code__
        line = linecache.getline(code.co_filename, code.co_firstlineno).strip()
        return line.partition(": ")[2][:60] if "lambda" in line else code.co_name
