"""The thread pool's settings, from compiled code."""

import numpy as np

from oxjit._frontend import threads
from oxjit._frontend.primitives import runtime
from oxjit.lib._register import implements


@implements(threads.get_num_threads)
def get_num_threads():
    return int(runtime("oxjit_get_num_threads", np.int64))


@implements(threads.get_thread_id)
def get_thread_id():
    return int(runtime("oxjit_get_thread_id", np.int64))


@implements(threads.set_num_threads)
def set_num_threads(n):
    if runtime("oxjit_set_num_threads", np.int64, np.int64(n)) == 0:
        raise ValueError(f"the number of threads must be between 1 and config.NUMBA_NUM_THREADS, not {n}")
