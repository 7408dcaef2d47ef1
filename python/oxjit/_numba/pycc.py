"""Compilation ahead of time."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from oxjit._dispatch.base import plain_function
from oxjit._dispatch.dispatcher import Dispatcher

__all__ = ["CC"]


class CC:
    """`numba.pycc`'s compiler. It ignores `target_cpu`, as the module chooses its code when it is loaded."""

    def __init__(self, extension_name: str, source_module: str | ModuleType | None = None) -> None:
        if "." in extension_name:
            raise ValueError(f"the name of an extension has no package in it, but this is {extension_name!r}")
        module = sys.modules[source_module] if isinstance(source_module, str) else source_module
        source = sys._getframe(1).f_globals if module is None else vars(module)
        self.name, self._package = extension_name, source.get("__name__", "").rpartition(".")[0]
        self.output_dir, self.output_file = os.path.dirname(source.get("__file__", "")), f"{extension_name}.abi3.so"
        self.target_cpu, self.verbose, self.use_nrt = "", False, True
        self._functions: dict[str, Dispatcher] = {}

    def export(self, exported_name: str, sig: Any) -> Callable[[Any], Any]:
        if exported_name in self._functions:
            raise KeyError(f"{exported_name!r} is exported twice")

        def declare(function: Any) -> Any:
            options = dict(getattr(function, "targetoptions", {}))
            dispatcher = self._functions[exported_name] = Dispatcher(plain_function("export", function), options)
            dispatcher._declared = [dispatcher._fitted(sig)]
            return function

        return declare

    def compile(self) -> None:
        from oxjit.exporting import export

        with tempfile.TemporaryDirectory(dir=self.output_dir or ".") as scratch:
            export(self.name, self._functions, scratch).replace(Path(self.output_dir, self.output_file))

    def distutils_extension(self, **options: Any) -> Any:
        from oxjit.exporting import extension

        return extension(f"{self._package}.{self.name}".lstrip("."), self._functions, **options)
