"""`guvectorize`."""

from __future__ import annotations

from types import FunctionType
from typing import Any

from oxjit import types as ox
from oxjit._ufuncs.gufunc import GUFunc
from oxjit._ufuncs.interpreted.bodies import for_typing
from oxjit._ufuncs.interpreted.integers import plain
from oxjit._ufuncs.interpreted.universal import Interpreted, handing_over
from oxjit._ufuncs.layout import Layout


class InterpretedGUFunc(Interpreted, GUFunc):
    """Its kernel is never typed. As for any that calls Python, the loop gives it copies that it may keep."""

    _compiled_class = GUFunc

    def __init__(self, py_func: FunctionType, options: dict[str, Any], layout: Layout) -> None:
        super().__init__(py_func, options, layout)
        self._kernel = handing_over(py_func, None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*plain(args), **kwargs)

    def _only_reads(self, signature: ox.Signature, inputs: set[int]) -> bool:
        return only_reads(self, signature, inputs)


def only_reads(gufunc: GUFunc, signature: ox.Signature, inputs: set[int]) -> bool:
    """As `GUFunc._only_reads`, for the kernel as it was written."""
    compiled = GUFunc(for_typing(gufunc.py_func, {}).py_func, gufunc.targetoptions, gufunc._layout)
    compiled._target_class = gufunc._target_class
    return compiled._only_reads(signature, inputs)
