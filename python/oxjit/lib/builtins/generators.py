"""What the front end makes of generators that keep their place."""

from oxjit._frontend.primitives import advance, has_item, item_at
from oxjit.lib._register import implements


@implements(method="__resumed__")
def resumed(states):
    """The state comes in a tuple, so that it may be that of any of several generators."""
    while (step := advance(states[0])) is not None:
        yield step[0]


@implements(method="__walk__")
def walk(sequence):
    position = 0
    while has_item(sequence, position):
        yield item_at(sequence, position)
        position += 1
