"""A function's source, with what the compiler made of each line."""

from __future__ import annotations

import html
import inspect
import re
import textwrap
from collections.abc import Iterable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from oxjit import types
from oxjit._diagnostics.messages import Place, heading_line, printable, source_line
from oxjit.types._signatures import spell

#: Its kind, its text, and its place with the calls that led there.
Remark = tuple[str, str, list[Place]]

#: In the order shown, each with its label and the hue of that.
_KINDS = {
    "type": ("types", None),
    "time": ("time", 285),
    "fused": ("fused", 145),
    "reordered": ("reordered", 145),
    "vectorised": ("vectorised", 145),
    "threads": ("threads", 215),
    "gpu": ("GPU", 215),
    "host": ("host", 30),
    "allocates": ("memory", 40),
    "checks": ("checked", 40),
    "declined": ("declined", 15),
    "race": ("race", 350),
    "race-tested": ("race test", 350),
    "element-as-array": ("warning", 350),
}
_COUNTS = {
    "loops": "loop",
    "parallel_loops": "threaded loop",
    "kernels": "GPU kernel",
    "allocations": "allocation",
}
_LABEL_WIDTH = max(len(label) for label, _ in _KINDS.values())
# Notebooks have light and dark themes, so text keeps its colour and tints are translucent.
_STYLE = """
.oxjit-explain { font: 13px/1.5 system-ui, sans-serif }
.oxjit-explain code, .oxjit-explain .source { font-family: ui-monospace, Menlo, Consolas, monospace }
.oxjit-explain table { border-collapse: collapse; table-layout: auto;
  margin: 4px 0 12px; font: inherit; color: inherit }
.oxjit-explain tr, .oxjit-explain tbody tr:nth-child(odd) { background: none; border-top: 1px solid #8883 }
.oxjit-explain td { padding: 2px 10px; text-align: left; vertical-align: top }
.oxjit-explain td.number { text-align: right; opacity: 0.6; user-select: none }
.oxjit-explain td.source { white-space: pre-wrap; overflow-wrap: anywhere; min-width: 20em }
.oxjit-explain .remark { display: flex; gap: 8px; align-items: baseline; margin: 1px 0 }
.oxjit-explain .label { flex: 0 0 6em; text-align: center; border-radius: 4px; background: #8882 }
.oxjit-explain .place { margin-top: 10px }
"""


class _Line(NamedTuple):
    number: int
    source: str
    #: Each with its kind.
    remarks: list[tuple[str, str]]


class _Section(NamedTuple):
    function: str
    file: str
    lines: list[_Line]


class Listing:
    """Source with remarks. It is text when it is printed, and a table in a notebook."""

    def __init__(self, title: str, summary: str, remarks: Sequence[Remark]) -> None:
        self._title, self._summary = title, summary
        self._overall = _gathered((kind, text) for kind, text, trace in remarks if not trace)
        self._sections = _sections(remarks)

    def __repr__(self) -> str:
        lines = [self._title, *filter(None, [self._summary]), *(_plain(*remark) for remark in self._overall)]
        for function, file, listing in self._sections:
            lines += ["", f"`{function}` in {file}"]
            width = len(str(listing[-1].number))
            for number, source, remarks in listing:
                lines.append(f"{number:{width}} | {source}".rstrip())
                indent = " " * (len(source) - len(source.lstrip()))
                lines += [f"{'':{width}} : {indent}  {_plain(*remark)}" for remark in remarks]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [f"<div><code><b>{html.escape(self._title)}</b></code></div>", f"<div>{self._summary}</div>"]
        parts += [_marked_up(*remark) for remark in self._overall]
        for function, file, listing in self._sections:
            parts.append(f'<div class="place"><code>{html.escape(function)}</code> in {html.escape(file)}</div><table>')
            parts += [
                f'<tr><td class="number">{number}</td><td class="source">{html.escape(source)}</td>'
                f"<td>{''.join(_marked_up(*remark) for remark in remarks)}</td></tr>"
                for number, source, remarks in listing
            ]
            parts.append("</table>")
        # The other classes stop a notebook from reading `$` in the source as mathematics.
        classes = "oxjit-explain tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}"><style>{_STYLE}</style>{"".join(parts)}</div>'


class Explanation(Listing):
    """What the compiler made of one version of a function."""

    def __init__(
        self, function: FunctionType, signature: types.Signature, remarks: Sequence[Remark], plan: Any = None
    ) -> None:
        result = "generator" if inspect.isgeneratorfunction(function) else _spelt(signature.return_type or types.none)
        title = printable(f"{function.__name__}({', '.join(map(_spelt, signature.args))}) -> {result}")
        counts = {noun: getattr(plan, field) for field, noun in _COUNTS.items()} if plan else {}
        if plan:  # A loop may have several copies, and those that are vectorised have no check left to count.
            counts["bounds check"] = len({tuple(trace) for kind, _, trace in remarks if kind == "checks"})
        shown = {noun: count for noun, count in counts.items() if count or noun in ("allocation", "bounds check")}
        summary = ", ".join(f"{count or 'no'} {noun}{'s' * (count != 1)}" for noun, count in shown.items())
        super().__init__(title, summary, remarks)


def _spelt(typ: types.Type) -> str:
    if typ == types.none:
        return "None"
    return f"tuple[{', '.join(map(_spelt, typ.types))}]" if isinstance(typ, types.BaseTuple) else spell(typ)


def _plain(kind: str, text: str) -> str:
    return f"{_KINDS[kind][0]:{_LABEL_WIDTH}}  {text}"


def _marked_up(kind: str, text: str) -> str:
    label, hue = _KINDS[kind]
    tint = "" if hue is None else f' style="background: hsla({hue}, 75%, 50%, 0.28)"'
    words = re.sub("`(.*?)`", r"<code>\1</code>", html.escape(f"`{text.replace('`', '')}`" if kind == "type" else text))
    return f'<div class="remark"><span class="label"{tint}>{label}</span><span>{words}</span></div>'


def _gathered(remarks: Iterable[tuple[str, str]], source: str = "") -> list[tuple[str, str]]:
    """Each once, in order of kind, with the types together."""
    if source and not re.search(r"\b(return|lambda)\b", source):
        # The compiler also returns from a comprehension, at a `yield`, and off a function's end.
        remarks = (remark for remark in remarks if not remark[1].startswith("return: "))
    distinct = sorted(dict.fromkeys(remarks), key=lambda remark: list(_KINDS).index(remark[0]))
    typed = [text for kind, text in distinct if kind == "type"]
    return [("type", ", ".join(typed))] * bool(typed) + distinct[len(typed) :]


def _sections(remarks: Sequence[Remark]) -> list[_Section]:
    """One for each function, in the order first remarked on. An inner function is part of the one around it."""
    extents: dict[tuple[str, str], range] = {}
    by_line: dict[tuple[str, int], list[tuple[str, str]]] = {}
    for kind, text, trace in remarks:
        for file, function, first, _ in trace[:1]:
            line = heading_line(file, first)
            known = extents.get((file, function), range(line, line + 1))
            extents[file, function] = range(min(known.start, line), max(known.stop, line + 1))
            by_line.setdefault((file, line), []).append((kind, text))
    sections = []
    for file, function in extents:
        own = extents[file, function]
        around = (other for (home, _), other in extents.items() if home == file and other != own)
        if any(own[0] in other and own[-1] in other for other in around) or (file, own[0]) not in by_line:
            continue
        sources = textwrap.dedent("\n".join(source_line(file, line).expandtabs(4) for line in own)).split("\n")
        pairs = zip(own, sources, strict=True)
        lines = [
            _Line(line, printable(source), _gathered(by_line.pop((file, line), ()), source)) for line, source in pairs
        ]
        sections.append(_Section(function, file, [line for line in lines if line.remarks or any(sources)]))
    return sections
