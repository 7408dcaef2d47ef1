"""Checks every library function against NumPy. The rows are in the `rows_*.py` beside this file."""

import importlib
from pathlib import Path
from types import CodeType

import pytest

from oracle import agrees
from oxjit import njit
from oxjit.lib._index import TOPICS

TABLES = {path.stem: importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("rows_*.py"))}
ROWS = [pytest.param(row, id=f"{name}: {row}") for name, table in TABLES.items() for row in table.ROWS]


@pytest.mark.parametrize("row", ROWS)
def test_row_agrees_with_numpy(row):
    compiled, results = njit(row.function), 0
    for args in row.inputs:
        args = args if type(args) is tuple else (args,)
        try:
            results += agrees(row.function, *args, compiled=compiled, rtol=row.rtol, dtypes=row.dtypes)
        except BaseException as error:
            error.add_note(f"arguments: {args!r}")
            raise
    assert row.inputs and (results < len(row.inputs) if row.raises else results > 0)


def names_in(code):
    return {*code.co_names}.union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def test_every_function_has_a_row():
    """A table lists under `TESTED_ELSEWHERE` what has no counterpart in NumPy to compare with."""
    named = {name for table in TABLES.values() for name in getattr(table, "TESTED_ELSEWHERE", ())}
    for row in (param.values[0] for param in ROWS):
        named |= {*names_in(row.function.__code__), *row.covers}
    names = {key: key.replace(":", ".").rpartition(".")[2] for key in TOPICS}
    assert [key for key, name in names.items() if name not in named and not name.startswith("__")] == []
