"""Compares what a function does to a graph of objects with what CPython does, identities included."""

import collections
import copy
import gc

import numpy as np
import pytest

from oracle import assert_same
from oxjit import _native, njit


def _fields(value):
    slots = (name for base in type(value).__mro__ for name in getattr(base, "__slots__", ()))
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | getattr(value, "__dict__", {})


def assert_same_graph(got, want):
    """The same classes and values, with one object wherever the other has one."""
    pending, twins, taken = [(got, want)], {}, set()
    while pending:
        got, want = pending.pop()
        if isinstance(want, (np.ndarray, np.generic, int, float, complex, str, type(None), np.ufunc)):
            assert_same(got, want, dtypes=isinstance(want, np.ndarray))
            continue
        if not isinstance(want, tuple):
            is_new = id(want) not in twins
            assert twins.setdefault(id(want), (got, want))[0] is got, f"{want} is two objects"
            if not is_new:
                continue
            assert id(got) not in taken, f"{got} stands for two objects"
            taken.add(id(got))
        assert type(got) is type(want) or (type(want) is dict and isinstance(got, collections.abc.Mapping))
        if isinstance(want, dict):
            pending += zip([*got, *got.values()], [*want, *want.values()], strict=True)
        elif isinstance(want, (tuple, list, collections.deque)):
            pending += zip(got, want, strict=True)
        elif isinstance(want, set):
            assert got == want
        else:
            assert _fields(got).keys() == _fields(want).keys()
            pending += ((_fields(got)[name], value) for name, value in _fields(want).items())


def check(function, *args, **options):
    """The result, any exception and what is left in the arguments are as under CPython, and nothing leaks."""
    compiled = njit(**options)(function)
    for is_warm in (False, True):
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        gc.collect() if is_warm else None
        live = _native.statistics()[1]
        try:
            want = function(*theirs)
        except Exception as error:
            with pytest.raises(type(error)):
                compiled(*ours)
            assert_same_graph(ours, theirs)
        else:
            assert_same_graph((compiled(*ours), ours), (want, theirs))
        del ours
    gc.collect()
    assert _native.statistics()[1] <= live


def given(*args, **options):
    """Turns a function into the test of it with these arguments."""
    return lambda function: lambda: check(function, *args, **options)
