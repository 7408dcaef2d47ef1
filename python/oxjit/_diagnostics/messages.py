"""The wording of errors. It is imported only when needed, to keep start-up short."""

from __future__ import annotations

import ast
import functools
import linecache
import re
import sys
from collections.abc import Generator, Iterable, Sequence
from types import FrameType, FunctionType, MethodType, ModuleType, TracebackType
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit.errors import InternalError, NumbaError, TypingError, _Fault
from oxjit.errors._suggestions import did_you_mean
from oxjit.types._typeof import dtype_name, is_described, is_plain

#: A file, a function, a line, and perhaps the columns in UTF-8 bytes.
Place = tuple[str, str, int, tuple[int, int] | None]

_TO_THE_END = 2**32 - 1
_MAX_DECORATOR_LINES = 30


def source_line(file: str, line: int) -> str:
    """Empty if there is no source."""
    linecache.checkcache(file)
    # From 3.13, the prompt keeps what was typed apart from files. Any `exec` may be named "<string>".
    typed = getattr(linecache, "_interactive_cache", {}) if file != "<string>" else {}
    lines = next((entry[2] for key, entry in list(typed.items()) if key[0] == file), None) or linecache.getlines(file)
    return lines[line - 1].rstrip() if 0 < line <= len(lines) else ""


def heading_line(file: str, first: int) -> int:
    """The line of the `def`, for a function whose first line may be that of a decorator."""
    if not source_line(file, first).lstrip().startswith("@"):
        return first
    following = range(first, first + _MAX_DECORATOR_LINES)
    return next((line for line in following if source_line(file, line).lstrip().startswith("def ")), first)


def definition(function: FunctionType, parameter: str | None = None) -> Place:
    """A function's `def`, or one parameter in it."""
    file, name = printable(function.__code__.co_filename), printable(function.__name__)
    line = heading_line(file, function.__code__.co_firstlineno)
    pattern = rf"(?:[(,*]|lambda)\s*({re.escape(parameter or '')})\b"
    found = parameter and re.search(pattern, text := source_line(file, line))
    columns = (len(text[: found.start(1)].encode()), len(text[: found.end(1)].encode())) if found else None
    return file, name, line, columns


def printable(text: str) -> str:
    """Without the lone surrogates that stand for a file name's stray bytes."""
    return text.encode(errors="replace").decode()


def error_at(place: Place, code: str, message: str, help: str | None = None) -> TypingError:
    text = _native.render(False, code, printable(message), [place], [], help and printable(help))
    return compile_error(code, text, message, help)


def warning_at(trace: Sequence[Place], code: str, message: str, help: str | None, notes: Sequence[str] = ()) -> str:
    return _native.render(True, code, printable(message), list(trace), list(notes), help and printable(help))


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


def _is_module_function(method: MethodType) -> bool:
    """Such as `random.gauss`, which is a method of a hidden generator."""
    return type(method.__self__).__module__.partition(".")[0] in ("numpy", "random")


def describe(value: Any) -> str:
    """Words to follow "is"."""
    if "_unreadable" in getattr(type(value), "__annotations__", ()):
        return f"{value}, which compiled code cannot take"
    if isinstance(value, ModuleType):
        return f"the module `{public_name(value)}`"
    if isinstance(value, type):
        return f"the class `{public_name(value)}`"
    if isinstance(value, types.Type):
        return f"the type {value}"
    if isinstance(value, MethodType) and not _is_module_function(value):
        return f"the method `{type(value.__self__).__name__}.{value.__name__}`"
    if callable(value) and hasattr(value, "__name__"):
        return f"the function `{public_name(value)}`"
    if isinstance(value, np.dtype):
        return f"the dtype {value}"
    if isinstance(value, np.ndarray) and not is_plain(value) and not hasattr(value, "mask"):
        return f"an instance of `{public_name(type(value))}`, whose operators or methods differ from a plain array's"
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
        if isinstance(value, np.matrix):
            return "convert it with `np.asarray`, and write `@` for a matrix product"
        if not is_plain(value):
            return "convert it with `np.asarray`"
        if dtype.newbyteorder("=") != dtype:
            return "convert it to this machine's byte order with `.astype(x.dtype.newbyteorder('='))`"
        if dtype.hasobject:
            return "an array of objects has no one type; pass a list of its items, with `list(...)` or `.tolist()`"
        nearest = {"f": "float64", "c": "complex128"}
        if dtype.kind in nearest:
            return f"convert it with `.astype(np.{nearest[dtype.kind]})`"
        return "compiled code takes arrays of numbers, bools, dates, durations, fixed-width strings and records"
    if isinstance(value, int):
        return "use a float, or keep the low bits with `% 2**64`"
    if isinstance(value, (list, set, dict)):
        return "convert it to a plain list, set or dict"
    if hasattr(value, "__cuda_ndarray__"):
        return "only CUDA code can read device memory; copy it to the host with `.copy_to_host()`"
    if hasattr(value, "__array__"):
        return "convert it with `np.asarray`"
    if callable(value):
        return "wrap the call in a plain function that takes what it needs as arguments"
    return (
        "compiled code cannot read its attributes or call its methods; pass the values it needs, or a dataclass of them"
    )


def refusal(value: Any) -> TypingError:
    """For a value that has no type in compiled code."""
    message = f"compiled code cannot take {describe(value)}"
    return TypingError(message, code="unsupported-argument", help=_way_out(value))


def bad_argument(function: FunctionType, name: str, error: TypingError) -> TypingError:
    message = f"argument `{name}` of `{function.__name__}`: {error._message}"
    restated = error_at(definition(function, name), error._code, message, error._help)
    restated._fault = error._fault
    return restated


def vet_variable(name: str, value: Any) -> None:
    if isinstance(value, (list, dict, set)):
        try:
            _native.type_code(value)
        except TypingError as error:
            message = f"`{name}`: {error._message}"
            raise TypingError(message, code="unsupported-global", fault=_Fault.UNSUPPORTED, help=error._help) from None
        return
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return
    if isinstance(value, int) or not is_plain(value) or not _is_readable(value):
        message = f"`{name}` is {describe(value)}, which compiled code cannot read"
        raise TypingError(message, code="unsupported-global", fault=_Fault.UNSUPPORTED, help=_way_out(value))


def _is_readable(value: Any) -> bool:
    """An array of another byte order would be copied, so later stores to it would not be seen."""
    is_native = value.dtype.newbyteorder("=") == value.dtype
    return bool(dtype_name(value.dtype)) or (is_described(value.dtype) and is_native) or isinstance(value, (str, bytes))


def no_attribute(owner: Any, name: str, fixed: bool) -> TypingError:
    what = "None" if owner is None else "a string" if isinstance(owner, str) else describe(owner)
    if fixed or owner is None:
        return TypingError(
            f"{what} has no attribute `{name}`",
            code="no-attribute",
            fault=_Fault.OPERAND,
            help=did_you_mean(name, dir(owner)),
        )
    return TypingError(
        f"compiled code cannot read the attribute `{name}` of {what}",
        code="no-attribute",
        fault=_Fault.OPERAND,
        help="pass the value as an argument, or keep such values in a dataclass",
    )


def diagnostic(error: Exception) -> tuple[str, str, str | None]:
    """The code, message and help for an exception that Python code raised while the compiler ran it."""
    if isinstance(error, TypingError):
        return error._code, error._message, error._help
    if isinstance(error, (NumbaError, TypeError)):
        return "type-mismatch", str(error), None
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    where = f" at {last.tb_frame.f_code.co_filename}:{last.tb_lineno}" if last else ""
    help = "an overload runs while the function is compiled, and is given the arguments' types, not their values"
    return "compile-time-error", f"{type(error).__name__} was raised{where} while compiling: {error}", help


def compile_error(code: str, text: str, message: str, help: str | None, fault: str = _Fault.MISMATCH) -> TypingError:
    """`text` is the whole report. An overload may pass the error on, which then needs its parts."""
    error = (InternalError if code == "internal" else TypingError)(text, fault=_Fault(fault))
    error._code, error._message, error._help = code, message, help
    return error


def traceback(trace: list[Place], chain: TracebackType | None) -> TracebackType | None:
    """Python frames for places in compiled code, which are given innermost first, and which led to `chain`."""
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
