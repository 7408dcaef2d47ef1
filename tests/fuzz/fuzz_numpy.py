"""Random whole-array programs of any rank, dtype and layout.

Each candidate expression and statement is run by NumPy as the program grows, and is kept only if that works. Values
stay small multiples of 1/16, so sums and products are exact in any order, and results can be compared to the last bit.
"""

import random
import re
from functools import cache, lru_cache, partial

import numpy as np
from fuzz_tree import Node, Program, Unspecified, block, namespace

HELPERS = """
def exact(value):
    numbers = np.asarray(value)
    if numbers.size > 50_000 or numbers.ndim > 4:
        raise Unspecified
    if numbers.dtype.kind == "f" and not ((abs(numbers) < 2**14) & (numbers * 16 == np.rint(numbers * 16))).all():
        raise Unspecified
    if numbers.dtype.kind in "iu" and numbers.size and not -(2**14) < int(numbers.min()) <= int(numbers.max()) < 2**14:
        raise Unspecified
    return value

def storable(value, target):
    if not np.can_cast(np.asarray(value).dtype, target.dtype, "same_kind") or np.ndim(value) > target.ndim:
        raise Unspecified
    if np.ndim(value) == 0 and target.dtype.type(value) != value:
        raise Unspecified
    return np.copy(value)

def centred(a):
    return a - a[::-1]

def negate(a):
    a[...] = -a
    return a
"""
#: The extents `n`, `m` and `k` of each trial. Programs are made to work for all but the last, where they may raise.
EXTENTS = [(37, 18, 4), (5, 67, 2), (150, 70, 5), (2, 1, 1)]
SHAPES = ["n", "n", "m", "nm", "nm", "nm", "mn", "mm", "n1", "1m", "knm", "nk", "3", "n3"]
DTYPES = ["f8"] * 5 + ["i8"] * 3 + ["f4", "f4", "i4", "i2", "i1", "u1", "?"]
VIEWS = """
    {}.T; {}.T; {}[::-1]; {}[..., ::-1]; {}[1:]; {}[:-1]; {}[..., 1:]; {}[..., :-1]; {}[::2]; {}[1:-1, 1:-1]
    {}[0]; {}[-1]; {}[:, 0]; {}[..., -1]; {}[:1]; {}[:3]; {}[..., :3]; {}[..., None]; {}[None]; {}[:k]
    {}[i]; {}[i]; {}[i]; {}[..., i]; {}[i - 1]; {}[i:]; {}[: i + 1]; {}[i, i % k]; {}.swapaxes(0, -1)
    {}.transpose(1, 0, 2)
"""
ELEMENTWISE = """
    ({} + {}); ({} + {}); ({} - {}); ({} - {}); ({} * {}); ({} * {}); ({} * 0.5); ({} + 1.0); (-{}); np.abs({})
    ({} > 0); ({} < {}); ({} == {}); ({} & {}); ({} ^ {}); np.maximum({}, {}); np.minimum({}, {})
    ({} // np.int8(2)); ({} % np.int8(3)); np.sign({}); np.square({}); np.clip({}, -2.0, 2.0); {}.copy(); centred({})
    {}.astype(np.float64); {}.astype(np.float32); {}.astype(np.int64); {}.astype(np.int32); np.logical_or({}, {})
    np.where({} > 0, {}, {})
"""
# `@` stands for an axis.
REDUCTIONS = """
    {}.sum(); {}.sum(); {}.max(); {}.min(); {}.argmax(); {}.any(); np.count_nonzero({}); {}.sum(axis=@); {}.sum(axis=@)
    {}.sum(axis=@, keepdims=True); {}.max(axis=@); {}.min(axis=@, keepdims=True); {}.argmin(axis=@); {}.all(axis=@)
    {}.sum(axis=(0, -1)); {}.prod(axis=@); np.matmul({}, {}); np.dot({}, {}); np.cumsum({}, axis=@); np.trace({})
"""
REARRANGEMENTS = """
    {}.flatten(); {}.copy().reshape(-1, 1); np.concatenate(({}, {}), axis=@); np.stack(({}, {}), axis=@)
    np.roll({}, 2, axis=@); np.diff({}, axis=@); np.sort({}, axis=@); np.triu({}); np.repeat({}, 2, axis=@); {}[{} > 0]
    {}[np.arange(k) - 1]; np.zeros_like({}); np.ones_like({}); np.full(3, {}); np.array([{}, {}, {}])
    np.outer({}, {})
"""
CONSTANTS = """
    np.arange(n); np.arange(m); np.ones((n, m)); np.zeros(m); np.zeros(3); np.eye(3); np.array([1.0, -2.0, 0.5])
    np.array([[1, 0, 2], [0, -1, 1], [3, 1, 0]]); np.float64(1.5); np.int64(-2); np.int64(i); np.int64(k)
"""
# Each is the statement, then the reference's, which also rules out a store that could round or be undefined.
STORES = [
    ("{0}[...] = {1}", "{0}[...] = storable({1}, {0})"),
    *[(f"{{0}}[...] {op} {{1}}", f"{{0}}[...] {op} storable({{1}}, {{0}}); exact({{0}})") for op in ("+=", "-=", "*=")],
    ("{0}[{0} > 1] = {1}", "{0}[{0} > 1] = storable({1}, {0}[{0} > 1])"),
    ("{0}[i] = {1}", "{0}[i] = storable({1}, {0}[i])"),
    ("{0}[i] += {1}", "{0}[i] += storable({1}, {0}[i]); exact({0})"),
    ("np.add({0}, {1}, {0})", "exact(np.add({0}, storable({1}, {0}), {0}))"),
    ("{0}[...] = {1} - negate({0})", "{0}[...] = storable(exact({1} - negate({0})), {0})"),
]


@cache
def forms(table):
    return [form.strip() for line in table.strip().splitlines() for form in line.split(";")]


def is_array(node):
    return "(" in node.kind


@lru_cache
def drawn(seed, trial):
    """Each array's values, order and step; and which view of `a` the argument `b` is, if any."""
    rng, choose = np.random.default_rng([seed, trial]), random.Random(seed).choice
    extents = dict(zip("nmk13", (*EXTENTS[trial], 1, 3), strict=True))
    usual, found = choose(DTYPES), {}
    for name in "abcd":
        shape, dtype = [extents[axis] for axis in choose(SHAPES)], np.dtype(choose([usual, choose(DTYPES)]))
        step, order = choose([1, 1, 1, 1, -1, 2]), choose("CCCF")
        values = rng.integers(
            -3 * (dtype.kind in "if"), 2 if dtype.kind == "b" else 4, (*shape[:-1], shape[-1] * abs(step))
        )
        found[name] = values.astype(dtype), order, step
    return found, choose(range(4)) if choose([True, False, False]) else None


def arguments(seed, trial, _):
    arrays, alias = drawn(seed, trial)
    found = {name: values.copy(order)[..., ::step] for name, (values, order, step) in arrays.items()}
    if alias is not None:
        found["b"] = [found["a"], found["a"][::-1], found["a"].T, found["a"][-1:]][alias]
    return found | dict(zip("nmk", EXTENTS[trial], strict=True))


class Grower:
    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(f"numpy {seed}")
        # With few arguments in use, stores meet the expressions that read them.
        self.names, self.made, self.in_loop = list("abcd"[: self.rng.choice([1, 2, 2, 4])]), 0, False
        #: The statements so far, with those of the open blocks as if they ran once, and the variables that they leave.
        self.history = []
        self.states = self.replay([])

    def replay(self, statements):
        code = compile("\n".join(each.source(for_reference=True) for each in statements), "<reference>", "exec")
        states = [namespace(HELPERS, False) | arguments(self.seed, trial, False) for trial in range(len(EXTENTS) - 1)]
        for state in states:
            exec(code, state)
        return states

    def attempt(self, make, *args):
        """NumPy refuses most candidates, by any of several exceptions."""
        for _ in range(12):
            try:
                return make(*args)
            except (Unspecified, ValueError, TypeError, IndexError, NameError, OverflowError):
                pass
        return None

    def checked(self, text, children=(), is_view=False):
        if re.match(r"\{\}[.[]", text) and not is_array(children[0]):
            raise Unspecified
        node = Node("", text, tuple(children), None if is_view else f"exact({text})")
        code = compile(node.source(for_reference=True), "<reference>", "eval")
        value, *_ = (eval(code, state) for state in self.states)
        if np.ndim(value) == 0:
            # Scalars are 64 bits wide, and so follow the same rules in NumPy and in compiled code.
            wide = "float64" if np.asarray(value).dtype.kind == "f" else "int64"
            return Node(wide, f"np.{wide}({text})", node.children, f"np.{wide}(exact({text}))")
        if value.dtype in (np.float16, np.uint64):
            raise Unspecified
        return Node(f"{value.dtype}{value.shape}", text, node.children, node.reference)

    def variable(self):
        name = self.rng.choice(self.names[-3:] if self.rng.random() < 0.4 else self.names)
        value = self.states[0][name]
        return Node(f"{value.dtype}{value.shape or ''}", name)

    def view(self):
        node = self.variable()
        for _ in range(self.rng.choice([0, 0, 1, 1, 2])):
            node = self.attempt(lambda of: self.checked(self.rng.choice(forms(VIEWS)), [of], True), node) or node
        return node

    def expression(self, depth):
        if depth <= 0 or self.rng.random() < 0.15:
            is_constant = self.rng.random() < 0.12
            return is_constant and self.attempt(lambda: self.checked(self.rng.choice(forms(CONSTANTS)))) or self.view()
        first = self.expression(depth - 1)
        table = self.rng.choices([ELEMENTWISE, REDUCTIONS, VIEWS, REARRANGEMENTS], [10, 4, 2, 2])[0]
        others = [first, self.expression(depth - 1), self.view(), self.view()]

        def apply():
            text = self.rng.choice(forms(table)).replace("@", self.rng.choice(["0", "0", "1", "-1"]))
            if not is_array(first) and table is not ELEMENTWISE and "np.full" not in text and "np.array(" not in text:
                raise Unspecified
            operands = [first, *(self.rng.choice(others) for _ in range(text.count("{}") - 1))]
            return self.checked(text, self.rng.sample(operands, len(operands)))

        return self.attempt(apply) or first

    def accept(self, statement):
        self.states = self.replay([*self.history, statement])
        self.history.append(statement)
        return statement

    def define(self):
        self.made += 1
        name = f"v{self.made}"
        statement = self.accept(Node("statement", f"{name} = {{}}", (self.expression(self.rng.randint(0, 3)),)))
        self.names.append(name)
        return statement

    def rebind(self):
        """The variable keeps its type, so that it can be carried round a loop."""
        old, value = self.variable(), self.expression(self.rng.randint(0, 2))
        if self.rng.random() < 0.6:
            value = self.checked(self.rng.choice(["({} + {})", "({} - {})", "np.maximum({}, {})"]), [old, value])
        before, after = self.states[0][old.text], eval(value.source(), self.states[0])
        if (before.dtype, before.ndim) != (after.dtype, after.ndim):
            raise Unspecified
        return self.accept(Node("statement", f"{old.text} = {{}}", (value,)))

    def store(self):
        target, (text, reference) = self.view(), self.rng.choice(STORES)
        if not is_array(target):
            raise Unspecified
        value = self.expression(self.rng.randint(0, 2))
        if self.rng.random() < 0.4:
            mirror = self.checked(self.rng.choice(["{}[::-1]", "{}.T", "{}[0]", "{}[..., :1]"]), [target], True)
            value = self.checked("({} - {})", [mirror, value])
        return self.accept(Node("statement", text, (target, value), reference))

    def compound(self):
        history, names, states, was_in_loop = list(self.history), list(self.names), self.states, self.in_loop
        try:
            if self.in_loop or self.rng.random() < 0.25:
                header, condition = "if {}.sum() > 0:\n{}", [self.checked("np.atleast_1d({})", [self.expression(1)])]
            else:
                count = self.rng.choice(["n", "m", "k", "k", "3"])
                header, condition, self.in_loop = f"for i in range({count}):\n{{}}", [], True
                self.accept(Node("statement", f"i = {count} - 1"))
            body = self.statements(self.rng.randint(1, 3), nests=not was_in_loop and self.in_loop)
        finally:
            self.history, self.names, self.states, self.in_loop = history, names, states, was_in_loop
        return self.accept(Node("statement", header, (*condition, block(body))))

    def statements(self, count, nests=True):
        kinds = [self.define] * 3 + [self.store] * 3 + [self.rebind] * 2 + [self.compound] * 2 * nests
        return list(filter(None, (self.attempt(self.rng.choice(kinds)) for _ in range(count))))


def generate(seed):
    grower = Grower(seed)
    body = grower.statements(grower.rng.randint(3, 7))
    # A variable that nothing else reads is returned in an expression, so that it is live but can still fuse.
    unread = [name for name in grower.names if block(body).source().count(name) == 1 and name.startswith("v")]
    results = [
        grower.expression(2),
        *(Node("result", f"({name} * np.float64(2))") for name in unread),
        grower.variable(),
    ]
    returned = Node("results", ", ".join(["{}"] * len(results)), tuple(results))
    tree = Node("function", "def program(a, b, c, d, n, m, k):\n{}\n    return {}\n", (block(body), returned))
    return Program(tree, HELPERS, grower.rng.random() < 0.3, partial(arguments, seed), interpreted=1)
