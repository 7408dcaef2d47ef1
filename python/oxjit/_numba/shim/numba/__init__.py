"""Stands in for Numba under `python -m oxjit`. Every name here is oxjit's, or `Unavailable`."""

import functools
import re
import sys
from collections import namedtuple
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import oxjit

#: The release whose interface oxjit follows. Libraries test it to choose what to call.
__version__ = "0.68.1"
__all__ = oxjit.__all__

_Version = namedtuple("_Version", "major minor patch short full string tuple git_revision")
version_info = _Version(0, 68, 1, (0, 68), (0, 68, 1), __version__, ("0", "68", "1"), None)

# Any path below these imports. Others do not, so a library that first tries an older Numba's path goes on to the next.
_PACKAGES = """
    _dispatcher _dynfunc _helperlib cext core cpython cuda experimental extending misc np parfors pycc stencils testing
    tests typed types config errors
""".split()
_UNAVAILABLE = "ffi ffi_forced_object gdb gdb_breakpoint gdb_init test".split()
# `numba.cuda` has only these beyond oxjit's own, since programs test it for features.
_UNAVAILABLE_IN_CUDA = """
    BaseCUDAMemoryManager GetIpcHandleMixin HostOnlyCUDAMemoryManager IpcHandle MappedMemory MemoryInfo MemoryPointer
    PinnedMemory is_supported_version runtime
""".split()
# Numba exports these from its top level too.
_EXCEPTIONS = r"[A-Z]\w+(Error|Warning)|ForbiddenConstruct|ForceLiteralArg|RequireLiteralValue"
# Modules that are oxjit's own under another name, so that a setting made through either is seen through both.
_ALIASES = {f"core.{name}": name for name in ("config", "errors", "extending", "types")} | {
    name: name
    for name in """
        config cuda cuda.cudadrv cuda.cudadrv.devicearray cuda.cudadrv.devices cuda.cudadrv.driver cuda.cudadrv.error
        cuda.libdevice cuda.random errors experimental extending typed types
    """.split()
}
# Those that programs reach as attributes, and whose names would otherwise be taken for those of functions.
_MODULES = """
    core.typing core.typing.typeof core.typing.templates core.decorators core.dispatcher core.registry cuda.extending
    cuda.simulator cuda.testing cuda.types misc.special np.extensions np.numpy_support np.ufunc
    np.ufunc.dufunc np.ufunc.gufunc stencils.stencil typed.typeddict typed.typedlist typed.typedset
    types.abstract types.common types.containers types.functions types.misc types.npytypes types.scalars
""".split()
# Where oxjit keeps a name that any of Numba's internal modules is asked for, unless it is one of the public ones.
_RENAMED = {
    "CPUDispatcher": "_dispatch.dispatcher.Dispatcher",
    "Dispatcher": "_dispatch.dispatcher.Dispatcher",
    "CFunc": "_interop.cfunc.CFunc",
    "DUFunc": "_ufuncs.ufunc.Ufunc",
    "GUFunc": "_ufuncs.gufunc.GUFunc",
    "Signature": "types.Signature",
    "_LAPACK": "_numba.linalg.LAPACK",
    "_raise_driver_not_found": "_numba.cuda.raise_driver_not_found",
    "StructRef": "_numba.bridge.structref.StructRef",
    "as_dtype": "types._typeof.as_dtype",
    "as_struct_dtype": "types._typeof.as_dtype",
    "from_struct_dtype": "types._typeof.from_dtype",
    "typeof": "_numba.bridge.boxing.typeof",
    "StencilFunc": "_ufuncs.stencil.StencilFunc",
    "cuda.kernels.transpose.transpose": "_numba.cuda.transpose",
}
# Any of Numba's internal modules has the public names of these.
_HOMES = ["oxjit.extending", "oxjit.errors"] + [
    f"oxjit._numba.{name}"
    for name in """
        type_queries environment bridge.families bridge.lowering bridge.models bridge.boxing bridge.templates
        bridge.attributes bridge.iteration extending linalg pycc ufunc_builders unsafe
    """.split()
]
# By the last part of its path, the module that has an internal one's names. Those under `emit` need llvmlite.
_COUNTERPARTS = {
    "arrayobj": "bridge.emit.arrays",
    "cgutils": "bridge.emit.cgutils",
    "models": "bridge.models",
    "structref": "bridge.structref",
}
# Numba's other settings tune or trace its own compiler. Those not listed are off.
_SETTINGS = {"LOOP_VECTORIZE": 1, "MACHINE_BITS": 64, "OPT": 3, "PYVERSION": sys.version_info[:2]}


def _load(name: str) -> ModuleType:
    __import__(name)
    return sys.modules[name]


def _find(path: str, name: str) -> Any:
    """What the module `numba.<path>` has by this name, where that is not one of an alias's own."""
    inner = f"{path}.{name}"
    if inner in _ALIASES or inner in _MODULES:
        return _load(f"numba.{inner}")
    if name in _COUNTERPARTS and path != "cuda":
        return _load(f"numba.{inner}" if path in ("core", "experimental", "np") else f"numba.core.{name}")
    if name.startswith("__") or (path == "cuda" and name not in _UNAVAILABLE_IN_CUDA):
        raise AttributeError(f"oxjit, which stands in for Numba here, has no `numba.{inner}`")
    if counterpart := _COUNTERPARTS.get(path.rpartition(".")[2]):
        is_usable = ".emit." not in counterpart or _load("oxjit._numba.bridge.failures").has_llvmlite()
        if is_usable and name in vars(home := _load(f"oxjit._numba.{counterpart}")):
            return getattr(home, name)
    if path == "config" and name.isupper():
        return _SETTINGS.get(name, 0)
    if path == "errors" and name[0].isupper():
        return _exception(name)
    if path == "types" and re.fullmatch(r"(np|c)_(u?int|float|complex)\d+", name):
        return getattr(_load("oxjit.types"), name.partition("_")[2])
    homes = [home for prefix, home in _ALIASES.items() if path.startswith(f"{prefix}.")]
    for home in map(_load, [f"oxjit.{home}" for home in reversed(homes)]):
        if name in vars(home) or name in getattr(home, "__all__", ()) or name in vars(home).get("_LAZY", ()):
            return getattr(home, name)
    if renamed := _RENAMED.get(inner) or _RENAMED.get(name):
        module, _, original = renamed.rpartition(".")
        return getattr(_load(f"oxjit.{module}"), original)
    if name in dir(oxjit):
        return getattr(oxjit, name)
    for home in map(_load, _HOMES):
        if name in vars(home).get("__all__", () if name[0] == "_" else vars(home)):
            return getattr(home, name)
    if "." not in path and path not in _ALIASES and name.islower():
        return _load(f"numba.{inner}")
    # It may be a module that has not been imported, with names that oxjit has.
    members = functools.partial(_find, inner) if name.islower() and path not in _ALIASES else None
    return _load("oxjit._numba.unavailable").unavailable(f"numba.{inner}", members=members)


@functools.cache
def _exception(name: str) -> type:
    """A class that programs may catch or filter, and that oxjit never raises."""
    errors = _load("oxjit.errors")
    base = errors.NumbaWarning if name.endswith("Warning") else errors.TypingError
    return type(name, (base,), {"__module__": "numba.core.errors"})


class _Alias(ModuleType):
    """One of oxjit's modules. Importing `experimental.jitclass.base` must not replace its function `jitclass`."""

    def __setattr__(self, name: str, value: Any) -> None:
        is_invented = isinstance(value, ModuleType) and value.__name__.startswith("numba.")
        if not (is_invented and (name in vars(self) or name in vars(self).get("_LAZY", ()))):
            super().__setattr__(name, value)


def _extend(module: ModuleType, path: str) -> None:
    own = vars(module).get("__getattr__")

    def find(name: str) -> Any:
        try:
            return own(name) if own else _find(path, name)
        except AttributeError:
            return _find(path, name)

    vars(module).update(__getattr__=find, __path__=vars(module).get("__path__", []))


class _Importer:
    def __init__(self) -> None:
        self.extended: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        known = package == "numba" and rest.partition(".")[0] in _PACKAGES
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.removeprefix("numba.")
        if path in _ALIASES:
            path = _ALIASES[path]
            sys.modules[module.__name__] = self.extend_alias(path)
            if path == "cuda":
                # It has imported these itself, so a program reaches them without coming here.
                for inner in [each for each in _ALIASES if each.startswith("cuda.") and f"oxjit.{each}" in sys.modules]:
                    self.extend_alias(inner)
        else:
            _extend(module, path)

    def extend_alias(self, path: str) -> ModuleType:
        module = _load(f"oxjit.{path}")
        if path not in self.extended:
            self.extended.add(path)
            module.__class__ = _Alias
            _extend(module, path)
        return module


sys.meta_path.insert(0, _Importer())


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return _load(f"numba.{name}")
    if name == "typeof":
        return _find("core", name)
    if name in dir(oxjit):
        value = globals()[name] = getattr(oxjit, name)
        return value
    if re.fullmatch(_EXCEPTIONS, name):
        return getattr(_load("numba.core.errors"), name)
    if name in _UNAVAILABLE:
        return _load("oxjit._numba.unavailable").unavailable(f"numba.{name}")
    raise AttributeError(f"oxjit, which stands in for Numba here, has no `numba.{name}`")


def __dir__() -> list[str]:
    return dir(oxjit)
