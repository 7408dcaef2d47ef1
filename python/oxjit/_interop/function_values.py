"""Functions as data. A container of `FunctionType` holds the address of each one's code for that signature."""

from __future__ import annotations

import functools
import weakref
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit._dispatch.base import signature_codes
from oxjit._dispatch.dispatcher import Dispatcher, Interpreted
from oxjit._frontend.generated import generated
from oxjit._frontend.primitives import call_compiled, call_python, constant, converted
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError

_Vector = np.ndarray[Any, Any]
#: By the function's `id` and the signature, the vectors that are in use. Each keeps its function alive.
_vectors: weakref.WeakValueDictionary[tuple[int, types.Signature], _Vector] = weakref.WeakValueDictionary()
_functions: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class _CodeAddress(bytes):
    """The address of some code, which this keeps alive."""

    compiled: _native.Compiled
    function: Any


def _checked(function: Any, signature: types.Signature) -> Any:
    if isinstance(function, Interpreted) or not isinstance(function, (Dispatcher, FunctionType)):
        message = f"a function of the type {signature} is needed here, but this is {function}"
        raise TypingError(message, help="use a function defined outside compiled code, with `njit` or `cfunc`")
    return function


def _caller(function: Any, signature: types.Signature) -> _native.Compiled:
    callers = function._callers if isinstance(function, Dispatcher) else {}
    if signature not in callers:
        names = ", ".join(f"a{position}" for position in range(len(signature.args)))
        source = f"def call({names}):\n    return function({names})"
        caller = Dispatcher(generated(function.__name__, source, function=function), {})
        callers[signature] = caller._version(*signature_codes(signature))
    return callers[signature]


def _address(function: Any, signature: types.Signature) -> _Vector:
    """In a vector, whose references are counted, and so the code lasts as long as anything holds the function."""
    vector = _vectors.get((id(function), signature))
    if vector is None:
        compiled = _caller(function, signature)
        address = _native.compiled_address(compiled)
        code = _CodeAddress(np.int64(address).tobytes())
        code.compiled, code.function = compiled, function
        _functions[address] = function
        vector = _vectors[id(function), signature] = np.frombuffer(code, np.int64)
    return vector


def _address_for(value: types.FunctionType, function: Any) -> _Vector:
    return _address(_checked(function, value.signature), value.signature)


def _parts(value: types.FunctionType, count: int) -> tuple[Any, ...]:
    if count != len(value.signature.args):
        message = f"a function of the type {value.signature} takes {len(value.signature.args)} arguments, not {count}"
        raise TypingError(message, code="argument-count")
    return value.signature.return_type, types.Tuple(value.signature.args)


@functools.cache
def struct_for(signature: types.Signature) -> type[Struct]:
    """The class of the values of one `FunctionType`."""
    if signature.return_type is None:
        raise TypeError(f"a function that is kept as data needs its result's type, as in `float64{signature}`")

    class FunctionValue(Struct):
        _noun = f"a function of the type {signature}"
        _address: Any

        @classmethod
        def _type(cls, members: tuple[types.Type, ...]) -> types.Type:
            return types.FunctionType(signature)

        @classmethod
        def _to_python(cls, *fields: Any) -> Any:
            return _functions[int(fields[0][0])]

        @classmethod
        def _fields_adopted(cls, function: Any) -> tuple[Any, ...]:
            return (_address(_checked(function, signature), signature),)

        def _adopted(self, function):
            return FunctionValue(constant(_address_for, self, function))

        def __call__(self, *args):
            result, params = constant(_parts, self, len(args))
            return call_python(call_compiled, result, self._address, converted(params, args))

    return FunctionValue
