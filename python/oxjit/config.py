"""Settings. Each is read from `OXJIT_<name>` or else `NUMBA_<name>`, and may be assigned before it is needed."""

import os as _os


def _text(name: str, default: str = "") -> str:
    return _os.environ.get(f"OXJIT_{name}") or _os.environ.get(f"NUMBA_{name}") or default


def _number(name: str, least: int = 0) -> int | None:
    text = _text(name).strip()
    if text.isdecimal() and int(text) >= least:
        return int(text)
    if text:
        import warnings

        from oxjit.errors import NumbaInvalidConfigWarning

        variable = f"OXJIT_{name}" if _os.environ.get(f"OXJIT_{name}") else f"NUMBA_{name}"
        message = f"{variable} is ignored: it must be a whole number of at least {least}, not {text!r}"
        warnings.warn(message, NumbaInvalidConfigWarning, stacklevel=2)
    return None


#: `jit` and `njit` return the Python function itself.
DISABLE_JIT = _number("DISABLE_JIT") or 0
#: If not None, overrides every function's `boundscheck` option.
BOUNDSCHECK = _number("BOUNDSCHECK")
#: The default of the `allow_races` option.
ALLOW_RACES = _number("ALLOW_RACES") or 0
#: Check for signed overflow and reads of unwritten memory. It is `OXJIT_DEBUG`, as `NUMBA_DEBUG` means something else.
DEBUG_CHECKS = _os.environ.get("OXJIT_DEBUG") and _number("DEBUG") or 0
#: Where compiled code is kept between processes. If empty, the user's cache folder.
CACHE_DIR = _text("CACHE_DIR")
#: If not None, the most compiled code to keep there, in MiB.
CACHE_SIZE = _number("CACHE_SIZE")
DISABLE_CACHE = _number("DISABLE_CACHE") or 0
#: oxjit has one thread pool, which is safe under threads and `fork`. These two are kept but choose nothing.
THREADING_LAYER = _text("THREADING_LAYER", "default")
THREADING_LAYER_PRIORITY = _text("THREADING_LAYER_PRIORITY", "tbb omp workqueue").split()

#: The processors that this process may use.
NUMBA_DEFAULT_NUM_THREADS: int
#: The most threads that a parallel loop may use.
NUMBA_NUM_THREADS: int
NUM_THREADS: int


def _start_threads() -> None:
    """Tells the pool its size, once, before any compiled code runs."""
    global NUMBA_DEFAULT_NUM_THREADS, NUMBA_NUM_THREADS, NUM_THREADS
    if "NUMBA_DEFAULT_NUM_THREADS" in globals():
        return
    from oxjit import _native

    available = _native.max_threads()
    assigned = globals().get("NUM_THREADS") or globals().get("NUMBA_NUM_THREADS")
    NUMBA_NUM_THREADS = NUM_THREADS = assigned or _number("NUM_THREADS", least=1) or available
    _native.set_max_threads(NUM_THREADS)
    NUMBA_DEFAULT_NUM_THREADS = available


def _cache_settings() -> tuple[str | None, int | None]:
    """The native module calls this before each compilation."""
    megabytes = 0 if DISABLE_CACHE else CACHE_SIZE
    return _os.fsdecode(CACHE_DIR) if CACHE_DIR else None, megabytes and min(max(int(megabytes), 0), 1 << 32)


def __getattr__(name: str) -> int:
    if name not in ("NUMBA_DEFAULT_NUM_THREADS", "NUMBA_NUM_THREADS", "NUM_THREADS"):
        raise AttributeError(f"module 'oxjit.config' has no attribute {name!r}")
    _start_threads()
    return int(globals()[name])
