"""Decides what a call, an operator or a member means for the types that it is given."""

from __future__ import annotations

import builtins
import enum
import functools
import operator
import os
import sys
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from oxjit import _options, _overrides, _registry, _struct, types
from oxjit._dispatcher import FOR_DEVICE, Dispatcher, Interpreted, is_library, signature_codes
from oxjit._loops import literal_unroll, prange
from oxjit._operations import Operation
from oxjit._typeof import Code, decode, from_dtype, is_constant, is_described, value_or_type
from oxjit._unavailable import Unavailable
from oxjit._universal_base import Universal
from oxjit.errors import TypingError, _Fault

Resolution = tuple[Any, ...]

_BUILTINS = "range len enumerate zip reversed slice int float bool complex tuple isinstance next divmod"
_PRIMITIVES = {id(getattr(builtins, name)): name for name in _BUILTINS.split()}
_PRIMITIVES |= {id(prange): "prange", id(literal_unroll): "literal_unroll"}
_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen ")


def has_method(receiver: Code, name: str) -> bool:
    decoded = decode(receiver)
    if _struct.method(decoded, name):
        return True
    return any(registration.receives(decoded) for registration in _registry.candidates(("method", name)))


def resolve(kind: str, target: Any, args: list[Code], keywords: list[tuple[str, Code]]) -> Resolution:
    if body := _folded(kind, target, args, keywords) or _overridden(kind, target, args, keywords):
        return _function(body)
    if kind == "object":
        return _resolve_object(target, args, keywords)
    if kind == "operator":
        return _resolve_operator(target, args)
    receiver = decode(args[0])
    if body := _struct.method(receiver, target) if kind == "method" else _struct.attribute(receiver, target):
        return _dispatched(body, args, keywords) if isinstance(body, Dispatcher) else _function(body)
    found = [each for each in _registry.candidates((kind, target)) if each.receives(receiver)]
    if resolution := _overloaded(found, args, keywords):
        return resolution
    if (kind, target) == ("attribute", "value") and isinstance(receiver, types.UnicodeType):
        return _function(_enum_value)
    from oxjit._advice import for_member

    return "unsupported", bool(found), None if found else for_member(receiver, target)


def _folded(kind: str, target: Any, args: list[Code], keywords: list[tuple[str, Code]]) -> Any:
    """The body for a call that makes or takes a constant string, whose result is then a constant too."""
    if keywords or not args or not all(is_constant(("tuple", arg[1]) if arg[0] == "slice" else arg) for arg in args):
        return None
    if kind == "object":
        is_pure = any(target is function for function in (str, repr, ord, chr, format))
        function = target if is_pure and args[0][0] in ("str", "literal", "none", "dtype") else None
    else:
        function = args[0][0] == "str" and getattr(operator if kind == "operator" else str, target, None)
    try:
        result = function(*map(_value, args)) if function and kind != "attribute" else None
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None
    return (lambda *args: result) if isinstance(result, (str, int, tuple)) and target != "__hash__" else None


def _value(code: Code) -> Any:
    return slice(*map(value_or_type, code[1])) if code[0] == "slice" else value_or_type(code)


def _overridden(kind: str, target: Any, args: list[Code], keywords: list[tuple[str, Code]]) -> Any:
    """The body that a struct among the arguments, or the struct for a dtype among them, has for a call."""
    if kind not in ("object", "method"):
        return None
    given = [*args, *(code for _, code in keywords)]
    classes = []
    members = [member for code in given if code[0] in ("tuple", "list_literal") for member in code[1]]
    for each in given + members:
        code = each[1] if each[0] == "list" else each
        if code[0] == "struct":
            classes.append(code[2])
        elif code[0] == "object" and isinstance(code[1], np.dtype) and is_described(code[1]):
            classes.append(class_for(code[1], True))
        elif code[0] == "str" and code[1].startswith(("M8", "m8", "datetime64", "timedelta64")):
            classes.append(class_for(np.dtype("m8"), True))
    return _struct.function_body(target, classes, decode(args[0]) if args else None) if classes else None


def _resolve_operator(name: str, args: list[Code]) -> Resolution:
    function, decoded = getattr(operator, name), [decode(arg) for arg in args]
    # The library's topics for arrays are not imported for an operand that has its own class.
    found = _registry.candidates(function, library=decoded[0]._methods is None)
    if resolution := _overloaded(found, args, []):
        return resolution
    if body := _struct.operator_body(name, decoded):
        return _function(body)
    found = _registry.candidates(function)
    if resolution := _overloaded(found, args, []):
        return resolution
    kinds = {each._code[0].replace("tuple", "list") for each in decoded}
    if kinds == {"array", "list"} and name not in ("getitem", "setitem", "delitem", "contains"):
        return _function(lambda a, b: function(np.asarray(a), np.asarray(b)))
    return "unsupported", bool(found), None


def _enum_value(member: Any) -> Any:
    """In compiled code, a member of an enum of strings already is its value."""
    return member


def _resolve_object(target: Any, args: list[Code], keywords: list[tuple[str, Code]]) -> Resolution:
    plain = isinstance(target, FunctionType)
    if plain and target.__module__ == "oxjit._primitives":
        return "primitive", target.__name__
    if isinstance(target, Dispatcher):
        return _dispatched(target, args, keywords)
    if isinstance(target, Operation):
        return _function(target.caller)
    if isinstance(target, Unavailable):
        raise target._refusal()
    if isinstance(target, _struct.OwnStruct):
        is_raw = tuple(name for name, _ in keywords) == target._fields
        return ("struct", target, []) if is_raw else _function(target._constructor, overload=True)
    if isinstance(target, BuiltinFunctionType) and type(target.__self__).__module__ == "_cffi_backend":
        from oxjit._foreign import caller_of

        return _function(caller_of(target))
    if isinstance(target, Universal):
        return _function(target._body_for([decode(arg) for arg in args], {k: decode(v) for k, v in keywords}))
    if isinstance(target, MethodType) and isinstance(target.__self__, Universal):
        from oxjit.lib.numpy.ufuncs.methods import method_of

        return _function(method_of(target.__self__, target.__name__))
    is_operator = isinstance(target, BuiltinFunctionType) and target.__module__ == "_operator"
    is_operator = is_operator and target.__name__ not in ("abs", "delitem")
    primitive = f"operator.{target.__name__}" if is_operator else _PRIMITIVES.get(id(target))
    # The library has bodies for only one of these, so plain loops compile without reading it.
    found = _registry.candidates(target, library=not primitive or target is divmod)
    try:
        if resolution := _overloaded(found, args, keywords):
            return resolution
    except (TypingError, TypeError):
        if not primitive:
            raise
    if primitive:
        return "primitive", primitive
    if found:
        return "unsupported", True, None
    if plain and not _is_foreign(target):
        return _function(target, _registry.jitable.get(target))
    if isinstance(target, type) and issubclass(target, BaseException):
        return ("exception",)
    if isinstance(target, type) and issubclass(target, types.Type):
        from oxjit.lib.api.type_objects import constructor

        return _function(constructor(target))
    if isinstance(target, enum.EnumType):
        from oxjit.lib.stdlib.enum import member_with_value

        if _overrides.defines(target, "_missing_"):
            raise _overrides.cannot_follow(target, "_missing_", "look the member up in Python, and pass it in")
        return _function(lambda value: member_with_value(target, value))
    if isinstance(target, type) and issubclass(target, _struct.Struct):
        return "struct", target, [getattr(target, name) for name in target._fields if hasattr(target, name)]
    if isinstance(target, type) and issubclass(target, tuple) and hasattr(target, "_fields"):
        _overrides.vet_constructor(target)
        return "namedtuple", target._fields, target.__new__.__defaults__ or ()
    from oxjit._advice import for_function

    return "unsupported", False, for_function(target)


def _is_foreign(function: FunctionType) -> bool:
    """Such code is not written to be compiled, and an error from deep inside it would help nobody."""
    package = str(function.__module__).partition(".")[0]
    standard = package in sys.stdlib_module_names and function.__code__.co_filename.startswith(_STANDARD_LIBRARY)
    interpreted = function.__module__ in ("oxjit._threads", "oxjit._loops", "oxjit._typeof")
    return standard or interpreted or package in ("numpy", "scipy")


def _function(function: Any, options: dict[str, Any] | None = None, overload: bool = False) -> Resolution:
    if isinstance(function, Dispatcher):
        return _dispatched(function, [], [])
    library = specialise = is_library(function)
    compiled = None if options is None else _options.compiled(options)
    return "function", (function, function, compiled, library, specialise or overload), None


def _as_passed(code: Code) -> types.Type:
    """An argument's type once a list display has become a list."""
    if code[0] != "list_literal":
        return decode(code)
    items = [_as_passed(member) for member in code[1]] or [types.undefined]
    if all(isinstance(item, types._Scalar) for item in items):
        return types.List(from_dtype(np.result_type(*(item.name for item in items))))
    return types.List(types.unicode_type if isinstance(items[0], types.UnicodeType) else items[0])


def _overloaded(
    found: list[_registry.Registration], args: list[Code], keywords: list[tuple[str, Code]]
) -> Resolution | None:
    if not found:
        return None
    chosen = None
    if not found[0].topic and any(code[0] == "list_literal" for code in (*args, *dict(keywords).values())):
        # Only the library takes a list display as it is.
        users, found = [each for each in found if not each.topic], [each for each in found if each.topic]
        chosen = _registry.select(users, [*map(_as_passed, args)], {name: _as_passed(arg) for name, arg in keywords})
    chosen = chosen or _registry.select(found, [*map(decode, args)], {name: decode(arg) for name, arg in keywords})
    if chosen is None:
        return None
    body, registration = chosen
    if isinstance(body, Dispatcher):
        return _dispatched(body, args, keywords)
    return _function(getattr(body, "py_func", body), registration.options, overload=True)


def _dispatched(dispatcher: Dispatcher, args: list[Code], keywords: list[tuple[str, Code]]) -> Resolution:
    if isinstance(dispatcher, Interpreted):
        raise TypingError(
            f"`{dispatcher.__name__}` has forceobj=True, so it needs the interpreter, which compiled code cannot call",
            code="unsupported-call",
            fault=_Fault.UNSUPPORTED,
            help="remove forceobj=True, or call it from Python and pass in the result",
        )
    if dispatcher._is_offloaded and not FOR_DEVICE.get():
        raise TypingError(
            f'`{dispatcher.__name__}` has `target="cuda"`, so only Python or another such function can call it',
            code="unsupported-call",
            fault=_Fault.UNSUPPORTED,
            help=f'give the caller `target="cuda"` too, or call `njit({dispatcher.__name__}.py_func)` to run it here',
        )
    function, signature = dispatcher.py_func, None
    # Inlining puts the body in its caller, where it meets the caller's types.
    if dispatcher._declared and dispatcher.targetoptions.get("inline") != "always":
        from oxjit._matching import bind

        bound = bind(function, args, dict(keywords))
        signature = None if bound is None else dispatcher._choose(bound)
    callee = dispatcher._callee()
    if signature is None:
        return "function", callee, None
    params, result = signature_codes(signature)
    if any(isinstance(param, types._Inner) for param in signature.args):
        return "function", callee, None
    return "function", callee, (list(params), result)


@functools.cache
def class_for(dtype: np.dtype[Any], is_array: bool) -> Any:
    element: Any = from_dtype(dtype)
    return element._array_class if is_array else element._methods
