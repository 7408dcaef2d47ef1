"""What compiled code can call, by the module or class that has it. `python -m oxjit --supported` prints this."""

import importlib
import importlib.util
import textwrap

import numpy as np

from oxjit import types
from oxjit._frontend import registry, structs
from oxjit.lib.numpy.dtypes.times import TimeArray
from oxjit.types._typeof import typeof

ARRAY, GENERATOR = "numpy.ndarray", "numpy.random.Generator"
OWNERS = (
    "numpy",
    ARRAY,
    "numpy.linalg",
    "numpy.fft",
    "numpy.random",
    GENERATOR,
    "numpy.polynomial.polynomial",
    "numpy.polynomial.polyutils",
    "numpy.lib.stride_tricks",
    "math",
    "cmath",
    "random",
    "bisect",
    "collections",
    "heapq",
    "itertools",
    "statistics",
    *(("scipy.linalg", "scipy.special") if importlib.util.find_spec("scipy") else ()),
)
#: The front end reads these attributes of an array itself, so they are not in the registry.
_BUILT_IN = {"T", "dtype", "itemsize", "ndim", "shape", "size", "strides"}


def _has_member(receiver: types.Type, name: str) -> bool:
    if structs.method(receiver, name) or structs.attribute(receiver, name):
        return True
    found = registry.candidates(("method", name)) + registry.candidates(("attribute", name))
    return any(registration.receives(receiver) for registration in found)


def _is_supported(owner: str, name: str, value: object) -> bool:
    if owner == ARRAY:
        return name in _BUILT_IN or _has_member(types.float64[:, ::1], name)
    if owner == GENERATOR:
        return _has_member(typeof(np.random.default_rng(0)), name)
    if not callable(value):
        return False
    return value in TimeArray._overrides or any(registration.topic for registration in registry.candidates(value))


def supported(owner: str) -> list[str]:
    holder = {ARRAY: np.ndarray, GENERATOR: np.random.Generator}.get(owner) or importlib.import_module(owner)
    # NumPy 1.26's `__all__` leaves out `abs`, `max` and a few more.
    public = dir(holder) if holder is np else getattr(holder, "__all__", None) or dir(holder)
    names = {name for name in public if not name.startswith("_")}
    return sorted((name for name in names if _is_supported(owner, name, getattr(holder, name, None))), key=str.lower)


def report() -> str:
    def section(owner: str) -> str:
        return f"{owner}\n" + textwrap.indent(textwrap.fill(" ".join(supported(owner)), 76), "    ")

    return "\n\n".join(map(section, OWNERS))
