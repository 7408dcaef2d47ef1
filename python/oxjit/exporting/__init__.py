"""Compiles functions ahead of time, into a file that runs without oxjit."""

from __future__ import annotations

import atexit
import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._ufuncs.gufunc import GUFunc
from oxjit._ufuncs.ufunc import Ufunc
from oxjit.exporting import _library, _module
from oxjit.exporting._versions import Build

if TYPE_CHECKING:
    from setuptools import Extension

__all__ = ["export", "extension"]

#: Compiled functions, or a mapping to them from the names that they are to have.
Functions = Iterable[Any] | Mapping[str, Any]

_HERE = Path(__file__).parent
# The pool's threads outlive any attempt to unload the code.
_LINKING = ["-Wl,--gc-sections,--exclude-libs,ALL,-z,noexecstack,-z,nodelete", "-s", "-pthread", "-lm", "-ldl"]


def _checked_name(name: object, what: str) -> str:
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
        raise ValueError(f"{what} must be a name of ASCII letters, digits and underscores, not {name!r}")
    return name


def _by_name(functions: Functions, takes_ufuncs: bool) -> dict[str, Any]:
    given = [functions] if callable(functions) else functions
    pairs = given.items() if isinstance(given, Mapping) else [(getattr(each, "__name__", None), each) for each in given]
    exports: dict[Any, Any] = {}
    for name, function in pairs:
        if type(function) is not Dispatcher and not (takes_ufuncs and type(function) in (Ufunc, GUFunc)):
            kinds = "`njit`, `vectorize` or `guvectorize`" if takes_ufuncs else "`njit`"
            raise TypeError(
                f"{function!r} cannot be exported: give a function for the CPU from {kinds}, which may call it"
            )
        if _checked_name(name, "a function's name") in exports or (not takes_ufuncs and name in ("error", "release")):
            raise ValueError(f"the name {name!r} is taken; give a dict from other names to the functions")
        exports[name] = function
    return exports


def _cc(folder: Path, *arguments: str | Path) -> None:
    command = [*shlex.split(os.environ.get("CC", "cc")), *arguments]
    if not shutil.which(command[0]):
        raise RuntimeError(f"exporting needs a C compiler, but `{command[0]}` was not found; install one, or set CC")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"`{command[0]}` could not build the exported code:\n{done.stderr[-2000:]}")


def _objects(build: Build, source: str, *includes: str) -> list[Path]:
    """All that there is to link."""
    (build.folder / "exported.c").write_text(source)
    folders = (f"-I{folder}" for folder in (_HERE, *includes))
    _cc(build.folder, "-c", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", *folders, "exported.c")
    return [build.folder / "exported.o", *build.objects, _HERE / "liboxjit_export.a"]


def _module_objects(folder: Path, name: str, functions: Functions) -> list[Path]:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise RuntimeError("an exported module has the stable ABI, which free-threaded Python lacks; use another build")
    headers = sysconfig.get_path("include")
    if not Path(headers, "Python.h").exists():
        raise RuntimeError("exporting a module needs Python's headers (Debian and Ubuntu: apt install python3-dev)")
    build = _module.new_build(folder)
    source = _module.c_source(build, _checked_name(name, "a module's name"), _by_name(functions, takes_ufuncs=True))
    return _objects(build, source, headers, np.get_include())


def export(name: str, functions: Functions, folder: str | os.PathLike[str] = ".", *, library: bool = False) -> Path:
    """Writes the extension module `name`, which needs only NumPy, and gives its path.

    Each function is compiled for its declared signatures, or else for those that it has been called with.
    With `library`, it writes a shared library and its C header instead.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    # Beside the result, so that it replaces an older one in one step, which a process may have loaded.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch).resolve()
        if library:
            build, file = _library.new_build(work), f"lib{_checked_name(name, 'the name')}.so"
            source, header = _library.sources(build, name, _by_name(functions, takes_ufuncs=False))
            _cc(work, "-shared", *_objects(build, source), *_LINKING, f"-Wl,-soname,{file}", "-o", file)
            Path(folder, f"{name}.h").write_text(header)
        else:
            file = f"{name}.abi3.so"
            _cc(work, "-shared", *_module_objects(work, name, functions), *_LINKING, "-o", file)
        return (work / file).replace(Path(folder, file))


def extension(name: str, functions: Functions, **options: Any) -> Extension:
    """The same module, for the `ext_modules` of setuptools. `name` includes its package's."""
    from setuptools import Extension

    work = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, work, ignore_errors=True)
    objects = list(map(str, _module_objects(work, name.rpartition(".")[2], functions)))
    linking = [*_LINKING, *options.pop("extra_link_args", ())]
    # `depends` has setuptools link it again each time.
    return Extension(
        name, [], extra_objects=objects, depends=objects, extra_link_args=linking, py_limited_api=True, **options
    )
