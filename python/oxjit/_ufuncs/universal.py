"""What the objects that `vectorize` and `guvectorize` return have in common."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from oxjit import _native, _options
from oxjit import types as ox
from oxjit._dispatcher import Dispatcher, parameter_names, signature_codes
from oxjit._signatures import fitted, mistake, parse
from oxjit._typeof import Code, decode, dtype_name, from_dtype, is_described
from oxjit._unavailable import postponing_numbas_internals
from oxjit._universal_base import Universal
from oxjit.errors import TypingError, _Fault

if TYPE_CHECKING:
    from oxjit._explain import Explanation, Remark

#: The functions among a call's arguments, with their positions.
Functions = tuple[tuple[int, Any], ...]

#: Classes whose instances are data, and never take a call over through `__array_ufunc__`.
PLAIN = frozenset({np.ndarray, bool, int, float, complex, *(np.dtype(char).type for char in "?bhilqBHILQfdFD")})

PYTHON_NUMBERS = (bool, int, float, complex)
_TARGETS = ("cpu", "parallel", "cuda")
# NumPy's numbers for the identities that its C interface knows.
_IDENTITIES = {None: -1, "reorderable": -2, 0: 0, 1: 1, -1: 2}


def check_options(decorator: str, options: dict[str, Any], own: tuple[str, ...]) -> None:
    _options.check(decorator, options, own)
    if options.get("target", "cpu") not in _TARGETS:
        raise ValueError(f"the target of `{decorator}` is 'cpu', 'parallel' or 'cuda', not {options['target']!r}")
    if options.get("identity") not in list(_IDENTITIES):
        raise ValueError(f"identity is None, 0, 1, -1 or 'reorderable', not {options['identity']!r}")
    if options.get("forceobj"):
        raise ValueError(f"`{decorator}` always compiles its kernel; to run one in the interpreter, use `np.vectorize`")


def as_outputs(out: Any) -> tuple[Any, ...]:
    """What `out=` holds."""
    return out if isinstance(out, tuple) else () if out is None else (out,)


def element_of(typ: ox.Type) -> Any:
    return typ.dtype if isinstance(typ, ox.Array) else typ


def is_wrapped(typ: ox.Type | None) -> bool:
    """Whether it is a record or a time, or an array of them."""
    return (
        typ is not None and isinstance(element_of(typ), ox._Indexable) and not isinstance(element_of(typ), ox._Scalar)
    )


def has_wrapped(signature: ox.Signature) -> bool:
    return any(map(is_wrapped, (*signature.args, signature.return_type)))


def converts_safely(source: Any, target: Any) -> bool:
    """For elements of which one is a record or a time. A time may be given a finer unit."""
    given, wanted = source.__numpy_dtype__, target.__numpy_dtype__
    return bool(given == wanted or (given.kind == wanted.kind != "V" and np.can_cast(given, wanted)))


class UniversalFunction(Universal):
    """Picks or compiles the loop for a call, and hands the call to a real NumPy ufunc that holds that loop."""

    __name__: str
    nin: int
    nout: int
    signature: str | None

    def __init__(self, py_func: FunctionType, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, py_func, updated=())  # type: ignore[arg-type]
        if py_func.__code__.co_kwonlyargcount or py_func.__code__.co_flags & inspect.CO_VARARGS:
            message = "a ufunc's kernel cannot have `*args` or keyword-only parameters"
            raise mistake(py_func, message, "bad-kernel", "give it one plain parameter for each operand")
        self.py_func = py_func
        self.targetoptions = options
        self._identity_code = _IDENTITIES[options.get("identity")]
        self._parallel = options.get("target") == "parallel"
        self._kernel_options = {"error_model": "numpy", **options}
        self._kernel = Dispatcher(py_func, self._kernel_options)
        self._declared: list[ox.Signature] = []
        #: Calls are converted to the declared signatures, and no other loop is compiled.
        self._frozen = False
        self._loops: dict[tuple[tuple[Code, ...], Code | None], tuple[_native.Loop, str]] = {}
        self._ufuncs: dict[Any, np.ufunc] = {}
        self._caller: Dispatcher | None = None

    def __repr__(self) -> str:
        return f"<oxjit ufunc {self.__name__!r}>"

    @property
    def identity(self) -> int | None:
        given = self.targetoptions.get("identity")
        return None if given == "reorderable" else given

    @property
    def nargs(self) -> int:
        return self.nin + self.nout

    @property
    def types(self) -> list[str]:
        """The loops compiled so far, as NumPy spells them."""
        return list(dict.fromkeys(spelling for _, spelling in list(self._loops.values())))

    @property
    def ntypes(self) -> int:
        return len(self.types)

    def add(self, sig: Any) -> None:
        """Compiles the loop for a signature now."""
        signature = self._checked(fitted(parse(sig), self.py_func))
        if not any(param._open for param in signature.args):
            with postponing_numbas_internals():
                if has_wrapped(signature):
                    self._kernel._version(*signature_codes(signature), declared=True)
                else:
                    self._loop(signature)
        self._declared.append(signature)
        self._ufuncs, self._caller = {}, None

    def explain(self, /, *args: Any) -> Explanation:
        """The kernel's source, with the types and optimisations of each line for these arguments. It does not run."""
        self._split(args)
        signature = self._signature_for_call(args)
        compiled = self._compile_kernel(signature)
        extra: list[Remark] = []
        if self.targetoptions.get("target") == "cuda":
            extra = [("gpu", "each call of the kernel is one thread's work on the device", [])]
        elif self._parallel:
            extra = [("threads", "the calls of the kernel are spread over threads", [])]
        return self._kernel._explanation(compiled, extra)

    def _signature_for_call(self, args: tuple[Any, ...]) -> ox.Signature:
        raise NotImplementedError

    def _compile_kernel(self, signature: ox.Signature) -> Any:
        raise NotImplementedError

    def _type_kernel(self, params: Sequence[ox.Type], elementwise: bool) -> tuple[Any, list[Any]]:
        """Runs only the front end."""
        return _native.type_kernel(self._kernel._callee(), [param._code for param in params], elementwise)

    def _operand_type(self, position: int, value: Any) -> ox.Type:
        """For the choice of a loop. A Python number is weak, as in NumPy."""
        if callable(value):
            return ox.Function(value)
        element: Any = self._element_type(position, value)
        return type(element)(element.name, True) if type(value) in PYTHON_NUMBERS else ox.Array(element, 1, "A")

    def disable_compile(self) -> None:
        """From now on, arguments are converted to one of the loops compiled so far, or refused."""
        compiled = [
            ox.Signature(decode(result) if result else None, map(decode, params)) for params, result in self._loops
        ]
        self._declared += [signature for signature in compiled if signature not in self._declared]
        if not self._declared:
            raise RuntimeError(f"`{self.__name__}` has not been compiled for any signature yet")
        self._frozen, self._ufuncs = True, {}

    def _declare(self, signatures: Sequence[ox.Signature]) -> None:
        for signature in signatures:
            self.add(signature)
        self._frozen = bool(signatures)

    def _checked(self, signature: ox.Signature) -> ox.Signature:
        raise NotImplementedError

    def _loop(self, signature: ox.Signature) -> _native.Loop:
        raise NotImplementedError

    def _remember(self, key: Any, loop: _native.Loop, dtypes: list[str]) -> None:
        chars = "".join(np.dtype(name).char for name in dtypes)
        self._loops.setdefault(key, (loop, f"{chars[: len(chars) - self.nout]}->{chars[len(chars) - self.nout :]}"))

    def _make(self, signatures: Sequence[ox.Signature], functions: Functions, **details: Any) -> np.ufunc:
        loops = [self._loop(signature) for signature in signatures]
        return _native.make_ufunc(self.__name__, loops, self.nin - len(functions), self._identity_code, **details)

    def _filled(self, functions: Functions) -> list[ox.Signature]:
        """The declared signatures that take functions in just these places, with the functions filled in."""
        given = {position: ox.Function(function) for position, function in functions}
        filled = []
        for signature in self._declared:
            params = [given.get(position, param) for position, param in enumerate(signature.args)]
            fits = (
                (param._open or param == given[position]) if position in given else not isinstance(param, ox.Callable)
                for position, param in enumerate(signature.args)
            )
            if all(fits) and not has_wrapped(signature):
                filled.append(ox.Signature(signature.return_type, params))
        if filled:
            return filled
        if not functions and all(map(has_wrapped, self._declared)):
            raise self._wrapped_refusal()
        names = parameter_names(self.py_func)
        for position, param in enumerate(self._declared[0].args):
            if position in given and not isinstance(param, ox.Callable):
                message = f"`{names[position]}` is given a function, but the signature declares it as {param}"
                raise mistake(
                    self.py_func, message, "type-mismatch", "declare it as `FunctionType`, or drop the signature"
                )
        raise mistake(self.py_func, "an argument is not a function that the signature takes", "type-mismatch")

    def _wrapped_refusal(self) -> TypingError:
        message = f"`{self.__name__}` takes records and times only in a plain call on the CPU"
        return mistake(self.py_func, message, "unsupported-argument", "pass a field, or a time's `.view(np.int64)`")

    def _needs_compiled_loops(self, args: Sequence[Any]) -> bool:
        """NumPy's loops hold only numbers, so a call with records or times is made from compiled code."""
        dtypes = (getattr(arg, "dtype", None) for arg in args)
        return any(map(has_wrapped, self._declared)) or any(
            isinstance(each, np.dtype) and is_described(each) for each in dtypes
        )

    def _call_compiled(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs.keys() - {"out"} or (kwargs and len(args) > self.nin):
            raise TypeError(f"with records or times, the only keyword that `{self.__name__}` takes is one `out=`")
        args += as_outputs(kwargs.get("out"))
        if self._caller is None:
            caller = generated(self.__name__, "def call(*args):\n    return ufunc(*args)", ufunc=self)
            self._caller = Dispatcher(caller, {"parallel": self._parallel})
        inputs = [np.asarray(arg) if isinstance(arg, (list, tuple)) else arg for arg in args[: self.nin]]
        result = self._caller(*inputs, *args[self.nin :])
        return result if len(args) == self.nin else args[-1] if self.nout == 1 else args[self.nin :]

    def _explained_type(self, position: int, value: Any) -> ox.Type:
        """As `_operand_type`, for records and times too."""
        dtype = getattr(value, "dtype", None)
        if isinstance(dtype, np.dtype) and is_described(dtype):
            return ox.Array(from_dtype(dtype), 1, "A")
        return self._operand_type(position, value)

    def _element_type(self, position: int, value: Any) -> ox.Type:
        name = dtype_name(np.asarray(value).dtype.newbyteorder("="))
        if name is not None:
            return ox._SCALARS[name]
        if is_described(np.asarray(value).dtype):
            raise self._wrapped_refusal()
        from oxjit._messages import bad_argument, refusal

        shown = value if isinstance(value, (int, np.generic, dict, set)) else np.asarray(value)
        raise bad_argument(self.py_func, parameter_names(self.py_func)[position], refusal(shown))

    def _overridden(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], inputs: int) -> Any:
        """Offers the call to arguments such as a pandas Series, as NumPy does. NotImplemented if there is none."""
        outputs = args[inputs:] or as_outputs(kwargs.get("out"))
        takers: list[Any] = []
        for value in (*args[:inputs], *outputs, kwargs.get("where")):
            cls: Any = type(value)
            if (
                cls in PLAIN
                or getattr(cls, "__array_ufunc__", np.ndarray.__array_ufunc__) is np.ndarray.__array_ufunc__
            ):
                continue
            if cls.__array_ufunc__ is None:
                raise TypeError(f"operand '{cls.__name__}' does not support ufuncs (__array_ufunc__=None)")
            if not any(type(taker) is cls for taker in takers):
                parents = [index for index, taker in enumerate(takers) if isinstance(value, type(taker))]
                takers.insert(parents[0] if parents else len(takers), value)
        if not takers:
            return NotImplemented
        passed = {name: value for name, value in kwargs.items() if name != "out"}
        if any(output is not None for output in outputs):
            passed["out"] = (*outputs, *[None] * (self.nout - len(outputs)))
        offered = _Renamed(self) if _is_standard_name(self.__name__) else self
        for taker in takers:
            result = type(taker).__array_ufunc__(taker, offered, method, *args[:inputs], **passed)
            if result is not NotImplemented:
                return result
        names = ", ".join(repr(type(taker).__name__) for taker in takers)
        raise TypeError(f"operand type(s) all returned NotImplemented from __array_ufunc__ of {self!r}: {names}")

    def _split(self, args: tuple[Any, ...]) -> tuple[Functions, tuple[Any, ...]]:
        """The functions among the arguments, and the rest."""
        if not self.nin <= len(args) <= self.nargs:
            takes = f"from {self.nin} to {self.nargs}" if self.nout else self.nin
            raise TypeError(f"{self.__name__}() takes {takes} positional arguments but {len(args)} were given")
        functions = tuple((at, arg) for at, arg in enumerate(args[: self.nin]) if callable(arg))
        if not functions:
            return (), args
        return functions, tuple(arg for at, arg in enumerate(args) if at >= self.nin or not callable(arg))

    def _dispatcher_for(self, signature: ox.Signature) -> Dispatcher:
        """The kernel as a function whose callers' arguments are converted to this signature."""
        kernel = Dispatcher(self.py_func, self._kernel_options)
        kernel._declared, kernel._can_compile = [signature], False
        return kernel

    def _refuse_keywords(self, keywords: dict[str, ox.Type]) -> None:
        for name in keywords.keys() - {"out"}:
            message = f"in compiled code, the ufunc `{self.__name__}` does not take `{name}=`"
            raise TypingError(message, code="unsupported-call", fault=_Fault.UNSUPPORTED)


def _is_standard_name(name: str) -> bool:
    return isinstance(vars(np).get(name), np.ufunc) or any(hasattr(int, f"__{side}{name}__") for side in ("", "r"))


class _Renamed:
    """A ufunc under another name. Containers know NumPy's ufuncs by name, and would take a user's `add` for `+`."""

    def __init__(self, ufunc: UniversalFunction) -> None:
        self._ufunc, self.__name__ = ufunc, f"{ufunc.__name__}_"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__getattr__("__call__")(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ufunc, name)

    def __reduce__(self) -> Any:
        return _Renamed, (self._ufunc,)


def with_functions(signature: ox.Signature, given: Sequence[ox.Type]) -> ox.Signature:
    """A declared signature, with the functions that a call passes."""
    pairs = zip(signature.args, [*given, *signature.args[len(given) :]], strict=True)
    return ox.Signature(signature.return_type, [mine if isinstance(mine, ox.Callable) else its for its, mine in pairs])


def generated(name: str, source: str, **variables: Any) -> FunctionType:
    """The function `call` that this source defines, as part of the library. The source holds no text of the user's."""
    scope = {"__name__": "oxjit._generated", "np": np, **variables}
    exec(compile(source, "<oxjit>", "exec"), scope)
    function: FunctionType = scope["call"]
    function.__code__ = function.__code__.replace(co_name=name)
    return function
