"""Builtins, and where Python's own containers meet NumPy."""

import functools
import operator

import numpy as np
from table import Row

from samples import sample

#: test_strings.py, test_records_and_times.py, tests/containers and tests/language have these.
TESTED_ELSEWHERE = """
    builtins.chr builtins.dict builtins.filter builtins.format builtins.hash builtins.iter builtins.map builtins.ord
    builtins.print builtins.repr builtins.set builtins.sorted builtins.str class:builtins.frozenset class:builtins.set
    class:oxjit.Dict class:oxjit.List oxjit.Dict oxjit.List oxjit.empty oxjit.empty_list numpy.datetime64
    numpy.timedelta64 heapq.heapify heapq.heappop heapq.heappush heapq.heappushpop heapq.heapreplace heapq.nlargest
    heapq.nsmallest builtins.fromkeys builtins.id class:builtins.dict copy.copy method:_asdict method:_replace
    method:count method:index method:indices numpy.errstate numpy.random.default_rng oxjit.Set""".split()

M, BYTES = sample((3, 4)), np.array([[0, 1, 128, 77, 255, 3, 0, 9, 1, 1]] * 2, np.uint8)


def shapes_in_lists(a, n):
    pair, longer, ones = [n, 2], list(a.shape), [1] * a.ndim
    longer.append(2)
    longer.insert(0, longer.pop())
    ones[-1] = -1
    return np.zeros(pair), np.ones(longer), a.reshape(ones), tuple(pair + pair)


def assigned_flat(a, value):
    a.flat = value


def mixed_rows(a):
    rows = [np.arange(len(a))]
    rows.append(a)
    return np.stack(rows), np.array(rows)


ROWS = [
    Row(lambda a: (all(a), any(a), sum(a), sum(a, 0.5), a.size), [M[0], M[0] > 0, M[0] * 0]),
    Row(lambda a: functools.reduce(lambda total, x: 2 * total - x, a), [M[0], M[0, :1], M[0, :0], ([3, 1, 4],)]),
    Row(lambda z: (operator.abs(z), operator.pow(z, 2), operator.pow(z, z)), [1.5 - 2j, 0.5, M[0] * 1j]),
    Row(shapes_in_lists, [(M, 3), (M[0], 0)]),
    Row(assigned_flat, [(M, 1), (M.T, [1, 2, 3, 4, 5])]),
    Row(mixed_rows, [M[0]]),
    Row(lambda a: (a[0].T, a[0][None], a[0][...], a[0][()], a[0][None, ..., None]), [M[0], BYTES[0]]),
    Row(lambda x: (hasattr(x, "ndim"), hasattr(x, "append"), getattr(x, "size", -1), callable(x)), [M, 2.5, [1], "a"]),
    Row(lambda x: (type(x) is np.ndarray, type(x) is list, type([x]) is list, callable(lambda: x)), [M, [1], "a"]),
    Row(lambda n: (bin(n), oct(n), hex(n)), [0, -255, True, np.uint64(2**64 - 1)]),
    Row(lambda a, b, c: list(range(2, 20, 3)[a:b:c]), [(1, 4, 2), (-1, 0, -1), (9, 20, 1), (0, 1, 0)]),
    Row(lambda x: "{} {{}} {!r:>6}|{k:.2f}".format(x, "a", k=x) + "{1}{0}".format(x, 2), [3, -0.125]),  # noqa: UP030, UP032
    Row(lambda x: "%d%% %-6.2f|%+05d %5s %r %e" % (x, x, x, "a", "b", x) + "%s" % x, [3, -2.5]),  # noqa: UP031
    Row(lambda x: "%d %d" % x, [((1, 2),), ((1,),)], rejects={"argument-types": 1}),  # noqa: UP031
    Row(lambda a: (np.packbits(a), np.packbits(a, 1, "little"), np.packbits(a > 1, axis=0)), [BYTES, BYTES[:, :0]]),
    Row(lambda a, n: (np.unpackbits(a), np.unpackbits(a, -1, n, "little")), [(BYTES, 90), (BYTES, -3), (BYTES, -99)]),
    Row(lambda n, m, k: np.eye(n, m, k), [(3, 4, 1), (4, 2, -3), (2, 2, 2**63 - 1), (2, 2, -(2**63)), (0, 1, 0)]),
]
