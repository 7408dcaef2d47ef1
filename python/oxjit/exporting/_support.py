"""The Python half of an exported module, whose source it holds. So this imports nothing of oxjit's."""

import builtins
import collections
import functools
import struct
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy import memmap, ndarray  # noqa: F401

module: Any = None
#: For each function: its name, its parameters' names, its defaults, and its signatures as text.
FUNCTIONS: list[tuple[str, list[str], dict[str, Any], list[str]]] = []
#: For each site: its class's name and that of the nearest built-in one, its arguments, and its place with its callers'.
SITES: list[tuple[str, str, list[Any], list[tuple[str, str, int]]]] = []
#: For each kind of value that compiled code holds as a plainer one: its kind, and what else converting it needs.
CONVERSIONS: list[tuple[Any, ...]] = []


def start(made: Any) -> None:
    global module
    module = made
    for name, base, _, _ in SITES:
        if name != base and not hasattr(module, name):
            setattr(module, name, type(name, (getattr(builtins, base),), {"__module__": module.__name__}))
    for number, conversion in enumerate(CONVERSIONS):
        if conversion[0] == "named":
            vars(module).setdefault(conversion[1], class_of(number))


@functools.cache
def class_of(conversion: int) -> Any:
    kind, *details = CONVERSIONS[conversion]
    if kind == "named":
        return collections.namedtuple(*details, module=module.__name__)
    return np.lib.format.descr_to_dtype(details[0])


def take_converted(conversion: int, given: Any) -> Any:
    """The plainer value, or `NotImplemented`."""
    match CONVERSIONS[conversion]:
        case ("named", _, fields) if getattr(given, "_fields", fields) == fields:
            return given
        case ("text",) if isinstance(given, str):
            return np.frombuffer(given.encode("utf-32-le", "surrogatepass"), np.uint32)
        case ("constant", text) if isinstance(given, str) and given == text:
            return None
        case ("view", _, stored, has_own_axis) if type(given) in (ndarray, memmap, np.recarray):
            if given.dtype == class_of(conversion):
                return np.asarray(given)[(..., *[None] * has_own_axis)].view(stored)
    return NotImplemented


def give_converted(conversion: int, plain: Any) -> Any:
    match CONVERSIONS[conversion]:
        case ("named", *_):
            return class_of(conversion)(*plain)
        case ("text",):
            return plain.tobytes().decode("utf-32-le", "surrogatepass")
        case ("constant", text):
            return text
        case (*_, has_own_axis):
            return plain.view(class_of(conversion))[(..., *[0] * has_own_axis)]


def gufunc(keeping: np.ufunc, zeroing: np.ufunc) -> Any:
    """NumPy does not tell a loop which outputs it has allocated, and those must start from zero."""

    def call(*args: Any, **keywords: Any) -> Any:
        out = args[keeping.nin :] or keywords.get("out")
        given = sum(each is not None and each is not ... for each in (out if isinstance(out, tuple) else (out,)))
        if given not in (0, keeping.nout):
            raise TypeError(f"{keeping.__name__}() takes all {keeping.nout} of its outputs, or none")
        return (keeping if given else zeroing)(*args, **keywords)

    call.__name__ = call.__qualname__ = keeping.__name__
    call.__doc__, call.__module__ = keeping.__doc__, module.__name__
    vars(call).update({name: getattr(keeping, name) for name in ("signature", "nin", "nout", "types")})
    return call


def value(part: Any, words: Iterator[bytes]) -> Any:
    match part:
        case ("message", pieces):
            return "".join(str(value(piece, words)) for piece in pieces)
        case ("formatted", parts):
            return "".join(format(value(shown, words), value(spec, words)) for shown, spec in parts)
        case ("shape", ndim):
            return tuple(value(("int",), words) for _ in range(ndim))
        case (kind,):
            return struct.unpack_from({"bool": "?", "int": "q", "uint": "Q", "float": "d"}[kind], next(words))[0]
    return part


def fail(failure: bytes) -> NoReturn:
    words = (failure[start : start + 8] for start in range(0, len(failure), 8))
    name, base, arguments, trace = SITES[value(("uint",), words)]
    error = getattr(builtins if name == base else module, name)(*[value(each, words) for each in arguments])
    for file, function, line in trace:
        error.add_note(f"in `{function}`, at line {line} of {file}")
    raise error


def call_bound(function: int, values: tuple[Any, ...], keywords: tuple[str, ...] | None) -> Any:
    name, parameters, defaults, _ = FUNCTIONS[function]
    count = len(values) - len(keywords or ())
    if count > len(parameters):
        raise TypeError(f"{name}() takes {len(parameters)} arguments, but {count} were given")
    given = dict(zip(parameters, values[:count], strict=False))
    for keyword, argument in zip(keywords or (), values[count:], strict=True):
        if keyword in given or keyword not in parameters:
            raise TypeError(f"{name}() got {'a second' if keyword in given else 'an unexpected'} argument {keyword!r}")
        given[keyword] = argument
    given = defaults | given
    if missing := [each for each in parameters if each not in given]:
        raise TypeError(f"{name}() is missing the argument {missing[0]!r}")
    return getattr(module, name)(*map(given.get, parameters))


def described(given: Any) -> str:
    if type(given) is not ndarray:
        return repr(given) if isinstance(given, int | float | complex | None) else type(given).__name__
    order = "C-ordered" if given.flags.c_contiguous else "F-ordered" if given.flags.f_contiguous else "strided"
    return f"{'' if given.flags.writeable else 'read-only '}{order} {given.ndim}-dimensional {given.dtype} array"


def refuse(function: int, values: tuple[Any, ...]) -> NoReturn:
    name, _, _, signatures = FUNCTIONS[function]
    raise TypeError(f"{name}() takes {' or '.join(signatures)}, but was given ({', '.join(map(described, values))})")
