"""The layout of a generalised ufunc, such as "(n),(n)->()", and the checks of a kernel against it."""

from __future__ import annotations

import dis
import re
from collections.abc import Container, Sequence
from types import FunctionType

from oxjit import types
from oxjit._dispatch.base import mistake
from oxjit.types._signatures import parameter_names, spell

_OPERAND = r"\((?:\w+(?:,\w+)*,?)?\)"
_OPERANDS = rf"{_OPERAND}(?:,{_OPERAND})*"
_LAYOUT = re.compile(rf"({_OPERANDS})(?:->({_OPERANDS})?)?", re.ASCII)


class Layout:
    """`operands` has the names or sizes of the core dimensions of each input, and then of each output."""

    def __init__(self, text: str) -> None:
        match = _LAYOUT.fullmatch("".join(text.split()))
        if match is None or re.search(r"\b(0|\d+[^\d\W]|\d{19})|\w\s+\w", text):
            raise ValueError(
                f"cannot read the layout {text!r}; it gives each argument's core dimensions in brackets, as names or "
                "sizes, with `->` before the outputs: `(n),(n)->()` or `(n,m)->(2)`"
            )
        inputs, outputs = (
            [tuple(re.findall(r"\w+", each)) for each in re.findall(_OPERAND, side)] for side in match.groups("")
        )
        self.inputs, self.operands = len(inputs), inputs + outputs

    def spell(self, kept: Sequence[int] | None = None) -> str:
        """As NumPy takes it, with only these operands, and no arrow unless there are outputs."""
        sides: tuple[list[str], list[str]] = ([], [])
        for at in range(len(self.operands)) if kept is None else kept:
            sides[at >= self.inputs].append(f"({','.join(self.operands[at])})")
        return "->".join(map(",".join, sides)).removesuffix("->")

    def axes(self, kept: Sequence[int]) -> list[list[int]]:
        """For each operand, where NumPy puts its core extents among those that it passes to the inner loop."""
        order = list(dict.fromkeys(name for at in kept for name in self.operands[at]))
        return [[order.index(name) for name in self.operands[at]] for at in kept]

    def check_function(self, function: FunctionType) -> None:
        names = parameter_names(function)
        if len(names) != len(self.operands):
            raise mistake(
                function,
                f"the layout {self.spell()} has {len(self.operands)} inputs and outputs, but the function takes "
                f"{len(names)}: ({', '.join(names)})",
                "bad-layout",
                "the kernel takes its outputs as its last parameters, and stores the results in them",
            )

    def check_signature(self, function: FunctionType, signature: types.Signature, writable: Container[int]) -> None:
        if signature.return_type not in (None, types.none):
            message = (
                f"the signature returns {spell(signature.return_type)}, but a `guvectorize` kernel returns nothing"
            )
            raise mistake(function, message, "bad-signature", "declare the result as `void`, and store to the outputs")
        for at, (name, param, core) in enumerate(
            zip(parameter_names(function), signature.args, self.operands, strict=True)
        ):
            stored = at >= self.inputs or at in writable
            if isinstance(param, types.Array):
                if param.ndim != len(core) and (param.ndim, core) != (1, ()):
                    wanted = ",".join("nmkpqr"[axis] if axis < 6 else f"n{axis}" for axis in range(param.ndim))
                    raise self._disagreement(function, name, param, core, f"write `({wanted})` for it in the layout")
            elif isinstance(param, types._Indexable):
                if core:
                    advice = f"declare it as `{spell(types.Array(param, len(core), 'A'))}`"
                    raise self._disagreement(function, name, param, core, advice)
                if stored:
                    raise mistake(
                        function,
                        f"`{name}` is declared as {param}, a value, so nothing can be stored in it",
                        "bad-signature",
                        f"declare it as `{param}[:]`, and store the result with `{name}[0] = ...`",
                    )
            elif not isinstance(param, types.Callable):
                raise mistake(
                    function, f"`{name}` is declared as {param}, not as an array or a scalar", "bad-signature"
                )

    def _disagreement(
        self, function: FunctionType, name: str, param: types.Type, core: tuple[str, ...], advice: str
    ) -> Exception:
        message = (
            f"the signature declares `{name}` as {spell(param)}, but the layout {self.spell()} gives it "
            f"{len(core)} core dimension{'s' * (len(core) != 1)}"
        )
        return mistake(function, message, "bad-layout", advice)


def check_outputs_are_stored(function: FunctionType, layout: Layout) -> None:
    """Raises if the kernel assigns to an output's name where it means to store in the output."""
    uses = [*dis.get_instructions(function)]
    for name, core in list(zip(parameter_names(function), layout.operands, strict=True))[layout.inputs :]:
        loads: list[tuple[int, int | None]] = []
        stores: list[tuple[int, int | None]] = []
        for index, use in enumerate(uses):
            # Later versions of Python join two of these in one instruction.
            kinds = re.findall(r"(LOAD|STORE)_(?:FAST|DEREF|CLOSURE)", use.opname)
            for kind, variable in zip(
                kinds, use.argval if isinstance(use.argval, tuple) else [use.argval], strict=False
            ):
                in_place = uses[index - 1].opname == "BINARY_OP" and uses[index - 1].argrepr.endswith("=")
                if variable == name and not (kind == "STORE" and in_place):
                    (loads if kind == "LOAD" else stores).append((index, use.positions and use.positions.lineno))
        if not stores:
            continue
        first, line = stores[0]
        earlier = [load for load in loads if load[0] < first]
        # `out = out.reshape(...)` may go on to store in the view, and `out = out + x` does not.
        if not earlier or (len(earlier) == len(loads) and all(load[1] == line for load in earlier)):
            from oxjit._diagnostics.messages import definition, error_at

            at = uses[first].positions
            columns = at and at.col_offset is not None and (at.col_offset, at.end_col_offset or at.col_offset)
            raise error_at(
                (*definition(function)[:2], line or 0, columns or None),
                "output-rebound",
                f"this rebinds the name `{name}`, which stores nothing in the output",
                f"write `{name}[{':' if core else '0'}] = ...`",
            )
