"""The objects of ctypes and cffi in compiled code. A C function is its address and its prototype."""

from __future__ import annotations

import ctypes
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import at, constant, refuse, runtime
from oxjit._frontend.structs import Struct
from oxjit._interop.pointers import Pointer, from_ctypes, pointer_to, to_ctypes
from oxjit.errors import TypingError, _Fault
from oxjit.lib.numpy.attributes import Ctypes
from oxjit.types._pointers import CPointer, RawPointer, voidptr
from oxjit.types._signatures import parse


class _Prototype(types.Type):
    """A C function's signature, or why compiled code cannot call it."""

    def __init__(self, signature: types.Signature | str) -> None:
        self.name, self.signature = f"prototype({signature})", signature


prototype_of = functools.cache(_Prototype)


def _signature(prototype: _Prototype, count: int) -> tuple[Any, tuple[Any, ...]]:
    signature = prototype.signature
    if isinstance(signature, str):
        raise TypingError(signature, code="unsupported-call", fault=_Fault.UNSUPPORTED)
    if count != len(signature.args):
        message = f"this C function takes {len(signature.args)} arguments, but got {count}"
        raise TypingError(message, code="argument-count", help=f"its signature is {signature}")
    return None if signature.return_type == types.none else signature.return_type, signature.args


def _is_pointer(typ: Any) -> bool:
    return isinstance(typ, RawPointer)


def _argument(value, typ):
    if constant(_is_pointer, typ):
        return at(value._address, 0) if isinstance(value, CFunction) else pointer_to(value, typ)._address
    if not isinstance(value, (int, float, np.integer, np.floating, np.bool_)):
        refuse("this C function takes a real number here", "check the arguments' order", value)
    # Some compilers count on a narrow integer having been widened.
    return typ(value) if typ.kind == "f" else np.int64(typ(value))


class CFunction(Struct):
    _noun = "a C function"
    _calls_c = True
    #: In an array, because a constant address would make the code differ from one process to the next.
    _address: Any
    _prototype: Any

    @classmethod
    def _to_python(cls, *fields: Any) -> Any:
        signature = fields[1].signature
        if isinstance(signature, str):
            raise TypeError(signature)
        return c_prototype(signature)(int(fields[0][0]))

    def __call__(self, *args):
        result, params = constant(_signature, self._prototype, len(args))
        words: Any = ()
        arrays: Any = ()
        for position in literal_unroll(range(len(args))):
            arg = args[position]
            words += (_argument(arg, params[position]),)
            # These follow the real arguments. C ignores them, but they then live, and count as changed.
            if isinstance(arg, (Ctypes, np.ndarray)):
                arrays += (arg,)
        entry = at(self._address, 0)
        if entry == 0:
            raise ValueError("this C function is a null pointer")
        if constant(_is_pointer, result):
            return Pointer(runtime(entry, np.int64, words, arrays), result)
        if result is not None and result.kind == "b":
            return runtime(entry, np.uint8, words, arrays) != 0
        return runtime(entry, result, words, arrays)


class Ffi(Struct):
    _noun = "a cffi `FFI`"

    def from_buffer(self, array):
        if not isinstance(array, np.ndarray):
            refuse("`from_buffer` takes an array", "pass only the array", array)
        if not (array.flags.c_contiguous or array.flags.f_contiguous):
            raise ValueError("`from_buffer` needs a contiguous array")
        return Ctypes(array)


def c_prototype(signature: types.Signature) -> Any:
    return ctypes.CFUNCTYPE(to_ctypes(signature.return_type or types.none), *map(to_ctypes, signature.args))


def _function(entry: int, result: Any, params: Any, convert: Callable[[Any], types.Type]) -> _native.Fields:
    signature: types.Signature | str
    try:
        signature = params if isinstance(params, str) else types.Signature(convert(result), map(convert, params))
    except TypeError as error:
        signature = str(error)
    return _native.Fields(CFunction, (np.array([entry], np.int64), prototype_of(signature)))


def _pointer(start: int, kind: RawPointer) -> _native.Fields:
    return _native.Fields(Pointer, (np.int64(start), kind))


def simplified(value: Any) -> Any:
    """What stands for an object of ctypes or cffi or a `WrapperAddressProtocol`, or None if nothing does."""
    if isinstance(value, (ctypes._CFuncPtr, ctypes._Pointer, ctypes.c_void_p)):  # type: ignore[attr-defined]
        start = ctypes.c_void_p.from_buffer(value).value or 0
        if isinstance(value, (ctypes._Pointer, ctypes.c_void_p)):
            return _pointer(start, from_ctypes(type(value)))
        params: Any = "this ctypes function has no `argtypes`; set them" if value.argtypes is None else value.argtypes
        return _function(start, value.restype, params, from_ctypes)
    if hasattr(type(value), "__wrapper_address__"):
        signature = parse(value.signature())
        return _function(value.__wrapper_address__(), signature.return_type, signature.args, lambda typ: typ)
    if is_c_library(value):
        return value
    if "_cffi_backend" not in sys.modules or isinstance(value, ctypes._SimpleCData):
        return None
    if type(value).__name__ == "FFI":
        return _native.Fields(Ffi, ())
    ffi = _ffi()
    if not isinstance(value, ffi.CData) or (ctype := ffi.typeof(value)).kind not in ("function", "pointer", "array"):
        return None
    start = int(ffi.cast("intptr_t", value))
    if ctype.kind != "function":
        return _pointer(start, _from_cffi(ctype))
    params = "compiled code cannot call a C function with a variable number of arguments"
    return _function(start, ctype.result, params if ctype.ellipsis else ctype.args, _from_cffi)


def is_c_library(value: Any) -> bool:
    return isinstance(value, ctypes.CDLL) or type(value).__name__.startswith(("FFILibrary", "Lib"))


@functools.cache
def _ffi() -> Any:
    return importlib.import_module("_cffi_backend").FFI()


def _from_cffi(ctype: Any) -> Any:
    if ctype.kind in ("pointer", "array"):
        try:
            pointee = _from_cffi(ctype.item)
        except TypeError:
            return voidptr
        return voidptr if pointee == types.none or ctype.item.cname == "char" else CPointer(pointee)
    named = {"void": types.none, "float": types.float32, "double": types.float64, "_Bool": types.boolean}
    if ctype.cname in named or ctype.kind == "function":
        return named.get(ctype.cname, voidptr)
    if ctype.kind not in ("primitive", "enum") or "double" in ctype.cname or "omplex" in ctype.cname:
        raise TypeError(f"compiled code cannot pass a `{ctype.cname}` to or from C")
    return types.Integer.from_bitwidth(8 * _ffi().sizeof(ctype), int(_ffi().cast(ctype, -1)) < 0)


@functools.cache
def caller_of(wrapper: Any) -> Callable[..., Any]:
    """The body for a function of a module that cffi has compiled, which Python sees only through a wrapper."""
    function = _ffi().addressof(wrapper.__self__, wrapper.__name__)
    return lambda *args: function(*args)


def cffi_pointer(entry: int) -> Any:
    return _ffi().cast("void *", entry)


def cython_address(module_name: str, function_name: str) -> int:
    exported = getattr(importlib.import_module(module_name), "__pyx_capi__", {})
    if function_name not in exported:
        raise ValueError(f"the Cython module {module_name!r} exports no function {function_name!r}")
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    opened = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = exported[function_name]
    return int(opened(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))
