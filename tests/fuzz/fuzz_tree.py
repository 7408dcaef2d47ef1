"""Programs as typed trees, which print as source and can be made smaller."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from oxjit import njit, prange


@dataclass(frozen=True)
class Node:
    """A format string over its children. Any node can stand in for another of its `kind`.

    `reference` is the text that CPython runs, where it must spell out a documented rule such as wrapping at 64 bits.
    """

    kind: str
    text: str
    children: tuple = ()
    reference: str | None = None

    def source(self, for_reference=False):
        parts = [child.source(for_reference) for child in self.children]
        if self.kind == "block":
            return textwrap.indent("\n".join(parts) or "pass", "    ")
        return (self.reference if for_reference and self.reference else self.text).format(*parts)

    def descendants(self):
        for child in self.children:
            yield child
            yield from child.descendants()

    def smaller(self):
        """Every tree that one cut makes of this one, the larger cuts first."""
        if self.kind == "block":
            for at in range(len(self.children)):
                yield replace(self, children=self.children[:at] + self.children[at + 1 :])
        yield from (inner for inner in self.descendants() if inner.kind == self.kind)
        for at, child in enumerate(self.children):
            for cut in child.smaller():
                yield replace(self, children=(*self.children[:at], cut, *self.children[at + 1 :]))


@dataclass(frozen=True)
class Program:
    """`tree` defines the function `program`, which may call those that `helpers` defines."""

    tree: Node
    helpers: str
    parallel: bool
    #: From the number of a trial to new arguments, by name. They are equal on every call.
    arguments: Callable[[int], dict]

    def function(self, for_reference=False):
        names = namespace(self.helpers)
        exec(self.tree.source(for_reference), names)
        return names["program"]

    def sides(self):
        """The reference, and the compiled function."""
        return self.function(for_reference=True), njit(parallel=self.parallel)(self.function())


class Unspecified(Exception):
    """The reference met a case in which compiled code may rightly give another answer."""


def namespace(helpers):
    return dict(defined(helpers))


@cache
def defined(helpers):
    names = {"np": np, "prange": prange, "Unspecified": Unspecified}
    exec(helpers, names)
    return names


def block(statements):
    return Node("block", "", tuple(statements))


def shrink(tree, still_fails):
    """A tree that still fails, and that no single cut keeps failing."""
    tried = set()
    while True:
        for candidate in tree.smaller():
            if (source := candidate.source()) not in tried:
                tried.add(source)
                if still_fails(candidate):
                    tree = candidate
                    break
        else:
            return tree
