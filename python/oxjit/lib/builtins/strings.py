"""The methods and operators of strings."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import address, allocate, at, code_points, constant, runtime, text
from oxjit.lib._arguments import is_constant
from oxjit.lib.builtins._text import concatenated, converted, copy_into, points_of

Body = Callable[..., Any]
_GOLDEN = 0x1E3779B97F4A7C15


def _ordering(holds: Body) -> Body:
    def compare(self, other):
        if not isinstance(other, str):
            return NotImplemented
        return holds(int(runtime("oxjit_text_compare", np.int64, code_points(self), code_points(other))), 0)

    return compare


def _test(method: str) -> Body:
    return lambda self: bool(runtime("oxjit_text_test", np.int64, code_points(self), code_points(method)))


def _conversion(method: str) -> Body:
    return lambda self: converted(self, method)


def _hash_of(points):
    """Never negative. Python runs this too, for a constant string, so it is exact in ints of any size."""
    mixed = len(points)
    for point in points:
        mixed = (mixed ^ int(point)) * _GOLDEN & 2**63 - 1
    return mixed ^ mixed >> 32


def _constant_hash(string: str) -> int:
    return _hash_of([ord(letter) for letter in string])


def _is_space(point):
    if point < 0x80:
        return 9 <= point <= 13 or 28 <= point <= 32
    return 0x2000 <= point <= 0x200A or point in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


def _window(string, start, end):
    """The part that a search looks in, and where it starts; that is -1 if it is not even empty."""
    length = len(string)
    first = 0 if start is None else max(start + length, 0) if start < 0 else start
    last = length if end is None else max(end + length, 0) if end < 0 else min(end, length)
    return code_points(string)[first:last], int(first) if first <= last else -1


def _find(string, sub, start, end, backwards):
    window, first = _window(string, start, end)
    position = int(runtime("oxjit_text_find", np.int64, window, points_of(sub), int(backwards)))
    return -1 if first < 0 or position < 0 else first + position


def _found(position):
    if position < 0:
        raise ValueError("substring not found")
    return position


def _has_affix(string, affixes, start, end, is_suffix):
    window, first = _window(string, start, end)
    for affix in literal_unroll(affixes if isinstance(affixes, tuple) else (affixes,)):
        spare = len(window) - len(points_of(affix))
        if first >= 0 and spare >= 0 and text(window[spare:] if is_suffix else window[: len(affix)]) == affix:
            return True
    return False


def _stripped(string, chars, left, right):
    points, start, stop = code_points(string), 0, len(string)

    def is_stripped(position):
        return _is_space(at(points, position)) if chars is None else at(string, position) in chars

    while left and start < stop and is_stripped(start):
        start += 1
    while right and start < stop and is_stripped(stop - 1):
        stop -= 1
    return text(points[start:stop])


def _padded(string, before, after, fillchar):
    if len(points_of(fillchar)) != 1:
        raise TypeError("The fill character must be exactly one character long")
    return concatenated((fillchar * before, string, fillchar * after))


def _separator(sep):
    if len(points_of(sep)) == 0:
        raise ValueError("empty separator")
    return sep


def _words(string):
    words, points, start = [], code_points(string), 0
    for position in range(len(points)):
        point = at(points, position)
        if not 32 < point < 0x85 and _is_space(point):
            if start < position:
                words.append(text(points[start:position]))
            start = position + 1
    if start < len(points):
        words.append(text(points[start:]))
    return words


def _split(string, sep, maxsplit, backwards):
    parts = []
    rest = text(code_points(string))
    while True:
        if sep is None:
            rest = _stripped(rest, None, not backwards, backwards)
            if not rest:
                return parts
            position, step = (len(rest) - 1, -1) if backwards else (0, 1)
            while 0 <= position < len(rest) and not _is_space(at(code_points(rest), position)):
                position += step
            position, width = -1 if position == len(rest) else position, 1
        else:
            position, width = _find(rest, _separator(sep), None, None, backwards), len(sep)
        if position < 0 or len(parts) == maxsplit:
            parts.append(rest)
            return parts
        before, after = rest[:position], rest[position + width :]
        parts.append(after if backwards else before)
        rest = before if backwards else after


class StringMethods(str):
    """Never instantiated: `self` is a string in compiled code."""

    def _item(self, position):
        return text(code_points(self)[position : position + 1])

    def __getitem__(self, index):
        if isinstance(index, slice):
            return text(code_points(self)[index])
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError("string index out of range")
        return self._item(operator.index(index) + len(self) if index < 0 else operator.index(index))

    def __eq__(self, other):
        if not isinstance(other, str):
            return NotImplemented
        a, b = code_points(self), code_points(other)
        if len(a) != len(b):
            return False
        if address(a) == address(b):
            return True
        for position in range(min(len(a), len(b))):
            if at(a, position) != at(b, position):
                return False
        return True

    __lt__, __le__, __gt__, __ge__ = map(_ordering, (operator.lt, operator.le, operator.gt, operator.ge))

    def __hash__(self):
        return constant(_constant_hash, self) if is_constant(self) else _hash_of(code_points(self))

    def __contains__(self, sub):
        return _find(self, sub, None, None, False) >= 0

    def __add__(self, other):
        return concatenated((self, other)) if isinstance(other, str) else NotImplemented

    def __mul__(self, times):
        count = max(operator.index(times), 0) if self else 0
        out = allocate(len(self) * min(count, 2**62 // max(len(self), 1)), np.uint32, False)
        for repeat in range(count):
            copy_into(out, repeat * len(self), self)
        return text(out)

    __rmul__ = __mul__

    def __mod__(self, values):
        from oxjit.lib.builtins._templates import with_percents

        return with_percents(self, values)

    def format(self, /, *args, **named):
        from oxjit.lib.builtins._templates import with_braces

        return with_braces(self, args, named._pairs)

    def __int__(self):
        digits = self.strip()
        sign, value, follows_digit = -1 if digits.startswith("-") else 1, 0, False
        fits = True
        for point in code_points(digits)[int(digits.startswith(("-", "+"))) :]:
            if 48 <= point <= 57:
                # It is built up below zero, where there is room for one more.
                fits &= value >= -(2**63 // 10)
                value, follows_digit = 10 * value - (int(point) - 48), True
                fits &= value <= 0
            elif point == 95 and follows_digit:
                follows_digit = False
            else:
                follows_digit = False
                break
        if not follows_digit:
            raise ValueError("invalid literal for int() with base 10: " + repr(self))
        if not fits or (sign > 0 and value == -(2**63)):
            raise OverflowError("an int64 cannot hold " + digits)
        return -sign * value

    def __float__(self):
        out = allocate(1, np.float64, False)
        if not runtime("oxjit_text_parse_float", np.int64, out, code_points(self)):
            raise ValueError("could not convert string to float: " + repr(self))
        return at(out, 0)

    isalnum, isalpha, isascii, isdecimal = map(_test, ("isalnum", "isalpha", "isascii", "isdecimal"))
    isdigit, isidentifier, islower, isnumeric = map(_test, ("isdigit", "isidentifier", "islower", "isnumeric"))
    isprintable, istitle, isupper = map(_test, ("isprintable", "istitle", "isupper"))
    capitalize, casefold, lower = map(_conversion, ("capitalize", "casefold", "lower"))
    swapcase, title, upper = map(_conversion, ("swapcase", "title", "upper"))

    def isspace(self):
        return len(self) > 0 and not self.lstrip()

    def find(self, sub, start=None, end=None):
        return _find(self, sub, start, end, False)

    def rfind(self, sub, start=None, end=None):
        return _find(self, sub, start, end, True)

    def index(self, sub, start=None, end=None):
        return _found(self.find(sub, start, end))

    def rindex(self, sub, start=None, end=None):
        return _found(self.rfind(sub, start, end))

    def count(self, sub, start=None, end=None):
        count, position = 0, 0 if start is None else start
        while (position := self.find(sub, position, end)) >= 0:
            count, position = count + 1, position + max(len(sub), 1)
        return count

    def startswith(self, prefix, start=None, end=None):
        return _has_affix(self, prefix, start, end, False)

    def endswith(self, suffix, start=None, end=None):
        return _has_affix(self, suffix, start, end, True)

    def removeprefix(self, prefix):
        return self[len(prefix) * self.startswith(prefix) :]

    def removesuffix(self, suffix):
        return self[: len(self) - len(suffix) * self.endswith(suffix)]

    def strip(self, chars=None):
        return _stripped(self, chars, True, True)

    def lstrip(self, chars=None):
        return _stripped(self, chars, True, False)

    def rstrip(self, chars=None):
        return _stripped(self, chars, False, True)

    def ljust(self, width, fillchar=" "):
        return _padded(self, 0, width - len(self), fillchar)

    def rjust(self, width, fillchar=" "):
        return _padded(self, width - len(self), 0, fillchar)

    def center(self, width, fillchar=" "):
        spare = width - len(self)
        before = spare // 2 + (spare & width & 1) if spare > 0 else 0
        return _padded(self, before, spare - before, fillchar)

    def zfill(self, width):
        sign = int(self.startswith(("+", "-")))
        return concatenated((self[:sign], "0" * (width - len(self)), self[sign:]))

    def join(self, iterable):
        parts = iterable if isinstance(iterable, list) else list(iterable)
        length = len(self) * max(len(parts) - 1, 0) + sum(len(part) for part in parts)
        out, end = allocate(length, np.uint32, False), 0
        for position, part in enumerate(parts):
            end = copy_into(out, copy_into(out, end, self) if position else end, part)
        return text(out)

    def split(self, sep=None, maxsplit=-1):
        return _words(self) if sep is None and maxsplit < 0 else _split(self, sep, maxsplit, False)

    def rsplit(self, sep=None, maxsplit=-1):
        return _split(self, sep, maxsplit, True)[::-1]

    def splitlines(self, keepends=False):
        lines, points, start, end = [], code_points(self), 0, 0
        while end < len(points):
            point, end = at(points, end), end + 1
            if 10 <= point <= 13 or 28 <= point <= 30 or point in (0x85, 0x2028, 0x2029):
                after = end + (point == 13 and end < len(points) and at(points, end) == 10)
                lines.append(self[start : after if keepends else end - 1])
                start = end = after
        if start < len(points):
            lines.append(self[start:])
        return lines

    def partition(self, sep):
        position = self.find(_separator(sep))
        start, stop = (len(self), len(self)) if position < 0 else (position, position + len(sep))
        return self[:start], self[start:stop], self[stop:]

    def rpartition(self, sep):
        position = self.rfind(_separator(sep))
        start, stop = (0, 0) if position < 0 else (position, position + len(sep))
        return self[:start], self[start:stop], self[stop:]

    def replace(self, old, new, count=-1):
        parts = []
        start = search = 0
        while len(parts) != count and (position := self.find(old, search)) >= 0:
            parts.append(self[start:position])
            start, search = position + len(old), position + max(len(old), 1)
        parts.append(self[start:])
        return new.join(parts)

    def expandtabs(self, tabsize=8):
        parts, column = [], 0
        for letter in self:
            part = letter if letter != "\t" else " " * (tabsize - column % tabsize if tabsize > 0 else 0)
            column = 0 if letter in ("\n", "\r") else column + len(part)
            parts.append(part)
        return "".join(parts)
