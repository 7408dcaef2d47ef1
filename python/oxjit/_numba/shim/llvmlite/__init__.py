"""Gives way to llvmlite where that is installed. Elsewhere, lets the libraries that import it beside Numba load."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from _oxjit_shim import give_way

__version__ = "0.50.0"
_is_placeholder = True


def _find(module: str, name: str) -> Any:
    from oxjit._numba.unavailable import unavailable

    if name.startswith("__"):
        raise AttributeError(f"llvmlite is not installed, so there is no `{module}.{name}`")
    return unavailable(f"{module}.{name}")


def __getattr__(name: str) -> Any:
    return _find(__name__, name)


class _Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.startswith("llvmlite.") else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: _find(module.__name__, name)


if not give_way(__name__, os.path.dirname(__path__[0])):
    sys.meta_path.append(_Importer())
