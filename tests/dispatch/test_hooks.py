"""The native module finds Python objects through a table of names, which no import checks."""

import pkgutil

import pytest

from oxjit._hooks import HOOKS


@pytest.mark.parametrize("path", HOOKS.values(), ids=HOOKS)
def test_a_hook_names_an_object(path):
    assert pkgutil.resolve_name(path) is not None
