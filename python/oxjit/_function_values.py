"""Functions as data. A container of `FunctionType` holds the address of each one's code for that signature."""

from __future__ import annotations

import functools
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import _native, types
from oxjit._dispatcher import Dispatcher, Interpreted, signature_codes
from oxjit._primitives import at, call_compiled, call_python, constant, converted
from oxjit._struct import Struct
from oxjit._universal import generated
from oxjit.errors import TypingError

_functions: dict[int, Any] = {}


def _checked(function: Any, signature: types.Signature) -> Any:
    if isinstance(function, Interpreted) or not isinstance(function, (Dispatcher, FunctionType)):
        message = f"a function of the type {signature} is needed here, but this is {function}"
        raise TypingError(message, help="use a function defined outside compiled code, with `njit` or `cfunc`")
    return function


@functools.cache
def _address(function: Any, signature: types.Signature) -> np.ndarray[Any, Any]:
    """In an array, because a constant address would make the code differ from one process to the next."""
    names = ", ".join(f"a{position}" for position in range(len(signature.args)))
    source = f"def call({names}):\n    return function({names})"
    caller = Dispatcher(generated(function.__name__, source, function=function), {})
    address = _native.compiled_address(caller._version(*signature_codes(signature)))
    _functions[address] = function
    return np.array([address], np.int64)


def _address_for(value: types.FunctionType, function: Any) -> np.ndarray[Any, Any]:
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
            return _functions[fields[0]]

        @classmethod
        def _fields_adopted(cls, function: Any) -> tuple[Any, ...]:
            return tuple(_address(_checked(function, signature), signature))

        def _adopted(self, function):
            return FunctionValue(at(constant(_address_for, self, function), 0))

        def __call__(self, *args):
            result, params = constant(_parts, self, len(args))
            return call_python(call_compiled, result, self._address, converted(params, args))

    return FunctionValue
