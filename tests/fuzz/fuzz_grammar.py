"""Grows trees from tables of forms.

In a form, `$kind` is a hole for any form of that kind, and `$KIND` is a hole for an indented block of them. Holes that
end in the same digit get the same tree. A pair of texts is a form and the spelling that CPython runs in its place.
"""

import re
from dataclasses import dataclass
from functools import cache

from fuzz_tree import Node, block

HOLE = re.compile(r"\$([A-Za-z_]+)(\d?)")
#: Variables that exist only inside the `for` that binds them.
INDICES = frozenset({"i", "j", "k", "item", "other"})
#: How often a kind may nest in itself.
MAX_NESTING = 3


def forms(text):
    """The forms in a text that has them on lines of their own, or between semicolons."""
    return [form.strip() for form in re.split("[;\n]", text) if form.strip()]


def words(text):
    return set(re.findall(r"(?<![$.\w])[A-Za-z_]\w*", text))


@dataclass(frozen=True)
class Form:
    text: str
    reference: str
    holes: tuple
    binds: frozenset
    needs: frozenset


@cache
def parsed(form):
    text, reference = form if isinstance(form, tuple) else (form, form)
    holes = []

    def numbered(spelling):
        unnamed = iter(range(len(spelling)))

        def number(match):
            hole = match[1], match[2] or next(unnamed)
            if hole not in holes:
                holes.append(hole)
            return f"{{{holes.index(hole)}}}"

        return HOLE.sub(number, spelling.replace("{", "{{").replace("}", "}}"))

    binds = INDICES & words(" ".join(re.findall(r"\bfor (.*?) in ", text)))
    needs = (INDICES & words(text)) - binds
    return Form(numbered(text), numbered(reference), tuple(kind for kind, _ in holes), binds, needs)


class Grammar:
    """Each program draws on a random part of each table, so that its statements meet in the same few places."""

    def __init__(self, rng, tables, share=0.5):
        self.rng = rng
        self.tables = tables
        self.share = share
        self.favoured = {}

    def choose(self, kind, scope, around):
        def fits(form):
            if form.needs - scope or form.binds & scope:
                return False
            return all(around.count(hole.lower()) < MAX_NESTING for hole in form.holes)

        table = self.tables[kind]
        if kind not in self.favoured:
            self.favoured[kind] = [parsed(form) for form in table if self.rng.random() < self.share]
        fitting = list(filter(fits, self.favoured[kind])) or list(filter(fits, map(parsed, table)))
        return self.rng.choice(fitting or [min(map(parsed, table), key=lambda form: len(form.holes))])

    def grow(self, kind, scope=frozenset(), around=()):
        if kind.isupper():
            return block(self.grow(kind.lower(), scope, around) for _ in range(self.rng.choice([1, 1, 1, 1, 2, 2, 3])))
        around = (*around, kind)
        return self.fill(kind, self.choose(kind, scope, around), scope, around)

    def fill(self, kind, form, scope=frozenset(), around=()):
        # A loop's header is outside the scope of its index.
        scopes = [scope | form.binds if hole.isupper() else scope for hole in form.holes]
        children = tuple(self.grow(hole, inner, around) for hole, inner in zip(form.holes, scopes, strict=True))
        return Node(kind, form.text, children, form.reference)

    def function(self, body, starts, results, parameters, before=()):
        """The tree of `program`, and its parameters. It starts, returns and takes only the variables that it uses.

        The form that starts a variable may use those that come before it in `starts`.
        """
        used = words(block(body).source())
        returned = "".join(f"{text}, " for name, text in results.items() if name in used)
        for name, form in reversed(starts.items()):
            if name in used:
                body = [self.fill("start", parsed(form)), *body]
                used |= words(body[0].source())
        taken = [name for name in parameters if name in used]
        text = "{}\n" * len(before) + f"def program({', '.join(taken)}):\n{{}}\n    return ({returned or '0, '})\n"
        return Node("function", text, (*before, block(body))), taken
