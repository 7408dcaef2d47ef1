"""Runs a code generator, and gives the function that does what it emitted."""

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir

from oxjit import _native, types
from oxjit._frontend import primitives
from oxjit._frontend.callees import mark_as_users
from oxjit._frontend.generated import generated, with_parameter_names
from oxjit._numba.bridge import boxing
from oxjit._numba.bridge.emit import compiled, interpreted, linking
from oxjit._numba.bridge.emit.context import Builder, Context
from oxjit._numba.bridge.emit.forms import Scope, form_of, tuple_of
from oxjit._numba.bridge.emit.layouts import OPAQUE, Untranslatable
from oxjit._numba.bridge.emit.python_api import BoxingContext
from oxjit._numba.bridge.emit.translation import Translation
from oxjit._numba.bridge.failures import blaming, defined_at, failure

_DTYPES = {name: getattr(np, name) for name in (*types._SCALARS, "bool_") if name not in ("bool", "bfloat16")}


def _function(name: str, params: Sequence[str], lines: Sequence[str], scope: Scope) -> FunctionType:
    modules = (interpreted, boxing) if scope.is_interpreted else (primitives, compiled)
    helpers = {each: value for module in modules for each, value in vars(module).items() if each[0] != "_"}
    source = "\n ".join([f"def call({', '.join(params)}):", *lines])
    body = generated(name, source, **helpers | _DTYPES | scope.objects)
    # The library's bodies are given a typed list's items in place of the list.
    mark_as_users(body)
    return body


def _translated(generator: Any, scope: Scope, emit: Callable[[Context, Builder], Any]) -> list[str]:
    """`emit` gives the instruction whose variable is the result."""
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [OPAQUE]), "emitted")
    builder = linking.start(function)
    with blaming(generator):
        result = emit(Context(scope), builder)
        if not builder.block.is_terminated:
            builder.python("return {}".format, None, [result])
            builder.ret_void().is_ours = True
        _native.verify_llvm(str(function.module))
    return Translation(function, scope).lines(builder.block)


def _argument(slot: Any, declared: types.Type, positions: dict[Any, int], scope: Scope) -> str:
    if isinstance(slot, tuple):
        return tuple_of(f"a{each}" for each in slot)
    return scope.name(getattr(declared, "value", None)) if slot is None else f"a{positions[slot]}"


def compiled_body(
    generator: Any, signature: types.Signature, slots: Sequence[Any], count: int, keywords: Sequence[str]
) -> FunctionType:
    """For a call with `count` positional arguments and these keywords."""
    positions = {slot: at for at, slot in enumerate((*range(count), *keywords))}
    scope, result = Scope(is_interpreted=False), signature.return_type or types.none
    natives = [_argument(*each, positions, scope) for each in zip(slots, signature.args, strict=True)]

    def emit(context: Context, builder: Builder) -> Any:
        args = tuple(context.lowered(builder, *each) for each in zip(signature.args, natives, strict=True))
        value = linking.checked_result(generator(context, builder, signature, args), result)
        return None if builder.block.is_terminated else context.lifted(builder, result, value)

    try:
        lines = _translated(generator, scope, emit)
    except Untranslatable as obstacle:
        lines = linking.linked_call(generator, signature, natives, scope, obstacle)
    params = [f"a{at}" for at in positions.values()]
    body = _function(getattr(generator, "__name__", "emitted"), params, lines, scope)
    return with_parameter_names(body, [*(f"<{at}>" for at in range(count)), *keywords])


def _interpreted(generator: Any, emit: Callable[[Any], Any]) -> Callable[[Any], Any]:
    scope = Scope(is_interpreted=True)
    try:
        lines = _translated(generator, scope, lambda context, builder: emit(BoxingContext(context, builder)))
    except Untranslatable as obstacle:
        place = obstacle.args[1] if obstacle.args[1:] else defined_at(generator)
        raise failure(place, f"a `box` or an `unbox` cannot use {obstacle.args[0]}") from None
    return _function(generator.__name__, ["given"], lines, scope)


def _stored(c: Any, typ: types.Type, value: Any) -> Any:
    form = form_of(typ)
    return c.builder.python(lambda text: form.pack(text, c.context.scope), OPAQUE, [linking.checked_result(value, typ)])


def unboxer(generator: Any, typ: types.Type) -> Callable[[Any], Any]:
    def emit(c: Any) -> Any:
        native = generator(typ, c.context.lowered(c.builder, types.pyobject, "given"), c)
        if native.is_error is not None:
            with c.builder.if_then(native.is_error):
                c.context.return_user_exc(
                    c.builder, TypeError, (f"this object cannot become a value of the type {typ}",)
                )
        return _stored(c, typ, native.value)

    return _interpreted(generator, emit)


def constant_maker(generator: Any, typ: types.Type, value: Any) -> Any:
    return _interpreted(generator, lambda c: _stored(c, typ, generator(c.context, c.builder, typ, value)))(None)


def boxer(generator: Any, typ: types.Type) -> Callable[[Any], Any]:
    def emit(c: Any) -> Any:
        form = form_of(typ)
        value = c.builder.python(functools.partial(form.unpack, "given", c.context.scope), form.llvm)
        return c.context.lifted(c.builder, types.pyobject, generator(typ, value, c))

    return _interpreted(generator, emit)


def member_reader(typ: types.Type, name: str) -> FunctionType:
    form: Any = form_of(typ)
    position, scope = form.names.index(name), Scope(is_interpreted=False)
    value = form.inner.members[position].revive(f"given._oxjit_members[{position}]", scope)
    return _function(name, ["given"], [f"return {value}"], scope)
