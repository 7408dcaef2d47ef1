"""PYTEST_DONT_REWRITE, so that `assert` is compiled as it is written."""

import itertools

import numpy as np
from compare import FLOATS, INTS, SMALL, on

from oxjit import njit, prange

PAIRS = list(itertools.product(range(-1, 4), repeat=2))


@on(*SMALL)
def test_if_chain(n):
    if n < 0:
        kind = -1
    elif n == 0:
        return 100
    elif n % 2:
        kind = 1
    else:
        kind = 2
    return kind * 10


@on(*SMALL, 27)
def test_while_with_else_break_and_continue(n):
    steps = 0
    while n > 1 and steps < 100:
        steps += 1
        if n % 2 == 0:
            n //= 2
            continue
        if n == 5:
            break
        n = 3 * n + 1
    else:
        steps = -steps
    return n, steps


@on(*SMALL)
def test_while_true(n):
    while True:
        n += 3
        if n % 4 == 0:
            return n
        if n > 10:
            break
    return -n


@on(*[(INTS, n) for n in SMALL], (INTS[:0], 1))
def test_for_with_else(a, wanted):
    for i, x in enumerate(a):  # noqa: B007
        if x == wanted:
            break
    else:
        return -1
    return i


@on(*PAIRS)
def test_nested_loops(n, m):
    total = 0
    for i in range(n + 2):
        j = 0
        while j < m + 2:
            j += 1
            if i == j:
                continue
            for k in range(j, 0, -1):
                if i * j * k == 12:
                    return -total
                if k == i:
                    break
                total += k
            else:
                continue
            break
        else:
            total += 100
    return total


@on(*itertools.product((-3, 0, 5), (-4, 0, 7), (-2, 0, 1, 3)))
def test_ranges(start, stop, step):
    last = total = 0
    for last in range(start, stop, step):
        total += last
    return last, total


@on(*SMALL)
def test_assigning_the_loop_variable_or_bound_changes_no_count(n):
    total = 0
    for i in range(n):
        n, i = n + 1, i * 2
        total += i
    return total, n


@on(4, 5)
def test_an_index_that_no_iteration_changes_is_still_checked(n):
    for i in range(n):
        x = (3, 1, 4, 1, 5)[n]
        if i % 2:
            break
    return x


@on(*PAIRS)
def test_chained_comparisons(a, b):
    return 0 <= a < b <= 2, a == b != 1, 1 if -1 < a <= b else 2, not a < b < 3


@on(*PAIRS)
def test_boolean_operators_give_an_operand(a, b):
    return a and b, a or b, (a and b) or 7, a or (b and 9), not a, not not b, bool(a and not b)


@on(*[(INTS, n) for n in (-20, 0, 3, 8)])
def test_short_circuits_guard_what_follows(a, i):
    return 0 <= i < len(a) and a[i] != 0 and 12 // a[i] > 2, (12 // i if i else -1)


@on(INTS)
def test_walrus(a):
    i = total = 0
    while (x := a[i]) != 0:
        total += x
        i += 1
    squares = [last := v * v for v in a]
    return total, x, last, squares[2]


@on(*SMALL, messages=True)
def test_assert(n):
    assert n != 2
    assert n < 4, "too large"
    assert n >= 0, f"{n} is negative"
    return n


@on(*SMALL)
def test_del_and_unassigned_variables(n):
    if n > 0:
        x = n
    if n == 3:
        del x
    for i in range(n - 1):  # noqa: B007
        pass
    return x + i


@on((1, 2.5, INTS), (1, 2.5, INTS[:3]))
def test_unpacking(a, b, c):
    a, b = b, a
    (x, y), z = (a, b), c[0]
    first, *middle, last = (x, 1, 2, 3, z)
    p, q, r = c
    s = t = p + q
    return first, y, middle[1], len(middle), last, r, s, t, (*(a, b), 0, *(z,))


@on(INTS, INTS[:2], INTS[:1])
def test_a_starred_target_takes_any_iterable(a):
    first, *rest = a
    x, *middle, y = (v * 2 for v in a)
    return first, rest, x, middle, y


@on(*SMALL)
def test_values_rotate_round_a_loop(n):
    a, b, c = 0, 1, 2
    for _ in range(n):
        a, b, c = b, c, a + b
    return a, b, c


@on(FLOATS)
def test_a_variable_widens_round_a_loop(a):
    total, best, rows = 0, None, 0
    for x in a:
        total += x
        rows = rows + a
        if best is None or x > best:
            best = x
    return total, best, rows


@on((FLOATS, None), (FLOATS, INTS))
def test_a_branch_on_none_is_typed_on_one_side(a, weights):
    return a.sum() if weights is None else (a * weights).sum()


@on((INTS, FLOATS))
def test_iterators(a, b):
    total = 0.0
    for i, (x, y) in enumerate(zip(a, b[2:]), 1):  # noqa: B905
        total += i * x * y
    for x in reversed(a):
        total = total / 2 + x
    for row in np.ones((2, 3)):
        total += row.sum()
    for item in (1, 2.5, True):
        total += item
    return total


@on((INTS, 0), (INTS, 4), (INTS[:0], 0))
def test_comprehensions(a, x):
    pairs = [x * y for x in a if x > 0 for y in range(x) if y != 1]
    table = [[i + j + x for j in range(i)] for i in range(1, 4)]
    called = [(lambda: i * 2)() for i in range(3)]  # noqa: B023
    a = [a + 1 for a in a]
    return len(pairs), pairs[-1] if pairs else 0, table[2][1], called[2], len(a), x


@on(FLOATS, parallel=True)
def test_a_comprehension_keeps_no_outer_variable_alive(a):
    total = 0.0
    for i in prange(len(a)):
        total += a[i]
    return total + len([i for i in range(3)])  # noqa: C416


@on(INTS, -abs(INTS))
def test_generator_expressions(a):
    total = 0
    for y in (x * 2 for x in a if x != 4):
        total += y
    return total, sum(x * x for x in a), any(x > 5 for x in a), all(x < 1 for x in a), max(abs(x) for x in a)


@on(*SMALL)
def test_match(n):
    match n:
        case 0:
            kind = 10
        case 1 | 2:
            kind = 20
        case other if other > 4:
            kind = other
        case _:
            kind = -1
    match (n, n % 2):
        case (3,):
            return 0
        case (3, _):
            return -kind
        case (x, 0):
            return x + kind
    return kind


@on("mean", "sum", "other", None)
def test_match_on_constants(name):
    match name:
        case "mean":
            return 1
        case "sum" | None:
            return 2
    return 3


@on((FLOATS, 2), (FLOATS, -3))
def test_slices_and_augmented_targets(a, i):
    a[i] += 1
    a[1:3] *= 2
    a[:i] = a[:i] - 1
    a[::2] = +a[1::2]
    return a[:], a[i:], a[-1], -1, "", True


def test_paths_meet_before_a_short_return_in_every_version():
    def expression(flag):
        return str(1 if flag else 2.5)

    def statement(flag, n):
        if flag:
            x = n
        else:
            x = 2.5
        return -x

    def scaled(a, flag):
        return a * (np.float64(0.1) if flag else 0.1)

    assert njit(expression)(True) == "1.0"
    assert type(njit(statement)(True, 3)) is float
    assert njit(scaled)(np.ones(1, np.float32), False).dtype == np.float64
