"""The library's routines for hash tables, compiled for Python to call.

Unlike `njit`, these hold when DISABLE_JIT is set: the bodies exist only in compiled code.
"""

import functools

from oxjit._dispatch.dispatcher import Dispatcher


@functools.cache
def dict_routine(name: str) -> Dispatcher:
    from oxjit.lib.containers import dicts

    return Dispatcher(getattr(dicts, name), {})


@functools.cache
def set_routine(name: str) -> Dispatcher:
    from oxjit.lib.containers import sets

    return Dispatcher(getattr(sets, name), {})
