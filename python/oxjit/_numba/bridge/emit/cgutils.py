"""Numba's `cgutils`: helpers over llvmlite's builder."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from oxjit import types
from oxjit._numba.bridge.emit.forms import form_of
from oxjit._numba.bridge.emit.layouts import BIT, BYTE, INT32, OPAQUE, WORD

bool_t, int8_t, int32_t, intp_t, voidptr_t = BIT, BYTE, INT32, WORD, OPAQUE
true_bit, false_bit, true_byte, false_byte = BIT(1), BIT(0), BYTE(1), BYTE(0)


def get_null_value(ltype: Any) -> Any:
    return ltype(None)


def is_null(builder: Any, val: Any) -> Any:
    return builder.icmp_unsigned("==", val, val.type(None))


def is_not_null(builder: Any, val: Any) -> Any:
    return builder.icmp_unsigned("!=", val, val.type(None))


is_false, is_true, as_bool_bit = is_null, is_not_null, is_not_null


def is_neg_int(builder: Any, val: Any) -> Any:
    return builder.icmp_signed("<", val, val.type(0))


def is_scalar_zero(builder: Any, value: Any) -> Any:
    return (
        is_null(builder, value)
        if isinstance(value.type, ir.IntType)
        else builder.fcmp_ordered("==", value, value.type(0))
    )


def if_unlikely(builder: Any, pred: Any) -> Any:
    return builder.if_then(pred, likely=False)


def if_likely(builder: Any, pred: Any) -> Any:
    return builder.if_then(pred, likely=True)


def ifnot(builder: Any, pred: Any) -> Any:
    return builder.if_then(builder.not_(pred))


def alloca_once(builder: Any, ty: Any, size: Any = None, name: str = "", zfill: bool = False) -> Any:
    """A slot in the function's first block, so that a loop does not make more."""
    with builder.goto_entry_block():
        slot = builder.alloca(ty, size=WORD(size) if isinstance(size, int) else size, name=name)
        builder.store(ty(None), slot)
    if zfill:
        builder.store(ty(None), slot)
    return slot


def alloca_once_value(builder: Any, value: Any, name: str = "", zfill: bool = False) -> Any:
    slot = alloca_once(builder, value.type, name=name)
    builder.store(value, slot)
    return slot


def gep(builder: Any, ptr: Any, *inds: Any, name: str = "", inbounds: bool = False) -> Any:
    return builder.gep(ptr, [INT32(index) if isinstance(index, int) else index for index in inds], inbounds, name)


def gep_inbounds(builder: Any, ptr: Any, *inds: Any, name: str = "") -> Any:
    return gep(builder, ptr, *inds, name=name, inbounds=True)


def pointer_add(builder: Any, ptr: Any, offset: Any, return_type: Any = None) -> Any:
    moved = builder.gep(builder.bitcast(ptr, OPAQUE), [WORD(offset) if isinstance(offset, int) else offset])
    return builder.bitcast(moved, ptr.type if return_type is None else return_type)


class _Proxy:
    """A value in a stack slot, whose members are its attributes."""

    _fe_type: types.Type

    def __init__(self, context: Any, builder: Any, value: Any = None, ref: Any = None) -> None:
        form = form_of(self._fe_type)
        if not isinstance(form.llvm, ir.LiteralStructType):
            raise TypeError(f"under oxjit, a value of the type {self._fe_type} has no members to look into")
        slot = alloca_once(builder, form.llvm, zfill=value is None) if ref is None else ref
        vars(self).update(_context=context, _builder=builder, _names=form.names, _value=slot, _be_type=form.llvm)
        if value is not None:
            self._setvalue(value)

    def _get_ptr_by_index(self, index: int) -> Any:
        return gep_inbounds(self._builder, self._value, 0, index)

    def _get_ptr_by_name(self, name: str) -> Any:
        if name not in self._names:
            raise AttributeError(f"{self._fe_type} has no member `{name}`; it has {', '.join(self._names)}")
        return self._get_ptr_by_index(self._names.index(name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._builder.load(self._get_ptr_by_name(name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._store(self._get_ptr_by_name(name), value)

    def __getitem__(self, index: int) -> Any:
        return self._builder.load(self._get_ptr_by_index(index))

    def __setitem__(self, index: int, value: Any) -> None:
        self._store(self._get_ptr_by_index(index), value)

    def _store(self, member: Any, value: Any) -> None:
        is_pointer = isinstance(value.type, ir.PointerType) and isinstance(member.type.pointee, ir.PointerType)
        self._builder.store(self._builder.bitcast(value, member.type.pointee) if is_pointer else value, member)

    def __len__(self) -> int:
        return len(self._names)

    def _getpointer(self) -> Any:
        return self._value

    def _getvalue(self) -> Any:
        return self._builder.load(self._value)

    def _setvalue(self, value: Any) -> None:
        self._builder.store(value, self._value)


def create_struct_proxy(fe_type: types.Type, kind: str = "value") -> type[_Proxy]:
    return type("StructProxy", (_Proxy,), {"_fe_type": fe_type})


def make_anonymous_struct(builder: Any, values: Sequence[Any], struct_type: Any = None) -> Any:
    made = (ir.LiteralStructType([value.type for value in values]) if struct_type is None else struct_type)(
        ir.Undefined
    )
    for position, value in enumerate(values):
        made = builder.insert_value(made, value, position)
    return made


def pack_struct(builder: Any, values: Sequence[Any]) -> Any:
    return make_anonymous_struct(builder, values)


def pack_array(builder: Any, values: Sequence[Any], ty: Any = None) -> Any:
    return make_anonymous_struct(builder, values, ir.ArrayType(values[0].type if ty is None else ty, len(values)))


def unpack_tuple(builder: Any, tup: Any, count: int | None = None) -> list[Any]:
    return [builder.extract_value(tup, at) for at in range(len(tup.type.elements) if count is None else count)]


def increment_index(builder: Any, val: Any) -> Any:
    return builder.add(val, val.type(1))


class Loop(NamedTuple):
    index: Any
    do_break: Any


@contextlib.contextmanager
def _counting(builder: Any, start: Any, stop: Any, step: Any, test: str) -> Iterator[tuple[Any, Any]]:
    before = builder.block
    header, body, end = (builder.append_basic_block(f"for.{part}") for part in ("test", "body", "end"))
    builder.branch(header)
    builder.position_at_end(header)
    index = builder.phi(stop.type)
    index.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed(test, index, stop), body, end)
    if test == "<" and getattr(step, "constant", None) == 1:
        header.counts = index, start, stop
    builder.position_at_end(body)
    yield index, end
    if not builder.block.is_terminated:
        index.add_incoming(builder.add(index, step), builder.block)
        builder.branch(header)
    builder.position_at_end(end)


@contextlib.contextmanager
def for_range(builder: Any, count: Any, start: Any = None, intp: Any = None) -> Iterator[Loop]:
    with _counting(builder, count.type(0) if start is None else start, count, count.type(1), "<") as (index, end):
        yield Loop(index, lambda: builder.branch(end))


@contextlib.contextmanager
def for_range_slice(
    builder: Any, start: Any, stop: Any, step: Any, intp: Any = None, inc: bool = True
) -> Iterator[Any]:
    with _counting(builder, start, stop, step, "<" if inc else ">") as (index, _):
        yield index, builder.sdiv(builder.sub(index, start), step)


@contextlib.contextmanager
def loop_nest(builder: Any, shape: Sequence[Any], intp: Any, order: str = "C") -> Iterator[tuple[Any, ...]]:
    direction = 1 if order == "C" else -1
    with contextlib.ExitStack() as loops:
        yield tuple(
            [loops.enter_context(for_range(builder, extent)).index for extent in shape[::direction]][::direction]
        )


def get_item_pointer2(
    context: Any,
    builder: Any,
    data: Any,
    shape: Sequence[Any],
    strides: Sequence[Any],
    layout: str,
    inds: Sequence[Any],
    wraparound: bool = False,
    boundscheck: bool = False,
) -> Any:
    indices = list(inds)
    for axis, (index, extent) in enumerate(zip(indices, shape, strict=False)):
        if wraparound:
            indices[axis] = builder.select(is_neg_int(builder, index), builder.add(index, extent), index)
        if boundscheck:
            with if_unlikely(builder, builder.icmp_unsigned(">=", indices[axis], extent)):
                context.call_conv.return_user_exc(builder, IndexError, (f"an index is out of bounds for axis {axis}",))
    if not indices:
        return data
    if layout == "A":
        offset = WORD(0)
        for index, stride in zip(indices, strides, strict=True):
            offset = builder.add(offset, builder.mul(index, stride))
        return pointer_add(builder, data, offset)
    (position, _), *inner = list(zip(indices, shape, strict=True))[:: 1 if layout == "C" else -1]
    for index, extent in inner:
        position = builder.add(builder.mul(position, extent), index)
    return builder.gep(data, [position])


def get_item_pointer(
    context: Any,
    builder: Any,
    aryty: Any,
    ary: Any,
    inds: Sequence[Any],
    wraparound: bool = False,
    boundscheck: bool = False,
) -> Any:
    shape, strides = unpack_tuple(builder, ary.shape), unpack_tuple(builder, ary.strides)
    return get_item_pointer2(context, builder, ary.data, shape, strides, aryty.layout, inds, wraparound, boundscheck)


def get_or_insert_function(module: Any, fnty: Any, name: str) -> Any:
    return module.globals.get(name) or ir.Function(module, fnty, name)


def add_global_variable(module: Any, ty: Any, name: str, addrspace: int = 0) -> Any:
    return ir.GlobalVariable(module, ty, module.get_unique_name(name), addrspace)


def make_bytearray(buf: bytes) -> Any:
    return ir.ArrayType(BYTE, len(buf))(bytearray(buf))


def global_constant(builder_or_module: Any, name: str, value: Any, linkage: str = "internal") -> Any:
    made = add_global_variable(getattr(builder_or_module, "module", builder_or_module), value.type, name)
    made.linkage, made.global_constant, made.initializer = linkage, True, value
    return made


def raw_memcpy(builder: Any, dst: Any, src: Any, count: Any, itemsize: Any, align: int = 1) -> None:
    move = builder.module.declare_intrinsic("llvm.memmove", [OPAQUE, OPAQUE, WORD])
    size = builder.mul(count, WORD(itemsize) if isinstance(itemsize, int) else itemsize)
    builder.call(move, [builder.bitcast(dst, OPAQUE), builder.bitcast(src, OPAQUE), size, false_bit])


raw_memmove = raw_memcpy


def memcpy(builder: Any, dst: Any, src: Any, count: Any) -> None:
    with for_range(builder, count) as loop:
        builder.store(builder.load(builder.gep(src, [loop.index])), builder.gep(dst, [loop.index]))


def memset(builder: Any, ptr: Any, size: Any, value: Any) -> None:
    fill = builder.module.declare_intrinsic("llvm.memset", [OPAQUE, size.type])
    builder.call(
        fill, [builder.bitcast(ptr, OPAQUE), BYTE(value) if isinstance(value, int) else value, size, false_bit]
    )
