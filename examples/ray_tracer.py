"""A ray tracer with reflections and shadows, written as plain classes. Only `render` is decorated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from _timing import print_times

from oxjit import njit

EPSILON = 1e-6


@dataclass(frozen=True)
class Vec:
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0

    def __add__(self, other: "Vec") -> "Vec":
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec") -> "Vec":
        return self + -other

    def __neg__(self) -> "Vec":
        return self * -1

    def __mul__(self, other: "Vec | float") -> "Vec":
        if isinstance(other, Vec):
            return Vec(self.x * other.x, self.y * other.y, self.z * other.z)
        return Vec(self.x * other, self.y * other, self.z * other)

    __rmul__ = __mul__

    def __matmul__(self, other: "Vec") -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def __abs__(self) -> float:
        return math.sqrt(self @ self)

    def __iter__(self) -> Iterator[float]:
        yield from (self.x, self.y, self.z)

    @property
    def unit(self) -> "Vec":
        return self * (1 / abs(self))


class Ray(NamedTuple):
    origin: Vec
    direction: Vec

    def at(self, distance: float) -> Vec:
        return self.origin + distance * self.direction


class Shape:
    def __init__(self, colour: Vec, shine: float = 0.0) -> None:
        self.colour = colour
        self.shine = shine

    def distance(self, ray: Ray) -> float | None:
        raise NotImplementedError

    def normal(self, point: Vec) -> Vec:
        raise NotImplementedError

    def colour_at(self, point: Vec) -> Vec:
        return self.colour


class Sphere(Shape):
    def __init__(self, centre: Vec, radius: float, **look: Any) -> None:
        super().__init__(**look)
        self.centre, self.radius = centre, radius

    def distance(self, ray: Ray) -> float | None:
        offset = self.centre - ray.origin
        along = offset @ ray.direction
        if (square := self.radius**2 - offset @ offset + along**2) < 0:
            return None
        return next((t for t in (along - math.sqrt(square), along + math.sqrt(square)) if t > EPSILON), None)

    def normal(self, point: Vec) -> Vec:
        return (point - self.centre).unit


class Floor(Shape):
    def distance(self, ray: Ray) -> float | None:
        return -ray.origin.y / ray.direction.y if ray.direction.y < 0 < ray.origin.y else None

    def normal(self, point: Vec) -> Vec:
        return Vec(y=1)

    def colour_at(self, point: Vec) -> Vec:
        is_dark = (math.floor(point.x) + math.floor(point.z)) % 2
        return super().colour_at(point) * (0.3 if is_dark else 1)


@dataclass
class Scene:
    shapes: list[Shape]
    lights: list[Vec] = field(default_factory=list)
    sky: Vec = Vec(0.2, 0.3, 0.5)
    rays_cast: int = 0

    def nearest(self, ray: Ray) -> tuple[Shape | None, float]:
        self.rays_cast += 1
        best, least = None, math.inf
        for shape in self.shapes:
            distance = shape.distance(ray)
            if distance is not None and distance < least:
                best, least = shape, distance
        return best, least

    def trace(self, ray: Ray, depth: int = 3) -> Vec:
        shape, distance = self.nearest(ray)
        if shape is None:
            return self.sky
        point = ray.at(distance)
        normal = shape.normal(point)
        point += normal * EPSILON
        towards = [(light - point).unit for light in self.lights]
        brightness = sum(max(normal @ way, 0) for way in towards if self.nearest(Ray(point, way))[0] is None)
        colour = shape.colour_at(point) * (0.1 + brightness / len(self.lights))
        if depth and shape.shine:
            bounced = ray.direction - 2 * (ray.direction @ normal) * normal
            colour += shape.shine * self.trace(Ray(point, bounced), depth - 1)
        return colour


@njit
def render(scene: Scene, width: int, height: int) -> np.ndarray:
    image = np.zeros((height, width, 3))
    eye = Vec(0, 1, -3)
    for row, column in np.ndindex(height, width):
        direction = Vec((column - width / 2) / height, 0.4 - row / height, 1).unit
        image[row, column] = tuple(scene.trace(Ray(eye, direction)))
    return (255 * image.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


def arguments() -> tuple[Scene, int, int]:
    shapes = [
        Floor(Vec(1, 1, 1), shine=0.2),
        Sphere(Vec(0, 1, 1), 1, colour=Vec(0.9, 0.2, 0.1), shine=0.5),
        Sphere(Vec(-1.6, 0.5, 0.2), 0.5, colour=Vec(0.1, 0.8, 0.3)),
    ]
    return Scene(shapes, lights=[Vec(5, 6, -4), Vec(-3, 4, -2)]), 64, 48


def main() -> None:
    image = render(*arguments())
    for row in image[::3].mean(axis=2):
        print("".join(" .:-=+*#%@"[int(level) // 26] for level in row))
    print_times("64 x 48 pixels", lambda: render.py_func(*arguments()), lambda: render(*arguments()), "Python")


if __name__ == "__main__":
    main()
