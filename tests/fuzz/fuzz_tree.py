"""Programs as typed trees, which print as source and can be made smaller."""

import contextlib
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from oxjit import _native, guvectorize, njit, objmode, prange, typed, types
from oxjit.experimental import jitclass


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


def call_once(function, args):
    return function(*args)


@dataclass(frozen=True)
class Program:
    """`tree` defines the function `program`, which may call those that `helpers` defines."""

    tree: Node
    helpers: str
    parallel: bool
    #: From the number of a trial, and whether they are for compiled code, to new arguments by name.
    arguments: Callable[[int, bool], dict]
    trials: int = 4
    #: The trial that the IR's interpreter also runs, after each pass. It runs the others only to place a fault.
    interpreted: int | None = None
    #: From a loop's length to arguments with which it is compared on one thread and on several.
    long_arguments: Callable[..., dict] | None = None
    call: Callable = call_once
    #: Whether Python changes the containers after the call, to see which of them are one object.
    marks: bool = False

    def function(self, for_reference=False):
        names = dict(namespace(self.helpers, not for_reference))
        exec(self.tree.source(for_reference), names)
        return names["program"]

    def sides(self):
        """The reference, and the compiled function."""
        return self.function(for_reference=True), njit(parallel=self.parallel)(self.function())


class Unspecified(Exception):
    """The reference met a case in which compiled code may rightly give another answer."""


class WatchedRange:
    """The reference's `prange`. It counts the loops that were left before their last iteration."""

    unfinished = 0

    def __call__(self, *bounds):
        indices = range(*bounds)
        self.unfinished += 1
        yield from indices[:-1]
        self.unfinished -= 1
        yield from indices[-1:]


def undecorated(*options):
    return options[0] if callable(options[0]) else lambda definition: definition


def typed_dict(items):
    made = typed.Dict.empty(types.int64, types.int64)
    made.update(items)
    return made


COMPILED_NAMES = {
    "prange": prange,
    "njit": njit,
    "jitclass": jitclass,
    "guvectorize": guvectorize,
    "objmode": objmode,
    "List": typed.List,
    "Dict": typed_dict,
    "live_buffers": lambda: _native.statistics()[1],
}
#: The reference runs none of oxjit's code.
REFERENCE_NAMES = {
    "prange": WatchedRange(),
    "njit": undecorated,
    "jitclass": undecorated,
    "guvectorize": undecorated,
    "objmode": lambda **_: contextlib.nullcontext(),
    "List": list,
    "Dict": dict,
    "live_buffers": lambda: 0,
}


@cache
def namespace(helpers, is_compiled):
    """What the helpers define. If they keep state, they define `reset`."""
    names = {"__name__": __name__, "np": np, "types": types, "Unspecified": Unspecified, "reset": lambda: None}
    names |= COMPILED_NAMES if is_compiled else REFERENCE_NAMES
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
