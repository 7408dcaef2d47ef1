"""Times a simulation written with dataclasses beside the same one with tuples, and calls that take a dataclass."""

import math
import timeit
from collections.abc import Callable
from dataclasses import dataclass, make_dataclass

import numpy as np

from oxjit import njit

BODIES, STEPS, DT, SOFTENING = 64, 200, 1e-3, 1e-2


@dataclass(frozen=True)
class Vec:
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, scale):
        return Vec(self.x * scale, self.y * scale, self.z * scale)

    def dot(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z


@dataclass
class Body:
    position: Vec
    velocity: Vec
    mass: float

    def pull_from(self, other):
        offset = other.position - self.position
        square = offset.dot(offset) + SOFTENING
        return offset * (other.mass / (square * math.sqrt(square)))


@njit
def with_dataclasses(rows):
    bodies = [Body(Vec(x, y, z), Vec(0.0, 0.0, 0.0), mass) for x, y, z, mass in rows]
    for _ in range(STEPS):
        for body in bodies:
            pull = Vec(0.0, 0.0, 0.0)
            for other in bodies:
                pull += body.pull_from(other)
            body.velocity += pull * DT
        for body in bodies:
            body.position += body.velocity * DT
    return bodies[0].position.x


@njit
def with_tuples(rows):
    bodies = [(x, y, z, 0.0, 0.0, 0.0, mass) for x, y, z, mass in rows]
    for _ in range(STEPS):
        for i, (x, y, z, u, v, w, mass) in enumerate(bodies):
            ax = ay = az = 0.0
            for other in bodies:
                dx, dy, dz = other[0] - x, other[1] - y, other[2] - z
                square = dx * dx + dy * dy + dz * dz + SOFTENING
                scale = other[6] / (square * math.sqrt(square))
                ax, ay, az = ax + dx * scale, ay + dy * scale, az + dz * scale
            bodies[i] = x, y, z, u + ax * DT, v + ay * DT, w + az * DT, mass
        for i, (x, y, z, u, v, w, mass) in enumerate(bodies):
            bodies[i] = x + u * DT, y + v * DT, z + w * DT, u, v, w, mass
    return bodies[0][0]


@njit
def read(settings):
    return settings.a + settings.j


@njit
def store(settings):
    settings.a += 1.0


def best_seconds(work: Callable[[], object], count: int) -> float:
    return min(timeit.repeat(work, number=count, repeat=15)) / count


def main() -> None:
    rows = np.random.default_rng(0).random((BODIES, 4))
    assert with_dataclasses(rows) == with_tuples(rows)
    classes, tuples = (best_seconds(lambda run=run: run(rows), 3) for run in (with_dataclasses, with_tuples))
    print(f"dataclasses {classes * 1e3:.2f} ms, tuples {tuples * 1e3:.2f} ms, ratio {classes / tuples:.2f}")
    settings = make_dataclass("Settings", "abcdefghij")(*map(float, range(10)))
    for function in (read, store):
        nanoseconds = best_seconds(lambda function=function: function(settings), 20_000) * 1e9
        print(f"a call to {function.__name__} a field of ten: {nanoseconds:.0f} ns")


if __name__ == "__main__":
    main()
