"""What strings are made with. A string is a read-only array of code points, which its slices share."""

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import allocate, at, code_points, put, refuse, runtime, text

_USUAL_LENGTH = 32


def points_of(string):
    if not isinstance(string, str):
        refuse("a string is needed here", "convert it with `str(...)`", string)
    return code_points(string)


def copy_into(out, start, string):
    """Gives the position after it."""
    points = points_of(string)
    for position in range(len(points)):
        put(out, start + position, at(points, position))
    return start + len(points)


def concatenated(parts):
    if len(parts) == 1:
        return parts[0]
    length = end = 0
    for part in literal_unroll(parts):
        length += len(part)
    out = allocate(length, np.uint32, False)
    for part in literal_unroll(parts):
        end = copy_into(out, end, part)
    return text(out)


def written(function, likely_length, *args):
    """The string that one of the runtime's functions makes."""
    room = likely_length + _USUAL_LENGTH
    while True:
        out = allocate(room, np.uint32, False)
        length = runtime(function, np.int64, out, *args)
        if length < 0:
            raise ValueError("this format specification does not suit the value")
        if length <= room:
            return text(out[:length])
        room = int(length)


def converted(string, method):
    return written("oxjit_text_convert", len(string), code_points(string), code_points(method))
