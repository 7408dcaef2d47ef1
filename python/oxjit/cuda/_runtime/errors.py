"""The exceptions of `oxjit.cuda`. The native module raises them by name."""

import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from oxjit import config
from oxjit.errors import InternalError

_P = ParamSpec("_P")
_R = TypeVar("_R")
_PACKAGE = os.path.dirname(config.__file__) + os.sep

#: Compiled kernels by the number in their fault records. Each knows the classes of the exceptions that it raises.
kernels: WeakValueDictionary[int, Any] = WeakValueDictionary()


class CudaSupportError(ImportError):
    """A GPU is needed and there is none, or its driver is too old."""


class CudaDriverError(Exception):
    """The driver cannot do what was asked."""


class CudaAPIError(CudaDriverError):
    """A call to the driver failed, or would have. `code` is the driver's number for the cause."""

    def __init__(self, code: int, msg: str) -> None:
        super().__init__(code, msg)
        self.code, self.msg = code, msg

    def __str__(self) -> str:
        return self.msg


class OutOfMemoryError(CudaAPIError, MemoryError):
    """The device has too little free memory."""


class LaunchError(CudaAPIError, ValueError):
    """The device cannot run a kernel with this grid, block or amount of shared memory."""


def drop_own_frames(error: BaseException) -> None:
    """Starts its traceback at the user's code. That of a bug of ours stays whole."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_PACKAGE) and not isinstance(error, InternalError):
        entry = entry.tb_next
    error.__traceback__ = entry


def from_the_users_line(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For what users call to launch work."""

    @functools.wraps(function)
    def launch(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            drop_own_frames(error)
            raise

    return launch
