"""What an instance of a plain class does where the class does not say."""

from typing import Any

from oxjit import types
from oxjit._frontend.primitives import constant, identity
from oxjit._frontend.structs import Struct
from oxjit.lib._register import implements


def is_instance(value: Any) -> bool:
    return isinstance(value, types._Instance)


def _opening(value: types._Instance) -> str:
    return f"<{value.instance_class.__module__}.{value.instance_class.__qualname__} object at "


class InstanceMethods(Struct):
    def __hash__(self):
        bits = identity(self) * -0x61C8864680B583EB
        return bits >> 32 ^ bits & 2**62 - 1

    def __repr__(self):
        return constant(_opening, self) + hex(identity(self) & -2) + ">"


@implements(id, when=is_instance)
def identity_of(instance):
    return identity(instance) & -2 if identity(instance) & 1 else -identity(instance)


@implements(method="__stepped__")
def stepped(iterator):
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item
