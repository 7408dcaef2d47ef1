"""Decides what a call, an operator or a member means for the types that it is given."""

from __future__ import annotations

import builtins
import enum
import functools
import operator
import os
import re
import sys
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from oxjit import _hooks, _native, types
from oxjit._frontend import overrides, primitives, registry, structs
from oxjit._frontend.callees import Callee, Resolution, call_of
from oxjit._frontend.loops import literal_unroll, prange
from oxjit.errors import TypingError
from oxjit.types._typeof import TypeCode, decode, from_dtype, is_constant, is_described, value_or_type

_BUILTINS = "range len enumerate zip reversed slice int float bool complex tuple isinstance next divmod super setattr"
_PRIMITIVES = {id(getattr(builtins, name)): name for name in _BUILTINS.split()}
_PRIMITIVES |= {id(prange): "prange", id(literal_unroll): "literal_unroll"}
_PRIMITIVES |= {id(vars(object)[name]): f"object.{name}" for name in ("__init__", "__setattr__")}
#: The spelling of a dtype of strings, or of several fields.
_DESCRIBED_DTYPE = re.compile(r"[<=|]?[US][1-9]\d*|(?:[<=|]?(?:[iu][1248]|f[248]|c8|c16|[US][1-9]\d*)(?:, ?|$)){2,}")
_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen ")


def has_method(receiver: TypeCode, name: str) -> bool:
    decoded = decode(receiver)
    if structs.method(decoded, name):
        return True
    if structs.has_property(decoded, name):
        return False
    return any(registration.receives(decoded) for registration in registry.candidates(("method", name)))


def resolve(kind: str, target: Any, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
    # A keyword that is a position has the pairs of the dict display there.
    displays = {int(name): pairs for name, pairs in keywords if name.isdigit()}
    keywords = [each for each in keywords if not each[0].isdigit()]
    if displays and (users := registry.candidates(target, library=False)):
        given = [_as_written(code, displays.get(at)) for at, code in enumerate(args)]
        if chosen := registry.select(users, given, {name: _as_passed(code) for name, code in keywords}):
            return _chosen(chosen, args, keywords)
    if _is_numpys(kind, target, args):
        for code in (*args, *dict(keywords).values()):
            overrides.vet_array_like(code)
    if body := _folded(kind, target, args, keywords) or _overridden(kind, target, args, keywords):
        return _function(body)
    if kind == "object":
        return _resolve_object(target, args, keywords)
    if kind == "operator":
        return _resolve_operator(target, args)
    receiver = decode(args[0])
    if body := structs.method(receiver, target) if kind == "method" else structs.attribute(receiver, target):
        return _called(body, args, keywords)
    found = [each for each in registry.candidates((kind, target)) if each.receives(receiver)]
    if resolution := _overloaded(found, args, keywords):
        return resolution
    if (kind, target) == ("attribute", "value") and isinstance(receiver, types.UnicodeType):
        return _function(_enum_value)
    from oxjit._diagnostics.advice import for_member

    return "unsupported", bool(found), None if found else for_member(receiver, target, registry.known_names)


def _is_numpys(kind: str, target: Any, args: list[TypeCode]) -> bool:
    return registry.index_key(target).startswith("numpy.") if kind == "object" else args[0][0] == "array"


def _folded(kind: str, target: Any, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Any:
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


def _value(code: TypeCode) -> Any:
    return slice(*map(value_or_type, code[1])) if code[0] == "slice" else value_or_type(code)


def _overridden(kind: str, target: Any, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Any:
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
        elif code[0] == "instance":
            classes.append(structs.class_of(decode(code)))
        elif code[0] == "object" and isinstance(code[1], np.dtype) and is_described(code[1]):
            classes.append(class_for(code[1], True))
        elif code[0] == "str" and code[1].startswith(("M8", "m8", "datetime64", "timedelta64")):
            classes.append(class_for(np.dtype("m8"), True))
        elif (
            code[0] == "str"
            and _DESCRIBED_DTYPE.fullmatch(code[1])
            and (kind == "method" or _is_numpys(kind, target, args))
        ):
            classes.append(class_for(np.dtype(code[1]), True))
    return structs.function_body(target, classes, decode(args[0]) if args else None) if classes else None


def _resolve_operator(name: str, args: list[TypeCode]) -> Resolution:
    function, decoded = getattr(operator, name), [decode(arg) for arg in args]
    # The library's topics for arrays are not imported for an operand that has its own class.
    has_class = decoded[0]._methods is not None or (name == "matmul" and structs.method(decoded[1], "__rmatmul__"))
    found = registry.candidates(function, library=not has_class)
    if resolution := _overloaded(found, args, []):
        return resolution
    if body := structs.operator_body(name, decoded):
        return _function(body)
    found = registry.candidates(function)
    if resolution := _overloaded(found, args, []):
        return resolution
    kinds = {each._code[0].replace("tuple", "list") for each in decoded}
    if kinds == {"array", "list"} and name not in ("getitem", "setitem", "delitem", "contains"):
        return _function(lambda a, b: function(np.asarray(a), np.asarray(b)))
    return "unsupported", bool(found), None


def _enum_value(member: Any) -> Any:
    """In compiled code, a member of an enum of strings already is its value."""
    return member


def _resolve_object(target: Any, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
    plain = isinstance(target, FunctionType)
    if plain and target.__globals__ is vars(primitives):
        return "primitive", target.__name__
    if isinstance(target, Callee):
        return target._resolve(args, keywords)
    if isinstance(target, structs.OwnStruct):
        is_raw = tuple(name for name, _ in keywords) == target._fields
        return ("struct", target, []) if is_raw else _function(target._constructor, overload=True)
    if isinstance(target, BuiltinFunctionType) and type(target.__self__).__module__ == "_cffi_backend":
        return _function(_hooks.cffi_body(target))
    if isinstance(target, MethodType) and isinstance(target.__self__, Callee):
        if resolution := target.__self__._resolve_method(target.__name__):
            return resolution
    if isinstance(target, MethodType) and target.__name__ == "_make" and hasattr(cls := target.__self__, "_fields"):
        return _function(lambda iterable: cls(*iterable))  # type: ignore[operator]
    is_operator = isinstance(target, BuiltinFunctionType) and target.__module__ == "_operator"
    is_operator = is_operator and target.__name__ not in ("abs", "delitem")
    primitive = f"operator.{target.__name__}" if is_operator else _PRIMITIVES.get(id(target))
    # The library has bodies for only one of these, so plain loops compile without reading it.
    found = registry.candidates(target, library=not primitive or target is divmod)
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
    if plain and not _needs_interpreter(target):
        return _function(target, registry.jitable.get(target))
    if isinstance(target, type) and issubclass(target, BaseException):
        return ("exception",)
    if isinstance(target, type) and issubclass(target, types.Type):
        return _function(lambda *args: primitives.constant(target, *args))
    if isinstance(target, enum.EnumType):
        if overrides.defines(target, "_missing_"):
            raise overrides.cannot_follow(target, "_missing_", "look the member up in Python, and pass it in")
        member_with_value = _hooks.enum_member_with_value
        return _function(lambda value: member_with_value(target, value))
    if isinstance(target, type) and issubclass(target, structs.Struct):
        return "struct", target, [getattr(target, name) for name in target._fields if hasattr(target, name)]
    if isinstance(target, type) and issubclass(target, tuple) and hasattr(target, "_fields"):
        overrides.vet_constructor(target)
        return "namedtuple", target._fields, target.__new__.__defaults__ or ()
    if isinstance(target, type):
        from oxjit._frontend.instances import is_plain_class, vet_construction

        if is_plain_class(target):
            vet_construction(target)
            return "instance", target
    from oxjit._diagnostics.advice import for_function

    return "unsupported", False, for_function(target, registry.index_key(target), registry.known_names)


def _needs_interpreter(function: FunctionType) -> bool:
    """Such code is not written to be compiled, and an error from deep inside it would help nobody.

    A module of this package says so of its functions by setting `_NEEDS_INTERPRETER`.
    """
    package = str(function.__module__).partition(".")[0]
    if function.__module__ == "functools" and "_from_" in function.__code__.co_name:
        return False  # What `total_ordering` adds to a class.
    standard = package in sys.stdlib_module_names and function.__code__.co_filename.startswith(_STANDARD_LIBRARY)
    return standard or "_NEEDS_INTERPRETER" in function.__globals__ or package in ("numpy", "scipy")


def _function(function: Any, options: dict[str, Any] | None = None, overload: bool = False) -> Resolution:
    return function._resolve([], []) if _is_jitted(function) else call_of(function, options, overload)


def _called(body: Any, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
    """As `_function`, but the arguments choose among a jitted body's declared signatures."""
    return body._resolve(args, keywords) if _is_jitted(body) else call_of(body)


def _is_jitted(body: object) -> bool:
    return isinstance(body, _native.Dispatcher)


def _as_passed(code: TypeCode) -> types.Type:
    """An argument's type once a list display has become a list."""
    if code[0] != "list_literal":
        return decode(code)
    items = [_as_passed(member) for member in code[1]] or [types.undefined]
    if all(isinstance(item, types._Scalar) for item in items):
        made = types.List(from_dtype(np.result_type(*(item.name for item in items))))
    else:
        made = types.List(types.unicode_type if isinstance(items[0], types.UnicodeType) else items[0])
    made.initial_value = list(value_or_type(code)) if code[1] and is_constant(code) else None
    made.literal_value = items
    return made


class _Key(types.StringLiteral):
    """Unlike other literals, those of different values differ."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, types.Literal) and self.literal_value == other.literal_value

    __hash__ = types.Type.__hash__


def _as_written(code: TypeCode, pairs: TypeCode | None) -> types.Type:
    made = _as_passed(code)
    if isinstance(made, types.DictType) and pairs and pairs[1] and all(is_constant(pair[1][0]) for pair in pairs[1]):
        made.initial_value = dict(value_or_type(pairs)) if is_constant(pairs) else None
        made.literal_value = {
            _Key(key[1]) if key[0] == "str" else value_or_type(key): decode(value) for _, (key, value) in pairs[1]
        }
    return made


def _overloaded(
    found: list[registry.Registration], args: list[TypeCode], keywords: list[tuple[str, TypeCode]]
) -> Resolution | None:
    if not found:
        return None
    chosen = None
    if not found[0].topic and any(code[0] == "list_literal" for code in (*args, *dict(keywords).values())):
        # Only the library takes a list display as it is.
        users, found = [each for each in found if not each.topic], [each for each in found if each.topic]
        chosen = registry.select(users, [*map(_as_passed, args)], {name: _as_passed(arg) for name, arg in keywords})
    chosen = chosen or registry.select(found, [*map(decode, args)], {name: decode(arg) for name, arg in keywords})
    return chosen and _chosen(chosen, args, keywords)


def _chosen(
    chosen: tuple[Any, registry.Registration], args: list[TypeCode], keywords: list[tuple[str, TypeCode]]
) -> Resolution:
    body, registration = chosen
    if _is_jitted(body):
        return _called(body, args, keywords)
    return _function(getattr(body, "py_func", body), registration.options, overload=True)


@functools.cache
def class_for(dtype: np.dtype[Any], is_array: bool) -> Any:
    element: Any = from_dtype(dtype)
    return element._array_class if is_array else element._methods
