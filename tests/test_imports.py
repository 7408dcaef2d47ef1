"""The shape of the package's imports. The contracts in pyproject.toml hold its layers."""

import pkgutil

import grimp
import pytest

import oxjit

MAX_CYCLE = 3
MAX_PRIVATE_MODULES = 8
TOP = {module.name for module in pkgutil.iter_modules(oxjit.__path__)}


def names_only_modules(statement):
    names = statement.removeprefix("from oxjit import ").split(", ")
    return statement.startswith("from oxjit._native import") or TOP.issuperset(names)


@pytest.fixture
def graph():
    """It has the imports inside functions, and those for type checkers."""
    graph = grimp.build_graph("oxjit", cache_dir=None)
    # grimp sees only source, and so takes an import of the extension for one of the package around it.
    for importer in graph.find_modules_that_directly_import("oxjit"):
        details = graph.get_import_details(importer=importer, imported="oxjit")
        if all(names_only_modules(each["line_contents"]) for each in details):
            graph.remove_import(importer=importer, imported="oxjit")
    return graph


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


def test_no_layer_imports_the_root(graph):
    """It is above them all, but no contract can name it."""
    importers = graph.find_modules_that_directly_import("oxjit")
    assert {name.split(".")[1] for name in importers} == {"__main__", "_numba"}


def test_few_private_modules_lie_at_the_top():
    assert len([name for name in TOP if name.startswith("_") and name != "__main__"]) <= MAX_PRIVATE_MODULES
