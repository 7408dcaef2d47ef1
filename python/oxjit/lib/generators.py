"""What the front end makes of generators that keep their place."""

import numpy as np

from oxjit._primitives import advance, at
from oxjit.lib._register import implements


@implements(method="__resumed__")
def resumed(state):
    while (step := advance(state)) is not None:
        yield step[0]


@implements(method="__walk__")
def walk(sequence):
    position = 0
    while position < len(sequence):
        yield sequence[position] if isinstance(sequence, np.ndarray) else at(sequence, position)
        position += 1
