"""The standard library of numerical code, beside CPython."""

import bisect
import itertools as it
import operator
import statistics
import warnings
from collections import Counter, defaultdict, deque
from enum import Enum

import numpy as np
import pytest

from language.objects import check, given
from oxjit import TypingError, njit, typed, types

X = [3, 1, 4, 1, 5]


@pytest.mark.parametrize("r", [0, 1, 3, 6])
def test_combinatorics_of_a_length_known_at_run_time(r):
    def choose(items, r):
        chosen = list(it.combinations(items, r)), list(it.combinations_with_replacement(items[:3], r))
        return (
            chosen,
            list(it.permutations(items, r)),
            list(it.permutations(items[:r])),
            list(it.product((0, 1), repeat=r)),
        )

    check(choose, X, r)


@given(X, np.arange(2.0))
def test_combinatorics_of_a_constant_length(items, a):
    chosen = list(it.combinations(items, 2)), list(it.combinations_with_replacement("ab", 3))
    products = list(it.product(a, "xy", range(2))), list(it.product(items, [])), list(it.product((1, 2), a, repeat=2))
    return chosen, products, list(it.permutations(range(3))), list(it.permutations(items, 2))


@given(X)
def test_endless_iterators(items):
    cycled, counted = it.cycle(items), it.count(1.5, 2)
    taken = [(next(cycled), next(counted)) for _ in range(7)]
    return (
        taken,
        list(it.islice(cycled, 1, 6, 2)),
        next(cycled),
        list(zip(it.repeat("a"), it.repeat(2, 3), strict=False)),
    )


@given(X)
def test_filters_and_folds(items):
    kept = list(it.takewhile(lambda x: x != 4, items)), list(it.dropwhile(lambda x: x != 4, items))
    chosen = list(it.filterfalse(lambda x: x > 2, items)), list(it.compress(items, (1, 0, 1)))
    sums = list(it.accumulate(items)), list(it.accumulate(items, operator.mul, initial=2))
    joined = list(it.chain(items, range(2), (7,))), list(it.chain.from_iterable([items, items[:2]]))
    runs = [(key, len(list(run))) for key, run in it.groupby(items, lambda x: x % 2)]
    pairs = list(it.starmap(pow, it.pairwise(items))), list(it.zip_longest(items, range(2), fillvalue=0))
    return kept, chosen, sums, joined, runs, pairs


@pytest.mark.parametrize("lengths", [(2, 2, 2), (2, 1, 2), (1, 1, 2)])
def test_strict_zips(lengths):
    check(lambda a, b, c: list(zip(a, b, c, strict=True)), *(np.arange(n) for n in lengths))
    check(lambda a, b, c: list(zip(a, (x for x in b), iter(c), strict=True)), *(np.arange(n) for n in lengths))


@given([1, 3, 3, 7], np.array([0.5, 1.5]))
def test_bisection(items, edges):
    bisect.insort_right(items, 4)
    bisect.insort_left(items, -2, key=abs)
    return bisect.bisect_left(items, 3), bisect.bisect(items, 3, 1, 3), bisect.bisect_right(edges, 1)


@given([2.0, 4.5, 4.0, 9.0], [1, 2, 0, 1])
def test_statistics(data, weights):
    means = statistics.mean(data), statistics.fmean(data, weights), statistics.geometric_mean(x for x in data)
    harmonic = statistics.harmonic_mean(data), statistics.harmonic_mean(data, weights)
    spreads = statistics.variance(data), statistics.pvariance(data), statistics.stdev(data), statistics.pstdev(data)
    return means, harmonic, spreads, statistics.median(data), statistics.median(data[1:])


@given([1.0])
def test_too_few_data_points(data):
    return statistics.stdev(data)


@pytest.mark.parametrize("limit", [None, 0, 5])
def test_random_operations_on_a_deque(limit):
    def shuffle(queue, steps):
        seen = []
        for value, step in enumerate(steps):
            if step < 3:
                queue.append(value) if step else queue.appendleft(value)
            elif step == 3:
                queue.rotate(value - 100)
            elif queue:
                seen.append(queue.popleft() if step == 4 else queue.pop() + (queue[-1] if queue else 0))
        made = deque(queue, maxlen=3)
        made.extendleft(queue.copy())
        made.reverse()
        return seen, made, repr(made), 7 in queue, made == queue, list(reversed(made)), queue.maxlen, made.count(1)

    check(shuffle, deque([7], limit), np.random.default_rng(0).integers(0, 6, 300))


@given(deque([1, 2]))
def test_a_deque_cannot_change_under_its_loop(queue):
    for item in queue:
        queue.append(item)


@given("to be or not to be", defaultdict(list, {1: ["a"]}))
def test_default_dicts(text, by_length):
    weights, nested = defaultdict(int), defaultdict(lambda: defaultdict(float))
    for word in text.split():
        by_length[len(word)].append(word)
        weights[word] += 0.5
        nested[word[0]][len(word)] += 1
    return weights, nested["t"][2], weights.get("z"), len(nested), dict.fromkeys(text, 0)["b"]


@given("mississippi", Counter({"s": 1, "z": 2}))
def test_counters(text, other):
    counts = Counter(text)
    combined = counts + other, counts - other, counts & other, counts | other
    other.update(text)
    other.subtract("zzz")
    return combined, counts.most_common(2), counts["q"], counts.total(), "".join(counts.elements()), repr(counts)


SECOND = operator.itemgetter(1)


@given([(1, 2.5), (0, 3.5)], 2 + 1j)
def test_getters(pairs, z):
    made = operator.attrgetter("real", "imag.real")(z), operator.methodcaller("conjugate")(z)
    return sorted(pairs, key=operator.itemgetter(0)), max(pairs, key=SECOND), made


@given(X, (1.0, 2))
def test_tuples(items, pair):
    long = tuple(x * 2 for x in items if x > 1)
    seen = {tuple(items[:n]): n for n in range(4)}
    fixed = tuple(x + 1 for x in pair), pair.index(2), pair.count(1)
    return (
        (0, *pair) + fixed[0],
        fixed,
        (0,) + long[1:],
        long < (7,),
        seen[3, 1],
        hash(long) == hash((6, 8, 10)),
        str(long),
    )


@pytest.mark.parametrize("window", [slice(None), slice(-20, 3), slice(None, None, -2), slice(7, -20, -1)])
def test_the_indices_of_a_slice(window):
    assert njit(lambda window: window.indices(5))(window) == window.indices(5)


def splits(total, parts):
    if parts == 1:
        yield [total]
        return
    for first in range(total + 1):
        for rest in splits(total - first, parts - 1):
            yield [first, *rest]


def evens(n):
    if n:
        yield n
        yield from odds(n - 1)


def odds(n):
    for item in evens(n - 1):
        yield -item


@given(3)
def test_recursive_generators(n):
    return list(splits(n, 3)), list(evens(2 * n)), [(a, b) for a in evens(2) for b in evens(4)]


class Gear(Enum):
    LOW = 1
    HIGH = 2


@pytest.mark.parametrize("name", ["HIGH", "NONE"])
def test_an_enum_by_name(name):
    check(lambda name: Gear[name.upper()].value, name)


def test_warnings_reach_the_caller():
    @njit
    def logs(p):
        warnings.warn(f"the sum is {p.sum()}", RuntimeWarning, stacklevel=2)
        with np.errstate(divide="ignore"):
            return np.log(p)

    with pytest.warns(RuntimeWarning, match="the sum is 1.0") as caught:
        assert logs(np.array([0.0, 1.0])).tolist() == [-np.inf, 0.0]
    assert caught[0].filename == __file__
    with pytest.raises(RuntimeWarning), warnings.catch_warnings(action="error"):
        logs(np.ones(1))


def test_an_errstate_that_would_raise_is_refused():
    def strict(p):
        with np.errstate(divide="raise"):
            return 1 / p

    with pytest.raises(TypingError, match="isfinite"):
        njit(strict)(np.zeros(1))


def noisy(seed):
    return np.random.default_rng(seed)


@given(7)
def test_generators_made_from_seeds(seed):
    draws = [noisy([seed, k]).integers(10, size=2).sum() for k in range(50)]
    rng = noisy(seed)
    spare = [noisy(k) for k in range(50)]
    return draws, rng.normal(size=3), np.random.default_rng(rng).random(), spare[3].random()


def test_a_typed_set_is_shared():
    numbers = typed.Set([1])
    njit(lambda numbers: numbers.add(5))(numbers)
    assert numbers == {1, 5}
    assert njit(lambda: len(typed.Set.empty(types.int64) | typed.Set((1, 2))))() == 2
    with pytest.raises(TypingError, match=r"Set\.empty"):
        njit(lambda numbers: len(numbers))(typed.Set())
