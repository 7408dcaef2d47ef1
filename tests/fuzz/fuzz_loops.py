"""Random functions of loops, branches and stores, over arguments that may overlap."""

import random
from functools import partial

import numpy as np
from fuzz_expressions import SCALARS, TEMPORARIES, VECTORS, Expressions
from fuzz_tree import Node, Program, block

PARAMETERS = "a, b, c, p, q, u, w, f, m, g, z, n, r, d"
HELPERS = """
def blend(x, y):
    if x > y:
        return x - y
    return y * 0.5

def truncated(x):
    return int(x) if abs(x) < 1e9 else 0

def steps(k):
    k, count = k & 15, 0
    while k > 1:
        k, count = k // 2, count + 1
    return count

def doubled(a):
    return a + a

def bump(a, at):
    a[at] += 1
    return a[0]

def nonzero(x):
    if x == 0:
        raise ZeroDivisionError
    return x
"""
STARTS = {
    "x": ("0.5", "np.float64(0.5)"),
    "y": ("a[0]", "a[0]"),
    "k": ("0", "np.int64(0)"),
    "s": ("p[0]", "p[0]"),
    "i": ("0", "0"),
    "j": ("0", "0"),
}
ARRAY_STARTS = {"t": ["a + b", "np.zeros(n)"], "v": ["c * 2.0", "b.copy()", "b"], "h": ["p + q"], "e": ["m - g", "m.T"]}
RANGES = (
    ["n"] * 3 + ["1, n - 1"] * 4 + ["d, n - d"] * 4 + ["n - d - 1, d, -1", "0, n - d, 2", "n // 2", "3", "-3, n - 9"]
)

#: What a `prange` body may do to `q`. The forms in one group give the same result in any order.
SHARED_UPDATES = [
    ["q[at] = {}", "q[at] += {}"],
    ["q[p[at] % n] += {}", "q[0] -= {}", "q += {}", "q[1:3] += {}", "q[at // 4] += {}", "q[0] = q[0] + {} + 1"],
    ["q[p[at] % n] = max(q[p[at] % n], {})", "q[1] = max({}, q[1])"],
    ["q[at % 3] ^= {}", "q ^= {}"],
    ["q[p[at] % n] *= 1 | {}"],
]


class Statements(Expressions):
    def statement(self, text, *children, reference=None):
        return Node("statement", text, children, reference)

    def value(self, kind):
        return self.expression(kind, self.rng.choice([0, 1, 1, 2, 2, 3]))

    def body(self, depth, most=3):
        return block(self.any(depth) for _ in range(self.rng.randint(1, most)))

    def any(self, depth):
        choices = [self.store] * 5 + [self.assign, self.accumulate, self.accumulate, self.narrow_store]
        if self.uses_arrays:
            choices += [self.fill, self.fill, self.bind, self.bind, self.reduce] * (1 if self.loops else 3)
            choices += [self.swap, self.call, self.small_temporary]
        if depth > 0:
            choices += [lambda: self.branch(depth)] * 4
            choices += [lambda: self.uneven_loop(depth), lambda: self.guarded(depth)]
            choices += [lambda: self.loop(depth)] * [12, 1, 0][len(self.loops)]
        if self.loops and self.chance(0.3):
            choices += [self.leave] * 3
        return self.rng.choice(choices)()

    def assign(self):
        kind = self.element_kind()
        return self.statement(f"{self.name(SCALARS[kind])} = {{}}", self.value(kind))

    def accumulate(self, name=None):
        kind = self.element_kind() if name is None else "int"
        name = name or self.name(SCALARS[kind])
        forms = ["@ += {}", "@ += {}", "@ -= {}", "@ *= {}", "@ = max(@, {})", "@ = min({}, @)", "@ = {} - @"]
        if kind == "int" and self.chance(0.3):
            return self.statement(f"if {{}}:\n    {name} += 1", self.value("bool"))
        form = self.rng.choice(forms + (["@ ^= {}", "@ |= {}"] if kind == "int" else []))
        return self.statement(form.replace("@", name), self.value(kind))

    def store(self):
        kind = self.element_kind()
        if self.chance(0.08):
            first, second = self.element(kind), self.element(kind)
            return self.statement(f"{first}, {second} = {second}, {first}")
        return self.statement(f"{self.element(kind)} {self.rng.choice(['=', '=', '+=', '-='])} {{}}", self.value(kind))

    def narrow_store(self):
        name = self.rng.choice("uwf")
        target, kind = f"{name}[{self.index()}]", "float" if name == "f" else "int"
        return self.statement(f"{target} = {{}}", self.value(kind), reference=f"{target} = ({{}}).astype({name}.dtype)")

    def fill(self):
        element = self.element_kind()
        kind = f"{element} {self.rng.choice('VVWWRMM')}"
        target, value = self.view(kind).text, self.value(element if self.chance(0.15) else kind)
        op = self.rng.choice(["=", "=", "+=", "-=", "*="])
        target += "[...]" if len(target) == 1 and op == "=" or target.endswith(".T") else ""
        # NumPy's own assignment can read what it has stored, when two vectors overlap with different strides.
        return self.statement(f"{target} {op} {{}}", value, reference=f"{target} {op} np.copy({{}})")

    def bind(self):
        kind = self.rng.choice(["float V", *TEMPORARIES])
        return self.statement(f"{self.name(TEMPORARIES[kind])} = {{}}", self.value(kind))

    def reduce(self):
        kind, shape = self.element_kind(), self.rng.choice("VWRM")
        name, method = self.name(SCALARS[kind]), self.rng.choice(["min", "max"] + ["sum"] * 2 * (kind == "int"))
        return self.statement(f"{name} += {{}}.{method}()", self.value(f"{kind} {shape}"))

    def swap(self):
        return self.statement(self.rng.choice(["t, v = v, t", "t, v = v, t + v", "a, t = t, a", "x, y = y, x"]))

    def call(self):
        return self.statement(f"x = bump({self.name('abctv')}, {self.index()})")

    def small_temporary(self):
        start = self.rng.choice(["np.zeros(3)", "np.ones(3)", "a[:3] * 2.0", "np.array([x, y, 1.0])"])
        text = f"o = {start}\no[{{}} % 3] += {{}}\ny = o[0] - o[1] * o[2]"
        return self.statement(text, self.expression("index", 0), self.value("float"))

    def leave(self):
        action = self.rng.choice(["break", "continue", "continue", "return x, y, k, s", "raise KeyError"])
        rare = Node("bool", f"({self.rng.choice(['p', 'q'])}[{self.loops[-1][0]}] == 41)")
        return self.statement(f"if {{}}:\n    {action}", self.value("bool") if self.chance(0.4) else rare)

    def branch(self, depth):
        if self.chance(0.5):
            return self.statement("if {}:\n{}", self.value("bool"), self.body(depth - 1, 2))
        return self.statement("if {}:\n{}\nelse:\n{}", self.value("bool"), *(self.body(depth - 1, 2) for _ in "ab"))

    def loop(self, depth):
        index, is_short = "ij"[len(self.loops)], bool(self.loops) or self.chance(0.5 if self.uses_arrays else 0.2)
        self.loops.append((index, "r" if is_short else "n"))
        bounds = self.rng.choice(["r", "r", "1, r", "min(r, 3)"] if is_short else RANGES)
        body = self.body(depth - 1, self.rng.choice([2, 4, 4, 6]))
        self.loops.pop()
        if self.chance(0.1):
            count, test = f"count_{index}", "r" if is_short else "n - d"
            start = f"{count} = 0\nwhile {count} < {test}:\n    {index} = {count}\n    {count} += 1\n"
            return self.statement(start + "{}", body)
        if self.chance(0.1):
            return self.statement(f"for {index} in range({bounds}):\n{{}}\nelse:\n{{}}", body, self.body(0, 1))
        return self.statement(f"for {index} in range({bounds}):\n{{}}", body)

    def row_sums(self):
        """A sum for each iteration, of what all iterations read and what each reads for itself."""
        choose, self.loops = self.rng.choice, [("i", "r")]
        outer, inner = choose(["len(m)", "len(m)", "r"]), choose(["m.shape[1]", "r", "d"])
        term = f"{choose(['a[j]', 'b[j - 1]', 'z[0, j]'])} {choose('*-')} {choose(['m[i, j]', 'm[j, i]', 'c[i + j]'])}"
        end = self.statement(choose(["sums[i] = y", "sums[i] = y", "sums[i * d] += y", "a[i] = y", "x -= y"]))
        rest = block([end, self.any(1)] if self.chance(0.4) else [end])
        self.loops = []
        start = f"sums = np.zeros(n)\nfor i in range({outer}):\n    y = {choose(['a[0]', 'a[0]', 'x'])}\n"
        return self.statement(f"{start}    for j in range({inner}):\n        y += {term}\n{{}}\nb[:] = sums", rest)

    def uneven_loop(self, depth):
        """Its count comes from the data, so the lanes of a loop around it finish at different times."""
        header = self.rng.choice(["for _ in range({} & 3):", "for _ in range(4):\n    if {} & 1:\n        break"])
        return self.statement(header + "\n{}", self.value("int"), self.body(min(depth - 1, 1), 2))

    def guarded(self, depth):
        handler = self.rng.choice(["except IndexError", "except (ZeroDivisionError, KeyError)", "except Exception"])
        return self.statement(f"try:\n{{}}\n{handler}:\n{{}}", self.body(depth - 1, 3), self.body(0, 1))

    def threaded_loop(self):
        """Its iterations store only to their own elements, and otherwise only accumulate."""
        self.is_threaded, self.loops, self.hidden = True, [("at", "n")], "cqkgtvhe"
        own = [Node("start", "x = a[at]"), Node("start", "s = p[at]")]
        reduction = self.rng.choice(["k += {}", "k -= {}", "k *= {}", "k = max(k, {})", "k = min(k, {})", "k ^= {}"])
        shared = self.rng.choice(SHARED_UPDATES)

        def step(depth):
            if depth and self.chance(0.25):
                return self.statement("if {}:\n{}", self.value("bool"), block([step(depth - 1), step(0)]))
            if depth and len(self.loops) == 1 and self.chance(0.25):
                self.loops.append(("inner", "r"))
                body = block([step(depth - 1), step(0)])
                self.loops.pop()
                return self.statement(f"for inner in {self.rng.choice(['range', 'prange'])}(r):\n{{}}", body)
            forms = [(reduction, "int"), (self.rng.choice(shared), "int")]
            if len(self.loops) == 1:
                forms += [("c[at] = {}", "float"), ("x = {}", "float"), ("s = {}", "int")]
            text, kind = self.rng.choice(forms)
            return self.statement(text, self.value(kind))

        steps = [step(2) for _ in range(self.rng.randint(1, 4))]
        self.is_threaded, self.loops, self.hidden = False, [], ""
        bounds = self.rng.choice(["n", "n", "d, n", "n - 1, -1, -1", "1, n, 3"])
        starts = "".join(f"    {start.text}\n" for start in own)
        return Node("threaded", f"for at in prange({bounds}):\n{starts}{{}}\nx, s = y, k", (block(steps),))


def arguments(seed, may_alias, trial, _):
    """All trials have the same types, so that one compilation serves them."""
    rng, choose = np.random.default_rng([seed, trial]), random.Random(seed * 16 + trial).choice
    layout = random.Random(seed).choice
    n, d = choose([(70, 131), (200, 259), (33, 64, 129), (3, 4, 9, 17)][trial % 4]), choose([1, 1, 2, 3, 7, 8, 16, 33])
    r, d = min(n, choose([1, 2, 3, 5, 18, 33])), d if 2 * d < n else 1
    is_shared = may_alias and trial > 0

    def memory(kind, size):
        values = rng.normal(size=size) * 3 if kind == "float" else rng.integers(-9, 10, size)
        values[rng.integers(size, size=size // 100)] = 41
        if kind == "float" and trial == 2:
            values[rng.integers(size, size=3)] = np.nan, np.inf, 0.0
        return values

    def vectors(kind):
        pool = memory(kind, 2 * n + 80)
        for _ in VECTORS[kind]:
            step, start = layout([1] * 6 + [-1, 2]), choose([0, 0, 0, 1, 2, 5, 8, 15, 16, 31, 32, 64])
            yield (pool if is_shared else memory(kind, pool.size))[start : start + n * abs(step)][::step]

    def matrix(pool):
        is_dense, start = layout([True, True, False]), choose([0, 0, 1, r])
        found = pool[start:][: r * r].reshape(r, r) if is_dense else pool[start:][: r * (r + 1)].reshape(r, -1)[:, :r]
        return found.T if layout([False, False, True]) else found

    pools = [memory(kind, r * (r + 2)) for kind in ("float", "float", "int")]
    narrow = rng.integers(0, 256, n, np.uint8), rng.integers(-(2**31), 2**31, n, np.int32)
    matrices = map(matrix, [pools[0], pools[0 if is_shared else 1], pools[2]])
    values = (*vectors("float"), *vectors("int"), *narrow, memory("float", n).astype("f4"), *matrices, n, r, d)
    return dict(zip(PARAMETERS.split(", "), values, strict=True))


def generate(seed):
    rng = random.Random(seed)
    make = Statements(rng)
    style = rng.choice(["loops", "loops", "arrays", "arrays", "threads"])
    make.uses_arrays = style == "arrays"
    starts = [
        make.statement(f"{name} = {ours}", reference=f"{name} = {theirs}") for name, (ours, theirs) in STARTS.items()
    ]
    if make.uses_arrays:
        starts += [make.statement(f"{name} = {rng.choice(texts)}") for name, texts in ARRAY_STARTS.items()]
        body = [make.any(rng.choice([0, 0, 2])) for _ in range(rng.randint(2, 5))]
        body += [make.fill() if make.chance(0.5) else make.reduce()]
    elif style == "loops" and make.chance(0.1):
        body = [make.row_sums()]
    else:
        body = [make.threaded_loop() if style == "threads" else make.loop(3) for _ in range(rng.choice([1, 1, 2]))]
    result = "x, y, k, s" + (rng.choice(["", ", t", ", e, h"]) if make.uses_arrays else rng.choice(["", "", ", i"]))
    # The early returns give four items, so a longer result is only for programs without them.
    if any("return" in node.text for node in block(body).descendants()):
        result = "x, y, k, s"
    tree = Node("function", f"def program({PARAMETERS}):\n{{}}\n    return {result}\n", (block(starts + body),))
    parallel = style == "threads" or (style == "arrays" and rng.random() < 0.3)
    return Program(
        tree, HELPERS, parallel, partial(arguments, seed, style != "threads"), interpreted=rng.choice([2, 3])
    )
