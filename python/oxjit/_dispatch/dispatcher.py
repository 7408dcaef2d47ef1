"""The object that `jit` returns. Its native base handles a call whose types it has seen; the rest is here."""

from __future__ import annotations

import functools
import os
from _thread import RLock
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from types import CellType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

from oxjit import _forks, _native, _options, config, types
from oxjit._loops import prange
from oxjit._unavailable import postponing_numbas_internals
from oxjit.errors import NumbaTypeSafetyWarning, NumbaWarning, TypingError, _Fault

if TYPE_CHECKING:
    from oxjit._explain import Explanation, Remark

config._start_threads()
_forks.guard_imports()

Code = tuple[Any, ...]
#: A globals dict or a closure cell, the variable's name, and the value that compiled code holds.
Watch = tuple[Any, str, Any]

#: Whether what is being compiled is a function with `target="cuda"`, into which any other such function is inlined.
FOR_DEVICE = ContextVar("FOR_DEVICE", default=False)

# The lock only saves threads from compiling the same thing. So rather than deadlock, they go ahead.
_PATIENCE_SECONDS = 10
_VARARGS = 0x04


def plain_function(decorator: str, function: Any) -> FunctionType:
    """The Python function that a decorator was given, which may have been decorated before."""
    plain = getattr(function, "py_func", function)
    if not isinstance(plain, FunctionType):
        from oxjit._messages import describe

        raise TypeError(f"`{decorator}` takes a function made by `def` or `lambda`, but this is {describe(function)}")
    return plain


def parameter_names(function: FunctionType) -> tuple[str, ...]:
    """In the compiler's order: positional, keyword-only, then `*args`."""
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & _VARARGS)]


@_native.with_vectorcall
class Dispatcher(_native.Dispatcher):
    """A function that is compiled for the types of its arguments."""

    __name__: str
    __qualname__: str
    _is_offloaded = False

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        functools.update_wrapper(self, py_func, updated=())
        self.py_func = py_func
        self.targetoptions = targetoptions
        self.__code__, self.__defaults__ = py_func.__code__, py_func.__defaults__
        self._declared: list[types.Signature] = []
        self._can_compile = True
        self._compiled: dict[tuple[tuple[Code, ...], Code | None], _native.Compiled] = {}
        self._watches: dict[tuple[int, str], Watch] = {}
        self._reported: set[tuple[int, str]] = set()
        #: For the types of calls that `literally` refused: the arguments that must be constants, and code by value.
        self._by_constants: dict[tuple[Code, ...], tuple[list[int], dict[Any, Dispatcher]]] = {}
        #: The slips that have had their one warning.
        self._warned: set[tuple[Any, ...]] = set()
        #: By `id`, the global arrays of which a GPU has copies, with the bytes that were copied.
        self._copied_arrays: dict[int, tuple[Any, bytes]] = {}
        self._own_name: dict[str, Any] = {}
        #: By process, as a forked child lacks the thread that may hold its parent's.
        self._locks: dict[int, RLock] = {}
        #: The code through which a container or a field calls it, for each signature.
        self._callers: dict[types.Signature, _native.Compiled] = {}
        for name, value in py_func.__dict__.items():
            if not hasattr(type(self), name):
                self.__dict__.setdefault(name, value)
        self._configure(py_func)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"Dispatcher({self.py_func!r})"

    def __reduce__(self) -> Any:
        from oxjit._pickling import reduce

        return reduce(self)

    def __deepcopy__(self, memo: object = None) -> Any:
        return self

    __copy__ = __deepcopy__

    def _state(self) -> tuple[Any, ...]:
        return self.targetoptions, self._declared, self._can_compile

    def _restore(self, py_func: FunctionType, state: tuple[Any, ...]) -> None:
        type(self).__init__(self, py_func, state[0])
        self._declared, self._can_compile = state[1:]

    @property
    def overloads(self) -> dict[tuple[types.Type, ...], Overload]:
        """What has been compiled so far, by the types of the arguments."""
        overloads = map(Overload, list(self._compiled.values()))
        return {overload.signature.args: overload for overload in overloads}

    @property
    def signatures(self) -> list[tuple[types.Type, ...]]:
        """The types of the arguments of each version compiled so far."""
        return list(self.overloads)

    @property
    def nopython_signatures(self) -> list[types.Signature]:
        """As `signatures`, with the types of the results."""
        return [overload.signature for overload in self.overloads.values()]

    @property
    def locals(self) -> dict[str, Any]:
        """The declared types of variables."""
        return dict(self.targetoptions.get("locals") or {})

    def typeof_pyval(self, val: object) -> types.Type:
        """The type that a value has as an argument."""
        from oxjit._typeof import typeof

        return typeof(val)

    def parallel_diagnostics(self, signature: Any = None, level: int = 1) -> None:
        """Prints what `explain` gives for each version, or for one."""
        for overload in [self._overload(signature)] if signature else self.overloads.values():
            print(self._explanation(overload._compiled))

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """The source, with the types and optimisations of each line for these arguments. It does not run."""
        return self._explanation(self._version_for(*args, **kwargs))

    def _explanation(self, compiled: Any, extra: Sequence[Remark] = ()) -> Explanation:
        from oxjit._explain import Explanation

        signature = Overload(compiled).signature
        remarks = [*self._variable_types(signature), *extra, *compiled.remarks(only_warnings=False)]
        return Explanation(self.py_func, signature, remarks, compiled.plan())

    def _callee(self, function: FunctionType | None = None) -> tuple[Any, ...]:
        """How the compiler is told of `py_func`, or of a function that calls it under the same options."""
        function = function or self.py_func
        # A recursive call is converted to a declared signature, so the outermost call may share its code.
        identity, library = self if function is self.py_func else function, is_library(function)
        return identity, function, _options.compiled(self.targetoptions), library, library

    def _variable_types(self, signature: types.Signature) -> list[Remark]:
        outer = FOR_DEVICE.set(self._is_offloaded)
        try:
            return _native.variable_types(self._callee(), signature_codes(signature)[0])
        finally:
            FOR_DEVICE.reset(outer)

    def compile(self, sig: Any) -> Dispatcher:
        """Compiles the function for a signature now."""
        from oxjit._signatures import fitted, parse

        signature = fitted(parse(sig), self.py_func)
        if not self._can_compile and all(signature.args != known.args for known in self._declared):
            raise RuntimeError(f"`{self.__name__}` cannot be compiled for {signature}: compilation is disabled")
        self._compile_declared(signature)
        if signature not in self._declared:
            self._declared.append(signature)
        return self

    def recompile(self) -> None:
        """Compiles every version again, reading globals and captured variables afresh."""
        versions = list(self._compiled)
        self._copied_arrays = {}
        self._compiled, self._watches, self._reported, self._by_constants = {}, {}, set(), {}
        self._configure(self.py_func)
        for params, result in versions:
            self._version(params, result)

    def disable_compile(self, val: bool = True) -> None:
        """From now on, arguments are converted to one of the signatures compiled so far, or refused."""
        if val:
            known = [signature.args for signature in self._declared]
            self._declared += [signature for signature in self.nopython_signatures if signature.args not in known]
            if not self._declared:
                raise RuntimeError(f"`{self.__name__}` has not been compiled for any signature yet")
        self._can_compile = not val
        self._forget_calls()

    def enable_caching(self) -> None:
        """The same as `cache=True`."""
        self.targetoptions["cache"] = True

    def inspect_types(
        self, file: Any = None, signature: Any = None, pretty: bool = False, style: str = "default"
    ) -> Explanation | None:
        """Prints the source of each version with its types. With `pretty`, gives the latest for a notebook to show."""
        from oxjit._explain import Explanation

        overloads = [self._overload(signature)] if signature else self.overloads.values()
        listings = [
            Explanation(self.py_func, each.signature, self._variable_types(each.signature)) for each in overloads
        ]
        if pretty:
            return listings[-1] if listings else None
        for listing in listings:
            print(listing, end="\n\n", file=file)
        return None

    def inspect_llvm(self, signature: Any = None) -> Any:
        """The LLVM IR for one of `signatures`, or a dict of all."""
        if signature is None:
            return {args: self.inspect_llvm(args) for args in self.signatures}
        return self._overload(signature)._compiled.llvm()

    def inspect_asm(self, signature: Any = None) -> Any:
        """The assembly for one of `signatures`, or a dict of all."""
        if signature is None:
            return {args: self.inspect_asm(args) for args in self.signatures}
        return self._overload(signature)._compiled.assembly()

    def _overload(self, signature: Any) -> Overload:
        from oxjit._signatures import parse

        args, overloads = parse(signature).args, self.overloads
        if args not in overloads:
            raise KeyError(f"`{self.__name__}` is not compiled for {args}; it has {list(overloads)}")
        return overloads[args]

    def _plan(self, *args: Any, **kwargs: Any) -> Any:
        return self._version_for(*args, **kwargs).plan()

    def _ir(self, *args: Any, **kwargs: Any) -> str:
        return self._version_for(*args, **kwargs).ir()

    def _stages(self, *args: Any, **kwargs: Any) -> Sequence[tuple[str, Any]]:
        from oxjit._stages import stages

        return stages(self, args, kwargs)

    def _timings(self, *args: Any, **kwargs: Any) -> list[tuple[str, float]]:
        return self._version_for(*args, **kwargs).timings()

    def _compile_eagerly(self, signatures: Iterable[types.Signature]) -> None:
        from oxjit._signatures import fitted

        self._declared = [fitted(signature, self.py_func) for signature in signatures]
        self._can_compile = False
        self._own_name = self._binding_to_come()
        try:
            for signature in self._declared:
                with postponing_numbas_internals():
                    self._compile_declared(signature)
        finally:
            self._own_name = {}

    def _binding_to_come(self) -> dict[str, Any]:
        """While its decorator runs, a recursive function's name is unbound, or names an earlier definition."""
        name, code = self.__name__, self.py_func.__code__
        if name in code.co_freevars and self.py_func.__closure__:
            earlier = _current(self.py_func.__closure__[code.co_freevars.index(name)], name, None)
        elif name == self.__qualname__:
            earlier = self.py_func.__globals__.get(name)
        else:
            return {}
        redefined = isinstance(earlier, Dispatcher) and earlier.__qualname__ == self.__qualname__
        return {name: self} if earlier is None or redefined else {}

    def _compile_declared(self, signature: types.Signature) -> None:
        if not any(declared._open for declared in signature.args):
            self._version(*signature_codes(signature), declared=True)

    def _choose(self, args: Sequence[Code]) -> types.Signature | None:
        """The declared signature to which these arguments are converted, if any."""
        if not self._declared:
            return None
        from oxjit._matching import choose

        return choose(self.py_func, self._declared, args, exactly=self._can_compile)

    def _missed(self, args: tuple[Code, ...]) -> tuple[_native.Compiled, bool]:
        """The code for a call with new types, and whether it runs without the GIL. The native base calls this."""
        if args in self._by_constants:
            raise TypingError(
                f"`{self.__name__}` is compiled for each value of an argument",
                code="needs-literal",
                fault=_Fault.NEEDS_LITERAL,
            )
        signature = self._choose(args)
        compiled = self._version(*signature_codes(signature), declared=True) if signature else self._version(args, None)
        return compiled, bool(self.targetoptions.get("nogil"))

    def _version(self, params: tuple[Code, ...], result: Code | None, declared: bool = False) -> _native.Compiled:
        lock = self._locks.setdefault(os.getpid(), RLock())
        locked = lock.acquire(timeout=_PATIENCE_SECONDS)
        try:
            if (params, result) not in self._compiled:
                notes = [self._signature_note(params)] if declared and params else []
                self._compiled[params, result] = self._compile(self.py_func, params, result, notes)
            return self._compiled[params, result]
        finally:
            if locked:
                lock.release()

    def _signature_note(self, params: tuple[Code, ...]) -> str:
        from oxjit._signatures import declarations

        return f"the signature declares {declarations(self.py_func, params)}"

    def _compile(
        self,
        function: FunctionType,
        params: Sequence[Code],
        result: Code | None,
        notes: list[str],
        elementwise: bool = False,
    ) -> _native.Compiled:
        """Compiles `py_func`, or a function that calls it, and watches the variables that were read."""
        callee = self._callee(function)
        compiled, reads = _native.compile(callee, list(params), result, elementwise, notes, self._own_name)
        self._adopt(compiled, reads, notes)
        return compiled

    def _adopt(self, compiled: Any, reads: list[Watch], notes: Sequence[str]) -> None:
        """Watches the variables that went into new code, and warns once of each likely slip in it."""
        for holder, name, value in reads:
            key = (id(holder), name)
            # Each watch costs every call a look-up, and these names stand for no data.
            if key not in self._reported and not (isinstance(value, ModuleType) or value is prange):
                self._watches.setdefault(key, (holder, name, value))
        self._watch(list(self._watches.values()))
        for kind, text, trace in compiled.remarks(only_warnings=True):
            if trace and (slip := (kind, trace[0][0], trace[0][2])) not in self._warned:
                from oxjit._slips import warn_of_slip

                warn_of_slip(kind, text, trace, notes)
                self._warned.add(slip)

    def _note_copied_arrays(self, arrays: Iterable[Any]) -> None:
        """Code for a GPU cannot read a global array in place, so it is compiled again when one has changed."""
        for array in filter(_can_change, arrays):
            self._copied_arrays.setdefault(id(array), (array, array.tobytes()))

    def _check_copied_arrays(self) -> None:
        if any(array.tobytes() != copied for array, copied in list(self._copied_arrays.values())):
            self.recompile()

    def _rebound(self) -> None:
        """A watched variable holds another object than it did. The native base calls this."""
        changed = []
        for key, (holder, name, value) in list(self._watches.items()):
            current = _current(holder, name, _DELETED)
            if current is value:
                continue
            if current is _DELETED:
                self._watches.pop(key, None)
            elif _equal(current, value):
                self._watches[key] = (holder, name, current)
            else:
                self._watches.pop(key, None)
                self._reported.add(key)
                changed.append((name, "captured variable" if isinstance(holder, CellType) else "global"))
        self._watch(list(self._watches.values()))
        for name, kind in changed:
            message = f"the {kind} `{name}` has changed since `{self.__name__}` was compiled, which keeps the old value"
            help = f"pass it as an argument, or call `{self.__name__}.recompile()`"
            self._warn_at_definition(NumbaWarning, "global-rebound", message, help)

    def _truncated(self, index: int, value: float, declared: str) -> None:
        """A float is about to lose its fraction. The native base calls this."""
        name = parameter_names(self.py_func)[index]
        if ("truncated", name) in self._warned:
            return
        message = (
            f"the signature of `{self.__name__}` declares `{name}` as {declared}, so the float {value!r} is truncated"
        )
        help = "declare it as float64 to keep the fraction"
        self._warn_at_definition(NumbaTypeSafetyWarning, "argument-truncated", message, help, name)
        self._warned.add(("truncated", name))

    def _warn_at_definition(
        self, category: type[Warning], code: str, message: str, help: str, parameter: str | None = None
    ) -> None:
        from oxjit._messages import definition, warning_at
        from oxjit._slips import warn_at_caller

        warn_at_caller(warning_at([definition(self.py_func, parameter)], code, message, help), category)


class Interpreted(Dispatcher):
    """A function decorated with `forceobj=True`, which the interpreter runs."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)


class Overload:
    """One compiled version of a function."""

    def __init__(self, compiled: _native.Compiled) -> None:
        from oxjit._typeof import decode

        params, result = compiled.signature()
        self.signature = types.Signature(decode(result), map(decode, params))
        self._compiled = compiled


def signature_codes(signature: types.Signature) -> tuple[tuple[Code, ...], Code | None]:
    result = signature.return_type
    return tuple(param._code for param in signature.args), None if result is None or result._open else result._code


def is_library(function: FunctionType) -> bool:
    """Whether a function is part of oxjit's library, and so is specialised on constants."""
    return str(function.__module__).startswith("oxjit.")


_DELETED = object()


def _current(holder: Any, name: str, missing: object) -> Any:
    if not isinstance(holder, CellType):
        return holder.get(name, missing)
    try:
        return holder.cell_contents
    except ValueError:
        return missing


def _can_change(array: Any) -> bool:
    """A read-only view can, through its base."""
    while hasattr(array, "flags"):
        if array.flags.writeable:
            return True
        array = array.base
    return array is not None and not isinstance(array, bytes)


def _equal(new: Any, old: Any) -> bool:
    import numpy as np

    if isinstance(old, tuple):
        return isinstance(new, tuple) and len(new) == len(old) and all(map(_equal, new, old))
    numbers = (int, float, complex, np.number, np.bool_)
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        if _can_change(new) or _can_change(old):
            # Equal elements are not enough: a later store to one would not be seen through the other.
            return bool(new.__array_interface__ == old.__array_interface__)
        return new.dtype == old.dtype and np.array_equal(new, old, equal_nan=old.dtype.kind in "fc")
    if isinstance(old, numbers) and isinstance(new, numbers):
        return bool(new == old or (new != new and old != old))
    # `f = njit(f)` rebinds the name to the same function.
    if getattr(new, "py_func", new) is getattr(old, "py_func", old):
        return True
    return isinstance(old, (str, slice, range, np.dtype, types.Type)) and type(new) is type(old) and new == old
