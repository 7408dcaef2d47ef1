"""Which Python body implements a function, method or attribute for given argument types."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from types import BuiltinMethodType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from oxjit import _hooks, types
from oxjit.errors import NumbaError, TypingError, _Fault

Types = Sequence[types.Type]
Keywords = dict[str, types.Type]
Receiver = type | types.Type | tuple[type | types.Type, ...] | None

_VARARGS, _VARKEYWORDS = 0x04, 0x08

#: Whether what is being compiled is a CUDA kernel or a device function.
IN_KERNEL = ContextVar("IN_KERNEL", default=False)


class Registration:
    """`function` is either the body itself, or an overload that looks at the types and returns a body."""

    __slots__ = ("for_kernels", "function", "is_body", "on", "options", "priority", "topic", "when")

    def __init__(
        self,
        function: Any,
        is_body: bool,
        on: Receiver = None,
        when: Callable[..., object] | None = None,
        options: dict[str, Any] | None = None,
        for_kernels: bool = False,
        priority: int = 0,
    ) -> None:
        self.for_kernels, self.priority = for_kernels, priority
        self.function, self.is_body, self.on, self.when, self.options = function, is_body, on, when, options
        #: The library's module whose import made this registration. Empty for a user's.
        self.topic = _topic_being_imported()

    @property
    def receivers(self) -> tuple[Any, ...]:
        return self.on if isinstance(self.on, tuple) else (self.on,)

    def receives(self, receiver: types.Type) -> bool:
        return any(on is None or _is_among(receiver, on) for on in self.receivers)


def _is_among(receiver: types.Type, on: type | types.Type) -> bool:
    """`on` is a type, a class of types, or a `Struct` class."""
    if not isinstance(on, type):
        return on == receiver
    return isinstance(receiver, on) or (isinstance(receiver._methods, type) and issubclass(receiver._methods, on))


def _topic_being_imported() -> str:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    module = "" if frame is None else str(frame.f_globals.get("__name__"))
    return module.removeprefix("oxjit.lib.") if module.startswith("oxjit.lib.") else ""


#: By the function itself, or by ("method", name), ("attribute", name) or ("class", a class that a struct stands for).
registrations: dict[Any, list[Registration]] = {}
#: The options given to `register_jitable`.
jitable: dict[FunctionType, dict[str, Any]] = {}
#: Each gives what stands for a Python object in compiled code, or None to leave that to the rest.
converters: list[Callable[[Any], Any]] = []
#: Each is called once, before anything is next looked up, and may register more.
initialisers: list[Callable[[], object]] = [lambda: _hooks.load_extensions()]


def initialise() -> None:
    while initialisers:
        initialisers.pop()()


def register(target: Any, registration: Registration) -> None:
    known = registrations.setdefault(target, [])
    for other in known if registration.topic else ():
        # Topics are imported in any order, so that must never be what decides between them.
        if other.topic not in ("", registration.topic) and other.priority == registration.priority:
            raise ValueError(
                f"{other.topic} and {registration.topic} both implement {index_key(target)}: "
                "give the body to try first a higher `priority`"
            )
    known.append(registration)


def index_key(target: Any) -> str:
    """A target's name in the library's index. It leaves out the private modules that move between NumPy versions."""
    if isinstance(target, tuple):
        return f"{target[0]}:{index_key(target[1]) if target[0] == 'class' else target[1]}"
    name, owner = getattr(target, "__name__", ""), getattr(target, "__self__", None)
    if isinstance(target, np.ufunc):
        return f"{'scipy' if getattr(sys.modules.get('scipy.special'), name, None) is target else 'numpy'}.{name}"
    if isinstance(owner, np.ufunc):
        return f"numpy.ufunc.{name}"
    if isinstance(target, (BuiltinMethodType, MethodType)) and not isinstance(owner, (ModuleType, type(None))):
        module = (owner if isinstance(owner, type) else type(owner)).__module__
    else:
        module = getattr(target, "__module__", None) or ""
    if module.startswith("numpy.random"):  # It has its own `power`, which must not be imported for `np.power`.
        return f"numpy.random.{name}"
    return f"{module.partition('.')[0].lstrip('_')}.{name}"


def candidates(target: Any, library: bool = True) -> list[Registration]:
    """Users' registrations, the latest first, and then the library's, by priority and then as written."""
    initialise()
    if library:
        _hooks.load_library(index_key(target))
    try:
        found = registrations.get(target, ())
    except TypeError:  # An unhashable object, for which nothing can have been registered.
        return []
    users = [each for each in reversed(found) if not each.topic and (IN_KERNEL.get() or not each.for_kernels)]
    users.sort(key=lambda each: not each.for_kernels)
    if not library:
        return users
    return users + sorted((each for each in found if each.topic), key=lambda each: -each.priority)


def select(found: list[Registration], args: Types, keywords: Keywords) -> tuple[Any, Registration] | None:
    """The first body that takes these types. If none does, raises what an overload said against them."""
    objection: Exception | None = None
    misfits = []
    for registration in found:
        try:
            if not registration.is_body:
                body = _overload_for(registration.function, args, keywords)
            elif binds(registration.function, len(args), keywords):
                body = registration.function if _passes(registration, args, keywords) else None
            else:
                misfits.append((registration.function, registration))
                continue
        except (NumbaError, TypeError) as error:
            objection = objection or error
            continue
        if body is None:
            continue
        if not isinstance(getattr(body, "py_func", body), FunctionType):
            name = registration.function.__name__
            raise TypingError(
                f"the overload `{name}` must return a function or None, not {body!r}",
                code="bad-overload",
                fault=_Fault.UNSUPPORTED,
                help="return a function with the same parameters, which computes the result",
            )
        return body, registration
    if objection is not None:
        raise objection
    # The compiler says which argument is missing or unexpected, but only if no body would take that many.
    takers = (each for each in found if not each.is_body or binds(each.function, len(args), keywords))
    return None if any(takers) else max(misfits, key=lambda misfit: misfit[0].__code__.co_argcount, default=None)


def _overload_for(overload: Callable[..., Any], args: Types, keywords: Keywords) -> Any:
    """One that declines constants is asked again with their plain types."""
    body = overload(*args, **keywords)
    if body is None and any(isinstance(arg, types.Literal) for arg in (*args, *keywords.values())):
        return overload(*map(types.unliteral, args), **{name: types.unliteral(arg) for name, arg in keywords.items()})
    return body


def binds(function: FunctionType, count: int, keywords: Keywords) -> bool:
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    if count > len(positional) and not code.co_flags & _VARARGS:
        return False
    first_nameable = max(min(count, len(positional)), code.co_posonlyargcount)
    nameable = code.co_varnames[first_nameable : len(positional) + code.co_kwonlyargcount]
    required = positional[count : len(positional) - len(function.__defaults__ or ())]
    return all(name in nameable for name in keywords) and all(name in keywords for name in required)


def _passes(registration: Registration, args: Types, keywords: Keywords) -> bool:
    """Calls `when` with as many of the arguments as it has parameters for."""
    when = registration.when
    if when is None:
        return True
    body, code = registration.function.__code__, when.__code__
    ordered, named = list(args), dict(keywords)
    for name in body.co_varnames[len(args) : body.co_argcount]:
        if name not in named:
            break
        ordered.append(named.pop(name))
    if not code.co_flags & _VARARGS:
        del ordered[code.co_argcount :]
    if not code.co_flags & _VARKEYWORDS:
        wanted = code.co_varnames[len(ordered) : code.co_argcount + code.co_kwonlyargcount]
        named = {name: value for name, value in named.items() if name in wanted}
    return bool(when(*ordered, **named))


def known_names(prefix: str) -> Iterator[str]:
    """The names in the library's index that follow this prefix."""
    return (key.removeprefix(prefix) for key in _hooks.library_keys() if key.startswith(prefix))
