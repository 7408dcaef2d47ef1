"""Writes the loops that stand for a call to a generalised ufunc from compiled code."""

from __future__ import annotations

from types import FunctionType
from typing import Any

import numpy as np

from oxjit import types
from oxjit._frontend.generated import generated
from oxjit._ufuncs.elements import converts_safely, element_of, is_wrapped, with_functions
from oxjit._ufuncs.gufunc import GUFunc
from oxjit._ufuncs.gufunc_operands import lost_store_message
from oxjit.errors import TypingError
from oxjit.lib.api import _stand_ins
from oxjit.types._signatures import parameter_names, spell, spell_signature
from oxjit.types._typeof import as_dtype


def body(gufunc: GUFunc, args: list[types.Type], out: types.Type | None) -> FunctionType:
    given = [*args, *([] if out is None else [out])]
    if len(given) not in (gufunc.nin, gufunc.nargs) or (out is not None and gufunc.nout != 1):
        message = f"`{gufunc.__name__}` takes its {gufunc.nin} inputs and then all {gufunc.nout} outputs or none"
        raise TypingError(message, code="argument-count")
    signature = signature_for(gufunc, given)
    writer = _Writer(gufunc, signature, given)
    source = writer.source()
    # Views of an operand have whatever strides it has, so the kernel is typed for what it is passed.
    return generated(gufunc.__name__, source, kernel=gufunc._kernel, stand_ins=_stand_ins, **writer.variables)


def signature_for(gufunc: GUFunc, given: list[types.Type]) -> types.Signature:
    elements = [types._SCALARS.get(element_of(typ).name, element_of(typ)) for typ in given]
    if not gufunc._frozen:
        if len(given) < gufunc.nargs:
            message = (
                f"`{gufunc.__name__}` has no signature to give the dtypes of its outputs, so it must be passed them"
            )
            raise TypingError(message, code="argument-count")
        return gufunc._signature_of(elements)
    for exactly in (True, False):
        for signature in gufunc._declared:
            pairs = list(zip(given, map(element_of, signature.args), strict=False))
            if all(
                _fits(*pair, exactly or at >= gufunc.nin or at in gufunc._writable) for at, pair in enumerate(pairs)
            ):
                return signature
    raise TypingError(
        f"`{gufunc.__name__}` has no loop for ({', '.join(map(spell, given))})",
        help=f"it takes {' or '.join(map(spell_signature, gufunc._declared))}; outputs must have exactly these dtypes",
    )


def _fits(actual: types.Type, declared: types.Type, exactly: bool) -> bool:
    element = element_of(actual)
    if not (isinstance(element, types._Indexable) and isinstance(declared, types._Indexable)):
        return isinstance(declared, types.Callable) and isinstance(actual, (types.Callable, types._Inner))
    if not (isinstance(element, types._Scalar) and isinstance(declared, types._Scalar)):
        return element == declared or (not exactly and converts_safely(element, declared))
    return element == declared or (
        not exactly and np.can_cast(element.name, declared.name, "same_kind" if element._weak else "safe")
    )


class _Writer:
    """The operands are `a0`, `a1`, ...; the extents of the outer loops `n0`, ...; and those of the cores `d0`, ..."""

    def __init__(self, gufunc: GUFunc, signature: types.Signature, given: list[types.Type]) -> None:
        self.gufunc, self.params, self.given = gufunc, signature.args, given
        self.signature = with_functions(signature, given)
        self.cores, self.names = gufunc._layout.operands, parameter_names(gufunc.py_func)
        self.lines: list[str] = []
        self.variables: dict[str, Any] = {}
        self.extents: dict[str, str] = {}
        #: What follows the loops, to store back from the copies of inputs.
        self.closing: list[str] = []
        #: How many outer dimensions each operand has.
        self.outer = [max(getattr(typ, "ndim", 0) - len(core), 0) for typ, core in zip(given, self.cores, strict=False)]
        self.rank = max(self.outer)

    def source(self) -> str:
        for at, typ in enumerate(self.given):
            if isinstance(typ, (types.Array, types._Indexable)):
                self.prepare(at, typ)
        self.broadcast()
        outputs = range(self.gufunc.nin, self.gufunc.nargs)
        for at in outputs[len(self.given) - self.gufunc.nin :]:
            self.allocate(at)
        self.run()
        self.lines += self.closing
        # As in NumPy, an output with no dimensions that the call allocates is returned as a scalar.
        results = [f"a{at}{'[0]' * (at >= len(self.given) and not self.rank and not self.cores[at])}" for at in outputs]
        self.lines.append(f"return {', '.join(results)}")
        header = f"def call({', '.join(f'a{at}' for at in range(len(self.given)))}, out=None):"
        if len(self.given) > self.gufunc.nin and self.gufunc.nout == 1:
            header = f"def call({', '.join(f'a{at}' for at in range(self.gufunc.nin))}, out):"
            self.lines.insert(0, f"a{self.gufunc.nin} = out")
        return "\n    ".join([header, *self.lines])

    def dtype(self, element: types.Type) -> str:
        variable = f"dtype{len(self.variables)}"
        self.variables[variable] = as_dtype(element)
        return variable

    def require(self, condition: str, message: str) -> None:
        variable = f"message{len(self.variables)}"
        self.variables[variable] = f"{self.gufunc.__name__}: {message}"
        self.lines.append(f"if not ({condition}): raise ValueError({variable})")

    def prepare(self, at: int, typ: types.Type) -> None:
        """Converts an operand to the loop's dtype, and checks its core dimensions."""
        core, element = self.cores[at], element_of(self.params[at])
        if getattr(typ, "ndim", 0) < len(core) or (at >= self.gufunc.nin and not isinstance(typ, types.Array)):
            message = (
                f"`{self.names[at]}` is {spell(typ)}, but the layout {self.gufunc.signature} needs more dimensions"
            )
            raise TypingError(message)
        if not isinstance(typ, types.Array):
            scalar = f"a{at}" if is_wrapped(typ) else f"{self.dtype(element)}(a{at})"
            if is_wrapped(typ) and typ != element:
                scalar += f".astype({self.dtype(element)})"
            self.lines.append(
                f"a{at} = np.full(1, {scalar})" if isinstance(self.params[at], types.Array) else f"a{at} = {scalar}"
            )
        elif typ.dtype != element:
            if at in self.gufunc._changed_inputs(self.signature):
                self.keep_stores(at, typ, element)
            self.lines.append(f"a{at} = a{at}.astype({self.dtype(element)})")
        for axis, name in enumerate(core, self.outer[at]):
            if name not in self.extents and not name.isdigit():
                self.extents[name] = f"d{len(self.extents)}"
                self.lines.append(f"{self.extents[name]} = a{at}.shape[{axis}]")
            else:
                message = f"`{self.names[at]}` has a mismatch in its core dimension {name} of {self.gufunc.signature}"
                self.require(f"a{at}.shape[{axis}] == {self.extents.get(name, name)}", message)

    def keep_stores(self, at: int, typ: types.Array, element: types.Type) -> None:
        """For an input that is cast, and that the kernel may store to."""
        given, wanted = as_dtype(typ.dtype), as_dtype(element)
        reason = f"an array of {given}, which cannot hold the values; cast it to {wanted}"
        message = lost_store_message(self.gufunc.__name__, self.names[at], reason if typ.mutable else "read-only")
        self.variables[f"lost{at}"] = message
        self.lines.append(f"given{at} = a{at}")
        if is_wrapped(typ):
            self.closing.append(f"if not np.array_equal(given{at}.astype(a{at}.dtype).view('i8'), a{at}.view('i8')):")
            self.closing.append(f"    raise ValueError(lost{at})")
        else:
            is_rounded = given.kind == wanted.kind and given.kind in "fc"
            self.closing.append(f"stand_ins.store_input(given{at}, a{at}, {typ.mutable}, {is_rounded}, lost{at})")

    def run(self) -> None:
        """Writes the loops. If an output that is given overlaps an input, the kernel stores to copies."""
        loops = [f"{'    ' * axis}for i{axis} in range(n{axis}):" for axis in range(self.rank)]
        loops.append(f"{'    ' * self.rank}kernel({', '.join(map(self.view, range(len(self.params))))})")
        inputs = [at for at in range(self.gufunc.nin) if isinstance(self.given[at], types.Array)]
        outputs = range(self.gufunc.nin, len(self.given))
        if not (inputs and outputs):
            self.lines += loops
            return
        tests = " | ".join(f"stand_ins.overlap(a{place}, a{at})" for place in inputs for at in outputs)
        copied = [f"given{at} = a{at}; a{at} = stand_ins.copy_of_output(a{at})" for at in outputs]
        stored = [f"given{at}[...] = a{at}; a{at} = given{at}" for at in outputs]
        for header, branch in ((f"if {tests}:", [*copied, *loops, *stored]), ("else:", loops)):
            self.lines += [header, *(f"    {line}" for line in branch)]

    def broadcast(self) -> None:
        for axis in range(self.rank):
            extents = {
                at: f"a{at}.shape[{axis - self.rank + outer}]"
                for at, outer in enumerate(self.outer)
                if axis >= self.rank - outer
            }
            self.lines.append(f"n{axis} = 1")
            self.lines += [f"if {extent} != 1: n{axis} = {extent}" for extent in extents.values()]
            for at, extent in extents.items():
                stretches = "" if at >= self.gufunc.nin else f" or {extent} == 1"
                self.require(
                    f"{extent} == n{axis}{stretches}", f"`{self.names[at]}` cannot be broadcast with the other operands"
                )

    def allocate(self, at: int) -> None:
        for name in self.cores[at]:
            if name not in self.extents and not name.isdigit():
                raise TypingError(f"no input gives the dimension {name} of `{self.names[at]}`, so it must be passed")
        shape = [f"n{axis}" for axis in range(self.rank)] + [self.extents.get(name, name) for name in self.cores[at]]
        self.lines.append(f"a{at} = np.zeros(({', '.join(shape) or 1},), {self.dtype(element_of(self.params[at]))})")
        self.outer.append(self.rank)

    def view(self, at: int) -> str:
        """What the kernel is passed for one element of the outer loops."""
        param, outer = self.params[at], self.outer[at]
        indices = [f"(i{self.rank - outer + axis} if a{at}.shape[{axis}] != 1 else 0)" for axis in range(outer)]
        is_0d = at < len(self.given) and getattr(self.given[at], "ndim", None) == 0
        if isinstance(param, types.Array) and not self.cores[at] and (indices or is_0d):
            indices.append("None")
        return f"a{at}[{', '.join(indices)}]" if indices else f"a{at}[()]" if is_0d else f"a{at}"
