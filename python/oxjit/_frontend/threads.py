"""How many threads parallel code uses."""

import operator

from oxjit import _native, config

_NEEDS_INTERPRETER = True

config._start_threads()


def get_num_threads() -> int:
    """The number of threads that this thread's parallel loops use."""
    return _native.thread_count()


def set_num_threads(n: int) -> None:
    """Limits this thread's parallel loops to `n` threads, from 1 to `config.NUMBA_NUM_THREADS`."""
    count, most = operator.index(n), _native.max_threads()
    if not 1 <= count <= most:
        raise ValueError(f"the number of threads must be between 1 and {most}, not {count}")
    _native.set_thread_count(count)


def get_thread_id() -> int:
    """In a parallel loop, a number below `get_num_threads()` that no other thread of the loop has. Elsewhere 0."""
    return 0


def threading_layer() -> str:
    """The name of the thread pool. There is only one."""
    return "oxjit"
