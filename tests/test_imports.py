"""The shape of the package's imports. The contracts in pyproject.toml hold its layers."""

import pkgutil

import grimp
import pytest

import oxjit

MAX_CYCLE = 3
MAX_PRIVATE_MODULES = 8
TOP = {module.name for module in pkgutil.iter_modules(oxjit.__path__)}


@pytest.fixture
def graph():
    """It has the imports inside functions, and those for type checkers."""
    return grimp.build_graph("oxjit", cache_dir=None)


def largest_cycle(graph):
    """The most modules that all import one another, directly or not."""
    cycles = (
        {name} | graph.find_upstream_modules(name) & graph.find_downstream_modules(name) for name in graph.modules
    )
    return max(cycles, key=len)


def test_import_cycles_are_small(graph):
    assert len(largest_cycle(graph)) <= MAX_CYCLE


def test_a_large_cycle_would_be_found(graph):
    graph.add_import(importer="oxjit.types._core", imported="oxjit._dispatch.decorators")
    assert {"oxjit._dispatch.dispatcher", "oxjit._frontend.callees", "oxjit.types"} < largest_cycle(graph)


def test_no_layer_takes_a_public_name_from_the_root(graph):
    """That would import the name's layer, unseen. grimp takes the extension, which has no source, for such a name."""
    takers = set()
    for importer in graph.find_modules_that_directly_import("oxjit"):
        for each in graph.get_import_details(importer=importer, imported="oxjit"):
            names = each["line_contents"].removeprefix("from oxjit import ").split(", ")
            if not TOP.issuperset(names) and "oxjit._native" not in each["line_contents"]:
                takers.add(importer.split(".")[1])
    assert takers == {"__main__", "_hooks", "_numba"}


def test_few_private_modules_lie_at_the_top():
    assert len([name for name in TOP if name.startswith("_") and name != "__main__"]) <= MAX_PRIVATE_MODULES
