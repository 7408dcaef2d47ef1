"""The wording of errors. Nothing imports this until something has gone wrong."""

from __future__ import annotations

import ast
import difflib
import functools
import sys
from collections.abc import Generator, Iterable
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType, TracebackType
from typing import Any

import numpy as np

from oxjit import _registry, types
from oxjit._typeof import dtype_name, is_described
from oxjit.errors import InternalError, NumbaError, TypingError

_TO_THE_END = 2**32 - 1


def closest(name: str, known: Iterable[str]) -> str | None:
    matches = difflib.get_close_matches(name, [other for other in known if other != name], n=1, cutoff=0.75)
    return matches[0] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    match = closest(name, known)
    return match and f"did you mean `{match}`?"


def listed(words: Iterable[str]) -> str:
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last


def public_name(value: Any) -> str:
    """A function, class or module as a user would write it."""
    if isinstance(value, ModuleType):
        return "np" + value.__name__[5:] if value.__name__.partition(".")[0] == "numpy" else value.__name__
    name, owner = str(getattr(value, "__name__", value)), getattr(value, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{public_name(owner)}.{name}"
    homes = "builtins numpy numpy.linalg numpy.random numpy.fft math cmath operator random scipy.special"
    module = str(getattr(value, "__module__", ""))
    for home in [*homes.split(), *([module] if module in sys.stdlib_module_names else [])]:
        if home in sys.modules and vars(sys.modules[home]).get(name) is value:
            return name if home == "builtins" else f"{public_name(sys.modules[home])}.{name}"
    return name


def describe(value: Any) -> str:
    """Words to follow "is"."""
    if isinstance(value, ModuleType):
        return f"the module `{public_name(value)}`"
    if isinstance(value, type):
        return f"the class `{public_name(value)}`"
    if isinstance(value, types.Type):
        return f"the type {value}"
    if isinstance(value, MethodType) and not _registry.index_key(value).startswith(("numpy.", "random.")):
        return f"the method `{type(value.__self__).__name__}.{value.__name__}`"
    if callable(value) and hasattr(value, "__name__"):
        return f"the function `{public_name(value)}`"
    if isinstance(value, np.dtype):
        return f"the dtype {value}"
    if isinstance(value, np.ndarray):
        masked = "masked " if hasattr(value, "mask") else ""
        return f"{'a ' + masked if masked else 'an '}array of dtype {value.dtype}"
    if isinstance(value, np.generic):
        return f"a {value.dtype} scalar"
    if type(value) is int and not -(2**63) <= value < 2**64:
        return "an int that does not fit in 64 bits"
    if type(value) is bytes:
        return "a bytes object"
    if type(value) in (list, dict, set, frozenset, bytearray, memoryview, float):
        return f"a {type(value).__name__}"
    return f"an instance of `{type(value).__name__}`"


def _way_out(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic, np.dtype)):
        dtype = value if isinstance(value, np.dtype) else value.dtype
        if hasattr(value, "mask"):
            return "compiled code would ignore the mask; pass `.filled(...)`, or `.data` and `.mask` apart"
        if not dtype.isnative and dtype_name(dtype.newbyteorder("=")):
            return "convert it to this machine's byte order with `.astype(x.dtype.newbyteorder('='))`"
        nearest = {"f": "float32" if dtype.itemsize < 4 else "float64", "c": "complex128"}
        if dtype.kind in nearest:
            return f"convert it with `.astype(np.{nearest[dtype.kind]})`"
        return "compiled code takes bool, integer, float, complex, datetime64, timedelta64 and structured dtypes"
    if isinstance(value, int):
        return "use a float, or keep the low bits with `% 2**64`"
    if isinstance(value, (list, set, frozenset)):
        return "pass it as an argument, or use a tuple or an array"
    if isinstance(value, dict):
        return "convert it with `typed.Dict(...)`, or use a tuple or an array"
    if hasattr(value, "__cuda_ndarray__"):
        return "only CUDA code can read device memory; copy it to the host with `.copy_to_host()`"
    if hasattr(value, "__array__"):
        return "convert it with `np.asarray`"
    if callable(value):
        return "wrap the call in a plain function that takes what it needs as arguments"
    return "compiled code cannot read its attributes or call its methods; pass the fields it needs, or a namedtuple"


def refusal(value: Any) -> TypingError:
    """For a value that has no type in compiled code."""
    message = f"compiled code cannot take {describe(value)}"
    return TypingError(message, code="unsupported-argument", help=_way_out(value))


def bad_argument(function: FunctionType, name: str, error: TypingError) -> TypingError:
    where = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
    message = f"argument `{name}` of `{function.__name__}` ({where}): {error.args[0]}"
    return TypingError(message, code=error._code, help=error._help)


def vet_variable(name: str, value: Any) -> None:
    if isinstance(value, (list, dict, set)):
        message = f"`{name}` is {describe(value)}, which could change after the function is compiled"
        raise TypingError(message, code="unsupported-global", help=_way_out(value))
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return
    if isinstance(value, int) or hasattr(value, "mask") or not _is_readable(value):
        message = f"`{name}` is {describe(value)}, which compiled code cannot read"
        raise TypingError(message, code="unsupported-global", help=_way_out(value))


def _is_readable(value: Any) -> bool:
    return bool(dtype_name(value.dtype)) or is_described(value.dtype) or isinstance(value, str)


def no_attribute(owner: Any, name: str, fixed: bool) -> TypingError:
    what = "None" if owner is None else "a string" if isinstance(owner, str) else describe(owner)
    if fixed or owner is None:
        return TypingError(
            f"{what} has no attribute `{name}`", code="no-attribute", help=did_you_mean(name, dir(owner))
        )
    return TypingError(
        f"compiled code cannot read the attribute `{name}` of {what}",
        code="no-attribute",
        help="pass the value as an argument, or keep such values in a namedtuple",
    )


def suggest_function(target: Any) -> str | None:
    """The name of a supported function that is spelt much like this unsupported one."""
    key = _registry.index_key(target)
    package, _, name = key.partition(".")
    ours = package in ("numpy", "scipy") or package in sys.stdlib_module_names
    if not ours and not isinstance(target, (FunctionType, BuiltinFunctionType, type)):
        raise TypingError(
            f"compiled code cannot call {describe(target)}",
            code="unsupported-call",
            help="call a plain function, and pass it the values that it needs as arguments",
        )
    match = closest(name, _registry.known_names(f"{package}."))
    prefix, dot, _ = public_name(target).rpartition(".")
    home = {"np": np, "np.linalg": np.linalg}.get(prefix) or sys.modules.get(
        prefix.replace("np.", "numpy.") or "builtins"
    )
    return prefix + dot + match if match and hasattr(home, match) else None


def suggest_member(receiver: types.Type, name: str) -> str | None:
    if not isinstance(receiver, types.Array):
        return None
    known = [*_registry.known_names("method:"), *_registry.known_names("attribute:"), "shape", "ndim", "size", "dtype"]
    return closest(name, [member for member in known if hasattr(np.ndarray, member)])


def diagnostic(error: Exception) -> tuple[str, str, str | None]:
    """The code, message and help for an exception that Python code raised while the compiler ran it."""
    if isinstance(error, TypingError):
        return error._code, str(error.args[0]), error._help
    if isinstance(error, (NumbaError, TypeError)):
        return "type-mismatch", str(error), None
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    where = f" at {last.tb_frame.f_code.co_filename}:{last.tb_lineno}" if last else ""
    return "compile-time-error", f"{type(error).__name__} was raised{where} while compiling: {error}", None


def compile_error(code: str, text: str) -> TypingError:
    return (InternalError if code == "internal" else TypingError)(text, code=code)


def traceback(trace: list[tuple[str, str, int, tuple[int, int] | None]]) -> TracebackType | None:
    """Python frames for places in compiled code, which are given innermost first."""
    chain = None
    for file, function, line, columns in trace:
        _, frame, instruction = _frame(file, function, max(line, 1), columns)
        chain = TracebackType(chain, frame, instruction, line)
    return chain


@functools.lru_cache(maxsize=512)
def _frame(file: str, function: str, line: int, columns: tuple[int, int] | None) -> tuple[object, FrameType, int]:
    """A generator suspended at this place. Unlike a running function's, its frame keeps no caller alive."""
    start, end = columns or (0, _TO_THE_END)
    tree = ast.parse("lambda: (yield)", mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            node.lineno = node.end_lineno = line
            node.col_offset, node.end_col_offset = (-1, -1) if end == _TO_THE_END else (start, max(start, end))
    maker = eval(compile(tree, file, "eval"), {})
    maker.__code__ = maker.__code__.replace(co_name=function, co_qualname=function)
    generator: Generator[None, None, None] = maker()
    next(generator)
    frame: FrameType = generator.gi_frame  # type: ignore[attr-defined]
    return generator, frame, frame.f_lasti
