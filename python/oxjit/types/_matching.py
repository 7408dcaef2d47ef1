"""Picks among declared signatures."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType

import numpy as np

from oxjit import _native, types
from oxjit.types._signatures import parameter_defaults, parameter_names, spell, spell_signature
from oxjit.types._typeof import TypeCode, decode

#: How many conversions may lose information, are safe, or only widen, and then how many change the kind of number.
#: The signature with the least of the first wins, and so on; among equals, the one declared first.
Cost = tuple[int, int, int, int]

_EXACT: Cost = (0, 0, 0, 0)
_SAFE: Cost = (0, 1, 0, 0)


def bind(function: FunctionType, args: list[TypeCode], keywords: dict[str, TypeCode]) -> list[TypeCode] | None:
    """One type for each parameter, or None if the call does not fit, which the compiler then reports."""
    code, names = function.__code__, parameter_names(function)
    fixed = code.co_argcount + code.co_kwonlyargcount
    given = dict(zip(names[: code.co_argcount], args, strict=False))
    if (len(args) > code.co_argcount and len(names) == fixed) or not keywords.keys() <= set(names) - given.keys():
        return None
    defaults = parameter_defaults(function)
    given |= keywords
    if any(name not in given and name not in defaults for name in names[:fixed]):
        return None
    bound = [given[name] if name in given else _native.type_code(defaults[name]) for name in names[:fixed]]
    return bound if len(names) == fixed else [*bound, ("tuple", tuple(args[code.co_argcount :]))]


def choose(
    function: FunctionType, declared: list[types.Signature], args: Sequence[TypeCode], exactly: bool
) -> types.Signature | None:
    """The best signature for these arguments, with its open types filled in.

    With `exactly`, only one that needs no conversion will do, and it is no error if there is none.
    """
    actual = [decode(arg) for arg in args]
    matches = [(match, each) for each in declared if (match := _match_all(actual, each.args))]
    if matches:
        (cost, params), signature = min(matches, key=lambda pair: pair[0][0])
        if cost == _EXACT or not exactly:
            return types.Signature(signature.return_type, params)
    if exactly:
        return None
    raise TypeError(_mismatch(function, declared, actual))


def _match_all(actual: Sequence[types.Type], declared: Sequence[types.Type]) -> tuple[Cost, list[types.Type]] | None:
    if len(actual) != len(declared):
        return None
    matches = [match for match in map(_match, actual, declared) if match]
    if len(matches) != len(actual):
        return None
    unsafe, safe, widened, changed = (sum(cost[place] for cost, _ in matches) for place in range(4))
    return (unsafe, safe, widened, changed), [typ for _, typ in matches]


def _match(actual: types.Type, declared: types.Type) -> tuple[Cost, types.Type] | None:
    if isinstance(actual, types._Scalar) and isinstance(declared, types._Scalar):
        cost = _scalar_cost(np.dtype(actual.name), np.dtype(declared.name))
        return cost and (cost, declared)
    if isinstance(actual, types.Array) and isinstance(declared, types.Array):
        fits = (actual.dtype, actual.ndim) == (declared.dtype, declared.ndim) and declared.layout in (
            actual.layout,
            "A",
        )
        return (
            (_EXACT if actual == declared else _SAFE, declared) if fits and actual.mutable >= declared.mutable else None
        )
    if isinstance(actual, types.BaseTuple) and isinstance(declared, types.BaseTuple):
        members = _match_all(actual.types, declared.types)
        if members is None or declared.instance_class not in (None, actual.instance_class):
            return None
        return members[0], types.BaseTuple.from_types(members[1], declared.instance_class)
    if isinstance(declared, types.Optional) and actual != declared:
        inner = (_EXACT, types.none) if actual == types.none else _match(actual, declared.type)
        if inner is None:
            return None
        (unsafe, safe, widened, changed), concrete = inner
        return (unsafe, safe + 1, widened, changed), concrete if declared._open else declared
    if isinstance(declared, types._Scalar) and isinstance(actual, types._Struct) and actual._code[2]._unwraps:
        first = next(iter(actual.members.values()))
        return _match(first, declared) if isinstance(first, types._Scalar) else None
    if isinstance(declared, types.Array) and isinstance(actual, types._Struct) and actual._code[2]._unwraps:
        # A buffer such as bytes keeps its class.
        data = _match(next(iter(actual.members.values())), declared)
        return data and (data[0], actual)
    if isinstance(actual, types.List) and isinstance(declared, types.List):
        # A Python list is copied in as the declared type. In compiled code, the front end checks that it is that.
        is_empty = actual.dtype._code[0] == "undecided"
        items = (_EXACT, declared.dtype) if is_empty else _match(actual.dtype, declared.dtype)
        return (items[0], declared) if items and not items[0][0] else None
    if isinstance(actual, types.Record) and isinstance(declared, types.Record) and actual != declared:
        return (_SAFE, actual) if actual.starts_with(declared) else None
    if isinstance(actual, types.Set) and isinstance(declared, types.Set) and actual.dtype._code[0] == "undecided":
        return _EXACT, declared
    if isinstance(actual, types.Integer) and actual.bitwidth == 64 and isinstance(declared, types.RawPointer):
        return (1, 0, 0, 1), declared
    if isinstance(declared, types.FunctionType):
        variants = actual._members if isinstance(actual, types._Union) else (actual,)
        return (_EXACT, actual) if all(map(_can_be_called, variants)) else None
    if declared == types.Any or (declared._open and actual == declared):
        return _EXACT, actual
    same = actual == declared and (
        not isinstance(actual, (types.Literal, types._Group)) or actual._code == declared._code
    )
    return (_EXACT, declared) if same else None


def _can_be_called(typ: types.Type) -> bool:
    if isinstance(typ, (types._Struct, types._Instance)):
        return any("__call__" in vars(base) for base in typ.instance_class.__mro__)
    return isinstance(typ, (types.Callable, types._Inner))


def _scalar_cost(actual: np.dtype[np.generic], declared: np.dtype[np.generic]) -> Cost | None:
    if actual == declared:
        return _EXACT
    if actual.kind == "c" and declared.kind != "c":
        return None
    changed = int(actual.kind.translate(_FAMILY) != declared.kind.translate(_FAMILY))
    if not np.can_cast(actual, declared):
        return (1, 0, 0, changed)
    return (0, 0, 1, 0) if actual.kind == declared.kind else (0, 1, 0, changed)


_FAMILY = str.maketrans("bu", "ii")


def _mismatch(function: FunctionType, declared: list[types.Signature], actual: list[types.Type]) -> str:
    nearest = max(declared, key=lambda each: sum(bool(match) for match in map(_match, actual, each.args)))
    lines = [f"No matching definition for argument type(s) {', '.join(map(str, actual))}"]
    for name, given, wanted in zip(parameter_names(function), actual, nearest.args, strict=False):
        if not _match(given, wanted):
            lines.append(f"`{name}` is {spell(given)}, where the signature has {spell(wanted)}{_remedy(given, wanted)}")
    lines.append(f"`{function.__name__}` takes only {' or '.join(map(spell_signature, declared))}")
    lines.append("help: without a signature, it is compiled for whatever types it is given")
    return "\n".join(lines)


def _remedy(given: types.Type, wanted: types.Type) -> str:
    if not (isinstance(given, types.Array) and isinstance(wanted, types.Array)) or given.ndim != wanted.ndim:
        return ""
    if given.dtype != wanted.dtype:
        return f"; convert it with `.astype(np.{wanted.dtype})`"
    if wanted.layout not in (given.layout, "A"):
        return f"; convert it with `np.{'ascontiguousarray' if wanted.layout == 'C' else 'asfortranarray'}`"
    return "; pass a copy, or declare it read-only"
