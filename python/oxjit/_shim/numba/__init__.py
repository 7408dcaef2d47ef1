"""Stands in for Numba under `python -m oxjit`. Every name here is oxjit's."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import oxjit

#: The release whose interface oxjit follows. Libraries test it to choose what to call.
__version__ = "0.68.1"
__all__ = oxjit.__all__

# Modules that are oxjit's own under another name, so that a setting made through either is seen through both.
_ALIASES = {
    "config": "config",
    "core.config": "config",
    "core.errors": "errors",
    "core.extending": "extending",
    "core.types": "types",
    "cuda": "cuda",
    "cuda.cudadrv": "cuda.cudadrv",
    "cuda.cudadrv.devicearray": "cuda.cudadrv.devicearray",
    "cuda.cudadrv.devices": "cuda.cudadrv.devices",
    "cuda.cudadrv.driver": "cuda.cudadrv.driver",
    "cuda.cudadrv.error": "cuda.cudadrv.error",
    "cuda.random": "cuda.random",
    "errors": "errors",
    "extending": "extending",
    "typed": "typed",
    "typed.typeddict": "typed",
    "typed.typedlist": "typed",
    "types": "types",
}
# Modules that gather a few names, each with the module and name that it has in oxjit.
_GATHERED: dict[str, dict[str, str]] = {
    "core": {},
    "core.decorators": {"jit": "_decorators.jit", "njit": "_decorators.njit"},
    "core.dispatcher": {"Dispatcher": "_dispatcher.Dispatcher"},
    "core.registry": {"CPUDispatcher": "_dispatcher.Dispatcher"},
    "core.typing": {"Signature": "types.Signature"},
    "core.typing.templates": {"Signature": "types.Signature"},
    "misc": {},
    "misc.special": {"prange": "_loops.prange", "literal_unroll": "_loops.literal_unroll", "typeof": "_typeof.typeof"},
    "np": {},
    "np.numpy_support": {"as_dtype": "_typeof.as_dtype", "from_dtype": "_typeof.from_dtype"},
    "np.ufunc": {"vectorize": "_ufunc.vectorize", "guvectorize": "_gufunc.guvectorize"},
    "np.ufunc.dufunc": {"DUFunc": "_ufunc.Ufunc"},
    "np.ufunc.gufunc": {"GUFunc": "_gufunc.GUFunc"},
}


def _load(name: str) -> ModuleType:
    __import__(name)
    return sys.modules[name]


class _Gathered(ModuleType):
    def __getattr__(self, name: str) -> Any:
        path = self.__name__.removeprefix("numba.")
        if name in _GATHERED.get(path, ()):
            module, _, original = _GATHERED[path][name].partition(".")
            return getattr(_load(f"oxjit.{module}"), original)
        if f"{path}.{name}" in _ALIASES or f"{path}.{name}" in _GATHERED:
            return _load(f"{self.__name__}.{name}")
        raise AttributeError(f"oxjit, which stands in for Numba here, has no `{self.__name__}.{name}`")


class _Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        known = package == "numba" and (rest in _ALIASES or rest in _GATHERED)
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Gathered(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if alias := _ALIASES.get(module.__name__.removeprefix("numba.")):
            sys.modules[module.__name__] = _load(f"oxjit.{alias}")


sys.meta_path.insert(0, _Importer())


def __getattr__(name: str) -> Any:
    if name in _ALIASES or name in _GATHERED:
        return _load(f"numba.{name}")
    if name not in dir(oxjit):
        raise AttributeError(f"oxjit, which stands in for Numba here, has no `numba.{name}`")
    value = globals()[name] = getattr(oxjit, name)
    return value


def __dir__() -> list[str]:
    return dir(oxjit)
