"""The functions of `operator` that make other functions. The front end has the operators themselves."""

import operator

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant
from oxjit._frontend.structs import Struct
from oxjit.lib._register import implements


def _getting(get, keys):
    if len(keys) == 1:
        return lambda value: get(value, keys[0])
    return lambda value: tuple(get(value, key) for key in keys)


def _dotted(value, path):
    for name in literal_unroll(constant(_parts, path)):
        value = getattr(value, name)
    return value


def _parts(path: str) -> tuple[str, ...]:
    return tuple(path.split("."))


@implements(operator.itemgetter)
def itemgetter(*items):
    return _getting(operator.getitem, items)


@implements(operator.attrgetter)
def attrgetter(*attrs):
    return _getting(_dotted, attrs)


@implements(operator.methodcaller)
def methodcaller(name, /, *args, **named):
    return lambda value: getattr(value, name)(*args, **named)


class Getter(Struct, stands_for=(operator.itemgetter, operator.attrgetter)):
    """One that Python has made."""

    _noun = "a getter"

    _make: type
    _keys: tuple[object, ...]

    @classmethod
    def _from_python(cls, value: object) -> tuple[object, ...]:
        return tuple(value.__reduce__())

    @classmethod
    def _to_python(cls, *fields: type) -> object:
        return fields[0](*fields[1])  # type: ignore[misc]

    def __call__(self, value):
        return self._make(*self._keys)(value)
