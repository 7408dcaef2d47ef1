"""How the library's bodies are found, and in which order they are tried."""

import math
import operator
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from oxjit import _native, njit
from oxjit._frontend import registry
from oxjit.lib import _index
from oxjit.lib._register import implements


def write_topic(name, target, priority):
    """Runs a module of the library whose body for the target returns the module's name."""
    source = f"implements(target, priority={priority})(lambda: {name!r})"
    exec(source, {"__name__": f"oxjit.lib.{name}", "implements": implements, "target": target})


@pytest.fixture
def target(monkeypatch):
    def function(): ...

    monkeypatch.setitem(registry.registrations, function, [])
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


@pytest.mark.parametrize(
    ("function", "key"),
    [
        (np.sum, "numpy.sum"),
        (np.abs, "numpy.absolute"),
        (np.add.reduce, "numpy.ufunc.reduce"),
        (np.zeros, "numpy.zeros"),
        (np.linalg.norm, "numpy.norm"),
        (np.random.rand, "numpy.random.rand"),
        (math.sqrt, "math.sqrt"),
        (operator.add, "operator.add"),
        (abs, "builtins.abs"),
    ],
)
def test_index_keys_name_no_private_module(function, key):
    assert registry.index_key(function) == key


def printed(program, **variables):
    """The words that a fresh process prints."""
    program = f"import sys, numpy as np, oxjit.lib\nfrom oxjit import njit\n{program}"
    return subprocess.check_output([sys.executable, "-c", program], text=True, env=os.environ | variables).split()


MISMATCHES = """
import pkgutil
from oxjit._frontend.registry import index_key, registrations
from oxjit.lib import _index

for module in pkgutil.walk_packages(oxjit.lib.__path__, "oxjit.lib."):
    __import__(module.name)
made = {(index_key(target), each.topic) for target, found in registrations.items() for each in found if each.topic}
read = {(key, topic) for key in _index.keys() for topic in _index.topics_of(key)}
print(*sorted(f"{topic}:{key}" for key, topic in made ^ read))
"""


def test_the_index_reads_just_what_the_topics_register():
    assert printed(MISMATCHES) == [], "`implements` says how to write a declaration"


def test_divmod_is_the_only_builtin_primitive_with_a_body_in_the_library():
    primitives = (range, len, enumerate, zip, reversed, slice, int, float, bool, complex, tuple, isinstance, next)
    found = [function for function in (*primitives, divmod) if _index.topics_of(registry.index_key(function))]
    assert found == [divmod]


def test_a_topic_is_imported_only_when_it_is_needed():
    loaded = "print(*sys.modules)"
    assert "oxjit.lib._index" not in printed(f"njit(lambda a: len(range(a.size)))(np.ones(2))\n{loaded}")
    modules = printed(f"njit(lambda a: np.power(a, 2))(np.ones(2))\n{loaded}")
    topics = [topic for topic, _, _ in _index._TOPICS if f"oxjit.lib.{topic}" in modules]
    assert topics == ["numpy.ufuncs.basic"]


NEW_TOPIC = """import numpy as np
from oxjit.lib._register import implements

@implements(np.{})
def body(x):
    return 42
"""


def test_a_new_file_is_all_that_a_function_needs(tmp_path):
    extension = Path(_native.__file__)
    package = shutil.copytree(extension.parent, tmp_path / "oxjit", ignore=shutil.ignore_patterns("*.so"))
    (package / extension.name).symlink_to(extension)
    (package / "lib/numpy/new.py").write_text(NEW_TOPIC.format("savetxt"))
    assert printed("print(njit(lambda: np.savetxt(1))())", PYTHONPATH=str(tmp_path)) == ["42"]
    (package / "lib/numpy/alias.py").write_text(NEW_TOPIC.format("abs, priority=1"))
    assert printed(MISMATCHES, PYTHONPATH=str(tmp_path)) == ["numpy.alias:numpy.abs", "numpy.alias:numpy.absolute"]
