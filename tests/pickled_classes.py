"""The classes of the instances in interop/samples/data_c12fd5f.pickle."""

import numpy as np

from oxjit import float64
from oxjit.experimental import jitclass


@jitclass([("mass", float64), ("velocity", float64[:])])
class Particle:
    def __init__(self, mass):
        self.mass, self.velocity = mass, np.array([1.0, -2.0])
