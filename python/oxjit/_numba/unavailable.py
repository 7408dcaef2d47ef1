"""What the shim gives for the parts of Numba and llvmlite that are tied to Numba's code generator.

Libraries use those parts while they load, often for one feature among many. So such a name may decorate, be subclassed
and be called to declare things, and whatever is made from it is as unavailable as it is. The error comes as soon as
anything would depend on one: compiled code reaches it, Python uses it as a value, or it is called for its effect.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, NoReturn

from oxjit import types
from oxjit._frontend.callees import Callee
from oxjit.errors import TypingError, _Fault

# These only prepare Numba's code generator, so a call of one leaves nothing undone.
_PREPARATIONS = r"\._?(init(ialize\w*|_all|_extension)?|launch_threads|add_symbol|load_library\w*|set_option|refresh)$"
# These are given a class or a function, as declarations are, but act on a running program.
_ACTIONS = r"\.(gdb\w*|set_memory_manager|event\.(register|install_\w+))$"
# What Python does with a value.
_USES = """
    abs add and array complex contains enter exit float floordiv ge gt index int invert iter le len lt mod mul neg
    pow radd rand rfloordiv rmod rmul rpow rsub rtruediv setitem sub truediv
""".split()


def refusal(origin: str, user: str = "") -> TypingError:
    what = f"`{user}` is defined through `{origin}`, which" if user else f"`{origin}`"
    return TypingError(
        f"{what} is tied to Numba's own code generator, so oxjit cannot run it",
        code="numba-internals",
        fault=_Fault.UNAVAILABLE,
        help="write that part in Python, as a plain function or with `overload`",
    )


class Unavailable(types.Type, Callee):
    """It is a type, so that it can stand in a signature."""

    _origin: str
    #: The name of the function that it decorated.
    _user = ""
    #: Finds its attributes, where it may stand for a module.
    _members: Callable[[str], Any] | None = None
    #: Whether it stands for what a call gave.
    _is_result = False
    _open = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Takes whatever a library's subclass passes to the base that it named."""
        if any(map(_is_data, (*args, *kwargs.values()))):
            raise self._refusal()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ("name", "_code"):
            return self._origin if name == "name" else ("open", self._origin)
        if self._members:
            return self._members(name)
        made = unavailable(f"{self._origin}.{name}")
        made._is_result = self._is_result
        return made

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        decorated = args[0] if len(args) == 1 and isinstance(args[0], (FunctionType, type)) else None
        given = (*args, *kwargs.values())
        if (self._user and decorated is None) or any(map(_is_data, given)) or re.search(_ACTIONS, self._origin):
            raise self._refusal()
        declares = any(callable(each) for each in given) or re.search(_PREPARATIONS, self._origin)
        if not declares and _drops_result(sys._getframe(1)):
            raise self._refusal()
        made = unavailable(self._origin)
        made._is_result = decorated is None and not self._origin.endswith("available")
        if isinstance(decorated, FunctionType):
            made._user = decorated.__name__
        return made

    def __getitem__(self, key: Any) -> Unavailable:
        """Slicing makes an array's type. A name would look up a value."""
        if isinstance(key, str):
            raise self._refusal()
        return self

    def __bool__(self) -> bool:
        """A test for a feature finds none, but a call's answer is unknown."""
        if self._is_result:
            raise self._refusal()
        return False

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self._refusal()

    # The front end asks for these.
    _resolve = _as_compiled_value = _refuse

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __subclasscheck__(self, cls: type) -> bool:
        return False

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (type(self._origin.rpartition(".")[2], (Unavailable,), {"_origin": self._origin}),)

    def __reduce__(self) -> tuple[Any, ...]:
        return unavailable, (self._origin,)

    def _refusal(self) -> TypingError:
        return refusal(self._origin, self._user)


for _use in _USES:
    setattr(Unavailable, f"__{_use}__", Unavailable._refuse)


def unavailable(origin: str, members: Callable[[str], Any] | None = None) -> Unavailable:
    made = Unavailable()
    made._origin, made._members = origin, members
    return made


def _is_data(value: Any) -> bool:
    """Whether it is an array or a typed container, which no declaration takes."""
    from oxjit import typed

    cls = type(value)
    is_array = hasattr(cls, "__array_interface__") or hasattr(cls, "__cuda_array_interface__")
    return is_array or issubclass(cls, (typed.List, typed.Dict))


def _drops_result(caller: FrameType) -> bool:
    """Whether the call that this frame is making is a whole statement, and so is made only for its effect."""
    import dis

    later = (each for each in dis.get_instructions(caller.f_code) if each.offset > caller.f_lasti)
    return next(later).opname == "POP_TOP"
