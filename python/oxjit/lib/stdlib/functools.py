"""`functools.partial`. A bound method enters compiled code as one too."""

import functools
from collections.abc import Callable
from typing import Any

from oxjit._frontend.generated import generated
from oxjit._frontend.primitives import constant
from oxjit._frontend.structs import Struct
from oxjit.lib._register import implements


@functools.cache
def _constant_names(names: tuple[str, ...]) -> Callable[[], tuple[str, ...]]:
    """A function stays a constant in a list, where strings would become data."""
    return lambda: names


def _caller(stored: Callable[[], tuple[str, ...]], given: Callable[[], tuple[str, ...]]) -> Any:
    """A body that passes the stored values by their names, but for those that the call gives itself."""
    names = stored()
    passed = "".join(f", **{{names[{at}]: values[{at}]}}" for at, name in enumerate(names) if name not in given())
    source = f"def call(function, args, values, named): return function(*args{passed}, **named)"
    return generated("partial", source, names=names)


def _names(named):
    return constant(_constant_names, tuple(name for name, _ in named._pairs))


class Partial(Struct, stands_for=functools.partial):
    _noun = "a partial function"

    func: Any
    args: Any
    _names: Any
    _values: Any

    @classmethod
    def _from_python(cls, value: functools.partial[Any]) -> tuple[Any, ...]:
        return value.func, value.args, _constant_names(tuple(value.keywords)), tuple(value.keywords.values())

    @classmethod
    def _to_python(cls, function: Any, args: Any, names: Any, values: Any) -> Any:
        return functools.partial(function, *args, **dict(zip(names(), values, strict=True)))

    def __call__(self, /, *args, **named):
        return constant(_caller, self._names, _names(named))(self.func, self.args + args, self._values, named)


@implements(functools.partial)
def partial(function, /, *args, **named):
    return Partial(function, args, _names(named), tuple(value for _, value in named._pairs))
