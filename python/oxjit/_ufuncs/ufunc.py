"""`vectorize`: a function of single elements, applied over arrays as a NumPy ufunc."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from oxjit import _hooks, _native, config
from oxjit import types as ox
from oxjit._dispatch.base import mistake, plain_function, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.target import UFUNC_LOOP
from oxjit._frontend.generated import generated
from oxjit._ufuncs.array_ufunc import offer_call
from oxjit._ufuncs.elements import PLAIN, converts_safely, element_of, has_wrapped, is_wrapped, with_functions
from oxjit._ufuncs.options import check_ufunc_options
from oxjit._ufuncs.universal import Functions, UniversalFunction
from oxjit.errors import TypingError
from oxjit.types._signatures import (
    declarations,
    is_signature,
    parameter_defaults,
    parameter_names,
    parse_all,
    spell,
    spell_signature,
)
from oxjit.types._typeof import as_dtype, decode, from_dtype, promote

if TYPE_CHECKING:
    from oxjit._dispatch.decorated import Signatures


@overload
def vectorize(ftylist_or_function: Signatures = (), **options: Any) -> Callable[[Callable[..., Any]], Ufunc]: ...
@overload
def vectorize(ftylist_or_function: Callable[..., Any], **options: Any) -> Ufunc: ...
def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    """Makes a ufunc from a function of scalars: at once for the given signatures, or else for the dtypes of each call.

    An argument that is a function is not broadcast: the kernel is compiled for it.

    target: "cpu", "parallel" to spread the elements over threads, or "cuda" to run on a GPU.
    identity: 0, 1, -1 or "reorderable", for `reduce`.
    The other options are those of `jit`.
    """
    check_ufunc_options("vectorize", options, own=("target", "identity"))
    first = () if ftylist_or_function is None else ftylist_or_function
    signatures = parse_all(first) if is_signature(first) and first != () else []

    def decorate(function: Any) -> Ufunc:
        kind: Any = _hooks.cuda_ufunc if options.get("target") == "cuda" else Ufunc
        kind = kind._interpreted() if config.DISABLE_JIT else kind
        ufunc = kind(plain_function("vectorize", function), dict(options))
        ufunc._declare(signatures)
        return ufunc

    return decorate if is_signature(first) else decorate(first)


class Ufunc(UniversalFunction):
    """An elementwise function with the calls and methods of a NumPy ufunc."""

    nout = 1
    signature = None

    def __init__(self, py_func: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(py_func, options)
        self.nin = py_func.__code__.co_argcount
        self._results: dict[_native.Loop, ox.Type] = {}
        self._bodies: dict[Any, FunctionType] = {}

    @staticmethod
    def _interpreted() -> type:
        from oxjit._ufuncs.interpreted.ufunc import InterpretedUfunc

        return InterpretedUfunc

    def _compile_for_argtys(self, argtys: Sequence[ox.Type], return_type: ox.Type | None = None) -> None:
        """Numba's private form of `add`, which libraries call before they set `_frozen`."""
        self.add(ox.Signature(return_type, argtys))

    @property
    def ufunc(self) -> np.ufunc:
        """A NumPy ufunc with the loops compiled so far."""
        if self._frozen:
            return self._for_declared(())
        loops = [loop for loop, spelling in self._compiled.values() if len(spelling) == self.nin + 3]
        if not loops:
            raise AttributeError(f"`{self.__name__}` has not been compiled for any signature yet")
        return _native.make_ufunc(self.__name__, loops, self.nin, self._identity_code)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._kernel._check_watches()
        if len(args) < self.nin:
            args = self._with_defaults(args, kwargs)
        elif self.nin == 0:
            self._check_parameters()
            return self._kernel(*args, **kwargs)
        if not kwargs:
            # The common call, on plain arrays and numbers of types seen before.
            key = tuple([arg.dtype if type(arg) is np.ndarray else type(arg) for arg in args])
            if ufunc := self._ufuncs.get(key):
                try:
                    return ufunc(*args)
                except (OverflowError, TypeError):  # An int may be too large for the loop that an earlier one made.
                    if all(type(arg) is not int or abs(arg) < 2**63 for arg in args):
                        raise
        overridden = offer_call(self, "__call__", args, kwargs, self.nin)
        if overridden is not NotImplemented:
            return overridden
        functions, data = self._split(args)
        if self._needs_compiled_loops(data):
            return self._call_compiled(args, kwargs)
        inputs = data[: self.nin - len(functions)]
        ufunc = self._for_inputs(functions, inputs, kwargs)
        if not kwargs and all(type(arg) in PLAIN and (type(arg) is not int or abs(arg) < 2**63) for arg in args):
            self._ufuncs[key] = ufunc
        return ufunc(*data, **kwargs)

    def _with_defaults(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Adds the inputs that are given by name, which it takes from `kwargs`, or left to their defaults."""
        defaults = parameter_defaults(self.py_func)
        for name in parameter_names(self.py_func)[len(args) :]:
            if name not in kwargs and name not in defaults:
                raise TypeError(f"{self.__name__}() missing a required argument: '{name}'")
            args += (kwargs.pop(name) if name in kwargs else defaults[name],)
        return args

    def reduce(self, array: Any, /, *args: Any, **kwargs: Any) -> Any:
        """As `np.ufunc.reduce`."""
        return self._fold("reduce", (array,), ("axis", "dtype", "out", "keepdims", "initial", "where"), args, kwargs)

    def accumulate(self, array: Any, /, *args: Any, **kwargs: Any) -> Any:
        """As `np.ufunc.accumulate`."""
        return self._fold("accumulate", (array,), ("axis", "dtype", "out"), args, kwargs)

    def reduceat(self, array: Any, /, indices: Any, *args: Any, **kwargs: Any) -> Any:
        """As `np.ufunc.reduceat`."""
        return self._fold("reduceat", (array, indices), ("axis", "dtype", "out"), args, kwargs)

    def outer(self, a: Any, b: Any, /, **kwargs: Any) -> Any:
        """As `np.ufunc.outer`."""
        self._require_binary("outer")
        overridden = offer_call(self, "outer", (a, b), kwargs, 2)
        if overridden is not NotImplemented:
            return overridden
        return self._for_inputs((), (a, b), kwargs).outer(a, b, **kwargs)

    def at(self, a: Any, indices: Any, b: Any = None, /) -> Any:
        """As `np.ufunc.at`."""
        args = (a, indices) if b is None else (a, indices, b)
        if len(args) - 1 != self.nin:
            raise ValueError(f"`{self.__name__}.at` needs an operand for each of the ufunc's {self.nin} inputs")
        self._kernel._check_watches()
        overridden = offer_call(self, "at", args, {}, len(args))
        if overridden is not NotImplemented:
            return overridden
        return self._for_inputs((), (a, b)[: self.nin], {}).at(*args)

    def _require_binary(self, method: str) -> None:
        if self.nin != 2:
            raise ValueError(f"`{method}` needs a ufunc of two inputs, but `{self.__name__}` has {self.nin}")
        self._kernel._check_watches()

    def _fold(
        self,
        method: str,
        inputs: tuple[Any, ...],
        names: tuple[str, ...],
        rest: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        self._require_binary(method)
        if len(rest) > len(names) or not kwargs.keys().isdisjoint(names[: len(rest)]):
            raise TypeError(f"{self.__name__}.{method}() got too many arguments, or one of them twice")
        kwargs |= dict(zip(names, rest, strict=False))
        overridden = offer_call(self, method, inputs, kwargs, len(inputs))
        if overridden is not NotImplemented:
            return overridden
        if self._frozen:
            return getattr(self._for_declared(()), method)(*inputs, **kwargs)
        return self._fold_inferred(method, inputs, kwargs)

    def _fold_inferred(self, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs.get("dtype") is None:
            kwargs["dtype"] = self._carried(self._element_type(0, inputs[0])).name
        element = from_dtype(kwargs["dtype"])
        return getattr(self._for_exactly(element(element, element), ()), method)(*inputs, **kwargs)

    def _carried(self, element: ox.Type) -> ox.Type:
        """The type in which a fold runs: the first that holds both the elements and the kernel's results."""
        while True:
            result = self._results[self._loop(ox.Signature(None, [element, element]))]
            wider = from_dtype(np.promote_types(element.name, result.name))
            if wider == element:
                return element
            element = wider

    def _for_inputs(self, functions: Functions, inputs: Sequence[Any], kwargs: dict[str, Any]) -> np.ufunc:
        if not inputs:
            raise TypeError(f"at least one argument of `{self.__name__}` must be an array or a number")
        if self._frozen:
            return self._for_declared(functions)
        return self._for_exactly(self._inferred(functions, inputs, _forced_dtypes(kwargs, len(inputs))), functions)

    def _inferred(self, functions: Functions, inputs: Sequence[Any], forced: Sequence[Any]) -> ox.Signature:
        given, data = dict(functions), iter(zip(inputs, forced, strict=False))
        params: list[ox.Type] = []
        for position in range(self.nin):
            if position in given:
                params.append(ox.Function(given[position]))
            else:
                value, dtype = next(data)
                params.append(self._element_type(position, value) if dtype is None else from_dtype(dtype))
        declared = next((each.return_type for each in self._declared if list(each.args) == params), None)
        return ox.Signature(declared if forced[-1] is None else from_dtype(forced[-1]), params)

    def _for_declared(self, functions: Functions) -> np.ufunc:
        key = ("declared", functions)
        return self._ufuncs.get(key) or self._ufuncs.setdefault(key, self._make(self._filled(functions), functions))

    def _for_exactly(self, signature: ox.Signature, functions: Functions) -> np.ufunc:
        """Each set of types has a ufunc of its own, so that no call is cast to a loop that an earlier one made."""
        return self._ufuncs.get(signature) or self._ufuncs.setdefault(signature, self._make([signature], functions))

    def _fitted(self, sig: Any) -> ox.Signature:
        signature = super()._fitted(sig)
        declared = [*zip(parameter_names(self.py_func), signature.args, strict=True), ("result", signature.return_type)]
        for name, typ in declared:
            if typ is not None and not isinstance(typ, (ox._Indexable, ox.Callable)):
                raise mistake(
                    self.py_func,
                    f"the signature declares `{name}` as {spell(typ)}, but `vectorize` works on one element at a time",
                    "bad-signature",
                    f"declare scalar types; {self._advice()}",
                )
        return signature

    def _advice(self) -> str:
        rows, images = (f"`{','.join([core] * self.nin)}->()`" for core in ("(n)", "(n,m)"))
        return f"whole arrays need `guvectorize`, with a layout such as {rows} for rows or {images} for images"

    def _compile_loop(self, signature: ox.Signature) -> tuple[Any, list[str]]:
        kernel = self._compile_kernel(signature)
        returned = ox._SCALARS[kernel.signature()[1][1]]
        dtypes = [typ.name for typ in (*signature.args, returned) if isinstance(typ, ox._Scalar)]
        callee = self._dispatcher_for(ox.Signature(returned, signature.args))
        loop = _native.Loop(kernel, dtypes, None, self._parallel, functools.partial(_in_order, callee))
        self._results[loop] = returned
        return loop, dtypes

    def _compile_kernel(self, signature: ox.Signature) -> Any:
        params, result = signature_codes(signature)
        if has_wrapped(signature):
            return self._kernel._version(params, result)
        return self._kernel._compile(UFUNC_LOOP, params, result, self._notes(signature))

    def _signature_for_call(self, args: tuple[Any, ...]) -> ox.Signature:
        given = [self._explained_type(*each) for each in enumerate(args[: self.nin])]
        if self._frozen:
            return with_functions(self._select(given), given)
        if any(map(is_wrapped, given)):
            return ox.Signature(None, map(element_of, given))
        return self._inferred(*self._split(args), [None] * (self.nin + 1))

    def _notes(self, signature: ox.Signature) -> list[str]:
        pairs = zip(parameter_names(self.py_func), signature.args, strict=True)
        names = [f"`{name}`" for name, typ in pairs if isinstance(typ, ox._Scalar)]
        several = f"{', '.join(names[:-1])} and {names[-1]} are single elements" if names else "nothing is an array"
        subject = f"{names[0]} is a single element" if len(names) == 1 else several
        whole = "to work on a whole array, as a count of its pixels does, use `njit`; for each of many, `guvectorize`"
        notes = [f"in a `vectorize` kernel, {subject}; {self._advice()}", f"help: {whole}"]
        if signature.return_type is not None:
            notes.append(f"the signature declares {declarations(self.py_func, signature_codes(signature)[0])}")
        return notes

    def _body_for(self, args: list[ox.Type], keywords: dict[str, ox.Type]) -> FunctionType:
        defaults = self.py_func.__defaults__ or ()
        if 0 < (missing := self.nin - len(args)) <= len(defaults):
            source = "def call(*args, out=None):\n    return ufunc(*args, *rest, out=out)"
            return generated(self.__name__, source, ufunc=self, rest=defaults[-missing:])
        if not self.nin <= len(args) <= self.nargs - len(keywords):
            message = f"the ufunc `{self.__name__}` takes {self.nin} arguments and an optional output, not {len(args)}"
            raise TypingError(message, code="argument-count")
        signature = self._select(args[: self.nin]) if self._frozen else None
        stores = [*args, *keywords.values(), ox.none][self.nin] != ox.none
        if signature is None and any(map(is_wrapped, args[: self.nin])):
            signature = ox.Signature(None, map(element_of, args[: self.nin]))
        if (signature, stores) not in self._bodies:
            from oxjit._frontend.primitives import map_elements

            names = ", ".join(f"a{position}" for position in range(self.nin))
            if signature is not None and has_wrapped(signature):
                mapped, kernel = f"kernel({names})", self._wrapped_mapping(signature)
            else:
                mapped = f"map_elements(kernel, {names})"
                kernel = self._kernel if signature is None else self._dispatcher_for(signature)
            body = f"out[...] = {mapped}\n    return out" if stores else f"return {mapped}"
            source = f"def call({names}, out=None):\n    {body}"
            self._bodies[signature, stores] = generated(self.__name__, source, map_elements=map_elements, kernel=kernel)
        return self._bodies[signature, stores]

    def _wrapped_mapping(self, signature: ox.Signature) -> Any:
        from oxjit.lib.numpy.dtypes._wrapped_ufuncs import mapping

        result = signature.return_type or decode(self._kernel._version(*signature_codes(signature)).signature()[1])
        if not isinstance(result, ox._Indexable):
            message = f"a `vectorize` kernel returns one element, not {spell(result)}"
            raise mistake(self.py_func, message, "kernel-result", self._advice())
        units = [
            as_dtype(each) if isinstance(each, (ox.NPDatetime, ox.NPTimedelta)) else None for each in signature.args
        ]
        return mapping(self._dispatcher_for(signature) if self._frozen else self._kernel, units, as_dtype(result))

    def _select(self, args: list[ox.Type]) -> ox.Signature:
        """The declared signature that NumPy would pick for a call from Python."""
        places = [at for at, param in enumerate(self._declared[0].args) if isinstance(param, ox._Indexable)]
        elements = [element_of(args[at]) for at in places]
        if all(isinstance(element, ox._Indexable) for element in elements):
            scalars = not any(isinstance(arg, ox.Array) for arg in args)
            # Arithmetic on scalars widens them in compiled code, so scalars may be narrowed again.
            for casting in ("no", "safe", "same_kind", "unsafe")[: 4 if scalars else 2]:
                for signature in self._declared:
                    pairs = zip(elements, [signature.args[at] for at in places], strict=True)
                    if all(_converts(element, param, casting, scalars) for element, param in pairs):
                        return signature
        raise TypingError(
            f"the ufunc `{self.__name__}` has no loop for ({', '.join(map(spell, args))})",
            code="type-mismatch",
            help=f"it takes {' or '.join(map(spell_signature, self._declared))}; cast the arguments",
        )


def _converts(element: Any, param: ox.Type, casting: Any, only_scalars: bool) -> bool:
    if is_wrapped(element) or is_wrapped(param):
        return element == param or (casting != "no" and converts_safely(element, param))
    source, target = np.dtype(element.name), np.dtype(param.name)
    if casting == "unsafe":
        return source.kind in "iu" and target.kind in "iu"
    if element._weak and casting == "safe" and not only_scalars:
        return promote((source, True), (target, False)) == target
    return bool(np.can_cast(source, target, casting))


def _forced_dtypes(kwargs: dict[str, Any], inputs: int) -> Sequence[Any]:
    """The dtype of each input and of the output, where `dtype=` or `signature=` gives one."""
    signature = kwargs.get("signature")
    if signature is None:
        return [kwargs.get("dtype")] * (inputs + 1)
    dtypes = list(signature.replace("->", "") if isinstance(signature, str) else signature)
    if len(dtypes) != inputs + 1:
        raise TypeError(f"signature= needs a dtype for each of the {inputs} inputs and for the output")
    return dtypes


def _in_order(kernel: Dispatcher, carried: int) -> _native.Compiled:
    """A loop for operands that overlap. With `carried`, each result is the next element's first input."""
    signature = kernel._declared[0]
    arrays = {at: param for at, param in enumerate(signature.args) if isinstance(param, ox._Scalar)}
    functions = {f"a{at}": param.value for at, param in enumerate(signature.args) if isinstance(param, ox.Function)}
    reads = [f"a{at}[i]" if at in arrays else f"a{at}" for at in range(len(signature.args))]
    first = min(arrays)
    if carried:
        reads[first] = "result"
    source = f"""
def call({"".join(f"a{at}, " for at in arrays)}out):
    result = {f"a{first}[0]" if carried else "out[0]"}
    for i in range(out.shape[0]):
        result = kernel({", ".join(reads)})
        out[i] = result
"""
    params = [ox.Array(typ, 1, "A")._code for typ in (*arrays.values(), signature.return_type) if typ]
    driver = Dispatcher(generated(kernel.__name__, source, kernel=kernel, **functions), {"boundscheck": False})
    return driver._version(tuple(params), ox.none._code)
