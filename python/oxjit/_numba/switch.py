"""Puts oxjit in Numba's place."""

import os
import sys
from contextlib import suppress
from importlib.machinery import PathFinder

_GROUP = "numba_extensions"
SHIM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shim")


def export_shim() -> None:
    """For the processes that this one starts."""
    inherited = os.environ.get("PYTHONPATH")
    rest = [entry for entry in inherited.split(os.pathsep) if entry != SHIM] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([SHIM, *rest])


def replace_numba() -> None:
    """From now on, `import numba` gives oxjit, here and in the processes that this one starts.

    Call it before anything imports Numba. Calling it again does nothing.
    """
    if (numba := sys.modules.get("numba")) and not str(getattr(numba, "__file__", "")).startswith(SHIM):
        raise RuntimeError(
            f"it is too late to replace Numba, which has been imported{_importers()}. Start Python again, or restart "
            "the notebook's kernel, and call `oxjit.replace_numba()` before any other import"
        )
    from oxjit._frontend import registry

    if not _is_switched() and not registry.initialisers:
        registry.initialisers.append(load_extensions)
    sys.path[:] = [SHIM, *(entry for entry in sys.path if entry != SHIM)]
    __import__("_oxjit_shim").claim_numba()
    export_shim()


def _is_switched() -> bool:
    return SHIM in sys.path or "_oxjit_shim" in sys.modules


def _importers() -> str:
    """The packages whose modules hold something of Numba's."""

    def is_numbas(value: object) -> bool:
        is_module = type(value) is type(sys)
        return str(vars(value).get("__name__") if is_module else type(value).__module__).partition(".")[0] == "numba"

    modules = ((name.partition(".")[0], getattr(module, "__dict__", {})) for name, module in list(sys.modules.items()))
    users = {package for package, members in modules if any(map(is_numbas, list(members.values())))} - {"numba"}
    return f" by {', '.join(sorted(users))}" if users else ""


def _may_have_extensions() -> bool:
    """False only if no package names the group. Importing `importlib.metadata` takes longer than most compilations."""
    if any(hasattr(finder, "find_distributions") for finder in sys.meta_path if finder is not PathFinder):
        return True
    for folder in sys.path:
        if os.path.isfile(folder):  # An archive.
            return True
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.lower().endswith("-info") and _names_the_group(os.path.join(folder, name, "entry_points.txt")):
                    return True
    return False


def _names_the_group(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return _GROUP.encode() in file.read()
    return False


def load_extensions() -> None:
    """Calls the entry points through which installed packages extend Numba, if oxjit is in its place."""
    if not (_is_switched() and _may_have_extensions()):
        return
    import warnings
    from importlib import metadata

    from oxjit.errors import NumbaWarning

    for entry in metadata.entry_points(group=_GROUP, name="init"):
        try:
            entry.load()()
        except Exception as error:
            message = f"the extension `{entry.value}` could not be loaded: {type(error).__name__}: {error}"
            warnings.warn_explicit(message, NumbaWarning, entry.module, 1)
