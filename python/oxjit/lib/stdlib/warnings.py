"""`warnings.warn`, which the interpreter carries out, and `np.errstate`."""

import warnings
from typing import Any

import numpy as np

from oxjit._frontend.primitives import ask_python, constant
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError, _Fault
from oxjit.lib._register import implements


def _warn(message: Any, category: Any) -> None:
    """Compiled code has no frames, so the warning points at the Python code that called it."""
    warnings.warn(message, category, stacklevel=2)


@implements(warnings.warn)
def warn(message, category=None, stacklevel=1):
    ask_python(_warn, None, message, category)


def _vet_actions(*actions: Any) -> None:
    for action in actions:
        if not (action is None or (isinstance(action, str) and action in ("ignore", "warn"))):
            message = 'compiled code keeps no floating-point flags, so `np.errstate` can only "ignore" or "warn"'
            help = "test the result with `np.isfinite`, and raise"
            raise TypingError(message, code="unsupported-call", fault=_Fault.UNSUPPORTED, help=help)


class Quiet(Struct):
    """Arithmetic in compiled code never warns, so there is nothing to set."""

    _noun = "`np.errstate`"

    def __with__(self):
        return lambda *_: None


@implements(np.errstate)
def errstate(*, all=None, divide=None, over=None, under=None, invalid=None):
    constant(_vet_actions, all, divide, over, under, invalid)
    return Quiet()
