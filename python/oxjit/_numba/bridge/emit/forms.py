"""Each type's layout as Numba has it, and the expressions that turn its values into that and back.

A value is *native* where compiled code or Python has it, *lowered* inside a translated body, and *stored* as a member
of a library's struct. A stored struct is a plain tuple, so that Python sees its members before any `box` has run.
"""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir

from oxjit import types
from oxjit._numba.bridge import models
from oxjit._numba.bridge.emit.layouts import BIT, BYTE, OPAQUE, WORD, dtype_of
from oxjit._numba.bridge.families import EphemeralPointer, MemInfoPointer

_VECTOR = types.Array(types.uint8, 1, "C")


class Scope:
    """The Python objects that a body names."""

    def __init__(self, is_interpreted: bool) -> None:
        self.is_interpreted = is_interpreted
        self.objects: dict[str, Any] = {}

    def name(self, value: Any) -> str:
        known = next((name for name, each in self.objects.items() if each is value), f"c{len(self.objects)}")
        self.objects[known] = value
        return known


def tuple_of(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


class Form:
    """As it stands, that of a value which libraries only hand on."""

    llvm: Any = OPAQUE
    #: What a struct proxy calls the members.
    names: tuple[str, ...] = ()

    def __init__(self, typ: Any) -> None:
        self.type = typ

    @property
    def stored_code(self) -> Any:
        return self.type._code

    def lower(self, native: str, scope: Scope) -> str:
        return f"({native}, int64(0))"

    def lift(self, lowered: str, scope: Scope) -> str:
        return "None" if self.type == types.none else f"{lowered}[0]"

    def unpack(self, stored: str, scope: Scope) -> str:
        return self.lower(stored, scope)

    def pack(self, lowered: str, scope: Scope) -> str:
        return self.lift(lowered, scope)

    def revive(self, stored: str, scope: Scope) -> str:
        return stored


class _Container(Form):
    def pack(self, lowered: str, scope: Scope) -> str:
        return f"converted({scope.name(self.type)}, {lowered}[0])"


class _Scalar(Form):
    def __init__(self, typ: Any) -> None:
        super().__init__(typ)
        floats = {16: ir.HalfType, 32: ir.FloatType, 64: ir.DoubleType}
        self.llvm = (
            BIT if typ == types.boolean else floats[typ.bitwidth]() if "float" in typ.name else ir.IntType(typ.bitwidth)
        )
        self._dtype = "bool_" if typ == types.boolean else typ.name

    @property
    def stored_code(self) -> Any:
        return types._SCALARS[self.type.name]._code

    def lower(self, native: str, scope: Scope) -> str:
        own = f"{self._dtype}({native})"
        return own if self._dtype == dtype_of(self.llvm) else f"{dtype_of(self.llvm)}({own})"

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"{self._dtype}({lowered})"


class _Complex(Form):
    names = ("real", "imag")

    def __init__(self, typ: Any) -> None:
        super().__init__(types._SCALARS[typ.name])
        self._part = form_of(typ.underlying_float)
        self.llvm = ir.LiteralStructType([self._part.llvm] * 2)

    def lower(self, native: str, scope: Scope) -> str:
        return tuple_of(self._part.lower(f"{native}.{name}", scope) for name in self.names)

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"{self.type.name}(complex({lowered}[0], {lowered}[1]))"


class _Time(Form):
    llvm = WORD

    def lower(self, native: str, scope: Scope) -> str:
        return f"int64({native}.view(int64))"

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"int64({lowered}).view({scope.name(self.type.__numpy_dtype__)})"


class _Array(Form):
    names = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")

    def __init__(self, typ: Any) -> None:
        super().__init__(typ)
        extents = ir.ArrayType(WORD, typ.ndim)
        self.llvm = ir.LiteralStructType(
            [OPAQUE, OPAQUE, WORD, WORD, data_type(typ.dtype).as_pointer(), extents, extents]
        )
        self._has_times = not isinstance(typ.dtype, types._Scalar)

    def lower(self, native: str, scope: Scope) -> str:
        array = f"{native}.view(int64)" if self._has_times else native
        start, axes = f"({array}, int64(0))", range(self.type.ndim)
        geometry = (tuple_of(f"int64({array}.{name}[{axis}])" for axis in axes) for name in ("shape", "strides"))
        return tuple_of(
            [start, "(None, int64(0))", f"int64({array}.size)", f"int64({array}.itemsize)", start, *geometry]
        )

    def lift(self, lowered: str, scope: Scope) -> str:
        dtype = scope.name(self.type.dtype.__numpy_dtype__)
        strides = f"{lowered}[6]" if self.type.layout == "A" else repr(self.type.layout)
        array = f"view({lowered}[4], {'int64' if self._has_times else dtype}, {lowered}[5], {strides}, {lowered}[0][0])"
        array = array if self.type.mutable else f"read_only({array})"
        return f"{array}.view({dtype})" if self._has_times else array


class _Bytes(_Array):
    def __init__(self, typ: Any) -> None:
        super().__init__(types.Array(types.uint8, 1, "C", readonly=True))
        self._own = typ

    @property
    def stored_code(self) -> Any:
        return self._own._code

    def lower(self, native: str, scope: Scope) -> str:
        return super().lower(f"{scope.name(np.frombuffer)}({native}, uint8)", scope)

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"{super().lift(lowered, scope)}.tobytes()"


class _Tuple(Form):
    def __init__(self, typ: Any, members: Iterable[types.Type]) -> None:
        super().__init__(typ)
        self.members = list(map(form_of, members))
        parts = [member.llvm for member in self.members]
        is_uniform = isinstance(typ, (types.UniTuple, types.NamedUniTuple))
        self.llvm = ir.ArrayType(parts[0], len(parts)) if is_uniform and parts else ir.LiteralStructType(parts)

    @property
    def stored_code(self) -> Any:
        return "tuple", tuple(member.stored_code for member in self.members)

    def _each(self, step: str, value: str, scope: Scope) -> str:
        return tuple_of(getattr(member, step)(f"{value}[{at}]", scope) for at, member in enumerate(self.members))

    def _named(self, items: str, scope: Scope) -> str:
        return f"{scope.name(self.type.instance_class)}{items}" if self.type.instance_class else items

    def lower(self, native: str, scope: Scope) -> str:
        return self._each("lower", native, scope)

    def lift(self, lowered: str, scope: Scope) -> str:
        return self._named(self._each("lift", lowered, scope), scope)

    def unpack(self, stored: str, scope: Scope) -> str:
        return self._each("unpack", stored, scope)

    def pack(self, lowered: str, scope: Scope) -> str:
        return self._each("pack", lowered, scope)

    def revive(self, stored: str, scope: Scope) -> str:
        return self._named(self._each("revive", stored, scope), scope)


class _Optional(Form):
    names = ("data", "valid")

    def __init__(self, typ: Any) -> None:
        super().__init__(typ)
        self._inner = form_of(typ.type)
        self.llvm = ir.LiteralStructType([self._inner.llvm, BIT])

    @property
    def stored_code(self) -> Any:
        return "union", (self._inner.stored_code, types.none._code)

    def _down(self, step: Any, value: str, scope: Scope) -> str:
        return f"({zero(self.llvm)} if {value} is None else ({step(value, scope)}, bool_(True)))"

    def lower(self, native: str, scope: Scope) -> str:
        return self._down(self._inner.lower, native, scope)

    def unpack(self, stored: str, scope: Scope) -> str:
        return self._down(self._inner.unpack, stored, scope)

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"({self._inner.lift(f'{lowered}[0]', scope)} if {lowered}[1] else None)"

    def pack(self, lowered: str, scope: Scope) -> str:
        return f"({self._inner.pack(f'{lowered}[0]', scope)} if {lowered}[1] else None)"

    def revive(self, stored: str, scope: Scope) -> str:
        return f"(None if {stored} is None else {self._inner.revive(stored, scope)})"


class _Slice(Form):
    """The extreme integers stand for a bound that is left out."""

    names = ("start", "stop", "step")
    llvm = ir.LiteralStructType([WORD] * 3)

    def lower(self, native: str, scope: Scope) -> str:
        step = f"(1 if {native}.step is None else {native}.step)"
        absent = {"start": f"(0 if {step} > 0 else 2**63 - 1)", "stop": f"(2**63 - 1 if {step} > 0 else -(2**63))"}
        bounds = (f"int64({other} if {native}.{name} is None else {native}.{name})" for name, other in absent.items())
        return tuple_of([*bounds, f"int64({step})"])

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"slice{tuple_of(f'{lowered}[{at}]' for at in range(2 + self.type.has_step))}"


class _Pointer(Form):
    def __init__(self, typ: Any) -> None:
        super().__init__(typ)
        self.llvm = OPAQUE if typ.dtype is None else data_type(typ.dtype).as_pointer()

    @property
    def stored_code(self) -> Any:
        return types.int64._code

    def lower(self, native: str, scope: Scope) -> str:
        return f"raw(raw_address({native}, {scope.name(self.type)}))"

    def lift(self, lowered: str, scope: Scope) -> str:
        return self.revive(self.pack(lowered, scope), scope)

    def unpack(self, stored: str, scope: Scope) -> str:
        return f"raw({stored})"

    def pack(self, lowered: str, scope: Scope) -> str:
        return f"address_of({lowered})"

    def revive(self, stored: str, scope: Scope) -> str:
        return f"made_pointer({stored}, {scope.name(self.type)})"


class _Owner(Form):
    """A pointer that keeps its target alive. It is stored as a vector of bytes and an offset."""

    def __init__(self, typ: Any) -> None:
        super().__init__(typ)
        self.llvm = data_type(typ.dtype).as_pointer() if isinstance(typ, EphemeralPointer) else OPAQUE

    @property
    def stored_code(self) -> Any:
        return "tuple", (_VECTOR._code, types.int64._code)

    def lower(self, native: str, scope: Scope) -> str:
        return f"hold({native})" if scope.is_interpreted else native

    def lift(self, lowered: str, scope: Scope) -> str:
        return f"held({lowered})" if scope.is_interpreted else self.pack(lowered, scope)

    def unpack(self, stored: str, scope: Scope) -> str:
        return stored

    def pack(self, lowered: str, scope: Scope) -> str:
        return f"owner_and_offset({lowered})"


class _FunctionValue(Form):
    """Only the address of its C form is used."""

    names = ("c_addr", "py_addr", "jit_addr")
    llvm = ir.LiteralStructType([OPAQUE] * 3)

    def lower(self, native: str, scope: Scope) -> str:
        return f"((None, raw_address({native}, {scope.name(types.voidptr)})), {zero(OPAQUE)}, {zero(OPAQUE)})"

    def lift(self, lowered: str, scope: Scope) -> str:
        from oxjit._interop.foreign import prototype_of

        return f"CFunction(in_vector(address_of({lowered}[0])), {scope.name(prototype_of(self.type.signature))})"


class _Modelled(Form):
    def __init__(self, typ: Any, model: Any) -> None:
        super().__init__(typ)
        is_struct = isinstance(model, models.StructModel)
        self.inner = _Tuple(typ, model.members.values()) if is_struct else _Owner(typ)
        self.names, self.llvm = tuple(model.members) if is_struct else (), self.inner.llvm

    @property
    def stored_code(self) -> Any:
        return self.inner.stored_code

    def lower(self, native: str, scope: Scope) -> str:
        if scope.is_interpreted:
            return f"(lambda stored: {self.unpack('stored', scope)})(unboxed({scope.name(self.type)}, {native}))"
        return self.unpack(f"{native}._oxjit_members", scope)

    def lift(self, lowered: str, scope: Scope) -> str:
        return self.revive(self.pack(lowered, scope), scope)

    def unpack(self, stored: str, scope: Scope) -> str:
        return self.inner.unpack(stored, scope)

    def pack(self, lowered: str, scope: Scope) -> str:
        return self.inner.pack(lowered, scope)

    def revive(self, stored: str, scope: Scope) -> str:
        if scope.is_interpreted:
            return f"boxed({scope.name(self.type)}, {stored})"
        return f"{scope.name(models.struct_for(self.type))}({stored})"


_TIMES = (types.NPDatetime, types.NPTimedelta)
_FORMS: dict[Any, type[Form]] = {
    types.Complex: _Complex,
    types._Scalar: _Scalar,
    _TIMES: _Time,
    types.Optional: _Optional,
    types.SliceType: _Slice,
    types.RawPointer: _Pointer,
    (EphemeralPointer, MemInfoPointer): _Owner,
    types.FunctionType: _FunctionValue,
    (types.ListType, types.DictType, types.List, types.UnicodeType): _Container,
}


@functools.cache
def _modelled(typ: types.Type) -> Form:
    return _Modelled(typ, models.model_of(typ))


def form_of(typ: Any) -> Form:
    if models.has_model(typ):
        return _modelled(typ)
    if isinstance(typ, types.BaseTuple):
        return _Tuple(typ, typ.types)
    if isinstance(typ, types.Array):
        return _Array(typ) if isinstance(typ.dtype, (types._Scalar, *_TIMES)) else Form(typ)
    if typ is types.pyobject:
        return _Owner(typ)
    if isinstance(typ, types._Struct) and typ.instance_class._class_in_python(typ) is bytes:
        return _Bytes(typ)
    return next((form for classes, form in _FORMS.items() if isinstance(typ, classes)), Form)(typ)


def data_type(typ: types.Type) -> Any:
    """The layout in memory."""
    return BYTE if typ == types.boolean else form_of(typ).llvm


def zero(typ: Any) -> str:
    if isinstance(typ, ir.Aggregate):
        return tuple_of(map(zero, typ.elements))
    return "(None, int64(0))" if isinstance(typ, ir.PointerType) else f"{dtype_of(typ)}(0)"
