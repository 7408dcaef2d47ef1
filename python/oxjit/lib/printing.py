"""`print`, which the interpreter carries out so that it follows `sys.stdout`."""

import sys
from typing import Any

from oxjit._primitives import call_python
from oxjit.lib._register import implements


def _write(values: tuple[Any, ...], sep: str | None, end: str | None, flush: bool) -> None:
    # One write keeps the line whole when threads print at once.
    line = (" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else end)
    print(line, end="", file=sys.stdout, flush=flush)


@implements(print)
def print_values(*values, sep=None, end=None, flush=False):
    call_python(_write, None, values, sep, end, flush)
