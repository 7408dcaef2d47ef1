"""The object that `jit` returns. Its native base handles a call whose types it has seen; the rest is here."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from oxjit import _native, config, types
from oxjit._dispatch import forks
from oxjit._dispatch.base import Decorated, signature_codes
from oxjit._dispatch.target import CPU, Cpu, Target, Watch
from oxjit._frontend.callees import Resolution, compiled_options, is_library
from oxjit._frontend.loops import prange
from oxjit.errors import NumbaTypeSafetyWarning, NumbaWarning, TypingError, _Fault

if TYPE_CHECKING:
    from oxjit._diagnostics.explain import Explanation, Remark
    from oxjit.types._typeof import TypeCode

config._start_threads()
forks.guard_imports()


@_native.with_vectorcall
class Dispatcher(Decorated, _native.Dispatcher):
    """A function that is compiled for the types of its arguments."""

    _target_class: type[Target] = Cpu
    #: What each compile error is to add.
    _notes: Sequence[str] = ()
    #: Each is called when the code is outdated, for what holds code of its own that was made through this.
    _listeners: Sequence[Callable[[], object]] = ()
    #: By the parameters, the declared result and the target.
    _compiled: dict[tuple[tuple[TypeCode, ...], TypeCode | None, Target], Any]

    def __init__(self, py_func: FunctionType, targetoptions: dict[str, Any]) -> None:
        super().__init__(py_func, targetoptions)
        self.__code__, self.__defaults__ = py_func.__code__, py_func.__defaults__
        self._watches: dict[tuple[int, str], Watch] = {}
        self._reported: set[tuple[int, str]] = set()
        #: For the types of calls that `literally` refused: the arguments that must be constants, and code by value.
        self._by_constants: dict[tuple[TypeCode, ...], tuple[list[int], dict[Any, Dispatcher]]] = {}
        #: The slips that have had their one warning.
        self._warned: set[tuple[Any, ...]] = set()
        #: By `id`, the global arrays of which a GPU has copies, with the bytes that were copied.
        self._copied_arrays: dict[int, tuple[Any, bytes]] = {}
        self._own_name: dict[str, Any] = {}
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

    @functools.cached_property
    def _in_own_frame(self) -> Callable[..., Any]:
        """What a call goes through while a profiler listens: a Python function with `py_func`'s name and place."""
        code, call = self.__code__, _native.Dispatcher.__call__
        framed = lambda *args, **kwargs: call(*args, **kwargs)  # noqa: E731
        names = {"co_name": code.co_name, "co_qualname": code.co_qualname, "co_filename": code.co_filename}
        framed.__code__ = framed.__code__.replace(co_firstlineno=code.co_firstlineno, **names)  # type: ignore[arg-type]
        return framed

    @property
    def overloads(self) -> dict[tuple[types.Type, ...], Overload]:
        """What has been compiled so far, by the types of the arguments."""
        overloads = map(Overload, self._versions().values())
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
        from oxjit.types._typeof import typeof

        return typeof(val)

    def parallel_diagnostics(self, signature: Any = None, level: int = 1) -> None:
        """Prints what `explain` gives for each version, or for one."""
        for overload in [self._overload(signature)] if signature else self.overloads.values():
            print(self._explanation(overload._compiled))

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """The source, with the types and optimisations of each line for these arguments. It does not run."""
        return self._explanation(self._version_for(*args, **kwargs))

    def _explanation(self, compiled: Any, extra: Sequence[Remark] = ()) -> Explanation:
        from oxjit._diagnostics.explain import Explanation

        signature = Overload(compiled).signature
        remarks = [*self._variable_types(signature), *extra, *compiled.remarks(only_warnings=False)]
        return Explanation(self.py_func, signature, remarks, compiled.plan())

    def _callee(self) -> tuple[Any, ...]:
        """How the compiler is told of `py_func`."""
        library = is_library(self.py_func)
        # A recursive call is converted to a declared signature, so the outermost call may share its code.
        return self, self.py_func, compiled_options(self.targetoptions), library, library

    def _resolve(self, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
        signature = None
        # Inlining puts the body in its caller, where it meets the caller's types.
        if self._declared and self.targetoptions.get("inline") != "always":
            from oxjit.types._matching import bind

            bound = bind(self.py_func, args, dict(keywords))
            signature = None if bound is None else self._choose(bound)
        if signature is None or any(isinstance(param, types._Inner) for param in signature.args):
            return "function", self._callee(), None
        params, result = signature_codes(signature)
        return "function", self._callee(), (list(params), result)

    def _variable_types(self, signature: types.Signature) -> list[Remark]:
        with self._target_class.tracing():
            return _native.variable_types(self._callee(), signature_codes(signature)[0])

    def compile(self, sig: Any) -> Dispatcher:
        """Compiles the function for a signature now."""
        signature = self._fitted(sig)
        if self._frozen and all(signature.args != known.args for known in self._declared):
            raise RuntimeError(f"`{self.__name__}` cannot be compiled for {signature}: compilation is disabled")
        self._compile_if_definite(signature)
        if signature not in self._declared:
            self._declared.append(signature)
        return self

    def recompile(self) -> None:
        """Compiles every version again, reading globals and captured variables afresh."""
        versions = list(self._versions())
        self._copied_arrays = {}
        self._compiled, self._watches, self._reported, self._by_constants = {}, {}, set(), {}
        self._configure(self.py_func)
        self._forget_calls()
        for params, result in versions:
            self._version(params, result)

    def disable_compile(self, val: bool = True) -> None:
        """From now on, arguments are converted to one of the signatures compiled so far, or refused."""
        if val:
            known = [signature.args for signature in self._declared]
            self._freeze(signature for signature in self.nopython_signatures if signature.args not in known)
        else:
            self._frozen = False
        self._forget_calls()

    def enable_caching(self) -> None:
        """The same as `cache=True`."""
        self.targetoptions["cache"] = True

    def inspect_types(
        self, file: Any = None, signature: Any = None, pretty: bool = False, style: str = "default"
    ) -> Explanation | None:
        """Prints the source of each version with its types. With `pretty`, gives the latest for a notebook to show."""
        from oxjit._diagnostics.explain import Explanation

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
        from oxjit.types._signatures import parse

        args, overloads = parse(signature).args, self.overloads
        if args not in overloads:
            raise KeyError(f"`{self.__name__}` is not compiled for {args}; it has {list(overloads)}")
        return overloads[args]

    def _plan(self, *args: Any, **kwargs: Any) -> Any:
        return self._version_for(*args, **kwargs).plan()

    def _ir(self, *args: Any, **kwargs: Any) -> str:
        return self._version_for(*args, **kwargs).ir()

    def _stages(self, *args: Any, **kwargs: Any) -> Sequence[tuple[str, Any]]:
        from oxjit._dispatch.stages import stages

        return stages(self, args, kwargs)

    def _timings(self, *args: Any, **kwargs: Any) -> list[tuple[str, float]]:
        return self._version_for(*args, **kwargs).timings()

    def _declare(self, signatures: Iterable[types.Signature]) -> None:
        self._own_name = self._binding_to_come()
        try:
            super()._declare(signatures)
        finally:
            self._own_name = {}

    def _binding_to_come(self) -> dict[str, Any]:
        """While its decorator runs, a recursive function's name is unbound, or names an earlier definition."""
        from oxjit._dispatch.variables import current_value

        name, code = self.__name__, self.py_func.__code__
        if name in code.co_freevars and self.py_func.__closure__:
            earlier = current_value(self.py_func.__closure__[code.co_freevars.index(name)], name, None)
        elif name == self.__qualname__:
            earlier = self.py_func.__globals__.get(name)
        else:
            return {}
        redefined = isinstance(earlier, Dispatcher) and earlier.__qualname__ == self.__qualname__
        return {name: self} if earlier is None or redefined else {}

    def _compile_declared(self, signature: types.Signature) -> None:
        self._version(*signature_codes(signature), declared=True)

    def _choose(self, args: Sequence[TypeCode]) -> types.Signature | None:
        """The declared signature to which these arguments are converted, if any."""
        if not self._declared:
            return None
        from oxjit.types._matching import choose

        return choose(self.py_func, self._declared, args, exactly=not self._frozen)

    def _missed(self, args: tuple[TypeCode, ...]) -> tuple[_native.Compiled, bool]:
        """The code for a call with new types, and whether it runs without the GIL. The native base calls this."""
        if args in self._by_constants:
            raise TypingError(
                f"`{self.__name__}` is compiled for each value of an argument",
                code="needs-literal",
                fault=_Fault.NEEDS_LITERAL,
            )
        return self._version_taking(args), bool(self.targetoptions.get("nogil"))

    def _target(self) -> Target:
        """Where a call would run now, unless its arguments say otherwise."""
        return CPU

    def _version_taking(self, args: tuple[TypeCode, ...], target: Target | None = None) -> Any:
        """The code for arguments of these types."""
        signature = self._choose(args)
        params, result = signature_codes(signature) if signature else (args, None)
        return self._version(params, result, declared=signature is not None, target=target)

    def _version(
        self,
        params: tuple[TypeCode, ...],
        result: TypeCode | None,
        declared: bool = False,
        target: Target | None = None,
    ) -> Any:
        where = target or self._target()

        def compile() -> Any:
            notes = [self._signature_note(params)] if declared and params else []
            return self._compile(where, params, result, [*self._notes, *notes])

        return self._cached((params, result, where), compile)

    def _versions(self) -> dict[tuple[tuple[TypeCode, ...], TypeCode | None], Any]:
        """By the parameters and the declared result, the code for the first target that needed it."""
        versions: dict[tuple[tuple[TypeCode, ...], TypeCode | None], Any] = {}
        for (params, result, _), compiled in list(self._compiled.items()):
            versions.setdefault((params, result), compiled)
        return versions

    def _signature_note(self, params: tuple[TypeCode, ...]) -> str:
        from oxjit.types._signatures import declarations

        return f"the signature declares {declarations(self.py_func, params)}"

    def _compile(
        self, target: Target, params: Sequence[TypeCode], result: TypeCode | None, notes: Sequence[str]
    ) -> Any:
        """New code. The variables that went into it are watched from now on."""
        compiled, reads = target.compile(self, params, result, notes)
        self._adopt(compiled, reads, notes)
        if target.copies_globals:
            self._note_copied_arrays(compiled.constant_arrays())
        return compiled

    def _adopt(self, compiled: Any, reads: list[Watch], notes: Sequence[str]) -> None:
        """Watches the variables that went into new code, and warns once of each likely slip in it."""
        for holder, name, value in reads:
            key = (id(holder), name)
            # Each watch costs every call a look-up, and these names stand for no data.
            if key not in self._reported and not (isinstance(value, ModuleType) or value is prange):
                self._watches.setdefault(key, (holder, name, value))
        self._watch(list(self._watches.values()))
        if getattr(compiled, "holds_globals", False):
            self._hold(compiled)
        for kind, text, trace in compiled.remarks(only_warnings=True):
            if trace and (slip := (kind, trace[0][0], trace[0][2])) not in self._warned:
                from oxjit._diagnostics.warnings import warn_of_slip

                warn_of_slip(kind, text, trace, notes)
                self._warned.add(slip)

    def _note_copied_arrays(self, arrays: Iterable[Any]) -> None:
        """Code for a GPU cannot read a global array in place, so it is compiled again when one has changed."""
        from oxjit._dispatch.variables import can_change

        for array in filter(can_change, arrays):
            self._copied_arrays.setdefault(id(array), (array, array.tobytes()))

    def _check_copied_arrays(self) -> None:
        if any(array.tobytes() != copied for array, copied in list(self._copied_arrays.values())):
            self.recompile()

    def _rebound(self) -> None:
        """A watched variable holds another object than it did. The native base calls this."""
        from oxjit._dispatch.variables import current_value, is_equivalent

        changed = []
        deleted = object()
        for key, (holder, name, value) in list(self._watches.items()):
            current = current_value(holder, name, deleted)
            if current is value:
                continue
            if current is deleted:
                self._watches.pop(key, None)
            elif is_equivalent(current, value):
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

    def _as_declared(self, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        """For a call that was refused: its arguments, if any is a huge int that is declared as a float, converted.

        The native base calls this.
        """

        def converted(position: int, arg: Any) -> Any:
            is_huge = type(arg) is int and not -(2**63) <= arg < 2**64
            wanted = (isinstance(each.args[position], (types.Float, types.Complex)) for each in self._declared)
            return float(arg) if is_huge and self._frozen and any(wanted) else arg

        changed = tuple(converted(*each) for each in enumerate(args))
        return changed if any(new is not old for new, old in zip(changed, args, strict=True)) else None

    def _outdated(self) -> None:
        """A global container or instance no longer fits the code. The native base calls this."""
        self.recompile()
        for listener in self._listeners:
            listener()

    def _truncated(self, index: int, value: float, declared: str) -> None:
        """A float is about to lose its fraction. The native base calls this."""
        from oxjit.types._signatures import parameter_names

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
        from oxjit._diagnostics.messages import definition, warning_at
        from oxjit._diagnostics.warnings import warn_at_caller

        warn_at_caller(warning_at([definition(self.py_func, parameter)], code, message, help), category)


class Interpreted(Dispatcher):
    """A function decorated with `forceobj=True`, which the interpreter runs."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)

    def _resolve(self, args: list[TypeCode], keywords: list[tuple[str, TypeCode]]) -> Resolution:
        raise TypingError(
            f"`{self.__name__}` has forceobj=True, so it needs the interpreter, which compiled code cannot call",
            code="unsupported-call",
            fault=_Fault.UNSUPPORTED,
            help="remove forceobj=True, or call it from Python and pass in the result",
        )


class Overload:
    """One compiled version of a function."""

    def __init__(self, compiled: _native.Compiled) -> None:
        from oxjit.types._typeof import decode

        params, result = compiled.signature()
        self.signature = types.Signature(decode(result), map(decode, params))
        self._compiled = compiled
        #: Where `inspect_llvm` has the function's own code.
        self.fndesc = SimpleNamespace(llvm_func_name="oxjit_entry")
