"""`guvectorize`: a function of whole sub-arrays, applied over arrays as a generalised NumPy ufunc."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from oxjit import _hooks, _native, config
from oxjit import types as ox
from oxjit._dispatch.base import plain_function, signature_codes
from oxjit._dispatch.dispatcher import Dispatcher
from oxjit._dispatch.target import CPU
from oxjit._frontend.generated import generated
from oxjit._ufuncs.array_ufunc import as_outputs, offer_call
from oxjit._ufuncs.elements import PLAIN, element_of, with_functions
from oxjit._ufuncs.gufunc_operands import StandIns, is_usable
from oxjit._ufuncs.layout import Layout, check_outputs_are_stored
from oxjit._ufuncs.options import check_ufunc_options
from oxjit._ufuncs.ufunc import Ufunc
from oxjit._ufuncs.universal import Functions, UniversalFunction
from oxjit.errors import TypingError
from oxjit.types._signatures import declarations, parameter_names, parse_all
from oxjit.types._typeof import from_dtype, promote


def guvectorize(*args: Any, **options: Any) -> Callable[[Callable[..., Any]], GUFunc]:
    """`guvectorize(signatures, layout)` or `guvectorize(layout)`: makes a generalised ufunc.

    The layout, such as "(n),(n)->()", names the core dimensions of each input and output. The function takes all of
    them, and stores its results in the outputs: `out[0] = ...` for a single element. Outputs that the call does not
    supply start from zero. Without signatures, each call is compiled for its dtypes, and must supply the outputs unless
    an input is a float or complex; they then have the inputs' common dtype.
    An argument that is a function has the layout "()", and the kernel is compiled for it.

    target: "cpu", "parallel" to spread the outer elements over threads, or "cuda" to run on a GPU.
    writable_args: the names or positions of inputs that the function stores to, and that must not be read-only.
    The other options are those of `jit`.
    """
    check_ufunc_options("guvectorize", options, own=("target", "identity", "writable_args"))
    if len(args) not in (1, 2) or not isinstance(args[-1], str):
        raise TypeError("`guvectorize` takes a layout such as '(n),(n)->()', after the signatures if there are any")
    layout = Layout(args[-1])
    signatures = parse_all(args[0]) if len(args) == 2 else []

    def decorate(function: Any) -> GUFunc:
        kind: Any = _hooks.cuda_gufunc if options.get("target") == "cuda" else GUFunc
        kind = kind._interpreted() if config.DISABLE_JIT else kind
        gufunc = kind(plain_function("guvectorize", function), dict(options), layout)
        gufunc._declare(signatures)
        check_outputs_are_stored(gufunc.py_func, layout)
        return gufunc

    return decorate


class GUFunc(UniversalFunction):
    """A function of sub-arrays that broadcasts over the dimensions that its layout does not name."""

    def __init__(self, py_func: FunctionType, options: dict[str, Any], layout: Layout) -> None:
        super().__init__(py_func, options)
        self._check_parameters()
        layout.check_function(py_func)
        self._layout = layout
        self.signature, self.nin, self.nout = layout.spell(), layout.inputs, len(layout.operands) - layout.inputs
        inputs, writable = parameter_names(py_func)[: self.nin], options.get("writable_args", ())
        self._changed: dict[ox.Signature, frozenset[int]] = {}
        self._writable = set()
        for each in [writable] if isinstance(writable, (int, str)) else writable:
            if each not in (*inputs, *range(self.nin)):
                raise ValueError(
                    f"writable_args has {each!r}, but the inputs of `{self.__name__}` are {', '.join(inputs)}"
                )
            self._writable.add(inputs.index(each) if isinstance(each, str) else each)

    @staticmethod
    def _interpreted() -> type:
        from oxjit._ufuncs.interpreted.gufunc import InterpretedGUFunc

        return InterpretedGUFunc

    def _init_arguments(self) -> tuple[Any, ...]:
        return self.targetoptions, self._layout

    @property
    def is_dynamic(self) -> bool:
        """Whether it is compiled for the dtypes of each call."""
        return not self._frozen

    @property
    def ufunc(self) -> np.ufunc:
        """A NumPy ufunc with the declared loops."""
        if not self._declared:
            raise AttributeError(f"`{self.__name__}` has no declared signatures")
        # Calls of it do not come through `__call__`, so NumPy must know of every store.
        signatures = self._filled(())
        writable = sum(1 << at for at in frozenset().union(*map(self._changed_inputs, signatures)))
        return self._make(signatures, (), signature=self.signature, writable=writable)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._kernel._check_watches()
        # The common call, on plain arrays and numbers like those of an earlier one that needed no copies.
        key = None if kwargs else tuple([_traits(arg) for arg in args])
        if (known := self._ufuncs.get(key)) and not _any_overlap(args[: self.nin], args[self.nin :]):
            return known(*args)
        overridden = offer_call(self, "__call__", args, kwargs, self.nin)
        if overridden is not NotImplemented:
            return overridden
        functions, data = self._split(args)
        out = as_outputs(kwargs.get("out"))
        if self._needs_compiled_loops((*data, *out)):
            return self._call_compiled(args, kwargs)
        outputs = [*(args[self.nin :] or out), *[None] * self.nout][: self.nout]
        missing = tuple(self.nin + at for at, output in enumerate(outputs) if output is None or output is ...)
        signature = None if self._frozen else self._inferred([*args[: self.nin], *outputs], missing)
        ufunc = self._ufunc(signature, functions, missing)
        if len(out) not in (0, self.nout) or (out and len(args) > self.nin):
            return ufunc(*data, **kwargs)  # NumPy words the error.
        operands = {at: each for at, each in enumerate([*args[: self.nin], *outputs]) if at not in missing}
        for at, _ in functions:
            del operands[at]
        chosen = self._resolved(ufunc, signature, functions, operands, kwargs)
        stand_ins = StandIns(self.__name__)
        copies = self._copies(chosen, operands, stand_ins)
        if stand_ins.trials and self._loop(chosen).is_repeatable:
            stored = self._changed_inputs(chosen).union(range(self.nin, self.nargs))
            scratch = {
                at: stand_ins.trials[id(each)] if id(each) in stand_ins.trials else np.array(each)
                for at, each in (operands | copies).items()
                if at in stored
            }
            self._call_with_copies(ufunc, chosen, operands, scratch, dict(kwargs))
            stand_ins.has_run_trials = True
        if copies:
            results = self._call_with_copies(ufunc, chosen, operands, copies, kwargs)
            stand_ins.store_back()
            return results
        if key is not None and None not in key:
            self._ufuncs[key] = ufunc
        return ufunc(*data, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """One of two scalars has the methods of an elementwise ufunc."""
        if name not in ("reduce", "accumulate", "reduceat", "outer", "at") or self.signature != "(),()->()":
            raise AttributeError(f"this gufunc has no attribute {name!r}")
        if "elementwise" not in self._ufuncs:
            kernel = generated(self.__name__, "def call(a, b):\n    return gufunc(a, b)", gufunc=self)
            elementwise = Ufunc(kernel, {"identity": self.targetoptions.get("identity")})
            loops = ([element_of(param) for param in each.args] for each in self._declared)
            elementwise._declare(ox.Signature(result, params) for *params, result in loops)
            self._ufuncs["elementwise"] = elementwise  # type: ignore[assignment]
        return getattr(self._ufuncs["elementwise"], name)

    def _call_with_copies(
        self,
        ufunc: np.ufunc,
        signature: ox.Signature,
        operands: dict[int, Any],
        copies: dict[int, Any],
        kwargs: dict[str, Any],
    ) -> Any:
        """Gives the outputs among `operands`, or those that NumPy has made."""
        passed, outputs = operands | copies, range(self.nin, self.nargs)
        if any(at in passed for at in outputs):
            kwargs["out"] = tuple(map(passed.get, outputs))
        # The copies must not choose another loop.
        kwargs.pop("dtype", None)
        results = ufunc(*(passed[at] for at in passed if at < self.nin), **kwargs | {"signature": _dtypes(signature)})
        if self.nout <= 1:
            return operands.get(self.nin, results)
        return tuple(map(operands.get, outputs, results))

    def _resolved(
        self,
        ufunc: np.ufunc,
        inferred: ox.Signature | None,
        functions: Functions,
        operands: dict[int, Any],
        kwargs: dict[str, Any],
    ) -> ox.Signature:
        """The signature whose loop NumPy picks."""
        kinds = tuple(_kind(operands.get(at)) for at in range(self.nargs) if at in operands or at >= self.nin)
        options = {name: kwargs[name] for name in ("signature", "casting") if kwargs.get(name) is not None}
        if kwargs.get("dtype") is not None:
            options["signature"] = (None,) * ufunc.nin + (kwargs["dtype"],) * ufunc.nout
        # `int` and the dtype `int64` compare equal, but choose different loops.
        key = (ufunc, kinds, tuple(map(type, kinds)), *options.items())
        known: dict[Any, Any] = self._ufuncs
        if key not in known:
            dtypes = ufunc.resolve_dtypes(kinds, **options)
            known[key] = inferred or next(each for each in self._filled(functions) if _dtypes(each) == dtypes)
        return known[key]

    def _copies(self, signature: ox.Signature, operands: dict[int, Any], stand_ins: StandIns) -> dict[int, Any]:
        """A copy for each operand that the kernel may store to, and cannot use in place."""
        copies = {}
        inputs: list[Any] = []
        for at, given in operands.items():
            param = signature.args[at]
            if not isinstance(param, ox.Array):
                inputs += [given] if isinstance(given, np.ndarray) else []
                continue
            dtype = param.dtype.__numpy_dtype__
            if at >= self.nin:
                if not (isinstance(given, np.ndarray) and given.flags.writeable):
                    continue  # NumPy refuses it.
                if not is_usable(given, dtype) or any(np.may_share_memory(given, each) for each in inputs):
                    copies[at] = stand_ins.for_output(given, dtype)
            elif not isinstance(given, (int, float, complex, np.generic, tuple)):
                array = given if isinstance(given, list) else np.asarray(given)
                if not isinstance(array, list):
                    inputs.append(array)
                    if is_usable(array, dtype) or (at in self._writable and not array.flags.writeable):
                        continue
                if self._loop(signature).may_keep_operands or at in self._changed_inputs(signature):
                    copies[at] = stand_ins.for_input(parameter_names(self.py_func)[at], array, dtype)
        return copies

    def _changed_inputs(self, signature: ox.Signature) -> frozenset[int]:
        """The inputs that the kernel may store to: those for which it cannot take a read-only array."""
        if signature not in self._changed:
            arrays = {at for at in range(self.nin) if isinstance(signature.args[at], ox.Array)} - self._writable
            if not arrays or self._only_reads(signature, arrays):
                arrays = set()
            elif len(arrays) > 1:
                arrays = {at for at in arrays if not self._only_reads(signature, {at})}
            self._changed[signature] = frozenset(arrays | self._writable)
        return self._changed[signature]

    def _only_reads(self, signature: ox.Signature, inputs: set[int]) -> bool:
        params: list[Any] = list(signature.args)
        for at, param in enumerate(params):
            if isinstance(param, ox.Array):
                params[at] = param.copy(layout="F" if param.layout == "F" else "C", readonly=at in inputs)
        try:
            self._type_kernel(params, elementwise=False)
        except TypingError:
            return False
        return True

    def _inferred(self, operands: Sequence[Any], missing: tuple[int, ...]) -> ox.Signature:
        elements: list[ox.Type] = [
            ox.Function(each) if callable(each) else self._element_type(at, each)
            for at, each in enumerate(operands)
            if at not in missing
        ]
        given = [
            (np.dtype(each.name), type(value) in (int, float, complex))
            for each, value in zip(elements, operands[: self.nin], strict=False)
            if isinstance(each, ox._Scalar)
        ]
        # The kernel may well store fractions of integers.
        if missing and (not given or (common := promote(*given)).kind not in "fc"):
            names = parameter_names(self.py_func)
            raise TypeError(
                f"`{self.__name__}` has no signature to give the dtype of `{names[missing[0]]}`; pass the outputs too, "
                f"as in `{self.__name__}({', '.join(names)})`, or give `guvectorize` a signature"
            )
        for at in missing:
            elements.insert(at, from_dtype(common))
        return self._signature_of(elements)

    def _signature_of(self, elements: Sequence[ox.Type]) -> ox.Signature:
        params = []
        for at, (element, core) in enumerate(zip(elements, self._layout.operands, strict=True)):
            by_value = not isinstance(element, ox._Indexable) or (
                not core and at < self.nin and at not in self._writable
            )
            params.append(element if by_value else ox.Array(element, max(len(core), 1), "A"))
        return ox.Signature(ox.none, params)

    def _ufunc(self, signature: ox.Signature | None, functions: Functions, missing: tuple[int, ...]) -> np.ufunc:
        key = ("loops", signature, functions, missing)
        if key not in self._ufuncs:
            kept = [at for at in range(self.nargs) if at not in dict(functions)]
            signatures = [signature] if signature else self._filled(functions)
            # Only threads need to know: they must not share an input that is broadcast and stored to.
            changed = frozenset().union(*map(self._changed_inputs, signatures)) if self._parallel else ()
            self._ufuncs[key] = self._make(
                signatures,
                functions,
                signature=self._layout.spell(kept),
                writable=sum(1 << index for index, at in enumerate(kept) if at in self._writable),
                changed=sum(1 << index for index, at in enumerate(kept) if at in changed),
                zeroed=sum(1 << index for index, at in enumerate(kept) if at in missing),
            )
        return self._ufuncs[key]

    def _fitted(self, sig: Any) -> ox.Signature:
        signature = super()._fitted(sig)
        self._layout.check_signature(self.py_func, signature, self._writable)
        return ox.Signature(ox.none, signature.args)

    def _compile_loop(self, signature: ox.Signature) -> tuple[Any, list[str]]:
        kept = [at for at, param in enumerate(signature.args) if not isinstance(param, ox.Callable)]
        for at in set(range(self.nargs)).difference(kept):
            if self._layout.operands[at] or at >= self.nin:
                name = parameter_names(self.py_func)[at]
                raise TypeError(f"`{name}` is given a function, so it must be an input with the layout `()`")
        dtypes = [element_of(signature.args[at]).name for at in kept]
        variant = functools.partial(_compile_variant, self._kernel, signature, self._notes(signature))
        return _native.Loop(variant(0), dtypes, self._layout.axes(kept), self._parallel, variant), dtypes

    def _notes(self, signature: ox.Signature) -> list[str]:
        declared = declarations(self.py_func, signature_codes(signature)[0])
        advice = "give the operand more dimensions in the layout and its type: "
        advice += "`(n)` and `[:]` for a row, `(n,m)` and `[:, :]` for an image"
        return [f"with the layout {self.signature}, the `guvectorize` kernel has {declared}", f"help: {advice}"]

    def _compile_kernel(self, signature: ox.Signature) -> Any:
        return _compile_variant(self._kernel, signature, self._notes(signature), strided=0)

    def _signature_for_call(self, args: tuple[Any, ...]) -> ox.Signature:
        from oxjit._ufuncs.gufunc_calls import signature_for

        if not self._frozen and len(args) < self.nargs:
            return self._inferred(args, tuple(range(len(args), self.nargs)))
        given = [self._explained_type(*each) for each in enumerate(args[: self.nin] if self._frozen else args)]
        return with_functions(signature_for(self, given), given)

    def _body_for(self, args: list[ox.Type], keywords: dict[str, ox.Type]) -> FunctionType:
        from oxjit._ufuncs.gufunc_calls import body

        out = keywords.get("out", ox.none)
        return body(self, args, None if out == ox.none else out)


def _dtypes(signature: ox.Signature) -> tuple[np.dtype[Any], ...]:
    """Of each operand that is not a function."""
    return tuple(element_of(param).__numpy_dtype__ for param in signature.args if not isinstance(param, ox.Callable))


def _traits(operand: Any) -> Any:
    """All that decides a plain operand's loop, and whether it is copied. None for any other operand."""
    cls = type(operand)
    if cls is np.ndarray:
        return operand.dtype, operand.flags.aligned, operand.flags.writeable
    return (cls,) if cls in PLAIN and (cls is not int or abs(operand) < 2**63) else None


def _any_overlap(inputs: Sequence[Any], outputs: Sequence[Any]) -> bool:
    for output in outputs:
        for each in inputs:
            if type(each) is np.ndarray and np.may_share_memory(each, output):
                return True
    return False


def _kind(operand: Any) -> Any:
    """What `resolve_dtypes` takes for an operand. A Python number is weak."""
    if operand is None:
        return None
    return type(operand) if type(operand) in (int, float, complex) else np.asarray(operand).dtype


def _compile_variant(kernel: Dispatcher, signature: ox.Signature, notes: list[str], strided: int) -> _native.Compiled:
    """The kernel for contiguous cores, but for the operands whose bits are set in `strided`."""
    params = []
    for param in signature.args:
        if isinstance(param, ox.Array):
            param = param.copy(layout="A" if strided & 1 else "F" if param.layout == "F" else "C")
        params.append(param._code)
        strided >>= not isinstance(param, ox.Callable)
    return kernel._compile(CPU, params, ox.none._code, notes)
