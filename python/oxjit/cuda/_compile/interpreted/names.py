"""Makes the names in `oxjit.cuda` work in the interpreter. Compiled code finds in them what it did before.

The objects are changed in place, since a program may have imported them before it set `DISABLE_JIT`.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from oxjit import _native
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.registry import Registration, register
from oxjit._ufuncs.interpreted.integers import plain, widened
from oxjit.cuda._compile.interpreted import intrinsics as interpreted
from oxjit.cuda._compile.interpreted.block import running
from oxjit.cuda._device import cache_hints, intrinsics, libdevice
from oxjit.cuda._device.atomics import atomic
from oxjit.cuda._device.vectors import VECTOR_TYPES
from oxjit.types._typeof import TypeCode

# The others, such as `any_sync`, are written on these.
_OF_THREADS = """grid gridsize syncthreads syncthreads_count syncwarp nanosleep shfl_sync shfl_up_sync shfl_down_sync
shfl_xor_sync ballot_sync match_any_sync match_all_sync activemask lanemask_lt"""
_FENCES = "threadfence threadfence_block threadfence_system"
_OF_NUMBERS = "popc clz ffs brev fma cbrt selp"


@functools.cache
def prepare() -> None:
    for name in _OF_THREADS.split():
        _redirect(getattr(intrinsics, name), getattr(interpreted, name))
    for name in _FENCES.split():
        _redirect(getattr(intrinsics, name), interpreted.fence)
    _redirect(intrinsics.shared.array, interpreted.shared_array)
    _redirect(intrinsics.local.array, interpreted.local_array)
    _redirect(cache_hints.ldcv, interpreted.ldcv)
    of_numbers = [getattr(intrinsics, name) for name in _OF_NUMBERS.split()]
    for function in {*of_numbers, *VECTOR_TYPES.values(), *libdevice.FUNCTIONS.values()}:
        _redirect(function, _natively(function))
    for name in vars(atomic):
        if not name.startswith("_"):
            function = getattr(atomic, name)
            _redirect(function, _noting_waits(_natively(function), has_index=name != "compare_and_swap"))
    sys.modules["oxjit.cuda"].__class__ = _WithLane
    # CPython 3.15 would pass over the property once it has specialised a read of the module.
    vars(sys.modules["oxjit.cuda"]).pop("laneid", None)


def _copy(function: Any) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__name__ = function.__name__
    return copy


def _redirect(function: Any, target: Callable[..., Any]) -> None:
    """The interpreter's calls of the function go to `target`, and the compiler's to its present body."""
    register(function, Registration(_copy(function), is_body=True))
    function.__code__ = _forwarding_code(len(function.__closure__ or ())).replace(co_name=function.__name__)
    function.__defaults__, function.__kwdefaults__ = None, {"_target": target}


@functools.cache
def _forwarding_code(cells: int) -> Any:
    """A function's new code must have as many captured variables as its old."""
    names = "".join(f"cell{number}, " for number in range(cells))
    source = f"""
def outer({names}):
    def forward(*args, _target, **kwargs):
        return _target(*args, **kwargs)
        ({names})
    return forward
"""
    scope: dict[str, Any] = {}
    exec(compile(source, "<oxjit>", "exec"), scope)
    return scope["outer"](*range(cells)).__code__


def _natively(function: Any) -> Callable[..., Any]:
    """For a routine that needs no thread, and so is the compiled one, as NumPy's are."""
    body = _copy(function)
    compiled = functools.cache(lambda: Dispatcher(body, {"error_model": "numpy"}))
    results: dict[Any, TypeCode] = {}

    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = tuple(map(plain, args)), {name: plain(each) for name, each in kwargs.items()}
        value = compiled()(*args, **kwargs)
        key = (*map(_native.type_code, (*args, *kwargs.values())), *kwargs)
        if key not in results:
            results[key] = compiled()._version_for(*args, **kwargs).signature()[1]
        return _retyped(value, results[key])

    return call


def _retyped(value: Any, code: Any) -> Any:
    """Compiled code returns Python's numbers, which have lost their dtypes."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_retyped, value, code[1]))
    return widened(np.dtype(code[1]).type(value)) if code[0] == "scalar" and not code[2] else value


def _noting_waits(update: Callable[..., Any], has_index: bool) -> Callable[..., Any]:
    """An atomic operation that changes nothing is how a thread waits for another."""

    def call(ary: Any, *args: Any, **kwargs: Any) -> Any:
        old = update(ary, *args, **kwargs)
        if plain(ary)[(args[0] if args else kwargs["idx"]) if has_index else 0].tobytes() == plain(old).tobytes():
            interpreted.idle()
        return old

    return call


class _OfRunningThread(intrinsics.Dim3):
    """What `threadIdx` and its kin are during a launch."""

    __slots__ = ()

    def _numbers(self) -> tuple[Any, ...]:
        if (thread := running.thread) is None:
            return tuple(super().__iter__())
        if self is intrinsics.threadIdx:
            return thread.index
        if self is intrinsics.blockIdx:
            return thread.block.index
        return thread.block.size if self is intrinsics.blockDim else thread.block.grid

    x, y, z = (property(operator.itemgetter(axis)) for axis in range(3))

    def __getitem__(self, index: Any) -> Any:
        return self._numbers()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._numbers())

    def __repr__(self) -> str:
        return repr(intrinsics.Dim3(*self))


_launches: list[None] = []
_launches_lock = threading.Lock()


@contextlib.contextmanager
def positions_of_threads() -> Iterator[None]:
    """Only meanwhile, since the compiler would take the subclass's methods for the user's."""

    def count(change: Callable[[], object]) -> None:
        with _launches_lock:
            change()
            for each in (intrinsics.threadIdx, intrinsics.blockIdx, intrinsics.blockDim, intrinsics.gridDim):
                each.__class__ = _OfRunningThread if _launches else intrinsics.Dim3

    count(lambda: _launches.append(None))
    try:
        yield
    finally:
        count(_launches.pop)


class _WithLane(ModuleType):
    @property
    def laneid(self) -> Any:
        return running.thread.lane if running.thread else intrinsics.laneid
