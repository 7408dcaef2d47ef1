"""The `c` and the `c.pyapi` of a `box` or an `unbox`. The interpreter runs them, so each call is plain Python.

An error is raised where it happens, so none is ever pending, and references need no counting.
"""

import builtins
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from oxjit import types
from oxjit._numba.bridge.boxing import NativeValue
from oxjit._numba.bridge.emit import cgutils
from oxjit._numba.bridge.emit.context import Builder, Context
from oxjit._numba.bridge.emit.layouts import OPAQUE


def _applying(function: Any) -> Any:
    return lambda api, *objects: api._call(function, objects)


def _reading(typ: types.Type, convert: Callable[..., Any]) -> Any:
    return lambda api, obj: api.to_native_value(typ, api._call(convert, [obj])).value


def _making(typ: types.Type, convert: Callable[..., Any]) -> Any:
    return lambda api, value: api._call(convert, [api.from_native_value(typ, value)])


def _raise(error: Any, *args: Any) -> None:
    raise error(*args)


class PythonApi:
    pyobj = voidptr = OPAQUE

    def __init__(self, context: Context, builder: Builder) -> None:
        self.context, self.builder = context, builder

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"oxjit's `pyapi` has no `{name}`")

    def _call(self, function: Callable[..., Any], objects: Sequence[Any]) -> Any:
        return self.context.call_native(
            self.builder, function, types.pyobject(*[types.pyobject] * len(objects)), objects
        )

    def _object(self, value: Any) -> Any:
        return self.context.get_constant_generic(self.builder, types.pyobject, value)

    def _get_function(self, fnty: Any, name: str) -> Any:
        return cgutils.get_or_insert_function(self.builder.module, fnty, name)

    def incref(self, obj: Any) -> None:
        pass

    decref = incref

    def err_occurred(self) -> Any:
        return OPAQUE(None)

    get_null_object = err_occurred

    def c_api_error(self) -> Any:
        return cgutils.false_bit

    def err_set_string(self, exctype: Any, msg: str) -> None:
        is_named = isinstance(exctype, str)
        self._call(
            _raise,
            [
                self._object(getattr(builtins, exctype.removeprefix("PyExc_"))) if is_named else exctype,
                self._object(msg),
            ],
        )

    def serialize_object(self, obj: Any) -> Any:
        return self._object(obj)

    def unserialize(self, structptr: Any) -> Any:
        return structptr

    def make_none(self) -> Any:
        return self._object(None)

    borrow_none = make_none
    string_from_constant_string = serialize_object

    def to_native_value(self, typ: types.Type, obj: Any) -> NativeValue:
        native = self.context.lifted(self.builder, types.pyobject, obj)
        return NativeValue(self.context.lowered(self.builder, typ, native), cgutils.false_bit)

    def from_native_value(self, typ: types.Type, val: Any, env_manager: Any = None) -> Any:
        native = self.context.lifted(self.builder, typ, val)
        if isinstance(typ, types._Scalar):
            native = self.builder.python("{}.item()".format, OPAQUE, [native])
        return self.context.lowered(self.builder, types.pyobject, native)

    def object_getattr_string(self, obj: Any, attr: str) -> Any:
        return self._call(getattr, [obj, self._object(attr)])

    def object_setattr_string(self, obj: Any, attr: str, val: Any) -> Any:
        self._call(setattr, [obj, self._object(attr), val])
        return ir.IntType(32)(0)

    def call_function_objargs(self, callee: Any, objargs: Sequence[Any]) -> Any:
        return self._call(operator.call, [callee, *objargs])

    def call_method(self, callee: Any, method: str, objargs: Sequence[Any] = ()) -> Any:
        return self.call_function_objargs(self.object_getattr_string(callee, method), objargs)

    def call(self, callee: Any, args: Any = None, kws: Any = None) -> Any:
        given = [callee, args or self._object(()), kws or self._object({})]
        return self._call(lambda function, positional, named: function(*positional, **named), given)

    def tuple_pack(self, items: Sequence[Any]) -> Any:
        return self._call(lambda *members: members, items)

    def list_pack(self, items: Sequence[Any]) -> Any:
        return self._call(lambda *members: list(members), items)

    def dict_pack(self, keyvalues: Any) -> Any:
        return self._call(
            lambda *pairs: dict(pairs), [self.tuple_pack([self._object(key), each]) for key, each in keyvalues]
        )

    def tuple_getitem(self, tup: Any, idx: Any) -> Any:
        return self.object_getitem(tup, self._object(idx) if isinstance(idx, int) else self.long_from_ssize_t(idx))

    list_getitem = tuple_getitem
    object_getattr, object_getitem, object_setitem = map(_applying, (getattr, operator.getitem, operator.setitem))
    object_str, object_type, number_long, number_float = map(_applying, (str, type, int, float))
    float_as_double, float_from_double = _reading(types.float64, float), _making(types.float64, float)
    long_as_longlong = number_as_ssize_t = long_as_long = _reading(types.int64, operator.index)
    long_as_ulonglong, long_as_voidptr = _reading(types.uint64, operator.index), _reading(types.voidptr, operator.index)
    long_from_longlong = long_from_ssize_t = long_from_long = _making(types.int64, int)
    long_from_ulonglong, bool_from_bool = _making(types.uint64, int), _making(types.boolean, bool)
    object_istrue, tuple_size = _reading(types.int32, bool), _reading(types.int64, len)
    list_size = tuple_size


class BoxingContext:
    env_manager = None

    def __init__(self, context: Context, builder: Builder) -> None:
        self.context, self.builder, self.pyapi = context, builder, PythonApi(context, builder)
        self.box, self.unbox = self.pyapi.from_native_value, self.pyapi.to_native_value
