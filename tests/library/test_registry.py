"""How the library's bodies are found, and in which order they are tried."""

import pytest

from oxjit import _registry, njit
from oxjit.lib._register import implements


def write_topic(name, target, priority):
    """Runs a module of the library whose body for the target returns the module's name."""
    source = f"implements(target, priority={priority})(lambda: {name!r})"
    exec(source, {"__name__": f"oxjit.lib.{name}", "implements": implements, "target": target})


@pytest.fixture
def target(monkeypatch):
    def function(): ...

    monkeypatch.setitem(_registry.registrations, function, [])
    return function


@pytest.mark.parametrize("winner", ["a", "z"])
@pytest.mark.parametrize("order", ["az", "za"])
def test_priority_decides_and_neither_a_name_nor_the_order_of_import(target, order, winner):
    for name in order:
        write_topic(name, target, priority=int(name == winner))
    assert njit(lambda: target())() == winner


def test_two_topics_must_declare_their_order(target):
    write_topic("a", target, priority=0)
    with pytest.raises(ValueError, match="a and z both implement .*function.*`priority`"):
        write_topic("z", target, priority=0)
