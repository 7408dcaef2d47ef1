"""Code generators, and the bodies that compiled code calls for them."""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, TypeVar

from oxjit import types
from oxjit._frontend import registry
from oxjit._numba.bridge import hooks
from oxjit._numba.bridge.failures import defined_at, failure, require_llvmlite
from oxjit._numba.bridge.families import VarArg
from oxjit.errors import NumbaError, TypingError

__all__ = "impl_ret_borrowed impl_ret_new_ref impl_ret_untracked intrinsic lower_builtin type_callable".split()

_F = TypeVar("_F")
Keywords = dict[str, types.Type]
#: By a function or a method's name, the patterns of types that each generator takes.
_lowerings: dict[Any, list[tuple[tuple[Any, ...], Any]]] = {}


def impl_ret_borrowed(context: Any, builder: Any, retty: types.Type, ret: _F) -> _F:
    """The compiler counts references itself."""
    return ret


impl_ret_new_ref = impl_ret_untracked = impl_ret_borrowed


def lower_builtin(func: Any, *argtys: Any) -> Callable[[_F], _F]:
    def register(generator: _F) -> _F:
        _lowerings.setdefault(func, []).append((argtys, generator))
        return generator

    return register


def _closeness(pattern: Any, typ: types.Type) -> int | None:
    if pattern is types.Any:
        return 0
    if isinstance(pattern, type):
        return len(pattern.__mro__) if isinstance(typ, pattern) else None
    if isinstance(pattern, types.SliceType):
        return 100 if isinstance(typ, types.SliceType) and typ.has_step == pattern.has_step else None
    return 100 if pattern == typ else None


def lowering_for(key: Any, args: Sequence[types.Type]) -> Any:
    """The most specific generator, and of those the latest."""
    best, found = -1, None
    for patterns, generator in _lowerings.get(key, ()):
        if patterns and isinstance(patterns[-1], VarArg):
            patterns = (*patterns[:-1], *[patterns[-1].dtype] * (len(args) - len(patterns) + 1))
        scores = [*map(_closeness, patterns, args)]
        if len(patterns) == len(args) and None not in scores and (total := sum(filter(None, scores))) >= best:
            best, found = total, generator
    return found


def plain(typ: types.Type) -> types.Type:
    if isinstance(typ, types.BaseTuple):
        return types.BaseTuple.from_types(map(plain, typ.types), typ.instance_class)
    return types.unliteral(typ)


def typed(typer: Callable[..., _F], args: Sequence[Any], keywords: Keywords, prefers_literals: bool) -> _F | None:
    """Asks a typer with the constants' plain types and with their literal ones, until it answers."""
    attempts = [(tuple(map(plain, args)), {name: plain(typ) for name, typ in keywords.items()}), (args, keywords)]
    objection = None
    for given, named in attempts[:: -1 if prefers_literals else 1]:
        try:
            if (answer := typer(*given, **named)) is not None:
                return answer
        except (NumbaError, TypeError, AttributeError) as error:
            objection = error
    if objection:
        raise objection
    return None


@functools.lru_cache(maxsize=4096)
def _body(generator: Any, signature: types.Signature, slots: tuple[Any, ...], *call: Any) -> FunctionType:
    return hooks.compiled_body(generator, signature, slots, *call[:2])


def body_for(
    generator: Any,
    signature: types.Signature,
    args: Sequence[types.Type],
    keywords: Keywords,
    slots: Sequence[Any] = (),
) -> FunctionType:
    """For one call. Each of `slots` says where a parameter's value is: at a position, under a name, or in several."""
    require_llvmlite(generator)
    slots = tuple(slots) or (*range(len(args)), *keywords)
    if len(slots) != len(signature.args):
        problem = f"its signature has {len(signature.args)} parameters, but it is given {len(slots)}"
        raise failure(defined_at(generator), problem)
    given = dict(enumerate(args)) | keywords
    for slot, declared in zip(slots, signature.args, strict=True):
        if slot in given and not can_convert(given[slot], declared):
            raise TypingError(f"this takes {declared}, but is given {given[slot]}", code="argument-types")
    # Equal signatures may differ in their constants.
    constants = tuple(arg._code for arg in signature.args)
    return _body(generator, signature, slots, len(args), tuple(keywords), constants)


def can_convert(given: types.Type, declared: types.Type) -> bool:
    from oxjit.types._matching import _match

    if isinstance(given, types.SliceType):
        return isinstance(declared, types.SliceType)
    return given == declared or _match(given, declared) is not None


def lowered_call(
    key: Any, signature: types.Signature, args: Sequence[types.Type], keywords: Keywords, *slots: Any
) -> Any:
    generator = lowering_for(key, signature.args)
    if generator is None and all(map(can_convert, args, signature.args)):
        generator = lowering_for(key, (*args, *keywords.values()))
        signature = types.Signature(signature.return_type, (*args, *keywords.values()))
    if generator is None:
        name = getattr(key, "__name__", key)
        raise TypingError(f"`{name}` has a type for {signature.args}, but no `lower_builtin`", code="bad-extension")
    return body_for(generator, signature, args, keywords, slots)


def _slots(function: Any, count: int, keywords: Keywords, has_defaults: bool) -> list[Any]:
    bound = inspect.signature(function).bind(*range(count), **{name: name for name in keywords})
    parameters = bound.signature.parameters
    absent = {name: () if each.kind is each.VAR_POSITIONAL else None for name, each in parameters.items()}
    return list(((absent if has_defaults else {}) | bound.arguments).values())


def implement(key: Any, chooser: Any) -> None:
    registry.register(key, registry.Registration(chooser, False))


def type_callable(func: Any) -> Callable[[_F], _F]:
    def register(make_typer: Any) -> Any:
        def choose(*args: types.Type, **keywords: types.Type) -> Any:
            from oxjit._numba.bridge.templates import TYPING

            typer = make_typer(TYPING)
            try:
                slots = _slots(typer, len(args), keywords, has_defaults=False)
            except TypeError:
                return None
            result = typed(typer, args, keywords, prefers_literals=False)
            if result is None:
                return None
            slots = [each for slot in slots for each in (slot if isinstance(slot, tuple) else (slot,))]
            given = dict(enumerate(args)) | keywords
            signature = (
                result
                if isinstance(result, types.Signature)
                else types.Signature(result, (given[slot] for slot in slots))
            )
            return lowered_call(func, signature, args, keywords, *slots)

        implement(func, choose)
        return make_typer

    return register


def intrinsic(definition: Any = None, /, *, prefer_literal: bool = False, **options: Any) -> Any:
    if definition is None:
        return functools.partial(intrinsic, prefer_literal=prefer_literal)

    @functools.wraps(definition)
    def emitted(*args: Any, **keywords: Any) -> None:
        raise NotImplementedError(f"`{definition.__name__}` is an intrinsic, which only compiled code can call")

    bodies: dict[Any, Any] = {}

    def choose(*args: types.Type, **keywords: types.Type) -> Any:
        from oxjit._numba.bridge.templates import TYPING

        key = tuple(arg._code for arg in (*args, *keywords.values())), tuple(keywords)
        if key not in bodies:
            typer = functools.partial(definition, TYPING)
            slots = _slots(typer, len(args), keywords, has_defaults=True)
            defaults = zip(slots, inspect.signature(typer).parameters.values(), strict=True)
            omitted = {each.name: types.Omitted(each.default) for slot, each in defaults if slot is None}
            answer = typed(typer, args, keywords | omitted, prefer_literal)
            if answer is None:
                return None
            if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[0], types.Signature)):
                raise failure(defined_at(definition), f"an intrinsic gives a signature and a generator, not {answer!r}")
            bodies[key] = body_for(answer[1], answer[0], args, keywords, slots)
        return bodies[key]

    implement(emitted, choose)
    return emitted
