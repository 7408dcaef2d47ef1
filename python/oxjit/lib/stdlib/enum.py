"""Members of enums."""

import enum
from typing import Any

from oxjit import types
from oxjit._frontend.primitives import constant
from oxjit._frontend.structs import Struct
from oxjit.types._typeof import typeof


def _members(cls: type[enum.Enum], part: str) -> tuple[Any, ...]:
    return tuple(getattr(member, part) for member in cls)


def _class_name(cls: type) -> str:
    return cls.__name__


class Member(Struct):
    _noun = "a member of an enum"
    _key_is_value = False

    #: Its position among the members.
    _key: Any
    _enum: Any

    @classmethod
    def _from_python(cls, member: Any) -> tuple[Any, ...]:
        return _all(type(member)).index(member), type(member)

    @classmethod
    def _to_python(cls, key: Any, members: Any) -> Any:
        return list(members)[key]

    @classmethod
    def _type(cls, fields: tuple[Any, ...]) -> types.Type:
        if not isinstance(fields[1], types.Function):
            return super()._type(fields)
        members = fields[1].value
        dtype = types.unliteral(typeof(next(iter(members.__members__.values())).value))
        made: types.Type = (types.IntEnumMember if cls._unwraps else types.EnumMember)(members, dtype)
        return made

    @classmethod
    def _class_in_python(cls, typ: Any) -> type:
        members: type = typ.instance_class
        return members

    @property
    def value(self):
        return constant(_members, self._enum, "value")[self._key]

    @property
    def name(self):
        for place, name in enumerate(constant(_members, self._enum, "name")):
            if constant(_members, self._enum, "value")[place] == self.value:
                return name
        return ""

    def __eq__(self, other):
        return self is other

    def __hash__(self):
        return hash(self._key)

    def __str__(self):
        return constant(_class_name, self._enum) + "." + self.name

    def __repr__(self):
        return "<" + Member.__str__(self) + ": " + repr(self.value) + ">"


class WholeMember(Member):
    """A member whose value is an int, which is then its key. Flags can combine into members with no position."""

    _noun = Member._noun
    _key_is_value = True

    @classmethod
    def _from_python(cls, member: Any) -> tuple[Any, ...]:
        return member.value, type(member)

    @classmethod
    def _to_python(cls, key: Any, members: Any) -> Any:
        return members(key)

    @property
    def value(self):
        return self._key

    def __bool__(self):
        return self._key != 0 if constant(issubclass, self._enum, enum.Flag) else True


class IntMember(WholeMember):
    _noun = Member._noun
    _unwraps = True

    def __str__(self):
        return str(self._key)


def struct_for(cls: type[enum.Enum]) -> type[Member]:
    if issubclass(cls, int):
        return IntMember
    return WholeMember if all(type(value) is int for value in _members(cls, "value")) else Member


def _all(cls: type[enum.Enum]) -> tuple[enum.Enum, ...]:
    return tuple(cls)


def member_with_value(cls, value):
    for member in constant(_all, cls):
        if member.value == value:
            return member
    raise ValueError(f"{value} is not a valid {constant(_class_name, cls)}")


def _named(cls: type[enum.Enum]) -> tuple[tuple[str, enum.Enum], ...]:
    return tuple(cls.__members__.items())


def member_with_name(cls, name):
    for own, member in constant(_named, cls):
        if own == name:
            return member
    raise KeyError(name)
