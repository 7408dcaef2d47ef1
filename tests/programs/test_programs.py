"""Programs in plain Python, with only the entry point decorated, give what the interpreter gives."""

import importlib
from collections.abc import Mapping
from pathlib import Path

import pytest

from oracle import assert_same

ENTRIES = {"clinic": "simulate", "genes": "survey", "options": "value", "ray_tracer": "render", "truss": "design"}


def in_lists(value):
    if isinstance(value, Mapping):
        return [(str(float(key)) if not isinstance(key, str) else key, in_lists(each)) for key, each in value.items()]
    return list(map(in_lists, value)) if isinstance(value, (tuple, list)) else value


@pytest.mark.parametrize("name", ENTRIES)
def test_a_program_agrees_with_the_interpreter(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    program = importlib.import_module(name)
    entry, ours, theirs = getattr(program, ENTRIES[name]), program.arguments(), program.arguments()
    assert_same(in_lists(entry(*ours)), in_lists(entry.py_func(*theirs)), rtol=1e-9)
    if name == "ray_tracer":
        assert ours[0].rays_cast == theirs[0].rays_cast > 0
