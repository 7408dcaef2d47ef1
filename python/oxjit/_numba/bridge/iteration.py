"""Loops over a library's types, through the lowerings "getiter" and "iternext"."""

import enum
import functools
from collections.abc import Callable
from typing import Any

from oxjit import types
from oxjit._numba.bridge.families import IterableType, IteratorType
from oxjit._numba.bridge.lowering import body_for, implement, lowered_call, lowering_for

__all__ = ["RefType", "iternext_impl"]

RefType = enum.Enum("RefType", "NEW BORROWED UNTRACKED")


class _Step:
    """What one call of "iternext" gives."""

    def __init__(self, context: Any, builder: Any, typ: types.Type) -> None:
        self._context, self._pair = context, context.make_helper(builder, types.Optional(typ))

    def set_valid(self, is_valid: Any = True) -> None:
        self._pair.valid = (
            self._context.get_constant(types.boolean, is_valid) if isinstance(is_valid, bool) else is_valid
        )

    def set_exhausted(self) -> None:
        self.set_valid(False)

    def yield_(self, value: Any) -> None:
        self._pair.data = value


def iternext_impl(ref_type: Any = None) -> Callable[[Any], Any]:
    def decorate(generator: Any) -> Any:
        @functools.wraps(generator)
        def step(context: Any, builder: Any, sig: types.Signature, args: Any) -> Any:
            result = _Step(context, builder, sig.args[0].yield_type)  # type: ignore[attr-defined]
            generator(context, builder, sig, args, result)
            return result._pair._getvalue()

        return step

    return decorate


def _start(iterable: Any) -> Any:
    raise NotImplementedError


def _next(iterator: Any) -> Any:
    """The next item in a tuple, or None."""
    raise NotImplementedError


def _starting(iterable: Any) -> Any:
    if isinstance(iterable, IteratorType) and not lowering_for("getiter", [iterable]):
        return lambda iterable: iterable
    return lowered_call("getiter", iterable.iterator_type(iterable), [iterable], {})


@functools.cache
def _in_a_tuple(generator: Any) -> Any:
    @functools.wraps(generator)
    def step(context: Any, builder: Any, sig: types.Signature, args: Any) -> Any:
        pair, made = generator(context, builder, sig, args), context.make_helper(builder, sig.return_type)
        made.data = context.make_tuple(builder, sig.return_type.type, [builder.extract_value(pair, 0)])  # type: ignore[union-attr]
        made.valid = builder.extract_value(pair, 1)
        return made._getvalue()

    return step


def _stepping(iterator: Any) -> Any:
    generator = lowering_for("iternext", [iterator])
    signature = types.Optional(types.Tuple([iterator.yield_type]))(iterator)
    return generator and body_for(_in_a_tuple(generator), signature, [iterator], {})


implement(_start, _starting)
implement(_next, _stepping)


def _items(self):
    iterator = _start(self)
    while (step := _next(iterator)) is not None:
        yield step[0]


def methods_for(typ: types.Type) -> dict[str, Any]:
    return {"__iter__": _items} if isinstance(typ, IterableType) else {}
