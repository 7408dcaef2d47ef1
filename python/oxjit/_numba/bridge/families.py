"""Numba's abstract classes of types. A library may derive from one, and oxjit's own types belong to them too."""

from typing import Any

from oxjit import types

__all__ = """
    ArrayCompatible BaseAnonymousTuple BoundFunction Buffer ConstSized Container Dummy EphemeralPointer Hashable
    IterableType IteratorType LiteralList LiteralStrKeyDict MemInfoPointer MutableSequence NumPyRandomGeneratorType
    Sequence SimpleIterableType SimpleIteratorType Sized StarArgTuple StarArgUniTuple UnionType VarArg slice2_type
    slice3_type
""".split()


class _Family(type):
    def __instancecheck__(cls, typ: Any) -> bool:
        return super().__instancecheck__(typ) or isinstance(typ, vars(cls).get("_own_types", ()))


class _Abstract(types.Type, metaclass=_Family):
    _own_types: Any


_SEQUENCES = (types.List, types.UniTuple, types.NamedUniTuple)


class ArrayCompatible(_Abstract):
    _own_types: Any = types.Array


class Buffer(ArrayCompatible):
    _own_types: Any = types.Array


class BaseAnonymousTuple(_Abstract):
    _own_types: Any = types.Tuple, types.UniTuple


class Sized(_Abstract):
    _own_types: Any = types.BaseTuple, types.List, types.Set


class ConstSized(Sized):
    _own_types: Any = types.BaseTuple


class IterableType(_Abstract):
    _own_types: Any = *_SEQUENCES, types.Array, types.RangeType, types.UnicodeType, types.DictType, types.Set


class Container(Sized, IterableType):
    _own_types: Any = *_SEQUENCES, types.Set


class Sequence(Container):
    _own_types: Any = _SEQUENCES


class MutableSequence(Sequence):
    _own_types: Any = types.List


class Dummy(_Abstract):
    _own_types: Any = types.NoneType, types.DTypeSpec, types.Opaque


class UnionType(_Abstract):
    _own_types: Any = types._Union


class Hashable(_Abstract):
    _own_types: Any = types._Scalar, types.BaseTuple, types.UnicodeType


class IteratorType(IterableType):
    yield_type: types.Type

    @property
    def iterator_type(self) -> types.Type:
        return self


class SimpleIterableType(IterableType):
    def __init__(self, name: str, iterator_type: types.Type) -> None:
        super().__init__(name)
        self.iterator_type = iterator_type


class SimpleIteratorType(IteratorType):
    def __init__(self, name: str, yield_type: types.Type) -> None:
        super().__init__(name)
        self.yield_type = yield_type


class _Generators(type):
    def __instancecheck__(cls, typ: Any) -> bool:
        return isinstance(typ, types.Type) and typ == types.npy_rng

    def __call__(cls, name: str) -> Any:
        return types.npy_rng


class NumPyRandomGeneratorType(metaclass=_Generators):
    pass


class _MixedDisplays(type):
    def __instancecheck__(cls, typ: Any) -> bool:
        if not isinstance(typ, vars(cls)["_container"]) or typ.literal_value is None:
            return False
        items = typ.literal_value.values() if isinstance(typ, types.DictType) else typ.literal_value
        return len({isinstance(item, types._Scalar) or item.name for item in items}) > 1


class LiteralList(metaclass=_MixedDisplays):
    _container = types.List


class LiteralStrKeyDict(metaclass=_MixedDisplays):
    _container = types.DictType


class StarArgTuple(types.Tuple):
    """Declares `*args`. Making one gives a plain tuple's type."""


class StarArgUniTuple(types.UniTuple):
    pass


class VarArg(types.Type):
    """In the types of a lowering, any number of further arguments."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(f"*{dtype}")
        self.dtype = dtype


class EphemeralPointer(types.Type):
    """Points to a variable of the code that made it."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(f"ephemeral {dtype}*")
        self.dtype = dtype


class MemInfoPointer(types.Type):
    """Keeps memory alive."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(f"memory-managed {dtype}*")


class BoundFunction(types.Type):
    """A method of a value of the type `this`, whose calls `template` types."""

    def __init__(self, template: Any, this: types.Type) -> None:
        super().__init__(f"BoundFunction({template.key} for {this})")
        self.template, self.this = template, this


slice2_type = types.SliceType("slice", (types.intp, types.intp, types.none))
slice3_type = types.SliceType("slice", (types.intp,) * 3)
