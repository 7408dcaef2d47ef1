"""What the objects that `vectorize` and `guvectorize` return have in common."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from oxjit import _native
from oxjit import types as ox
from oxjit._dispatch.base import Decorated, mistake, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.target import Cpu, Target
from oxjit._frontend.callees import Resolution, call_of
from oxjit._frontend.generated import generated
from oxjit._ufuncs.array_ufunc import as_outputs
from oxjit._ufuncs.elements import PYTHON_NUMBERS, has_wrapped
from oxjit._ufuncs.options import IDENTITIES
from oxjit.errors import TypingError, _Fault
from oxjit.types._signatures import parameter_names
from oxjit.types._typeof import TypeCode, decode, dtype_name, from_dtype, is_described

if TYPE_CHECKING:
    from oxjit._diagnostics.explain import Explanation, Remark

#: The functions among a call's arguments, with their positions.
Functions = tuple[tuple[int, Any], ...]


class UniversalFunction(Decorated):
    """Picks or compiles the loop for a call, and hands the call to a real NumPy ufunc that holds that loop."""

    _target_class: type[Target] = Cpu
    nin: int
    nout: int
    signature: str | None
    #: By the parameters and the declared result, each loop and NumPy's spelling of it.
    _compiled: dict[tuple[tuple[TypeCode, ...], TypeCode | None], tuple[Any, str]]

    def __init__(self, py_func: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(py_func, options)
        self._identity_code = IDENTITIES[options.get("identity")]
        self._parallel = options.get("target") == "parallel"
        self._kernel_options = {"error_model": "numpy", **options}
        self._kernel = Dispatcher(py_func, self._kernel_options)
        self._kernel._listeners = [self.recompile]
        self._ufuncs: dict[Any, np.ufunc] = {}
        self._caller: Dispatcher | None = None

    def _check_parameters(self) -> None:
        """Not when it is decorated, since libraries decorate whole modules of which only some functions suit."""
        code = self.py_func.__code__
        if code.co_kwonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            message = "a ufunc's kernel cannot have `*args`, `**kwargs` or keyword-only parameters"
            raise mistake(self.py_func, message, "bad-kernel", "give it one plain parameter for each operand")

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
        return list(dict.fromkeys(spelling for _, spelling in list(self._compiled.values())))

    @property
    def ntypes(self) -> int:
        return len(self.types)

    def add(self, sig: Any) -> None:
        """Compiles the loop for a signature now."""
        signature = self._fitted(sig)
        self._compile_if_available(signature)
        self._declared.append(signature)
        self._ufuncs, self._caller = {}, None

    def _compile_declared(self, signature: ox.Signature) -> None:
        self._check_parameters()
        if has_wrapped(signature):
            self._kernel._compile_declared(signature)
        else:
            self._loop(signature)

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
        with self._target_class.tracing():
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
            ox.Signature(decode(result) if result else None, map(decode, params)) for params, result in self._compiled
        ]
        self._freeze(signature for signature in compiled if signature not in self._declared)
        self._ufuncs = {}

    def _loop(self, signature: ox.Signature) -> Any:
        def compile() -> tuple[Any, str]:
            loop, dtypes = self._compile_loop(signature)
            chars = "".join(np.dtype(name).char for name in dtypes)
            inputs = len(chars) - self.nout
            return loop, f"{chars[:inputs]}->{chars[inputs:]}"

        return self._cached(signature_codes(signature), compile)[0]

    def _compile_loop(self, signature: ox.Signature) -> tuple[Any, list[str]]:
        """A new loop, and the dtypes of its operands that are not functions."""
        raise NotImplementedError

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
                help = f"declare it as `FunctionType({param}({param}))`, or drop the signature"
                raise mistake(self.py_func, message, "type-mismatch", help)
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
        from oxjit._diagnostics.messages import bad_argument, refusal

        shown = value if isinstance(value, (int, np.generic, dict, set)) else np.asarray(value)
        raise bad_argument(self.py_func, parameter_names(self.py_func)[position], refusal(shown))

    def _split(self, args: tuple[Any, ...]) -> tuple[Functions, tuple[Any, ...]]:
        """The functions among the arguments, and the rest."""
        self._check_parameters()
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
        kernel._declared, kernel._frozen = [signature], True
        return kernel

    def _resolve(self, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
        for name, _ in keywords:
            if name != "out":
                message = f"in compiled code, the ufunc `{self.__name__}` does not take `{name}=`"
                raise TypingError(message, code="unsupported-call", fault=_Fault.UNSUPPORTED)
        return call_of(self._body_for(list(map(decode, args)), {name: decode(code) for name, code in keywords}))

    def _resolve_method(self, name: str) -> Resolution:
        from oxjit.lib.numpy.ufuncs.methods import method_of

        return call_of(method_of(self, name))

    def _body_for(self, args: list[ox.Type], keywords: dict[str, ox.Type]) -> FunctionType:
        """The function that stands for a call from compiled code."""
        raise NotImplementedError
