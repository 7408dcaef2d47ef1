"""Typing templates: classes that give the signature of a call, or the type of an attribute."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oxjit import _native, types
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._frontend.generated import generated
from oxjit._numba.bridge.boxing import typeof
from oxjit._numba.bridge.families import BoundFunction
from oxjit._numba.bridge.lowering import Keywords, can_convert, implement, lowered_call, plain, typed
from oxjit.extending import overload_attribute, overload_method
from oxjit.types._typeof import decode, promote

__all__ = """
    AbstractTemplate AttributeTemplate CallableTemplate ConcreteTemplate Context bound_function get_array_index_type
    infer infer_getattr infer_global make_function_type make_overload_attribute_template parse_dtype
    _OverloadAttributeTemplate _OverloadMethodTemplate
""".split()

_T = TypeVar("_T")
attribute_templates: list[Any] = []


class Context:
    """What a typer may ask."""

    can_convert = staticmethod(can_convert)
    resolve_value_type = resolve_argument_type = staticmethod(typeof)

    def unify_types(self, *given: types.Type) -> types.Type | None:
        if all(isinstance(typ, types._Scalar) for typ in given):
            return types._SCALARS[promote(*((typ.__numpy_dtype__, False) for typ in given)).name]  # type: ignore[attr-defined]
        return next((typ for typ in map(plain, given) if all(can_convert(other, typ) for other in given)), None)

    def resolve_function_type(self, func: Any, args: Sequence[types.Type], kws: Keywords) -> types.Signature:
        given = [plain(typ) for typ in (*args, *kws.values())]
        source = f"def call(*args):\n    return function(*args[:{len(args)}]"
        source += "".join(f", **{{names[{k}]: args[{len(args) + k}]}}" for k in range(len(kws))) + ")"
        caller = Dispatcher(generated("call", source, function=function_of(func), names=tuple(kws)), {})
        result = _native.result_type(caller._callee(), [types.Tuple(given)._code])
        return types.Signature(plain(decode(result)), given)


TYPING = Context()


def function_of(func: Any) -> Any:
    return func.value if isinstance(func, types.Function) else func


class AbstractTemplate:
    key: Any
    prefer_literal = False

    def __init__(self, context: Context) -> None:
        self.context = context

    def generic(self, args: Sequence[types.Type], kws: Keywords) -> Any:
        raise NotImplementedError

    def apply(self, args: Sequence[types.Type], kws: Keywords) -> Any:
        return typed(lambda *given, **named: self.generic(given, named), args, kws, self.prefer_literal)


class ConcreteTemplate(AbstractTemplate):
    cases: Sequence[types.Signature]

    def generic(self, args: Sequence[types.Type], kws: Keywords) -> Any:
        fitting = [
            case for case in self.cases if len(case.args) == len(args) and all(map(can_convert, args, case.args))
        ]
        return min(fitting, key=lambda case: sum(a != b for a, b in zip(args, case.args, strict=True)), default=None)


class CallableTemplate(AbstractTemplate):
    def apply(self, args: Sequence[types.Type], kws: Keywords) -> Any:
        result = typed(self.generic(), args, kws, self.prefer_literal)  # type: ignore[call-arg]
        return types.Signature(result, (*args, *kws.values())) if isinstance(result, types.Type) else result


class AttributeTemplate:
    key: Any

    def __init__(self, context: Context) -> None:
        self.context = context

    def resolve(self, value: types.Type, attr: str) -> Any:
        own = getattr(self, f"resolve_{attr}", None)
        return own(value) if own else self.generic_resolve(value, attr)

    def generic_resolve(self, value: types.Type, attr: str) -> Any:
        return None


def infer(template: Any) -> Any:
    """A key that is a name, such as "getiter", types something whose type the library's classes give too."""
    return template if isinstance(template.key, str) else infer_global(template.key)(template)


def infer_global(val: Any, typing_key: Any = None) -> Callable[[_T], _T]:
    def register(template: Any) -> Any:
        def choose(*args: types.Type, **keywords: types.Type) -> Any:
            signature = template(TYPING).apply(args, keywords)
            return signature and lowered_call(val if typing_key is None else typing_key, signature, args, keywords)

        implement(val, choose)
        return template

    return register


class _OverloadAttributeTemplate(AttributeTemplate):
    is_method = False
    _attr: str
    _overload_func: Any


class _OverloadMethodTemplate(_OverloadAttributeTemplate):
    is_method = True


def make_overload_attribute_template(
    typ: type, attr: str, overload_func: Any, base: type = _OverloadAttributeTemplate, **options: Any
) -> type:
    return type(attr, (base,), {"key": typ, "_attr": attr, "_overload_func": staticmethod(overload_func)})


def infer_getattr(template: Any) -> Any:
    if issubclass(template, _OverloadAttributeTemplate):
        register = overload_method if template.is_method else overload_attribute
        register(template.key, template._attr)(template._overload_func)
    else:
        attribute_templates.append(template)
    return template


def bound_function(template_key: Any) -> Callable[[Any], Any]:
    def decorate(typer: Any) -> Any:
        @functools.wraps(typer)
        def resolve(self: AttributeTemplate, receiver: types.Type) -> BoundFunction:
            members = {"key": template_key, "generic": lambda _, args, kws: typer(self, receiver, args, kws)}
            return BoundFunction(type(typer.__name__, (AbstractTemplate,), members), receiver)

        return resolve

    return decorate


class _Indexing:
    advanced = False

    def __init__(self, index: types.Type, result: types.Type) -> None:
        self.index, self.result = index, result


def get_array_index_type(ary: Any, idx: types.Type) -> _Indexing | None:
    """What indexing an array with integers gives."""
    indices = idx.types if isinstance(idx, types.BaseTuple) else (idx,)
    if not isinstance(ary, types.Array) or len(indices) > ary.ndim:
        return None
    if not all(isinstance(index, types.Integer) for index in indices):
        return None
    rest = ary.ndim - len(indices)
    return _Indexing(idx, ary.copy(ndim=rest, layout="C" if ary.layout == "C" else "A") if rest else ary.dtype)


def parse_dtype(dtype: types.Type) -> types.Type | None:
    if isinstance(dtype, types.StringLiteral):
        return types._checked(dtype.literal_value)
    return getattr(dtype, "instance_type", None)


class ExternalFunctionPointer(types.Type):
    def __init__(self, signature: types.Signature) -> None:
        super().__init__(f"ExternalFunctionPointer({signature})")
        self.sig = signature

    @staticmethod
    def get_pointer(function: Any) -> int | None:
        import ctypes

        return ctypes.cast(function, ctypes.c_void_p).value


def make_function_type(cfnptr: Any) -> ExternalFunctionPointer:
    from oxjit._interop.pointers import from_ctypes

    return ExternalFunctionPointer(types.Signature(from_ctypes(cfnptr.restype), map(from_ctypes, cfnptr.argtypes)))
