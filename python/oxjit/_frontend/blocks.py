"""Makes a function of the block of one `with` statement, for the interpreter to run.

There may be no source, so this is the whole bytecode of the function around it, behind a jump to the block.
"""

import dis
import inspect
import numbers
import opcode
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from oxjit import types

_PLAIN = ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR)
# An entry of the line table that gives one code unit no location.
_NO_LOCATION = b"\xf8"


class _Finished(BaseException):
    """Carries the variables out from the end of the block."""


def _leave(failure: object, *_: object) -> None:
    if failure is None:
        raise _Finished(dict(sys._getframe(1).f_locals))


def _instruction(name: str, arg: int = 0) -> bytes:
    sizes: Any = vars(opcode)["_inline_cache_entries"]
    caches = sizes[dis.opmap[name]] if isinstance(sizes, list) else sizes.get(name, 0)
    extension = _instruction("EXTENDED_ARG", arg >> 8) if arg > 255 else b""
    return extension + bytes([dis.opmap[name], arg & 255]) + bytes(2 * caches)


def _handlers(code: CodeType, shift: int, depth: int) -> Iterator[int]:
    """The exception table for code that has moved, without the handlers around a statement at this stack depth."""
    for entry in vars(dis)["_parse_exception_table"](code):
        numbers = (entry.start + shift) // 2, (entry.end - entry.start) // 2, (entry.target + shift) // 2
        for place, number in enumerate((*numbers, entry.depth << 1 | entry.lasti) if entry.depth > depth else ()):
            # Six bits to a byte. The next bit says that more follow, and the top one starts an entry.
            for bits in (24, 18, 12, 6, 0):
                yield (number >> bits) & 63 | (bits > 0) << 6 | (place == 0 and bits == 24) << 7


def _entered_at(code: CodeType, start: int, depth: int, fillers: int) -> CodeType:
    """Takes every local variable as an argument."""
    names = (*code.co_varnames, *(name for name in code.co_cellvars if name not in code.co_varnames))
    none, leave = (_instruction("LOAD_CONST", len(code.co_consts) + at) for at in range(2))
    prologue = _instruction("COPY_FREE_VARS", len(code.co_freevars)) if code.co_freevars else b""
    prologue += b"".join(_instruction("MAKE_CELL", names.index(name)) for name in code.co_cellvars)
    prologue += _instruction("RESUME") + none * depth + leave + _instruction("PUSH_NULL") * fillers + none
    prologue += _instruction("JUMP_FORWARD", start // 2)
    return code.replace(
        co_code=prologue + code.co_code,
        co_linetable=_NO_LOCATION * (len(prologue) // 2) + code.co_linetable,
        co_exceptiontable=bytes(_handlers(code, len(prologue), depth)),
        co_consts=(*code.co_consts, None, _leave),
        co_varnames=names,
        co_nlocals=len(names),
        co_argcount=len(names),
        co_posonlyargcount=0,
        co_kwonlyargcount=0,
        co_flags=code.co_flags & _PLAIN,
    )


def _cast(value: Any, declared: types.Type) -> Any:
    if isinstance(declared, types._Scalar) and getattr(value, "shape", None) == ():
        value = value[()]
    is_truncated: bool = isinstance(declared, types.Integer) and isinstance(value, numbers.Real)
    return int(value) if is_truncated else value


def interpreted_block(
    scope: FunctionType,
    code: CodeType,
    start: int,
    depth: int,
    fillers: int,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    declared: Any,
) -> Callable[..., tuple[Any, ...]]:
    """`code` is that of `scope` or of a function inside it. The block is at the byte offset `start`.

    There the stack has `depth` values, then the manager's exit method, then `fillers` nulls and the value for `as`.
    """
    entered = _entered_at(code, start, depth, fillers)
    captured = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))

    def run(*values: Any) -> tuple[Any, ...]:
        given = dict(zip(inputs, values, strict=True))
        cells = {name: CellType(value) for name, value in given.items()}
        closure = tuple(cells.get(name) or captured.get(name) or CellType() for name in code.co_freevars)
        try:
            FunctionType(entered, scope.__globals__, None, None, closure)(*map(given.get, entered.co_varnames))
        except _Finished as finished:
            given = finished.args[0]
        return tuple(map(_cast, map(given.get, outputs), declared))

    return run
