"""The classes of types that are always needed, and their instances."""

from __future__ import annotations

import builtins as _builtins
import typing as _typing

from oxjit import _hooks
from oxjit.errors import TypingError as _TypingError
from oxjit.errors import _Fault

_TypeCode = tuple[_typing.Any, ...]
_Bool = _builtins.bool


class Type:
    """The base of all types. Calling one with types makes a signature, and slicing one makes an array type."""

    name: str
    _code: _TypeCode
    #: Stands for many types. A parameter declared with it is compiled for each one that arrives.
    _open = False
    #: The class that has its values' methods and operators, or the name of the hook that gives that class.
    _methods: type | str | None = None

    def __init__(self, name: str) -> None:
        self.name, self._code, self._open = name, ("open", name), True

    @property
    def key(self) -> object:
        """What tells apart the types of one class."""
        return self.name

    def _identity(self) -> object:
        return self.name

    def __eq__(self, other: object) -> _Bool:
        return isinstance(other, Type) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *args: _typing.Any) -> _typing.Any:
        return Signature(self, args)


class Signature:
    """The types of a function's parameters and, unless it is to be inferred, of its result."""

    def __init__(self, return_type: Type | None, args: _typing.Iterable[Type], recvr: Type | None = None) -> None:
        self.recvr = recvr
        self.return_type = None if return_type is None else _checked(return_type)
        self.args = tuple(map(_checked, args))

    def __eq__(self, other: object) -> _Bool:
        return isinstance(other, Signature) and (self.return_type, self.args) == (other.return_type, other.args)

    def __hash__(self) -> int:
        return hash((self.return_type, self.args))

    def __repr__(self) -> str:
        return repr(self.args) if self.return_type is None else f"{self.args} -> {self.return_type}"

    def as_type(self) -> FunctionType:
        return FunctionType(self)


def _checked(value: object) -> Type:
    return value if isinstance(value, Type) else _hooks.as_type(value)


class Literal(Type):
    """The type of a constant. It equals the type of any other value of its kind."""

    literal_value: _typing.Any
    literal_type: Type


class _Indexable(Type):
    """The type of an array's elements."""

    __numpy_dtype__: _typing.Any

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Array:
        axes = axes if isinstance(axes, tuple) else (axes,)
        if any(axis not in (slice(None), slice(None, None, 1)) for axis in axes):
            raise TypeError(f"each axis of an array type is `:` or `::1`, as in `{self}[:, ::1]`")
        contiguous = [axis.step == 1 for axis in axes] or [True]
        if any(contiguous[1:-1]):
            raise TypeError(f"only the first or the last axis can be contiguous, as in `{self}[:, :, ::1]`")
        return Array(self, len(axes), "C" if contiguous[-1] else "F" if contiguous[0] else "A")

    # Without this, `__getitem__` would make every scalar type look like a sequence.
    __iter__ = None


class _Scalar(_Indexable):
    #: A Python number, which gives way to an array's dtype.
    _weak = False

    def __init__(self, name: str, weak: _Bool = False) -> None:
        self.name, self._weak, self._code = name, weak, ("scalar", name, weak)
        self.bitwidth = int(name.lstrip("abcefilmnoptux") or 8)

    @property
    def __numpy_dtype__(self) -> _typing.Any:
        import numpy as np

        return np.dtype(self.name)

    def cast_python_value(self, value: _typing.Any) -> _typing.Any:
        """As a NumPy scalar of this type."""
        return self.__numpy_dtype__.type(value)

    @_typing.overload
    def __call__(self, *args: Type) -> Signature: ...
    @_typing.overload
    def __call__(self, *args: _typing.Any) -> _typing.Any: ...
    def __call__(self, *args: _typing.Any) -> _typing.Any:
        if len(args) == 1 and not isinstance(args[0], (Type, type)):
            return self.__numpy_dtype__.type(args[0])
        return Signature(self, args)


class Boolean(_Scalar):
    """`bool`."""


class Number(_Scalar):
    """The base of the integer, float and complex types. Those of one kind are ordered by width."""

    def __lt__(self, other: Number) -> _Bool:
        is_alike = isinstance(other, Number) and self.name.rstrip("0123456789") == other.name.rstrip("0123456789")
        return self.bitwidth < other.bitwidth if is_alike else NotImplemented

    def __le__(self, other: Number) -> _Bool:
        return self == other or self < other


class Integer(Number):
    """A signed or unsigned integer of 8 to 64 bits."""

    @property
    def signed(self) -> _Bool:
        return self.name[0] == "i"

    @property
    def minval(self) -> int:
        return -(1 << self.bitwidth - 1) if self.signed else 0

    @property
    def maxval(self) -> int:
        return (1 << self.bitwidth - self.signed) - 1

    @staticmethod
    def from_bitwidth(bitwidth: int, signed: _Bool = True) -> Type:
        return _SCALARS[f"{'' if signed else 'u'}int{bitwidth}"]


class Float(Number):
    """A float of 16 to 64 bits."""


class Complex(Number):
    """`complex64` or `complex128`."""

    @property
    def underlying_float(self) -> Type:
        return _SCALARS[f"float{self.bitwidth // 2}"]


class _ScalarLiteral(Literal, _Scalar):
    def __init__(self, value: _typing.Any, _name: str = "", _weak: _Bool = True) -> None:
        name = _name or {_Bool: "bool", float: "float64"}.get(type(value), "int64")
        _Scalar.__init__(self, name, _weak)
        self.literal_value = value
        self.literal_type = type(_SCALARS[name])(name, _weak)


class BooleanLiteral(_ScalarLiteral, Boolean):
    """`True` or `False`."""


class IntegerLiteral(_ScalarLiteral, Integer):
    """An integer known at compile time."""


class FloatLiteral(_ScalarLiteral, Float):
    """A float known at compile time."""


class UnicodeType(Type):
    """A string. A parameter declared with it is compiled for constant strings too."""

    _methods = "string_methods"

    def __init__(self, name: str) -> None:
        self.name, self._code, self._open = name, ("unicode",), True

    def __eq__(self, other: object) -> _Bool:
        if isinstance(other, str) and not isinstance(self, Literal):
            message = "this string must be known when compiling"
            raise _TypingError(
                message,
                code="needs-constant",
                fault=_Fault.NEEDS_CONSTANT,
                help="write it out, or pass it as an argument",
            )
        return super().__eq__(other)

    __hash__ = Type.__hash__


class StringLiteral(Literal, UnicodeType):
    """A string known at compile time."""

    def __init__(self, value: str) -> None:
        self.name, self._code = "unicode_type", ("str", value)
        self.literal_value, self.literal_type = value, unicode_type

    def __repr__(self) -> str:
        return f"Literal[{type(self.literal_value).__name__}]({self.literal_value})"

    def __str__(self) -> str:
        return self.name


class NoneType(Type):
    """`None`."""

    def __init__(self) -> None:
        self.name, self._code = "none", ("none",)


class EllipsisType(Type):
    """`...`."""

    def __init__(self) -> None:
        self.name, self._code = "ellipsis", ("ellipsis",)


class Array(Type):
    """A NumPy array. Its layout is "C", "F", or "A" for any strides. Compiled code never relies on alignment."""

    def __init__(self, dtype: Type, ndim: int, layout: str, readonly: _Bool = False, aligned: _Bool = True) -> None:
        dtype = _checked(dtype)
        if not isinstance(dtype, _Indexable):
            raise TypeError(f"the elements of an array must be of a scalar type such as float64, not {dtype}")
        if layout not in ("C", "F", "A"):
            raise ValueError(f"the layout of an array is 'C', 'F' or 'A', not {layout!r}")
        if not 0 <= ndim <= 64:
            raise ValueError(f"an array has from 0 to 64 dimensions, not {ndim}")
        self.dtype: _typing.Any = _SCALARS.get(dtype.name, dtype)
        self.ndim, self.mutable, self.aligned = ndim, not readonly, aligned
        self.layout = "C" if ndim == 0 or (ndim, layout) == (1, "F") else layout
        self.name = f"{'readonly ' if readonly else ''}array({dtype}, {ndim}d, {self.layout})"
        self._code = ("array", dtype.name, ndim, self.layout, self.mutable)
        if not isinstance(dtype, _Scalar):
            self._code = _typing.cast(_typing.Any, dtype)._array_code(ndim, self.layout, readonly)
            self._methods = self._code[2]

    @property
    def is_c_contig(self) -> _Bool:
        return self.layout == "C"

    @property
    def is_f_contig(self) -> _Bool:
        return self.layout == "F" or (self.layout == "C" and self.ndim <= 1)

    @property
    def is_contig(self) -> _Bool:
        return self.layout != "A"

    def copy(
        self,
        dtype: Type | None = None,
        ndim: int | None = None,
        layout: str | None = None,
        readonly: _Bool | None = None,
    ) -> Array:
        ndim, readonly = self.ndim if ndim is None else ndim, not self.mutable if readonly is None else readonly
        return Array(dtype or self.dtype, ndim, layout or self.layout, readonly)


class BaseTuple(Type):
    """The base of all tuple types. It is a sequence of its members' types."""

    types: tuple[Type, ...]
    #: The type of every member, where they all have one.
    dtype: Type
    instance_class: _typing.Any = None

    def _hold(self, members: _typing.Iterable[Type], cls: _typing.Any = None) -> None:
        self.types = tuple(map(_checked, members))
        self.count = len(self.types)
        self._open = any(member._open for member in self.types)
        codes = tuple(member._code for member in self.types)
        uniform = len(set(self.types)) == 1
        inside = f"{self.types[0]} x {self.count}" if uniform else ", ".join(map(str, self.types))
        if uniform:
            self.dtype = unliteral(self.types[0])
        if cls is None:
            self.name, self._code = f"{'UniTuple' if uniform else 'Tuple'}({inside})", ("tuple", codes)
        else:
            self.name, self._code = f"{cls.__name__}({inside})", ("named", codes, cls)
            self.instance_class, self.fields = cls, cls._fields

    def _identity(self) -> object:
        return self.instance_class, self.types

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> _Bool:
        return True

    def __iter__(self) -> _typing.Iterator[Type]:
        return iter(self.types)

    def __getitem__(self, index: _typing.Any) -> _typing.Any:
        return self.types[index]

    def __reduce__(self) -> tuple[_typing.Any, ...]:
        return BaseTuple.from_types, (self.types, self.instance_class)

    @staticmethod
    def from_types(tys: _typing.Iterable[Type], pyclass: _typing.Any = None) -> BaseTuple:
        members = tuple(map(_checked, tys))
        uniform = len(set(members)) == 1
        classes = (Tuple, UniTuple) if pyclass is None else (NamedTuple, NamedUniTuple)
        made: BaseTuple = object.__new__(classes[uniform])
        made._hold(members, pyclass)
        return made


class Tuple(BaseTuple):
    """A tuple whose members differ in type. Where they do not, this makes a `UniTuple`."""

    def __new__(cls, types: _typing.Iterable[Type]) -> _typing.Any:
        return BaseTuple.from_types(types)

    def __init__(self, types: _typing.Iterable[Type]) -> None:
        pass


class UniTuple(BaseTuple):
    """A tuple of `count` values of one type."""

    def __init__(self, dtype: Type, count: int) -> None:
        if not 0 <= count <= 20_000:
            raise ValueError(f"a tuple has from 0 to 20000 items, not {count}")
        self._hold([dtype] * count)


class BaseNamedTuple(BaseTuple):
    """The base of the namedtuple types."""


class NamedTuple(BaseNamedTuple):
    """An instance of a namedtuple class."""

    def __init__(self, types: _typing.Iterable[Type], cls: type) -> None:
        self._hold(types, cls)


class NamedUniTuple(BaseNamedTuple):
    """An instance of a namedtuple class whose fields have one type."""

    def __init__(self, dtype: Type, count: int, cls: type) -> None:
        self._hold([dtype] * count, cls)


class _Struct(Type):
    """An instance of `instance_class`, a subclass of `Struct`. `members` has its fields' types."""

    def __init__(self, cls: _typing.Any, members: tuple[Type, ...]) -> None:
        self.instance_class = self._methods = cls
        self.members = dict(zip(cls._fields, members, strict=True))
        self.name = f"{cls.__name__}({', '.join(map(str, members))})"
        self._code = ("struct", tuple(member._code for member in members), cls)

    def _identity(self) -> object:
        return self.instance_class, *self.members.values()


class _Group(Type):
    def __init__(self, name: str, members: tuple[Type, ...]) -> None:
        self.name, self._members = name, members
        self._code = (name, tuple(member._code for member in members))


class _Instance(Type):
    """An instance of a plain class, or a dict whose keys are part of its type. Overloads see `instance_class`."""

    def __init__(self, code: _TypeCode, members: tuple[Type, ...]) -> None:
        _, _, self.instance_class, names, is_value = self._code = code
        #: The types of the fields, unless the class is shared.
        self.members = dict(zip(names, members[1:], strict=True)) if is_value else {}
        self._methods = "settings_methods" if self.instance_class is dict else "instance_methods"
        fields = ", ".join(f"{name}={typ}" for name, typ in self.members.items())
        self.name = f"{self.instance_class.__name__}({fields})" if is_value else self.instance_class.__name__

    def _identity(self) -> object:
        return self._code[2:], *self.members.values()


class SliceType(_Group):
    """A slice."""

    @property
    def has_step(self) -> _Bool:
        return self._members[2] != none


class RangeType(_Group):
    """A `range` or `prange`."""


class _Union(_Group):
    """One of several types, decided at run time."""

    def __init__(self, members: tuple[Type, ...]) -> None:
        super().__init__("union", members)
        self.name = " or ".join(map(str, members))


class Optional(_Union):
    """A value of `type`, or None."""

    def __init__(self, typ: Type) -> None:
        self.type = _checked(typ)
        super().__init__((self.type, none))
        self.name, self._open = f"optional({self.type})", self.type._open

    def __reduce__(self) -> tuple[_typing.Any, ...]:
        return Optional, (self.type,)


class _Inner(Type):
    """Something that exists only inside compiled code: a closure, method, iterator, generator or exception."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if name == "undecided":
            self._code = (name, ())


class DTypeSpec(Type):
    """The base of the types of dtypes. `dtype` is the scalar type that the value stands for."""

    _methods = "dtype_methods"

    def __init__(self, dtype: Type) -> None:
        self.dtype = self.instance_type = dtype
        self.name, self._code = f"dtype({dtype})", ("dtype", dtype.name)
        if isinstance(dtype, _Struct):
            self._code = dtype._code[1][1]


class DType(DTypeSpec):
    """A NumPy dtype."""


class NumberClass(DType):
    """A scalar class such as `np.float32`. Compiled code does not tell it from its dtype."""


class Opaque(Type):
    """A Python object that is known at compile time, such as a module."""

    def __init__(self, value: _typing.Any) -> None:
        self.value, self._code = value, ("object", value)
        name = value if isinstance(value, str) else getattr(value, "__name__", type(value).__name__)
        self.name = f"{type(self).__name__}({name})"

    def _identity(self) -> object:
        return id(self.value)

    def __reduce__(self) -> tuple[_typing.Any, ...]:
        return type(self), (self.value,)


class Callable(Type):
    """The base of the types of things that can be called."""


class Function(Opaque, Callable):
    """A function or class, which is `value`."""

    @property
    def typing_key(self) -> _typing.Any:
        return self.value


class TypeRef(Function):
    """One of these types, as a value."""

    @property
    def instance_type(self) -> _typing.Any:
        return self.value


class Dispatcher(Function):
    """A function decorated with `jit`."""

    @property
    def dispatcher(self) -> _typing.Any:
        return self.value


class FunctionType(Callable):
    """A function. Code is specialised on each one passed for such a parameter, but a container holds its address."""

    _open = True

    def __init__(self, signature: Signature) -> None:
        self.name, self.signature = f"FunctionType[{signature}]", signature

    @property
    def _methods(self) -> type:  # type: ignore[override]
        return _hooks.struct_for_function(self.signature)

    @property
    def _code(self) -> _TypeCode:  # type: ignore[override]
        if self.signature.return_type is None:
            return "open", self.name
        return "struct", (("array", "int64", 1, "C", False),), self._methods


class List(Type):
    """A list whose items are of type `dtype`."""

    _methods = "list_methods"
    #: For a display that an overload is given: its items, if they are constants, and their types.
    initial_value: list[_typing.Any] | None = None
    literal_value: list[Type] | None = None

    def __init__(self, dtype: Type, reflected: _Bool = False) -> None:
        self.dtype = self.item_type = _checked(dtype)
        self.name, self._code = f"list({self.dtype})", ("list", self.dtype._code)

    def __reduce__(self) -> tuple[_typing.Any, ...]:
        return List, (self.dtype,)


class Omitted(Type):
    """Declares a parameter that is left to its default, `value`."""

    def __init__(self, value: _typing.Any) -> None:
        super().__init__(f"omitted(default={value!r})")
        self.value = value


def unliteral(typ: Type) -> Type:
    """The type without the constant's value."""
    return typ.literal_type if isinstance(typ, Literal) else typ


def literal(value: _typing.Any) -> Literal:
    """The type of a constant."""
    classes = {_Bool: BooleanLiteral, int: IntegerLiteral, float: FloatLiteral, str: StringLiteral}
    if type(value) not in classes:
        raise _TypingError(f"only a bool, int, float or str can be a literal, not {value!r}")
    made: Literal = classes[type(value)](value)
    return made


boolean = bool_ = b1 = Boolean("bool")
int8 = i1 = char = Integer("int8")
int16 = i2 = short = Integer("int16")
int32 = i4 = intc = Integer("int32")
int64 = i8 = intp = int_ = long_ = longlong = ssize_t = Integer("int64")
uint8 = u1 = byte = uchar = Integer("uint8")
uint16 = u2 = ushort = Integer("uint16")
uint32 = u4 = uintc = Integer("uint32")
uint64 = u8 = uintp = uint = ulong = ulonglong = size_t = Integer("uint64")
float16 = f2 = Float("float16")
bfloat16 = Float("bfloat16")
float32 = f4 = Float("float32")
float64 = f8 = double = Float("float64")
complex64 = c8 = Complex("complex64")
complex128 = c16 = Complex("complex128")
bool = boolean

none = void = NoneType()
ellipsis = EllipsisType()
unicode_type = string = UnicodeType("unicode_type")
Any = pyobject = Type("any")
undefined = Type("undefined")
undefined._code = ("unbound",)
optional = Optional

signed_domain = frozenset([int8, int16, int32, int64])
unsigned_domain = frozenset([uint8, uint16, uint32, uint64])
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset([float32, float64])
complex_domain = frozenset([complex64, complex128])
number_domain = integer_domain | real_domain | complex_domain

_SCALARS: dict[str, _Scalar] = {scalar.name: scalar for scalar in (boolean, *number_domain, float16, bfloat16)}
