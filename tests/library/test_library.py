"""Checks every library function against NumPy. The rows are in the `rows_*.py` beside this file."""

import dis
import importlib
import re
from collections import Counter
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np
import pytest

from oracle import agrees
from oxjit import TypingError, njit
from oxjit._frontend.registry import index_key
from oxjit.lib import _index

TABLES = {path.stem: importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("rows_*.py"))}
ROWS = [pytest.param(row, id=f"{name}: {row}") for name, table in TABLES.items() for row in table.ROWS]


@pytest.mark.parametrize("row", ROWS)
def test_row_agrees_with_numpy(row):
    options = {"compiled": njit(row.function), "rtol": row.rtol, "dtypes": row.dtypes}
    results = 0
    rejects = Counter()
    for args in row.inputs:
        args = args if type(args) is tuple else (args,)
        try:
            try:
                results += agrees(row.function, *args, **options)
            except TypingError as error:
                if error._code not in row.rejects:
                    raise
                agrees(row.function, *args, rejected=error._code, **options)
                rejects[error._code] += 1
        except BaseException as error:
            error.add_note(f"arguments: {args!r}")
            raise
    assert rejects == row.rejects
    assert row.inputs and (results < len(row.inputs) if row.raises else results > 0)


def keys_in(code, names):
    """The index's keys for what the code names. `np.sum`, `sum` and `a.sum` are three."""
    named = None
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            named = names.get(name)
        elif instruction.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            named = None
        elif isinstance(named, (ModuleType, np.ufunc)):
            named = getattr(named, name, None)
        else:
            named = None
            yield from (f"method:{name}", f"attribute:{name}")
        if callable(named):
            yield from (index_key(named), index_key(("class", named)))
        if isinstance(named, FunctionType) and named.__module__ in TABLES and named.__code__ is not code:
            yield from keys_of(named)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from keys_in(inner, names)


def keys_of(function):
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    captured = dict(zip(function.__code__.co_freevars, cells, strict=True))
    return keys_in(function.__code__, function.__builtins__ | function.__globals__ | captured)


OWN_FILES = (
    "test_scipy.py",
    "special_references.py",
    "test_standard_library.py",
    "../language/test_classes.py",
    "../language/test_parameters.py",
)


def test_every_function_has_a_row():
    """A table lists under `TESTED_ELSEWHERE` what has no counterpart in NumPy to compare with."""
    covered = {key for table in TABLES.values() for key in getattr(table, "TESTED_ELSEWHERE", ())}
    for row in (param.values[0] for param in ROWS):
        covered |= {*keys_of(row.function), *row.covers}
    # These modules' functions have files of their own, which must name each.
    own = "".join((Path(__file__).parent / name).read_text() for name in OWN_FILES)
    modules = "bisect collections dataclasses functools itertools operator scipy statistics warnings".split()
    for key in _index.keys():
        module, _, name = key.removeprefix("class:").partition(".")
        if module in modules and re.search(rf"\b{name}\b", own):
            covered.add(key)
    assert [key for key in _index.keys() if key not in covered and ":__" not in key] == []
