"""NumPy's `__array_ufunc__` protocol, by which an operand takes a call over."""

from __future__ import annotations

from typing import Any

import numpy as np

from oxjit._ufuncs.elements import PLAIN


def as_outputs(out: Any) -> tuple[Any, ...]:
    """What `out=` holds."""
    return out if isinstance(out, tuple) else () if out is None else (out,)


def offer_call(ufunc: Any, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], inputs: int) -> Any:
    """Offers the call to arguments such as a pandas Series, as NumPy does. NotImplemented if there is none."""
    outputs = args[inputs:] or as_outputs(kwargs.get("out"))
    takers: list[Any] = []
    for value in (*args[:inputs], *outputs, kwargs.get("where")):
        cls: Any = type(value)
        if cls in PLAIN or getattr(cls, "__array_ufunc__", np.ndarray.__array_ufunc__) is np.ndarray.__array_ufunc__:
            continue
        if cls.__array_ufunc__ is None:
            raise TypeError(f"operand '{cls.__name__}' does not support ufuncs (__array_ufunc__=None)")
        if not any(type(taker) is cls for taker in takers):
            parents = [index for index, taker in enumerate(takers) if isinstance(value, type(taker))]
            takers.insert(parents[0] if parents else len(takers), value)
    if not takers:
        return NotImplemented
    passed = {name: value for name, value in kwargs.items() if name != "out"}
    if any(output is not None for output in outputs):
        passed["out"] = (*outputs, *[None] * (ufunc.nout - len(outputs)))
    offered = _Renamed(ufunc) if _is_standard_name(ufunc.__name__) else ufunc
    for taker in takers:
        result = type(taker).__array_ufunc__(taker, offered, method, *args[:inputs], **passed)
        if result is not NotImplemented:
            return result
    names = ", ".join(repr(type(taker).__name__) for taker in takers)
    raise TypeError(f"operand type(s) all returned NotImplemented from __array_ufunc__ of {ufunc!r}: {names}")


def _is_standard_name(name: str) -> bool:
    return isinstance(vars(np).get(name), np.ufunc) or any(hasattr(int, f"__{side}{name}__") for side in ("", "r"))


class _Renamed:
    """A ufunc under another name. Containers know NumPy's ufuncs by name, and would take a user's `add` for `+`."""

    def __init__(self, ufunc: Any) -> None:
        self._ufunc, self.__name__ = ufunc, f"{ufunc.__name__}_"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__getattr__("__call__")(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ufunc, name)

    def __reduce__(self) -> Any:
        return _Renamed, (self._ufunc,)
