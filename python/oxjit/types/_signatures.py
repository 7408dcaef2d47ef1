"""Signatures in all their spellings: strings, type objects, tuples and lists."""

from __future__ import annotations

import ast
import contextlib
import inspect
import re
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import types
from oxjit.types._typeof import TypeCode, decode, from_dtype, typeof

_PYTHON = {"int": types.int64, "float": types.float64, "complex": types.complex128, "str": types.unicode_type}
_PACKAGES = ("types", "numba", "nb", "oxjit", "np", "numpy")
_EXAMPLE = "a signature looks like `float64(int64, float64[:, :])`"


def is_signature(value: object) -> bool:
    return isinstance(value, (str, tuple, list, types.Signature, types.Type))


def as_type(value: Any) -> types.Type:
    """A type from what a user may write for one."""
    if isinstance(value, types.Type):
        return value
    if value is None:
        return types.none
    if isinstance(value, str):
        return as_type(_evaluate(value))
    if isinstance(value, types.Signature):
        return types.FunctionType(value)
    if isinstance(value, type) and value.__module__ == "builtins" and value.__name__ in (*_PYTHON, "bool"):
        return _PYTHON.get(value.__name__, types.boolean)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return from_dtype(value)
    if value is types.FunctionType:
        raise TypeError("`FunctionType` needs the function's signature, as in `FunctionType(float64(float64))`")
    if isinstance(value, (tuple, list)):
        raise TypeError(f"{value!r} is not a type; write the type of a tuple as `Tuple({tuple(value)!r})`")
    raise TypeError(f"{value!r} is not a type; use one such as `float64` or `float64[:]`")


def parse(signature: Any) -> types.Signature:
    value = _evaluate(signature) if isinstance(signature, str) else signature
    if isinstance(value, types.Signature):
        return value
    if isinstance(value, (tuple, list)):
        return types.Signature(None, value)
    if isinstance(value, types.Type):
        return types.Signature(None, [value])
    raise TypeError(f"{signature!r} is not a signature; {_EXAMPLE}")


def parse_all(signatures: Any) -> list[types.Signature]:
    """One signature, or a list of them."""
    several = isinstance(signatures, list) or (
        isinstance(signatures, tuple) and any(_is_whole(member) for member in signatures)
    )
    return [parse(signature) for signature in signatures] if several else [parse(signatures)]


def _is_whole(member: object) -> bool:
    return isinstance(_evaluate(member) if isinstance(member, str) else member, (types.Signature, tuple))


def _evaluate(text: str) -> Any:
    """Reads the text as an expression over types. Nothing in it is run."""
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise TypeError(f"cannot read the signature {text!r}; {_syntax_hint(text)}") from None
    except (RecursionError, MemoryError):
        raise TypeError(f"the signature that starts {text[:40]!r} is nested too deeply") from None
    try:
        return _value(tree.body)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"in the signature {text!r}: {error}") from None


def _syntax_hint(text: str) -> str:
    if lost := re.search(r"\b(\w+)\s*\(?((?::(?::1)?\s*,?\s*)+)", text):
        axes = ", ".join(re.findall(r"::1|:", lost[2]))
        return f"the axes of an array go in square brackets, as in `{lost[1]}[{axes}]`, and {_EXAMPLE}"
    if arrow := re.fullmatch(r"\s*\(?(.*?)\)?\s*->\s*(.+?)\s*", text):
        return f"the result comes first, as in `{arrow[2]}({arrow[1]})`"
    for opening, closing in ("()", "[]"):
        if text.count(opening) != text.count(closing):
            return f"it has {text.count(opening)} `{opening}` but {text.count(closing)} `{closing}`"
    return _EXAMPLE


def _value(node: ast.expr | None) -> Any:
    match node:
        case None:
            return None
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return _named(name)
        case ast.Attribute(value=ast.Name() | ast.Attribute() as package, attr=name) if all(
            part in _PACKAGES for part in ast.unparse(package).split(".")
        ):
            return _named(name)
        case ast.Tuple(elts=members) | ast.List(elts=members):
            return tuple(map(_value, members))
        case ast.Slice(lower=lower, upper=upper, step=step):
            return slice(_value(lower), _value(upper), _value(step))
        case ast.Subscript(value=element, slice=axes) if isinstance(scalar := _value(element), types._Indexable):
            return scalar[_value(axes)]
        case ast.Call(func=function, args=args, keywords=keywords):
            called, values = _value(function), [_value(arg) for arg in args]
            if isinstance(called, type):
                named = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
                # The classes that are not meant to be written out do not check what they are given.
                with contextlib.suppress(AttributeError, LookupError):
                    made = called(*values, **named)
                    if isinstance(made.name, str) and made._identity() is not None:
                        return made
            elif not keywords:
                return types.Signature(as_type(called), values)
    raise TypeError(f"`{ast.unparse(node)}` is not a type")


def _named(name: str) -> Any:
    known = {key: value for key, value in vars(types).items() if key[0] != "_"} if name not in _PYTHON else _PYTHON
    value = getattr(types, name) if name in types._LAZY else known.get(name)
    if isinstance(value, types.Type) or (isinstance(value, type) and issubclass(value, types.Type)):
        return value
    from oxjit.errors._suggestions import did_you_mean

    hint = did_you_mean(name, known) or "the scalar types have NumPy's names, such as `int64` and `float32`"
    raise TypeError(f"there is no type `{name}`; {hint}")


def parameter_names(function: FunctionType) -> tuple[str, ...]:
    """In the compiler's order: positional, keyword-only, then `*args`."""
    code = function.__code__
    starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def parameter_defaults(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    positional = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return dict(positional) | (function.__kwdefaults__ or {})


def fitted(signature: types.Signature, function: FunctionType) -> types.Signature:
    """With one type for each parameter. Those at the end that have defaults may have been left out."""
    names, code = parameter_names(function), function.__code__
    defaults = parameter_defaults(function)
    args = [typeof(arg.value) if isinstance(arg, types.Omitted) else arg for arg in signature.args]
    fixed = code.co_argcount + code.co_kwonlyargcount
    if len(names) > fixed and len(args) >= fixed:
        rest = args[fixed:]
        if len(rest) != 1 or not isinstance(rest[0], types.BaseTuple):
            args[fixed:] = [types.Tuple(rest)]
    if len(args) > len(names) or any(name not in defaults for name in names[len(args) :]):
        raise TypeError(
            f"the signature {spell_signature(signature)} has {len(args)} argument type{'s' * (len(args) != 1)}, "
            f"but `{function.__name__}` takes {len(names)}: ({', '.join(names)})"
        )
    return types.Signature(signature.return_type, args + [typeof(defaults[name]) for name in names[len(args) :]])


def spell(typ: types.Type) -> str:
    """A type as it is written in a signature."""
    if not isinstance(typ, types.Array):
        return typ.name
    if not typ.mutable or typ.ndim == 0:
        return f"Array({typ.dtype}, {typ.ndim}, {typ.layout!r}{'' if typ.mutable else ', readonly=True'})"
    axes = [":"] * typ.ndim
    if typ.layout != "A":
        axes[-1 if typ.layout == "C" else 0] = "::1"
    return f"{typ.dtype}[{', '.join(axes)}]"


def spell_signature(signature: types.Signature) -> str:
    result = "" if signature.return_type is None else spell(signature.return_type)
    return f"{result}({', '.join(map(spell, signature.args))})"


def declarations(function: FunctionType, params: Sequence[TypeCode]) -> str:
    pairs = zip(parameter_names(function), params, strict=False)
    return ", ".join(f"`{name}` as {spell(decode(code))}" for name, code in pairs)
