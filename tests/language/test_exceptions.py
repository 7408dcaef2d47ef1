import numpy as np
import pytest
from compare import FLOATS, INTS, SMALL, on

from oxjit import _native, njit, prange, vectorize


class Overflowing(ValueError):
    pass


def risky(n):
    if n == 1:
        raise Overflowing(f"{n} is too much")
    if n == 2:
        raise KeyError("two")
    return int(INTS[n * 2]) // n


def descend(n):
    if n <= 0:
        raise ValueError(f"bottom at {n}")
    try:
        return descend(n - 2) + 1
    except ValueError:
        if n < 3:
            raise
        return 100


def checked_items(a):
    for x in a:
        try:
            y = 12 // (int(x) - 4)
        except ZeroDivisionError:
            y = 0
        if x == 2:
            raise ValueError("two")
        yield y


@vectorize
def positive(x):
    if x < 0:
        raise ValueError("negative")
    return x + 1


@on(*SMALL)
def test_variables_are_as_they_were_at_the_raise(n):
    stage, total = 0, 0.5
    try:
        stage = 1
        total += 10 // n
        stage = 2
        for i in range(n * 2):
            total += INTS[i]
        stage = 3
    except:  # noqa: E722
        stage = -stage
    return stage, total


@on(*SMALL)
def test_clauses_are_tried_in_order(n):
    try:
        result = risky(n)
    except (KeyError, ZeroDivisionError):
        return -1
    except ValueError:
        return -2
    else:
        return result * 2


@on(*[(np.zeros(3), n) for n in SMALL])
def test_finally_runs_on_every_way_out(log, n):
    for i in range(3):
        try:
            if n == 3:
                continue
            if n == 5:
                break
            if n == -1:
                return 7
            risky(n)
        finally:
            log[i] += 1
    return 0


@on(*SMALL, messages=True)
def test_raising_again(n):
    try:
        try:
            if n < 3:
                risky(max(n, 1))
            raise TypeError(n, n / 2)
        except Overflowing as error:
            if n == 0:
                raise RuntimeError(f"wrapped: {error}") from error
            raise error
        except KeyError:
            raise
    except LookupError:
        return n


@on(*SMALL, messages=True)
def test_recursion(n):
    return descend(n)


@on(INTS, INTS[:5])
def test_in_a_loop(a):
    total = failures = 0
    while failures < 3:
        for i in range(len(a)):
            try:
                total += a[a[i]] + 100 // int(a[i])
            except IndexError:
                failures += 1
            except ArithmeticError:
                failures += 1
                break
    return total, failures


@on((FLOATS, FLOATS), (FLOATS, FLOATS[:3]), (FLOATS[:0], FLOATS[:0]), (abs(FLOATS), abs(FLOATS)))
def test_library_errors(a, b):
    stage = 0
    try:
        c = a + b
        stage = 1
        c.max()
        stage = 2
        c = positive(c)
        stage = 3
        c.reshape(3, 3)
    except ValueError:
        return stage, c.sum() if stage else 0.0


@on(INTS, INTS[:5])
def test_generators(a):
    total = 0
    try:
        for y in checked_items(a):
            total += y
    except ValueError:
        total = -total
    try:
        for y in checked_items(a):
            total += 1 // y
    except Exception:
        total *= 10
    return total


@on(*SMALL)
def test_a_closure_keeps_what_it_assigned_before_raising(n):
    count = 0

    def work():
        nonlocal count
        for i in range(4):
            count += 1
            risky(n + i + 3)

    try:
        work()
    except Exception:
        count = -count
    return count


@on((FLOATS, 8), (FLOATS, 9), parallel=True)
def test_around_and_inside_prange(a, n):
    total = 0.0
    for i in prange(n):
        try:
            total += a[i]
        except IndexError:
            total += 100
    try:
        for i in prange(n):
            total += a[i]
    except IndexError:
        return -1.0
    return total


def endless(n):
    return endless(n + 1) * 3 + endless(n + 2)


@on(0, 1, 2, 3)
def test_running_out_of_memory_or_stack(n):
    try:
        if n == 1:
            return endless(0)
        return len(np.zeros(n // 2 << 58) if n == 2 else np.ones((n << 29, n << 27)))
    except RecursionError:
        return -1
    except MemoryError:
        return -2


def test_a_passing_exception_keeps_its_line_and_frees_everything():
    @njit
    def passes_on(n):
        kept = np.ones(n + 100)
        try:
            return risky(n) + kept.cumsum()
        except KeyError:
            return kept

    live = _native.statistics()[1]
    with pytest.raises(Overflowing) as caught:
        passes_on(1)
    assert "raise Overflowing" in str(caught.traceback[-1].statement)
    assert len(passes_on(2)) == 102
    assert _native.statistics()[1] == live


def test_a_caught_exception_has_its_args():
    def caught(x):
        try:
            raise ValueError(f"{x} is bad", x, x > 1, "text")
        except ValueError as error:
            return error.args

    for x in (2, 0.5):
        assert njit(caught)(x) == caught(x)


def test_what_python_raised_cannot_be_read():
    def caught(name):
        try:
            raise ValueError(str(name) * 2)
        except ValueError as error:
            return error.args

    with pytest.raises(TypeError, match="reading an exception"):
        njit(caught)(1)


def test_a_handler_sees_its_variables_among_many_that_it_does_not_read():
    steps = "".join(f"        v{k} = a[{k}] * 2; total += v{k}\n" for k in range(60))
    scope = {}
    source = (
        f"def f(a):\n    total = 0\n    try:\n{steps}    except IndexError:\n        return total + v1\n    return -1"
    )
    exec(source, scope)
    compiled = njit(scope["f"])
    for a in map(np.arange, (2, 30, 60)):
        assert compiled(a) == scope["f"](a)
