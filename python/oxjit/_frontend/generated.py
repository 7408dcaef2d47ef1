"""Bodies that are written as source at run time."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np


def generated(name: str, source: str, **variables: Any) -> FunctionType:
    """The function `call` that this source defines, as part of the library. The source holds no text of the user's."""
    scope = {"__name__": __name__, "np": np, **variables}
    exec(compile(source, "<oxjit>", "exec"), scope)
    function: FunctionType = scope["call"]
    function.__code__ = function.__code__.replace(co_name=name)
    return function


def with_parameter_names(function: FunctionType, names: Sequence[str]) -> FunctionType:
    """Renames its first parameters, so that a user's names can be keywords without being in the source."""
    code = function.__code__
    own = (f".{name}" for name in code.co_varnames[len(names) :])
    function.__code__ = code.replace(co_varnames=(*names, *own))
    return function
