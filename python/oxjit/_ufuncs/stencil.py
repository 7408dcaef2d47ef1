"""`stencil`: a kernel whose indices are relative to an element, applied to every element of an array."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, overload

import numpy as np

from oxjit import config
from oxjit._dispatch.base import Decorated, plain_function
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.callees import Resolution, call_of
from oxjit.errors import NumbaValueError
from oxjit.lib._register import implements
from oxjit.lib.api.stencils import Stencil, swept
from oxjit.types._signatures import parameter_names

_OPTIONS = ("neighborhood", "cval", "standard_indexing")


@overload
def stencil(func_or_mode: str = "constant", **options: Any) -> Callable[[Callable[..., Any]], StencilFunc]: ...
@overload
def stencil(func_or_mode: Callable[..., Any], **options: Any) -> StencilFunc: ...
def stencil(func_or_mode: Any = "constant", **options: Any) -> Any:
    """Makes a function of arrays from a kernel in which `a[0, -1]` means the element to the left of the current one.

    Where the kernel would reach past an edge, the result is `cval`, or 0. The reach is found from the kernel's indices
    if they are constants, and is otherwise given as `neighborhood`, the least and the greatest index on each axis.
    The arrays named in `standard_indexing` are indexed in the usual way. A call may pass `out=`.
    """
    for name in options:
        # Only compiled code may give `index_offsets`, and with DISABLE_JIT it comes here.
        if name not in _OPTIONS and not (name == "index_offsets" and config.DISABLE_JIT):
            raise NumbaValueError(f"`stencil` has no option `{name}`; it has {', '.join(_OPTIONS)}", code="bad-stencil")
    if not isinstance(func_or_mode, str):
        if config.DISABLE_JIT:
            from oxjit._ufuncs.interpreted.stencil import InterpretedStencil

            return InterpretedStencil(plain_function("stencil", func_or_mode), options)
        return StencilFunc(plain_function("stencil", func_or_mode), options)
    if func_or_mode != "constant":
        help = "for other borders, use `np.pad` first"
        raise NumbaValueError(
            f"the mode of a stencil is 'constant', not {func_or_mode!r}", code="bad-stencil", help=help
        )
    return functools.partial(stencil, **options)


def _checked_neighborhood(given: Any) -> tuple[tuple[int, int], ...] | None:
    if given is None:
        return None
    try:
        bounds = np.asarray(given)
    except ValueError:
        bounds = np.empty(0)
    if bounds.ndim != 2 or bounds.shape[1] != 2 or bounds.dtype.kind not in "iu" or any(bounds[:, 0] > bounds[:, 1]):
        message = f"`neighborhood` holds the least and the greatest index for each axis, not {given!r}"
        raise NumbaValueError(message, code="bad-stencil", help="write `((-1, 1),)` for one axis")
    return tuple((low, high) for low, high in bounds.tolist())


class StencilFunc(Decorated):
    """What `stencil` makes. Python and compiled code can both call it."""

    def __init__(self, py_func: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(py_func, options)
        self.options = options
        self._neighborhood = _checked_neighborhood(options.get("neighborhood"))
        names, standard = parameter_names(py_func), options.get("standard_indexing") or ()
        standard = (standard,) if isinstance(standard, str) else standard
        for name in standard:
            if name not in names[1:]:
                message = f"`standard_indexing` names {name!r}, but can name only the parameters {names[1:]}"
                raise NumbaValueError(message, code="bad-stencil", help="the first array is always indexed relatively")
        self._body = _body(
            Dispatcher(py_func, {}), self.neighborhood, options.get("cval"), tuple(map(names.index, standard))
        )
        self._caller = Dispatcher(_caller(self), {})

    @property
    def neighborhood(self) -> tuple[tuple[int, int], ...] | None:
        return self._neighborhood

    @neighborhood.setter
    def neighborhood(self, given: Any) -> None:
        self.targetoptions = {**self.options, "neighborhood": _checked_neighborhood(given)}
        self.recompile()

    def __call__(self, *args: Any, out: Any = None, **named: Any) -> Any:
        if named:
            bound = inspect.signature(self.py_func).bind(*args, **named)
            bound.apply_defaults()
            args = bound.args
        result = self._caller(out, *args)
        return result if out is None else out

    def __repr__(self) -> str:
        return f"<oxjit stencil {self.__name__!r}>"

    def _resolve(self, args: list[Any], keywords: list[tuple[str, Any]]) -> Resolution:
        return call_of(self._body)


def _body(kernel: Dispatcher, neighborhood: Any, cval: Any, standard: tuple[int, ...]) -> Any:
    def stencil(*args, out=None):
        return swept(kernel, args, out, neighborhood, cval, standard)

    return stencil


def _caller(stencil: StencilFunc) -> Any:
    def call(out, *args):
        return stencil(*args, out=out)

    # Messages name the function that is compiled.
    call.__name__ = stencil.__name__
    return call


@implements(stencil)
def make_stencil(func_or_mode, *, neighborhood=None, cval=None, index_offsets=None):
    return Stencil(func_or_mode, neighborhood, cval, index_offsets)
