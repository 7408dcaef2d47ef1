"""Sizes the bars of a bridge until none is overstressed, and finds how it vibrates."""

import itertools
import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.linalg

from oxjit import njit

STEEL = {"name": "steel", "modulus": 210e9, "density": 7850, "strength": 250e6}
GRAVITY = 9.81


class Unstable(Exception):
    pass


@dataclass(eq=False)
class Joint:
    index: int
    position: np.ndarray
    fixed: tuple[bool, bool] = (False, False)
    load: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @property
    def freedoms(self):
        return [2 * self.index, 2 * self.index + 1]


class Bar:
    def __init__(self, start, end, area=1e-3):
        self.ends = start, end
        self.area = area
        self.stress = 0

    @cached_property
    def length(self):
        start, end = self.ends
        return np.linalg.norm(end.position - start.position)

    @property
    def freedoms(self):
        return self.ends[0].freedoms + self.ends[1].freedoms

    @property
    def stretch(self):
        direction = (self.ends[1].position - self.ends[0].position) / self.length
        return np.concatenate([-direction, direction])

    @property
    def mass(self):
        return self.area * self.length * STEEL["density"]

    def stiffness(self):
        return STEEL["modulus"] * self.area / self.length * np.outer(self.stretch, self.stretch)


class Truss:
    def __init__(self):
        self.joints, self.bars = [], []

    def joint(self, x, y, **details):
        self.joints.append(Joint(len(self.joints), np.array([x, y], dtype=float), **details))
        return self.joints[-1]

    def connect(self, *joints):
        self.bars.extend(Bar(a, b) for a, b in itertools.pairwise(joints))

    def matrices(self):
        size = 2 * len(self.joints)
        stiffness, masses = np.zeros((size, size)), np.zeros(size)
        for bar in self.bars:
            stiffness[np.ix_(bar.freedoms, bar.freedoms)] += bar.stiffness()
            masses[bar.freedoms] += bar.mass / 2
        return stiffness, masses, ~np.array([joint.fixed for joint in self.joints]).ravel()

    def solve(self):
        stiffness, masses, free = self.matrices()
        forces = np.concatenate([joint.load for joint in self.joints])
        forces[1::2] -= GRAVITY * masses[1::2]
        try:
            factor = scipy.linalg.cho_factor(stiffness[free][:, free])
        except np.linalg.LinAlgError as error:
            raise Unstable("the truss can move without stretching a bar") from error
        movement = np.zeros_like(forces)
        movement[free] = scipy.linalg.cho_solve(factor, forces[free])
        for bar in self.bars:
            bar.stress = STEEL["modulus"] * (bar.stretch @ movement[bar.freedoms]) / bar.length
        return movement.reshape(-1, 2)

    def frequencies(self, count):
        stiffness, masses, free = self.matrices()
        squares = scipy.linalg.eigh(stiffness[np.ix_(free, free)], np.diag(masses[free]), eigvals_only=True)
        return np.sqrt(squares[:count]) / math.tau


def warren(bays, span, height, load):
    truss, width = Truss(), span / bays
    deck = [truss.joint(i * width, 0, fixed=(i == 0, i in (0, bays))) for i in range(bays + 1)]
    for i, (left, right) in enumerate(itertools.pairwise(deck)):
        top = truss.joint((i + 0.5) * width, height)
        truss.connect(left, top, right, left)
        if i:
            truss.connect(truss.joints[-2], top)
            left.load[1] = -load
    return truss


@njit
def design(bays, span, height, load, safety=1.5):
    truss, allowed = warren(bays, span, height, load), STEEL["strength"] / safety
    for _ in range(20):
        sag = -truss.solve()[:, 1].min()
        if all(abs(bar.stress) <= allowed * 1.001 for bar in truss.bars):
            break
        for bar in truss.bars:
            bar.area = max(bar.area * abs(bar.stress) / allowed, 2e-4)
    else:
        warnings.warn("the design did not settle", stacklevel=1)
    return {"mass": sum(bar.mass for bar in truss.bars), "sag": sag, "frequencies": truss.frequencies(3)}


def arguments():
    return 8, 40.0, 4, 120e3
