"""Emitted code that has no translation becomes a C function of its own, which the body calls.

It takes numbers, pointers, arrays and tuples of them, and gives the same but for arrays. Its parameters are the arrays
that it may store to, the first being for its result; then those that it only reads; and then the numbers.
"""

import functools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from oxjit import _native, types
from oxjit._frontend.primitives import allocate, linked
from oxjit._numba.bridge.emit import arrays, cgutils, layouts
from oxjit._numba.bridge.emit.context import Builder, Context
from oxjit._numba.bridge.emit.forms import Scope, form_of, tuple_of
from oxjit._numba.bridge.emit.layouts import OPAQUE, WORD, Untranslatable, dtype_of, is_aggregate, is_pointer
from oxjit._numba.bridge.emit.translation import symbol_address
from oxjit._numba.bridge.failures import blaming, defined_at, failure


def start(function: ir.Function) -> Builder:
    """A builder in the second block. The first is for stack slots."""
    builder = Builder(function.append_basic_block("slots"))
    builder.branch(body := function.append_basic_block("body"))
    builder.position_at_end(body)
    return builder


def checked_result(value: Any, typ: types.Type) -> Any:
    wanted = form_of(typ).llvm
    if typ == types.none:
        return wanted(None)
    if not isinstance(value, ir.Value) or value.type != wanted:
        given = value.type if isinstance(value, ir.Value) else repr(value)
        raise TypeError(f"the result is declared as {typ}, which is {wanted} to LLVM, but the code gives {given}")
    return value


def _leaves(typ: types.Type, native: str) -> Iterator[tuple[Any, str]]:
    if isinstance(typ, types.BaseTuple):
        for at, member in enumerate(typ.types):
            yield from _leaves(member, f"{native}[{at}]")
    elif isinstance(typ, types.Complex):
        yield from ((typ.underlying_float, f"{native}.{part}") for part in ("real", "imag"))
    elif isinstance(typ, (types._Scalar, types.RawPointer)) or _is_array(typ):
        yield typ, native
    elif not isinstance(typ, (types.NoneType, types.Literal, types.Opaque, types.DTypeSpec)):
        raise TypeError(f"such code cannot take or give {typ}")


def _is_array(typ: types.Type) -> bool:
    return isinstance(typ, types.Array) and isinstance(typ.dtype, types._Scalar)


def _assembled(context: Context, builder: Builder, typ: Any, params: Iterator[Any]) -> Any:
    if isinstance(typ, (types.BaseTuple, types.Complex)):
        members = typ.types if isinstance(typ, types.BaseTuple) else [typ.underlying_float] * 2
        return context.make_tuple(builder, typ, [_assembled(context, builder, each, params) for each in members])
    if not _is_array(typ):
        return next(params) if isinstance(typ, (types._Scalar, types.RawPointer)) else context.get_constant_null(typ)
    fields = builder.bitcast(next(params), WORD.as_pointer())
    words = [builder.load(cgutils.gep(builder, fields, at)) for at in range(1, 2 + 2 * typ.ndim)]
    array, size = arrays.make_array(typ)(context, builder), arrays.item_size(typ.dtype)
    data = builder.load(builder.bitcast(cgutils.gep(builder, fields, 1), OPAQUE.as_pointer()))
    return arrays.populate_array(array, data, words[1 : 1 + typ.ndim], words[1 + typ.ndim :], size, None)._getvalue()


def _loaded(typ: Any, offset: int) -> str:
    if is_aggregate(typ):
        members = zip(layouts.members_of(typ), layouts.offsets(typ), strict=False)
        return tuple_of(_loaded(member, offset + start) for member, start in members)
    return f"(None, {_loaded(WORD, offset)})" if is_pointer(typ) else f"load((result, {offset}), {dtype_of(typ)})"


def _is_own_slot(pointer: Any) -> bool:
    while isinstance(pointer, (ir.GEPInstr, ir.CastInstr)):
        pointer = pointer.operands[0]
    return isinstance(pointer, ir.AllocaInstr)


def _effects(module: ir.Module) -> tuple[bool, bool]:
    """Whether it may store to its arrays, and whether it may use any other memory."""
    stores = strays = False
    for each in (each for function in module.functions for block in function.blocks for each in block.instructions):
        if getattr(each, "is_ours", False):
            continue
        if isinstance(each, ir.CallInstr):
            if hasattr(each.callee, "spell"):
                raise failure(each.origin, "code that is linked cannot raise, allocate or call compiled functions")
            is_llvms = isinstance(each.callee, ir.Function) and each.callee.name.startswith("llvm.")
            strays |= not is_llvms
            stores |= any(is_pointer(arg.type) for arg in each.args) and "prefetch" not in getattr(
                each.callee, "name", ""
            )
        stores |= isinstance(each, (ir.StoreInstr, ir.StoreAtomicInstr)) and not _is_own_slot(each.operands[1])
        stores |= isinstance(each, (ir.AtomicRMW, ir.CmpXchg))
        strays |= each.opname in ("inttoptr", "fence")
        strays |= isinstance(each, ir.LoadInstr) and is_pointer(each.type) and not _is_own_slot(each.operands[0])
    has_variables = any(
        isinstance(each, ir.GlobalVariable) and not each.global_constant for each in module.global_values
    )
    return stores, strays or has_variables


def _module(generator: Any, signature: types.Signature, leaves: list[Any], order: list[int]) -> ir.Module:
    result = signature.return_type or types.none
    params = [OPAQUE if _is_array(leaves[at]) else form_of(leaves[at]).llvm for at in order]
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [OPAQUE, *params]), "emitted")
    context, builder = Context(Scope(is_interpreted=False)), start(function)
    given = iter([function.args[1 + order.index(at)] for at in range(len(leaves))])
    args = tuple(_assembled(context, builder, typ, given) for typ in signature.args)
    out = builder.load(builder.gep(builder.bitcast(function.args[0], OPAQUE.as_pointer()), [WORD(1)]))
    for instruction in builder.block.instructions:
        instruction.is_ours = True
    value = checked_result(generator(context, builder, signature, args), result)
    builder.store(value, builder.bitcast(out, value.type.as_pointer()), align=1).is_ours = True
    builder.ret_void()
    return function.module


@functools.cache
def _entry(text: str, symbols: tuple[tuple[str, int], ...]) -> int:
    return _native.link_llvm(text, "emitted", dict(symbols))


def linked_call(
    generator: Any, signature: types.Signature, natives: list[str], scope: Scope, obstacle: Untranslatable
) -> list[str]:
    """The statements that call it."""
    result = form_of(signature.return_type or types.none)
    try:
        leaves = [leaf for each in zip(signature.args, natives, strict=True) for leaf in _leaves(*each)]
        if any(_is_array(typ) for typ, _ in _leaves(result.type, "")):
            raise TypeError("such code cannot give an array")
    except TypeError as error:
        place = obstacle.args[1] if obstacle.args[1:] else defined_at(generator)
        raise failure(place, f"this uses {obstacle.args[0]}, so it is linked as it stands, and {error}") from None
    kinds = [typ for typ, _ in leaves]
    order = sorted(range(len(leaves)), key=lambda at: (not _is_array(kinds[at]), not getattr(kinds[at], "mutable", 0)))
    with blaming(generator):
        module = _module(generator, signature, kinds, order)
        stores, strays = _effects(module)
        declared = (each.name for each in module.functions if not each.blocks and not each.name.startswith("llvm."))
        entry = _entry(str(module), tuple((name, found) for name in declared if (found := symbol_address(name))))
    operands = ["result"]
    for typ, native in (leaves[at] for at in order):
        lowered = native if _is_array(typ) else form_of(typ).lower(native, scope)
        operands.append(f"{lowered}[1]" if isinstance(typ, types.RawPointer) else lowered)
    is_confined = not strays and not any(isinstance(typ, types.RawPointer) for typ in kinds)
    written = 1 + (stores or not is_confined) * sum(_is_array(typ) and typ.mutable for typ in kinds)
    call = f"{scope.name(linked)}({entry}, {written}, {is_confined}, {', '.join(operands)})"
    return [
        f"result = {scope.name(allocate)}({max(layouts.size(result.llvm), 1)}, uint8, False)",
        call,
        f"lowered = {_loaded(result.llvm, 0)}",
        f"return {result.lift('lowered', scope)}",
    ]
