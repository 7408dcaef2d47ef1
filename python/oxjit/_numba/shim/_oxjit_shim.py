"""Decides between this folder's modules and installed ones. Every process imports it, so it does not import oxjit."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

HOME = os.path.dirname(__file__)


class _NumbaFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return PathFinder.find_spec(name, [HOME]) if name == "numba" else None


def claim_numba() -> None:
    """The order of `sys.path` is not enough: programs, and `pytest --pyargs`, put `site-packages` at its front."""
    if _NumbaFinder not in sys.meta_path:
        sys.meta_path.insert(0, _NumbaFinder)


def give_way(name: str, folder: str) -> bool:
    """Loads, in place of a shim folder's module, the one that it hides. Returns whether there is one."""
    # Only later entries are searched, so that the shims of two installations cannot give way to each other.
    home = os.path.realpath(folder)
    places = [at for at, entry in enumerate(sys.path) if os.path.realpath(entry) == home]
    hidden = PathFinder.find_spec(name, sys.path[max(places, default=-1) + 1 :])
    if not (hidden and hidden.loader):
        return False
    from importlib.util import module_from_spec

    sys.modules[name] = module_from_spec(hidden)
    hidden.loader.exec_module(sys.modules[name])
    return True
