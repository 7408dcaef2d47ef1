"""The context managers of compiled code. The front end calls `__with__` at the start of the block."""

from typing import Any

import numpy as np

from oxjit._frontend import contexts
from oxjit._frontend.primitives import ask_python, call_python
from oxjit._frontend.structs import Struct
from oxjit.lib._register import implements


class Interpreted(Struct):
    _noun = "`objmode`"

    declared: Any

    def __with__(self):
        return self.declared


class Chunks(Struct):
    _noun = "`parallel_chunksize`"

    size: Any

    def __with__(self):
        previous = set_parallel_chunksize(self.size)
        return lambda *_: set_parallel_chunksize(previous)


@implements(contexts.objmode)
def objmode(**declared):
    return Interpreted(declared)


@implements(contexts.parallel_chunksize)
def parallel_chunksize(n):
    return Chunks(n)


@implements(contexts.get_parallel_chunksize)
def get_parallel_chunksize():
    return int(ask_python(contexts.get_parallel_chunksize, np.int64))


@implements(contexts.set_parallel_chunksize)
def set_parallel_chunksize(n):
    return int(call_python(contexts.set_parallel_chunksize, np.int64, n))
