"""The `context` and the `builder` that a code generator is given."""

import sys
import traceback
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

from oxjit import config, types
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._numba.bridge import lowering, templates
from oxjit._numba.bridge.emit import arrays, cgutils, layouts
from oxjit._numba.bridge.emit.forms import Scope, data_type, form_of
from oxjit._numba.bridge.emit.layouts import BYTE, OPAQUE, WORD
from oxjit._numba.bridge.failures import library_line


class Builder(ir.IRBuilder):
    def _insert(self, instr: Any) -> None:
        instr.origin = library_line(traceback.walk_stack(sys._getframe(1)))
        super()._insert(instr)

    def python(self, spell: Callable[..., str], result: Any, args: Sequence[Any] = ()) -> Any:
        """An instruction whose translation is `spell` of its operands' expressions."""
        signature = ir.FunctionType(ir.VoidType() if result is None else result, [arg.type for arg in args])
        function = ir.Function(self.module, signature, self.module.get_unique_name("oxjit.python"))
        function.spell = spell
        return self.call(function, args)


class _References:
    """A pointer keeps its memory alive, so there is nothing to count."""

    def incref(self, builder: Builder, typ: types.Type, value: Any) -> None:
        pass

    decref = incref

    def meminfo_alloc(self, builder: Builder, size: Any, align: Any = None) -> Any:
        return builder.python("memory({})".format, OPAQUE, [size])

    meminfo_alloc_aligned = meminfo_alloc_unchecked = meminfo_alloc

    def meminfo_data(self, builder: Builder, meminfo: Any) -> Any:
        return meminfo


class Context:
    enable_nrt = True
    nrt = _References()
    typing_context = templates.TYPING
    make_array = staticmethod(arrays.make_array)
    populate_array = staticmethod(arrays.populate_array)
    get_data_type = staticmethod(data_type)
    get_abi_sizeof = staticmethod(layouts.size)
    get_abi_alignment = staticmethod(layouts.alignment)

    def __init__(self, scope: Scope) -> None:
        self.scope, self.call_conv = scope, self
        self.enable_boundscheck = config.BOUNDSCHECK is None or bool(config.BOUNDSCHECK)
        #: What a generator puts in `consts` lives as long as its code.
        self.environment = SimpleNamespace(consts=[])
        scope.name(self.environment)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"oxjit's `context` has no `{name}`")

    def get_value_type(self, ty: types.Type) -> Any:
        return form_of(ty).llvm

    def get_argument_type(self, ty: types.Type) -> Any:
        return data_type(ty)

    def get_dummy_type(self) -> Any:
        return OPAQUE

    def get_dummy_value(self) -> Any:
        return OPAQUE(None)

    def get_constant_null(self, ty: types.Type) -> Any:
        return self.get_value_type(ty)(None)

    def get_constant_undef(self, ty: types.Type) -> Any:
        return self.get_value_type(ty)(ir.Undefined)

    def get_constant(self, ty: Any, val: Any) -> Any:
        if isinstance(ty, types.Complex):
            return self.get_value_type(ty)([complex(val).real, complex(val).imag])
        return self.get_value_type(ty)(float(val) if isinstance(ty, types.Float) else int(val))

    def get_constant_generic(self, builder: Builder, ty: types.Type, val: Any) -> Any:
        if isinstance(ty, types._Scalar):
            return self.get_constant(ty, val)
        return self.lowered(builder, ty, self.scope.name(val))

    make_constant_array = get_constant_generic

    def add_dynamic_addr(self, builder: Builder, intaddr: int, info: str) -> Any:
        return builder.inttoptr(WORD(intaddr), OPAQUE)

    def make_helper(self, builder: Builder, typ: types.Type, value: Any = None, ref: Any = None) -> Any:
        return cgutils.create_struct_proxy(typ)(self, builder, value, ref)

    make_complex = make_helper

    def make_tuple(self, builder: Builder, typ: types.Type, values: Sequence[Any]) -> Any:
        return cgutils.make_anonymous_struct(builder, values, self.get_value_type(typ))

    def make_optional_none(self, builder: Builder, valtype: types.Type) -> Any:
        return self.get_constant_null(types.Optional(valtype))

    def make_optional_value(self, builder: Builder, valtype: types.Type, value: Any) -> Any:
        return self.make_tuple(builder, types.Optional(valtype), [value, cgutils.true_bit])

    def get_value_as_data(self, builder: Builder, ty: types.Type, val: Any) -> Any:
        return builder.zext(val, BYTE) if ty == types.boolean else val

    def get_data_as_value(self, builder: Builder, ty: types.Type, val: Any) -> Any:
        return cgutils.as_bool_bit(builder, val) if ty == types.boolean else val

    def pack_value(self, builder: Builder, ty: types.Type, value: Any, ptr: Any, align: int | None = None) -> None:
        builder.store(self.get_value_as_data(builder, ty, value), ptr, align)

    def unpack_value(self, builder: Builder, ty: types.Type, ptr: Any, align: int | None = None) -> Any:
        return self.get_data_as_value(builder, ty, builder.load(ptr, align=align))

    def cast(self, builder: Builder, val: Any, fromty: Any, toty: Any) -> Any:
        """Between real numbers this emits LLVM's own instructions, so that it serves in linked code too."""
        if fromty == toty or toty is types.Any:
            return val
        reals = (types.Integer, types.Float, types.Boolean)
        if not (isinstance(fromty, reals) and isinstance(toty, reals)):
            if not (lowering.can_convert(fromty, toty) or isinstance(fromty, types.Optional)):
                raise TypeError(f"{fromty} cannot be cast to {toty}")
            return self.lowered(builder, toty, self.lifted(builder, fromty, val))
        if toty == types.boolean:
            return builder.not_(cgutils.is_scalar_zero(builder, val))
        target, is_signed = self.get_value_type(toty), getattr(fromty, "signed", False)
        narrows = toty.bitwidth < fromty.bitwidth and fromty != types.boolean
        if isinstance(fromty, types.Float):
            name = (
                ("fptrunc" if narrows else "fpext")
                if isinstance(toty, types.Float)
                else f"fpto{'us'[getattr(toty, 'signed', False)]}i"
            )
        elif isinstance(toty, types.Float):
            name = "sitofp" if is_signed else "uitofp"
        else:
            name = "trunc" if narrows else "sext" if is_signed else "zext"
        return getattr(builder, name)(val, target)

    def is_true(self, builder: Builder, typ: types.Type, val: Any) -> Any:
        return self.call_native(builder, bool, types.boolean(typ), [val])

    def lifted(self, builder: Builder, typ: types.Type, value: Any) -> Any:
        """An instruction whose variable holds the native value, whatever its LLVM type says."""
        if typ == types.boolean and value.type == BYTE:
            value = cgutils.as_bool_bit(builder, value)
        if value.type != (form := form_of(typ)).llvm:
            raise TypeError(f"a value of the type {typ} is {form.llvm} to LLVM, but this is {value.type}")
        return builder.python(lambda text: form.lift(text, self.scope), OPAQUE, [value])

    def lowered(self, builder: Builder, typ: types.Type, native: Any) -> Any:
        """`native` is an instruction as `lifted` gives, or an expression."""
        form = form_of(typ)
        if isinstance(native, str):
            return builder.python(lambda: form.lower(native, self.scope), form.llvm)
        return builder.python(lambda text: form.lower(text, self.scope), form.llvm, [native])

    def call_native(self, builder: Builder, function: Any, sig: Any, args: Sequence[Any], *constants: Any) -> Any:
        natives = [self.lifted(builder, typ, arg) for typ, arg in zip(sig.args, args, strict=True)]
        names = [self.scope.name(each) for each in (function, *constants)]
        result = builder.python(lambda *texts: f"{names[0]}({', '.join((*texts, *names[1:]))})", OPAQUE, natives)
        return self.lowered(builder, sig.return_type, result)

    def compile_internal(self, builder: Builder, impl: Any, sig: Any, args: Sequence[Any], locals: Any = None) -> Any:
        needs_dispatcher = (self.scope.is_interpreted or locals) and not isinstance(impl, Dispatcher)
        return self.call_native(builder, Dispatcher(impl, {"locals": locals}) if needs_dispatcher else impl, sig, args)

    def get_function(self, fn: Any, sig: types.Signature) -> Callable[[Builder, Sequence[Any]], Any]:
        function = templates.function_of(fn)
        if generator := lowering.lowering_for(function, sig.args):
            return lambda builder, args: generator(self, builder, sig, args)
        return lambda builder, args: self.call_native(builder, function, sig, args)

    def get_function_pointer_type(self, typ: Any) -> Any:
        result = ir.VoidType() if typ.sig.return_type == types.none else self.get_value_type(typ.sig.return_type)
        return ir.FunctionType(result, map(self.get_value_type, typ.sig.args)).as_pointer()

    def call_function_pointer(self, builder: Builder, funcptr: Any, args: Sequence[Any], cconv: Any = None) -> Any:
        return builder.call(funcptr, args)

    def return_user_exc(self, builder: Builder, exc: type, exc_args: Sequence[Any] = (), **where: Any) -> None:
        statement = f"raise {self.scope.name(exc)}({', '.join(map(self.scope.name, exc_args or ()))})"
        builder.python(lambda: statement, None)
        builder.unreachable()
