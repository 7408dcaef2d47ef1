"""Turns a function into the test that it does the same compiled as under CPython."""

import numpy as np
import pytest

from oracle import agrees, clone
from oxjit import njit

INTS = np.array([3, -1, 4, 0, 5, -9, 2, 6])
FLOATS = INTS * 0.75
SMALL = range(-1, 7)


def check(function, inputs, messages=False, **options):
    """Each input is a tuple of arguments, or one argument. An exception must be the same one, at run time."""
    compiled = njit(**options)(function)
    for args in inputs:
        args = args if type(args) is tuple else (args,)
        if not agrees(function, *args, compiled=compiled):
            with pytest.raises(Exception) as want:
                function(*clone(args))
            with pytest.raises(want.type) as got:
                compiled(*clone(args))
            assert not messages or got.value.args == want.value.args


def on(*inputs, **options):
    def decorate(function):
        return lambda: check(function, inputs, **options)

    return decorate
