"""Answers the compiler's questions about Python objects. The native module calls everything public here."""

from __future__ import annotations

import enum
import functools
from types import BuiltinFunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from oxjit import _hooks, types
from oxjit._frontend import registry, structs
from oxjit._frontend.callees import Callee
from oxjit._frontend.overrides import defines, vet_subclass
from oxjit._frontend.resolution import class_for
from oxjit.types._typeof import TypeCode, dtype_kind, dtype_name, from_dtype, is_described, is_plain, value_or_type

# Each access makes a new bound method, but the compiler tells objects apart by identity.
_bound_methods: dict[Any, Any] = {}
_structs: dict[type, type[structs.Struct]] = {}


@functools.cache
def _interned(dtype: np.dtype[Any]) -> Any:
    """Each call with an array of records or times asks this, and making the type takes microseconds."""
    return from_dtype(dtype).__numpy_dtype__  # type: ignore[attr-defined]


def converted(value: Any) -> Any:
    """What an extension has stand for a value, or None."""
    registry.initialise()
    for convert in registry.converters:
        if (simpler := convert(value)) is not None:
            return simpler
    return None


def simplify(value: Any) -> Any:
    """What stands for a value that is not plainly a number, array, tuple or function.

    That is the value itself if it is known at compile time or an array, or a struct's fields. Anything else raises.
    A class of a higher layer answers for itself, with a method `_as_compiled_value`.
    """
    if isinstance(type(value), structs.OwnStruct):
        return structs.taken_apart(value, type(value))
    if (simpler := converted(value)) is not None:
        return simpler
    if struct := _structs.get(type(value)):
        return structs.taken_apart(value, struct)
    if hasattr(type(value), "_as_compiled_value"):
        return value._as_compiled_value()
    if isinstance(value, enum.Enum):
        return structs.taken_apart(value, _structs.setdefault(type(value), _hooks.struct_for_enum(type(value))))
    if isinstance(value, types._Indexable):
        return value.__numpy_dtype__
    if isinstance(value, np.dtype) and is_described(value):
        return _interned(value)
    if isinstance(value, (np.ndarray, np.void)) and is_swapped(value.dtype) and is_plain(value):
        # It is read-only, since a store to it would be lost.
        native = read_only_view(np.array(value, value.dtype.newbyteorder("="), order="K"))
        return native if isinstance(value, np.ndarray) else native[()]
    if (
        isinstance(value, (np.ndarray, np.generic))
        and is_described(value.dtype)
        and is_plain(value)
        and not isinstance(value, bytes)
    ):
        return structs.taken_apart(value, class_for(value.dtype, isinstance(value, np.ndarray)))
    if isinstance(value, type) and issubclass(value, np.generic):
        return np.dtype(value) if value in _SCALAR_CLASSES or value.__name__ == "bfloat16" else value
    if isinstance(value, MethodType) and _is_users_method(value):
        return structs.taken_apart(functools.partial(value.__func__, value.__self__), _hooks.partial_struct)
    if isinstance(value, np.ndarray):
        if dtype_name(value.dtype) and is_plain(value):
            return value
    elif isinstance(value, (type, ModuleType, Callee, types.Type, np.finfo, np.iinfo, MethodType)):
        return value
    elif isinstance(value, (bytes, bytearray, memoryview)) or type(value).__module__ == "array":
        vet_subclass(type(value))
        return structs.taken_apart(value, _structs.setdefault(type(value), _hooks.buffer_struct))
    elif struct := structs.standing_for(type(value)):
        return structs.taken_apart(value, _structs.setdefault(type(value), struct))
    elif _is_from_c(value) and (simpler := _hooks.simplify_foreign(value)) is not None:
        return simpler
    elif callable(value) and _is_known_callable(value):
        return value
    elif isinstance(value, (int, float, complex)) and type(value) is not int and not isinstance(value, np.generic):
        vet_subclass(type(value))
        return int(value) if isinstance(value, int) else float(value) if isinstance(value, float) else complex(value)
    from oxjit._frontend.instances import is_plain_class, plain_class

    if is_plain_class(type(value)):
        return plain_class(type(value))
    from oxjit._diagnostics.messages import refusal

    raise refusal(value)


_SCALAR_CLASSES = {np.dtype(char).type for char in "?bhilqBHILQefdFD"}


def is_swapped(dtype: np.dtype[Any]) -> bool:
    return dtype.newbyteorder("=") != dtype


def _is_users_method(method: MethodType) -> bool:
    from oxjit._frontend.instances import is_plain_class

    owner = method.__self__
    if isinstance(owner, type):
        is_users = is_plain_class(owner) or (issubclass(owner, tuple) and defines(owner, method.__name__))
    else:
        is_users = is_plain_class(type(owner)) or (isinstance(owner, tuple) and defines(type(owner), method.__name__))
    return is_users and not registry.candidates(method)


def _is_from_c(value: Any) -> bool:
    homes = ("ctypes", "_ctypes", "_cffi_backend", "cffi.api")
    return hasattr(type(value), "__wrapper_address__") or any(base.__module__ in homes for base in type(value).__mro__)


def _is_known_callable(value: Any) -> bool:
    return registry.index_key(value).startswith("numpy.") or bool(registry.candidates(value))


def read_only_view(given: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """What compiled code sees for a global array. It is the same memory, so later stores to it are seen."""
    seen = np.asarray(given).view()
    seen.flags.writeable = False
    return seen


def declared_type(spec: Any) -> TypeCode:
    from oxjit.types._signatures import as_type

    typ = types.none if spec is None else from_dtype(spec) if isinstance(spec, np.dtype) else as_type(spec)
    return typ._code


def vet(name: str, value: Any) -> None:
    """Raises if a variable holds data that compiled code cannot read."""
    if isinstance(value, tuple):
        for index, member in enumerate(value):
            vet(f"{name}[{index}]", member)
    elif isinstance(value, (list, dict, set, np.ndarray, np.generic, int)):
        from oxjit._diagnostics.messages import vet_variable

        vet_variable(name, value)


def attribute(owner: Any, name: str) -> Any:
    if _is_from_c(owner) and _hooks.is_c_library(owner) and hasattr(owner, name):
        return getattr(owner, name)
    fixed = (ModuleType, type, np.dtype, np.finfo, np.iinfo, np.ufunc, types.Type, Callee, str)
    if not isinstance(owner, fixed) or not hasattr(owner, name):
        from oxjit._diagnostics.messages import no_attribute

        raise no_attribute(owner, name, isinstance(owner, fixed))
    value = dtype_kind(owner) if name == "kind" and isinstance(owner, np.dtype) else getattr(owner, name)
    is_bound = isinstance(value, (BuiltinFunctionType, MethodType)) and isinstance(owner, (np.ufunc, type))
    if is_bound and not (isinstance(value, MethodType) and _is_users_method(value)):
        return _bound_methods.setdefault(value, value)
    return value


def evaluate(function: Any, args: list[TypeCode]) -> Any:
    return function(*map(value_or_type, args))
