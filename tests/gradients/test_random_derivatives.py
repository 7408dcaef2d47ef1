"""Random programs, whose two modes must agree with each other and with finite differences.

`OXJIT_GRADIENT_PROGRAMS` sets how many. In every other one, loops are checkpointed as often as they can be.
"""

import os
import random
from dataclasses import dataclass

import numpy as np
import pytest

from oxjit import grad, jvp, njit

ARRAYS, SCALARS = ("a", "b", "x"), ("s", "t")


class Writer:
    opening = ()

    def __init__(self, seed):
        self.random, self.loops = random.Random(seed), 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def index(self, indices):
        return f"({self.pick('1', 'k', *indices, *indices)} + {self.random.randrange(5)}) % 5"

    def scalars(self, indices):
        return SCALARS

    def number(self, indices, depth=2):
        if depth == 0:
            element = f"{self.pick(*ARRAYS, 'data')}[{self.index(indices)}]"
            return self.pick(element, element, *self.scalars(indices), f"{self.random.uniform(0.2, 1):.3f}")
        p, q = self.number(indices, depth - 1), self.number(indices, depth - 1)
        return self.pick(
            f"np.sin({p} * {q})",
            f"({p} - 0.3 * {q})",
            f"({p} / (2 + {q} ** 2))",
            f"({p} if {self.condition(indices)} else {q})",
            f"max({p}, {self.random.uniform(-0.5, 0.5):.3f})",
            f"np.tanh({self.array()}.{self.pick('sum', 'mean', 'prod', 'max')}())",
            p,
        )

    def array(self):
        p, q = self.pick(*ARRAYS), self.pick(*ARRAYS, "data")
        return self.pick(f"np.sin({p} * {q})", f"({p}[::-1] * np.cos(s))", f"np.tanh({p} + t)", f"np.cumsum({p} / 5)")

    def condition(self, indices):
        return self.pick(f"{self.number(indices, 0)} > {self.random.uniform(0, 1):.4f}", f"{self.index(indices)} < 2")

    def block(self, indices, depth):
        return [f"    {line}" for _ in range(self.random.randint(1, 3)) for line in self.statement(indices, depth)]

    def statement(self, indices, depth):
        one, other = self.random.sample(ARRAYS, 2)
        kind = self.random.randrange(14 if depth else 9)
        if kind < 2:
            return [f"{self.pick(*self.scalars(indices))} {self.pick('=', '+=')} {self.number(indices)}"]
        if kind < 5:
            return [f"{one}[{self.index(indices)}] {self.pick('=', '+=', '*=')} np.sin({self.number(indices)})"]
        if kind < 7:
            stencil = f"{one}[1:-1] = np.sin({other}[2:] * {other}[:-2] + {other}[0])"
            updates = f"{one} = {self.array()}", f"{one} += {self.array()}", f"{one}[1:] = {other}[:-1] / 2"
            return [self.pick(*updates, stencil)]
        if kind < 8:
            return [self.pick(f"{one}, {other} = {other}, {one}", f"{one} = {other}[::-1]", "k = (k * 3 + 1) % 7")]
        if kind < 9:
            jump = self.pick(f"return {self.number(indices)}", *("break", "continue") * bool(indices))
            return [f"if {self.condition(indices)} and {self.condition(indices)}:", f"    {jump}"]
        if kind < 11:
            then, otherwise = self.block(indices, depth - 1), self.block(indices, depth - 1)
            return [f"if {self.condition(indices)}:", *then, "else:", *otherwise]
        self.loops += 1
        index = f"i{self.loops}"
        body = self.block((*indices, index), depth - 1)
        if self.random.random() < 0.15:
            neighbours = f"{other}[{index} - 1] * {self.pick(*ARRAYS)}[{index} + 1] + {other}[2]"
            return [
                f"for {index} in range(1, len(x) - 1):",
                f"    {one}[{index}] {self.pick('=', '+=')} np.sin({neighbours})",
            ]
        if kind < 13:
            return [
                f"for {index} in range({self.pick('3', 'k % 4', 'len(x)', '2 * len(x)' if not indices else '2')}):",
                *body,
            ]
        return [f"{index} = 0", f"while {index} < 2 or ({index} < 4 and s > 0.41):", f"    {index} += 1", *body]

    def program(self):
        start = ["def f(x, s, data, k):", "    a, b, t = x * s, np.cos(data), 0.7", *self.opening]
        return "\n".join(
            [*start, *self.block((), 3), *self.block((), 2), "    return s * t + (a * b + x * data).sum()"]
        )


@dataclass
class Point:
    u: float
    v: float


class WriterWithContainers(Writer):
    opening = (
        "    items, table = [each * s for each in x], {0: s, 1: t}",
        "    points = [Point(s, t), Point(x[0], 0.1)]; point = points[0]",
    )

    def scalars(self, indices):
        at = self.index(indices)
        return (*SCALARS, f"items[{at}]", "items[-1]", f"table[{at} % 2]", "point.u", f"points[{at} % 2].v")

    def statement(self, indices, depth):
        if self.random.random() < 0.7:
            return super().statement(indices, depth)
        number = f"np.sin({self.number(indices)})"
        return [
            self.pick(
                f"items.append({number})",
                f"items.insert(1, {number}); t = items.pop(k % 5)",
                "items.sort()",
                "items = items[::-1]",
                "a = np.array(items[-5:])",
                f"table[len(table)] = {number}",
                "s = np.tanh(sum(table.values()) + max(items))",
                f"point = Point({number}, point.u); points[k % 2] = point",
            )
        ]


PROGRAMS = int(os.environ.get("OXJIT_GRADIENT_PROGRAMS", 25))


@pytest.mark.parametrize("seed", range(PROGRAMS // 3))
def test_they_do_through_containers(seed, monkeypatch):
    test_the_modes_agree_with_finite_differences(seed, monkeypatch, WriterWithContainers)


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_the_modes_agree_with_finite_differences(seed, monkeypatch, writer=Writer):
    if seed % 2:
        monkeypatch.setenv("OXJIT_SEGMENT_BYTES", "0")
    source, names = writer(seed).program(), {"np": np, "Point": Point}
    exec(source, names)
    f, (x, data, direction), s = names["f"], np.random.default_rng(seed).uniform(-1, 1, (3, 5)), 0.6
    of_x, of_s = grad(f, (0, 1))(x, s, data, 2)
    value, slope = njit(lambda x, s, data, k, v: jvp(lambda x, s: f(x, s, data, k), (x, s), (v, 0.5)))(
        x, s, data, 2, direction
    )
    assert of_x @ direction + 0.5 * of_s == pytest.approx(slope, rel=1e-8, abs=1e-9), source
    if abs(slope) > 1e6:
        return  # The program is chaotic, so rounding decides its value and its differences.
    assert value == pytest.approx(f(x.copy(), s, data, 2), rel=1e-9, abs=1e-9), source
    moved = [f(x + step * direction, s + step * 0.5, data, 2) for step in (1e-7, -1e-7, 2e-7, -2e-7)]
    near, far = (moved[0] - moved[1]) / 2e-7, (moved[2] - moved[3]) / 4e-7
    # The two differences show how far either can be trusted.
    assert slope == pytest.approx(near, rel=1e-4, abs=1e-5 + abs(near - far)), source
