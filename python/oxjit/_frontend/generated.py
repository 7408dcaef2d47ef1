"""Bodies that are written as source at run time."""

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
