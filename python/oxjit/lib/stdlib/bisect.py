"""`bisect`."""

import bisect

from oxjit.lib._register import implements
from oxjit.lib._unsigned import call_users


def _place(a, x, low, high, key, after_equals):
    if low < 0:
        raise ValueError("lo must be non-negative")
    high = len(a) if high is None else high
    while low < high:
        middle = (low + high) >> 1
        item = a[middle] if key is None else call_users(key, a[middle])
        if not x < item if after_equals else item < x:
            low = middle + 1
        else:
            high = middle
    return low


@implements(bisect.bisect_left)
def bisect_left(a, x, lo=0, hi=None, *, key=None):
    return _place(a, x, lo, hi, key, False)


@implements(bisect.bisect_right)
def bisect_right(a, x, lo=0, hi=None, *, key=None):
    return _place(a, x, lo, hi, key, True)


@implements(bisect.insort_left)
def insort_left(a, x, lo=0, hi=None, *, key=None):
    a.insert(_place(a, x if key is None else call_users(key, x), lo, hi, key, False), x)


@implements(bisect.insort_right)
def insort_right(a, x, lo=0, hi=None, *, key=None):
    a.insert(_place(a, x if key is None else call_users(key, x), lo, hi, key, True), x)
