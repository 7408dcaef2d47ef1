"""Hooks are found through a table of names, which no import checks."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import oxjit
from oxjit import _HOOKS, _hooks


@pytest.mark.parametrize("name", _HOOKS)
def test_a_hook_gives_the_object_that_it_names(name):
    assert getattr(_hooks, name) is pkgutil.resolve_name(_HOOKS[name])


def test_each_hook_that_python_reads_is_declared_and_provided():
    block = next(node for node in ast.parse(inspect.getsource(_hooks)).body if isinstance(node, ast.If))
    declared = {node.target.id for node in block.body if isinstance(node, ast.AnnAssign)}
    source = "".join(path.read_text() for path in Path(oxjit.__file__).parent.rglob("*.py"))
    read = {*re.findall(r"\b_hooks\.(\w+)", source), *re.findall(r'(?:_methods =| else) "(\w+_methods)"', source)} - {
        "py"
    }
    assert read == declared
    assert declared <= _HOOKS.keys()


def test_an_unknown_hook_is_an_error():
    with pytest.raises(AttributeError, match="nothing provides the hook 'absent'"):
        _ = _hooks.absent
